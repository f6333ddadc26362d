"""Many networks side by side as one. For a few rows, one pass through it is far less Python."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.derivatives.network import Network
from hessnet.network.forward import Forward
from hessnet.network.projection import Projection, Together

FEW_ROWS = 32
"""Up to which merging pays."""

Place = tuple[int, slice]
"""A layer of the merged network, and some of its units."""


def outputs_of(network: Network, w: np.ndarray, X: Array) -> Array:
    """`network.predict`, without its checks and blocks for a few rows or a row of symbols."""
    if len(X) > FEW_ROWS:
        return network.predict(w, X)
    layout = network.layout
    return network.likelihood.predict(Forward(layout, layout.matrices(w), X).a[-1]).T


class Merged:
    """Each network has a projection from the shared features to its own inputs."""

    def __init__(
        self,
        networks: Sequence[Network],
        weights: Sequence[np.ndarray],
        projections: Sequence[Projection],
    ) -> None:
        self._networks, self._count = networks, len(networks)
        # Networks that only pick the same features share their inputs.
        keys = [
            n if p.layers else repr(p.picks is None or p.picks.tolist())
            for n, p in enumerate(projections)
        ]
        different = dict(zip(keys, projections, strict=True))
        self._inputs = Together(list(different.values()))
        order = [list(different)[n] for n in self._inputs.order]
        self._sizes, self._activations, self._places = _arranged(networks, keys, order)
        self._weights = np.concatenate(weights)
        self._links = {
            (places[link.layer][0], places[layer.number][0])
            for network, places in zip(networks, self._places, strict=True)
            for layer in network.layout.weighted
            for link in layer.sources
        }
        links = self._links | set(pairwise(range(len(self._sizes))))
        self.size = sum(self._sizes[source] * self._sizes[to] for source, to in links)
        """Its weights, with the zeros between the networks."""

    def forward(self, X: np.ndarray) -> Forward:
        """A backward pass from it gives `by_weights` for one network after another."""
        return Forward(*self._built, self._inputs(X))

    def outputs(self, forward: Forward) -> np.ndarray:
        """The outputs' a, shaped (networks, K, rows)."""
        return forward.a[-1].reshape(self._count, -1, forward.ones.shape[1])

    @cached_property
    def _built(self) -> tuple[Any, list[np.ndarray]]:
        """Each weight's number, counted from 1, is put where that weight is to go."""
        merged = Network(self._sizes, activation=self._activations, skips=self._links)
        numbers, first = merged.layout.matrices(np.zeros(merged.n_weights, np.intp)), 1
        for network, places in zip(self._networks, self._places, strict=True):
            own = network.layout.matrices(first + np.arange(network.n_weights))
            first += network.n_weights
            for layer in network.layout.weighted:
                to, units = places[layer.number]
                columns = dict(merged.layout.layers[to].sources)
                numbers[to][units, -1] = own[layer.number][:, -1]
                for source, span in layer.sources:
                    there, inputs = places[source]
                    numbers[to][units, columns[there]][:, inputs] = own[layer.number][:, span]
        packed = merged.layout.vector(numbers)
        layout, kept = merged.with_settings(mask=packed > 0).layout, packed[packed > 0] - 1
        matrices, order = layout.matrices(self._weights[kept]), np.argsort(kept)
        layout.unit_of, layout.input_of = layout.unit_of[order], layout.input_of[order]
        return layout, matrices


def _arranged(
    networks: Sequence[Network], keys: Sequence[Any], order: Sequence[Any]
) -> tuple[list[int], list[Any], list[list[Place]]]:
    """Networks with the same activations share their hidden layers, and all share the outputs."""
    kinds = list(dict.fromkeys(network.activation for network in networks))
    firsts = dict(zip(kinds, accumulate(map(len, kinds), initial=1), strict=False))
    activations = [choice for kind in kinds for choice in kind]
    sizes = [0] * (len(activations) + 2)

    def claimed(layer: int, count: int) -> Place:
        sizes[layer] += count
        return layer, slice(sizes[layer] - count, sizes[layer])

    widths = {key: network.sizes[0] for key, network in zip(keys, networks, strict=True)}
    inputs, places = {key: claimed(0, widths[key]) for key in order}, []
    for network, key in zip(networks, keys, strict=True):
        _, *hidden, outputs = network.sizes
        own = [inputs[key]]
        own += [claimed(n, units) for n, units in enumerate(hidden, firsts[network.activation])]
        places.append([*own, claimed(len(sizes) - 1, outputs)])
    return sizes, activations, places
