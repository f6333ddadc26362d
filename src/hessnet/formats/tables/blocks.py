"""Rows in bulk. Far down a long file, most cells are plain numbers that need never become text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain

import numpy as np


@dataclass
class CellBlock:
    lines: np.ndarray
    """Where each row starts in the file, counted from 1."""
    width: int
    texts: Callable[[Sequence[int]], np.ndarray]
    """Gives the cells of some columns as typed, shaped (rows, columns)."""
    numbers: dict[int, np.ndarray] = field(default_factory=dict)
    """Some columns by place, as `float` reads their cells, and with NaN for an empty one."""
    has_points: bool = False
    """Whether a point in one of those cells might be a mark for thousands."""

    @classmethod
    def of_rows(cls, rows: Sequence[tuple[int, list[str]]]) -> CellBlock:
        lines, cells = zip(*rows, strict=True)
        flat = np.fromiter(chain.from_iterable(cells), object, len(rows) * len(cells[0]))
        return cls(
            np.array(lines), len(cells[0]), partial(flat.reshape(len(rows), -1).take, axis=1)
        )

    @cached_property
    def cells(self) -> np.ndarray:
        return self.texts(range(self.width))

    def column(self, place: int) -> np.ndarray:
        return self.texts([place])[:, 0]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return zip(self.lines.tolist(), self.cells.tolist(), strict=True)


class QuickLines:
    """Reads lines that are one row each, all of one width, with NumPy's compiled reader."""

    def __init__(self, delimiter: str, width: int) -> None:
        self._delimiter, self.width = None if delimiter == " " else delimiter, width
        self._wordy: set[int] = set()

    def block(self, first: int, lines: list[str], text: str) -> CellBlock | None:
        """None if they are not such lines. `text` is all of them."""
        # A quote that is open at the end takes in the extra line, and so shows in the count.
        read = partial(self._read, [*lines, lines[0]])
        if (columns := read(self._wordy)) is None:
            if (columns := read(set(range(self.width)))) is None:
                return None
            self._wordy |= {place for place, cells in enumerate(columns) if not _are_floats(cells)}
        words = {place: cells for place, cells in enumerate(columns) if cells.dtype == object}

        def texts(places: Sequence[int]) -> np.ndarray:
            if words.keys() >= set(places):
                return np.stack([words[place] for place in places], axis=1)
            return self._loaded(lines, dtype=object, usecols=places, ndmin=2)

        numbers = {place: cells for place, cells in enumerate(columns) if place not in words}
        return CellBlock(first + np.arange(len(lines)), self.width, texts, numbers, "." in text)

    def _read(self, lines: list[str], wordy: set[int]) -> list[np.ndarray] | None:
        kinds = np.dtype([("", object if p in wordy else float) for p in range(self.width)])
        with suppress(ValueError):
            if len(rows := self._loaded(lines, dtype=kinds, ndmin=1)) == len(lines):
                return [rows[name][:-1] for name in kinds.names or ()]
        return None

    def _loaded(self, lines: list[str], **options: object) -> np.ndarray:
        load: Callable[..., np.ndarray] = np.loadtxt
        return load(lines, delimiter=self._delimiter, comments=None, quotechar='"', **options)


def _are_floats(cells: np.ndarray) -> bool:
    text = "".join(cells)
    with suppress(ValueError):
        cells.astype(float)
        return text.isascii() and "_" not in text
    return False
