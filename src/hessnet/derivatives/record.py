"""The forward and backward record of one block of rows, from which every curvature is read."""

from collections.abc import Mapping, Sequence

from hessnet.arrays.namespace import Array, cast, identity
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.r_operator import Tangent, bends, tangent_backward
from hessnet.network.architecture import Architecture
from hessnet.network.forward import Forward
from hessnet.network.likelihoods.base import Slope


class Record:
    """A block holds inputs, targets and row weights (or None)."""

    __slots__ = ("forward", "likelihood", "targets", "weights")

    def __init__(
        self, network: Architecture, matrices: list[Array], columns: Sequence[Array]
    ) -> None:
        X, targets, weights = columns
        self.likelihood = network.likelihood
        self.forward = Forward(network.layout, matrices, X)
        self.targets = self.likelihood.block_targets(targets, self.forward.a[-1])
        self.weights = None if weights is None else cast(weights.T, self.targets)

    def error(self) -> Array:
        """Each output's share, summed over the rows."""
        errors = self._weighted(self.likelihood.error(self.forward.a[-1], self.targets))
        return errors @ self.forward.ones.T

    def delta(self) -> Array:
        return self._weighted(self.likelihood.delta(self.forward.a[-1], self.targets))

    def curvature(self) -> Slope:
        """∂²E/∂a∂a of the outputs."""
        return self.likelihood.curvature(self.forward.a[-1], self.targets, self.weights)

    def backward(self) -> Backward:
        return Backward(self.forward, self.delta())

    def _weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights


class CurvatureRecord:
    """Λ: the output block `slope`, and for the exact Hessian the hidden units' `bends` too.

    Gauss-Newton is the same calculation with no bends and no `backward` pass of the error.
    """

    __slots__ = ("backward", "bends", "forward", "slope")

    def __init__(self, record: Record, *, exact: bool) -> None:
        self.forward = record.forward
        self.slope = record.curvature()
        self.backward = record.backward() if exact else None
        self.bends = {} if self.backward is None else bends(self.backward)

    def respond(self, tangent: Tangent, into_z: Mapping[int, Array] = {}) -> Backward:
        """R{δ} for a tangent of the forward pass."""
        seed = self.slope.times(tangent.a[len(self.forward.a) - 1])
        return tangent_backward(self.forward, tangent, seed, self.bends, into_z)

    def from_outputs(self, moved: Array) -> Backward:
        """The backward pass of M times a change of the outputs' a."""
        return Backward(self.forward, self.slope.times(moved))

    def root_backward(self) -> Backward:
        """A pass per output, whose outer products add up to the Gauss-Newton matrix."""
        return Backward(self.forward, self.slope.root(output_basis(self.forward)))


def output_basis(forward: Forward) -> Array:
    """A seed per output, shared by all rows: (K, K, 1)."""
    a = forward.a[-1]
    return identity(a.shape[0], a)[:, :, None]
