"""The table of a fit as coded parts, from memory or from partitions that may lie elsewhere."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hessnet import __version__
from hessnet.arrays.dask_rows import Partition, located, partitions
from hessnet.arrays.namespace import is_dask, require_finite, require_shape
from hessnet.arrays.parts import Parts, rows_of
from hessnet.data import frames, labels
from hessnet.data.containers import as_table, plain
from hessnet.data.schema import Schema
from hessnet.model.settings import Settings
from hessnet.targets.base import Target
from hessnet.targets.problem import CodedRows


@dataclass(frozen=True)
class CodedTable:
    schema: Schema
    target: Target
    parts: Parts
    """Of `CodedRows`, all with some weight."""
    is_local: bool = True
    """Whether the user has the rows here, so that the held-out ones may come back."""

    def surveyed(self, fit: tuple[Settings, int] | None) -> tuple[list[int], float, str]:
        """Each part's number of rows; their weight; and, for a `fit`'s settings, a fingerprint."""
        counts, weights, digests = zip(*self.parts.each(partial(_survey, bool(fit))), strict=True)
        if not sum(counts):
            raise ValueError("every sample_weight is zero")
        if sum(counts) < 2:
            raise ValueError("a fit needs 2 or more rows, and there is only 1 sample")
        chosen = fit and (replace(fit[0], n_jobs=1, device=0, random_state=0), fit[1])
        task = repr([__version__, self.target.task, self.schema.categories, chosen]).encode()
        return list(counts), sum(weights), hashlib.sha256(b"".join([task, *digests])).hexdigest()


def as_partitions(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    y_std: Any = None,
    censored: Any = None,
) -> Parts:
    """One `Partition`, or those of a Dask collection."""
    others = {"y": y, "sample_weight": sample_weight, "y_std": y_std, "censored": censored}
    if is_dask(X):
        return partitions(X, **others, groups=groups)
    return Parts.of([Partition(as_table(X), (*others.values(), groups), 0)])


def coded_table(
    kind: type[Target],
    given: Parts,
    *,
    is_local: bool = True,
    like: Schema | None = None,
    names: list[str] | None = None,
    family: Any = "auto",
) -> CodedTable:
    """From `as_partitions`. `like` fixes the kinds of column, and `names` the targets'."""

    def each(function: Callable[[Any], Any]) -> list[Any]:
        return given.each(partial(located, lambda partition: function(partition.X)))

    schema = frames.learn_schema(each, like, math.inf if is_local else labels.MOST_LABELS)
    own, outlines = zip(*given.each(partial(located, partial(_outline, kind))), strict=True)
    target = kind.of(names or own[0], np.concatenate(outlines), family)
    parts = given.mapped(partial(located, partial(_possible, schema, target))).kept()
    return CodedTable(schema, target, parts, is_local)


def coded_rows(
    schema: Schema,
    target: Target,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    y_std: Any = None,
    censored: Any = None,
) -> CodedRows:
    count = len(coded := frames.coded(schema, X))
    weights = np.asarray(1.0 if sample_weight is None else plain(sample_weight), dtype=float)
    weights = weights if weights.ndim else weights.repeat(count)
    require_shape(weights, (count,), "sample_weight")
    require_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError("sample_weight must not be negative")
    y, sides = (plain(y), None) if len(target.classes) else frames.measured(y)
    rows = CodedRows(coded, target.coded(y, count), weights[:, None], None, np.arange(count))
    rows = target.observed(rows, plain(y_std), plain(censored))
    if sides is None:
        return rows
    sides = target.coded(sides, count)
    return rows._replace(censored=np.where(sides, sides, rows.sides))


def counted(rows: CodedRows) -> CodedRows:
    """Without the rows that have no weight."""
    return rows if rows.weights.all() else rows_of(rows, rows.weights[:, 0] > 0)


def at_full_weight(rows: CodedRows, mean: float | None = None) -> CodedRows:
    """Weights whose `mean` is below 1 cannot be counts. They say only how the rows compare."""
    mean = float(counted(rows).weights.mean()) if mean is None and rows.weights.any() else mean
    return rows._replace(weights=rows.weights / mean) if mean and mean < 1 else rows


def _outline(kind: type[Target], partition: Partition) -> tuple[list[Any], np.ndarray]:
    y = plain(partition.others[0])
    return list(getattr(y, "columns", [getattr(y, "name", None)])), kind.outline(y)


def coded_partition(schema: Schema, target: Target, partition: Partition) -> CodedRows:
    *others, groups = partition.others
    return placed(coded_rows(schema, target, partition.X, *others), groups, partition.start)


def _possible(schema: Schema, target: Target, partition: Partition) -> CodedRows:
    rows = coded_partition(schema, target, partition)
    numbers = rows.numbers - partition.start
    target.require_possible(rows.values, rows.censored, numbers, "row {} (counting from 0)")
    return rows


def placed(rows: CodedRows, groups: Any, start: int) -> CodedRows:
    """The rows that count of a part that begins at `start`, with their `groups` as hashes."""
    if groups is not None:
        require_shape(groups := np.asarray(plain(groups)), rows.numbers.shape, "groups")
        groups = pd.util.hash_array(groups.astype(object) if groups.dtype.kind in "US" else groups)
    return counted(rows._replace(groups=groups, numbers=start + rows.numbers))


def _survey(hashed: bool, rows: CodedRows) -> tuple[int, float, bytes]:
    digest = hashlib.sha256()
    for column in rows if hashed else ():
        digest.update(b"" if column is None else column.tobytes())
    return len(rows.coded), float(rows.weights.sum()), digest.digest()
