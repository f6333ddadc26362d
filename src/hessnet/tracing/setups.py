"""Examples to start from, and examples that a user types."""

import math
import re
from contextlib import suppress
from itertools import pairwise

import numpy as np

from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.tracing.example import MOST_WEIGHTS, Trace

_MOST_LAYERS = 50


def worked_example() -> Trace:
    network = Network([2, 2, 1], activation="relu")
    w = network.pack([([[0.6, -0.2], [-0.3, 0.5]], [0.1, 0.2]), ([[1.0, -0.5]], [0.2])])
    return Trace(network, w, [1.0, 2.0], 1.0)


def two_parameters() -> Trace:
    return Trace(Network([1, 1]), [0.5, 0.2], [2.0], 2.0)


def example_for(network: Network, seed: int | None = None, like: Trace | None = None) -> Trace:
    """Round numbers to start from: the worked example's, where they fit and no seed is given.

    The input and the target are those of `like`, each where the network can take it.
    """
    worked = worked_example()
    x, target = np.resize([*worked.x, -1.0, 0.5], network.sizes[0]), np.eye(network.sizes[-1])[0]
    if like:
        x = like.x if len(like.x) == len(x) else x
        with suppress(ValueError):
            target = network.likelihood.checked_targets(like.target[None], 1, len(target))[0]
    if seed is None and network.sizes == worked.network.sizes:
        return Trace(network, worked.w, x, target)
    # Many draws leave a whole layer of ReLUs inactive, and so little to see.
    draws = [network.init(each).round(2) for each in (range(12) if seed is None else [seed])]
    loss = Loss(network, x[None], target[None])
    return Trace(network, max(draws, key=lambda w: np.count_nonzero(loss.gradient(w))), x, target)


def read_number(text: str) -> float:
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text[:20]!r} is not a number; write it like 0.5 or -1.2e-3")
    return value


def read_numbers(text: str, count: int, what: str) -> np.ndarray:
    """Brackets and semicolons may group them."""
    parts = re.findall(r"[^\s,;()\[\]]+", text)
    if len(parts) != count:
        raise ValueError(
            f"{what}: {count} needed, {len(parts)} given (commas separate; decimals take a point)"
        )
    return np.array([read_number(part) for part in parts])


def read_sizes(text: str, most_weights: int = MOST_WEIGHTS) -> list[int]:
    """The size is checked here, before a network is built."""
    parts = re.split(r"\s*[,–-]\s*|\s+", text.strip())
    if len(parts) < 2 or not all(re.fullmatch(r"[1-9][0-9]{0,8}", part) for part in parts):
        raise ValueError("layers are sizes from the inputs to the outputs, such as 2,3,1")
    if len(sizes := list(map(int, parts))) > _MOST_LAYERS:
        raise ValueError(f"these are {len(sizes):,} layers; the limit is {_MOST_LAYERS}")
    if (count := sum((a + 1) * b for a, b in pairwise(sizes))) > most_weights:
        raise ValueError(f"these layers have {count:,} weights; the limit is {most_weights:,}")
    return sizes


def read_activations(text: str) -> str | list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    return names if len(names) > 1 else names[0]
