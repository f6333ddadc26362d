"""The commands for learners."""

import typer

commands = typer.Typer()
