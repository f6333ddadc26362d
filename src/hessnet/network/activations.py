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

    def write(self, a: Array, z: Array) -> None:
        """Write h(a) into `z`."""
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

    def write(self, a: Array, z: Array) -> None:
        namespace(a).tanh(a, out=z)

    def slope(self, a: Array, z: Array) -> Array:
        return _mend_tails(1 - z * z, a, rate=2)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return -2 * z * slope


class Sigmoid(Activation):
    name = "sigmoid"

    def write(self, a: Array, z: Array) -> None:
        logistic(a, z)

    def slope(self, a: Array, z: Array) -> Array:
        return _mend_tails((1 - z) * z, a, rate=1)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return (1 - 2 * z) * slope


class Softplus(Activation):
    name = "softplus"

    def write(self, a: Array, z: Array) -> None:
        softplus(a, z)

    def slope(self, a: Array, z: Array) -> Array:
        return logistic(a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return namespace(a).exp(-z) * slope


class Relu(Activation):
    """The slope at the corner is 0."""

    name = "relu"
    bends = False

    def write(self, a: Array, z: Array) -> None:
        _positive_part(a, z)

    def slope(self, a: Array, z: Array) -> Array:
        return cast(a > 0, a)


class Identity(Activation):
    name = "identity"
    bends = False

    def write(self, a: Array, z: Array) -> None:
        z[...] = a

    def slope(self, a: Array, z: Array) -> Array:
        return namespace(a).ones_like(a)


@dataclass(frozen=True)
class Custom(Activation):
    """A user's (h, h′, h″), each an elementwise function of a."""

    functions: tuple[Function, ...]
    name = "custom"

    def write(self, a: Array, z: Array) -> None:
        z[...] = self._call(0, a)

    def slope(self, a: Array, z: Array) -> Array:
        return self._call(1, a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return self._call(2, a)

    @property
    def choice(self) -> ActivationChoice:
        return self.functions

    def _call(self, order: int, a: Array) -> Array:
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


ACTIVATIONS = {a.name: a for a in (Tanh(), Sigmoid(), Relu(), Softplus(), Identity())}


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


def logistic(a: Array, out: Array = None) -> Array:
    xp = namespace(a)
    out = xp.negative(a, out=out)
    with np.errstate(over="ignore"):  # 1 / inf is the right limit
        xp.exp(out, out=out)
    out += 1
    return xp.reciprocal(out, out=out)


def softplus(a: Array, out: Array = None) -> Array:
    xp = namespace(a)
    tail = xp.abs(a)
    tail *= -1
    out = _positive_part(a, out)
    out += xp.log1p(xp.exp(tail, out=tail), out=tail)
    return out


def _positive_part(a: Array, out: Array) -> Array:
    # Against a row of zeros NumPy uses its vector instructions; against a scalar it does not.
    return namespace(a).maximum(a, zeros(a.shape[-1:], a), out=out)


def _mend_tails(slope: Array, a: Array, rate: int) -> Array:
    """Where the quick slope has cancelled, put rate² e / (1 + e)² with e = exp(−rate |a|)."""
    floor = 1e-5 if a.itemsize == 8 else 1e-3
    xp = namespace(a)
    cancelled = slope < floor
    if xp.count_nonzero(cancelled):
        e = xp.exp(-rate * xp.abs(a[cancelled]))
        slope[cancelled] = rate * rate * e / (1 + e) ** 2
    return slope
