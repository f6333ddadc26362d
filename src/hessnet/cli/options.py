"""Arguments and options that several commands share. Nothing heavy is imported here."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from hessnet.formats.tables import Options

Text = str | None
Order = Literal["dmy", "mdy", "ymd"]
Data = Annotated[
    Path,
    Argument(metavar="DATA", help="A table: text, Excel or Parquet; - for standard input."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model that `hessnet fit` saved.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Missing = Annotated[
    list[str] | None,
    Option(metavar="CODE", help="A code for missing, such as -200, or COL=CODE. Repeatable."),
]


def reading_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `table_options` in place of its last parameter, `options`."""
    own = inspect.signature(command)
    added = inspect.signature(table_options, annotation_format=Format.FORWARDREF).parameters

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        options = table_options(**{name: values.pop(name) for name in added})
        command(**values, options=options)

    parameters = [*list(own.parameters.values())[:-1], *added.values()]
    wrapper.__dict__["__signature__"] = own.replace(parameters=parameters)
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def table_options(
    sheet: Annotated[Text, Option(metavar="NAME", help="A sheet, by name or number.")] = None,
    header_line: Annotated[
        int | None, Option(min=0, metavar="N", help="The line that names the columns; 0 for none.")
    ] = None,
    skip_lines: Annotated[Text, Option(metavar="LINES", help="Leave out, such as 7,20-25.")] = None,
    delimiter: Annotated[Text, Option(metavar="CHAR", help="A character, tab or space.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The decimal mark.")] = None,
    date_order: Annotated[Order | None, Option(help="How to read dates such as 01/02/24.")] = None,
    encoding: Annotated[Text, Option(metavar="NAME", help="Such as utf-8 or cp1250.")] = None,
) -> Options:
    from hessnet.formats.tables import Options

    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one character, tab or space, not {delimiter!r}")
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except LookupError:
        raise ValueError(f"--encoding takes a name such as cp1252, not {encoding!r}") from None
    return Options(
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal={"point": ".", "comma": ","}[decimal] if decimal else None,
        date_order=date_order,
        header_line=header_line,
        skip_lines=[_lines(part) for part in skip_lines.split(",")] if skip_lines else (),
    )


def _lines(text: str) -> range:
    ends = [end.strip() for end in text.split("-")]
    if len(ends) > 2 or not all(map(str.isdecimal, ends)) or int(ends[0]) > int(ends[-1]):
        raise ValueError(f"--skip-lines takes numbers and ranges, such as 7,20-25, not {text!r}")
    return range(int(ends[0]), int(ends[-1]) + 1)
