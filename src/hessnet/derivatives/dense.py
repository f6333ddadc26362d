"""Dense curvature matrices: the sums over the rows, and where each of their entries belongs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hessnet.arrays.namespace import Array, empty, take_into
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Cost, Parts, Rows
from hessnet.arrays.threads import parallel_map
from hessnet.derivatives.layer_pairs import Pair, joined, pair_terms, plan_pair
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.derivatives.tiles import symmetric_numbers, unit_tiles
from hessnet.network.architecture import Architecture

SumRecords: TypeAlias = Callable[[Callable[[CurvatureRecord], Parts], Cost], dict[Any, Array]]

_PLACING = 30  # multiply-adds that take as long as putting one entry of the matrix in place
_KEPT_INDEX = 1_200_000  # entries of a matrix whose whole index is kept
_STRIP = 60_000  # entries that are placed at a time
_THREADED = 400_000  # entries from which placing them is shared among threads


def cost_of_outer_products(network: Architecture, rows: int) -> int:
    W = network.n_weights
    return rows * network.sizes[-1] * W * (W // 2 + PRODUCTS_PER_VALUE) + _PLACING * W * W


def by_outer_products(network: Architecture, sum_records: SumRecords) -> Array:
    """Gauss-Newton as Σ bbᵀ (5.84): a symmetric rank-k update for each block's Jacobian."""
    W, outputs = network.n_weights, network.sizes[-1]

    def terms(record: CurvatureRecord) -> Parts:
        return (("G", rows @ rows.T) for rows in record.root_backward().by_weights())

    # Each block adds a whole matrix to the sum, which takes as long as some 50 rows do.
    cost = Cost(2 * outputs * W, outputs * W * W // 2, least_rows=max(128, W // 4), total=W * W)
    return sum_records(terms, cost)["G"]


@dataclass(frozen=True)
class _PairTerms:
    """The pass. It compares by value, so that all masks of a graph share its compiled form."""

    layers: tuple[tuple[int, int], ...]
    exact: bool
    outputs_alike: bool

    def pairs(self, network: Architecture) -> list[Pair]:
        layers = network.layout.layers
        return [plan_pair(network, layers[a], layers[b], self.outputs_alike) for a, b in self.layers]

    def __call__(self, network: Architecture, columns: Sequence[Array], matrices: Any) -> Parts:
        record = CurvatureRecord(Record(network, matrices, columns), exact=self.exact)
        return pair_terms(record, self.pairs(network))


class _Tile(NamedTuple):
    pair: Pair
    units: slice
    span: slice
    width: int


class _Tables(NamedTuple):
    """Entry (wₗₘ, wⱼᵢ) is joined[by_units[l, j] + by_inputs[m, i]]. Columns are by weight."""

    tiles: list[_Tile]
    zeros: int
    by_units: np.ndarray
    by_inputs: np.ndarray


class Plan:
    """For the weights of the layers `down` against those of the layers `across`."""

    def __init__(
        self, network: Architecture, down: Sequence[int], across: Sequence[int], terms: _PairTerms
    ) -> None:
        self.network, self.terms, self.pairs = network, terms, terms.pairs(network)
        self._down, self._across = (network.layout.weights_of(each) for each in (down, across))
        self.shape = (self._down.stop - self._down.start, self._across.stop - self._across.start)
        self.cost = Cost(
            values=sum(pair.values for pair in self.pairs) + 4 * network.layout.units,
            products=sum(pair.products for pair in self.pairs),
            least_rows=192,
            total=sum(pair.total for pair in self.pairs),
        )
        self._strip_rows = max(1, _STRIP // max(1, self.shape[1]))
        self._kept_index: dict[int, np.ndarray] = {}

    def cost_for(self, rows: int) -> int:
        entries = self.shape[0] * self.shape[1] + 2 * self.cost.total
        return rows * (self.cost.products + 4 * self.cost.values) + _PLACING * entries

    def matrix(self, rows: Rows, weights: Array) -> Array:
        sums = self.network.prepared(self.terms, self.cost).sum(rows, [weights])
        tables, matrices = self._tables, self.network.layout.split(weights)
        flat = empty((tables.tiles[-1].span.stop,), weights)
        flat[: tables.zeros] = 0
        matrix = empty(self.shape, weights)

        def join(tile: _Tile) -> None:
            high = tile.pair.high
            between = matrices[high.number][:, high.sources[-1].columns]
            joined(sums, tile.pair, tile.units, between, flat[tile.span].reshape(-1, tile.width))

        def place(start: int) -> None:
            take_into(matrix[start : start + self._strip_rows], flat, self._index(start))

        each = parallel_map if self.shape[0] * self.shape[1] > _THREADED else map
        list(each(join, tables.tiles))
        list(each(place, range(0, self.shape[0], self._strip_rows)))
        return matrix

    def _index(self, start: int) -> np.ndarray:
        index = self._kept_index.get(start)
        if index is None:
            layout, strip = self.network.layout, slice(start, start + self._strip_rows)
            index = self._tables.by_units[layout.unit_of[self._down][strip]]
            index += self._tables.by_inputs[layout.input_of[self._down][strip]]
            if self.shape[0] * self.shape[1] <= _KEPT_INDEX:
                self._kept_index[start] = index
        return index

    @cached_property
    def _tables(self) -> _Tables:
        layout = self.network.layout
        units = _spans([0, *(layer.units for layer in layout.weighted)])
        inputs = _spans([layer.width for layer in layout.layers])
        by_units = np.zeros((units[-1].stop,) * 2, np.intp)
        by_inputs = np.zeros((inputs[-1].stop,) * 2, np.intp)
        # Pairs of outputs that are not coupled keep offset 0, where there are zeros.
        start = zeros = layout.layers[-1].width ** 2
        tiles = []
        for pair in self.pairs:
            low, high = pair.low.number, pair.high.number
            unit_pairs, input_pairs = _numbers(pair)
            width = int(input_pairs.max()) + 1
            offsets = np.where(unit_pairs < 0, 0, start + width * unit_pairs)
            by_units[units[low], units[high]], by_units[units[high], units[low]] = offsets, offsets.T
            by_inputs[inputs[low], inputs[high]] = input_pairs
            by_inputs[inputs[high], inputs[low]] = input_pairs.T
            done = start
            for tile in unit_tiles(layout, pair.low):
                if (stop := start + width * (int(unit_pairs[tile].max()) + 1)) > done:
                    tiles.append(_Tile(pair, tile, slice(done, done := stop), width))
            start = done
        unit_of, input_of = layout.unit_of[self._across], layout.input_of[self._across]
        return _Tables(tiles, zeros, by_units.take(unit_of, 1), by_inputs.take(input_of, 1))


@lru_cache(maxsize=16)
def plan(
    network: Architecture,
    down: tuple[int, ...],
    across: tuple[int, ...],
    exact: bool,
    outputs_alike: bool,
) -> Plan:
    layers = sorted({(min(a, b), max(a, b)) for a in down for b in across})
    return Plan(network, down, across, _PairTerms(tuple(layers), exact, outputs_alike))


def _numbers(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that `joined` gives to the pairs of units (−1 for none) and of inputs."""
    low, high = pair.low, pair.high
    if low is not high:
        unit_pairs = np.arange(low.units * high.units).reshape(low.units, -1)
        return unit_pairs, np.arange(low.width * high.width).reshape(low.width, -1)
    if pair.structure == "symmetric":
        unit_pairs = symmetric_numbers(low.units)
    else:
        unit_pairs = np.diag(1 + np.arange(low.units) * (pair.structure == "diagonal")) - 1
    return unit_pairs, symmetric_numbers(low.width)


def _spans(lengths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
