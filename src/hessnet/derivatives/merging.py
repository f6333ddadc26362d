"""Many networks side by side as one. For a few rows, one pass through it is far less Python."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hessnet.derivatives.backward import Backward
from hessnet.derivatives.network import Network
from hessnet.network.forward import Forward

FEW_ROWS = 32
"""Up to which merging pays."""

Place = tuple[int, slice]
"""A layer of the merged network, and some of its units."""


class Merged:
    """Each network has a `projection` from the shared inputs to its own: a matrix, or a
    matrix and the phases of sine units, or None.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        weights: Sequence[np.ndarray],
        projections: Sequence[Any],
    ) -> None:
        self._networks, self._count = networks, len(networks)
        self._shared = any(projection is None for projection in projections)
        own = [projection for projection in projections if projection is not None]
        pairs = [p if isinstance(p, tuple) else (p, np.full(p.shape[1], np.nan)) for p in own]
        self._projection = np.hstack([matrix for matrix, _ in pairs]) if own else None
        phases = np.concatenate([[], *(phases for _, phases in pairs)])
        self._sines, self._phases = np.flatnonzero(~np.isnan(phases)), phases[~np.isnan(phases)]
        self._sizes, self._activations, self._places = _arranged(networks, projections)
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
        self._built: tuple[Any, list[np.ndarray], np.ndarray] | None = None

    def forward(self, X: np.ndarray) -> Forward:
        layout, matrices, _ = self._built = self._built or self._build()
        if self._projection is not None:
            own = X @ self._projection
            if len(self._sines):
                own[:, self._sines] = np.sin(own[:, self._sines] + self._phases)
            X = np.hstack([X, own]) if self._shared else own
        return Forward(layout, matrices, X)

    def outputs(self, forward: Forward) -> np.ndarray:
        """The outputs' a, shaped (networks, K, rows)."""
        return forward.a[-1].reshape(self._count, -1, forward.ones.shape[1])

    def by_weights(self, forward: Forward, seeds: np.ndarray) -> list[np.ndarray]:
        """For each network, `Backward.by_weights` of the (K, K, 1) `seeds`."""
        assert self._built is not None
        tiled = np.concatenate([seeds] * self._count, axis=1)
        whole = Backward(forward, tiled).by_weights().take(self._built[2], axis=1)
        ends = accumulate((network.n_weights for network in self._networks), initial=0)
        return [whole[:, start:stop] for start, stop in pairwise(ends)]

    def _build(self) -> tuple[Any, list[np.ndarray], np.ndarray]:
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
        return layout, layout.matrices(self._weights[kept]), np.argsort(kept)


def _arranged(
    networks: Sequence[Network], projections: Sequence[Any]
) -> tuple[list[int], list[Any], list[list[Place]]]:
    """Networks with the same activations share their hidden layers, and all share the outputs."""
    kinds = list(dict.fromkeys(network.activation for network in networks))
    firsts = dict(zip(kinds, accumulate(map(len, kinds), initial=1), strict=False))
    activations = [choice for kind in kinds for choice in kind]
    sizes, both = [0] * (len(activations) + 2), list(zip(networks, projections, strict=True))

    def claimed(layer: int, count: int) -> Place:
        sizes[layer] += count
        return layer, slice(sizes[layer] - count, sizes[layer])

    shared = claimed(
        0, max([n.sizes[0] for n, projection in both if projection is None], default=0)
    )
    places = []
    for network, projection in both:
        inputs, *hidden, outputs = network.sizes
        own = [shared if projection is None else claimed(0, inputs)]
        own += [claimed(n, units) for n, units in enumerate(hidden, firsts[network.activation])]
        places.append([*own, claimed(len(sizes) - 1, outputs)])
    return sizes, activations, places
