"""The R-operator (5.96 to 5.111): how the forward and backward passes change along a direction.

Directions are stacked along the first axis. They lie among the weights, for products with the
Hessian, or along single units, for dense matrices and forward Jacobians.
"""

from collections.abc import Mapping

from hessnet.arrays.namespace import Array, namespace, product, zeros
from hessnet.derivatives.backward import Backward, plus
from hessnet.network.forward import Forward
from hessnet.network.layout import Layer


class Tangent:
    """R{a} and R{z} of each layer that moves, given what is `injected` into each layer's a."""

    __slots__ = ("a", "z")

    def __init__(self, forward: Forward, injected: dict[int, Array], up_to: int = 0) -> None:
        self.a: dict[int, Array] = {}
        self.z: dict[int, Array] = {}
        for layer in forward.layout.layers[min(injected) : up_to + 1 if up_to else None]:
            n = layer.number
            total = injected.get(n)
            for source, columns in layer.sources:
                if source in self.z:
                    total = plus(product(forward.matrices[n][:, columns], self.z[source]), total)
            self.a[n] = total
            if layer.consumers:
                self.z[n] = total * forward.slope(layer)

    def inputs(self, forward: Forward, layer: Layer) -> Array:
        """R{} of what a layer's augmented matrix multiplies. Its last source must move."""
        last = self.z[layer.number - 1]

        def still(units: int) -> Array:
            return zeros((*last.shape[:-2], units, last.shape[-1]), last)

        sizes = [each.units for each in forward.layout.layers]
        moved = [self.z[n] if n in self.z else still(sizes[n]) for n, _ in layer.sources]
        return namespace(last).concat([*moved, still(1)], axis=-2)


def along_weights(forward: Forward, directions: list[Array]) -> Tangent:
    """`directions` holds a stack of augmented matrices per layer."""
    layers = range(1, len(directions))
    return Tangent(forward, {n: directions[n] @ forward.inputs[n] for n in layers})


def along_units(forward: Forward, layer: Layer, units: slice, up_to: int = 0) -> Tangent:
    """A direction for each of the `units` of a hidden layer or the inputs: S of the later layers.

    The layer's own R{a} is a unit vector, so the first step picks columns and multiplies nothing.
    """
    injected = {}
    for n, columns in layer.consumers:
        outgoing = forward.matrices[n][:, columns][:, units].T[:, :, None]
        injected[n] = outgoing * forward.slope(layer)[units, None] if layer.number else outgoing
    return Tangent(forward, injected, up_to)


def bends(backward: Backward) -> dict[int, Array]:
    """Λ of the hidden layers, h″(aⱼ) Σₖ wₖⱼ δₖ, where it is not zero."""
    forward = backward.forward
    return {
        layer.number: forward.bend(layer) * backward.by_z[layer.number]
        for layer in forward.layout.layers[1:-1]
        if layer.activation.bends
    }


def tangent_backward(
    forward: Forward,
    tangent: Tangent,
    seed: Array,
    hidden_bends: Mapping[int, Array],
    into_z: Mapping[int, Array] = {},
) -> Backward:
    """R{δ} of each layer that moves (5.106, 5.107), given R{δ} of the outputs."""
    into_a = {n: bend * tangent.a[n] for n, bend in hidden_bends.items() if n in tangent.a}
    return Backward(forward, seed, down_to=min(tangent.a), into_z=into_z, into_a=into_a)
