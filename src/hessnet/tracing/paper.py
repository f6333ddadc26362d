"""Sums that cancel on paper are 0 here too, although binary fractions leave a remainder.

In floats, −1.2 + 1 + 0.2 is 5.6e−17. A ReLU would then have slope 1, where a reader finds 0.
"""

import math
from collections.abc import Sequence

import numpy as np

from hessnet.derivatives.record import Record
from hessnet.tracing.notation import Graph

_ROUNDING = 4e-15  # of the terms' size: some roundings, and less than anyone types


def cancels(terms: Sequence[float]) -> bool:
    return abs(sum(terms)) <= _ROUNDING * sum(map(abs, terms)) < math.inf


def clear_remainders(record: Record) -> dict[int, np.ndarray]:
    """Correct one row's forward pass in place. Returns each layer's bound on the sums' rounding."""
    forward = record.forward
    sizes, bounds = [np.abs(forward.z[0])], {}
    for layer in forward.layout.weighted:
        n, sources = layer.number, [source for source, _ in layer.sources]
        forward.inputs[n] = np.concatenate([*(forward.z[m] for m in sources), forward.ones])
        # A small input that is the difference of large numbers brings their rounding with it.
        carried = np.concatenate([*(sizes[m] for m in sources), forward.ones])
        size = np.hypot.reduce(np.abs(forward.matrices[n] * carried.T), axis=1, keepdims=True)
        bounds[n] = _ROUNDING * np.nan_to_num(size, posinf=0)
        a = forward.matrices[n] @ forward.inputs[n]
        a = np.where(np.abs(a) <= bounds[n], 0.0, a)
        if not layer.consumers and not record.likelihood.inverse_link:  # so that ŷ − y cancels
            a = np.where(np.abs(a - record.targets) <= bounds[n], record.targets, a)
        forward.a[n], forward.z[n] = a, layer.activation.value(a)
        sizes.append(np.maximum(np.abs(forward.z[n]), size * np.abs(forward.slope(layer))))
    return bounds


def off_corners(
    graph: Graph, record: Record, w: np.ndarray, bounds: dict[int, np.ndarray]
) -> np.ndarray:
    """`w`, moved by a rounding error so that each unit on a corner lies to the left of it.

    Every pass of the core then takes the slope on that side, in whatever order it adds the terms.
    """
    forward, w = record.forward, w.copy()
    for layer in forward.layout.weighted:
        if not layer.activation.has_corner:
            continue
        for place in np.flatnonzero(forward.a[layer.number] == 0):
            factors = {
                each.place: forward.z[each.source.layer][each.source.place, 0] if each.source else 1
                for each in graph.into[graph.layers[layer.number][place]]
            }
            if any(factors.values()):
                moved = max(factors, key=lambda i: abs(factors[i]))
                w[moved] -= 2 * bounds[layer.number][place, 0] / factors[moved]
    return w
