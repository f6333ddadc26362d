"""Activations whose values stay within bounds."""

import numpy as np

from hessnet.arrays.namespace import Array, has_any, namespace
from hessnet.network.activations.base import Activation


class Tanh(Activation):
    name = "tanh"

    def value(self, a: Array) -> Array:
        return namespace(a).tanh(a)

    def slope(self, a: Array, z: Array) -> Array:
        return _mend_tails(1 - z * z, a, rate=2)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return -2 * z * slope


class Sigmoid(Activation):
    name = "sigmoid"

    def value(self, a: Array) -> Array:
        return logistic(a)

    def slope(self, a: Array, z: Array) -> Array:
        return _mend_tails((1 - z) * z, a, rate=1)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return (1 - 2 * z) * slope


class Sine(Activation):
    """As a first layer it learns frequencies, which suits wiggly functions."""

    name = "sine"

    def value(self, a: Array) -> Array:
        return namespace(a).sin(a)

    def slope(self, a: Array, z: Array) -> Array:
        return namespace(a).cos(a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return -z


def logistic(a: Array) -> Array:
    if hasattr(a, "sigmoid"):  # PyTorch and the compiler do it in one step
        return a.sigmoid()
    with np.errstate(over="ignore"):  # 1 / inf is the right limit
        return 1 / (1 + namespace(a).exp(-a))


def _mend_tails(slope: Array, a: Array, rate: int) -> Array:
    """Where the quick slope has cancelled, put rate² e / (1 + e)² with e = exp(−rate |a|)."""
    cancelled = slope < (1e-5 if a.itemsize == 8 else 1e-3)
    if not has_any(cancelled):
        return slope
    xp = namespace(a)
    e = xp.exp(-rate * xp.abs(a))
    return xp.where(cancelled, rate * rate * e / ((1 + e) * (1 + e)), slope)
