"""The part of input space that the training rows cover."""

from dataclasses import dataclass

import numpy as np

from hessnet import tuning
from hessnet.data.encoding import MISSING, WARPED, Encoder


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
        if len(chosen) > min(tuning.REGION_NUMBERS, len(features) // tuning.REGION_ROWS_EACH):
            chosen = chosen[:0]
        numbers = features[:, chosen]
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + 1e-3)
        largest = ((numbers @ whitening) ** 2).sum(1).max()
        return cls(chosen, whitening / np.sqrt(tuning.REGION_SLACK * largest + 1e-300))

    def excludes(self, coded: np.ndarray, encoder: Encoder) -> np.ndarray:
        """Also for a value out of its column's range, a new category, or a gap where none was."""
        margin = tuning.RANGE_MARGIN * (encoder.highest - encoder.lowest)
        beyond = (coded < encoder.lowest - margin) | (coded > encoder.highest + margin)
        beyond = np.where(encoder.labelled, coded < 0, beyond)
        beyond |= np.isnan(coded) & ~encoder.has(MISSING) & (encoder.highest > encoder.lowest)
        distances = ((encoder.features(coded)[:, self.features] @ self.whitening) ** 2).sum(1)
        return beyond.any(1) | ((distances > 1) & ~np.isnan(coded).any(1))
