"""Made-up rows that stand for the training rows, since a model holds none of those.

Each column has the quantiles that it had in training, and the columns' ranks correlate as they did.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

_ROWS, _CELLS = (8, 64), 2000  # a contribution takes two predictions for each cell
_STUDIED_ROWS, _STUDIED_CELLS = 4000, 4_000_000
_ARRANGEMENTS = 16


@dataclass(frozen=True)
class Background:
    values: np.ndarray
    """Coded, with 0 in the `gaps`."""
    gaps: np.ndarray
    whole: np.ndarray
    """True for each column that held only whole numbers or categories."""

    @classmethod
    def of(
        cls, coded: np.ndarray, weights: np.ndarray, expected: Callable[[np.ndarray], np.ndarray]
    ) -> "Background":
        """Of a few arrangements, the one whose mean of `expected` is nearest to the rows'."""
        rng, columns = np.random.default_rng(0), coded.shape[1]
        whole = ~(coded % 1 > 0).any(0)
        studied = min(len(coded), _STUDIED_ROWS, 1 + _STUDIED_CELLS // columns)
        totals = np.cumsum(weights.mean(1))
        rows = coded[np.searchsorted(totals, totals[-1] * (np.arange(studied) + 0.5) / studied)]
        quantiles = _quantiles(rows, int(np.clip(_CELLS // columns, *_ROWS)), whole)
        scores = ndtri((_ranks(rows[rng.permutation(studied)]) + 0.5) / studied)
        draws = rng.normal(size=(_ARRANGEMENTS, len(quantiles), studied))
        each = [np.take_along_axis(quantiles, _ranks(own @ scores), 0) for own in draws]
        real = expected(rows)
        means = expected(np.concatenate(each)).reshape(len(each), len(quantiles), -1).mean(1)
        misses = np.abs(means - real.mean(0)) / (np.ptp(real, axis=0) + 1e-300)
        best = each[misses.sum(1).argmin()]
        return cls(np.nan_to_num(best), np.isnan(best), whole)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.where(self.gaps, np.nan, self.values)


def _ranks(rows: np.ndarray) -> np.ndarray:
    return rows.argsort(0, kind="stable").argsort(0)


def _quantiles(rows: np.ndarray, count: int, whole: np.ndarray) -> np.ndarray:
    """Gaps sort last, and so keep their share."""
    ordered, places = np.sort(rows, axis=0), (np.arange(count) + 0.5) / count * len(rows) - 0.5
    places = places.clip(0, len(rows) - 1)
    below, above, nearest = (ordered[to(places).astype(int)] for to in (np.floor, np.ceil, np.rint))
    part = (places % 1)[:, None]
    between = (1 - part) * below + part * above
    return np.where(whole | (below == above) | np.isnan(between), nearest, between)
