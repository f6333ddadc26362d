"""Writing a file so that it is either wholly new or wholly as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_drafts: set[Path] = set()


@contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error."""
    if is_device(Path(path)):
        with Path(path).open("wb") as file:
            yield file
        return
    with _draft(path) as (draft, target):
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def try_writing(path: str | Path) -> None:
    """Raise now what `replacing` would raise later, and leave `path` as it is."""
    if not is_device(Path(path)):
        with _draft(path) as (draft, _):
            draft.write_bytes(bytes(1024))


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()


def is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _draft(path: str | Path) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(path))  # through a link, not over it
    if target.is_dir() or (target.exists() and not os.access(target, os.W_OK)):
        code = errno.EISDIR if target.is_dir() else errno.EACCES
        raise OSError(code, os.strerror(code), str(path))
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    _drafts.add(draft)
    try:
        yield draft, target
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # the user knows of no draft
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
        _drafts.discard(draft)
