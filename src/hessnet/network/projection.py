"""From the features that a committee shares to one network's inputs, by weights that stay fixed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.namespace import Array, as_floats, cast, take
from hessnet.arrays.rows import Cost, Rows
from hessnet.network.activations import ACTIVATIONS
from hessnet.network.passes import LEAST_ROWS, Pass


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
        arrays = [array for layer in self.layers for array in layer[:2]]
        if type(features) is not np.ndarray or not arrays or len(features) < LEAST_ROWS:
            return self._through([features], *arrays)
        features = as_floats(features, "features")
        units, arrays = [len(b) for b in arrays[1::2]], [cast(a, features) for a in arrays]
        cost = Cost(features.shape[1] + 6 * sum(units), sum(array.size for array in arrays))
        through = Pass(self, Projection._through, cost, packed=False)
        return through.map(Rows(features), arrays, (units[-1],))

    @property
    def activation(self) -> tuple[str, ...]:
        return tuple(layer.activation for layer in self.layers)

    @property
    def graph(self) -> tuple[Any, ...]:
        return self.activation, self.picks is None or self.picks.tobytes()

    def _through(self, columns: Sequence[Array], *arrays: Array) -> Array:
        """A pass, which gets each layer's weights and biases."""
        z = self._picked(columns[0])
        for layer in map(FixedLayer, arrays[::2], arrays[1::2], self.activation, strict=True):
            z = ACTIVATIONS[layer.activation].value(layer.a(z))
        return z

    def then(self, *layers: FixedLayer) -> Projection:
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


class Together:
    """Several projections of a few rows, side by side. Those of one form share each NumPy call."""

    def __init__(self, projections: Sequence[Projection]) -> None:
        forms = defaultdict[Any, list[int]](list)
        for n, each in enumerate(projections):
            layers = [(layer.weights.ndim, layer.activation) for layer in each.layers]
            units = [len(layer.biases) for layer in each.layers[-1:]]
            forms[n if each.picks is None else (*layers, *units)].append(n)
        self.order = [n for own in forms.values() for n in own]
        """The projections' places, in the order of their results."""
        groups = ([projections[n] for n in own] for own in forms.values())
        self._stacks: list[Any] = list(map(_joined, groups))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        parts = [stack(features) for stack in self._stacks]
        return np.concatenate(parts, 1) if parts[1:] else parts[0]


def _joined(alike: list[Projection]) -> Projection | _Stacked:
    if len(alike) == 1:
        return alike[0]
    if alike[0].layers:
        return _Stacked(alike)
    return Projection(np.concatenate([np.asarray(each.picks) for each in alike]))


class _Stacked:
    """Narrower projections are padded with units that have no weight."""

    def __init__(self, projections: list[Projection]) -> None:
        self._picks, self._layers = _padded([np.asarray(each.picks) for each in projections]), []
        for alike in zip(*(each.layers for each in projections), strict=True):
            weights, biases, (name, *_) = zip(*alike, strict=True)
            self._layers.append((_padded(weights), _padded(biases)[:, None], ACTIVATIONS[name]))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        z = features.take(self._picks, axis=1).swapaxes(0, 1)
        for weights, biases, activation in self._layers:
            z = activation.value(
                (z * weights[:, None] if weights.ndim == 2 else z @ weights) + biases
            )
        return z.swapaxes(0, 1).reshape(len(features), -1)


def _padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shape = np.max([each.shape for each in arrays], axis=0)
    return np.stack([np.pad(each, np.c_[0 * shape, shape - each.shape]) for each in arrays])
