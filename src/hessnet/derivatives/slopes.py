"""Numerical slopes that choose their own step, and know how far to trust it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_SHRINK = 4.0
_STEPS = 0.013 * _SHRINK ** -np.arange(20.0)
_ROUNDING = 8 * np.finfo(float).eps


class Slopes(NamedTuple):
    """Arrays shaped like the function's value."""

    value: np.ndarray
    uncertainty: np.ndarray
    step: np.ndarray
    corner: np.ndarray
    """True where the slopes to the left and right differ, however small the step."""


def numerical_slopes(function: Callable[[float], Any], magnitude: float = 0.0) -> Slopes:
    """The slopes at 0 of a function of one number, each by the step that suits it best.

    Two central differences are extrapolated, and their disagreement bounds the error. A step
    across a corner shows in the gap between the forward and the backward difference, which for
    a smooth function shrinks with the step. `magnitude` is that of any terms that cancel inside.
    """
    here = np.asarray(function(0.0), dtype=float)
    noise = _ROUNDING * (np.abs(here) + magnitude) + np.finfo(float).tiny

    def central_and_gap(step: float) -> tuple[np.ndarray, np.ndarray]:
        right, left = function(step) - here, here - function(-step)
        return (right + left) / (2 * step), (right - left) / step

    best = Slopes(here * np.nan, here * 0 + np.inf, here * 0, np.zeros(here.shape, bool))
    coarse, coarse_gap = central_and_gap(_STEPS[0])
    for step in _STEPS[1:]:
        fine, gap = central_and_gap(step)
        rounding = (noise + _ROUNDING * np.abs(fine)) / step
        kink = np.abs(_SHRINK * gap - coarse_gap) / (_SHRINK - 1)
        trial = Slopes(
            value=fine + (fine - coarse) / (_SHRINK**2 - 1),
            uncertainty=np.abs(fine - coarse) + kink + rounding,
            step=np.asarray(step),
            corner=(kink > 30 * rounding) & (kink > np.abs(gap) / 2),
        )
        better = trial.uncertainty < best.uncertainty
        best = Slopes(*(np.where(better, new, old) for new, old in zip(trial, best, strict=True)))
        if np.all(best.uncertainty < _SHRINK * rounding):
            break
        coarse, coarse_gap = fine, gap
    return best
