"""The error of a network on a data set, and its derivatives by the weights."""

from typing import Any

from hessnet.arrays.memory import require_memory
from hessnet.arrays.namespace import Array, as_floats, namespace, require_finite, require_shape
from hessnet.arrays.rows import Block, Parts, Rows
from hessnet.derivatives.curvature import Curvature
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import Record


class Loss:
    """E(w) = Σₙ rₙ Eₙ(w): summed over the rows, not averaged, and with no prior.

    Eₙ is ½‖y − t‖² for a linear output, and the cross-entropy for a sigmoid or softmax. The row
    weights rₙ are (N,), or (N, K) for a linear or sigmoid output. The data is not copied.

    >>> net = Network([1, 1])
    >>> loss = Loss(net, [[1.0], [2.0]], [0.0, 0.0])
    >>> w = net.pack([([[1.0]], [0.0])])
    >>> loss.value(w), loss.gradient(w)
    (2.5, array([5., 3.]))
    >>> loss.hessian(w).dense()
    array([[5., 3.],
           [3., 2.]])
    """

    def __init__(self, network: Network, X: Any, targets: Any, sample_weight: Any = None) -> None:
        self.network = network
        self.X = network.checked_inputs(X)
        require_finite(self.X, "X")
        self.targets = network.output_function.checked_targets(
            as_floats(targets, "targets"), len(self.X), network.sizes[-1]
        )
        self.sample_weight = _checked_weights(sample_weight, network, len(self.X))
        self.rows = Rows(self.X, self.targets, self.sample_weight)

    def value(self, w: Any) -> float:
        network, matrices = self.network, self.network.matrices(w, self.X)

        def terms(block: Block) -> Parts:
            return [("E", Record(network, matrices, block).error())]

        return float(self.rows.sum(terms, network.cost(passes=1))["E"])

    def gradient(self, w: Any) -> Array:
        """∂E/∂w by backpropagation (5.53, 5.56)."""
        return self.network.layout.vector(self._first_order(w, with_value=False))

    def value_and_gradient(self, w: Any) -> tuple[float, Array]:
        """Both from one forward pass."""
        sums = self._first_order(w, with_value=True)
        return float(sums["E"]), self.network.layout.vector(sums)

    def row_gradients(self, w: Any) -> Array:
        """The gradient of each row's weighted error, shaped (N, W)."""
        network, matrices = self.network, self.network.matrices(w, self.X)
        shape = (network.n_weights,)
        require_memory(
            len(self.X) * shape[0] * matrices[1].itemsize,
            f"An array of {len(self.X):,} × {shape[0]:,} gradients",
            "Take the rows a part at a time.",
        )

        def gradients(block: Block) -> Array:
            return Record(network, matrices, block).backward().by_weights().T

        return self.rows.map(gradients, network.per_weight_cost(1), shape, matrices[1])

    def hessian(self, w: Any) -> Curvature:
        """The exact Hessian at `w`. Nothing is computed until it is used."""
        return Curvature(self.network, self.rows, w, exact=True)

    def gauss_newton(self, w: Any) -> Curvature:
        """Σₙ JᵀMJ at `w` (5.84, 5.85), with J = ∂a/∂w of the outputs and M = ∂²E/∂a∂a."""
        return Curvature(self.network, self.rows, w, exact=False)

    def _first_order(self, w: Any, *, with_value: bool) -> dict[Any, Array]:
        network, matrices = self.network, self.network.matrices(w, self.X)

        def terms(block: Block) -> Parts:
            record = Record(network, matrices, block)
            sums = record.backward().summed_by_weights().items()
            return [*sums, ("E", record.error())] if with_value else sums

        return self.rows.sum(terms, network.cost(passes=3))


def _checked_weights(sample_weight: Any, network: Network, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    per_output = weights.ndim > 1 and weights.shape[1] != 1 and network.output_function.elementwise
    if tuple(weights.shape) != (rows, 1):
        require_shape(weights, (rows, network.sizes[-1]) if per_output else (rows,), "sample_weight")
    require_finite(weights, "sample_weight")
    if rows and namespace(weights).min(weights) < 0:
        raise ValueError("sample_weight must not be negative")
    return weights if weights.ndim == 2 else weights[:, None]
