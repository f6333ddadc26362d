"""A column's cells as floats. Where a cell could be read in two ways, the table must settle it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hessnet.data import dates, numbers
from hessnet.data.labels import distinct
from hessnet.data.schema import Column
from hessnet.data.text import label_key

_BOOLEANS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}
_VOTERS = 40  # cells of a column that settle its decimal mark
_REACH = 3  # times the largest number in training, up to which a new one is believable


class CellError(ValueError):
    """Its text goes on from "the column holds this cell,". One of `settings` would settle it."""

    def __init__(self, cause: str, *settings: str, row: int = 0) -> None:
        super().__init__(cause)
        self.settings, self.row = settings, row


@dataclass
class Values:
    """Reads columns by their place `d`. `blocks` gives all the cells, to look for their habits."""

    blocks: Callable[[], Iterator[np.ndarray]]
    delimiter: str | None
    """None where numbers were stored as such, and so have a decimal point."""
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        self._marks: dict[int, str | None] = {}
        self._orders: dict[int, list[str]] = {}
        self._used_orders: dict[int, str] = {}
        self._largest: dict[int, float] = {}
        self.assumed_orders: dict[int, str] = {}
        """Of dates that were read as in training, since nothing here shows their order."""
        self.censored: set[int] = set()
        """The columns in which <0.01 is 0.01, since the limit is used as one: the targets."""
        self.limits: dict[int, tuple[str, float]] = {}
        """For each other column that has such a cell, one of them and its value."""

    @classmethod
    def of_column(cls, cells: np.ndarray) -> Values:
        return cls(lambda: iter([cells[:, None]]), "\t")  # a tab tells nothing of the decimal mark

    def read(self, d: int, column: Column, cells: np.ndarray) -> np.ndarray:
        """NaN for a missing value. Any other cell that is no finite value is a `CellError`."""
        if column.kind == "empty":
            return np.full(len(cells), np.nan)
        if column.kind != "number":
            return with_gaps(self._one_by_one(d, column, cells), column)
        if (values := self._plain_numbers(d, cells)) is not None:
            return self.checked(d, column, values)
        signed = any("%" in cell for cell in set(cells))
        return self.checked(d, column, self._one_by_one(d, column, cells, signed), signed)

    def checked(
        self, d: int, column: Column, values: np.ndarray, signed: bool = False
    ) -> np.ndarray:
        """Numbers with their gaps marked. `signed` tells whether they were written with a %."""
        values = with_gaps(values, column)
        top = self._largest[d] = max(self._largest.get(d, 0.0), largest(values))
        if cause := hundredfold_doubt(column, top, signed=signed, stored=not self.delimiter):
            raise CellError(cause, row=int(np.nan_to_num(np.abs(values)).argmax()))
        return values

    def as_found(self, d: int, column: Column) -> Column:
        """With the decimal mark, the order of dates and the size that reading it has shown."""
        decimal, order = self.decimal or self._marks.get(d), self._used_orders.get(d)
        return replace(column, decimal=decimal, date_order=order, largest=self._largest.get(d))

    def _plain_numbers(self, d: int, cells: np.ndarray) -> np.ndarray | None:
        """The quick way, for cells that `float` reads as they are, or with a point for a comma."""
        text = "\n".join(cells)
        if "_" in text or ("." in text and "," in text):
            return None
        mark = "," if "," in text else "." if "." in text else None
        if mark and mark != self.mark(d):
            return None
        if mark == ",":
            cells = np.array([cell.replace(",", ".") for cell in cells], dtype=object)
        with suppress(ValueError):
            values = np.where(cells == "", "nan", cells).astype(float)
            return None if np.isinf(values).any() else values
        return None

    def _one_by_one(
        self, d: int, column: Column, cells: np.ndarray, signed: bool = False
    ) -> np.ndarray:
        places, texts = distinct(cells)
        codes, values = set(map(label_key, column.missing)), np.full(len(texts), np.nan)
        try:
            for place, cell in enumerate(texts):
                if not (numbers.is_missing(cell) or (codes and label_key(cell) in codes)):
                    values[place] = self._value(d, column, cell, signed)
                    if not math.isfinite(values[place]):
                        raise CellError(f"which is not {_wanted(column)}")
            if column.kind == "number" and (found := self._lone_thousand(d, texts, values)):
                place = found[0]
                raise CellError(
                    "which as thousands would be far above the rest, and may have the wrong "
                    "decimal mark",
                    "decimal if it is right",
                )
        except CellError as error:
            error.row = int(np.argmax(places == place))
            raise
        return values[places]

    def _value(self, d: int, column: Column, cell: str, signed: bool) -> float:
        if column.kind == "date":
            return self._date(d, column, cell)
        if column.kind == "time":
            return dates.time_in_days(cell)
        if column.kind == "boolean":
            return _BOOLEANS.get(label_key(cell), math.nan)
        limit, rest = numbers.split_limit(cell)
        text, unit = numbers.split_unit(rest)
        if unit not in ("", column.unit or "%"):
            return math.nan
        # Typed among percentages, 13 is 13%. Stored as a number, it would be 0.13.
        hundredths = unit == "%" or (signed and column.percent and bool(self.delimiter))
        pointed = "," not in text and not (self.delimiter and "." in text)
        mark = "." if pointed else self.mark(d) or self._likely_mark(text, column)
        past = "" if d in self.censored else limit
        value = numbers.number(text, mark, past=past, hundredths=hundredths and not column.unit)
        if hundredths and not (unit or column.unit) and 0 < abs(value) <= 0.01:
            raise CellError("which among percentages could be a share, or lack its % sign")
        if past:
            self.limits.setdefault(d, (cell.strip(), value))
        return value

    def mark(self, d: int) -> str | None:
        """The decimal mark that the column shows, or else the one that the file shows."""
        if d not in self._marks:
            own = _winner(_votes(next(self.blocks())[:, d]), 1)
            self._marks[d] = self.decimal or own or self._mark_of_file
        return self._marks[d]

    @cached_property
    def _mark_of_file(self) -> str | None:
        for cells in self.blocks():
            if found := sum(map(_votes, cells.T), Counter[str]()):
                return _winner(found, 3)
        return None

    def _likely_mark(self, text: str, column: Column) -> str:
        """For a file with numbers such as 1.234 only. Its delimiter tells its country's habit."""
        if len(marks := numbers.marks(text)) < 2:
            return marks or "."
        mark = "." if "." in text else ","
        habit = {";": ",", ",": "."}.get(self.delimiter or "", column.decimal or ".")
        if mark in (habit, column.decimal):
            return mark
        cause = f"where {mark!r} could mark decimals or thousands"
        raise CellError(cause, "decimal point", "decimal comma")

    def _lone_thousand(self, d: int, texts: list[str], values: np.ndarray) -> list[int]:
        """1,013 among 0.98 and 1.02 is a slip of the finger, though it could be 1013."""
        if self.decimal or not (mark := self._marks.get(d)):
            return []
        other = "," if mark == "." else "."
        grouped = np.array([other in text for text in texts]) & ~np.isnan(values)
        fractions = np.array([mark in text for text in texts]) & ~np.isnan(values)
        if not self.delimiter or not fractions.any() or (grouped & fractions).any():
            return []
        largest = np.nanmax(np.abs(values[~grouped]))
        return np.flatnonzero(grouped & (np.abs(values) / 10 > largest)).tolist()

    def _date(self, d: int, column: Column, cell: str) -> float:
        if not dates.needs_order(cell):
            return dates.days(cell, "ymd")
        orders = self._possible_orders(d)
        if len(orders) > 1 and column.date_order in orders:
            orders = self._orders[d] = [column.date_order]
            self.assumed_orders[d] = column.date_order
        readings = {dates.days(cell, order) for order in orders}
        if len(readings) > 1 and not any(map(math.isnan, readings)):
            choices = [f"date-order {order} ({dates.ORDER_WORDS[order]})" for order in orders]
            raise CellError("and no date in it shows the order of its parts", *choices)
        if len(orders) == 1:
            self._used_orders[d] = orders[0]
        return readings.pop()

    def _possible_orders(self, d: int) -> list[str]:
        if d not in self._orders:
            self._orders[d] = [self.date_order] if self.date_order else self._scan_orders(d)
        return self._orders[d]

    def _scan_orders(self, d: int) -> list[str]:
        """Reads on until a date such as 13/01/2024 leaves one order."""
        possible = set(dates.ORDERS)
        for cells in self.blocks():
            for cell in filter(dates.needs_order, dict.fromkeys(cells[:, d])):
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


def largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(np.abs(values), initial=0.0))


def hundredfold_doubt(column: Column, top: float, *, signed: bool, stored: bool) -> str | None:
    """Why numbers up to the size `top` may be a hundred times off. `stored` ones were no text.

    A workbook holds 0.51 where it shows 51%, and people leave the sign out of 51%. So where the
    signs differ from those in training, the training range must rule out the other meaning.
    """
    reach = _REACH * (math.inf if column.largest is None else column.largest)
    if column.percent:
        if not signed and top > reach:
            return "but in training it held percentages; write 51% or 0.51, and not 51"
    elif 0 < 100 * top <= reach:
        if signed and not column.unit:
            return "and where other numbers have no % sign, 51% could mean 51 or 0.51"
        if stored and not signed and column.unit == "%":
            return "but this model counts 51% as 51, which a workbook holds as 0.51; save as CSV"
    return None


def with_gaps(values: np.ndarray, column: Column) -> np.ndarray:
    """A copy with NaN for the column's codes for a missing value."""
    codes = [numbers.number(numbers.split_unit(code)[0], ".") for code in column.missing]
    return np.where(np.isin(values, codes), np.nan, values)


def _wanted(column: Column) -> str:
    words = {"number": "a finite number", "boolean": "true or false"}
    return words.get(column.kind, f"a {column.kind}") + f" in {column.unit}" * bool(column.unit)
