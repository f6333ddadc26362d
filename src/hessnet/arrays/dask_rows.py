"""Dask's arrays and data frames as parts whose rows line up, however each was chunked."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.namespace import is_dask
from hessnet.arrays.parts import Parts


class Partition(NamedTuple):
    """Each column is a NumPy array, a pandas object or None."""

    X: Any
    others: tuple[Any, ...]
    start: int
    """The number of its first row in the whole table."""


def located[Outcome](function: Callable[[Partition], Outcome], partition: Partition) -> Outcome:
    """`function` of the partition. Its errors count rows from there, so they say where that is."""
    try:
        return function(partition)
    except ValueError as error:
        if not partition.start:
            raise
        raise ValueError(f"in the partition from row {partition.start:,}: {error}") from None


def partitions(X: Any, **others: Any) -> Parts:
    """On the cluster if a `distributed.Client` is open; else each is computed when it is used."""
    client = _client()
    delayed, _, _persisted = _aligned(X, others, client)  # which must outlive the next request
    if client is None:
        return Parts([each.compute for each in delayed], Path(tempfile.gettempdir()))
    from hessnet.arrays.cluster import ClusterParts

    return ClusterParts(client, client.compute(delayed, optimize_graph=False), None)


def by_partition(function: Callable[..., Any], X: Any, **others: Any) -> Any:
    """The array, or tuple of arrays, that `function` gives for each row, as lazy Dask arrays."""
    import dask
    from dask import array as da

    shared = dask.delayed(_Rowwise(function), traverse=False, pure=False)
    _send_releases()
    delayed, lengths, _ = _aligned(X, others, None)
    example = dask.delayed(_Rowwise.apply)(shared, delayed[0], slice(1)).compute()
    _send_releases()
    outcomes = [dask.delayed(_Rowwise.apply)(shared, each) for each in delayed]

    def array(like: np.ndarray, blocks: list[Any]) -> Any:
        each = zip(blocks, lengths, strict=True)
        return da.concatenate(
            [da.from_delayed(b, (n, *like.shape[1:]), like.dtype) for b, n in each]
        )

    if not isinstance(example, tuple):
        return array(example, outcomes)
    return tuple(array(like, [each[k] for each in outcomes]) for k, like in enumerate(example))


class _Rowwise:
    """One node of the graph, so that the model is sent once and not with every partition."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def apply(self, partition: Partition, rows: slice = slice(None)) -> Any:
        return self.function(*(_cut(column, rows) for column in (partition.X, *partition.others)))


def _client() -> Any:
    try:
        return ("distributed" in sys.modules and sys.modules["distributed"].get_client()) or None
    except ValueError:
        return None


def _send_releases() -> None:
    """Dask fuses an array's tasks but not ours, and warns if it holds a task in both forms.

    A new graph can overtake the message that the last one is done with, but not after a round trip.
    """
    if client := _client():
        client.nthreads()


def _aligned(X: Any, others: dict[str, Any], client: Any) -> tuple[list[Any], list[int], Any]:
    """A delayed `Partition` for each of X's with rows, their lengths, and their sources."""
    import dask

    columns = {"X": X} | {name: c for name, c in others.items() if is_dask(c)}
    blocks = {name: _row_blocks(column) for name, column in columns.items()}
    if client is not None:  # together, so that what they share is computed once
        (blocks,) = dask.persist(blocks, optimize_graph=False)
    (lengths,) = dask.compute({name: _lengths(columns[name], blocks[name]) for name in columns})
    edges = {name: list(accumulate(each, initial=0)) for name, each in lengths.items()}
    if not (rows := edges["X"][-1]):
        raise ValueError("X has no rows")
    for name, column in others.items():
        count = edges[name][-1] if name in edges else len(column) if np.ndim(column) else rows
        if count != rows:
            raise ValueError(f"{name} has {count:,} rows, but X has {rows:,}")

    def between(name: str, start: int, stop: int) -> Any:
        if name not in edges:
            return dask.delayed(_cut(others[name], slice(start, stop)), traverse=False)
        own = edges[name]
        first, last = np.searchsorted(own, start, "right") - 1, np.searchsorted(own, stop)
        span = slice(start - own[first], stop - own[first])
        return dask.delayed(_rows_among)(blocks[name][first:last], span)

    spans = [(start, stop) for start, stop in pairwise(edges["X"]) if stop > start]
    return (
        [
            dask.delayed(_partition)(span[0], *(between(name, *span) for name in ("X", *others)))
            for span in spans
        ],
        [stop - start for start, stop in spans],
        blocks,
    )


def _row_blocks(collection: Any) -> list[Any]:
    # Optimised apart, X and y could each get a shuffle of their own, and so another order.
    if not hasattr(collection, "chunks"):
        return collection.to_delayed(optimize_graph=False)
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _lengths(collection: Any, blocks: list[Any]) -> Sequence[Any]:
    from dask import delayed

    known = hasattr(collection, "chunks") and not np.isnan(collection.shape[0])
    return list(collection.chunks[0]) if known else list(map(delayed(len), blocks))


def _partition(start: int, X: Any, *others: Any) -> Partition:
    return Partition(X, others, start)


def _rows_among(blocks: list[Any], rows: slice) -> Any:
    import pandas as pd  # not before it is needed, since it takes longer than the whole core

    join = pd.concat if hasattr(blocks[0], "iloc") else np.concatenate
    return _cut(blocks[0] if len(blocks) == 1 else join(blocks), rows)


def _cut(column: Any, rows: slice) -> Any:
    if column is None or np.isscalar(column):
        return column
    return getattr(column, "iloc", column)[rows]
