"""The bytes of a table, from a file, a pipe or memory, to be read as often as needed."""

import gzip
import io
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hessnet.formats.tables.options import ALWAYS_UNPACKED, MOST_RATIO, TableError

STANDARD_INPUT = Path("-")
_CHUNK = 1 << 20


class Source:
    def __init__(self, origin: Path | bytes) -> None:
        self._origin: Path | bytes | IO[bytes] = origin
        self._open: list[IO[bytes]] = []
        if isinstance(origin, bytes):
            self.name, self.size = "the table", len(origin)
        elif origin.is_file() and origin != STANDARD_INPUT:
            self.name, self.size = str(origin), origin.stat().st_size
        else:  # a pipe can be read only once
            self.name = "standard input" if origin == STANDARD_INPUT else str(origin)
            self._origin = copy = self.scratch()
            if origin == STANDARD_INPUT:
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with origin.open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
            self.size = copy.tell()

    def scratch(self) -> IO[bytes]:
        """A file without a name, so that not even a kill leaves it behind."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A binary file, unpacked if it is gzip."""
        origin = self._origin
        file: IO[bytes]
        if isinstance(origin, Path | bytes):
            file = origin.open("rb") if isinstance(origin, Path) else io.BytesIO(origin)
        else:
            file = reopened(origin)
        with file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            self._open.append(file)
            try:
                yield gzip.GzipFile(fileobj=file) if packed else file
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise TableError(f"{self.name} is cut short or damaged ({error})") from None
            finally:
                self._open.remove(file)

    def share_read(self) -> float:
        """By the pass that has come farthest, of those that are under way."""
        return max([file.tell() for file in self._open], default=0) / max(1, self.size)

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            while chunk := file.read(_CHUNK):
                self.check_unpacked(file.tell())
                yield chunk

    def check_unpacked(self, size: int) -> None:
        if size > max(ALWAYS_UNPACKED, MOST_RATIO * self.size):
            raise TableError(
                f"{self.name} unpacks to over {MOST_RATIO} times its size, which is the limit; "
                "if it is a real table, save it as plain CSV"
            )


def reopened(file: IO[bytes]) -> IO[bytes]:
    """A reader with a position of its own, which leaves `file` open."""
    return io.BufferedReader(_View(file), _CHUNK >> 4)


class _View(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        count = self._file.readinto(buffer)  # type: ignore[attr-defined]
        self._position += count
        return count
