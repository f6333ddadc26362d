"""Dense curvature matrices: choose the cheaper route, sum over the rows, put the pieces in place."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

from hessnet.arrays.namespace import Array, empty, namespace, take
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Cost, Parts
from hessnet.arrays.threads import parallel_map
from hessnet.derivatives.layer_pairs import Pair, joined_tile, pair_terms, plan_pair
from hessnet.derivatives.record import CurvatureRecord
from hessnet.derivatives.tiles import unit_tiles
from hessnet.network.architecture import Architecture
from hessnet.network.layout import Layer, Layout

SumRecords: TypeAlias = Callable[[Callable[[CurvatureRecord], Parts], Cost], dict[Any, Array]]

_PLACING_COST = 50  # multiply-adds that take as long as putting one entry of the matrix in place
_PAIR_OVERHEAD = 2_000_000  # and as long as the Python calls for one pair of layers
_THREADED_PLACING = 200_000  # entries


def all_pairs(network: Architecture) -> list[Pair]:
    layer_pairs = combinations_with_replacement(network.layout.weighted, 2)
    return [plan_pair(network, low, high) for low, high in layer_pairs]


def cost_by_pairs(pairs: list[Pair], rows: int) -> int:
    return sum(
        rows * pair.cost + _PLACING_COST * 2 * pair.low.size * pair.high.size + _PAIR_OVERHEAD
        for pair in pairs
    )


def cost_by_outer_products(network: Architecture, rows: int) -> int:
    W = network.n_weights
    return rows * network.sizes[-1] * W * (W // 2 + PRODUCTS_PER_VALUE) + _PLACING_COST * W * W // 2


def by_outer_products(network: Architecture, sum_records: SumRecords) -> Array:
    """Gauss-Newton as Σ bbᵀ (5.84): a symmetric rank-k update for each block's Jacobian."""
    W, outputs = network.n_weights, network.sizes[-1]

    def terms(record: CurvatureRecord) -> Parts:
        return (("G", rows @ rows.T) for rows in record.root_backward().by_weights())

    # Each block adds a whole matrix to the sum, which takes as long as some 50 rows do.
    cost = Cost(2 * outputs * W, outputs * W * W // 2, least_rows=max(128, W // 4), total=W * W)
    return sum_records(terms, cost)["G"]


def by_pairs(network: Architecture, pairs: list[Pair], sum_records: SumRecords) -> Array:
    layout = network.layout
    sums = _pair_sums(layout, pairs, sum_records)
    matrix = empty((layout.full_size, layout.full_size), next(iter(sums.values())))

    def place(task: tuple[Pair, slice]) -> None:
        pair, units = task
        low, high = pair.low, pair.high
        tile = joined_tile(sums, pair, units)
        _place_tile(tile, pair, units, matrix[low.span, high.span], matrix[high.span, low.span])

    tasks = [(pair, units) for pair in pairs for units in unit_tiles(layout, pair.low)]
    if layout.full_size**2 > _THREADED_PLACING:
        parallel_map(place, tasks)
    else:
        for task in tasks:
            place(task)
    return matrix if layout.mask is None else take(take(matrix, layout.kept, 0), layout.kept, 1)


def pair_block(network: Architecture, low: Layer, high: Layer, sum_records: SumRecords) -> Array:
    """The rows of one layer's weights and the columns of another's, and nothing else."""
    layout, pair = network.layout, plan_pair(network, low, high)
    sums = _pair_sums(layout, [pair], sum_records)
    block = empty((low.size, high.size), next(iter(sums.values())))
    for units in unit_tiles(layout, low):
        tile = joined_tile(sums, pair, units)
        _place_tile(tile, pair, units, block, block if low is high else None)
    if layout.mask is None:
        return block
    return take(take(block, layout.kept_in(low), 0), layout.kept_in(high), 1)


def _pair_sums(layout: Layout, pairs: list[Pair], sum_records: SumRecords) -> dict[Any, Array]:
    cost = Cost(
        values=max(4 * pair.low.width * pair.high.width for pair in pairs) + 4 * layout.units,
        products=sum(pair.cost for pair in pairs),
        least_rows=192,
        total=sum(pair.low.size * pair.high.size for pair in pairs),
    )
    return sum_records(lambda record: pair_terms(record, pairs), cost)


def _place_tile(tile: Array, pair: Pair, units: slice, block: Array, mirror: Array | None) -> None:
    """Copy [l, j, m, i] to rows (l, m) and columns (j, i) of `block`, and to its `mirror` image."""
    xp = namespace(tile)
    onward = slice(units.start if pair.low is pair.high else 0, pair.high.units)
    for rows, m in _runs(pair.low, units):
        for columns, i in _runs(pair.high, onward):
            part = xp.permute_dims(tile[:, :, m, i], (0, 2, 1, 3))
            block[rows, columns].reshape(part.shape)[...] = part
            if mirror is not None:
                part = xp.permute_dims(part, (2, 3, 0, 1))
                mirror[columns, rows].reshape(part.shape)[...] = part


def _runs(layer: Layer, units: slice) -> list[tuple[slice, slice]]:
    """Where the weights, then the biases, of some units lie in the layer; and their columns."""
    fan_in = layer.width - 1
    biases = layer.units * fan_in
    return [
        (slice(units.start * fan_in, units.stop * fan_in), slice(0, fan_in)),
        (slice(biases + units.start, biases + units.stop), slice(fan_in, None)),
    ]
