"""Setting aside a few wild targets, where that makes the model better on all the others."""

from collections.abc import Callable

import numpy as np

from hessnet.estimators.problem import Problem
from hessnet.estimators.selection import Selection

_WILD = 7.0  # robust standard deviations of the held-out errors
_MOST_SHARE = 0.1  # of the rows; more than that is a long tail, not a few mistakes
_ROUNDS = 3


def select_without_wild(
    problem_with: Callable[[np.ndarray], Problem],
    weights: np.ndarray,
    select: Callable[[Problem], Selection],
) -> Selection:
    """`problem_with` makes the problem for given row weights, which set its targets' scale too."""
    selection = select(problem_with(weights))
    for _ in range(_ROUNDS):
        errors = selection.prediction() - selection.problem.targets
        wild = _wild(errors, selection.prediction())
        counted = np.broadcast_to(selection.problem.weights > 0, wild.shape)
        squares = np.where(counted, errors, 0) ** 2
        # Another round pays only if the new finds are much of what the networks were fitted to.
        if not ((squares * wild).sum(0) > 0.4 * squares.sum(0)).any():
            break
        other = select(problem_with(weights * ~wild))
        if _tame_error(other, wild, selection) > 0.9 * _tame_error(selection, wild, selection):
            break
        selection = other
    return selection


def _wild(errors: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Errors far beyond those of all rows, and beyond those of rows with a like prediction."""
    wild = np.zeros(errors.shape, bool)
    for k, (error, prediction) in enumerate(zip(errors.T, predictions.T, strict=True)):
        sizes = np.abs(error - np.median(error))
        usual = np.full(len(sizes), np.quantile(sizes, 0.75))
        for band in np.array_split(np.argsort(prediction), np.clip(len(sizes) // 25, 1, 10)):
            usual[band] = np.maximum(usual[band], np.quantile(sizes[band], 0.75))
        wild[:, k] = sizes > _WILD * usual / 1.15  # the upper quartile of |Gaussian| is 1.15
    return wild & (wild.mean(0) <= _MOST_SHARE)


def _tame_error(selection: Selection, wild: np.ndarray, first: Selection) -> float:
    """The squared error on the other rows, in the standard units of `first`."""
    own, units = selection.problem.targets, first.problem.targets
    errors = np.where(wild, 0, selection.prediction() - own)
    ratio = np.std(units, axis=0, where=~wild) / (np.std(own, axis=0, where=~wild) + 1e-300)
    return float(np.exp(np.log(((errors * ratio) ** 2).sum(0) + 1e-300).mean()))
