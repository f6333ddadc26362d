"""The prediction's second derivatives by the inputs, as central differences of its exact slopes."""

import numpy as np

from hessnet.arrays.memory import require_memory
from hessnet.model.model import Model

_STEP = 1e-6  # standard deviations; about eight digits of the result are then right


def hessian(model: Model, coded: np.ndarray) -> np.ndarray:
    """(N, K, D, D), in the user's units; 0 for a category or a gap."""
    shape = len(coded), len(model.target.output_names), coded.shape[1], coded.shape[1]
    require_memory(16 * int(np.prod(shape, dtype=float)), "the Hessians", "Use fewer rows.")
    encoder, result = model.encoder, np.zeros(shape)
    # A column with a long tail varies on a far smaller scale than its deviation.
    usual = np.subtract(*np.quantile(model.background.values, [0.75, 0.25], axis=0))
    scales = np.minimum(encoder.columns_scale.spread, np.where(usual > 0, usual, np.inf))
    for d in np.flatnonzero((scales > 0) & ~encoder.labelled):
        above, below = coded.copy(), coded.copy()
        step = np.maximum(_STEP * scales[d], 4 * np.spacing(np.abs(coded[:, d])))
        above[:, d], below[:, d] = coded[:, d] + step, coded[:, d] - step
        change = np.subtract(*np.split(model.slopes(np.r_[above, below]), 2))
        result[:, :, d] = np.nan_to_num(change / (above - below)[:, d, None, None])
    return (result + result.mT) / 2
