"""What every likelihood provides: a loss, its derivatives, and the link to a prediction.

Arrays are (outputs, rows), and a tangent may have further axes in front. `a` holds the outputs'
pre-activations, y the outputs, and t the targets.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from hessnet.arrays.namespace import Array, cast, require_finite, require_shape


class Slope(Protocol):
    """A symmetric matrix M over the outputs, for each row."""

    def times(self, tangent: Array) -> Array: ...

    def root(self, basis: Array) -> Array:
        """Vectors b, one for each unit vector in `basis`, with Σ bbᵀ = M."""


@dataclass(slots=True)
class DiagonalSlope:
    """M = diag(d). None stands for the identity."""

    diagonal: Array

    def times(self, tangent: Array) -> Array:
        return tangent if self.diagonal is None else tangent * self.diagonal

    def root(self, basis: Array) -> Array:
        return basis if self.diagonal is None else basis * self.diagonal**0.5


class Likelihood(ABC):
    inverse_link: str
    """The name of the function from a to y; empty where y = a."""
    loss_formula: str
    """One output's error in {y} and {t}, as a trace prints it."""
    elementwise = True
    """Whether each output depends on its own pre-activation alone."""
    has_noise = False
    """Whether the error is a sum of squares, to be weighed by a noise precision β."""
    of_classes = False
    """Whether the outputs are probabilities of classes."""

    @abstractmethod
    def predict(self, a: Array) -> Array: ...

    @abstractmethod
    def slope(self, a: Array, weights: Array = None) -> Slope:
        """∂y/∂a, times each row's weight."""

    @abstractmethod
    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        """The second derivative of seedᵀy by a, times `tangent`."""

    @abstractmethod
    def error(self, a: Array, t: Array) -> Array:
        """Each output's share of each row's error E, which is `log_constant` − ln p(t | a)."""

    def delta(self, a: Array, t: Array) -> Array:
        """∂E/∂a. This and `curvature` are as written here for any canonical link (5.18)."""
        return self.predict(a) - t

    def curvature(self, a: Array, t: Array, weights: Array = None) -> Slope:
        """∂²E/∂a∂a, times each row's weight."""
        return self.slope(a, weights)

    def log_constant(self, targets: Array, weights: Array) -> float:
        """The part of ln p(targets) that depends on neither a nor β. `targets` is (N, K)."""
        return 0.0

    @abstractmethod
    def moderated(self, mean: Array, variance: Array) -> Array:
        """The a whose y is the expected target, if a has this mean and `pooled` variance."""

    @abstractmethod
    def moderated_slopes(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The derivatives of `moderated` by the mean and by the variance."""

    def centred(self, a: Array) -> Array:
        """Without any part of a that y does not depend on."""
        return a

    def pooled(self, variances: Array) -> Array:
        """From the variances of the `centred` a to those that `moderated` takes. It is linear."""
        return variances

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        if outputs == 1 and tuple(targets.shape) == (rows,):
            targets = targets[:, None]
        require_shape(targets, (rows, outputs), "targets")
        require_finite(targets, "targets")
        return targets

    def block_targets(self, targets: Array, a: Array) -> Array:
        """A block of checked targets, laid out like `a`."""
        return cast(targets.T, a)
