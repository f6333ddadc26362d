"""The table of a fit as coded parts, from memory or from partitions that may lie elsewhere."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, check_consistent_length

from hessnet.arrays.dask_rows import Partition
from hessnet.arrays.parts import Parts, rows_of
from hessnet.estimators.frames import coded_like_fit, frame_if_mixed, learn_columns

MOST_LABELS = 100_000
"""In a column of a table that is not in memory, since all its labels must be."""


class Piece(NamedTuple):
    """Some rows that count, as an estimator has coded them."""

    coded: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    numbers: np.ndarray
    """The rows' places in the whole table."""


def from_memory(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[Parts, list[Any]]:
    """The parts, and each column's categories. What the columns are is recorded on `model`."""
    X = frame_if_mixed(X)
    categories = learn_columns(model, X, lambda function: [function(X)])
    coded = coded_like_fit(model, X, categories)
    _learn_targets(model, y, [model._target_values(y)])
    check_consistent_length(coded, targets := model._coded_targets(y), groups)
    weights = checked_sample_weight(sample_weight, len(coded))
    return Parts.sliced(_counted(coded, targets, weights, groups, 0)), categories


def from_partitions(model: Any, partitions: Parts) -> tuple[Parts, list[Any]]:
    """The same from parts that are `Partition`s of X with y, weights and groups."""
    found = partitions.each(partial(_located, partial(_outline, type(model))))
    (X, y, _), values = found[0], [each[2] for each in found]
    categories = learn_columns(
        model, X, lambda f: partitions.each(partial(_located, _of_X(f))), MOST_LABELS
    )
    _learn_targets(model, y, values)
    return partitions.mapped(
        partial(_located, partial(_piece, model, categories))
    ).kept(), categories


def digest(piece: Piece) -> bytes:
    summed = hashlib.sha256()
    for column in piece:
        summed.update(b"" if column is None else column.tobytes())
    return summed.digest()


def checked_sample_weight(sample_weight: Any, rows: int) -> np.ndarray:
    weights = _weights(sample_weight, rows)
    if weights.max() == 0:
        raise ValueError("sample_weight must not be negative, and needs a non-zero weight")
    return weights


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but shape ({rows},) is needed")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative, and needs a non-zero weight")
    return weights


def _learn_targets(model: Any, y: Any, values: list[np.ndarray]) -> None:
    count = model._learn_targets(np.concatenate(values))
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    if len(names) != count or None in names:
        names = ["y"] if count == 1 else [f"y{k + 1}" for k in range(count)]
    model.target_names_ = list(map(str, names))


def _located(function: Callable[[Partition], Any], partition: Partition) -> Any:
    try:
        return function(partition)
    except ValueError as error:
        if not partition.start:
            raise
        raise ValueError(f"in the partition from row {partition.start:,}: {error}") from None


def _of_X(function: Callable[[Any], Any]) -> Callable[[Partition], Any]:
    return lambda partition: function(frame_if_mixed(partition.X))


def _outline(kind: Any, partition: Partition) -> tuple[Any, Any, np.ndarray]:
    """X and y without their rows, and the values that tell what kind of target it is."""
    X, y = frame_if_mixed(partition.X), partition.others[0]
    no_X = X.iloc[:0].copy() if hasattr(X, "iloc") else np.zeros((1, *X.shape[1:]))
    return no_X, y.iloc[:0].copy() if hasattr(y, "iloc") else None, kind._target_values(y)


def _piece(model: Any, categories: list[Any], partition: Partition) -> Piece:
    coded, (y, sample_weight, groups) = (
        coded_like_fit(model, partition.X, categories),
        partition.others,
    )
    weights = _weights(sample_weight, len(coded))
    return _counted(coded, model._coded_targets(y), weights, groups, partition.start)


def _counted(
    coded: np.ndarray, targets: np.ndarray, weights: np.ndarray, groups: Any, start: int
) -> Piece:
    if groups is not None:
        if (groups := np.asarray(groups)).shape != (len(coded),):
            raise ValueError(
                f"groups has shape {groups.shape}, but shape ({len(coded)},) is needed"
            )
        groups = pd.util.hash_array(groups.astype(object) if groups.dtype.kind in "US" else groups)
    piece = Piece(coded, targets, weights, groups, start + np.arange(len(coded)))
    return piece if weights.all() else rows_of(piece, weights > 0)
