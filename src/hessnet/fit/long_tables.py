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
from hessnet.arrays.parts import rows_of
from hessnet.data.encoding import Encoder
from hessnet.fit import outliers
from hessnet.fit.growth import Encoded, Grown, Snapshot
from hessnet.fit.sampling import Oversampling, Split
from hessnet.fit.search import Candidate, Search
from hessnet.fit.selection import Stack, cross_validate
from hessnet.model.committee import Committee, Member
from hessnet.network.passes import job
from hessnet.targets.base import Target, Unseen
from hessnet.targets.problem import CodedRows, Problem


@dataclass(frozen=True)
class Start:
    """What the trials on a sample have found."""

    encoder: Encoder
    target: Target
    split: Split
    candidates: list[Candidate]
    snapshots: list[Snapshot]
    curves: list[np.ndarray]

    def problem(self, rows: CodedRows) -> Problem:
        """In which outliers have no weight."""
        problem = self.target.problem(self.encoder.features(rows.coded), rows.values, rows.weights)
        return self.target.without_outliers(problem, partial(_best, self.snapshots, problem))

    def encoded(self, oversampling: Oversampling, device: Any, rows: CodedRows) -> Encoded:
        problem = self.problem(rows)
        # An outlier could overflow float32, and infinity times no weight is not 0.
        columns = problem.features, problem.targets * (problem.weights > 0), problem.weights
        X, targets, weights = (on_device(c.astype(np.float32, "C"), device) for c in columns)
        return Encoded(X, targets, weights, rows.numbers, oversampling(rows), self.split(rows))


def start(search: Search, n_rows: int, sample: CodedRows) -> Start:
    """Choose the rows that are held out, and try networks on the rest of the sample."""
    least = tuning.CHECKED_ROWS * len(sample.numbers) / n_rows
    split = Split.for_sample(sample, search.target.strata(sample.values), least, search.seed + 1)
    held, sample = split.held(sample), rows_of(sample, ~split(sample))
    if sample.groups is not None and pd.Series(sample.groups).value_counts(True).max() > 0.5:
        sample = sample._replace(groups=None)  # two folds cannot keep such groups whole
    search = replace(search, start_only=True)
    with job(search.settings.threads(sample.coded)):
        selection = outliers.set_aside(search, sample, cross_validate(search, sample))
        snapshots = [
            Snapshot.of(c, trial, n_rows)
            for c, candidate in enumerate(selection.candidates)
            for trial in selection.trials[c][: max(1, candidate.members)]
        ]
        least_limits = np.zeros(1)
        if held.groups is not None:  # a whole group that is missed is no run of mistakes
            problem = selection.target.problem(search.encoder.features(held.coded), *held[1:3])
            misses = np.abs(_best(snapshots, problem) - problem.targets)
            by_group = pd.DataFrame(misses).groupby(held.groups)
            usual = by_group.median()[by_group.size() >= tuning.LEAST_GROUP].to_numpy()
            least_limits = tuning.OUTLIER_DEVIATIONS * usual.max(0, initial=0)
    target = outliers.with_limits_for(n_rows, selection, least_limits)
    return Start(search.encoder, target, split, selection.candidates, snapshots, selection.curves())


def stacked_members(start: Start, grown: Grown, rows: CodedRows) -> tuple[Committee, Unseen, Stack]:
    """Shares by the held-out `rows`. A candidate's networks count alike."""
    problem, kept = start.problem(rows), sorted({each.candidate for each in grown.snapshots})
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
    return Committee(used), Unseen(problem, stack.outputs, variance), stack


def _best(snapshots: list[Snapshot], problem: Problem) -> np.ndarray:
    """The prediction of the network that did best on its fold."""
    best = min(snapshots, key=lambda snapshot: snapshot.error)
    X = problem.features if best.projection is None else problem.features @ best.projection
    return best.network.predict(best.state["w"], X)
