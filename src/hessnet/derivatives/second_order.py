"""Second derivatives of the outputs along directions among the weights."""

from collections.abc import Sequence

from hessnet.arrays.namespace import Array, namespace, product
from hessnet.arrays.rows import Terms
from hessnet.derivatives.backward import Backward, plus
from hessnet.derivatives.r_operator import Tangent, along_weights, bends, tangent_backward
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.network.architecture import Architecture


def pulled_acceleration(
    network: Architecture, columns: Sequence[Array], matrices: list[Array], directions: list[Array]
) -> Terms:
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


def mixed_derivative(backward: Backward, directions: list[Array]) -> Array:
    """∂/∂x of (∂a/∂w · u), where each seed and row has a direction u of its own: (seeds, D, rows).

    `directions` holds augmented matrices shaped (seeds, rows, units, width).
    """
    forward, layers = backward.forward, backward.forward.layout.layers
    einsum = namespace(forward.ones).einsum
    numbers = range(1, len(layers))
    tangent = Tangent(
        forward, {n: einsum("knji,in->kjn", directions[n], forward.inputs[n]) for n in numbers}
    )
    moved = {
        layer.number: sum(
            einsum("knji,kjn->kin", directions[n][..., columns], backward.delta[n] * forward.ones)
            for n, columns in layer.consumers
        )
        for layer in layers[:-1]
    }
    seed = 0 * tangent.a[numbers[-1]]
    return (
        tangent_backward(forward, tangent, seed, bends(backward), moved).pull(layers[0]) + moved[0]
    )
