"""Finding repeated units or an order in time, and measuring the error on new ones.

Rows that are held out at random have relatives among the training rows: the same mix at another
age, or the hour before. The rows that a user asks about may have none.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from hessnet import tuning
from hessnet.data.encoding import NUMBER
from hessnet.fit.search import Search
from hessnet.fit.selection import Selection, cross_validate
from hessnet.model.structure import SCORES, Structure
from hessnet.targets.base import Scores
from hessnet.targets.mixture import rmse
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows


def structures(search: Search, rows: CodedRows, usual: Selection) -> tuple[list[Structure], Scores]:
    """What the table has, and how many times each target's RMSE is larger on such new rows."""
    target, found, scores = usual.target, [], {}
    if not isinstance(target, Numbers) or rows.groups is not None:
        return [], {}
    search = replace(search, target=target, only=usual.candidates[usual.leading].recipe)
    shares = usual.stack.weights[usual.leading]  # one kind is compared with itself
    alone = np.tensordot(shares / shares.sum(), usual.stack.each[usual.leading], 1)
    rows = rows._replace(weights=usual.problem.weights)
    for structure, groups, judged, count in _found(search, rows, usual):
        other = cross_validate(search, rows._replace(groups=groups), structure.kind)
        weights = usual.problem.weights * judged[:, None]
        new, old = other.problem.misses(other.stack.outputs), usual.problem.misses(alone)
        tops = [
            np.nanquantile(np.where(weights > 0, np.abs(each), np.nan), 0.95, axis=0)
            for each in (new, old)
        ]
        ratios = [rmse(new, weights) / (rmse(old, weights) + 1e-300), tops[0] / (tops[1] + 1e-300)]
        ratio = np.nan_to_num(np.max(ratios, axis=0), nan=1).clip(1, 1e6)
        if (ratio > tuning.LEAST_WIDENING).any():
            widening = ratio**2 * (1 + tuning.LUCK_UNITS / count) - 1
            found.append(replace(structure, widening=widening))
            scores[SCORES[structure.kind]] = np.nan_to_num(ratios[0], nan=1).clip(1, 1e6)
    return found, scores


def _found(search: Search, rows: CodedRows, usual: Selection) -> Iterator[tuple[Any, ...]]:
    """Each structure, the groups to hold out, the rows to judge by, and how many count as new."""
    encoder, features, everyone = (
        search.encoder,
        usual.problem.features,
        np.ones(len(rows.coded), bool),
    )
    dates = [d for d, column in enumerate(search.schema.inputs) if column.kind == "date"]
    if units := _units(rows.coded, encoder.labelled):
        varying, groups = units
        draws = np.random.default_rng(0).normal(size=len(encoder.column))
        direction = draws * ~np.isin(encoder.column, varying)
        first = np.unique(groups, return_index=True)[1]
        keys = np.sort(encoder.features(rows.coded[first]) @ direction)
        yield (
            Structure("units", np.array(varying), direction, keys, np.zeros(0)),
            groups,
            everyone,
            len(keys),
        )
    if len(features) < tuning.LEAST_PERIOD_ROWS or not (
        dates or (not units and _run_in_order(usual))
    ):
        return
    steps = np.diff(rows.coded, axis=0)
    rising = np.flatnonzero((steps >= 0).all(0) & steps.any(0) & ~encoder.labelled).tolist()
    clock = [d for d in dates + rising if encoder.columns_scale.spread[d] > 0][:1]
    direction = 1.0 * (np.isin(encoder.column, clock) & (encoder.kind == NUMBER))
    times = features @ direction if clock else np.arange(len(features))
    periods = np.searchsorted(np.quantile(times, [1 / 3, 2 / 3]), times)
    if np.bincount(periods).max() <= tuning.MOST_GROUP_SHARE * len(periods):
        keys = np.array([times.max() + 1e-6 if clock else -1.0])
        yield (
            Structure("time", np.array(clock, int), direction, keys, np.zeros(0)),
            periods,
            periods != 1,
            tuning.PERIODS,
        )


def _units(coded: np.ndarray, labelled: np.ndarray) -> tuple[tuple[int, ...], np.ndarray] | None:
    """The one or two columns without which many rows are the same, and each row's unit.

    In a full factorial design rows share their other inputs too, but no input tells one such group
    from most others, as a subject's weight or a mix's cement does.
    """
    salts = np.random.default_rng(0).integers(1 << 62, size=coded.shape[1], dtype=np.uint64)
    hashes = pd.util.hash_array(coded.ravel()).reshape(coded.shape) * (2 * salts + 1)
    whole, levels = hashes.sum(1), np.array([len(pd.unique(own)) for own in hashes.T])
    different, best = len(pd.unique(whole)), None
    most = tuning.UNIT_SHARE * different
    if np.count_nonzero(levels > most) > 2:
        return None
    changes = (hashes[1:] != hashes[:-1]).sum(0) + levels
    pool = np.argsort(-changes, kind="stable")[: tuning.UNIT_COLUMNS].tolist()
    for size in (1, 2):
        for varying in combinations(pool, size):
            groups = pd.factorize(whole - hashes[:, varying].sum(1))[0]
            count, telling = groups.max() + 1, np.delete(levels * ~labelled, varying).max(initial=0)
            divisible = np.bincount(groups).max() <= len(groups) / 3
            if (
                count <= most
                and divisible
                and telling >= max(size * tuning.LEAST_UNITS, tuning.TELLING_SHARE * count)
            ):
                best, most = (varying, groups), count - 1
        most = min(most, tuning.UNIT_SHARE * most if best else most)
    return best


def _run_in_order(selection: Selection) -> bool:
    """Whether a row's error foretells the next one's. It does, too, in a table sorted by target."""
    problem = selection.problem
    errors = pd.DataFrame(problem.misses(selection.stack.outputs)).rank().to_numpy()
    errors = errors - errors.mean(0)
    likeness = (errors[1:] * errors[:-1]).sum(0) / ((errors**2).sum(0) + 1e-300)
    steps = np.sign(np.diff(problem.targets, axis=0))
    is_sorted = np.abs(steps.sum(0)) > 0.8 * np.abs(steps).sum(0)
    chance = np.sqrt((errors**4).sum(0)) / ((errors**2).sum(0) + 1e-300)  # ties leave fewer rows
    running = likeness > np.maximum(tuning.RUNNING_ERRORS, 3 * chance)
    return bool(running.any() and not is_sorted.any())
