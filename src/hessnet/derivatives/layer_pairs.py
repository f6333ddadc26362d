"""A dense curvature in any graph, as one matrix product over the rows for each pair of layers.

    ∂²E/∂wₗₘ∂wⱼᵢ = zₘ zᵢ C[l,j] + zₘ δⱼ h′(aᵢ) S[i,l]        (unit j in l's layer or a later one)

C[l,j] is R{δⱼ}, and h′(aᵢ) S[i,l] is R{zᵢ}, along the pre-activation of unit l. The products
hardly grow with the number of outputs, and within a layer both index pairs are symmetric.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from hessnet.arrays.namespace import Array, namespace, take, zeros
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Parts
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.r_operator import Tangent, along_units
from hessnet.derivatives.record import CurvatureRecord, output_basis
from hessnet.derivatives.tiles import contraction, triangle, unit_tiles
from hessnet.network.architecture import Architecture
from hessnet.network.layout import Layer


class Pair(NamedTuple):
    """Two layers, of which `low` is not the later."""

    low: Layer
    high: Layer
    uncoupled: bool
    """True for an output layer with itself, where C is diagonal."""
    inputs_first: bool
    cost: int


def plan_pair(network: Architecture, low: Layer, high: Layer) -> Pair:
    uncoupled = not low.consumers and network.output_function.elementwise
    if low is high:
        unit_pairs = low.units if uncoupled else low.units * (low.units + 1) // 2
    else:
        unit_pairs = low.units * high.units
    cost, inputs_first = contraction(low, high, unit_pairs)
    above = sum(network.sizes[link.layer] for link in high.consumers)
    return Pair(low, high, uncoupled, inputs_first, cost + unit_pairs * (above + PRODUCTS_PER_VALUE))


def pair_terms(record: CurvatureRecord, pairs: Sequence[Pair]) -> Parts:
    """The pieces of each pair's sum over a block, named (low, high, first unit, source).

    The source is None for the first term, and the layer of unit i for the second.
    """
    forward = record.forward
    for low in forward.layout.weighted:
        sums = [_PairSum(record, pair) for pair in pairs if pair.low is low]
        for units in unit_tiles(forward.layout, low) if sums else ():
            tangent = along_units(forward, low, units) if low.consumers else None
            response = record.respond(tangent) if tangent else None
            for pair_sum in sums:
                for source, piece in pair_sum.pieces(units, tangent, response):
                    yield (low.number, pair_sum.pair.high.number, units.start, source), piece


class _PairSum:
    """One pair of layers and one block of rows. Keeps what the tiles of units share."""

    def __init__(self, record: CurvatureRecord, pair: Pair) -> None:
        self.record, self.pair = record, pair
        self.low_inputs, self.high_inputs = (
            _along_rows(record.forward.inputs[layer.number]) for layer in (pair.low, pair.high)
        )
        self._shared: dict[str, Array] = {}

    def pieces(
        self, units: slice, tangent: Any, response: Any
    ) -> Iterator[tuple[int | None, Array]]:
        if self.pair.low is self.pair.high:
            yield None, self._contract(self._own_curvature(units, response))
        else:
            yield None, self._contract(_flat(response.delta[self.pair.high.number]))
            if self.record.backward is not None:
                yield from self._moved_inputs(units, tangent, self.record.backward)

    def _own_curvature(self, units: slice, response: Backward | None) -> Array:
        """C[l,j] for the units l of a tile and the units j ≥ l of the same layer."""
        record, layer = self.record, self.pair.low
        onward = slice(units.start, None)
        entries = triangle(units.stop - units.start, layer.units - units.start)
        if response is None:
            C = record.slope.times(output_basis(record.forward)[units])[:, onward]
            places = entries.flat[entries.diagonal] if self.pair.uncoupled else entries.flat
            return take(_flat(C), places, 0) * record.forward.ones
        C = response.pull(layer, units=onward)
        C *= record.forward.slope(layer)[onward]
        C = take(_flat(C), entries.flat, 0)
        if layer.number in record.bends:
            C[entries.diagonal] += record.bends[layer.number][units]
        return C

    def _contract(self, C: Array) -> Array:
        """Σ C zₘ zᵢ over the rows: (unit pairs, m, i), or (unit pairs, m ≤ i) within a layer."""
        low, high = self.low_inputs, self.high_inputs
        own = self.pair.low is self.pair.high
        if self.pair.inputs_first:
            total = C @ self._keep("zz", lambda: _upper(low) if own else _outer(low, high)).T
            return total if own else total.reshape(-1, len(low), len(high))
        if len(low) > len(high):
            return (_outer(C, high) @ low.T).reshape(-1, len(high), len(low)).mT
        total = (_outer(C, low) @ high.T).reshape(len(C), -1)
        if own:
            return take(total, triangle(len(low), len(low)).flat, 1)
        return total.reshape(-1, len(low), len(high))

    def _moved_inputs(
        self, units: slice, tangent: Tangent, backward: Backward
    ) -> Iterator[tuple[int, Array]]:
        """Σ zₘ δⱼ R{zᵢ} over the rows, for each source of the later layer that moves."""
        low, high = self.pair.low, self.pair.high
        delta = backward.delta[high.number]
        for source, _ in high.sources:
            if source == low.number:  # only i = l moves: (l, m) by j
                yield source, _outer(self.record.forward.slope(low)[units], self.low_inputs) @ delta.T
            elif source > low.number:  # (l, i) by (m, j)
                scaled = self._keep("zδ", lambda: _outer(self.low_inputs, delta))
                yield source, _flat(tangent.z[source]) @ scaled.T

    def _keep(self, name: str, make: Callable[[], Array]) -> Array:
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]


def joined_tile(sums: dict[Any, Array], pair: Pair, units: slice) -> Array:
    """A tile's summed pieces as one array [l, j, m, i]. Within a layer, j starts at the tile."""
    low, high = pair.low, pair.high
    count = units.stop - units.start
    tile = sums[low.number, high.number, units.start, None]
    xp = namespace(tile)
    if low is high:
        tile = take(tile, triangle(low.width, low.width).unfold, 1)
        entries = triangle(count, low.units - units.start)
        if pair.uncoupled:
            diagonal, tile = tile, zeros((len(entries.flat), low.width**2), tile)
            tile[entries.diagonal] = diagonal
        return take(tile, entries.unfold, 0).reshape(count, -1, low.width, low.width)
    tile = tile.reshape(count, high.units, low.width, high.width)
    for source, columns in high.sources:
        moved = sums.get((low.number, high.number, units.start, source))
        if moved is not None and source == low.number:
            each = xp.arange(count, device=tile.device)
            place = each + columns.start + units.start
            tile[each, :, :, place] += moved.reshape(count, low.width, high.units).mT
        elif moved is not None:
            moved = moved.reshape(count, -1, low.width, high.units)
            tile[..., columns] += xp.permute_dims(moved, (0, 3, 2, 1))
    return tile


def _flat(stack: Array) -> Array:
    return stack.reshape(stack.shape[0] * stack.shape[1], stack.shape[2])


def _outer(left: Array, right: Array) -> Array:
    """Row by row, every product of an entry of `left` and one of `right`."""
    return _flat(left[:, None] * right)


def _upper(values: Array) -> Array:
    """`_outer` of `values` with itself, each product once."""
    entries = triangle(len(values), len(values))
    products = take(values, entries.rows, 0)
    products *= take(values, entries.columns, 0)
    return products


def _along_rows(values: Array) -> Array:
    """`values` with each unit's rows next to each other in memory."""
    return values.reshape(-1).reshape(values.shape)
