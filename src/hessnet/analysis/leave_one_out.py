"""What each training row adds to a model, from the curvature."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hessnet.analysis.training_rows import require_training_rows
from hessnet.analysis.wide_members import held_out_shift
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.influence import left_out_shifts
from hessnet.fit.table import at_full_weight
from hessnet.model.committee import Member
from hessnet.model.model import Model
from hessnet.model.settings import threads_for
from hessnet.network.passes import job
from hessnet.targets.problem import CodedRows


def leave_one_out(model: Model, rows: CodedRows) -> np.ndarray:
    """What the model would expect of each training row had that row been left out."""
    with job(threads_for(model.settings.n_jobs)):
        outputs = model.members.outputs(
            features := model.encoder.features(rows.coded, at_full_weight(rows))
        )
        return model.target.expected(features, outputs + _shift(model, rows))


def suspicious_rows(model: Model, rows: CodedRows) -> pd.DataFrame:
    """Leave-one-out flatters the errors, so each is judged against the others."""
    with job(threads_for(model.settings.n_jobs)):
        shift, model = _shift(model, rows), replace(model, structures=())
        usual = model.distribution(rows.coded, rows=at_full_weight(rows))
    left_out = replace(usual, outputs=usual.outputs + shift).given(rows)
    return left_out.relative_to(rows.values).surprises(rows.values)


def influence(model: Model, rows: CodedRows, coded: np.ndarray) -> np.ndarray:
    """The prediction at each of M `coded` rows, less that without each training row: (M, N, K)."""
    with job(threads_for(model.settings.n_jobs)):
        shift = _shift(model, rows, asked := model.encoder.features(coded))
        outputs, target = model.members.outputs(asked), model.target
        each = zip(asked, outputs, shift.swapaxes(0, 1), strict=True)
        without = [
            target.expected(np.broadcast_to(row, (len(moved), len(row))), own + moved)
            for row, own, moved in each
        ]
        return target.expected(asked, outputs)[:, None] - np.array(without)


def _shift(model: Model, rows: CodedRows, asked: np.ndarray | None = None) -> np.ndarray:
    """How the outputs move without a row: at that row, (N, K); or at those `asked`, (N, M, K)."""
    require_training_rows(model, rows)
    if model.is_pruned:
        raise ValueError(
            "a pruned network was fitted to its committee, not to the rows; "
            "ask the model that it was pruned from"
        )
    problem = model.problem(at_full_weight(rows))

    def shift(member: Member) -> np.ndarray:
        loss = problem.loss(member.network, member.projection)
        at = None if asked is None else member.inputs(asked)
        moderation = member.posterior.moderation(loss.X if at is None else at)
        return member.share * moderation * left_out_shifts(member.posterior, loss, at)

    if asked is not None:
        return np.asarray(sum(parallel_map(shift, model.members)))
    exact = [member for member in model.members if not member.minibatches]
    return held_out_shift(model.members, problem) + sum(parallel_map(shift, exact))
