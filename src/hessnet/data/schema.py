"""What a model remembers of its columns, so that new rows are read as the training rows were."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hessnet.arrays.namespace import Array
from hessnet.data.text import label_key

KINDS = ("number", "boolean", "date", "time", "category", "empty")


@dataclass(frozen=True)
class Column:
    """Dates count in days since 1970, and times in days. What was "empty" is never read."""

    kind: str
    missing: tuple[str, ...] = ()
    """The user's own codes for a missing value."""
    unit: str = ""
    """What stood beside each number."""
    decimal: str | None = None
    """With `date_order`, what the training rows used. It settles new ones that are ambiguous."""
    date_order: str | None = None
    percent: bool = False
    """Whether the numbers were written as 51% is, which counts as 0.51."""
    largest: float | None = None
    """The size of the largest number in training, which tells if 51 is meant as 51%."""


@dataclass(frozen=True)
class Schema:
    """A *coded* table is floats: a category is its place in `categories`, or −1 if it is new."""

    names: list[str] | None
    """Of the inputs; None for a bare array."""
    inputs: tuple[Column, ...]
    categories: list[list[str] | None]
    """For each input, its labels; None unless its kind is "category"."""
    targets: tuple[Column, ...] = ()
    """Empty unless the model was fitted to a file, as is `file_columns`."""
    file_columns: tuple[str, ...] = ()
    """All of that file's columns, which give the places in a file without a header."""
    group: str | None = None
    """The column whose rows were held out together, so that a refit does the same."""
    measures: tuple[tuple[str, ...], ...] = ()
    """Likewise, pairs of an option such as "weight" and the column that it named."""

    @property
    def keys(self) -> list[str] | range:
        """What a user calls the inputs: their names, or else their places."""
        return self.names or range(len(self.inputs))

    @cached_property
    def percentages(self) -> list[int]:
        """The places of the inputs that were written with a % sign."""
        return [d for d, column in enumerate(self.inputs) if column.percent]

    def with_gaps(self, coded: Array) -> Array:
        """With NaN for each number that is one of its column's codes for a missing value."""
        for codes in self._missing_codes:
            coded = np.where(coded == codes, np.nan, coded)
        return coded

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        """Each input's first code, then each one's second, and so on; NaN where it has no more."""
        codes = np.full((max(len(c.missing) for c in self.inputs), len(self.inputs)), np.nan)
        for d, column in enumerate(self.inputs):
            if column.missing and column.kind == "number":
                keys = list(map(label_key, column.missing))
                codes[: len(keys), d] = pd.to_numeric(keys, errors="coerce")
        return codes[np.isfinite(codes).any(1)]
