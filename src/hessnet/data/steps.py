"""Smooth steps between a feature's quantiles, so that a network can bend wherever the rows are."""

import numpy as np

from hessnet import tuning
from hessnet.network.projection import FixedLayer, Projection


def with_steps(X: np.ndarray, picks: np.ndarray, most: int) -> tuple[Projection, np.ndarray]:
    """A tanh unit for each picked feature of X, and up to `most` steps in it; and their heights.

    The first kind is nearly straight among usual values, and keeps far ones in bounds.
    """
    units = []
    for pick in picks.tolist():
        units.append([(pick, 1 / tuning.STRAIGHT_WITHIN, 0.0, tuning.STRAIGHT_WITHIN)])
        edges = np.unique(X[:, pick]) if most else X[:0, pick]
        if len(edges) > most + 1:
            edges = np.unique(
                np.quantile(X[:, pick], np.linspace(0, 1, most + 1), method="nearest")
            )
        if len(edges) > 2:
            slopes, middles = (
                2 * tuning.STEP_SHARPNESS / np.diff(edges),
                (edges[1:] + edges[:-1]) / 2,
            )
            each = zip(slopes, middles, strict=True)
            units[-1] += [
                (pick, slope, -slope * middle, tuning.STEP_HEIGHT) for slope, middle in each
            ]
    places, slopes, biases, heights = np.concatenate(units).T
    return Projection(places.astype(int), (FixedLayer(slopes, biases, "tanh"),)), heights
