"""How much of the prediction's variance each input causes: alone, in all, and in pairs."""

from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hessnet.analysis.space import Space, even_points
from hessnet.model.model import Model

MOST_INPUTS = 500
_POINTS, _CELLS = (512, 8192), 60_000
_PAIRED_INPUTS, _CONFIRMED_PAIRS, _SWAPPED_ROWS = 8, 3, (64, 256)
_SLIGHT = 0.02  # of the prediction's variance
_CHANCE = 20  # an interaction's sum of squares over the rows, in squared errors; noise gives a few


class Interaction(NamedTuple):
    first: int
    second: int
    output: int
    share: float
    """Of that output's variance, which neither input gives by itself."""


def sobol(model: Model, bounds: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """First-order indices by Saltelli's estimator, and total ones by Jansen's: (K, D) each."""
    if (columns := len(model.relevance)) > MOST_INPUTS:
        raise ValueError(f"Sobol indices take up to {MOST_INPUTS} inputs, not {columns:,}")
    space, count = Space.of(model, bounds), np.clip(_CELLS // columns, *_POINTS)
    points = even_points(count, 2 * columns, np.random.default_rng(0))
    one, other = space.at(points[:, 0::2]), space.at(points[:, 1::2])
    both = np.array([model.expected(one), model.expected(other)])
    centre, unit = both.mean((0, 1)), np.ptp(both, axis=(0, 1)) + 1e-300
    (at_one, at_other), indices = (both - centre) / unit, []
    for d in range(columns):
        mixed = np.where(np.arange(columns) == d, other, one)
        change = (model.expected(mixed) - both[0]) / unit
        indices.append([(at_other * change).mean(0), (change**2).mean(0) / 2])
    variance = np.r_[at_one, at_other].var(0) + 1e-300
    first, total = (np.array(indices) / variance).transpose(1, 2, 0).clip(0, 1)
    return np.minimum(first, total), total


def strongest_pair(model: Model) -> Interaction | None:
    """Among the most relevant inputs. None if all interactions are slight, or could be chance.

    A pair's interaction is what changing both inputs of a background row does, less what changing
    each alone does. All pairs are tried on a few rows, and the strongest again on more.
    """
    leading = np.argsort(-model.relevance, kind="stable")[:_PAIRED_INPUTS]
    leading = np.sort(leading[model.relevance[leading] > 0]).tolist()
    few, many = (_Swaps(model, rows) for rows in _SWAPPED_ROWS)
    pairs = sorted(combinations(leading, 2), key=lambda pair: -few.shares(*pair).max())
    found = []
    for pair in pairs[:_CONFIRMED_PAIRS]:
        shares = many.shares(*pair, supported=True)
        clear = (shares >= _SLIGHT) & (model.n_rows * shares * many.signal_to_noise >= _CHANCE)
        found += [
            Interaction(*pair, k, min(1.0, float(shares[k])))
            for k in np.flatnonzero(clear).tolist()
        ]
    return max(found, key=lambda pair: pair.share, default=None)


class _Swaps:
    """Background rows that take some of their inputs from other such rows."""

    def __init__(self, model: Model, count: int) -> None:
        rows, rng = model.background.rows, np.random.default_rng(count)
        self.model, self.one = model, rows[np.arange(count) % len(rows)]
        self.other, self.expected = rng.permutation(self.one), cache(self._expected)

    def shares(self, first: int, second: int, *, supported: bool = False) -> np.ndarray:
        """Of each output's variance. With `supported`, swaps that leave the data count as 0."""
        swaps = (), (first,), (second,), (first, second)
        corners, signs = np.array([self.expected(each) for each in swaps]), [1, -1, -1, 1]
        if len(self.model.target.classes):
            # A probability's bounds would make any two inputs interact. So the interaction is
            # that of the logits, times the slope that turns those into probabilities.
            logits = np.tensordot(signs, np.log(corners.clip(1e-12)), 1)
            joint = np.mean(corners * (logits - (corners * logits).sum(2, keepdims=True)), 0)
        else:
            joint = np.tensordot(signs, corners, 1)
        if supported:
            joint[np.any([self.model.outside(self._rows(each)) for each in swaps], axis=0)] = 0
        return ((joint / self._deviation) ** 2).mean(0) / 4

    @property
    def signal_to_noise(self) -> np.ndarray:
        """The variance of each output over that of a held-out row's error."""
        if len(self.model.target.classes):
            p = self.expected(())
            return self._deviation**2 / ((p * (1 - p)).mean(0) + 1e-12)
        errors = np.array(self.model.validation["tame_rmse"], float)
        return (self._deviation / np.maximum(errors, 1e-9 * self._deviation)) ** 2

    @property
    def _deviation(self) -> np.ndarray:
        unit = np.abs(usual := self.expected(())).max(0) + 1e-300  # or squares could overflow
        return unit * np.maximum((usual / unit).std(0), 1e-8)

    def _rows(self, columns: tuple[int, ...]) -> np.ndarray:
        return np.where(np.isin(np.arange(self.one.shape[1]), columns), self.other, self.one)

    def _expected(self, columns: tuple[int, ...]) -> np.ndarray:
        return self.model.expected(self._rows(columns))
