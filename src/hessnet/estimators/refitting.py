"""Moving a fitted committee to a slightly changed table, from where it stands."""

from dataclasses import replace

import numpy as np

from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.estimators.committee import Committee, Member
from hessnet.estimators.encoding import CATEGORY, MISSING, Encoder, Scale
from hessnet.estimators.growth import sampled_posterior
from hessnet.estimators.problem import Problem
from hessnet.estimators.sampling import is_large
from hessnet.estimators.trials import form_for

_SETTLING = 8, 0.5  # the most steps, and the gain in nats below which they end
_SETTLING_LARGE, _LARGE_DAMPING = (3, 30.0), 1e-6
_MOST_CHANGE = 0.15  # in the number of rows
_MOST_RESCALING = 1.5  # of a column's standard deviation, as when a typo comes or goes
_MOST_DRIFT = 0.2  # of the log-likelihood per target


class LargeChange(Exception):
    """The table has changed too much for the fitted priors and noise levels to hold."""


def require_features_for(encoder: Encoder, coded: np.ndarray, weights: np.ndarray) -> None:
    """No new category, no gap in a column that had none, and no column on another scale."""
    columns, gaps = np.arange(coded.shape[1]), np.isnan(coded)
    labelled = np.array([bool(labels) for labels in encoder.categories])
    new_gaps = (
        gaps.any(0) & ~gaps.all(0) & ~np.isin(columns, encoder.column[encoder.kind == MISSING])
    )
    before, now = encoder.columns_scale.spread, Scale.of(coded, weights).spread
    rescaled = np.maximum(before, now) > _MOST_RESCALING * np.minimum(before, now)
    rescaled &= ~labelled | ~np.isin(columns, encoder.column[encoder.kind == CATEGORY])
    if (coded[:, labelled] < 0).any() or new_gaps.any() or rescaled.any():
        raise LargeChange


def refitted(members: Committee, rows_before: int, problem: Problem) -> list[Member]:
    """The members at their minima on `problem`, under the same priors and noise levels."""
    rows = len(problem)
    if abs(rows - rows_before) > max(2, _MOST_CHANGE * rows_before):
        raise LargeChange

    def moved(member: Member) -> Member:
        training = Training.resumed(
            member.posterior, problem.loss(member.network, member.projection)
        )
        if not is_large(rows, problem.features.shape[1]):
            training.settle(*_SETTLING)
            return replace(member, posterior=training.posterior().on_host())
        training.kind, training.damping = form_for(training.loss), _LARGE_DAMPING * rows
        training.settle(*_SETTLING_LARGE)
        return replace(member, posterior=sampled_posterior(training))

    after = parallel_map(moved, members)
    drifts = [
        new.posterior.log_likelihood / rows - old.posterior.log_likelihood / rows_before
        for old, new in zip(members, after, strict=True)
    ]
    drift = np.average(drifts, weights=[member.share for member in members])
    targets = problem.targets.shape[1] if problem.output == "linear" else 1
    if abs(drift) / targets / problem.weights.mean() > _MOST_DRIFT + 3 / rows:
        raise LargeChange
    return after
