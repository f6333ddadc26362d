"""A search by populations, which takes categories, whole numbers and many hills in its stride."""

from collections.abc import Callable

import numpy as np

from hessnet.analysis.space import Space

_PARENTS, _BEST_SEEN = 8, 200
_CHANGED_INPUTS = 4  # in a child, on average; with more, one bad change spoils the good ones
_NEW_LABEL = 0.15


def leaders(
    space: Space, rows: np.ndarray, costs: np.ndarray, count: int, apart: float
) -> np.ndarray:
    """The best rows that differ in some input by so much of its span."""
    rows, chosen = rows[np.argsort(costs, kind="stable")[:_BEST_SEEN]], list[np.ndarray]()
    while len(rows) and len(chosen) < count:
        chosen.append(rows[0])
        rows = rows[space.offsets(rows, rows[:1])[:, 0].max(1) > apart]
    return np.array(chosen)


def children(
    space: Space, parents: np.ndarray, count: int, reach: float, rng: np.random.Generator
) -> np.ndarray:
    """Most come from the first parents, with some inputs moved by about `reach` of their span."""
    rows = parents[(len(parents) * rng.random(count) ** 2).astype(int)]
    share = np.minimum(1, rng.uniform(1, 2 * _CHANGED_INPUTS, (count, 1)) / rows.shape[1])
    sizes = reach * space.span * rng.lognormal(-0.5, 0.7, (count, 1))
    steps = np.maximum(sizes, 0.5 * space.whole) * rng.normal(size=rows.shape)
    rows = rows + steps * space.numeric * (rng.random(rows.shape) < share)
    for d, codes in space.labels.items():
        rows[:, d] = np.where(rng.random(count) < _NEW_LABEL, rng.choice(codes, count), rows[:, d])
    return space.legal(rows)


def bred(
    space: Space,
    cost: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    costs: np.ndarray,
    rounds: list[tuple[int, float]],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """These rows and their descendants, with the cost of each. A round is a count and a reach."""
    for count, reach in rounds:
        new = children(space, leaders(space, rows, costs, _PARENTS, reach), count, reach, rng)
        if len(new):
            rows, costs = np.r_[rows, new], np.r_[costs, cost(new)]
    return rows, costs
