"""The stages of a fit on more rows than trials could bear, in memory that does not grow with them.

Whatever needs rows runs where the parts are.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hessnet import tuning
from hessnet.arrays.devices import on_device
from hessnet.arrays.namespace import to_host
from hessnet.arrays.parts import lots, rows_of
from hessnet.data.encoding import Encoder
from hessnet.fit import outliers
from hessnet.fit.growth import Encoded, Grown, Snapshot
from hessnet.fit.sampling import Oversampling, Split
from hessnet.fit.search import Candidate, Search
from hessnet.fit.selection import Stack, cross_validate, group_count
from hessnet.fit.structure import structures
from hessnet.model.committee import Committee, Member
from hessnet.network.passes import job
from hessnet.targets.base import Target, Unseen
from hessnet.targets.problem import CodedRows, Observed, Problem


@dataclass(frozen=True)
class Start:
    """What the trials on a sample have found."""

    encoder: Encoder
    target: Target
    split: Split
    candidates: list[Candidate]
    snapshots: list[Snapshot]
    curves: list[np.ndarray]
    structures: Any

    def problem(self, rows: CodedRows) -> Problem:
        """In which outliers have no weight."""
        problem = self.target.problem(self.encoder.features(rows.coded, rows), rows)
        return self.target.as_trained(problem, partial(_best, self.snapshots, problem))

    def encoded(self, oversampling: Oversampling, device: Any, rows: CodedRows) -> Encoded:
        problem = self.problem(rows)
        columns = problem.part_columns()
        X, targets, weights = (on_device(c.astype(np.float32, "C"), device) for c in columns)
        far = (
            (rows.weights * problem.aside).astype(np.float32)
            if problem.likelihood.has_noise
            else np.zeros((len(X), 1), np.float32)
        )
        return Encoded(X, targets, weights, rows.numbers, oversampling(rows), self.split(rows), far)


def start(search: Search, n_rows: int, sample: CodedRows) -> Start:
    """Choose the rows that are held out, and try networks on the rest of the sample."""
    least = tuning.CHECKED_ROWS * len(sample.numbers) / n_rows
    split = Split.for_sample(sample, search.target.strata(sample.values), least, search.seed + 1)
    held, sample = split.held(sample), rows_of(sample, ~split(sample))
    if (groups := sample.groups) is not None and pd.Series(sample.groups).value_counts(
        True
    ).max() > 0.5:
        sample = sample._replace(groups=None)  # two folds cannot keep such groups whole
    search = replace(search, start_only=True)
    with job(search.settings.threads(sample.coded)):
        selection = outliers.set_aside(search, sample, cross_validate(search, sample))
        found = structures(search, sample._replace(groups=groups), selection)
        snapshots = [
            Snapshot.of(c, trial, n_rows)
            for c, candidate in enumerate(selection.candidates)
            for trial in selection.trials[c][: max(1, candidate.members)]
        ]
        least_limits = np.zeros(1)
        if held.groups is not None:  # a whole group that is missed is no run of mistakes
            problem = selection.target.problem(search.encoder.features(held.coded, held), held)
            misses = np.abs(problem.misses(_best(snapshots, problem)))
            by_group = pd.DataFrame(misses).groupby(held.groups)
            usual = by_group.median()[by_group.size() >= tuning.LEAST_GROUP].to_numpy()
            least_limits = tuning.OUTLIER_DEVIATIONS * usual.max(0, initial=0)
    target = selection.target
    if search.settings.outliers != "keep":
        target = outliers.with_limits_for(n_rows, selection, least_limits)
    return Start(
        search.encoder, target, split, selection.candidates, snapshots, selection.curves(), found
    )


def around_outliers(grown: Grown, fraction: float, seed: int, part: Encoded) -> Encoded:
    """Up to a few thousand outliers and a sample of the others, with weights to match."""
    chances = np.where(part.outliers.any(1), _share_of_outliers(grown), fraction)
    rows = np.flatnonzero(lots(part.numbers, seed) < chances)
    part = Encoded._make(None if c is None else to_host(c[rows]) for c in part)
    return part._replace(
        weights=part.weights / chances[rows, None], outliers=part.outliers / chances[rows, None]
    )


def tails(start: Start, grown: Grown, rows: Encoded) -> tuple[Target, outliers.Slips]:
    X, targets, weights = (each.astype(float) for each in rows[:3])
    present, zeros = (weights > 0) | (rows.outliers > 0), np.zeros(targets.shape)
    problem = Problem(
        X,
        targets,
        weights,
        "linear",
        observed=Observed(present, targets, targets, zeros, zeros, zeros + 1),
    )
    own = (weights + rows.outliers).max(1, keepdims=True)
    with job():
        target, marks = outliers.with_tails(
            start.target, problem, _best(grown.snapshots, problem), own
        )
    return target, outliers.Slips.of(marks, rows.numbers, 1 / _share_of_outliers(grown))


def _share_of_outliers(grown: Grown) -> float:
    return min(1.0, tuning.TAIL_ROWS / grown.outliers.sum())


def stacked_members(start: Start, grown: Grown, rows: CodedRows) -> tuple[Committee, Unseen, Stack]:
    """Shares by the held-out `rows`. A candidate's networks count alike."""
    problem = start.target.problem(start.encoder.features(rows.coded, rows), rows)
    problem = replace(problem, weights=problem.weights * (start.problem(rows).weights > 0))
    kept = sorted({each.candidate for each in grown.snapshots})
    owners = np.array([kept.index(each.candidate) for each in grown.snapshots])
    members, likelihood = [], problem.likelihood
    means, variances = np.zeros((2, len(owners), *problem.targets.shape))
    for n, (before, posterior) in enumerate(zip(grown.snapshots, grown.posteriors, strict=True)):
        name = start.candidates[before.candidate].recipe.name
        members.append(member := Member(name, 1.0, posterior, before.projection))
        unseen = replace(member, posterior=replace(posterior, w=before.state["w"]))
        mean, variance = unseen.moments(problem.features)
        means[n] = likelihood.moderated(mean, likelihood.pooled(variance)).T
        variances[n] = variance.T
    each = [means[owners == c].mean(0)[None] for c in range(len(kept))]
    stack = Stack.of(start.target, [start.candidates[c] for c in kept], each, problem)
    shares = (np.concatenate(stack.weights) / np.bincount(owners))[owners]
    variance = np.tensordot(shares, variances + (means - stack.outputs) ** 2, 1)
    used = (replace(m, share=s) for m, s in zip(members, shares.tolist(), strict=True) if s > 0)
    return (
        Committee(used),
        Unseen(problem, stack.outputs, variance, 0.0, group_count(rows.groups)),
        stack,
    )


def _best(snapshots: list[Snapshot], problem: Problem) -> np.ndarray:
    """The prediction of the network that did best on its fold."""
    best = min(snapshots, key=lambda snapshot: snapshot.error)
    return best.network.predict(best.state["w"], best.projection(problem.features))
