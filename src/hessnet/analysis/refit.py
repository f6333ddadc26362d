"""A model for a changed table: moved there from where it stands, or else fitted anew."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.analysis import wide_members
from hessnet.analysis.distillation import pruned
from hessnet.analysis.training_rows import sample_of
from hessnet.arrays.dask_rows import located
from hessnet.arrays.devices import checked_device, on_device
from hessnet.arrays.parts import Parts, total
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.data.encoding import CATEGORY, MISSING, Encoder
from hessnet.data.frames import fills_empty_columns
from hessnet.derivatives.spread import Data, SpreadLoss
from hessnet.fit.fit import fit
from hessnet.fit.growth import sampled_posterior
from hessnet.fit.runner import Progress, Runner, silent
from hessnet.fit.sampling import is_long
from hessnet.fit.table import (
    as_partitions,
    at_full_weight,
    coded_partition,
    coded_rows,
    coded_table,
    counted,
)
from hessnet.fit.trials import form_for
from hessnet.model.committee import Committee, Member
from hessnet.model.model import Model
from hessnet.model.settings import threads_for
from hessnet.network.passes import job
from hessnet.targets.base import Scores
from hessnet.targets.problem import CodedRows, Problem

_SETTLING = 8, 0.5  # the most steps, and the gain in nats below which they end
_SETTLING_LARGE, _LARGE_DAMPING = (3, 30.0), 1e-6
_MOST_CHANGE = 0.15  # in the number of rows
_MOST_RESCALING = 1.5  # of a column's standard deviation, as when a typo comes or goes
_MOST_DRIFT = 0.2  # of the log-likelihood per target


def refit(model: Model, given: Parts, progress: Progress, *, is_local: bool = True) -> Model:
    """For a table's partitions. Dask's always get a new fit, as does a pruned model."""
    schema, target, settings = model.schema, model.target, model.settings
    if is_local and not model.is_pruned:
        rows = given.mapped(partial(located, partial(coded_partition, schema, target))).kept()
        filled = any(given.each(lambda part: fills_empty_columns(schema, part.X)))
        if not filled and (near := _moved(model, rows)):
            return near
    known: dict[str, Any] = {"like": schema, "names": target.names, "family": settings.family}
    table = coded_table(type(target), given, is_local=is_local, **known)
    new = fit(table, settings, Runner(progress, settings.max_seconds))
    return pruned(new, table.parts, progress) if model.is_pruned else new


def up_to_date(model: Model, X: Any, y: Any, groups: Any = None, **known: Any) -> Model:
    """The model itself if this is its training table, and else a refit."""
    weights = known.pop("sample_weight", None)
    rows = coded_rows(model.schema, model.target, X, y, weights, **known)
    if counted(rows).checksum == model.checksum:
        return model
    return refit(model, as_partitions(X, y, weights, groups, **known), silent)


def _moved(model: Model, parts: Parts) -> Model | None:
    """The members at their new minima, under the same priors and noise; None if those are stale."""
    counts, weights, unknown = map(np.array, zip(*parts.each(partial(_survey, model)), strict=True))
    count, encoder = int(counts.sum()), model.encoder
    if abs(count - model.n_rows) > max(2, _MOST_CHANGE * model.n_rows) or not count:
        return None
    if encoder.effects or unknown.any():  # effects hold the old rows' targets
        return None
    long, mean_weight = is_long(model.n_rows, len(encoder.column)), weights.sum() / count
    parts = parts.narrowed(counts.tolist(), 8 * (len(encoder.column) + len(model.target.classes)))
    parts = parts.mapped(partial(at_full_weight, mean=mean_weight))
    rows = sample_of(parts, tuning.CHECKED_ROWS / count if long else 1)
    with job(threads_for(model.settings.n_jobs) if long else model.settings.threads(rows.coded)):
        now = Encoder.fit(parts, encoder.categories, len(model.target.classes))
        if not _serves(encoder, now) or (slips := _slips_if_it_fits(model, parts)) is None:
            return None
        problem = replace(model.problem(rows), device=checked_device(model.settings.device))
        settle: Any = partial(_settled, problem, model.members)
        if long:
            data = parts.mapped(partial(_data, model, problem.device))
            data = data.kept(in_memory=bool(problem.device))
            loss = SpreadLoss.of_parts(model.members[0].network, data)
            settle = partial(_settled_long, loss, model.members)
        members = Committee(parallel_map(settle, range(len(model.members))))
        drifts = [
            new.posterior.log_likelihood / count - old.posterior.log_likelihood / model.n_rows
            for old, new in zip(model.members, members, strict=True)
        ]
        drift = np.average(drifts, weights=[member.share for member in members])
        if abs(drift) / len(model.target.names) / problem.weights.mean() > _MOST_DRIFT + 3 / count:
            return None
        changes = {
            "members": members,
            "encoder": replace(encoder, lowest=now.lowest, highest=now.highest),
            "n_rows": count,
            "held_out": None,
            "outlier_rows": slips,
        }
        return Model.around(problem.features, rows, **vars(model) | changes)


def _survey(model: Model, rows: CodedRows) -> tuple[int, float, Any]:
    """Their number, their weight, and whether they have a class or category that is new."""
    unseen = (rows.coded[:, model.encoder.labelled] < 0).any()
    unseen |= (model.target.strata(rows.values) < 0).any()
    return len(rows.coded), rows.weights.sum(), unseen


def _serves(old: Encoder, new: Encoder) -> bool:
    """No gap in a column that had none, and no column on another scale."""
    before, now = old.columns_scale.spread, new.columns_scale.spread
    rescaled = np.maximum(before, now) > _MOST_RESCALING * np.minimum(before, now)
    return not (new.has(MISSING) & ~old.has(MISSING) | rescaled & ~old.has(CATEGORY)).any()


def _slips_if_it_fits(model: Model, parts: Parts) -> np.ndarray | None:
    """The rows that the model sets aside in this table; None if the table has changed too much."""
    target = model.target

    def of_part(rows: CodedRows) -> list[tuple[Scores, np.ndarray]]:
        if not len(rows.coded):
            return []
        outputs = model.members.outputs((problem := model.problem(rows)).features)
        checks = target.checks(rows, problem, outputs) | {"weight": rows.weights.sum()}
        return [(checks, rows.numbers[target.slips(problem, lambda: outputs).any(1)])]

    each, slips = zip(*total(parts.each(of_part)), strict=True)
    checks = {name: np.array([own[name] for own in each]) for name in each[0]}
    fits = target.still_fits(checks, checks["weight"], model.validation)
    return np.concatenate(slips) if fits else None


def _data(model: Model, device: Any, rows: CodedRows) -> Data:
    columns = model.problem(rows).part_columns()
    return Data._make([*(on_device(column, device) for column in columns), rows.numbers, None])


def _settled(problem: Problem, members: Committee, number: int) -> Member:
    if (member := members[number]).minibatches:
        return wide_members.retrained(member, problem, seed=number)
    training = Training.resumed(member.posterior, problem.loss(member.network, member.projection))
    training.settle(*_SETTLING)
    return replace(member, posterior=training.posterior().on_host())


def _settled_long(rows: SpreadLoss, members: Committee, number: int) -> Member:
    member = members[number]
    training = Training.resumed(member.posterior, rows.through(member.projection, member.network))
    training.kind, training.damping = form_for(training.loss), _LARGE_DAMPING * rows.n_rows
    training.settle(*_SETTLING_LARGE)
    return replace(member, posterior=sampled_posterior(training))
