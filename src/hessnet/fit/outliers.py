"""Keeping a few far numeric targets from the networks, where that makes them better on all others.

What those targets are, a tail of the process or slips, is then for `targets/tails.py` to say.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from hessnet import tuning
from hessnet.fit.search import Search
from hessnet.fit.selection import Selection, cross_validate
from hessnet.model.committee import Committee
from hessnet.targets.base import Target
from hessnet.targets.mixture import rmse
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows, Problem
from hessnet.targets.tails import fit_tail, slip_odds

_NAMED = 1000


class Slips(NamedTuple):
    counts: np.ndarray
    """For each target, in the whole table."""
    rows: np.ndarray
    """The places of the first ones."""

    @classmethod
    def of(cls, marks: np.ndarray, numbers: Any, factor: float = 1) -> Slips:
        """Each mark stands for `factor` slips."""
        rows = np.sort(np.asarray(numbers, int)[marks.any(1)])[:_NAMED]
        return cls(np.round(factor * marks.sum(0)).astype(int), rows)


def set_aside(search: Search, rows: CodedRows, selection: Selection) -> Selection:
    """The selection from new trials in which outliers have no weight, or else the one given."""
    if not isinstance(selection.target, Numbers) or search.settings.outliers == "keep":
        return selection
    # In the user's units, since beside a huge target all the others would round to one value.
    events = np.array([_event_size(values[~np.isnan(values)]) for values in rows.values.T])
    families = selection.target.families
    for round_ in range(1, 1 + tuning.OUTLIER_ROUNDS):
        suspects = _suspects(selection, rows, events)
        if not _dominate(suspects, selection):
            break
        other = cross_validate(search, rows._replace(weights=rows.weights * ~suspects), round_)
        before, after = (_log_error(each, rows, ~suspects) for each in (selection, other))
        # A curved scale shields the networks from far values, but gets the mean and the tail wrong.
        needed = tuning.OUTLIER_GAIN * np.array([family.name == "real" for family in families])
        if (2 * (before - after) - needed)[suspects.any(0)].mean() < 0:
            break
        selection = other
    if not (aside := selection.problem.aside).any():
        return selection
    aside = aside & _far_out(selection, rows, events, 1)  # some only looked so beside the others
    unsure = np.sqrt(selection.unseen(rows.groups).variance)
    aside &= np.abs(_errors(selection)) > tuning.BEYOND_DOUBT * unsure
    weights = rows.weights * ~(_without_tails(aside, _errors(selection)) | np.isnan(rows.values))
    return replace(selection, problem=replace(selection.problem, weights=weights))


def with_limits(selection: Selection, members: Committee) -> Target:
    """The target, with limits by which it can tell the same outliers again."""
    target, problem = selection.target, selection.problem
    if not isinstance(target, Numbers) or not problem.aside.any():
        return target
    misses = problem.misses(members.outputs(problem.features))
    return replace(target, outlier_limits=_limits(misses, problem.aside))


def with_tails(
    target: Target, problem: Problem, outputs: np.ndarray, weights: np.ndarray
) -> tuple[Target, np.ndarray]:
    """With a tail for each target whose outliers form one; and the outliers that are slips.

    `weights` are the rows' own, which the outliers lack in `problem`.
    """
    if not isinstance(target, Numbers) or not (aside := problem.aside).any():
        return target, np.zeros((len(problem), len(target.names)), bool)
    residuals, tails = -problem.misses(outputs), list(target.tails)
    noise = 1.5 * np.nanmedian(np.where(problem.weights > 0, np.abs(residuals), np.nan), axis=0)
    values, expected, above = map(target.in_units, (problem.targets, outputs, outputs + noise))
    for k in np.flatnonzero(aside.any(0)):
        far, usual = aside[:, k], np.maximum(above - expected, 1e-9 * target.deviations)[:, k]
        present = far | (np.broadcast_to(problem.weights, aside.shape)[:, k] > 0)
        slips = slip_odds(values[far, k], expected[far, k], usual[far])
        tails[k] = fit_tail(problem.features, residuals[:, k], far, weights[:, 0] * present, slips)
    target = replace(target, tails=tails)
    return target, target.slips(problem, lambda: outputs)


def with_limits_for(n_rows: int, selection: Selection, least: np.ndarray) -> Target:
    """The same for a long table, of which the selection has seen only a sample.

    An outlier lies far beyond all the sample's other errors and is a share of all the rows'
    squares by itself; or it is as far out as the sample's own outliers. No limit is below `least`.
    """
    if not isinstance(selection.target, Numbers):
        return selection.target
    errors, aside = _errors(selection), selection.problem.aside
    others = np.abs(errors) * ~aside
    weighty = np.sqrt(tuning.OUTLIER_SHARE * n_rows * (others**2).mean(0))
    far = np.maximum(tuning.OUTLIER_MARGIN * others.max(0), weighty).clip(1)
    found = _limits(errors, aside)
    limits = np.where(found > 0, np.minimum(found, far), far)
    return replace(selection.target, outlier_limits=np.maximum(limits, least))


def with_limits_in_use(target: Target, counts: np.ndarray) -> Target:
    """A target that turned out to have no outliers keeps no limit."""
    if not isinstance(target, Numbers):
        return target
    return replace(target, outlier_limits=np.where(counts > 0, target.outlier_limits, 0))


def _errors(selection: Selection) -> np.ndarray:
    """Of the held-out predictions, in standard deviations of the targets."""
    return selection.problem.misses(selection.stack.outputs)


def _log_error(selection: Any, rows: CodedRows, among: np.ndarray) -> np.ndarray:
    """In the user's units, since two selections may have other scales."""
    misses = selection.target.in_units(selection.stack.outputs) - rows.values
    return np.log(rmse(misses, among * (rows.sides == 0)) + 1e-300)


def _limits(residuals: np.ndarray, aside: np.ndarray) -> np.ndarray:
    """For each target, a size of residual just below those that were set aside; 0 if none was."""
    limits = np.zeros(residuals.shape[1])
    for k in np.flatnonzero(aside.any(0)):
        sizes = np.abs(residuals[:, k])
        least = sizes[aside[:, k]].min()
        limits[k] = np.sqrt(least * sizes.max(where=sizes < least, initial=0))
    return limits


def _suspects(selection: Selection, rows: CodedRows, events: np.ndarray) -> np.ndarray:
    """Far out, and contradicted by near rows.

    Where the function itself is hard, the nearest rows are missed too. Where no row is near, a far
    target may be a peak that only this row has found, unless it is beyond all reason.
    """
    errors, features = _errors(selection), selection.problem.features
    far = _far_out(selection, rows, events, tuning.OUTLIER_BANDS)
    far &= far.sum(0) <= tuning.MOST_OUTLIERS * (~np.isnan(rows.values)).sum(0)
    if not _dominate(far, selection):
        return far
    from sklearn.neighbors import NearestNeighbors  # slow to load, and seldom needed

    for k in np.flatnonzero(far.any(0)):
        own, present = np.flatnonzero(far[:, k]), np.flatnonzero(~np.isnan(rows.values[:, k]))
        distinct = np.unique(np.c_[features, errors][present], axis=0, return_index=True)[1]
        search = NearestNeighbors(n_neighbors=min(len(distinct), 1 + tuning.OUTLIER_NEIGHBOURS))
        search.fit(features[distinct := present[distinct]])
        near = distinct[search.kneighbors(features[own], return_distance=False)]
        alike = _are_missed_alike(errors[own, k], errors[near, k], far[near, k], len(present))
        others = np.setdiff1d(present, own)
        search, some = (
            NearestNeighbors(n_neighbors=1).fit(features[others]),
            others[:: 1 + len(others) // 500],
        )
        spacing = np.quantile(search.kneighbors(features[some], 2)[0][:, 1], 0.95)
        alone = (search.kneighbors(features[own])[0][:, 0] > tuning.ISOLATED * spacing) & (
            spacing > 0
        )
        height = tuning.FEATURE_HEIGHT * selection.problem.targets[others, k].std()
        far[own, k] = ~alike & ~(alone & (np.abs(errors[own, k]) < height))
    return far


def _are_missed_alike(own: np.ndarray, near: np.ndarray, far: np.ndarray, rows: int) -> np.ndarray:
    """For each far error, whether most of the `near` ones, which include it, are large too.

    Scattered events meet by chance, so `far` neighbours count only if they meet more often.
    """
    with_far, without = (
        np.median(each / own[:, None], axis=1) >= 1 / tuning.OUTLIER_DEVIATIONS
        for each in (near, near * (~far | (near == own[:, None])))
    )
    meeting = bdtrc(tuning.OUTLIER_NEIGHBOURS // 2 - 1, tuning.OUTLIER_NEIGHBOURS, len(own) / rows)
    by_chance = bdtrc((with_far & ~without).sum() - 1, len(own), meeting)
    return with_far if by_chance < tuning.CHANCE_MEETINGS else without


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


def _far_out(selection: Any, rows: CodedRows, events: np.ndarray, bands: int) -> np.ndarray:
    """Errors far beyond those of all rows, and beyond those of rows with a like prediction."""
    problem, outputs, target = selection.problem, selection.stack.outputs, selection.target
    errors, far = _errors(selection), np.zeros(outputs.shape, bool)
    exact = np.ones(far.shape, bool) if problem.observed is None else problem.observed.sides == 0
    for k, family in enumerate(target.families):
        own = np.flatnonzero(exact[:, k] & ~np.isnan(rows.values[:, k]))
        if not len(own):
            continue
        sizes = np.abs(errors[own, k] - np.median(errors[own, k]))
        least = events[k] / target.scale.spread[k] * (family.name == "real")
        usual = np.full(len(own), max(np.quantile(sizes, 0.75), least))
        count = np.clip(len(own) // tuning.BAND_ROWS, 1, bands)
        for band in np.array_split(np.argsort(outputs[own, k]), count):
            usual[band] = np.maximum(usual[band], np.quantile(sizes[band], 0.75))
        far[own, k] = (
            sizes > tuning.OUTLIER_DEVIATIONS * usual / 1.15
        )  # |Gaussian|'s upper quartile
    return far


def _event_size(targets: np.ndarray) -> float:
    """Where many targets are one value, the usual size of the others, which are events."""
    values, counts = np.unique(targets, return_counts=True)
    if counts.max() < tuning.EVENT_PILE * len(targets) or len(values) == 1:
        return 0.0
    return float(np.median(np.abs(np.delete(values, counts.argmax()) - values[counts.argmax()])))
