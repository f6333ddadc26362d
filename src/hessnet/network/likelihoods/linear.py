"""Gaussian noise around y = a, with the error ½ (y − t)²."""

from hessnet.arrays.namespace import Array
from hessnet.network.likelihoods.base import DiagonalSlope, Likelihood, Slope


class Gaussian(Likelihood):
    inverse_link, loss_formula = "", "½({y} − {t})²"
    has_noise = True

    def predict(self, a: Array) -> Array:
        return a

    def slope(self, a: Array, weights: Array = None) -> Slope:
        return DiagonalSlope(weights)

    def bend(self, a: Array, seed: Array, tangent: Array) -> Array:
        return 0 * tangent

    def error(self, a: Array, t: Array) -> Array:
        residual = a - t
        return 0.5 * residual * residual

    def moderated(self, mean: Array, variance: Array) -> Array:
        return mean

    def moderated_slopes(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return 1.0, 0.0


LIKELIHOOD = Gaussian()
