"""One of several classes, with y = exp(a) / Σ exp(a) and the cross-entropy as the error."""

from dataclasses import dataclass

from hessnet.arrays.namespace import Array, cast, identity, namespace
from hessnet.network.likelihoods.base import Likelihood
from hessnet.network.likelihoods.sigmoid import OfClasses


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


class Multinomial(OfClasses):
    inverse_link, loss_formula = "softmax", "(−{t} × ln({y}))"
    elementwise = False

    def predict(self, a: Array) -> Array:
        xp = namespace(a)
        e = xp.exp(a - xp.max(a, axis=0))
        return e / xp.sum(e, axis=0)

    def slope(self, a: Array, weights: Array = None) -> SoftmaxSlope:
        y = self.predict(a)
        return SoftmaxSlope(y, y if weights is None else y * weights, _others(y))

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        slope = self.slope(a)
        return slope.times(slope.centred(seed) * slope.centred(tangent))

    def error(self, a: Array, t: Array) -> Array:
        xp = namespace(a)
        below = xp.max(a, axis=0) - a
        # The sum less its largest term, 1, which would swamp the rest.
        rest = xp.min(_others(xp.exp(-below)), axis=0)
        return t * (below + xp.log1p(rest))

    def delta(self, a: Array, t: Array) -> Array:
        y = self.predict(a)
        return y * (1 - t) - t * _others(y)

    def centred(self, a: Array) -> Array:
        """Only the differences between the logits matter."""
        return a - a.sum(-2, keepdims=True) / a.shape[-2]

    def pooled(self, variances: Array) -> Array:
        """The mean variance of the difference between two classes."""
        return variances.sum(-2, keepdims=True) * (2 / (variances.shape[-2] - 1))

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        xp = namespace(targets)
        if tuple(targets.shape) in ((rows,), (rows, 1)):
            labels = Likelihood.checked_targets(self, targets, rows, 1)
            if xp.any((labels < 0) | (labels >= outputs) | (labels != xp.round(labels))):
                raise ValueError(f"softmax labels must be whole numbers from 0 to {outputs - 1}")
            return labels
        targets = super().checked_targets(targets, rows, outputs)
        if xp.any(xp.abs(targets.sum(1) - 1) > 1e-5):
            raise ValueError("each row of softmax targets must sum to 1")
        return targets

    def block_targets(self, targets: Array, a: Array) -> Array:
        if targets.shape[1] > 1:
            return cast(targets.T, a)
        classes = namespace(a).arange(a.shape[0], dtype=targets.dtype, device=a.device)
        return cast(classes[:, None] == targets.T, a)


def _others(values: Array) -> Array:
    """For each class, the sum over all other classes. Total minus own would cancel."""
    return (1 - identity(values.shape[-2], values)) @ values


LIKELIHOOD = Multinomial()
