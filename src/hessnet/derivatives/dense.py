"""Dense curvature matrices: the sums over the rows, and where each of their entries belongs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.devices import is_accelerated
from hessnet.arrays.namespace import Array, constant, empty, take
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Cost, Rows, Terms
from hessnet.arrays.threads import parallel_map
from hessnet.arrays.triangular import gram
from hessnet.derivatives.layer_pairs import Pair, joined, pair_terms, plan_pair
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.derivatives.tiles import symmetric_numbers, unit_tiles
from hessnet.network.architecture import Architecture
from hessnet.network.passes import Pass

type SumRecords = Callable[[Callable[[CurvatureRecord], Terms], Cost], dict[Any, Array]]

_PLACING = 12  # multiply-adds that take as long as moving one entry of the matrix
_STRIP, _DEVICE_STRIP = 150_000, 50_000_000  # entries that are placed at a time


def cost_of_outer_products(network: Architecture, rows: int) -> int:
    W = network.n_weights
    return rows * network.sizes[-1] * W * (W // 2 + 3 * PRODUCTS_PER_VALUE) + _PLACING * W * W


def by_outer_products(network: Architecture, sum_records: SumRecords) -> Array:
    """Gauss-Newton as Σ bbᵀ (5.84): a symmetric rank-k update for each block's Jacobian."""
    W, outputs = network.n_weights, network.sizes[-1]

    def terms(record: CurvatureRecord) -> Terms:
        return (("G", gram(rows)) for rows in record.root_backward().by_weights())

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
        return [
            plan_pair(network, layers[a], layers[b], self.outputs_alike) for a, b in self.layers
        ]

    def __call__(self, network: Architecture, columns: Sequence[Array], matrices: Any) -> Terms:
        record = CurvatureRecord(Record(network, matrices, columns), exact=self.exact)
        return pair_terms(record, self.pairs(network))


class _Tile(NamedTuple):
    pair: Pair
    units: slice
    span: slice
    width: int


class _Tables(NamedTuple):
    """Entry (wₗₘ, wⱼᵢ) lies in the joined tiles at an offset for (l, j) plus one for (m, i)."""

    tiles: list[_Tile]
    zeros: int
    offsets: list[np.ndarray]
    """Two tables, with a row for each unit l or each input m and a column for each weight."""
    rows: list[np.ndarray]
    """For each row of the matrix, its l and its m."""


class Plan:
    """For the weights of the layers `down` against those of the layers `across`."""

    def __init__(
        self, network: Architecture, down: Sequence[int], across: Sequence[int], terms: _PairTerms
    ) -> None:
        self.network, self.pairs = network, terms.pairs(network)
        self._down, self._across = (network.layout.weights_of(each) for each in (down, across))
        self.shape = (self._down.stop - self._down.start, self._across.stop - self._across.start)
        self.cost = Cost(
            values=sum(pair.values for pair in self.pairs) + 4 * network.layout.units,
            products=sum(pair.products for pair in self.pairs),
            least_rows=192,
            total=sum(pair.total for pair in self.pairs),
        )
        self._summing = Pass(network, terms, self.cost)

    def cost_for(self, rows: Rows, weights: Array) -> int:
        compiled = self._summing.compiles(rows, weights)
        making = self.cost.values * (2 if compiled else PRODUCTS_PER_VALUE)
        entries = 2 * self.shape[0] * self.shape[1] + 6 * self.cost.total
        return rows.count * (self.cost.products + making) + _PLACING * entries

    def matrix(self, rows: Rows, weights: Array) -> Array:
        sums, compiled = self._summing.sum(rows, [weights]), self._summing.compiles(rows, weights)
        tables, matrices = self._tables, self.network.layout.split(weights)
        flat = empty((tables.tiles[-1].span.stop,), weights)
        flat[: tables.zeros] = 0
        matrix, accelerated = empty(self.shape, weights), is_accelerated(weights)
        offsets, all_rows = ([constant(a, flat) for a in each] for each in tables[2:])

        def join(tile: _Tile) -> None:
            high = tile.pair.high
            between = matrices[high.number][:, high.sources[-1].columns]
            joined(sums, tile.pair, tile.units, between, flat[tile.span].reshape(-1, tile.width))

        def place(start: int) -> None:
            rows = [each[start : start + height] for each in all_rows]
            if compiled:
                from hessnet.compiler.gather import gather

                gather(matrix[start : start + height], flat, offsets, rows)
            else:
                index = offsets[0][rows[0]] + offsets[1][rows[1]]
                matrix[start : start + height] = take(flat, index.ravel(), 0).reshape(index.shape)

        def run(work: Callable[[Any], None], tasks: Sequence[Any], threaded: bool) -> None:
            list((parallel_map if threaded and not accelerated else map)(work, tasks))

        height = 1 + (_DEVICE_STRIP if accelerated else _STRIP) // max(1, self.shape[1])
        run(join, tables.tiles, len(flat) > 4 * _STRIP)
        run(place, range(0, self.shape[0], height), self.shape[0] * self.shape[1] > 2 * _STRIP)
        return matrix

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
            places = np.where(unit_pairs < 0, 0, start + width * unit_pairs)
            by_units[units[low], units[high]] = places
            by_units[units[high], units[low]] = places.T
            by_inputs[inputs[low], inputs[high]] = input_pairs
            by_inputs[inputs[high], inputs[low]] = input_pairs.T
            done = start
            for tile in unit_tiles(layout, pair.low):
                if (stop := start + width * (int(unit_pairs[tile].max()) + 1)) > done:
                    tiles.append(_Tile(pair, tile, slice(done, done := stop), width))
            start = done
        whole = np.int32 if start < 1 << 31 else np.int64
        by_weight = (by_units, layout.unit_of), (by_inputs, layout.input_of)
        offsets = [table.astype(whole).take(of[self._across], 1) for table, of in by_weight]
        return _Tables(tiles, zeros, offsets, [of[self._down].astype(whole) for _, of in by_weight])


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
