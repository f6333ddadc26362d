"""The commands for learners. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

commands = typer.Typer()

Model = Annotated[
    Path | None, Argument(metavar="MODEL", help="A saved model, in place of the worked example.")
]
Member = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Which of MODEL's networks. [default: one that shows whole]"),
]


@commands.command()
def explain(
    model: Model = None,
    layers: Annotated[
        str | None, Option(metavar="SIZES", help="From the inputs to the outputs. [default: 2,2,1]")
    ] = None,
    activation: Annotated[
        str | None, Option(metavar="NAMES", help="One, or one per hidden layer. [default: relu]")
    ] = None,
    output: Annotated[
        str | None, Option(metavar="NAME", help="Such as sigmoid or softmax. [default: linear]")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="NUMBERS", help="Each layer's matrix by rows, then its biases.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Draw random weights.")] = None,
    inputs: Annotated[
        str | None, Option("--input", metavar="VALUES", help="Such as 1,2. For MODEL, a row.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="VALUES", help="One per output. For a classifier, the class.")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="Take MODEL's row from this table.")
    ] = None,
    row: Annotated[int | None, Option(min=1, metavar="N", help="Of --data. [default: 1]")] = None,
    member: Member = None,
    rate: Annotated[
        float | None,
        Option(help="The update's learning rate. [default: 0.1, or less if MODEL needs it]"),
    ] = None,
    nudge: Annotated[float, Option(help="How far the check moves a weight.")] = 0.001,
    check: Annotated[
        str | None, Option(metavar="WEIGHT", help="The weight to nudge. [default: the first]")
    ] = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown with LaTeX.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Work through a forward pass, a backward pass, a check and an update, by hand."""
    from hessnet.cli import explaining
    from hessnet.tracing.nudges import safe_rate

    if markdown and as_json:
        raise ValueError("choose one of --markdown and --json")
    own = {
        "layers": layers,
        "activation": activation,
        "output": output,
        "weights": weights,
        "seed": seed,
    }
    saved = {"data": data, "row": row, "member": member}
    for name, value in (own if model else saved).items():
        if value is not None:
            raise ValueError(f"--{name} {'cannot be used with' if model else 'needs'} a MODEL")
    if model:
        from hessnet.cli.members import row_trace

        trace, about = row_trace(model, member, inputs, target, data, row)
    else:
        trace = explaining.typed(layers, activation, output, weights, seed, inputs, target)
        about = ""
    if rate is None:
        rate = safe_rate(trace) if model else 0.1
    form = "json" if as_json else "markdown" if markdown else "text"
    explaining.run(trace, about, rate, nudge, check, form)


@commands.command()
def explore(
    model: Model = None,
    member: Member = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="0 for any free one. [default: 8650, if free]"),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Try out a model's inputs in a browser, or trace and change every number of a network."""
    from hessnet.explorer.pages import Pages
    from hessnet.explorer.server import serve
    from hessnet.explorer.state import can_show
    from hessnet.tracing.setups import worked_example

    if model is None:
        if member:
            raise ValueError("--member needs a MODEL")
        pages = Pages(worked_example())
    else:
        from hessnet.cli.members import origin_in

        origin = origin_in(model, member, can_show)
        try:
            pages = Pages(origin, on_member=bool(member))
        except ValueError as error:
            if not member:
                raise
            raise ValueError(
                f"the explorer cannot show member {member} ({error}); "
                "use `hessnet explain`, or leave out --member"
            ) from None
    serve(pages, port, browser=browser)
