"""A feed-forward graph: what it is made of, how its weights are packed, what it predicts."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from hessnet.arrays.devices import beside
from hessnet.arrays.namespace import Array, as_floats, cast, namespace, require_shape
from hessnet.arrays.rows import Cost, Rows
from hessnet.network.activations import ActivationChoice, activations_for
from hessnet.network.forward import Forward
from hessnet.network.layout import Layout
from hessnet.network.likelihoods import LIKELIHOODS, Likelihood
from hessnet.network.passes import Pass


class Architecture:
    """The part of `Network` that needs no derivative."""

    sizes: tuple[int, ...]
    activation: tuple[ActivationChoice, ...]
    output: str
    skips: tuple[tuple[int, int], ...]
    mask: np.ndarray | None
    fixed: np.ndarray | None
    n_weights: int
    layout: Layout
    likelihood: Likelihood
    _passes: dict[Callable[..., Any], Pass]

    def __init__(
        self,
        sizes: Sequence[int],
        *,
        activation: ActivationChoice | Sequence[ActivationChoice] = "tanh",
        output: str = "linear",
        skips: Iterable[Sequence[int]] = (),
        mask: Any = None,
        fixed: Any = None,
    ) -> None:
        sizes = _checked_sizes(sizes)
        pairs = _checked_skips(skips, last=len(sizes) - 1)
        activations = activations_for(activation, len(sizes) - 2)
        if not isinstance(output, str) or output not in LIKELIHOODS:
            raise ValueError(f"unknown output {output!r}: use one of {', '.join(LIKELIHOODS)}")
        if not LIKELIHOODS[output].elementwise and sizes[-1] < 2:
            raise ValueError(f"a {output} needs two or more outputs; with one, use 'sigmoid'")
        layout = Layout(sizes, activations, pairs, mask, fixed)
        vars(self).update(
            sizes=sizes,
            activation=tuple(each.choice for each in activations),
            output=output,
            skips=pairs,
            mask=layout.mask,
            fixed=layout.fixed,
            n_weights=layout.size,
            layout=layout,
            likelihood=LIKELIHOODS[output],
            _passes={},
        )

    def pack(self, layers: Sequence[tuple[Any, Any]]) -> Array:
        """One flat vector from a (matrix, biases) pair per layer; a matrix is (units, inputs).

        Entries for connections that the mask removes are dropped.
        """
        if len(layers) != len(self.layout.weighted):
            raise ValueError(
                f"{len(layers)} (matrix, biases) pairs were given "
                f"for {len(self.layout.weighted)} layers"
            )
        matrices = [None]
        for layer, (matrix, biases) in zip(self.layout.weighted, layers, strict=True):
            matrix, biases = as_floats(matrix, "a matrix"), as_floats(biases, "biases")
            require_shape(matrix, (layer.units, layer.width - 1), f"layer {layer.number}'s matrix")
            require_shape(biases, (layer.units,), f"layer {layer.number}'s bias vector")
            matrices.append(namespace(matrix).concat([matrix, biases[:, None]], axis=1))
        return self.layout.vector(matrices)

    def unpack(self, w: Any) -> list[tuple[Array, Array]]:
        """A new (matrix, biases) pair per layer, with zeros or `fixed` where the mask is False."""
        matrices = self.layout.weight_matrices(self.checked_weights(w))
        return [(matrix[:, :-1], matrix[:, -1]) for matrix in matrices[1:]]

    def init(self, seed: int | np.random.Generator | None = 0) -> np.ndarray:
        """Random weights of variance 1 / fan-in: for standardised inputs, no unit saturates."""
        present = self.layout.matrices(np.ones(self.n_weights))[1:]
        scales = [m / np.sqrt(np.maximum(m.sum(1, keepdims=True), 1)) for m in present]
        draws = np.random.default_rng(seed).standard_normal(self.n_weights)
        return draws * self.layout.vector([None, *scales])

    def predict(self, w: Any, X: Any) -> Array:
        """The outputs after the output function, shaped (N, K)."""
        X = self.checked_inputs(X)
        return self.prepared(_outputs, 1).map(Rows(X), [self.pass_weights(w, X)], self.sizes[-1:])

    def checked_weights(self, w: Any, name: str = "w") -> Array:
        w = as_floats(w, name)
        require_shape(w, (self.n_weights,), name)
        return w

    def checked_inputs(self, X: Any) -> Array:
        X = as_floats(X, "X")
        if X.ndim != 2 or X.shape[1] != self.sizes[0]:
            require_shape(X, ("N", self.sizes[0]), "X")
        return X

    def pass_weights(self, w: Any, X: Array) -> Array:
        """`w` as passes take it: completed, where `X` is, in float64 unless both are float32."""
        w = self.checked_weights(w)
        w = cast(w, X) if w.itemsize <= X.itemsize else beside(w, X)
        return self.layout.completed(w)

    def matrices(self, w: Any, X: Array) -> list[Array]:
        return self.layout.split(self.pass_weights(w, X))

    def prepared(self, function: Callable[..., Any], sweeps: int) -> Pass:
        """`function` as a pass of this network, kept together with its compiled forms."""
        if function not in self._passes:
            self._passes[function] = Pass(self, function, self.cost(sweeps))
        return self._passes[function]

    def cost(self, sweeps: int) -> Cost:
        """Per row, of going through the network so many times, forward or backward."""
        return Cost(2 * sweeps * self.layout.units, sweeps * self.layout.full_size)

    @property
    def graph(self) -> tuple[Any, ...]:
        """All that describes the network, apart from its mask and its fixed connections."""
        return self.sizes, self.activation, self.output, self.skips

    def settings(self) -> dict[str, Any]:
        """The keyword arguments that, with `sizes`, build this network again."""
        names = "activation", "output", "skips", "mask", "fixed"
        return {name: getattr(self, name) for name in names}

    def with_settings(self, **changes: Any) -> Self:
        """The same network with some of its keyword arguments changed."""
        return type(self)(self.sizes, **self.settings() | changes)

    def _identity(self) -> tuple[Any, ...]:
        return self.graph, self.layout.kept.tobytes(), self.fixed is None or self.fixed.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Architecture) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.settings()), (self.sizes,)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} is immutable; build a new one")

    def __repr__(self) -> str:
        names = [layer.activation.name for layer in self.layout.layers[1:-1]]
        parts = [str(list(self.sizes))]
        if names:
            parts.append(f"activation={names[0] if len(set(names)) == 1 else names!r}")
        parts.append(f"output={self.output!r}")
        if self.skips:
            parts.append(f"skips={list(self.skips)}")
        if self.mask is not None:
            parts.append(f"mask=<{self.n_weights} of {len(self.mask)}>")
        if self.fixed is not None:
            parts.append(f"fixed=<{np.count_nonzero(self.fixed)}>")
        return f"{type(self).__name__}({', '.join(parts)})"


def _outputs(network: Architecture, columns: Sequence[Array], matrices: list[Array]) -> Array:
    return network.likelihood.predict(Forward(network.layout, matrices, columns[0]).a[-1]).T


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    listed = list(sizes) if isinstance(sizes, Iterable) else []
    if len(listed) < 2 or not all(isinstance(n, Integral) and int(n) > 0 for n in listed):
        raise ValueError(
            f"sizes must be positive whole numbers: inputs, any hidden layers, outputs; not {sizes}"
        )
    return tuple(map(int, listed))


def _checked_skips(skips: Iterable[Any], last: int) -> tuple[tuple[int, int], ...]:
    allowed = {(source, to): (source, to) for to in range(last + 1) for source in range(to)}
    pairs = set()
    for skip in skips:
        if not isinstance(skip, Iterable) or (pair := allowed.get(tuple(skip))) is None:
            raise ValueError(f"a skip is a pair with 0 <= from < to <= {last}, not {skip}")
        pairs.add(pair)
    return tuple(sorted((source, to) for source, to in pairs if to > source + 1))
