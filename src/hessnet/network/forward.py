"""The forward pass over one block of rows (5.48, 5.49), and its record."""

from hessnet.arrays.namespace import Array, empty, namespace
from hessnet.network.layout import Layer, Layout

_FEW_INPUTS = 24


class Forward:
    """Lists by layer number of (units, rows) arrays.

    `a` holds the pre-activations and `z` the activations. `inputs` holds what each layer's
    augmented matrix multiplies: the activations of its sources above a row of ones.
    """

    __slots__ = ("_slopes", "a", "inputs", "layout", "matrices", "z")

    def __init__(self, layout: Layout, matrices: list[Array], X: Array) -> None:
        self.layout, self.matrices = layout, matrices
        self._slopes: dict[int, Array] = {}
        padded = _padded_inputs(X, like=matrices[1])
        self.a: list[Array] = [None]
        self.z: list[Array] = [padded[:-1]]
        self.inputs: list[Array] = [None]
        for layer in layout.weighted:
            if len(layer.sources) > 1:
                skipped = [self.z[link.layer] for link in layer.sources[:-1]]
                padded = namespace(padded).concat([*skipped, padded])
            a = matrices[layer.number] @ padded
            self.inputs.append(padded)
            self.a.append(a)
            if layer.consumers:
                padded = empty((layer.units + 1, a.shape[1]), a)
                padded[-1] = 1
                self.z.append(z := padded[:-1])
                layer.activation.write(a, z)

    def slope(self, layer: Layer) -> Array:
        """h′(a) of a hidden layer."""
        n = layer.number
        if n not in self._slopes:
            self._slopes[n] = layer.activation.slope(self.a[n], self.z[n])
        return self._slopes[n]

    def bend(self, layer: Layer) -> Array:
        """h″(a) of a hidden layer."""
        return layer.activation.bend(self.a[layer.number], self.z[layer.number], self.slope(layer))


def _padded_inputs(X: Array, like: Array) -> Array:
    rows, inputs = X.shape
    # Transposing many columns is slow, and so is copying few of them row by row.
    few = inputs <= _FEW_INPUTS
    padded = empty((inputs + 1, rows), like) if few else empty((rows, inputs + 1), like).T
    padded[:-1] = X.T
    padded[-1] = 1
    return padded
