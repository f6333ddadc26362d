"""What a cell is, and from its cells what a column is: in a file, or as text in a frame."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from hessnet.data import dates, numbers
from hessnet.data.labels import Spellings
from hessnet.data.schema import Column
from hessnet.data.text import label_key

EMPTY, WORD, LIMIT = "empty", "word", "limit"


def kind_of(cell: str) -> str:
    """ "number", "date", "time", "quantity" (with a unit), LIMIT (as <0.01), EMPTY or WORD."""
    if numbers.is_number(cell):
        return "number"
    if numbers.is_missing(cell):
        return EMPTY
    if len(cell) > 100 or not any(map(str.isdigit, cell)):
        return WORD
    if (limit := numbers.split_limit(cell))[0]:
        return LIMIT if kind_of(limit[1]) in ("number", "quantity") else WORD
    if dates.orders(cell):
        return "date"
    if not math.isnan(dates.time_in_days(cell)):
        return "time"
    return "quantity" if numbers.marks(numbers.split_unit(cell)[0]) else WORD


def column_of(cells: np.ndarray, missing: tuple[str, ...] = (), most: int = 1000) -> Column | None:
    """What most of the cells are, so that the others are refused. None if all are missing.

    About `most` cells are judged. `missing` holds the user's own codes for a missing value.
    """
    cells = cells[cells != ""]
    for sample in (cells[:: 1 + len(cells) // most], cells):
        if missing:
            sample = sample[~Spellings(missing=missing).are_codes(sample)]
        if column := _column_of(sample):
            return replace(column, missing=missing)
    return None


def _column_of(cells: np.ndarray) -> Column | None:
    counts = Counter(cells)
    kinds = {cell: kind for cell in counts if (kind := kind_of(cell)) != EMPTY}
    if not kinds:
        return None
    if {label_key(cell) for cell in kinds} <= {"true", "false"}:
        return Column("boolean")
    if WORD not in kinds.values() and {*kinds.values()} != {LIMIT}:
        # Beside words such as "5 to 10", or with no number at all, <5 and >10 are labels.
        kinds = {cell: kind for cell, kind in kinds.items() if kind != LIMIT}
    rows: Counter[str] = Counter()
    for cell, kind in kinds.items():
        rows[kind] += counts[cell]
    distinct = Counter(kinds.values())

    def prevails(*these: str) -> bool:
        # Many different numbers beside one frequent word, such as "<LOD", are still numbers.
        different = sum(distinct[kind] for kind in these)
        many = different >= 8 and 2 * different > len(kinds)
        return many or 2 * sum(rows[kind] for kind in these) > rows.total()

    if prevails("date", "time"):
        # 10.11.12 could be either; among times such as 18.00.00 it is a time.
        timed = [c for c, k in kinds.items() if k == "date" and dates.time_in_days(c) >= 0]
        return Column("time" if rows["time"] and len(timed) == distinct["date"] else "date")
    if prevails("number", "quantity"):
        quantities = [cell for cell, kind in kinds.items() if kind == "quantity"]
        if rows["quantity"] > rows["number"] and (unit := _unit(quantities)):
            return Column("number", percent=True) if unit == "%" else Column("number", unit=unit)
    return Column("number" if prevails("number") else "category")


def _unit(cells: list[str]) -> str:
    """The commonest unit, unless the cells are rather names such as 4WD or 12b."""
    units = Counter(numbers.split_unit(cell)[1] for cell in cells)
    unit, count = units.most_common(1)[0]
    apart = not unit[0].isalpha() or any(f" {unit}" in cell for cell in cells)
    fractions = any("." in cell or "," in cell for cell in cells)
    enough = count >= 5 or unit == "%"
    return unit if enough and (apart or fractions or count > 0.8 * len(cells)) else ""
