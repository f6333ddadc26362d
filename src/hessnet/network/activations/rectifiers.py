"""ReLU and its relatives, which all follow a itself far to the right."""

import math

from hessnet.arrays.namespace import Array, cast, erfc, namespace, zeros
from hessnet.network.activations.base import Activation, Tunable
from hessnet.network.activations.bounded import logistic

_GATE_REACH = 40.0  # beyond it a GELU's gate is exactly 0 or 1, and powers of a could overflow


class Relu(Activation):
    """The slope at the corner is 0."""

    name = "relu"
    bends, has_corner = False, True

    def value(self, a: Array) -> Array:
        return _positive_part(a)

    def slope(self, a: Array, z: Array) -> Array:
        return cast(a > 0, a)


class _TwoPieces(Tunable):
    """It is a itself on the right, and comes to 0 from the left with the setting as its slope."""

    def __init__(self, setting: float | None = None) -> None:
        super().__init__(setting)
        self.has_corner = self.setting != 1


class LeakyRelu(_TwoPieces):
    """The setting is the slope on the left, and at the corner."""

    stem, usual = "leaky_relu", 0.01
    bends = False

    def value(self, a: Array) -> Array:
        return _positive_part(a) - self.setting * _positive_part(-a)

    def slope(self, a: Array, z: Array) -> Array:
        right = cast(a > 0, a)
        return right + self.setting * (1 - right)


class Elu(_TwoPieces):
    """α (exp(a) − 1) on the left, for the setting α. At 0, h′ = α and h″ = 0, as in PyTorch."""

    stem, usual = "elu", 1.0

    def value(self, a: Array) -> Array:
        return _positive_part(a) + self.setting * namespace(a).expm1(-_positive_part(-a))

    def slope(self, a: Array, z: Array) -> Array:
        right = cast(a > 0, a)
        # Not z + α, which cancels in the tail.
        return right + self.setting * (1 - right) * namespace(a).exp(-_positive_part(-a))

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return cast(a < 0, a) * slope


class Softplus(Tunable):
    """ln(1 + exp(β a)) / β, for the setting β."""

    stem, usual = "softplus", 1.0

    def __init__(self, setting: float | None = None) -> None:
        if setting == 0:
            raise ValueError("a softplus divides by its β, which therefore cannot be 0")
        super().__init__(setting)

    def value(self, a: Array) -> Array:
        return _times(1 / self.setting, softplus(_times(self.setting, a)))

    def slope(self, a: Array, z: Array) -> Array:
        return logistic(_times(self.setting, a))

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return namespace(a).exp(-self.setting * z) * _times(self.setting, slope)


class Silu(Activation):
    """a σ(a): a smooth ReLU, which trains well in minibatches."""

    name = "silu"

    def value(self, a: Array) -> Array:
        return a * logistic(a)

    def slope(self, a: Array, z: Array) -> Array:
        return logistic(a) * (1 + (a - z))

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        up, down = logistic(a), logistic(-a)
        return up * down * (2 + a * (down - up))


class Gelu(Activation):
    """a Φ(a), where Φ is the normal distribution function and φ its density."""

    name = "gelu"

    def value(self, a: Array) -> Array:
        return a * _normal_below(a)

    def slope(self, a: Array, z: Array) -> Array:
        a = a.clip(-_GATE_REACH, _GATE_REACH)
        return _normal_below(a) + a * _normal_density(a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        a = a.clip(-_GATE_REACH, _GATE_REACH)
        return (2 - a * a) * _normal_density(a)


class TanhGelu(Activation):
    """½ a (1 + tanh(v / 2)) for a cubic v(a), written as a σ(v), which does not cancel."""

    name = "gelu_tanh"
    _LINEAR = math.sqrt(8 / math.pi)
    _CUBIC = 0.044715 * _LINEAR

    def value(self, a: Array) -> Array:
        return a * logistic(self._cubic(a)[1])

    def slope(self, a: Array, z: Array) -> Array:
        a, v, rate = self._cubic(a)
        return logistic(v) * (1 + a * rate * logistic(-v))

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        a, v, rate = self._cubic(a)
        up, down = logistic(v), logistic(-v)
        return up * down * (2 * rate + a * (6 * self._CUBIC * a + rate * rate * (down - up)))

    def _cubic(self, a: Array) -> tuple[Array, Array, Array]:
        """a within reach, v and v′."""
        a = a.clip(-_GATE_REACH, _GATE_REACH)
        growth = self._CUBIC * a * a
        return a, a * (self._LINEAR + growth), self._LINEAR + 3 * growth


def softplus(a: Array) -> Array:
    xp = namespace(a)
    return _positive_part(a) + xp.log1p(xp.exp(-xp.abs(a)))


def _positive_part(a: Array) -> Array:
    return namespace(a).maximum(a, zeros(a.shape[-1:], a))


def _normal_below(a: Array) -> Array:
    return 0.5 * erfc(-math.sqrt(0.5) * a)  # 1 + erf would cancel on the left


def _normal_density(a: Array) -> Array:
    return namespace(a).exp(-0.5 * a * a) * (2 * math.pi) ** -0.5


def _times(factor: float, a: Array) -> Array:
    return a if factor == 1 else factor * a
