"""The commands that turn a model into settings. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from hessnet.cli import options as shared

commands = typer.Typer()

Names = list[str] | None
Maximize = Annotated[Names, Option(metavar="COL", help="A target to raise, or a class.")]
Minimize = Annotated[Names, Option(metavar="COL", help="A target to lower.")]
Reach = Annotated[Names, Option(metavar="COL=VALUE", help="A value that a target should have.")]
Where = Annotated[
    Names,
    Option(metavar="RULE", help="Such as 'a + b <= 400', 'salt = K' or 'cost <= 4'. Repeatable."),
]
Count = Annotated[int, Option("-n", metavar="N", help="How many rows.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="[default: standard output]")]
Json = Annotated[bool, Option("--json", help="Write JSON in place of CSV.")]


@commands.command()
def optimize(
    model: shared.Model,
    maximize: Maximize = None,
    minimize: Minimize = None,
    reach: Reach = None,
    where: Where = None,
    input_std: Annotated[
        Names, Option(metavar="COL=STD", help="An input's tolerance. Repeatable.")
    ] = None,
    count: Count = 1,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find the best settings. Several goals give points along their trade-off."""
    from hessnet.cli import deciding

    goals = {"max": maximize, "min": minimize, "reach": reach}
    deciding.optimize(model, deciding.Request(goals, where, count, out, as_json), input_std or ())


@commands.command()
@shared.reading_tables
def suggest(
    model: shared.Model,
    data: shared.Data,
    count: Count = 4,
    maximize: Maximize = None,
    minimize: Minimize = None,
    reach: Reach = None,
    where: Where = None,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Choose among the rows of this table.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
    missing: shared.Missing = None,
    *,
    options: Any,
) -> None:
    """Suggest the next runs after those in DATA: for a goal, or else to learn most."""
    from hessnet.cli import deciding

    goals = {"max": maximize, "min": minimize, "reach": reach}
    request = deciding.Request(goals, where, count, out, as_json)
    deciding.suggest(model, data, candidates, request, options, missing)
