"""The commands and their options. Each imports its work only when it runs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hessnet
from hessnet.cli import learning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Data = Annotated[Path, Argument(metavar="DATA", help="A table with a row for each case.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model that `hessnet fit` saved.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hessnet {hessnet.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Small neural networks with honest error bars, and nothing to tune."""


@app.command()
def fit(
    data: Data,
    target: Annotated[
        list[str], Option(metavar="COL", help="The column to predict. Repeat for several.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Where to save it. [default: DATA's name with .hessnet]"),
    ] = None,
    task: Annotated[Task | None, Option(help="[default: classes for text or two values]")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Also score on these rows.")] = None,
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Hold out rows together that share this column's value."),
    ] = None,
    hidden: Annotated[
        str, Option(metavar="SIZES", help="Hidden layers, such as 16,8; 0 for none.")
    ] = "auto",
    committee: Annotated[str, Option(metavar="N", help="The number of networks.")] = "auto",
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same model.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Fit a model to a table, save it, and say how good it is."""
    from hessnet.cli import fitting

    settings = fitting.settings(hidden, committee, seed)
    fitting.run(data, target, out, task and task.value, test, group, settings, as_json)


@app.command()
def predict(
    model: Model,
    data: Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: standard output]")] = None,
    level: Annotated[float, Option(help="The share of new targets that an interval holds.")] = 0.95,
) -> None:
    """Write a table's rows as CSV, with predictions and intervals added."""
    from hessnet.cli import predicting

    predicting.run(model, data, out, level)


app.add_typer(learning.commands)


def main() -> None:
    try:
        app(prog_name="hessnet")
    except (ValueError, MemoryError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if getattr(error, "filename", None) else error  # type: ignore[union-attr]
        print(f"hessnet: {cause}", file=sys.stderr)
        sys.exit(2)
