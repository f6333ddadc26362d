"""A model for a changed table: moved there from where it stands, or else fitted anew."""

from dataclasses import replace
from typing import Any

import numpy as np

from hessnet.analysis import wide_members
from hessnet.analysis.distillation import pruned
from hessnet.analysis.training_rows import difference_from_training, ranges
from hessnet.arrays.devices import checked_device
from hessnet.arrays.namespace import is_dask
from hessnet.arrays.parts import Parts
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.data.encoding import CATEGORY, MISSING, Encoder
from hessnet.data.frames import fills_empty_columns
from hessnet.data.scale import Scale
from hessnet.fit.fit import fit
from hessnet.fit.growth import sampled_posterior
from hessnet.fit.runner import Progress, Runner, silent
from hessnet.fit.sampling import is_long
from hessnet.fit.table import at_full_weight, coded_rows, coded_table, counted
from hessnet.fit.trials import form_for
from hessnet.model.committee import Committee, Member
from hessnet.model.model import Model
from hessnet.network.passes import job
from hessnet.targets.problem import CodedRows, Problem

_SETTLING = 8, 0.5  # the most steps, and the gain in nats below which they end
_SETTLING_LARGE, _LARGE_DAMPING = (3, 30.0), 1e-6
_MOST_CHANGE = 0.15  # in the number of rows
_MOST_RESCALING = 1.5  # of a column's standard deviation, as when a typo comes or goes
_MOST_DRIFT = 0.2  # of the log-likelihood per target


def refit(
    model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, progress: Progress, **known: Any
) -> Model:
    """A Dask collection always gets a new fit. So does a pruned model, which is pruned again.

    `known` may hold `y_std` and `censored`.
    """
    schema, target, settings = model.schema, model.target, model.settings
    if not is_dask(X) or model.is_pruned:
        rows = counted(coded_rows(schema, target, X, y, sample_weight, **known))
        if not (model.is_pruned or fills_empty_columns(schema, X)) and (
            near := _moved(model, rows)
        ):
            return near
    table = coded_table(
        type(target),
        X,
        y,
        sample_weight,
        groups,
        like=schema,
        names=target.names,
        family=settings.family,
        **known,
    )
    new = fit(table, settings, Runner(progress, settings.max_seconds))
    if model.is_pruned:
        rows = coded_rows(new.schema, new.target, X, y, sample_weight, **known)
        return pruned(new, Parts.of([rows]), progress)
    return new


def up_to_date(model: Model, X: Any, y: Any, groups: Any = None, **known: Any) -> Model:
    """The model itself if this is its training table, and else a refit."""
    weights = known.pop("sample_weight", None)
    rows = coded_rows(model.schema, model.target, X, y, weights, **known)
    changed = difference_from_training(model, rows)
    return refit(model, X, y, weights, groups, silent, **known) if changed else model


def _moved(model: Model, rows: CodedRows) -> Model | None:
    """The members at their new minima, under the same priors and noise; None if those are stale."""
    count, target = len(rows.coded), model.target
    if abs(count - model.n_rows) > max(2, _MOST_CHANGE * model.n_rows) or not count:
        return None
    if model.encoder.effects:  # they hold the old rows' targets
        return None
    if (target.strata(rows.values) < 0).any() or not _has_features_for(model.encoder, rows):
        return None
    with job(model.settings.threads(rows.coded)):
        problem = replace(
            model.problem(at_full_weight(rows)), device=checked_device(model.settings.device)
        )
        outputs = model.members.outputs(problem.features)
        if not target.still_fits(rows, problem, outputs, model.validation):
            return None
        members = Committee(parallel_map(lambda each: _settled(each, problem), model.members))
        drifts = [
            new.posterior.log_likelihood / count - old.posterior.log_likelihood / model.n_rows
            for old, new in zip(model.members, members, strict=True)
        ]
        drift = np.average(drifts, weights=[member.share for member in members])
        if abs(drift) / len(target.names) / problem.weights.mean() > _MOST_DRIFT + 3 / count:
            return None
        lowest, highest = ranges(rows.coded)
        encoder = replace(model.encoder, lowest=lowest, highest=highest)
        changes = {
            "members": members,
            "encoder": encoder,
            "n_rows": count,
            "held_out": None,
            "outlier_rows": (),
        }
        return Model.around(problem.features, rows, **vars(model) | changes)


def _has_features_for(encoder: Encoder, rows: CodedRows) -> bool:
    """No new category, no gap in a column that had none, and no column on another scale."""
    gaps = np.isnan(rows.coded)
    new_gaps = gaps.any(0) & ~gaps.all(0) & ~encoder.has(MISSING)
    before, now = encoder.columns_scale.spread, Scale.of(rows.coded, rows.weights).spread
    rescaled = np.maximum(before, now) > _MOST_RESCALING * np.minimum(before, now)
    unseen = (rows.coded < 0).any(0) & encoder.labelled
    return not (unseen | new_gaps | (rescaled & ~encoder.has(CATEGORY))).any()


def _settled(member: Member, problem: Problem) -> Member:
    if member.minibatches:
        return wide_members.moved(member, problem)
    training = Training.resumed(member.posterior, problem.loss(member.network, member.projection))
    if not is_long(*problem.features.shape):
        training.settle(*_SETTLING)
        return replace(member, posterior=training.posterior().on_host())
    training.kind, training.damping = form_for(training.loss), _LARGE_DAMPING * len(problem)
    training.settle(*_SETTLING_LARGE)
    return replace(member, posterior=sampled_posterior(training))
