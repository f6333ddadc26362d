"""The one place where data is cut into blocks of rows, and the blocks' terms are summed."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.devices import is_accelerated
from hessnet.arrays.namespace import Array, empty
from hessnet.arrays.threads import check_cancelled, cores, parallel_map, single_blas

BLOCK_BYTES = 6 << 20
"""What one block may hold: within the cache, yet enough to make Python's share small."""

DEVICE_BLOCK_BYTES = 1 << 30
"""On a GPU a block must rather be large enough to keep the card busy between launches."""

PRODUCTS_PER_VALUE = 24
"""Multiply-adds in a matrix product that take as long as making one value elementwise."""

# Work is counted in bytes of values made. A thread takes about this much of it to wake.
_WAKING = 600_000
_HANDING_OVER = 300_000  # to a thread that is watching for compiled work
_TOTALS_BYTES = 1 << 30  # what the threads' own sums may take together
_ROUND = 16  # lanes end on whole vectors of rows

# glibc gives freed memory back to the system, and faults it in again for the next block, until
# it has once seen a larger allocation freed. This one is never touched, so it costs nothing,
# and it makes a Hessian's diagonal on a few thousand rows four times as fast.
np.empty(30 << 20, np.uint8)

type Terms = Iterable[tuple[Hashable, Array]]
"""Named parts of a sum, as new arrays that the sum may overwrite. A name may come twice."""


class Cost(NamedTuple):
    """What one row takes. It sets the size of a block, and whether threads pay."""

    values: int
    products: int
    least_rows: int = 128
    total: int = 1
    """Values in the sum, of which each thread holds its own."""
    compiled: bool = False
    """Compiled code needs neither BLAS nor the interpreter's lock, so threads pay sooner."""


class Block(NamedTuple):
    start: int
    columns: tuple[Array, ...]


class Rows:
    """Arrays of two or more axes that share their first. A column may be None."""

    def __init__(self, *columns: Array) -> None:
        self.columns = columns
        self.count: int = columns[0].shape[0]
        self.widths = tuple([c if c is None else c.shape[1] for c in columns])

    def sum(self, term: Callable[[Block], Terms], cost: Cost) -> dict[Any, Array]:
        """Each named part of `term`, summed over the blocks.

        The order of the additions does not depend on how many threads do them.
        """

        def lane_sum(edges: tuple[int, ...]) -> dict[Any, Array]:
            total: dict[Any, Array] = {}
            for start, stop in pairwise(edges):
                _add(total, term(self._block(start, stop)))
            return total

        first = self.columns[0]
        lanes = _lanes(self.count, first.itemsize, cost, is_accelerated(first))
        if len(lanes) == 1:
            return (
                lane_sum(lanes[0]) if len(lanes[0]) > 2 else _add({}, term(Block(0, self.columns)))
            )
        if cost.compiled:
            total, *others = parallel_map(lane_sum, lanes)
        else:
            with single_blas:
                total, *others = parallel_map(lane_sum, lanes)
        for other in others:
            _add(total, other.items())
        return total

    def map(
        self, term: Callable[[Block], Array], cost: Cost, shape: tuple[int, ...], like: Array
    ) -> Array:
        """The rows of `term`, each of the given `shape`, gathered over the blocks."""
        result = empty((self.count, *shape), like)

        def fill(block: Block) -> Terms:
            result[block.start : block.start + len(block.columns[0])] = term(block)
            return ()

        self.sum(fill, cost)
        return result

    def single_blocks(self, cost: Cost) -> tuple[int, ...]:
        """The edges of the lanes if each is one block, and else nothing."""
        return _single_blocks(self.count, self.columns[0].itemsize, cost)

    def in_order(self, rows: int) -> Iterator[Block]:
        """Blocks of so many rows, for the rare job in which each depends on the one before."""
        return (self._block(start, start + rows) for start in range(0, self.count, rows))

    def _block(self, start: int, stop: int) -> Block:
        check_cancelled()
        return Block(start, tuple([c if c is None else c[start:stop] for c in self.columns]))


def in_blocks(function: Callable[..., Array], *columns: Array, rows: int = 2000) -> Array:
    """`function` of all the rows, a few at a time, for one whose working arrays are wide."""
    if len(columns[0]) <= rows:
        return function(*columns)
    starts = range(0, len(columns[0]), rows)
    return np.concatenate([function(*(c[n : n + rows] for c in columns)) for n in starts])


@lru_cache(maxsize=1024)
def _single_blocks(rows: int, itemsize: int, cost: Cost) -> tuple[int, ...]:
    lanes = _lanes(rows, itemsize, cost, False)
    return (0, *(lane[1] for lane in lanes)) if max(map(len, lanes)) == 2 else ()


@lru_cache(maxsize=1024)
def _lanes(rows: int, itemsize: int, cost: Cost, accelerated: bool) -> tuple[tuple[int, ...], ...]:
    """For each thread's run of blocks, their edges."""
    row_work = itemsize * (cost.values + cost.products // PRODUCTS_PER_VALUE)
    lane_work = (_HANDING_OVER if cost.compiled else 6 * _WAKING) + 3 * itemsize * cost.total
    worth_waking = rows * row_work // lane_work
    room = _TOTALS_BYTES // (cost.total * itemsize)
    most = 1 if accelerated else min(room, worth_waking, rows // cost.least_rows)
    count = min(most, cores()) if most > 1 else 1
    # The calling thread works on while the others wake.
    head_start = 0 if cost.compiled else _WAKING // row_work // 2
    inner = [(head_start + (rows - head_start) * i // count) for i in range(1, count)]
    ends = sorted({0, rows, *(min(rows, round(end / _ROUND) * _ROUND) for end in inner)})
    block_bytes = DEVICE_BLOCK_BYTES if accelerated else BLOCK_BYTES
    block_rows = max(2 * cost.least_rows, block_bytes // (cost.values * itemsize))
    lanes = []
    for start, stop in pairwise(ends):
        blocks = -(-(stop - start) // block_rows)
        lanes.append(tuple(start + (stop - start) * i // blocks for i in range(blocks + 1)))
    return tuple(lanes) or ((0, 0),)


def _add(total: dict[Any, Array], parts: Terms) -> dict[Any, Array]:
    for name, part in parts:
        if name in total:
            total[name] += part
        else:
            total[name] = part
    return total
