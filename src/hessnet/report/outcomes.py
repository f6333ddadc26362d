"""Predictions beside the truth, for rows that the model had not seen."""

from typing import Any

import numpy as np
from scipy.special import stdtr
from sklearn.utils.validation import check_is_fitted

from hessnet.estimators.base import Estimator
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.estimators.selection import HeldOut


def held_out(model: Estimator, remedy: str) -> HeldOut:
    check_is_fitted(model)
    if not hasattr(model, "held_out_"):
        raise ValueError(f"a loaded, refitted or pruned model keeps no held-out record; {remedy}")
    return model.held_out_


def outcomes(model: Estimator, X: Any, y: Any, kind: type) -> HeldOut:
    """On the test rows X and y, or without them on the training rows while they were held out."""
    if not isinstance(model, kind):
        raise TypeError(f"this plot is for a {kind.__name__}, not a {type(model).__name__}")
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    if X is None:
        return held_out(model, "give test rows as X and y")
    if isinstance(model, Classifier):
        probabilities = model.predict_proba(X)
        return HeldOut(targets_of(model, y, len(probabilities)), probabilities, [])
    assert isinstance(model, Regressor)
    mean, std, low, high = (part.reshape(len(part), -1) for part in model.predict_summary(X))
    targets = targets_of(model, y, len(mean))
    misses = np.abs(targets - mean) / std * np.sqrt(model._variance_ratio)
    return HeldOut(targets, mean, [], low, high, 1 - 2 * stdtr(model._degrees, -misses))


def targets_of(model: Estimator, y: Any, rows: int) -> np.ndarray:
    """As in `HeldOut`: (N, K) numbers, or each row's place in `classes_`."""
    if isinstance(model, Classifier):
        one_hot = model._one_hot(np.ravel(y), rows)
        if not one_hot.any(1).all():
            raise ValueError("y has a class that the model was not fitted on")
        return one_hot.argmax(1)
    assert isinstance(model, Regressor)
    model._standard_targets(y, rows)  # for its checks
    if set(map(str, getattr(y, "columns", ()))) == set(model.target_names_):
        y = y.rename(columns=str)[model.target_names_]
    return np.asarray(y, dtype=float).reshape(rows, -1)


def row_work(model: Estimator) -> float:
    """About the most multiplications that the error bar of one row takes."""
    return float(sum(m.network.sizes[-1] * m.network.n_weights**2 for m in model.members_))


def place_of(wanted: str | int, names: list[str], noun: str) -> int:
    if isinstance(wanted, str) and wanted in names:
        return names.index(wanted)
    if isinstance(wanted, int | np.integer) and 0 <= wanted < len(names):
        return int(wanted)
    raise ValueError(f"there is no {noun} {wanted!r}; give a place from 0, or one of {names}")
