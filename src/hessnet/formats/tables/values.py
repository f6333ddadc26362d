"""A column's cells as floats. Where a cell could be read in two ways, the file has to settle it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from hessnet.estimators.reading import Column, label_key
from hessnet.formats.tables import dates, numbers
from hessnet.formats.tables.blocks import Block
from hessnet.formats.tables.labels import distinct
from hessnet.formats.tables.options import Grid, Options, TableError, shown

_BOOLEANS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
_VOTERS = 40  # cells of a column that settle its decimal mark


class _Ambiguous(Exception):
    """The text says how the cell is, and what would settle it."""


class Values:
    def __init__(
        self,
        source: str,
        columns: list[str],
        blocks: Callable[[], Iterator[np.ndarray]],
        grid: Grid,
        options: Options,
        remarks: list[str],
    ) -> None:
        self._source, self._blocks, self._options, self._remarks = source, blocks, options, remarks
        self._places = {name: place for place, name in enumerate(columns)}
        self._delimiter = grid.delimiter
        self._marks: dict[str, str | None] = {}
        self._orders: dict[str, list[str]] = {}
        self._used_orders: dict[str, str] = {}

    def read(self, name: str, column: Column, block: Block) -> np.ndarray:
        """NaN for a missing value. Any other cell that is no finite value is refused."""
        values = self._read_already(name, block) if column.kind == "number" else None
        if values is None:
            cells = block.column(self._places[name])
            values = self._plain_numbers(name, cells) if column.kind == "number" else None
            values = (
                self._one_by_one(name, column, cells, block.lines) if values is None else values
            )
        if column.missing:
            codes = [numbers.number(numbers.split_unit(c)[0], ".") for c in column.missing]
            values[np.isin(values, codes)] = np.nan
        return values

    def as_found(self, name: str, column: Column) -> Column:
        """With the decimal mark and the order of dates that reading it has shown."""
        decimal = self._options.decimal or self._marks.get(name)
        return replace(column, decimal=decimal, date_order=self._used_orders.get(name))

    def _read_already(self, name: str, block: Block) -> np.ndarray | None:
        values = block.numbers.get(self._places[name])
        if (
            values is None
            or np.isinf(values).any()
            or (block.has_points and self._mark(name) != ".")
        ):
            return None
        return values.copy()

    def _plain_numbers(self, name: str, cells: np.ndarray) -> np.ndarray | None:
        """The quick way, for cells that `float` reads as they are, or with a point for a comma."""
        text = "\n".join(cells)
        if "_" in text or ("." in text and "," in text):
            return None
        mark = "," if "," in text else "." if "." in text else None
        if mark and mark != self._mark(name):
            return None
        if mark == ",":
            cells = np.array([cell.replace(",", ".") for cell in cells], dtype=object)
        with suppress(ValueError):
            values = np.where(cells == "", "nan", cells).astype(float)
            return None if np.isinf(values).any() else values
        return None

    def _one_by_one(
        self, name: str, column: Column, cells: np.ndarray, lines: np.ndarray
    ) -> np.ndarray:
        places, texts = distinct(cells)
        codes, values = set(map(label_key, column.missing)), np.full(len(texts), np.nan)
        try:
            for place, cell in enumerate(texts):
                if not (numbers.is_missing(cell) or (codes and label_key(cell) in codes)):
                    values[place] = self._value(name, column, cell)
                    if not math.isfinite(values[place]):
                        raise _Ambiguous(_not_a_value(name, column, cell, lines[places == place]))
            if column.kind == "number" and (found := self._lone_thousand(name, texts, values)):
                place, cell = found[0], texts[found[0]]
                raise _Ambiguous(
                    "which as thousands would be far above the rest, and may have the wrong "
                    "decimal mark; correct it, or give --decimal if it is right"
                )
        except _Ambiguous as cause:
            raise TableError(
                f"{self._source}, line {lines[places == place][0]}: "
                f"column {name!r} holds {shown(cell)}, {cause}"
            ) from None
        return values[places]

    def _value(self, name: str, column: Column, cell: str) -> float:
        if column.kind == "date":
            return self._date(name, column, cell)
        if column.kind == "time":
            return dates.time_in_days(cell)
        if column.kind == "boolean":
            return _BOOLEANS.get(label_key(cell), math.nan)
        text, unit = numbers.split_unit(cell)
        if unit not in ("", column.unit):
            return math.nan
        if not self._delimiter and "," not in text:
            return numbers.number(text, ".")
        mark = self._mark(name) if "." in text or "," in text else "."
        return numbers.number(text, mark or self._likely_mark(text, column))

    def _mark(self, name: str) -> str | None:
        """The decimal mark that the column shows, or else the one that the file shows."""
        if name not in self._marks:
            own = _winner(_votes(next(self._blocks())[:, self._places[name]]), 1)
            self._marks[name] = self._options.decimal or own or self._mark_of_file
        return self._marks[name]

    @cached_property
    def _mark_of_file(self) -> str | None:
        for cells in self._blocks():
            if found := sum(map(_votes, cells.T), Counter[str]()):
                return _winner(found, 3)
        return None

    def _likely_mark(self, text: str, column: Column) -> str:
        """For a file with numbers such as 1.234 only. Its delimiter tells its country's habit."""
        if len(marks := numbers.marks(text)) < 2:
            return marks or "."
        mark = "." if "." in text else ","
        habit = {";": ",", ",": "."}.get(self._delimiter or "", column.decimal or ".")
        if mark in (habit, column.decimal):
            return mark
        raise _Ambiguous(
            f"where {mark!r} could mark decimals or thousands; give --decimal point or "
            "--decimal comma"
        )

    def _lone_thousand(self, name: str, texts: list[str], values: np.ndarray) -> list[int]:
        """1,013 among 0.98 and 1.02 is a slip of the finger, though it could be 1013."""
        if self._options.decimal or not (mark := self._marks.get(name)):
            return []
        other = "," if mark == "." else "."
        grouped = np.array([other in text for text in texts]) & ~np.isnan(values)
        fractions = np.array([mark in text for text in texts]) & ~np.isnan(values)
        if not self._delimiter or not fractions.any() or (grouped & fractions).any():
            return []
        largest = np.nanmax(np.abs(values[~grouped]))
        return np.flatnonzero(grouped & (np.abs(values) / 10 > largest)).tolist()

    def _date(self, name: str, column: Column, cell: str) -> float:
        if not dates.needs_order(cell):
            return dates.days(cell, "ymd")
        orders = self._possible_orders(name)
        if len(orders) > 1 and column.date_order in orders:
            orders = self._orders[name] = [column.date_order]
            self._remarks.append(
                f"the dates in {name!r} were read {dates.ORDER_WORDS[orders[0]]}, as in training; "
                "--date-order changes that"
            )
        readings = {dates.days(cell, order) for order in orders}
        if len(readings) > 1 and not any(map(math.isnan, readings)):
            choices = " or ".join(f"--date-order {o} ({dates.ORDER_WORDS[o]})" for o in orders)
            raise _Ambiguous(f"and no date in it shows the order of its parts; give {choices}")
        if len(orders) == 1:
            self._used_orders[name] = orders[0]
        return readings.pop()

    def _possible_orders(self, name: str) -> list[str]:
        if name not in self._orders:
            given = self._options.date_order
            self._orders[name] = [given] if given else self._scan_orders(name)
        return self._orders[name]

    def _scan_orders(self, name: str) -> list[str]:
        """Reads on until a date such as 13/01/2024 leaves one order."""
        possible = set(dates.ORDERS)
        for cells in self._blocks():
            for cell in filter(dates.needs_order, dict.fromkeys(cells[:, self._places[name]])):
                possible = (possible & dates.orders(cell)) or possible
                if len(possible) == 1:
                    return list(possible)
        return sorted(possible)


def _votes(cells: Sequence[str] | np.ndarray) -> Counter[str]:
    found: Counter[str] = Counter()
    marked = [cell for cell in cells if "." in cell or "," in cell]
    for step in (1 + len(marked) // _VOTERS, 1):
        if found := numbers.votes(marked[::step]):
            break
    return found


def _winner(votes: Counter[str], margin: int) -> str | None:
    """A tie goes to the first seen, unless a `margin` is asked."""
    if not votes:
        return None
    mark, count = votes.most_common(1)[0]
    return mark if count >= margin * (votes.total() - count) else None


def _not_a_value(name: str, column: Column, cell: str, lines: np.ndarray) -> str:
    wanted = {"number": "a finite number", "boolean": "true or false"}.get(column.kind)
    wanted = wanted or f"a {column.kind}"
    return (
        f"which is not {wanted}{f' in {column.unit}' * bool(column.unit)}. Correct it, or give "
        f"--missing {shown(cell)} or --skip-lines {lines[0]}; in a fit, a column can also be "
        "named in --categorical or --drop"
    )
