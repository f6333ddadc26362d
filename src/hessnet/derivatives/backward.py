"""The backward pass (5.56), and the derivatives by the weights that follow from it (5.53).

A seed is (outputs, rows), or a stack of such seeds with further axes in front.
"""

from collections.abc import Mapping

from hessnet.arrays.namespace import Array, namespace, product, take
from hessnet.network.forward import Forward
from hessnet.network.layout import Layer

_ALL = slice(None)


class Backward:
    """The derivatives of some E by each layer's a (`delta`) and z (`by_z`), given ∂E/∂a at the top.

    `into_z` and `into_a` hold terms that join on the way down; the R-operator has some.
    """

    __slots__ = ("by_z", "delta", "forward")

    def __init__(
        self,
        forward: Forward,
        seed: Array,
        *,
        down_to: int = 1,
        into_z: Mapping[int, Array] = {},
        into_a: Mapping[int, Array] = {},
    ) -> None:
        layers = forward.layout.layers
        self.forward = forward
        self.delta: dict[int, Array] = {len(layers) - 1: seed}
        self.by_z: dict[int, Array] = {}
        for layer in layers[-2 : down_to - 1 : -1]:
            n = layer.number
            self.by_z[n] = plus(self.pull(layer), into_z.get(n))
            self.delta[n] = plus(self.by_z[n] * forward.slope(layer), into_a.get(n))

    def pull(self, layer: Layer, matrices: list[Array] | None = None, units: slice = _ALL) -> Array:
        """Σₖ wₖⱼ δₖ for the `units` j of a layer or of the inputs, with the weights `matrices`."""
        total = None
        for n, columns in layer.consumers:
            weights = (matrices or self.forward.matrices)[n][..., columns][..., units]
            total = plus(product(weights.mT, self.delta[n]), total)
        return total

    def summed_by_weights(self) -> dict[int, Array]:
        """Σ δⱼ zᵢ over the rows, as an augmented matrix per layer."""
        inputs = self.forward.inputs
        return {n: delta @ inputs[n].T for n, delta in self.delta.items()}

    def by_weights(self) -> Array:
        """δⱼ zᵢ for each weight and row, shaped (..., W, rows)."""
        layout, inputs = self.forward.layout, self.forward.inputs[1:]
        xp = namespace(inputs[0])
        deltas = [self.delta[layer.number] for layer in layout.weighted]
        deltas[-1] = deltas[-1] * self.forward.ones  # a seed that all rows share, spread over them
        result = take(xp.concat(deltas, axis=-2), layout.unit_of, -2)
        result *= take(xp.concat(inputs), layout.input_of, 0)
        return result


def plus(term: Array, other: Array | None) -> Array:
    return term if other is None else term + other
