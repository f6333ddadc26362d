"""Each input's part in a prediction, as Shapley values against the model's background rows.

A background row is turned into the asked row one input at a time, in some order and in the reverse
one. The steps add up to the whole change, and the two orders split the effect of every pair evenly.
Only what three or more inputs do together is split by chance, which the many rows average out.
"""

from functools import partial

import numpy as np

from hessnet.arrays.rows import in_blocks
from hessnet.model.model import Model

MOST_INPUTS = 2000
_BLOCK_CELLS = 4_000_000


def average(model: Model) -> np.ndarray:
    """The prediction that the contributions start from, shaped (K,)."""
    return model.expected(model.background.rows).mean(0)


def contributions(model: Model, coded: np.ndarray) -> np.ndarray:
    """(N, K, D). Over the inputs they add up to the prediction less the `average`."""
    background, columns = model.background.rows, coded.shape[1]
    if columns > MOST_INPUTS:
        raise ValueError(f"contributions take up to {MOST_INPUTS:,} inputs, not {columns:,}")
    turns = _turns(len(background), columns)
    starts = np.r_[background, background]
    rows = max(1, _BLOCK_CELLS // (turns.size * columns))
    return in_blocks(
        partial(_split, model, starts, model.expected(starts), turns), coded, rows=rows
    )


def _turns(count: int, columns: int) -> np.ndarray:
    """(2 × count, D): when each input changes. Rotations give each input every turn."""
    rng, shifts = np.random.default_rng(0), np.arange(count)
    orders = np.array([rng.permutation(columns) for _ in range(1 + count // columns)])
    turns = (orders[shifts // columns] + shifts[:, None] * max(1, columns // count)) % columns
    return np.r_[turns, columns - 1 - turns]


def _split(
    model: Model, starts: np.ndarray, first: np.ndarray, turns: np.ndarray, coded: np.ndarray
) -> np.ndarray:
    (paths, columns), outputs = turns.shape, first.shape[1]
    along = np.empty((len(coded), paths, columns + 1, outputs))
    along[:, :, 0], along[:, :, -1] = first, model.expected(coded)[:, None]
    group = max(1, _BLOCK_CELLS // (len(coded) * turns.size))
    for start in range(1, columns, group):
        steps = np.arange(start, min(start + group, columns))
        rows = np.where(turns[:, None] < steps[:, None], coded[:, None, None], starts[:, None])
        found = model.expected(rows.reshape(-1, columns))
        along[:, :, steps] = found.reshape(*rows.shape[:3], outputs)
    return np.take_along_axis(np.diff(along, axis=2), turns[None, :, :, None], 2).mean(1).mT
