"""Yes or no for each output, with the probability y = σ(a) and the cross-entropy as the error."""

from math import pi

from hessnet.arrays.namespace import Array, namespace
from hessnet.network.activations import logistic, softplus
from hessnet.network.likelihoods.base import DiagonalSlope, Likelihood, Slope


class OfClasses(Likelihood):
    """An uncertain logit shrinks by κ (5.189, 5.190), which draws a probability towards even."""

    of_classes = True

    def moderated(self, mean: Array, variance: Array) -> Array:
        return _kappa(variance) * mean

    def moderated_slopes(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        kappa = _kappa(variance)
        return kappa, -pi / 16 * kappa**3 * mean

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        targets, xp = super().checked_targets(targets, rows, outputs), namespace(targets)
        if rows and not 0 <= xp.min(targets) <= xp.max(targets) <= 1:
            raise ValueError(f"targets of a {self.inverse_link} output must lie between 0 and 1")
        return targets


def _kappa(variance: Array) -> Array:
    return (1 + pi / 8 * variance) ** -0.5


class Bernoulli(OfClasses):
    inverse_link, loss_formula = "sigmoid", "(−{t} × ln({y}) − (1 − {t}) × ln(1 − {y}))"

    def predict(self, a: Array) -> Array:
        return logistic(a)

    def slope(self, a: Array, weights: Array = None) -> Slope:
        slope = logistic(a) * logistic(-a)
        return DiagonalSlope(slope if weights is None else slope * weights)

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        return self.slope(a).times(seed * (1 - 2 * logistic(a)) * tangent)

    def error(self, a: Array, t: Array) -> Array:
        return t * softplus(-a) + (1 - t) * softplus(a)

    def delta(self, a: Array, t: Array) -> Array:
        """y − t, without cancelling where y is nearly 1."""
        return (1 - t) * logistic(a) - t * logistic(-a)


LIKELIHOOD = Bernoulli()
