"""The held-out figures without the rows that have a stray input.

Such a row stays in training. But it pulls a linear model far more than a network, also on all the
other rows, so a fair comparison needs a linear model that has not seen it.
"""

from dataclasses import replace

import numpy as np

from hessnet import tuning
from hessnet.arrays.parts import Parts, rows_of
from hessnet.data.encoding import Encoder
from hessnet.fit.recipes import linear_recipe
from hessnet.fit.runner import Runner
from hessnet.fit.search import Search
from hessnet.fit.selection import cross_validate
from hessnet.targets.base import Predictive, Scores
from hessnet.targets.problem import CodedRows, Problem

_COMPARED = "rmse", "error_rate", "log_loss"


def tame_scores(
    search: Search,
    seen: Predictive,
    rows: CodedRows,
    problem: Problem,
    kept: np.ndarray,
    stray: np.ndarray,
) -> Scores:
    """`seen` is the held-out distribution of the `rows`, of which `stray` marks some.

    `kept` are their weights without wild targets, and `problem` is what the networks learnt from.
    """
    target, others = seen.target, rows_of(rows, ~stray)
    encoder = Encoder.fit(Parts.of([others]), search.schema.categories, len(target.classes))
    alone = replace(
        search, target=target, encoder=encoder, runner=Runner(), only=linear_recipe(encoder)
    )
    others = others._replace(weights=problem.weights[~stray])
    if others.groups is not None:
        largest = np.unique(others.groups, return_counts=True)[1].max()
        if largest > tuning.MOST_GROUP_SHARE * len(others.groups):
            others = others._replace(groups=None)
    linear, tame = seen.outputs.copy(), kept * ~stray[:, None]
    linear[~stray] = cross_validate(alone, others).stack.linear
    scores = target.validation(seen, linear, rows._replace(weights=tame), tame, 0)
    compared = [key for key in scores if key.removeprefix("linear_") in _COMPARED]
    return {f"tame_{key}": scores[key] for key in compared} | {"stray_rows": int(stray.sum())}
