"""Counts with the mean y = exp(a). The error is half the deviance, and so 0 where y = t."""

import numpy as np
from scipy.special import gammaln, xlogy

from hessnet.arrays.namespace import Array, namespace, to_host
from hessnet.network.likelihoods.base import DiagonalSlope, Likelihood, Slope


class Poisson(Likelihood):
    inverse_link, loss_formula = "exp", "({y} − {t} − {t} × ln({y}) + xlnx({t}))"

    def predict(self, a: Array) -> Array:
        return namespace(a).exp(a)

    def slope(self, a: Array, weights: Array = None) -> Slope:
        return DiagonalSlope(self.predict(a) if weights is None else self.predict(a) * weights)

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        return self.predict(a) * seed * tangent

    def error(self, a: Array, t: Array) -> Array:
        return self.predict(a) - t + t * (namespace(a).log(t + 1e-30) - a)  # 0 ln 0 is 0

    def log_constant(self, targets: Array, weights: Array) -> float:
        t = to_host(targets).astype(float)
        each = xlogy(t, t) - t - gammaln(t + 1)
        return float(np.sum(each if weights is None else each * to_host(weights)))

    def moderated(self, mean: Array, variance: Array) -> Array:
        """The log of the mean of a log-normal rate."""
        return mean + variance / 2

    def moderated_slopes(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return 1.0, 0.5

    def checked_targets(self, targets: Array, rows: int, outputs: int) -> Array:
        if ((targets := super().checked_targets(targets, rows, outputs)) < 0).any():
            raise ValueError("targets of a poisson output must not be negative")
        return targets


LIKELIHOOD = Poisson()
