"""Which weights to remove next, and how the others should make up for it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from hessnet.arrays.triangular import cholesky, gram, invert_lower
from hessnet.bayes.prior import connections
from hessnet.derivatives.network import Network

Method = Literal["surgeon", "damage", "magnitude"]
Part = Literal["weights", "units", "inputs"]


def parts_of(network: Network, part: Part) -> list[np.ndarray]:
    """For each weight, hidden unit or input that is left, the weights that carry it onward."""
    if part == "weights":
        return list(np.arange(network.n_weights)[:, None])
    if network.fixed is not None:
        raise ValueError(f"fixed connections would still carry the {part}; remove weights instead")
    _, source, unit = connections(network)
    owner = np.where(
        source > 0 if part == "units" else source == 0, source * max(network.sizes) + unit, -1
    )
    return [np.flatnonzero(owner == each) for each in np.unique(owner[owner >= 0])]


def removals(
    method: Method, curvature: np.ndarray, w: np.ndarray, parts: list[np.ndarray], passed_over: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The part of least saliency and the weights without it, again and again.

    Surgeon: ½ wᵀ([H⁻¹] of the part)⁻¹ w, with the other weights moved to make up for it.
    Damage: ½ Σ Hᵢᵢwᵢ². Magnitude: Σ wᵢ². The first choice passes over so many better ones.
    """
    w, left = w.copy(), np.ones(len(parts), bool)
    single = all(len(part) == 1 for part in parts)
    flat = np.concatenate(parts)
    if method == "surgeon":
        inverse = gram(invert_lower(cholesky(curvature)).T)
    else:
        squares = w**2 * (curvature.diagonal() if method == "damage" else 1)
        saliency = np.array([squares[part].sum() for part in parts])
    while left.any():
        if method == "surgeon" and single:
            saliency = w[flat] ** 2 / np.maximum(inverse.diagonal()[flat], 1e-300)
        elif method == "surgeon":
            saliency = np.zeros(len(parts))
            for i in np.flatnonzero(left):
                saliency[i] = w[parts[i]] @ np.linalg.solve(
                    inverse[np.ix_(parts[i], parts[i])], w[parts[i]]
                )
        order = np.argsort(np.where(left, saliency, np.inf), kind="stable")
        chosen = order[min(passed_over, int(left.sum()) - 1)]
        part, left[chosen], passed_over = parts[chosen], False, 0
        if method == "surgeon":
            gain = np.linalg.solve(inverse[np.ix_(part, part)], inverse[part]).T
            w = w - gain @ w[part]
            inverse -= gain @ inverse[part]
        w[part] = 0
        yield part, w


def without(network: Network, w: np.ndarray, removed: np.ndarray) -> tuple[Network, np.ndarray]:
    """The network without the `removed` weights, nor any that then lead nowhere."""
    layout, present = network.layout, np.ones(len(w))
    present[removed] = 0
    matrices = layout.split(layout.completed(present) != 0)
    for layer in layout.layers[-2:0:-1]:
        used = sum(matrices[n][:, columns].sum(0) for n, columns in layer.consumers)
        matrices[layer.number][used == 0] = 0
    kept = layout.vector(matrices) > 0
    mask = layout.unmasked(kept.astype(float)) > 0
    return network.with_settings(mask=mask), w[kept]
