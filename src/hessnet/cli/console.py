"""What the commands share: careful output."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from hessnet.formats.atomic import replacing, try_writing


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    if path.is_file() and any(_is_same(path, other) for other in inputs if other):
        raise ValueError(f"{path} is an input of this command; choose another --out")
    try:
        try_writing(path)
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}") from None


def check_csv_output(path: Path | None, *inputs: Path | None) -> Path | None:
    """Returns the path, or None for standard output."""
    if path is None or path == Path("-"):
        return None
    check_output(path, *inputs)
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".parquet", ".gz", ".hessnet"):
        raise ValueError(f"predictions are written as CSV, so --out cannot end in {path.suffix}")
    return path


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
