"""A table: named columns, and blocks of rows that hold the cells as typed."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from hessnet.data.dates import ORDER_WORDS
from hessnet.data.kinds import column_of
from hessnet.data.labels import Spellings, distinct
from hessnet.data.numbers import sides
from hessnet.data.schema import Column
from hessnet.data.text import tidy
from hessnet.data.values import CellError, Values
from hessnet.formats.tables import binary
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.delimited import text_grid
from hessnet.formats.tables.layout import TableLayout
from hessnet.formats.tables.options import (
    BLOCK_CELLS,
    Grid,
    Options,
    Row,
    TableError,
    listed,
    shown,
)
from hessnet.formats.tables.sources import Source

_JUDGED_CELLS = 300_000  # over all columns, to tell their kinds


class Table:
    """Holds its first block only, and reads the file again for each pass."""

    def __init__(self, source: Source, options: Options, expected: Collection[str]) -> None:
        self.name, self.options, self._source = source.name, options, source
        grid = _grid(source, options, expected)
        self._layout = TableLayout(self.name, grid, options, expected)
        self.columns: list[str] = self._layout.columns
        self.places = {name: place for place, name in enumerate(self.columns)}
        self.has_header = bool(self._layout.header_line)
        self.unnamed = self._layout.unnamed
        """The columns that go by their numbers, for want of a name."""
        self._block_rows = max(50, BLOCK_CELLS // len(self.columns))
        self.remarks = list(grid.notes)
        if len(lines := self._layout.header_lines) > 1:
            self.remarks.append(f"lines {listed(lines)} make one header; --header-line picks one")
        self.values = Values(self._cells, grid.delimiter, options.decimal, options.date_order)
        if (first := next(self._read(), None)) is None:
            raise TableError(f"{self.name} has no rows below its header")
        self._first, self.is_long = first, len(first.lines) == self._block_rows
        """Whether there may be more than the first block."""

    def blocks(self) -> Iterator[CellBlock]:
        return self._read() if self.is_long else iter([self._first])

    @property
    def share_read(self) -> float:
        return self._source.share_read()

    def _read(self) -> Iterator[CellBlock]:
        """The first block is the same however the file was saved, since it settles the kinds."""
        rows, first = list[Row](), True
        for item in self._layout.rows():
            if isinstance(item, CellBlock) and not first:
                yield from [CellBlock.of_rows(rows), item] if rows else [item]
                rows = []
                continue
            for row in item.rows() if isinstance(item, CellBlock) else [item]:
                rows.append(row)
                if len(rows) == self._block_rows:
                    yield CellBlock.of_rows(rows)
                    rows, first = [], False
        if rows:
            yield CellBlock.of_rows(rows)

    def _cells(self) -> Iterator[np.ndarray]:
        """Whoever is content with the first block does not make the file be read again."""
        yield self._first.cells
        yield from (block.cells for block in islice(self.blocks(), 1, None))

    @property
    def notes(self) -> list[str]:
        """All that the reader has so far left out or assumed, in words."""
        by_reason: dict[str, list[int]] = {}
        for line, reason in sorted(self._layout.skipped.items()):
            by_reason.setdefault(reason, []).append(line)
        skipped = [
            f"line{'s' * (len(lines) > 1)} {listed(lines, 8)} left out: {reason}"
            for reason, lines in by_reason.items()
        ]
        unnamed = ["there is no header, so columns go by their numbers"] * (not self.has_header)
        assumed = [
            f"the dates in {self.columns[d]!r} were read {ORDER_WORDS[order]}, as in training; "
            "--date-order changes that"
            for d, order in self.values.assumed_orders.items()
        ]
        limits = [
            f"the limits in {self.columns[d]!r} are taken as numbers: {shown(cell)} as {value:g}"
            for d, (cell, value) in self.values.limits.items()
        ]
        return list(dict.fromkeys([*unnamed, *skipped, *self.remarks, *assumed, *limits]))

    def censor(self, names: Iterable[str]) -> None:
        """Read >500 in these columns as 500, to be used with its `sides`."""
        self.values.censored.update(self.places[name] for name in names)

    def match(self, name: str) -> str | None:
        """The column that matches exactly, else ignoring case."""
        if tidy(name) in self.places:
            return tidy(name)
        matches = self._by_folded_name.get(_folded(name), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(_folded(name), []).append(name)
        return names

    def find(self, name: str) -> str:
        """As `match`, or else by a number counted from 1."""
        if found := self.match(name):
            return found
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        raise self.no_column(name)

    def find_all(self, names: Iterable[str]) -> list[str]:
        """Each of `names` is a column, or several with commas between them."""
        split = ([name] if self.match(name) else name.split(",") for name in names)
        return list(dict.fromkeys(self.find(name.strip()) for name in chain.from_iterable(split)))

    def no_column(self, name: str) -> TableError:
        notes = "".join(f" ({note})" for note in self.notes)
        doubt = notes or len(self.columns) == 1
        return TableError(
            f"{self.name} has no column {name!r}; its columns are {listed(self.columns, 60)}{notes}"
            + ". If these are wrong, see --header-line and --delimiter" * bool(doubt)
        )

    def column(self, name: str, missing: tuple[str, ...] = ()) -> Column | None:
        """What the column holds, judged from its first values. None if it has none."""
        most = int(np.clip(_JUDGED_CELLS // len(self.columns), 20, 1000))
        for cells in (block[:, self.places[name]] for block in self._cells()):
            if found := column_of(cells, missing, most):
                return Column("category", missing) if name in self._layout.labelled else found
        return None

    def sides(self, name: str, block: CellBlock) -> np.ndarray:
        """1 for a cell such as >500, −1 for one such as <0.1, and else 0."""
        if self.places[name] in block.numbers:
            return np.zeros(len(block.lines))
        places, texts = distinct(block.column(self.places[name]))
        return np.array(sides(texts))[places]

    def read(self, name: str, column: Column, block: CellBlock) -> np.ndarray:
        """A block of a column as floats. A cell that is neither a value nor missing is refused."""
        d = self.places[name]
        known = block.numbers.get(d) if column.kind == "number" else None
        finite = known is not None and not np.isinf(known).any()
        try:
            if finite and (not block.has_points or self.values.mark(d) == "."):
                return self.values.checked(d, column, block.numbers[d])
            return self.values.read(d, column, block.column(d))
        except CellError as error:
            line, cell = block.lines[error.row], shown(block.column(d)[error.row])
            remedy = " or ".join(f"--{setting}" for setting in error.settings) or (
                f"--missing {cell} or --skip-lines {line}; in a fit, a column can also be named "
                "in --categorical or --drop"
            )
            raise TableError(
                f"{self.name}, line {line}: column {name!r} holds {cell}, {error}. "
                f"Correct it, or give {remedy}"
            ) from None

    def is_numeric(self, name: str) -> bool:
        column = self.column(self.find(name))
        return column is not None and column.kind == "number"

    def numbers(self, name: str) -> pd.Series:
        """The whole column by line, with NaN for missing. Dates and times count in days."""
        name = self.find(name)
        column = self.column(name)
        if column is None or column.kind == "category":
            column = Column("number")
        return pd.concat(
            pd.Series(self.read(name, column, b), b.lines) for b in self.blocks()
        ).rename(name)

    def labels(self, name: str) -> pd.Series:
        """The whole column by line, each label in its commonest spelling; NaN for missing."""
        place, spellings = self.places[self.find(name)], Spellings()
        parts = [pd.Series(spellings.codes(b.column(place)), b.lines) for b in self.blocks()]
        codes = pd.concat(parts)
        labels = np.array([*spellings.labels(), np.nan], dtype=object)
        return pd.Series(labels[codes.to_numpy()], codes.index, dtype=object, name=name)


def read_table(
    source: Path | bytes, options: Options | None = None, expected: Collection[str] = ()
) -> Table:
    """The format is told from the content. The path "-" is standard input.

    `expected` names some columns that the table should have, which helps to find its header.
    """
    return Table(Source(source), options or Options(), expected)


def _folded(name: str) -> str:
    """A header that is written as a comment has a mark before its first name."""
    return re.sub("^[#%] ", "", tidy(name).casefold())


def _grid(source: Source, options: Options, expected: Collection[str]) -> Grid:
    with source.open() as file:
        start = file.read(5)
    if start[:4] in (binary.ZIP, binary.OLD_EXCEL):
        return binary.workbook_grid(source, options)
    if options.sheet:
        raise TableError(f"{source.name} is not a workbook, so it has no sheet to choose")
    if start[:4] == binary.PARQUET and not start[4:].decode("latin-1").isprintable():
        return binary.parquet_grid(source)
    return text_grid(source, options, expected)
