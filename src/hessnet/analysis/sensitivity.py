"""How much of the prediction's variance each input causes: alone, in all, and in pairs."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hessnet.analysis.space import Space, even_points
from hessnet.model.model import Model

MOST_INPUTS = 500
_POINTS, _CELLS = (512, 8192), 60_000
_PAIRED_INPUTS, _PAIRINGS = 8, 8


class Pair(NamedTuple):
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


def strongest_pair(model: Model) -> Pair | None:
    """Among the most relevant inputs, on the background rows. None if there are not two."""
    leading = np.argsort(-model.relevance, kind="stable")[:_PAIRED_INPUTS]
    leading, rng = np.sort(leading[model.relevance[leading] > 0]), np.random.default_rng(0)
    one = np.tile(model.background.rows, (_PAIRINGS, 1))
    other, usual = one[rng.permutation(len(one))], model.expected(one)
    unit = np.ptp(usual, axis=0) + 1e-300

    def change(*columns: int) -> np.ndarray:
        taken = np.isin(np.arange(one.shape[1]), columns)
        return (model.expected(np.where(taken, other, one)) - usual) / unit

    alone, pairs = {d: change(d) for d in leading.tolist()}, []
    for first, second in combinations(alone, 2):
        joint = change(first, second) - alone[first] - alone[second]
        shares = (joint**2).mean(0) / 4 / ((usual / unit).var(0) + 1e-300)
        pairs.append(Pair(first, second, int(shares.argmax()), min(1.0, float(shares.max()))))
    return max(pairs, key=lambda pair: pair.share, default=None)
