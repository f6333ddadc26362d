"""`hessnet export`. It imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hessnet.cli.options import Model

commands = typer.Typer()


@commands.command()
def export(
    model: Model,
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
