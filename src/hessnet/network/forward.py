"""The forward pass over one block of rows (5.48, 5.49), and its record."""

from hessnet.arrays.namespace import Array, cast, namespace
from hessnet.network.layout import Layer, Layout


class Forward:
    """Lists by layer number of (units, rows) arrays.

    `a` holds the pre-activations and `z` the activations. `inputs` holds what each layer's
    augmented matrix multiplies: the activations of its sources above a row of `ones`.
    """

    __slots__ = ("_slopes", "a", "inputs", "layout", "matrices", "ones", "z")

    def __init__(self, layout: Layout, matrices: list[Array], X: Array) -> None:
        X = cast(X, matrices[1])
        xp = namespace(X)
        self.layout, self.matrices = layout, matrices
        self.ones = xp.ones((1, X.shape[0]), dtype=X.dtype, device=X.device)
        self._slopes: dict[int, Array] = {}
        self.a: list[Array] = [None]
        self.z: list[Array] = [X.T]
        self.inputs: list[Array] = [None]
        for layer in layout.weighted:
            self.inputs.append(xp.concat([*(self.z[n] for n, _ in layer.sources), self.ones]))
            self.a.append(matrices[layer.number] @ self.inputs[-1])
            self.z.append(layer.activation.value(self.a[-1]))

    def slope(self, layer: Layer) -> Array:
        """h′(a) of a hidden layer."""
        n = layer.number
        if n not in self._slopes:
            self._slopes[n] = layer.activation.slope(self.a[n], self.z[n])
        return self._slopes[n]

    def bend(self, layer: Layer) -> Array:
        """h″(a) of a hidden layer."""
        return layer.activation.bend(self.a[layer.number], self.z[layer.number], self.slope(layer))
