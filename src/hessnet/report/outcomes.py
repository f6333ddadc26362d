"""Predictions beside the truth, for rows that the model had not seen."""

from typing import Any

import numpy as np

from hessnet.fit.table import coded_rows
from hessnet.model.model import HeldOut, Model, model_of

_ESTIMATORS = {"regression": "Regressor", "classification": "Classifier"}


def held_out(model: Model, remedy: str) -> HeldOut:
    if model.held_out is None:
        raise ValueError(f"a loaded, refitted or pruned model keeps no held-out record; {remedy}")
    return model.held_out


def outcomes(model: Any, X: Any, y: Any, task: str) -> HeldOut:
    """On the test rows X and y, or without them on the training rows while they were held out."""
    if (own := (model := model_of(model)).target.task) != task:
        raise TypeError(f"this plot is for a {_ESTIMATORS[task]}, not a {_ESTIMATORS[own]}")
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    if X is None:
        return held_out(model, "give test rows as X and y")
    rows = coded_rows(model.schema, model.target, X, y, None)
    if (model.target.strata(rows.values) < 0).any():
        raise ValueError("y has a class that the model was not fitted on")
    return HeldOut(rows.values, model.distribution(rows.coded), [])


def row_work(model: Model) -> float:
    """About the most multiplications that the error bar of one row takes."""
    own = sum(m.network.sizes[-1] * m.network.n_weights**2 for m in model.members)
    return float(
        own + sum(each.weights.size for m in model.members for each in m.projection.layers)
    )


def place_of(wanted: str | int, names: list[str], noun: str) -> int:
    if isinstance(wanted, str) and wanted in names:
        return names.index(wanted)
    if isinstance(wanted, int | np.integer) and 0 <= wanted < len(names):
        return int(wanted)
    raise ValueError(f"there is no {noun} {wanted!r}; give a place from 0, or one of {names}")
