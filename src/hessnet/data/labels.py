"""Labels that differ only in padding or case are one label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from hessnet.data.numbers import is_missing_label
from hessnet.data.text import label_key, tidy

MOST_LABELS = 100_000
"""In a column of a table that is not in memory, since all its labels must be."""


def distinct(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the different ones. pandas would take "a\\0b" for "a"."""
    places: dict[str, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells]
    return np.array(codes, dtype=np.intp), list(places)


def in_order(labels: Iterable[str]) -> list[str]:
    """A model's order of categories, which must not depend on the order of the rows."""
    return sorted(labels, key=lambda label: (label_key(label), label))


class Spellings:
    """Numbers a column's labels block by block. The `known` ones come first, spelled as given."""

    def __init__(self, known: Sequence[str] = (), missing: Sequence[str] = ()) -> None:
        self.known, self._count = known, len(known)
        self._missing = {label_key(code.replace("−", "-")) for code in missing}
        self._exact = {label: code for code, label in enumerate(known)}
        self._seen: dict[int, Counter[str]] = defaultdict(Counter)

    def __len__(self) -> int:
        return self._count

    def codes(self, cells: np.ndarray) -> np.ndarray:
        places, texts = distinct(cells)
        counts = np.bincount(places).tolist()
        return np.array(list(map(self.code, texts, counts, strict=False)), dtype=np.int32)[places]

    def code(self, cell: str, count: int = 1) -> int:
        """Of a cell that stands so many times; −1 if it is missing."""
        label = tidy(cell)
        if (code := self._exact.get(cell, self._exact.get(label))) is None:
            key = label_key(label)
            if is_missing_label(label) or key in self._missing:
                return -1
            code = self._by_key.setdefault(key, self._count)
            self._count += code == self._count
        self._seen[code][label] += count
        return code

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {label_key(label): code for label, code in reversed(self._exact.items())}

    def are_codes(self, cells: np.ndarray) -> np.ndarray:
        """Which cells hold one of the user's codes for a missing value."""
        return np.array([label_key(cell) in self._missing for cell in cells], dtype=bool)

    def labels(self) -> list[str]:
        """By code. A new one is in its commonest spelling."""
        new = range(len(self.known), self._count)
        return [*self.known, *(self._seen[code].most_common(1)[0][0] for code in new)]

    def merged(self) -> list[str]:
        """The spellings that were taken for one label, such as "Yes = yes"."""
        return [" = ".join(seen) for seen in self._seen.values() if len(seen) > 1]

    def categorical(self, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes.astype(int), pd.Index(self.labels(), dtype=object))
