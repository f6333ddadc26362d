"""The `hessnet` command. Only Typer is imported here, so that help comes at once."""

from hessnet.cli.app import main as main
