"""A CSV file as cells of text, and its columns as numbers or categories."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

MISSING = ("", "na", "n/a", "nan", "null", "?", "#n/a")


class TableError(ValueError):
    """Something in a user's table that they have to correct."""


@dataclass(frozen=True)
class Table:
    """`cells` holds the text as typed, indexed by line number."""

    source: str
    cells: pd.DataFrame

    def find(self, name: str) -> str:
        """The column that matches exactly, else ignoring case."""
        columns = list(self.cells.columns)
        matches = [c for c in columns if c == name.strip()]
        matches = matches or [c for c in columns if c.casefold() == name.strip().casefold()]
        if len(matches) != 1:
            raise TableError(
                f"{self.source} has no column {name!r}; its columns are {', '.join(columns)}"
            )
        return matches[0]

    def labels(self, name: str) -> pd.Series:
        cells = self.cells[name].str.strip()
        return cells.mask(cells.str.casefold().isin(MISSING))

    def is_numeric(self, name: str) -> bool:
        return bool(pd.to_numeric(self.labels(name).dropna(), errors="coerce").notna().mean() > 0.5)

    def numbers(self, name: str) -> pd.Series:
        labels = self.labels(name)
        numbers = pd.to_numeric(labels, errors="coerce").astype(float)
        if (wrong := labels.notna() & ~np.isfinite(numbers)).any():
            line = wrong.idxmax()
            raise TableError(
                f"{self.source}, line {line}: column {name!r} holds {labels[line]!r}, not a finite number"
            )
        return numbers

    def frame(self, names: Iterable[str], categorical: Iterable[bool]) -> pd.DataFrame:
        columns = {
            name: self.labels(self.find(name)).astype("category")
            if flag
            else self.numbers(self.find(name))
            for name, flag in zip(names, categorical, strict=True)
        }
        return pd.DataFrame(columns)


def read_table(path: Path) -> Table:
    cells = pd.read_csv(
        path, dtype=str, keep_default_na=False, encoding="utf-8-sig", index_col=False
    )
    cells.columns, cells.index = cells.columns.str.strip(), cells.index + 2
    return Table(str(path), cells)
