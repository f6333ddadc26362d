"""Gradient descent (5.41, 5.43) and Adam. A step of either is one pass over all the rows."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from hessnet.optimize.objective import Objective, Report

Order = Literal["random", "sequential"]


def gradient_descent(
    objective: Objective,
    w: np.ndarray,
    report: Report,
    *,
    rate: float | None = None,
    momentum: float = 0.0,
    batch_size: int | None = None,
    order: Order = "random",
    seed: int = 0,
) -> None:
    """w ← w − rate · (the gradient summed over a batch). A `batch_size` of 1 is on-line learning.

    The default rate is 0.1 divided by the rows in a batch.
    """
    rows = objective.loss.n_rows
    rate = _positive(0.1 / min(batch_size or rows, rows) if rate is None else rate, "rate")
    change = np.zeros_like(w)
    for batches in _passes(objective, batch_size, order, seed):
        for batch in batches:
            change = momentum * change - rate * batch.gradient(w)
            w = w + change
        report(w, objective.value(w))


def adam(
    objective: Objective,
    w: np.ndarray,
    report: Report,
    *,
    rate: float = 0.01,
    decays: tuple[float, float] = (0.9, 0.999),
    batch_size: int | None = 128,
    order: Order = "random",
    seed: int = 0,
) -> None:
    """Steps of about `rate` per weight, scaled by running moments of the gradient."""
    _positive(rate, "rate")
    mean, square, updates = np.zeros_like(w), np.zeros_like(w), 0
    for batches in _passes(objective, batch_size, order, seed):
        for batch in batches:
            gradient = batch.gradient(w) / batch.loss.n_rows
            mean += (1 - decays[0]) * (gradient - mean)
            square += (1 - decays[1]) * (gradient**2 - square)
            updates += 1
            spread = np.sqrt(square / (1 - decays[1] ** updates)) + 1e-8
            w = w - rate * mean / (1 - decays[0] ** updates) / spread
        report(w, objective.value(w))


def _passes(
    objective: Objective, batch_size: int | None, order: Order, seed: int
) -> Iterator[Iterator[Objective]]:
    if order not in ("random", "sequential"):
        raise ValueError(f"order must be 'random' or 'sequential', not {order!r}")
    rows, rng = objective.loss.n_rows, np.random.default_rng(seed)
    size = rows if batch_size is None else int(_positive(batch_size, "batch_size"))
    while size >= rows:
        yield iter([objective])
    while True:
        index = rng.permutation(rows) if order == "random" else np.arange(rows)
        yield map(objective.on_rows, np.split(index, range(size, rows, size)))


def _positive(value: float, name: str) -> float:
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be positive, not {value}")
    return value
