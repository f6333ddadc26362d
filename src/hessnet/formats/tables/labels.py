"""Labels that differ only in padding or case are one label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hessnet.estimators.reading import label_key, tidy
from hessnet.formats.tables.numbers import is_missing_label


def distinct(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the different ones. pandas would take "a\\0b" for "a"."""
    places: dict[str, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells]
    return np.array(codes, dtype=np.intp), list(places)


class Spellings:
    """Numbers a column's labels block by block. The `known` ones come first, spelled as given."""

    def __init__(self, known: Sequence[str] = (), missing: Sequence[str] = ()) -> None:
        self.known = list(known)
        self._missing = {label_key(code.replace("−", "-")) for code in missing}
        self._exact = {label: code for code, label in enumerate(known)}
        self._codes = {label_key(label): code for label, code in reversed(self._exact.items())}
        self._seen: list[Counter[str]] = [Counter() for _ in known]

    def __len__(self) -> int:
        return len(self._seen)

    def codes(self, cells: np.ndarray) -> np.ndarray:
        """−1 for a missing label."""
        places, texts = distinct(cells)
        counts = np.bincount(places).tolist()
        return np.array(list(map(self._code, texts, counts)), dtype=np.int32)[places]

    def _code(self, cell: str, count: int) -> int:
        label = tidy(cell)
        if (code := self._exact.get(cell, self._exact.get(label))) is None:
            key = label_key(label)
            if is_missing_label(label) or key in self._missing:
                return -1
            if (code := self._codes.setdefault(key, len(self._seen))) == len(self._seen):
                self._seen.append(Counter())
        self._seen[code][label] += count
        return code

    def are_codes(self, cells: np.ndarray) -> np.ndarray:
        """Which cells hold one of the user's codes for a missing value."""
        return np.array([label_key(cell) in self._missing for cell in cells], dtype=bool)

    def labels(self) -> list[str]:
        return self.known + [seen.most_common(1)[0][0] for seen in self._seen[len(self.known) :]]

    def merged(self) -> list[str]:
        """The spellings that were taken for one label, such as "Yes = yes"."""
        return [" = ".join(seen) for seen in self._seen if len(seen) > 1]

    def categorical(self, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, pd.Index(self.labels(), dtype=object))
