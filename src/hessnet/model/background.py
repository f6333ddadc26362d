"""Made-up rows that stand for the training rows, since a model holds none of those.

Each column has the quantiles that it had in training, and the columns' ranks correlate as they did.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtri

_ROWS, _CELLS = (8, 64), 2000  # a contribution takes two predictions for each cell
_STUDIED_ROWS, _STUDIED_CELLS = 4000, 4_000_000
_ARRANGEMENTS = 16
_SUMMED_COLUMNS, _STEADY = 300, 0.01  # a sum may vary by so much of a column, from rounding


@dataclass(frozen=True)
class Background:
    values: np.ndarray
    """Coded, with 0 in the `gaps`."""
    gaps: np.ndarray
    whole: np.ndarray
    """True for each column that held only whole numbers or categories."""
    extremes: np.ndarray
    """(2, K): the least and the greatest prediction for a training row; (0, 0) if not known."""
    sums: np.ndarray
    """(relations, D + 1): the signs of columns whose sum was the same in all rows, and that sum."""

    @classmethod
    def of(
        cls,
        coded: np.ndarray,
        weights: np.ndarray,
        labelled: np.ndarray,
        expected: Callable[[np.ndarray], np.ndarray],
    ) -> Background:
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
        return cls(
            np.nan_to_num(best),
            np.isnan(best),
            whole,
            np.array([real.min(0), real.max(0)]),
            _sums(rows, labelled),
        )

    @cached_property
    def rows(self) -> np.ndarray:
        return np.where(self.gaps, np.nan, self.values)


def _sums(rows: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Such as the parts of a mixture. Pivoting finds the columns that the others determine."""
    found, spans = [], np.ptp(rows / 2, axis=0)
    own = np.flatnonzero((spans > 0) & (spans < 1e100) & ~labelled)
    if 1 < len(own) < min(len(rows), _SUMMED_COLUMNS):
        centred = rows[:, own] - rows[:, own].mean(0)
        R, order = qr(centred / spans[own], mode="r", pivoting=True)
        own, rank = own[order], np.count_nonzero(np.abs(R.diagonal()) > _STEADY * abs(R[0, 0]))
        for d, weights in zip(
            own[rank:], np.linalg.solve(R[:rank, :rank], R[:rank, rank:]).T, strict=True
        ):
            signs = np.zeros(rows.shape[1])
            signs[d], signs[own[:rank]] = (
                1,
                np.rint(-weights * spans[d] / spans[own[:rank]]).clip(-1, 1),
            )
            totals = rows[:, signs != 0] @ signs[signs != 0]
            if totals.std() < _STEADY * spans[signs != 0].min():
                found.append([*signs, float(f"{np.sort(totals)[len(totals) // 2]:.12g}")])
    return np.reshape(found, (-1, rows.shape[1] + 1))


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
