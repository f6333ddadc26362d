"""The error of a network on a data set, and its derivatives by the weights."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hessnet.arrays.devices import beside, checked_device, device_of, on_device
from hessnet.arrays.memory import require_memory
from hessnet.arrays.namespace import (
    Array,
    as_floats,
    cast,
    in_precision,
    namespace,
    require_finite,
    require_shape,
    to_host,
    zeros,
)
from hessnet.arrays.rows import Block, Rows, Terms
from hessnet.derivatives.curvature import Curvature
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import Record
from hessnet.derivatives.second_order import pulled_acceleration


class Loss:
    """E(w) = Σₙ rₙ Eₙ(w): summed over the rows, not averaged, and with no prior.

    Eₙ is the error of the network's `output`, such as ½‖y − t‖² or the cross-entropy. The row
    weights rₙ are (N,), or (N, K) for any output but a softmax. The data is not copied.

    With `device="cuda"`, or X as a PyTorch tensor, the data and the matrices stay on that device,
    and vectors come back where `w` is. With X as a Dask collection, the rows stay where they are.

    >>> net = Network([1, 1])
    >>> loss = Loss(net, [[1.0], [2.0]], [0.0, 0.0])
    >>> w = net.pack([([[1.0]], [0.0])])
    >>> loss.value(w), loss.gradient(w)
    (2.5, array([5., 3.]))
    >>> loss.hessian(w).dense()
    array([[5., 3.],
           [3., 2.]])
    """

    def __new__(cls, network: Any = None, X: Any = None, *_: Any, **__: Any) -> Loss:
        return super().__new__(next((own for own in cls.__subclasses__() if own.is_for(X)), cls))

    @staticmethod
    def is_for(X: Any) -> bool:
        """A subclass that says so is what `Loss(network, X, ...)` makes."""
        return False

    def __init__(
        self,
        network: Network,
        X: Any,
        targets: Any,
        sample_weight: Any = None,
        *,
        device: Any = None,
    ) -> None:
        X = network.checked_inputs(X)
        require_finite(X, "X")
        targets = network.likelihood.checked_targets(
            as_floats(targets, "targets"), len(X), network.sizes[-1]
        )
        columns = X, targets, _checked_weights(sample_weight, network, len(X))
        device = device_of(X) if device is None else checked_device(device)
        self._hold(network, *(on_device(column, device) for column in columns))

    @staticmethod
    def unchecked(network: Network, X: Array, targets: Array, sample_weight: Array) -> Loss:
        """From arrays as another `Loss` holds them."""
        loss = object.__new__(Loss)
        loss._hold(network, X, targets, sample_weight)
        return loss

    def _hold(self, network: Network, X: Array, targets: Array, sample_weight: Array) -> None:
        self.network, self.X, self.targets, self.sample_weight = network, X, targets, sample_weight
        self.rows, self.n_rows = Rows(X, targets, sample_weight), len(X)

    def value(self, w: Any) -> float:
        return float(self.by_output(w).sum())

    def by_output(self, w: Any) -> Array:
        """Each output's share of the value, shaped (K,)."""
        weights = self.network.pass_weights(w, self.X)
        return beside(self.network.prepared(_error, 1).sum(self.rows, [weights])["E"][:, 0], w)

    def gradient(self, w: Any) -> Array:
        """∂E/∂w by backpropagation (5.53, 5.56)."""
        return self._by_weights(_gradient, w)[0]

    def value_and_gradient(self, w: Any) -> tuple[float, Array]:
        """Both from one forward pass."""
        gradient, value = self._by_weights(_error_and_gradient, w)
        return value, gradient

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
            return Record(network, matrices, block.columns).backward().by_weights().T

        return self.rows.map(gradients, network.per_weight_cost(1), shape, matrices[1])

    def hessian(self, w: Any) -> Curvature:
        """The exact Hessian at `w`. Nothing is computed until it is used."""
        return Curvature(self.network, self.rows, w, exact=True)

    def gauss_newton(self, w: Any) -> Curvature:
        """Σₙ JᵀMJ at `w` (5.84, 5.85), with J = ∂a/∂w of the outputs and M = ∂²E/∂a∂a."""
        return Curvature(self.network, self.rows, w, exact=False)

    def acceleration(self, w: Any, v: Any) -> Array:
        """Σₙ JᵀM ∂²a/∂s² along w + s v: what bends a Gauss-Newton step into a geodesic."""
        network, weights = self.network, self.network.pass_weights(w, self.X)
        if len(network.sizes) == 2:
            return beside(zeros((network.n_weights,), weights), w)
        vectors = [weights, network.layout.unmasked(cast(network.checked_weights(v), weights))]
        return beside(network.prepared(pulled_acceleration, 6).by_weights(self.rows, vectors)[0], w)

    def on_rows(self, rows: Any) -> Loss:
        """The loss on some of the rows, chosen as NumPy indexes them."""
        return self._with(*(c if c is None else c[rows] for c in self.rows.columns))

    def scaled(self, factor: np.ndarray) -> Loss:
        """With the weights times one factor, or one for each output."""
        weights = self.sample_weight
        weights = 1 + zeros((self.n_rows, 1), self.X) if weights is None else weights
        return self._with(self.X, self.targets, weights * beside(factor, weights))

    def sampled(self, count: int, seed: int) -> Loss:
        """An estimate of this loss from `count` random rows. With few more than that, itself."""
        if self.n_rows <= 1.5 * count:
            return self
        rows = np.sort(np.random.default_rng(seed).choice(self.n_rows, count, replace=False))
        return self.on_rows(rows).scaled(np.array([self.n_rows / count]))

    def counts(self) -> np.ndarray:
        """For each output, how many rows the weights stand for."""
        counts = self.n_rows if self.sample_weight is None else to_host(self.sample_weight.sum(0))
        return np.broadcast_to(counts, self.network.sizes[-1]).astype(float)

    def total(self, term: Callable[[Loss], Any]) -> Any:
        """`term`, which must be a sum over rows, for a loss that may be held in parts."""
        return term(self)

    def for_network(self, network: Network) -> Loss:
        """The same rows under another network with the same inputs and outputs."""
        mine, theirs = ((n.sizes[0], n.sizes[-1], n.output) for n in (self.network, network))
        if mine != theirs:
            raise ValueError(f"{network} has other inputs or outputs than {self.network}")
        other = copy.copy(self)
        other.network = network
        return other

    def in_float32(self) -> Loss:
        return self._with(*(in_precision(c, "float32") for c in self.rows.columns))

    def split(self, fraction: float, *, seed: int = 0) -> tuple[Loss, Loss]:
        """The loss on the rest of the rows, and on a random `fraction` of them."""
        order = np.random.default_rng(seed).permutation(len(self.X))
        count = round(fraction * len(order))
        if not 0 < count < len(order):
            raise ValueError(f"a fraction of {fraction} of {len(order)} rows leaves one side empty")
        return self.on_rows(np.sort(order[count:])), self.on_rows(np.sort(order[:count]))

    def _with(self, X: Array, targets: Array, sample_weight: Array | None) -> Loss:
        return Loss.unchecked(self.network, X, targets, sample_weight)

    def _by_weights(self, function: Callable[..., Terms], w: Any) -> tuple[Array, float]:
        weights = self.network.pass_weights(w, self.X)
        gradient, value = self.network.prepared(function, 3).by_weights(self.rows, [weights])
        return beside(gradient, w), value


def _error(network: Network, columns: Sequence[Array], matrices: list[Array]) -> Terms:
    return [("E", Record(network, matrices, columns).error())]


def _gradient(network: Network, columns: Sequence[Array], matrices: list[Array]) -> Terms:
    return Record(network, matrices, columns).backward().summed_by_weights().items()


def _error_and_gradient(network: Network, columns: Sequence[Array], matrices: list[Array]) -> Terms:
    record = Record(network, matrices, columns)
    return [("E", record.error()), *record.backward().summed_by_weights().items()]


def _checked_weights(sample_weight: Any, network: Network, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    per_output = weights.ndim > 1 and weights.shape[1] != 1 and network.likelihood.elementwise
    if tuple(weights.shape) != (rows, 1):
        require_shape(
            weights, (rows, network.sizes[-1]) if per_output else (rows,), "sample_weight"
        )
    require_finite(weights, "sample_weight")
    if rows and namespace(weights).min(weights) < 0:
        raise ValueError("sample_weight must not be negative")
    return weights if weights.ndim == 2 else weights[:, None]
