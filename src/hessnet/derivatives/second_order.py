"""How the outputs curve along a direction in weight space, which corrects a Gauss-Newton step."""

from collections.abc import Sequence

from hessnet.arrays.namespace import Array, product
from hessnet.arrays.rows import Parts
from hessnet.derivatives.backward import plus
from hessnet.derivatives.r_operator import Tangent, along_weights
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.network.architecture import Architecture


def pulled_acceleration(
    network: Architecture, columns: Sequence[Array], matrices: list[Array], directions: list[Array]
) -> Parts:
    """Jᵀ M R{R{a}} of the outputs, where R{R{z}} = h″ R{a}² + h′ R{R{a}}."""
    record = CurvatureRecord(Record(network, matrices, columns), exact=False)
    forward = record.forward
    first = along_weights(forward, directions)
    injected: dict[int, Array] = {}
    for layer in network.layout.layers[1:-1]:
        moved = first.a[layer.number]
        curved = forward.bend(layer) * moved * moved
        for n, weights in layer.consumers:
            term = product(matrices[n][:, weights], curved)
            term = term + 2 * product(directions[n][:, weights], first.z[layer.number])
            injected[n] = plus(term, injected.get(n))
    second = Tangent(forward, injected).a[len(network.sizes) - 1]
    return record.from_outputs(second).summed_by_weights().items()
