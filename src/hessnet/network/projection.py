"""From the features that a committee shares to one network's inputs, by weights that stay fixed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hessnet.arrays.namespace import Array, cast, take
from hessnet.arrays.rows import in_blocks
from hessnet.network.activations import ACTIVATIONS

_BLOCK_ROWS = 256  # so that the layers stay in the cache


class FixedLayer(NamedTuple):
    weights: np.ndarray
    """(inputs, units); or a vector, where each unit has one input of its own."""
    biases: np.ndarray
    activation: str

    def a(self, z: Array) -> Array:
        weights = cast(self.weights, z)
        return (z * weights if weights.ndim == 1 else z @ weights) + cast(self.biases, z)


@dataclass(frozen=True, eq=False)
class Projection:
    """Some of the features, through some layers. Rows are along the first axis."""

    picks: np.ndarray | None = None
    """Places among the features, which may repeat. None takes them all."""
    layers: tuple[FixedLayer, ...] = ()

    def __call__(self, features: Array) -> Array:
        if type(features) is np.ndarray and self.layers:
            return in_blocks(self._through, features, rows=_BLOCK_ROWS)
        return self._through(features)

    def _through(self, features: Array) -> Array:
        z = self._picked(features)
        for layer in self.layers:
            z = ACTIVATIONS[layer.activation].value(layer.a(z))
        return z

    def then(self, *layers: FixedLayer) -> "Projection":
        return Projection(self.picks, (*self.layers, *layers))

    def used(self, width: int) -> np.ndarray:
        """True for each of so many features that it takes."""
        return np.ones(width, bool) if self.picks is None else np.isin(np.arange(width), self.picks)

    def pulled_back(self, features: np.ndarray, by_inputs: np.ndarray) -> np.ndarray:
        """From derivatives by its results, (N, K, inputs), to those by the features."""
        z, slopes = self._picked(features), []
        for layer in self.layers:
            z = (activation := ACTIVATIONS[layer.activation]).value(a := layer.a(z))
            slopes.append(activation.slope(a, z)[:, None])
        for (weights, _, _), slope in zip(self.layers[::-1], slopes[::-1], strict=True):
            delta = by_inputs * slope
            by_inputs = delta * weights if weights.ndim == 1 else np.tensordot(delta, weights.T, 1)
        if self.picks is None:
            return by_inputs
        result = np.zeros((*by_inputs.shape[:2], features.shape[1]))
        order = np.argsort(self.picks, kind="stable")
        places, starts = np.unique(self.picks[order], return_index=True)
        result[:, :, places] = np.add.reduceat(by_inputs[:, :, order], starts, axis=2)
        return result

    def _picked(self, features: Array) -> Array:
        return features if self.picks is None else take(features, self.picks, 1)
