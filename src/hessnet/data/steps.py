"""Smooth steps between a feature's quantiles, so that a network can bend wherever the rows are."""

import numpy as np

from hessnet import tuning
from hessnet.network.projection import FixedLayer, Projection


def with_steps(X: np.ndarray, picks: np.ndarray, *, stepped: bool) -> tuple[Projection, np.ndarray]:
    """A tanh unit for each picked feature of X, and steps in it if `stepped`; and their heights.

    The first kind is nearly straight among usual values, and keeps far ones in bounds.
    """
    numbers, units = sum(len(np.unique(X[:200, pick])) > 2 for pick in picks), []
    most = int(np.clip(tuning.ALL_STEPS // max(1, numbers), *tuning.STEPS)) * stepped
    for pick in picks.tolist():
        units.append([(pick, 1 / tuning.STRAIGHT_WITHIN, 0.0, tuning.STRAIGHT_WITHIN)])
        edges = np.unique(X[:, pick]) if most else X[:0, pick]
        if len(edges) > most + 1:
            edges = np.unique(
                np.quantile(X[:, pick], np.linspace(0, 1, most + 1), method="nearest")
            )
        if len(edges) > 2:
            slopes = 2 * tuning.STEP_SHARPNESS / np.diff(edges)
            middles = (edges[1:] + edges[:-1]) / 2
            each = zip(slopes, middles, strict=True)
            units[-1] += [
                (pick, slope, -slope * middle, tuning.STEP_HEIGHT) for slope, middle in each
            ]
    places, slopes, biases, heights = np.concatenate(units).T
    return Projection(places.astype(int), (FixedLayer(slopes, biases, "tanh"),)), heights
