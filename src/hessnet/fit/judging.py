"""The rows that trials are judged on, and the heat in which losing kinds of network drop out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hessnet import tuning
from hessnet.fit.folds import likely_again
from hessnet.fit.search import Candidate
from hessnet.fit.trials import Trial
from hessnet.fit.wide import WideTrial
from hessnet.targets.base import Target
from hessnet.targets.problem import Problem

type Tried = tuple[Trial | WideTrial, np.ndarray]
"""A trial, and each of its stops' outputs for the rows that judge it."""


class Judges(NamedTuple):
    """The rows that trials are judged on: all of the `problem`'s, then those that may come again.

    The first are held out by their fold. The others are judged by a trial that has seen them.
    """

    problem: Problem
    rows: Problem
    folds: np.ndarray

    @classmethod
    def of(cls, problem: Problem, folds: np.ndarray, groups: np.ndarray | None) -> Judges:
        if groups is not None or not (again := likely_again(problem)).any():
            return cls(problem, problem, folds)
        rows = problem.on_rows(np.r_[np.arange(len(problem)), copied := np.flatnonzero(again)])
        factors = np.r_[np.ones(len(problem)), again[copied]][:, None]
        next_folds = (folds[copied] + 1) % (folds.max() + 1)
        return cls(problem, replace(rows, weights=rows.weights * factors), np.r_[folds, next_folds])

    def gathered(self, outcomes: list[Tried]) -> np.ndarray:
        """(stops, rows, K): for each row, the mean of the trials that it judges."""
        total = np.zeros((len(outcomes[0][1]), *self.rows.targets.shape))
        for trial, outputs in outcomes:
            total[:, self.folds == trial.fold] += outputs
        counts = np.bincount([trial.fold for trial, _ in outcomes], minlength=self.folds.max() + 1)
        return total / np.maximum(counts, 1)[self.folds, None]


def heat_folds(candidates: list[Candidate], folds: np.ndarray) -> int:
    """After how many folds the losing kinds are dropped; 0 if there are too few rows to tell."""
    needed = 1 + int(np.searchsorted(np.cumsum(np.bincount(folds)), tuning.HEAT_ROWS))
    return needed if needed <= folds.max() and any(c.recipe.effort for c in candidates) else 0


def after_heat(
    target: Target, candidates: dict[int, Candidate], each: dict[int, np.ndarray], rows: Problem
) -> dict[int, Candidate]:
    """Without the kinds of network that the stack hardly misses, from `each` one's outputs.

    The one that is best alone goes on at its full size, under a new number.
    """

    def error(without: list[int]) -> float:
        stops = np.concatenate([own for c, own in each.items() if c not in without])
        return rows.error(np.tensordot(target.stack(stops, rows), stops, 1)) + 1e-300

    running, losers = [c for c in candidates if candidates[c].recipe.hidden], list[int]()
    while len(running) > 1:
        now = error(losers)
        # A wide network is quick, so it has less to earn.
        needed = {
            c: tuning.WIDE_GAIN if candidates[c].recipe.effort else tuning.EXACT_GAIN
            for c in running
        }
        merits = {c: (error([*losers, c]) / now - 1) / needed[c] for c in running}
        if merits[worst := min(merits, key=merits.__getitem__)] >= 1:
            break
        running.remove(worst)
        losers.append(worst)
    left = {c: own for c, own in candidates.items() if c not in losers}
    leader = min(running, key=lambda own: error([c for c in candidates if c != own]))
    if larger := left[leader].recipe.larger:
        left[len(candidates)] = left.pop(leader)._replace(recipe=larger)
    return left
