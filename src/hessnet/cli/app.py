"""The commands and their options. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

import hessnet
from hessnet.cli import decisions, learning
from hessnet.cli import options as shared

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Names = list[str] | None
Task = Literal["regression", "classification"]
Part = Literal["weights", "units", "inputs"]
Method = Literal["surgeon", "damage", "magnitude"]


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
@shared.reading_tables
def fit(
    data: shared.Data,
    target: Annotated[
        list[str],
        Option(metavar="COL", help="The column to predict, by name or number. Repeat for several."),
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
    inputs: Annotated[Names, Option(metavar="COLS", help="Use just these, such as a,b.")] = None,
    drop: Annotated[Names, Option(metavar="COLS", help="Leave these columns out.")] = None,
    categorical: Annotated[Names, Option(metavar="COLS", help="These hold categories.")] = None,
    missing: shared.Missing = None,
    family: Annotated[
        Names,
        Option(metavar="KIND", help="real, positive, count or bounds such as 0,100; or COL=KIND."),
    ] = None,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="Take every target as true.")
    ] = False,
    weight: Annotated[
        str | None, Option(metavar="COL", help="How many times each row counts.")
    ] = None,
    target_std: Annotated[
        Names, Option(metavar="COL", help="Each target's measurement error.")
    ] = None,
    censored: Annotated[
        Names, Option(metavar="COL", help="1 where the true value is above the target, -1 below.")
    ] = None,
    observed: Annotated[
        Names, Option(metavar="COL", help="1 where the target is true, 0 where that lies above.")
    ] = None,
    hidden: Annotated[
        str, Option(metavar="SIZES", help="Hidden layers, such as 16,8; 0 for none.")
    ] = "auto",
    committee: Annotated[str, Option(metavar="N", help="The number of networks.")] = "auto",
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same model.")
    ] = 0,
    max_seconds: Annotated[
        float | None, Option(metavar="S", help="A time budget, for the best model by then.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="cpu, or cuda for a GPU.")] = "cpu",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on the workers of this Dask scheduler.")
    ] = None,
    report: Annotated[bool, Option(help="Write an HTML report beside the model.")] = True,
    as_json: shared.Json = False,
    *,
    options: Any,
) -> None:
    """Fit a model to a table, save it, and say how good it is."""
    from hessnet.cli import fitting
    from hessnet.formats.tables.training import Choices

    named = {"target-std": target_std, "censored": censored, "observed": observed}
    measures = [(role, name) for role, names in named.items() for name in names or ()]
    measures += [("weight", weight)] if weight else []
    columns = inputs or (), drop or (), categorical or ()
    families = list(map(fitting.family, family or ()))
    choices = Choices(target, task, group, *columns, missing or (), measures, families)
    settings = fitting.settings(hidden, committee, seed, max_seconds, device, keep_outliers)
    fitting.run(data, options, choices, settings, out, test, report, as_json, scheduler)


@app.command()
@shared.reading_tables
def predict(
    model: shared.Model,
    data: shared.Data,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: standard output]")] = None,
    level: Annotated[float, Option(help="The share of new targets that an interval holds.")] = 0.95,
    inputs: Annotated[
        Names, Option(metavar="COLS", help="The model's inputs in order, if their names differ.")
    ] = None,
    input_std: Annotated[
        Names, Option(metavar="COL=STD", help="An input's measurement error. Repeatable.")
    ] = None,
    slopes: Annotated[bool, Option("--slopes", help="Add the derivative by each input.")] = False,
    contributions: Annotated[
        bool, Option("--contributions", help="Add each input's part in the prediction.")
    ] = False,
    influence: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add the lines of this training file that count most."),
    ] = None,
    missing: shared.Missing = None,
    *,
    options: Any,
) -> None:
    """Write a table's rows as CSV, with predictions and intervals added."""
    from hessnet.cli import predicting

    extras = predicting.Extras(
        level, input_std or (), slopes, influence, inputs or (), missing or (), contributions
    )
    predicting.run(model, data, options, extras, out)


@app.command()
@shared.reading_tables
def refit(
    model: shared.Model,
    data: shared.Data,
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="[default: NAME.refit.hessnet]")
    ] = None,
    missing: shared.Missing = None,
    as_json: shared.Json = False,
    *,
    options: Any,
) -> None:
    """Bring a model up to date with its whole changed table."""
    from hessnet.cli import revising

    revising.run(model, data, options, missing, out, as_json)


@app.command()
@shared.reading_tables
def prune(
    model: shared.Model,
    data: shared.Data,
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="[default: NAME.pruned.hessnet]")
    ] = None,
    tolerance: Annotated[float, Option(help="The share by which the error may rise.")] = 0.02,
    keep: Annotated[
        float | None, Option(metavar="N", help="Keep so many instead, or this fraction.")
    ] = None,
    remove: Annotated[Part, Option(help="What goes, and what --keep counts.")] = "weights",
    method: Annotated[Method, Option(help="How to choose what goes.")] = "surgeon",
    missing: shared.Missing = None,
    as_json: shared.Json = False,
    *,
    options: Any,
) -> None:
    """Shrink a model to one small network. DATA is its training table."""
    from hessnet.cli import revising

    count = int(keep) if keep is not None and keep.is_integer() else keep
    pruning = {"tolerance": tolerance, "keep": count, "remove": remove, "method": method}
    revising.run(model, data, options, missing, out, as_json, **pruning)


@app.command()
def export(
    model: shared.Model,
    out: Annotated[
        Path, Option(metavar="FILE", help="Ends in .c, .py, .m, .onnx, or .txt for the formula.")
    ],
    error_bars: Annotated[
        bool, Option("--error-bars", help="Also give each prediction's standard deviation.")
    ] = False,
) -> None:
    """Write a model as C, Python, MATLAB, ONNX or a formula."""
    from hessnet.cli.console import check_output, show
    from hessnet.formats.export import export
    from hessnet.formats.model_file import load

    check_output(out, model)
    export(load(model), out, error_bars=error_bars)
    show(f"Wrote {out}, which lists its inputs and outputs in order.")


app.add_typer(decisions.commands)
app.add_typer(learning.commands)
