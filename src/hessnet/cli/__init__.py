"""The `hessnet` command. Only Typer is imported here, so that help comes at once."""

from hessnet.cli.process import main as main
