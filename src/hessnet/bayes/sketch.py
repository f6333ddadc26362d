"""A posterior's variances from a few directions among the weights.

An exact variance costs the square of the weights. For a draw v from the posterior, the square of
∂a/∂w · v is on average that variance, at any input, and costs two forward passes. Over the draws
of a whole committee the luck averages out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import Rows
from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.inverses import Exact, Inverse
from hessnet.derivatives.network import Network
from hessnet.derivatives.r_operator import Tangent
from hessnet.derivatives.record import output_basis
from hessnet.network.forward import Forward
from hessnet.network.passes import Pass

_POWER_STEPS = 2


@dataclass(frozen=True)
class Sketch(Exact):
    """The covariance DᵀD, for the rows D of `directions`. It serves predictions only."""

    directions: np.ndarray

    @property
    def like(self) -> np.ndarray:
        return self.directions

    def times(self, b: np.ndarray) -> np.ndarray:
        return b @ self.directions.T @ self.directions

    def whiten_columns(self, columns: Array) -> Array:
        if columns.shape[-1] == 1:  # one product for all the seeds of a single row
            return (self.directions @ columns.swapaxes(0, -1)).swapaxes(0, -1)
        return self.directions @ columns


def draw_directions(
    posterior: Posterior, X: np.ndarray, count: int, *, leading: int = 0, seed: int = 0
) -> np.ndarray:
    """(count, W), with a DᵀD that is on average the covariance.

    The `leading` ones are those that give the outputs at the rows `X` most of their variance.
    The others are drawn from what these leave.
    """
    covariance, layout = posterior.covariance, posterior.network.layout
    draws = posterior.sample(count, seed=seed) - posterior.w
    first, rest = draws[:leading], draws[leading:] / np.sqrt(count - leading)
    if not leading:
        return rest
    forward = Forward(layout, layout.weight_matrices(posterior.w), X)
    seeds = posterior.network.likelihood.centred(output_basis(forward))
    slopes = Backward(forward, seeds).by_weights().mT.reshape(-1, layout.size)
    probes, first = _leading(covariance, slopes, first)
    return np.r_[first, rest - rest @ probes.T @ first]


def _leading(covariance: Inverse, slopes: np.ndarray, start: np.ndarray) -> tuple[Array, Array]:
    """Uncorrelated sums p · w of variance 1, and how the weights move with each: A⁻¹ p."""
    # Halfway to rows of equal length, so that a few far rows do not take all the directions.
    slopes = slopes / (np.mean((slopes @ start.T) ** 2, axis=1, keepdims=True) + 1e-300) ** 0.25
    moves = start
    for _ in range(_POWER_STEPS):
        moves = covariance.times(probes := np.linalg.qr(slopes @ moves.T)[0].T @ slopes)
    variances, axes = np.linalg.eigh(probes @ moves.T)
    real = variances > 1e-10 * variances.max()  # the rows may span fewer directions
    whitening = (axes * real / np.sqrt(np.where(real, variances, 1))).T
    return whitening @ probes, whitening @ moves


@dataclass(frozen=True, eq=False, repr=False)
class Sketched(Posterior):
    """It predicts as a posterior whose covariance is a `Sketch`."""

    covariance: Any

    def moments(self, X: Any) -> np.ndarray:
        rows, K = Rows(self.network.checked_inputs(X)), self.network.sizes[-1]
        return self._pass.map(rows, self._arrays, (2 * K,)).T.reshape(2, K, -1)

    def moments_of(self, forward: Forward, *, centred: bool = True) -> tuple[Array, Array]:
        return _moments(self.network, forward, self._arrays[len(forward.a) - 1 :])

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        """Each layer's matrix; then each layer's directions, above one another for one product."""
        layout = self.network.layout
        moves = layout.matrices(self.covariance.directions)[1:]
        return layout.weight_matrices(self.w)[1:] + [m.reshape(-1, m.shape[-1]) for m in moves]

    @cached_property
    def _pass(self) -> Pass:
        cost = self.network.cost(sweeps=1 + 2 * len(self.covariance.directions))
        moved = len(self.covariance.directions) * sum(self.network.sizes[1:])
        values = 2 * (self.network.layout.units + moved)
        return Pass(self.network, _of_block, cost._replace(values=values), packed=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sketched, tuple(getattr(self, name) for name in self.__match_args__)


def _of_block(network: Network, columns: Sequence[Array], *arrays: Array) -> Array:
    layers = len(arrays) // 2
    forward = Forward(network.layout, [None, *arrays[:layers]], columns[0])
    return np.concatenate(_moments(network, forward, arrays[layers:])).T


def _moments(network: Network, forward: Forward, moves: Sequence[Array]) -> tuple[Array, Array]:
    injected = {
        layer.number: (own @ forward.inputs[layer.number]).reshape(
            len(own) // layer.units, layer.units, -1
        )
        for layer, own in zip(network.layout.weighted, moves, strict=True)
    }
    centred = network.likelihood.centred
    moved = centred(Tangent(forward, injected).a[len(moves)])
    return centred(forward.a[-1]), (moved * moved).sum(0)
