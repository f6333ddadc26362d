"""How well a model predicts a table that need not fit in memory."""

from functools import partial

import numpy as np

from hessnet.arrays.parts import Parts
from hessnet.model.model import Model
from hessnet.targets.base import Scores
from hessnet.targets.mixture import rmse
from hessnet.targets.problem import CodedRows


def scores_on(model: Model, parts: Parts) -> Scores:
    """As `Predictive.scores` would give them for all the `CodedRows` together."""
    each = [found for found in parts.each(partial(_of_part, model)) if found]
    scores, present, exact = zip(*each, strict=True)
    pooled = {}
    for name in scores[0]:
        values = np.array([own[name] for own in scores])
        shares = np.reshape(exact if name == "rmse" else present, values.shape) + 1e-300
        total = rmse(values, shares) if name == "rmse" else np.average(values, 0, shares)
        pooled[name] = total.tolist()
    return pooled


def _of_part(model: Model, rows: CodedRows) -> tuple[Scores, np.ndarray, np.ndarray] | None:
    """With the weight of each target's known values, and of those that are not censored."""
    if not rows.weights.any():
        return None
    present = rows.weights * ~np.isnan(rows.values.reshape(len(rows.coded), -1))
    exact = present if rows.censored is None else present * (rows.censored == 0)
    scores = model.distribution(rows.coded).given(rows).scores(rows.values, rows.weights)
    return scores, present.sum(0), exact.sum(0)
