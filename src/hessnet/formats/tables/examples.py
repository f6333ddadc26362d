"""A table's rows as the X and y of a model, each row with its line in the file."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hessnet.arrays.memory import require_memory
from hessnet.data.labels import Spellings
from hessnet.data.schema import Column
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.table import Table


@dataclass
class Field:
    """A model's column, and the column of the table that holds it."""

    name: str
    source: str
    column: Column
    known: Sequence[str] = ()
    """The labels that the model has."""
    spellings: Spellings = field(init=False)

    def __post_init__(self) -> None:
        self.spellings = Spellings(self.known, self.column.missing)

    def coded(self, table: Table, block: CellBlock) -> np.ndarray:
        if self.column.kind == "category":
            return self.spellings.codes(block.column(table.places[self.source]))
        return table.read(self.source, self.column, block)

    def decoded(self, coded: np.ndarray) -> np.ndarray | pd.Categorical:
        return self.spellings.categorical(coded) if self.column.kind == "category" else coded


def frame_of(table: Table, fields: Sequence[Field], block: CellBlock) -> pd.DataFrame:
    return pd.DataFrame({f.name: f.decoded(f.coded(table, block)) for f in fields}, block.lines)


def whole_frame(table: Table, fields: Sequence[Field]) -> pd.DataFrame:
    return first_rows(table, fields, math.inf)[0]


def first_rows(table: Table, fields: Sequence[Field], most: float) -> tuple[pd.DataFrame, bool]:
    """About `most` rows, indexed by line, and whether those are all.

    Only numbers are gathered: the text is let go block by block.
    """
    parts: list[list[np.ndarray]] = [[] for _ in fields]
    lines, is_whole = list[np.ndarray](), True
    for block in _while_they_fit(table, len(fields)):
        if not (is_whole := sum(map(len, lines)) <= most):
            break
        lines.append(block.lines)
        for part, each in zip(parts, fields, strict=True):
            part.append(each.coded(table, block))
    columns = {f.name: f.decoded(np.concatenate(parts.pop(0))) for f in fields}
    return pd.DataFrame(columns, np.concatenate(lines)), is_whole


def _while_they_fit(table: Table, width: int) -> Iterator[CellBlock]:
    rows = 0
    for block in table.blocks():
        rows += len(block.lines)
        what = f"{table.name}, read as far as line {block.lines[-1]:,},"
        require_memory(3 * 8 * rows * width, what, "Use fewer rows or columns.")
        yield block
