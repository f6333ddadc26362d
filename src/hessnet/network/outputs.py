"""Output functions, each with the error that it is matched to.

For all three, ∂E/∂a = y − t, and ∂²E/∂a∂a is the output's own slope M = ∂y/∂a.
Arrays here are (outputs, rows); a tangent may have further axes in front.
"""

from dataclasses import dataclass
from typing import Any

from hessnet.arrays.namespace import (
    Array,
    cast,
    identity,
    namespace,
    require_finite,
    require_shape,
)
from hessnet.network.activations import logistic, softplus


@dataclass(slots=True)
class DiagonalSlope:
    """M = diag(d) for each row. None stands for the identity."""

    diagonal: Array

    def times(self, tangent: Array) -> Array:
        return tangent if self.diagonal is None else tangent * self.diagonal

    def root(self, basis: Array) -> Array:
        """Vectors b, one for each unit vector in `basis`, with Σ bbᵀ = M."""
        return basis if self.diagonal is None else basis * self.diagonal**0.5


@dataclass(slots=True)
class SoftmaxSlope:
    """M = r (diag(y) − yyᵀ) for each row, with r its weight."""

    y: Array
    weighted: Array
    rest: Array

    def times(self, tangent: Array) -> Array:
        return self.weighted * self.centred(tangent)

    def centred(self, tangent: Array) -> Array:
        """v − yᵀv, without cancelling where one class has nearly all the probability."""
        return tangent * self.rest - _others(self.y * tangent)

    def root(self, basis: Array) -> Array:
        return self.weighted[:, None, :] ** 0.5 * (basis * self.rest - (1 - basis) * self.y)


Slope = DiagonalSlope | SoftmaxSlope


class Output:
    name: str
    elementwise = True
    """Whether each output depends on its own pre-activation alone."""

    def predict(self, a: Array) -> Array:
        raise NotImplementedError

    def error(self, a: Array, t: Array) -> Array:
        """Each output's share of each row's error."""
        raise NotImplementedError

    def delta(self, a: Array, t: Array) -> Array:
        """∂E/∂a."""
        raise NotImplementedError

    def slope(self, a: Array, weights: Array = None) -> Slope:
        raise NotImplementedError

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        """The second derivative of seedᵀy by a, times `tangent`."""
        raise NotImplementedError

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        if outputs == 1 and tuple(targets.shape) == (rows,):
            targets = targets[:, None]
        require_shape(targets, (rows, outputs), "targets")
        require_finite(targets, "targets")
        return targets

    def block_targets(self, targets: Array, a: Array) -> Array:
        """A block of checked targets, laid out like `a`."""
        return cast(targets.T, a)


class Linear(Output):
    """y = a, with ½ (y − t)²."""

    name = "linear"

    def predict(self, a: Array) -> Array:
        return a

    def error(self, a: Array, t: Array) -> Array:
        residual = a - t
        return 0.5 * residual * residual

    def delta(self, a: Array, t: Array) -> Array:
        return a - t

    def slope(self, a: Array, weights: Array = None) -> Slope:
        return DiagonalSlope(weights)

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        return 0 * tangent


class Logistic(Output):
    """y = σ(a), with the cross-entropy of each output."""

    name = "sigmoid"

    def predict(self, a: Array) -> Array:
        return logistic(a)

    def error(self, a: Array, t: Array) -> Array:
        return t * softplus(-a) + (1 - t) * softplus(a)

    def delta(self, a: Array, t: Array) -> Array:
        return (1 - t) * logistic(a) - t * logistic(-a)

    def slope(self, a: Array, weights: Array = None) -> Slope:
        slope = logistic(a) * logistic(-a)
        return DiagonalSlope(slope if weights is None else slope * weights)

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        return self.slope(a).times(seed * (1 - 2 * logistic(a)) * tangent)

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        return _probabilities(super().checked_targets(targets, rows, outputs), self.name)


class Softmax(Output):
    """y = exp(a) / Σ exp(a), with the cross-entropy of the classes."""

    name = "softmax"
    elementwise = False

    def predict(self, a: Array) -> Array:
        xp = namespace(a)
        e = xp.exp(a - xp.max(a, axis=0))
        return e / xp.sum(e, axis=0)

    def error(self, a: Array, t: Array) -> Array:
        xp = namespace(a)
        below = xp.max(a, axis=0) - a
        # The sum less its largest term, 1, which would swamp the rest.
        rest = xp.min(_others(xp.exp(-below)), axis=0)
        return t * (below + xp.log1p(rest))

    def delta(self, a: Array, t: Array) -> Array:
        y = self.predict(a)
        return y * (1 - t) - t * _others(y)

    def slope(self, a: Array, weights: Array = None) -> SoftmaxSlope:
        y = self.predict(a)
        return SoftmaxSlope(y, y if weights is None else y * weights, _others(y))

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        slope = self.slope(a)
        return slope.times(slope.centred(seed) * slope.centred(tangent))

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        xp = namespace(targets)
        if tuple(targets.shape) in ((rows,), (rows, 1)):
            labels = super().checked_targets(targets, rows, 1)
            if xp.any((labels < 0) | (labels >= outputs) | (labels != xp.round(labels))):
                raise ValueError(f"softmax labels must be whole numbers from 0 to {outputs - 1}")
            return labels
        targets = _probabilities(super().checked_targets(targets, rows, outputs), self.name)
        if xp.any(xp.abs(targets.sum(1) - 1) > 1e-5):
            raise ValueError("each row of softmax targets must sum to 1")
        return targets

    def block_targets(self, targets: Array, a: Array) -> Array:
        if targets.shape[1] > 1:
            return cast(targets.T, a)
        classes = namespace(a).arange(a.shape[0], dtype=targets.dtype, device=a.device)
        return cast(classes[:, None] == targets.T, a)


OUTPUTS = {output.name: output for output in (Linear(), Logistic(), Softmax())}


def output_named(name: Any) -> Output:
    if not isinstance(name, str) or name not in OUTPUTS:
        raise ValueError(f"unknown output {name!r}: use one of {', '.join(OUTPUTS)}")
    return OUTPUTS[name]


def _others(values: Array) -> Array:
    """For each class, the sum over all other classes. Total minus own would cancel."""
    return (1 - identity(values.shape[-2], values)) @ values


def _probabilities(targets: Array, output: str) -> Array:
    xp = namespace(targets)
    if targets.shape[0] and not 0 <= xp.min(targets) <= xp.max(targets) <= 1:
        raise ValueError(f"targets of a {output} output must lie between 0 and 1")
    return targets
