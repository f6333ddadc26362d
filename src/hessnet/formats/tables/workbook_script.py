"""Prints a workbook's sheet as lines of JSON. It runs as a process of its own.

A damaged workbook can make the compiled reader abort or ask for any amount of memory, and only a
process can be held to a limit. So that it starts at once, this file imports nothing of hessnet.
"""

import datetime
import io
import json
import sys
from contextlib import suppress

MOST_MEMORY = 4 << 30


def as_cell(value: object) -> str:
    """Text from which the same value is read back."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.days < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else str(value)


def _print_sheet(wanted: str) -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [s.name for s in sheets]
    if wanted:
        choices = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        choices += [name for number, name in enumerate(names, 1) if str(number) == wanted]
    else:
        visible = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        choices = [name for name in visible if book.get_sheet_by_name(name).height]
    print(json.dumps({"sheets": names, "choices": choices}))
    for name in choices[:1]:
        for row in book.get_sheet_by_name(name).to_python(skip_empty_area=False):
            while row and row[-1] == "":
                row.pop()
            print(json.dumps(list(map(as_cell, row))))


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # not every system has such limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[2]),) * 2)
    _print_sheet(sys.argv[1])
