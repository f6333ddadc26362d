"""The one place where data is cut into blocks of rows, and the blocks' terms are summed."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hessnet.arrays.namespace import Array, empty
from hessnet.arrays.threads import CORES, check_cancelled, parallel_map

BLOCK_BYTES = 3 << 20
"""What one block may hold: within the cache, yet enough to make Python's share small."""

PRODUCTS_PER_VALUE = 24
"""Multiply-adds in a matrix product that take as long as making one value elementwise."""

_LANE_BYTES = 1 << 20  # less work than this does not repay waking a thread
_TOTALS_BYTES = 1 << 30  # what the threads' own sums may take together

# glibc gives freed memory back to the system, and faults it in again for the next block, until
# it has once seen a larger allocation freed. This one is never touched, so it costs nothing.
np.empty(30 << 20, np.uint8)

Parts: TypeAlias = Iterable[tuple[Hashable, Array]]
"""Named parts of a sum, as new arrays that the sum may overwrite."""


class Cost(NamedTuple):
    """What one row takes. It sets the size of a block, and whether threads pay."""

    values: int
    products: int
    least_rows: int = 128
    total: int = 1
    """Values in the sum, of which each thread holds its own."""


class Block(NamedTuple):
    start: int
    columns: tuple[Array, ...]


class Rows:
    """Arrays of two or more axes that share their first. A column may be None."""

    def __init__(self, *columns: Array) -> None:
        self.columns = columns
        self.count: int = columns[0].shape[0]
        self.widths = tuple([c if c is None else c.shape[1] for c in columns])

    def sum(self, term: Callable[[Block], Parts], cost: Cost) -> dict[Any, Array]:
        """Each named part of `term`, summed over the blocks.

        The order of the additions does not depend on how many threads do them.
        """

        def lane_sum(edges: list[int]) -> dict[Any, Array]:
            total: dict[Any, Array] = {}
            for start, stop in pairwise(edges):
                _add(total, term(self._block(start, stop)))
            return total

        lanes = self._lanes(cost)
        if lanes is None:
            return _add({}, term(Block(0, self.columns)))
        total, *others = parallel_map(lane_sum, lanes) if lanes[1:] else [lane_sum(lanes[0])]
        for other in others:
            _add(total, other.items())
        return total

    def map(
        self, term: Callable[[Block], Array], cost: Cost, shape: tuple[int, ...], like: Array
    ) -> Array:
        """The rows of `term`, each of the given `shape`, gathered over the blocks."""
        result = empty((self.count, *shape), like)

        def fill(edges: list[int]) -> None:
            for start, stop in pairwise(edges):
                result[start:stop] = term(self._block(start, stop))

        lanes = self._lanes(cost)
        if lanes is None:
            result[...] = term(Block(0, self.columns))
        elif lanes[1:]:
            parallel_map(fill, lanes)
        else:
            fill(lanes[0])
        return result

    def in_order(self, rows: int) -> Iterator[Block]:
        """Blocks of so many rows, for the rare job in which each depends on the one before."""
        return (self._block(start, start + rows) for start in range(0, self.count, rows))

    def _block(self, start: int, stop: int) -> Block:
        check_cancelled()
        return Block(start, tuple(c if c is None else c[start:stop] for c in self.columns))

    def _lanes(self, cost: Cost) -> list[list[int]] | None:
        """For each thread's run of blocks, their edges. None if the work is one small block."""
        itemsize = self.columns[0].itemsize
        work = self.count * itemsize * (cost.values + cost.products // PRODUCTS_PER_VALUE)
        if work < 2 * _LANE_BYTES:
            return None
        room = _TOTALS_BYTES // (cost.total * itemsize)
        lanes = max(1, min(CORES, room, work // _LANE_BYTES, self.count // cost.least_rows))
        block_rows = max(2 * cost.least_rows, BLOCK_BYTES // (cost.values * itemsize))
        each = -(-self.count // (lanes * block_rows))
        edges = [self.count * i // (lanes * each) for i in range(lanes * each + 1)]
        return [edges[lane * each : (lane + 1) * each + 1] for lane in range(lanes)]


def _add(total: dict[Any, Array], parts: Parts) -> dict[Any, Array]:
    for name, part in parts:
        if name in total:
            total[name] += part
        else:
            total[name] = part
    return total
