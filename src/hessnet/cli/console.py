"""What the commands share: a progress bar, and the checks on a file to be written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from hessnet.estimators.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error: a bar in a terminal, and elsewhere a line for each stage."""
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Preparing")

        def show(title: str, done: int, total: int) -> None:
            bar.update(task, description=title, completed=done, total=total)
            if done == 0 and not console.is_terminal:
                console.print(title)

        yield show


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if path.exists() and any(p and p.exists() and path.samefile(p) for p in inputs):
        raise ValueError(f"{path} is an input of this command; choose another --out")
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"{path} cannot be written: it needs a file name in a writable folder")
