"""The diagonal of a curvature for one block of rows: zᵢ² ∂²E/∂aⱼ² (5.79)."""

from collections.abc import Iterator

from hessnet.arrays.namespace import Array, namespace, product
from hessnet.derivatives.backward import plus
from hessnet.derivatives.r_operator import along_units
from hessnet.derivatives.record import CurvatureRecord, output_basis
from hessnet.derivatives.tiles import unit_tiles
from hessnet.network.layout import Layer


def diagonal_terms(record: CurvatureRecord) -> Iterator[tuple[int, Array]]:
    """∂²E/∂aⱼ² = Σᵤ Λᵤ S[u,j]² over the hidden units u, plus the outputs' share."""
    forward = record.forward
    through_outputs = record.root_backward().delta
    for layer in forward.layout.weighted:
        roots = through_outputs[layer.number]
        by_unit = namespace(roots).einsum("kjn,kjn->jn", roots, roots)
        by_unit = plus(by_unit, record.bends.get(layer.number))
        yield _by_weight(record, layer, plus(by_unit, _later_bends(record, layer)))


def uncoupled_diagonal_terms(record: CurvatureRecord) -> Iterator[tuple[int, Array]]:
    """The same without the terms that couple two units of a later layer (5.81)."""
    forward, basis = record.forward, output_basis(record.forward)
    *hidden, top = forward.layout.weighted
    by_unit = {top.number: (record.slope.times(basis) * basis).sum(0)}
    for layer in reversed(hidden):
        passed_down = _through_squared_weights(record, layer, by_unit)
        by_unit[layer.number] = plus(passed_down, record.bends.get(layer.number))
    return (_by_weight(record, layer, by_unit[layer.number]) for layer in (*hidden, top))


def _later_bends(record: CurvatureRecord, layer: Layer) -> Array | None:
    later = {n: bend for n, bend in record.bends.items() if n > layer.number}
    if not later:
        return None
    if max(later) == layer.number + 1:  # one path to each unit, so there are no cross terms
        return _through_squared_weights(record, layer, later)
    xp = namespace(record.forward.a[-1])
    tiles = []
    for units in unit_tiles(record.forward.layout, layer):
        moved = along_units(record.forward, layer, units, up_to=max(later)).a
        tiles.append(sum(xp.einsum("jun,jun,un->jn", moved[n], moved[n], later[n]) for n in later))
    return xp.concat(tiles)


def _through_squared_weights(
    record: CurvatureRecord, layer: Layer, by_unit: dict[int, Array]
) -> Array:
    """h′(aⱼ)² Σₖ wₖⱼ² cₖ over the consumers that `by_unit` holds a c for."""
    forward = record.forward
    total = sum(
        product(forward.matrices[n][:, columns].T ** 2, by_unit[n])
        for n, columns in layer.consumers
        if n in by_unit
    )
    return total * forward.slope(layer) ** 2


def _by_weight(record: CurvatureRecord, layer: Layer, by_unit: Array) -> tuple[int, Array]:
    inputs = record.forward.inputs[layer.number]
    if by_unit.shape[-1] != inputs.shape[-1]:  # the same in all rows
        by_unit = by_unit * record.forward.ones
    return layer.number, by_unit @ (inputs * inputs).T
