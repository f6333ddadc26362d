"""Setting aside a few wild targets, where that makes the model better on all the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from hessnet.estimators.encoding import Scale
from hessnet.estimators.problem import Problem, on_grid
from hessnet.estimators.selection import Selection

_WILD = 8.0  # robust standard deviations of the held-out errors
_MOST_SHARE = 0.1  # of the rows; more than that is a long tail, not a few mistakes
_DOMINANT = 0.4  # of the squared error
_NEIGHBOURS = 4
_ROUNDS = 3


def select_without_wild(
    features: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    select: Callable[[Problem], Selection],
) -> tuple[Scale, Selection]:
    """The targets' scale, in which the wild ones have no part, and the selection made with it."""

    def attempt(weights: np.ndarray) -> tuple[Scale, Selection, np.ndarray]:
        scale = _target_scale(targets, weights)
        standard = on_grid(scale.standard(targets).clip(-1e100, 1e100))
        selection = select(Problem(features, standard, weights, "linear"))
        return scale, selection, selection.prediction() - standard

    # In the user's units, since beside a huge target all the others would round to one value.
    events = np.array([_events(values) for values in targets.T])
    scale, selection, errors = attempt(weights)
    for _ in range(_ROUNDS):
        wild = _wild(errors, selection, events / scale.spread)
        if not _dominate(wild, selection, errors):
            break
        other = attempt(weights * ~wild)
        before, after = ((np.where(wild, 0, e) ** 2).sum(0) + 1e-300 for e in (errors, other[2]))
        gains = np.log(before / after) + 2 * np.log(scale.spread / other[0].spread)
        if gains[wild.any(0)].mean() < 0.2:
            break
        scale, selection, errors = other
    if (aside := selection.problem.weights == 0).any():  # some only looked wild beside the others
        aside = aside & _far_out(errors, selection, events / scale.spread, bands=1)
        weights = weights * ~_without_bystanders(aside, errors)
        selection.problem = replace(selection.problem, weights=weights)
    return scale, selection


def wild_limits(residuals: np.ndarray, problem: Problem) -> np.ndarray:
    """For each target, a size of residual just below those that were set aside; 0 if none was."""
    limits = np.zeros(residuals.shape[1])
    aside = np.broadcast_to(problem.weights == 0, residuals.shape)
    for k in np.flatnonzero(aside.any(0)):
        sizes = np.abs(residuals[:, k])
        least = sizes[aside[:, k]].min()
        limits[k] = np.sqrt(least * sizes.max(where=sizes < least, initial=0))
    return limits


def screening_limits(selection: Selection, rows: int) -> np.ndarray:
    """For each target, the residual from which it is wild in a table that was sampled.

    That is far beyond all the sample's other errors, and 1% of the squares of all the rows; or
    less, if the sample's own wild ones were less.
    """
    errors = selection.prediction() - selection.problem.targets
    tame = np.abs(errors) * (selection.problem.weights > 0)
    far = np.maximum(4 * tame.max(0), np.sqrt(0.01 * rows * (tame**2).mean(0))).clip(1)
    found = wild_limits(errors, selection.problem)
    return np.where(found > 0, np.minimum(found, far), far)


def _wild(errors: np.ndarray, selection: Selection, events: np.ndarray) -> np.ndarray:
    """Far out and alone: where the function itself is hard, the nearest rows are missed too."""
    wild, features = _far_out(errors, selection, events), selection.problem.features
    wild &= wild.mean(0) <= _MOST_SHARE
    if not _dominate(wild, selection, errors):
        return wild
    suspects = np.flatnonzero(wild.any(1))
    distinct = np.unique(np.c_[features, errors], axis=0, return_index=True)[1]
    search = NearestNeighbors(n_neighbors=min(len(distinct), 1 + _NEIGHBOURS)).fit(
        features[distinct]
    )
    near = errors[distinct[search.kneighbors(features[suspects], return_distance=False)]]
    alike = np.median(near * np.sign(errors[suspects, None]), axis=1)
    wild[suspects] &= np.abs(errors[suspects]) > _WILD * alike
    return wild


def _without_bystanders(aside: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A long tail that is too slight to be set aside alone stays, also beside far wilder values."""
    limits = np.zeros(errors.shape[1])
    for k in np.flatnonzero(aside.any(0)):
        sizes, tame = np.sort(np.abs(errors[aside[:, k], k])), errors[~aside[:, k], k]
        squares = np.cumsum(sizes[:-1] ** 2)
        slight = squares < _DOMINANT * (squares + tame @ tame)
        limits[k] = sizes[:-1][slight & (sizes[1:] > _WILD * sizes[:-1])].max(initial=0)
    return aside & (np.abs(errors) > limits)


def _dominate(wild: np.ndarray, selection: Selection, errors: np.ndarray) -> bool:
    """Another round pays only if the new finds are most of what the networks were fitted to."""
    squares = np.where(selection.problem.weights > 0, errors, 0) ** 2
    return bool(((squares * wild).sum(0) > _DOMINANT * squares.sum(0)).any())


def _far_out(
    errors: np.ndarray, selection: Selection, events: np.ndarray, bands: int = 10
) -> np.ndarray:
    """Errors far beyond those of all rows, and beyond those of rows with a like prediction."""
    far = np.zeros(errors.shape, bool)
    for k, (error, prediction) in enumerate(zip(errors.T, selection.prediction().T, strict=True)):
        sizes = np.abs(error - np.median(error))
        usual = np.full(len(sizes), max(np.quantile(sizes, 0.75), events[k]))
        for band in np.array_split(np.argsort(prediction), np.clip(len(sizes) // 25, 1, bands)):
            usual[band] = np.maximum(usual[band], np.quantile(sizes[band], 0.75))
        far[:, k] = sizes > _WILD * usual / 1.15  # the upper quartile of |Gaussian| is 1.15
    return far


def _events(targets: np.ndarray) -> float:
    """Where many targets are one value, the usual size of the others, which are events."""
    values, counts = np.unique(targets, return_counts=True)
    if counts.max() < len(targets) / 4 or len(values) == 1:
        return 0.0
    return float(np.median(np.abs(np.delete(values, counts.argmax()) - values[counts.argmax()])))


def _target_scale(targets: np.ndarray, weights: np.ndarray) -> Scale:
    """A constant target gets a tiny spread, so that it still has a density."""
    each = zip(targets.T, np.broadcast_to(weights, targets.shape).T, strict=True)
    scales = [Scale.of(values[:, None], counts) for values, counts in each]
    centre, spread = np.array([[s.centre[0], s.spread[0]] for s in scales]).T
    return Scale(centre, np.where(spread > 0, spread, 1e-6 * np.where(centre, np.abs(centre), 1)))
