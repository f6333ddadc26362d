"""The mean and the standard deviation of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hessnet.arrays.namespace import Array


@dataclass(frozen=True)
class Scale:
    """standard = (value − centre) / spread, for each column."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> Scale:
        """Missing values are left out. A constant column gets a spread of 0."""
        present = ~np.isnan(values)
        shares = present * (weights / (weights.max() or 1)).reshape(len(values), -1)
        shares /= np.maximum(shares.sum(0), 1e-300)
        counted = shares > 0
        low = np.where(counted.any(0), values.min(0, where=counted, initial=np.inf), 0)
        high = np.where(counted.any(0), values.max(0, where=counted, initial=-np.inf), 0)
        # In units of the range, so that neither 1e300 nor 1e-300 is lost by squaring.
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        reach[reach <= 2 * np.finfo(float).eps * np.abs(middle)] = 0
        unit = np.zeros(values.shape)
        np.divide(values - middle, reach, unit, where=counted & (reach > 0))
        mean = np.einsum("nd,nd->d", shares, unit)
        unit -= mean
        variance = np.einsum("nd,nd,nd->d", shares, unit, unit)
        return cls(middle + reach * mean, reach * np.sqrt(variance))

    @classmethod
    def merged(cls, parts: Sequence[tuple[Scale, np.ndarray]]) -> Scale:
        """A part counts as two points, centre ± spread, which have its mean and its variance."""
        if len(parts) == 1:
            return parts[0][0]
        with np.errstate(over="ignore"):
            points = [scale.centre + side * scale.spread for scale, _ in parts for side in (-1, 1)]
        return cls.of(np.nan_to_num(points), np.repeat([mass for _, mass in parts], 2, axis=0))

    def standard(self, values: Array) -> Array:
        """0 for a constant column."""
        standard = (values - self.centre) / self._divisor
        return standard if self._divisor is self.spread else standard * (self.spread > 0)

    def of_columns(self, columns: np.ndarray) -> Scale:
        return Scale(self.centre[columns], self.spread[columns])

    @cached_property
    def _divisor(self) -> np.ndarray:
        return self.spread if self.spread.all() else np.where(self.spread > 0, self.spread, 1)
