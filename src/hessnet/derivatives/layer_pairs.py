"""A dense curvature in any graph, as one matrix product over the rows for each pair of layers.

    ∂²E/∂wₗₘ∂wⱼᵢ = zₘ zᵢ C[l,j] + zₘ δⱼ h′(aᵢ) S[i,l]        (unit j in l's layer or a later one)

C[l,j] is R{δⱼ}, and h′(aᵢ) S[i,l] is R{zᵢ}, along the pre-activation of unit l. The products
hardly grow with the number of outputs, and within a layer both index pairs are symmetric.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from hessnet.arrays.namespace import Array, constant, namespace, take
from hessnet.arrays.rows import Terms
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.r_operator import Tangent, along_units
from hessnet.derivatives.record import CurvatureRecord, output_basis
from hessnet.derivatives.tiles import triangle, unit_tiles
from hessnet.network.architecture import Architecture
from hessnet.network.layout import Layer

Structure = Literal["full", "symmetric", "diagonal", "scalar", "weights"]
"""What C is like. Among the outputs it may be diagonal, or the row weight r times the identity.
Between those and the last hidden layer it is then wⱼₗ r h′(aₗ), and wⱼₗ leaves the sum."""

_VALUE = 12  # multiply-adds that take as long as making an entry of a product's operand


class Pair(NamedTuple):
    """Two layers, of which `low` is not the later."""

    low: Layer
    high: Layer
    structure: Structure
    inputs_first: bool
    """Whether the zₘ zᵢ are formed first, or C times the narrower of the two."""
    values: int
    products: int
    total: int


def plan_pair(network: Architecture, low: Layer, high: Layer, outputs_alike: bool) -> Pair:
    structure: Structure = "symmetric" if low is high else "full"
    if not low.consumers and network.likelihood.elementwise:
        structure = "scalar" if outputs_alike else "diagonal"
    elif outputs_alike and not high.consumers and low.number == high.number - 1:
        structure = "weights"
    unit_pairs = {
        "full": low.units * high.units,
        "symmetric": low.units * (low.units + 1) // 2,
        "scalar": 1,
    }.get(structure, low.units)
    both = low.width * high.width
    input_pairs = low.width * (low.width + 1) // 2 if low is high else both
    above = unit_pairs * sum(network.sizes[link.layer] for link in high.consumers)
    ways = [
        Pair(
            low,
            high,
            structure,
            first,
            made + 3 * unit_pairs,
            unit_pairs * width + above,
            unit_pairs * width,
        )
        for first, made, width in [
            (True, input_pairs, input_pairs),
            (False, unit_pairs * min(low.width, high.width), both),
        ]
    ]
    return min(ways, key=lambda way: way.products + _VALUE * way.values)


def pair_terms(record: CurvatureRecord, pairs: Sequence[Pair]) -> Terms:
    """The pieces of each pair's sum over a block, named (low, high, first unit, source).

    The source is None for the first term, and the layer of unit i for the second.
    """
    forward = record.forward
    for low in forward.layout.weighted:
        sums = [_PairSum(record, pair) for pair in pairs if pair.low.number == low.number]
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
        record, pair = self.record, self.pair
        if pair.structure == "scalar":
            if units.start == 0:
                yield None, self._contract(record.slope.times(record.forward.ones))
        elif pair.low is pair.high:
            yield None, self._contract(self._own_curvature(units, response))
        else:
            if pair.structure == "weights":
                C = record.slope.times(record.forward.slope(pair.low)[units])
            else:
                C = _flat(response.delta[pair.high.number])
            yield None, self._contract(C)
            if record.backward is not None:
                yield from self._moved_inputs(units, tangent, record.backward)

    def _own_curvature(self, units: slice, response: Backward | None) -> Array:
        """C[l,j] for the units l of a tile and the units j ≥ l of the same layer."""
        record, layer = self.record, self.pair.low
        onward = slice(units.start, None)
        entries = triangle(units.stop - units.start, layer.units - units.start)
        if response is None:
            C = record.slope.times(output_basis(record.forward)[units])[:, onward]
            diagonal = self.pair.structure == "diagonal"
            return take(_flat(C), entries.flat[entries.diagonal] if diagonal else entries.flat, 0)
        by_z = take(_flat(response.pull(layer, units=onward)), entries.flat, 0)
        C = by_z * take(record.forward.slope(layer)[onward], entries.columns, 0)
        if layer.number in record.bends:
            C[constant(entries.diagonal, C)] += record.bends[layer.number][units]
        return C

    def _contract(self, C: Array) -> Array:
        """Σ C zₘ zᵢ over the rows, in the order that `joined` undoes."""
        low, high, own = self.low_inputs, self.high_inputs, self.pair.low is self.pair.high
        if self.pair.inputs_first:
            return C @ self._keep("zz", lambda: _upper(low) if own else _outer(low, high)).T
        narrow, wide = (high, low) if len(low) > len(high) else (low, high)
        return _outer(C, narrow) @ wide.T

    def _moved_inputs(
        self, units: slice, tangent: Tangent, backward: Backward
    ) -> Iterator[tuple[int, Array]]:
        """Σ zₘ δⱼ R{zᵢ} over the rows, for each source of the later layer that moves."""
        low, high = self.pair.low, self.pair.high
        delta = backward.delta[high.number]
        for source, _ in high.sources:
            if source == low.number:  # only i = l moves: (l, m) by j
                slope = self.record.forward.slope(low)[units]
                yield source, _outer(slope, self.low_inputs) @ delta.T
            elif source > low.number:  # (l, i) by (m, j)
                scaled = self._keep("zδ", lambda: _outer(self.low_inputs, delta))
                yield source, _flat(tangent.z[source]) @ scaled.T

    def _keep(self, name: str, make: Callable[[], Array]) -> Array:
        if name not in self._shared:
            self._shared[name] = make()
        return self._shared[name]


def joined(sums: dict[Any, Array], pair: Pair, units: slice, weights: Array, result: Array) -> None:
    """Put a tile's summed pieces together, in `result`: (unit pairs, input pairs).

    `weights` are those from the low layer into the high one.
    """
    low, high, count = pair.low, pair.high, units.stop - units.start
    first = sums[low.number, high.number, units.start, None]
    if low is high:
        upper = triangle(low.width, low.width).flat
        result[...] = first if pair.inputs_first else take(first.reshape(len(result), -1), upper, 1)
        return
    if pair.inputs_first or low.width <= high.width:
        first = first.reshape(count, -1, low.width, high.width)
    else:
        first = first.reshape(count, -1, high.width, low.width).mT
    xp, tile = namespace(first), result.reshape(count, high.units, low.width, high.width)
    tile[...] = first * weights.T[units, :, None, None] if pair.structure == "weights" else first
    for source, columns in high.sources:
        moved = sums.get((low.number, high.number, units.start, source))
        if moved is not None and source == low.number:
            each = xp.arange(count, device=tile.device)
            place = each + columns.start + units.start
            tile[each, :, :, place] += moved.reshape(count, low.width, high.units).mT
        elif moved is not None:
            moved = moved.reshape(count, -1, low.width, high.units)
            tile[..., columns] += xp.permute_dims(moved, (0, 3, 2, 1))


def _flat(stack: Array) -> Array:
    return stack.reshape(stack.shape[0] * stack.shape[1], stack.shape[2])


def _outer(left: Array, right: Array) -> Array:
    """Row by row, every product of an entry of `left` and one of `right`."""
    return _flat(left[:, None] * right)


def _upper(values: Array) -> Array:
    """`_outer` of `values` with itself, each product once."""
    entries = triangle(len(values), len(values))
    return take(values, entries.rows, 0) * take(values, entries.columns, 0)


def _along_rows(values: Array) -> Array:
    """`values` with each unit's rows next to each other in memory."""
    return values.reshape(-1).reshape(values.shape)
