"""Hidden activations z = h(a), each beside its slope h′ and its bend h″.

Slopes and bends keep their relative accuracy in saturated tails.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hessnet.arrays.namespace import Array, cast, namespace, zeros

Function: TypeAlias = Callable[[Array], Array]
ActivationChoice: TypeAlias = str | Sequence[Function]


class Activation:
    name: str
    bends = True
    """False where h″ is zero throughout, so that its terms can be skipped."""

    def value(self, a: Array) -> Array:
        raise NotImplementedError

    def slope(self, a: Array, z: Array) -> Array:
        raise NotImplementedError

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return zeros(a.shape, a)

    @property
    def choice(self) -> ActivationChoice:
        """What a user passes to get this activation."""
        return self.name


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


class Softplus(Activation):
    name = "softplus"

    def value(self, a: Array) -> Array:
        return softplus(a)

    def slope(self, a: Array, z: Array) -> Array:
        return logistic(a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return namespace(a).exp(-z) * slope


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


class Sine(Activation):
    """As a first layer it learns frequencies, which suits wiggly functions."""

    name = "sine"

    def value(self, a: Array) -> Array:
        return namespace(a).sin(a)

    def slope(self, a: Array, z: Array) -> Array:
        return namespace(a).cos(a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return -z


class Relu(Activation):
    """The slope at the corner is 0."""

    name = "relu"
    bends = False

    def value(self, a: Array) -> Array:
        return _positive_part(a)

    def slope(self, a: Array, z: Array) -> Array:
        return cast(a > 0, a)


class Identity(Activation):
    name = "identity"
    bends = False

    def value(self, a: Array) -> Array:
        return a

    def slope(self, a: Array, z: Array) -> Array:
        return 1 + zeros(a.shape, a)


@dataclass(frozen=True)
class Custom(Activation):
    """A user's (h, h′, h″), each an elementwise function of a."""

    functions: tuple[Function, ...]
    name = "custom"

    def value(self, a: Array) -> Array:
        return self.derivative(0, a)

    def slope(self, a: Array, z: Array) -> Array:
        return self.derivative(1, a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return self.derivative(2, a)

    @property
    def choice(self) -> ActivationChoice:
        return self.functions

    def derivative(self, order: int, a: Array) -> Array:
        xp = namespace(a)
        # A copy, since the function may work in place and the record still needs a.
        result = xp.asarray(self.functions[order](1 * a), dtype=a.dtype, device=a.device)
        if result.ndim == 0:
            return result + zeros(a.shape, a)
        if result.shape != a.shape:
            raise ValueError(
                f"the activation's {('h', 'h′', 'h″')[order]} must work elementwise, but it "
                f"turned shape {tuple(a.shape)} into shape {tuple(result.shape)}"
            )
        return result


ACTIVATIONS = {
    a.name: a for a in (Tanh(), Sigmoid(), Relu(), Softplus(), Silu(), Sine(), Identity())
}


def activations_for(choice: Any, hidden_layers: int) -> list[Activation]:
    """One activation per hidden layer, from one choice for all or a choice for each."""
    if _is_triple(choice) or not isinstance(choice, list | tuple):
        return [_activation(choice)] * hidden_layers
    each = [_activation(one) for one in choice]
    if len(each) != hidden_layers:
        raise ValueError(f"{len(each)} activations were given for {hidden_layers} hidden layers")
    return each


def _activation(choice: Any) -> Activation:
    if _is_triple(choice):
        return Custom(tuple(choice))
    if isinstance(choice, str) and choice in ACTIVATIONS:
        return ACTIVATIONS[choice]
    raise ValueError(
        f"unknown activation {choice!r}: use one of {', '.join(ACTIVATIONS)}, "
        "or three functions (h, h′, h″)"
    )


def _is_triple(choice: Any) -> bool:
    return isinstance(choice, list | tuple) and len(choice) == 3 and all(map(callable, choice))


def logistic(a: Array) -> Array:
    with np.errstate(over="ignore"):  # 1 / inf is the right limit
        return 1 / (1 + namespace(a).exp(-a))


def softplus(a: Array) -> Array:
    xp = namespace(a)
    return _positive_part(a) + xp.log1p(xp.exp(-xp.abs(a)))


def _positive_part(a: Array) -> Array:
    return namespace(a).maximum(a, zeros(a.shape[-1:], a))


def _mend_tails(slope: Array, a: Array, rate: int) -> Array:
    """Where the quick slope has cancelled, put rate² e / (1 + e)² with e = exp(−rate |a|)."""
    xp = namespace(a)
    cancelled = slope < (1e-5 if a.itemsize == 8 else 1e-3)
    if not xp.any(cancelled):
        return slope
    e = xp.exp(-rate * xp.abs(a))
    return xp.where(cancelled, rate * rate * e / ((1 + e) * (1 + e)), slope)
