"""A table in parts that need not be in memory together: slices, a temporary file, or Dask's.

A part is a named tuple of arrays that share their rows. Any but the first may be None.
"""

import operator
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.arrays.namespace import Array, cast, namespace, zeros
from hessnet.arrays.threads import check_cancelled, parallel_map, single_blas

type Part = Any

PART_BYTES = 4 << 20


class Parts:
    """On this machine. `cluster.ClusterParts` does the same on the workers of a Dask cluster."""

    remote = False

    def __init__(self, loaders: Sequence[Callable[[], Part]], folder: Path | None = None) -> None:
        """What is kept goes to a temporary file in `folder`, or without one stays in memory."""
        self.loaders, self.folder = loaders, folder

    @classmethod
    def of(cls, parts: Iterable[Part], folder: Path | None = None) -> Parts:
        keep = _Spool(folder).append if folder else lambda part: lambda: part
        return cls([keep(part) for part in parts], folder)

    def narrowed(self, counts: list[int], row_bytes: int) -> Parts:
        """In parts that stay small when each row swells to `row_bytes`. They have `counts` rows."""
        if max(counts) <= 2 * (rows := max(256, 4 * PART_BYTES // row_bytes)):
            return self
        return Parts.of((s for part in self._loaded() for s in _slices(rows, part)), self.folder)

    def mapped(self, function: Callable[[Part], Part]) -> Parts:
        """`function` runs each time that a part is used."""
        return Parts([partial(_applied, function, load) for load in self.loaders], self.folder)

    def kept(self, *, in_memory: bool = False) -> Parts:
        """Worked out once. With `in_memory`, all that is made from these stays there too."""
        return Parts.of(coalesced(self._loaded()), None if in_memory else self.folder)

    def each[Outcome](self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        """A small outcome for each part, in their order."""
        with single_blas:
            return parallel_map(partial(_applied, function), self.loaders)

    def lanes[Outcome](self, function: Callable[[Iterable[Part]], Outcome]) -> list[Outcome]:
        """An outcome for each run of parts that lie in one place."""
        return [function(self._loaded())]

    def gathered[Outcome](self, function: Callable[[Part], Outcome]) -> Outcome:
        """`function` of all the rows as one part, run where the parts are."""
        return function(joined(self._loaded()))

    def _loaded(self) -> Iterator[Part]:
        for load in self.loaders:
            check_cancelled()
            yield load()


def _applied[Outcome](function: Callable[[Part], Outcome], load: Callable[[], Part]) -> Outcome:
    return function(load())


def _slices(rows: int, part: Part) -> Iterator[Part]:
    return (rows_of(part, slice(n, n + rows)) for n in range(0, len(part[0]), rows))


def rows_of(part: Part, rows: Any) -> Part:
    return part._make(c if c is None else c[rows] for c in part)


def joined(parts: Iterable[Part]) -> Part:
    """Where only some parts have a column, it is 0 in the others."""
    first, *others = parts
    if not others:
        return first
    counts = [len(part[0]) for part in (first, *others)]
    return first._make(_concatenated(each, counts) for each in zip(first, *others, strict=True))


def _concatenated(pieces: Sequence[Array], counts: list[int]) -> Array:
    if (like := next((piece for piece in pieces if piece is not None), None)) is None:
        return None
    each = zip(pieces, counts, strict=True)
    return namespace(like).concat(
        [zeros((n, *like.shape[1:]), like) if p is None else p for p, n in each]
    )


def coalesced(parts: Iterable[Part], times: int = 1) -> Iterator[Part]:
    """Runs of small parts as one, since each has its cost: up to so many `times` the usual size."""
    run, size = list[Part](), 0
    for part in parts:
        if run and size + _size(part) > times * PART_BYTES:
            yield joined(run)
            run, size = [], 0
        run.append(part)
        size += _size(part)
    if run:
        yield joined(run)


def evened(parts: Iterable[Part]) -> Iterator[Part]:
    """The same rows in parts of one size, so that no sum depends on how they came."""
    run = list[Part]()
    for part in parts:
        run.append(part)
        rows = max(1, PART_BYTES * len(part[0]) // _size(part))
        while sum(len(each[0]) for each in run) > rows:
            whole = joined(run)
            yield rows_of(whole, slice(rows))
            run = [rows_of(whole, slice(rows, None))]
    if run:
        yield joined(run)


def total(terms: Iterable[Any]) -> Any:
    """The sum of numbers or arrays, or of tuples or dicts of them."""

    def add(left: Any, right: Any) -> Any:
        if isinstance(left, dict):
            return {name: left[name] + right[name] for name in left}
        return (
            tuple(map(operator.add, left, right, strict=True))
            if isinstance(left, tuple)
            else left + right
        )

    return reduce(add, terms)


def lots(numbers: np.ndarray, seed: int) -> np.ndarray:
    """A draw from [0, 1) for each number. It does not depend on how the rows are parted."""
    from pandas.util import hash_array  # late, as the core needs no pandas

    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (hash_array(numbers.view(np.uint64) ^ salt) >> np.uint64(11)) * 2.0**-53


def drawn(part: Part, fraction: float, seed: int) -> Part:
    """A sample of a part with `numbers`, `weights` and `rarity`.

    A row of rarity 3 is three times as likely to be drawn, and then counts a third as much.
    """
    fraction, own = min(fraction, 1), lots(part.numbers, seed)
    if part.rarity is None:
        return rows_of(part, np.flatnonzero(own < fraction))
    chances = np.minimum(fraction * part.rarity.astype(float), 1)
    sample = rows_of(part, rows := np.flatnonzero(own < chances))
    shares = fraction / chances[rows]
    weights = sample.weights * cast(shares[:, None], sample.weights)
    return sample._replace(weights=weights, rarity=(sample.rarity * shares).clip(1))


def _size(part: Part) -> int:
    return sum(column.nbytes for column in part if column is not None)


class _Spool:
    """A file without a name, so that not even a kill leaves it behind.

    It is read, not mapped, so that the pages which the system caches are not the process's.
    """

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._folder, self._lock = folder, threading.Lock()
        weakref.finalize(self, self._file.raw.close)

    def append(self, part: Part) -> Callable[[], Part]:
        with self._lock:
            start = self._file.seek(0, 2)
            try:
                for column in part:
                    self._file.write(b"" if column is None else column.tobytes())
                self._file.flush()
            except OSError as error:
                where = f"a temporary file in {self._folder}"
                raise OSError(error.errno, error.strerror, where) from None
        forms = [c if c is None else (c.shape, c.dtype) for c in part]
        return partial(self._read, start, part._make, forms)

    def _read(self, start: int, make: Callable[..., Part], forms: list[Any]) -> Part:
        columns = [form and np.empty(*form) for form in forms]
        with self._lock:
            self._file.seek(start)
            for column in columns:
                if column is not None:
                    self._file.readinto(column.reshape(-1).view(np.uint8).data)
        return make(columns)
