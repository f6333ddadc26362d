"""A network with the derivatives of its outputs (5.3.4)."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal

from hessnet.arrays.memory import require_memory
from hessnet.arrays.namespace import Array, as_floats, cast, namespace, require_shape
from hessnet.arrays.rows import Block, Cost, Rows, Terms
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.r_operator import along_units, bends, tangent_backward
from hessnet.derivatives.record import output_basis
from hessnet.network.architecture import Architecture
from hessnet.network.forward import Forward

Mode = Literal["auto", "backward", "forward"]
_ALL = slice(None)


class Network(Architecture):
    """A feed-forward network. It is immutable and holds no weights.

    `sizes` counts the inputs, the units of each hidden layer, and the outputs.
    `activation` is "tanh", "sigmoid", "relu", "leaky_relu", "elu", "softplus", "silu", "gelu",
    "gelu_tanh", "sine", "identity" or three functions (h, h′, h″): one for all hidden layers, or a
    list with one each. Three take a setting: "leaky_relu(0.2)", "elu(0.5)", "softplus(2)".
    `output` is "linear", "sigmoid", "softmax" or "poisson".
    `skips` are pairs (from, to) of layer numbers, the inputs being layer 0. A layer with several
    sources has one matrix, with its columns in ascending order of source.
    `mask` is True for each connection that exists, in the unmasked network's `pack` order.
    `fixed`, in the same order, gives constant values to connections that the mask leaves out.

    >>> net = Network([2, 1, 1], activation="relu")
    >>> w = net.pack([([[1.0, 2.0]], [0.0]), ([[3.0]], [1.0])])
    >>> net.predict(w, [[1.0, 1.0]]), net.jacobian(w, [[1.0, 1.0]])
    (array([[10.]]), array([[[3., 6.]]]))
    """

    def jacobian(self, w: Any, X: Any, *, mode: Mode = "auto") -> Array:
        """∂y/∂x, shaped (N, K, D): by a backward pass per output or a forward pass per input."""
        D, K = self.sizes[0], self.sizes[-1]
        if mode not in ("auto", "backward", "forward"):
            raise ValueError(f"mode must be 'auto', 'backward' or 'forward', not {mode!r}")
        backward = mode == "backward" or (mode == "auto" and K <= D)
        function, seeds = (_backward_jacobian, K) if backward else (_forward_jacobian, D)
        X, weights = self._checked_for_rows(w, X, (K, D))
        return self.prepared(function, 1 + seeds).map(Rows(X), [weights], (K, D))

    def weight_jacobian(self, w: Any, X: Any) -> Array:
        """∂y/∂w, shaped (N, K, W)."""
        K = self.sizes[-1]

        def term(forward: Forward) -> Array:
            return _rows_first(_backward_from(self, forward, output_basis(forward)).by_weights())

        return self._by_row(w, X, term, self.per_weight_cost(K), (K, self.n_weights))

    def input_hessian(self, w: Any, X: Any, *, output: int = 0) -> Array:
        """∂²y/∂x∂x of one output, counted from 0, shaped (N, D, D)."""
        D, K = self.sizes[0], self.sizes[-1]
        if not isinstance(output, Integral) or not 0 <= output < K:
            raise ValueError(f"output must be a whole number from 0 to {K - 1}, not {output!r}")

        def term(forward: Forward) -> Array:
            chosen, inputs = output_basis(forward)[output], self.layout.layers[0]
            tangent = along_units(forward, inputs, _ALL)
            seed = self.likelihood.bend(forward.a[-1], chosen, tangent.a[len(forward.a) - 1])
            hidden_bends = bends(_backward_from(self, forward, chosen))
            return _rows_first(tangent_backward(forward, tangent, seed, hidden_bends).pull(inputs))

        return self._by_row(w, X, term, self.cost(sweeps=2 + 2 * D), (D, D))

    def vjp(self, w: Any, X: Any, cotangent: Any) -> tuple[Array, Array]:
        """Carry `cotangent`, some ∂E/∂y shaped (N, K), back through the network (5.71).

        Returns ∂E/∂w, summed over the rows, and ∂E/∂X, shaped (N, D): the cotangent for the
        module that feeds this one.
        """
        X, cotangent = self.checked_inputs(X), as_floats(cotangent, "cotangent")
        require_shape(cotangent, (len(X), self.sizes[-1]), "cotangent")
        matrices = self.matrices(w, X)
        by_inputs = namespace(X).empty(X.shape, dtype=matrices[1].dtype, device=X.device)

        def terms(block: Block) -> Terms:
            inputs, seed, result = block.columns
            forward = Forward(self.layout, matrices, inputs)
            backward = _backward_from(self, forward, cast(seed.T, result))
            result[...] = backward.pull(self.layout.layers[0]).T
            return backward.summed_by_weights().items()

        sums = Rows(X, cotangent, by_inputs).sum(terms, self.cost(sweeps=3))
        return self.layout.vector(sums), by_inputs

    def output_covariance(self, w: Any, X: Any, covariance: Any) -> Array:
        """J Σ Jᵀ, shaped (N, K, K): small errors of the inputs, carried to the outputs (5.72).

        Σ is the inputs' `covariance`: (D, D) for all rows, or (N, D, D).
        """
        X, covariance = self.checked_inputs(X), as_floats(covariance, "covariance")
        (N, D), K = X.shape, self.sizes[-1]
        require_shape(covariance, (N, D, D) if covariance.ndim > 2 else (D, D), "covariance")
        matrices = self.matrices(w, X)

        def term(block: Block) -> Array:
            J = _backward_jacobian(self, block.columns, matrices)
            return J @ cast(block.columns[1], J) @ J.mT

        rows = Rows(X, namespace(X).broadcast_to(covariance, (N, D, D)))
        return rows.map(term, self.cost(sweeps=1 + K), (K, K), matrices[1])

    def per_weight_cost(self, seeds: int) -> Cost:
        """Per row, of a derivative by every weight for each of so many seeds."""
        return Cost((seeds + 1) * self.n_weights, seeds * self.layout.full_size, least_rows=16)

    def _checked_for_rows(self, w: Any, X: Any, shape: tuple[int, int]) -> tuple[Array, Array]:
        X = self.checked_inputs(X)
        weights = self.pass_weights(w, X)
        require_memory(
            len(X) * shape[0] * shape[1] * weights.itemsize,
            "An array of derivatives for all these rows",
            "Take the rows a part at a time, or use vjp for products with it.",
        )
        return X, weights

    def _by_row(
        self, w: Any, X: Any, term: Callable[[Forward], Array], cost: Cost, shape: tuple[int, int]
    ) -> Array:
        X, weights = self._checked_for_rows(w, X, shape)
        matrices = self.layout.split(weights)

        def of_block(block: Block) -> Array:
            return term(Forward(self.layout, matrices, block.columns[0]))

        return Rows(X).map(of_block, cost, shape, weights)


def _backward_from(network: Network, forward: Forward, by_outputs: Array) -> Backward:
    """The backward pass for ∂E/∂y, which the output function turns into ∂E/∂a (5.75, 5.76)."""
    return Backward(forward, network.likelihood.slope(forward.a[-1]).times(by_outputs))


def _backward_jacobian(network: Network, columns: Sequence[Array], matrices: list[Array]) -> Array:
    forward = Forward(network.layout, matrices, columns[0])
    backward = _backward_from(network, forward, output_basis(forward))
    return _rows_first(backward.pull(network.layout.layers[0]))


def _forward_jacobian(network: Network, columns: Sequence[Array], matrices: list[Array]) -> Array:
    forward = Forward(network.layout, matrices, columns[0])
    moved = along_units(forward, network.layout.layers[0], _ALL).a[len(forward.a) - 1]
    return _rows_first(network.likelihood.slope(forward.a[-1]).times(moved)).mT


def _rows_first(stack: Array) -> Array:
    return namespace(stack).permute_dims(stack, (2, 0, 1))
