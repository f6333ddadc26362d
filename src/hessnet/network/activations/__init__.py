"""Hidden activations z = h(a), each beside its slope h′ and its bend h″.

Slopes and bends keep their relative accuracy in saturated tails.
"""

import math
import re
from contextlib import suppress
from typing import Any

from hessnet.network.activations.base import Activation, ActivationChoice, Custom, Identity, Tunable
from hessnet.network.activations.bounded import Sigmoid, Sine, Tanh, logistic
from hessnet.network.activations.rectifiers import (
    Elu,
    Gelu,
    LeakyRelu,
    Relu,
    Silu,
    Softplus,
    TanhGelu,
    softplus,
)

__all__ = [
    "ACTIVATIONS",
    "Activation",
    "ActivationChoice",
    "Custom",
    "activations_for",
    "logistic",
    "softplus",
]

_KINDS = Tanh, Sigmoid, Relu, LeakyRelu, Elu, Softplus, Silu, Gelu, TanhGelu, Sine, Identity
ACTIVATIONS: dict[str, Activation] = {each.name: each for each in (kind() for kind in _KINDS)}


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
    if isinstance(choice, str) and (parts := re.fullmatch(r"(\w+)\((.*)\)", choice)):
        return _tuned(*parts.groups())
    raise ValueError(
        f"unknown activation {choice!r}: use one of {', '.join(ACTIVATIONS)}, "
        "or three functions (h, h′, h″)"
    )


def _tuned(name: str, setting: str) -> Activation:
    if isinstance(usual := _activation(name), Tunable):
        number = math.nan
        with suppress(ValueError):
            number = float(setting)
        if math.isfinite(number):
            return type(usual)(number)
        raise ValueError(f"{name} takes a finite number, as in '{name}(0.5)', not {setting!r}")
    raise ValueError(f"the activation {name} takes no setting, so write it without brackets")


def _is_triple(choice: Any) -> bool:
    return isinstance(choice, list | tuple) and len(choice) == 3 and all(map(callable, choice))
