"""Setting aside a few numeric targets, where that makes the model better on all the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.fit.search import Search
from hessnet.fit.selection import Selection, cross_validate
from hessnet.model.committee import Committee
from hessnet.targets.base import Target
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows


def set_aside(search: Search, rows: CodedRows, selection: Selection) -> Selection:
    """The selection from new trials in which outliers have no weight, or else the one given."""
    if not isinstance(selection.target, Numbers):
        return selection
    # In the user's units, since beside a huge target all the others would round to one value.
    events = np.array([_event_size(values) for values in rows.values.T])
    for round_ in range(1, 1 + tuning.OUTLIER_ROUNDS):
        suspects = _suspects(selection, events)
        if not _dominate(suspects, selection):
            break
        other = cross_validate(search, rows._replace(weights=rows.weights * ~suspects), round_)
        before, after = (
            np.log((np.where(suspects, 0, _errors(s)) ** 2).sum(0) + 1e-300)
            + 2 * np.log(_spread(s))
            for s in (selection, other)
        )
        if (before - after)[suspects.any(0)].mean() < tuning.OUTLIER_GAIN:
            break
        selection = other
    if not (aside := selection.problem.weights == 0).any():
        return selection
    aside = aside & _far_out(selection, events, bands=1)  # some only looked so beside the others
    weights = rows.weights * ~_without_tails(aside, _errors(selection))
    return replace(selection, problem=replace(selection.problem, weights=weights))


def with_limits(selection: Selection, members: Committee) -> Target:
    """The target, with limits by which it can tell the same outliers again."""
    target, problem = selection.target, selection.problem
    if not isinstance(target, Numbers) or problem.weights.all():
        return target
    residuals = members.outputs(problem.features) - problem.targets
    return replace(target, outlier_limits=_limits(residuals, problem.weights))


def with_limits_for(n_rows: int, selection: Selection, least: np.ndarray) -> Target:
    """The same for a long table, of which the selection has seen only a sample.

    An outlier lies far beyond all the sample's other errors and is a share of all the rows'
    squares by itself; or it is as far out as the sample's own outliers. No limit is below `least`.
    """
    if not isinstance(selection.target, Numbers):
        return selection.target
    errors, weights = _errors(selection), selection.problem.weights
    others = np.abs(errors) * (weights > 0)
    weighty = np.sqrt(tuning.OUTLIER_SHARE * n_rows * (others**2).mean(0))
    far = np.maximum(tuning.OUTLIER_MARGIN * others.max(0), weighty).clip(1)
    found = _limits(errors, weights)
    limits = np.where(found > 0, np.minimum(found, far), far)
    return replace(selection.target, outlier_limits=np.maximum(limits, least))


def with_limits_in_use(target: Target, counts: np.ndarray) -> Target:
    """A target that turned out to have no outliers keeps no limit."""
    if not isinstance(target, Numbers):
        return target
    return replace(target, outlier_limits=np.where(counts > 0, target.outlier_limits, 0))


def _errors(selection: Selection) -> np.ndarray:
    """Of the held-out predictions, in standard deviations of the targets."""
    return selection.stack.outputs - selection.problem.targets


def _spread(selection: Any) -> np.ndarray:
    return selection.target.scale.spread


def _limits(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each target, a size of residual just below those that were set aside; 0 if none was."""
    limits, aside = np.zeros(residuals.shape[1]), np.broadcast_to(weights == 0, residuals.shape)
    for k in np.flatnonzero(aside.any(0)):
        sizes = np.abs(residuals[:, k])
        least = sizes[aside[:, k]].min()
        limits[k] = np.sqrt(least * sizes.max(where=sizes < least, initial=0))
    return limits


def _suspects(selection: Selection, events: np.ndarray) -> np.ndarray:
    """Far out and alone: where the function itself is hard, the nearest rows are missed too."""
    errors, features = _errors(selection), selection.problem.features
    far = _far_out(selection, events, tuning.OUTLIER_BANDS)
    far &= far.mean(0) <= tuning.MOST_OUTLIERS
    if not _dominate(far, selection):
        return far
    from sklearn.neighbors import NearestNeighbors  # slow to load, and seldom needed

    rows = np.flatnonzero(far.any(1))
    distinct = np.unique(np.c_[features, errors], axis=0, return_index=True)[1]
    search = NearestNeighbors(n_neighbors=min(len(distinct), 1 + tuning.OUTLIER_NEIGHBOURS))
    nearest = search.fit(features[distinct]).kneighbors(features[rows], return_distance=False)
    alike = np.median(errors[distinct[nearest]] * np.sign(errors[rows, None]), axis=1)
    far[rows] &= np.abs(errors[rows]) > tuning.OUTLIER_DEVIATIONS * alike
    return far


def _without_tails(aside: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Take back errors that are too slight to count as outliers by themselves.

    Among errors of 0.1, four of 1.3 are a tail and stay. One further error of 99,999 must not take
    those four with it.
    """
    limits = np.zeros(errors.shape[1])
    for k in np.flatnonzero(aside.any(0)):
        sizes, others = np.sort(np.abs(errors[aside[:, k], k])), errors[~aside[:, k], k]
        squares = np.cumsum(sizes[:-1] ** 2)
        slight = squares < tuning.DOMINANT_SHARE * (squares + others @ others)
        apart = sizes[1:] > tuning.OUTLIER_DEVIATIONS * sizes[:-1]
        limits[k] = sizes[:-1][slight & apart].max(initial=0)
    return aside & (np.abs(errors) > limits)


def _dominate(suspects: np.ndarray, selection: Selection) -> bool:
    """Another round pays only if the suspects are much of what the networks were fitted to."""
    squares = np.where(selection.problem.weights > 0, _errors(selection), 0) ** 2
    return bool(((squares * suspects).sum(0) > tuning.DOMINANT_SHARE * squares.sum(0)).any())


def _far_out(selection: Selection, events: np.ndarray, bands: int) -> np.ndarray:
    """Errors far beyond those of all rows, and beyond those of rows with a like prediction."""
    errors, events = _errors(selection), events / _spread(selection)
    sizes, far = np.abs(errors - np.median(errors, axis=0)), np.zeros(errors.shape, bool)
    bands = np.clip(len(errors) // tuning.BAND_ROWS, 1, bands)
    for k, own in enumerate(sizes.T):
        usual = np.full(len(own), max(np.quantile(own, 0.75), events[k]))
        for band in np.array_split(np.argsort(selection.stack.outputs[:, k]), bands):
            usual[band] = np.maximum(usual[band], np.quantile(own[band], 0.75))
        far[:, k] = own > tuning.OUTLIER_DEVIATIONS * usual / 1.15  # |Gaussian|'s upper quartile
    return far


def _event_size(targets: np.ndarray) -> float:
    """Where many targets are one value, the usual size of the others, which are events."""
    values, counts = np.unique(targets, return_counts=True)
    if counts.max() < tuning.EVENT_PILE * len(targets) or len(values) == 1:
        return 0.0
    return float(np.median(np.abs(np.delete(values, counts.argmax()) - values[counts.argmax()])))
