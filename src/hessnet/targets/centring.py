"""On a curved or cut scale, the likeliest errors need not give the right mean. This mends it."""

from dataclasses import replace

import numpy as np

from hessnet import tuning
from hessnet.targets.mixture import Mixture

_STEP = 0.01  # of the standardised latent value, over which the expected value is about straight


def centring_steps(found: Mixture, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each target, the shift at which the expected `values` are right on average.

    Rows count by their precision, or the largest few would decide. A gap has no weight.
    """
    std, rows = found.std() / found.target.deviations, np.count_nonzero(weights, axis=0)
    weights = weights / (std + 0.1 * std.mean(0) + 1e-12)
    misses = np.where(weights > 0, values - (expected := found.expected), 0)
    slopes = (replace(found, outputs=found.outputs + _STEP).expected - expected) / _STEP
    steps = (weights * misses).sum(0) / ((weights * slopes).sum(0) + 1e-300)
    most = np.sqrt(found.usual.mean(0)) / 2
    return steps.clip(-most, most) * rows / (rows + tuning.CENTRING_ROWS)
