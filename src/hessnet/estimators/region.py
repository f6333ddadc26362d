"""The part of input space that the training rows cover."""

from dataclasses import dataclass

import numpy as np

from hessnet.estimators.encoding import MISSING, WARPED, Encoder

_MARGIN = 0.05  # of a column's range
_MOST_NUMBERS = 100
_SLACK = 2.0  # on the largest squared distance in training


@dataclass(frozen=True)
class Region:
    """An ellipsoid around the numeric features. It catches new combinations of usual values."""

    features: np.ndarray
    whitening: np.ndarray
    """Takes those features to coordinates in which the ellipsoid is the unit ball."""

    @classmethod
    def around(cls, features: np.ndarray, encoder: Encoder) -> "Region":
        chosen = encoder.view(warp=True)
        chosen = chosen[encoder.kind[chosen] <= WARPED]
        # With few rows for their number, every new row would look like a new combination.
        if len(chosen) > min(_MOST_NUMBERS, len(features) // 8):
            chosen = chosen[:0]
        numbers = features[:, chosen]
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + 1e-3)
        largest = ((numbers @ whitening) ** 2).sum(1).max()
        return cls(chosen, whitening / np.sqrt(_SLACK * largest + 1e-300))

    def excludes(self, coded: np.ndarray, encoder: Encoder) -> np.ndarray:
        """Also for a value out of its column's range, a new category, or a gap where none was."""
        margin = _MARGIN * (encoder.highest - encoder.lowest)
        beyond = (coded < encoder.lowest - margin) | (coded > encoder.highest + margin)
        labelled = np.array([bool(labels) for labels in encoder.categories])
        beyond = np.where(labelled, coded < 0, beyond)
        complete = ~np.isin(np.arange(coded.shape[1]), encoder.column[encoder.kind == MISSING])
        beyond |= np.isnan(coded) & complete & (encoder.highest > encoder.lowest)
        distances = ((encoder.features(coded)[:, self.features] @ self.whitening) ** 2).sum(1)
        return beyond.any(1) | ((distances > 1) & ~np.isnan(coded).any(1))
