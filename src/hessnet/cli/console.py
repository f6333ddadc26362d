"""What the commands share: a progress bar, and careful output."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from rich import progress as bars
from rich.console import Console

from hessnet.estimators.effort import Progress
from hessnet.formats.atomic import replacing, try_writing


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error: a bar in a terminal, and elsewhere a line for each stage."""
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Preparing")

        def update(title: str, done: int, total: int) -> None:
            bar.update(task, description=title, completed=done, total=total)
            if done == 0 and not console.is_terminal:
                console.print(title)

        yield update


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if path.is_file() and any(_is_same(path, other) for other in inputs if other):
        raise ValueError(f"{path} is an input of this command; choose another --out")
    try:
        try_writing(path)
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}") from None


def check_model_output(path: Path, *inputs: Path | None) -> None:
    check_output(path, *inputs)
    if path.suffix.lower() in (".csv", ".tsv", ".xls", ".xlsx", ".parquet"):
        raise ValueError(f"--out names the model file, and {path} is the name of a table")


def _is_same(path: Path, other: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if other == Path("-") else other.stat())
    except OSError:
        return False


@contextmanager
def output(path: Path | None) -> Iterator[BinaryIO]:
    """The file, written atomically, or else standard output."""
    with _while_read(), replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        yield file
        file.flush()


@contextmanager
def _while_read() -> Iterator[None]:
    """A reader such as `head` may close the pipe at any time, which is no fault."""
    try:
        yield
    except BrokenPipeError:
        raise SystemExit(0) from None


def show(text: str) -> None:
    """A result in words, on standard output."""
    with _while_read():
        print(text, flush=True)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
