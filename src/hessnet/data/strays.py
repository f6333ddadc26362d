"""Inputs that lie too far from the rest of their column to be its tail, as a typo does.

Each side of a column is given a Pareto tail in the distance from the median plus the usual such
distance. Sort the logs of these from the largest down: the i-th gap times i is then exponential,
with one mean for all i (Rényi's representation). The gaps further in tell that mean, and so how
likely a gap further out is.
"""

from typing import NamedTuple

import numpy as np

from hessnet import tuning


class Stray(NamedTuple):
    row: int
    column: int
    value: float
    low: float
    """With `high`, the range of the column without its strays."""
    high: float


def strays(coded: np.ndarray, labelled: np.ndarray) -> list[Stray]:
    """In the order of the rows. The `labelled` columns hold categories, and have none."""
    found, columns = [], np.flatnonzero(~labelled)
    for d in columns.tolist():
        values = coded[:, d]
        if (far := are_stray(values, len(columns))).any():
            ends = float(np.nanmin(values[~far])), float(np.nanmax(values[~far]))
            found += [Stray(n, d, float(values[n]), *ends) for n in np.flatnonzero(far).tolist()]
    return sorted(found)


def are_stray(values: np.ndarray, columns: int) -> np.ndarray:
    """For one of so many columns of numbers, which share the chance of a false alarm."""
    far, present = np.zeros(len(values), bool), values[~np.isnan(values)]
    distances = values / 2 - np.median(present / 2) if len(present) else values  # none overflows
    if len(sizes := np.abs(distances[np.abs(distances) > 0])):
        most = int(np.clip(tuning.STRAY_SHARE * len(present), *tuning.MOST_STRAYS))
        most, usual = min(most, len(present) // 5), float(np.median(sizes))
        for side in distances, -distances:
            far |= side > _reach(side[side > 0], usual, most, tuning.STRAY_ALARMS / (2 * columns))
    return far


def _reach(distances: np.ndarray, usual: float, most: int, alarms: float) -> float:
    """The largest distance that belongs to the tail. At `most` so many lie beyond it."""
    levels, counts = (each[::-1] for each in np.unique(distances, return_counts=True))
    beyond, steps = np.cumsum(counts), levels - np.r_[levels[1:], 0]
    # Equal values are rounded ones, so they are spread over the step down to the next.
    places = np.arange(min(len(distances), most + max(tuning.STRAY_TAIL) + 1))
    own = np.searchsorted(beyond, places, side="right")
    spread = levels[own] - steps[own] * (1 - (beyond[own] - places) / counts[own])
    logs, (prior_gaps, prior_mean), reach = np.log(usual + spread), tuning.STRAY_PRIOR, np.inf
    for n, rows in enumerate(beyond[beyond <= min(most, len(distances) // 3)].tolist()):
        tail = logs[rows:][: 1 + int(np.clip(len(distances) // 3, *tuning.STRAY_TAIL))]
        known = prior_gaps * prior_mean + (tail - tail[-1]).sum()
        # One more step is no gap: a column of 0, 1 and 2 may well have a 3.
        gap = np.log(usual + levels[n]) - np.log(usual + levels[n + 1] + steps[n + 1])
        # Far values may have one cause, so each gap is judged as if it were the outermost.
        chance = (1 + max(gap, 0) / known) ** -(prior_gaps + len(tail) - 1)
        if chance < alarms / (rows * (rows + 1)):  # over all counts, these add up to `alarms`
            reach = float(levels[n + 1])
    return reach
