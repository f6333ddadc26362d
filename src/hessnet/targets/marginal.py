"""The predictive distribution of one numeric target: a mixture on its latent scale."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp

from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import in_blocks
from hessnet.targets.errors import QUADRATURE, Shape
from hessnet.targets.families import Family

_HALVINGS = 50
_FARTHEST = 1e100  # standard deviations, whose square is still a number


@dataclass(frozen=True)
class Marginal:
    """With the chance `weights`, z = centre + spread · (locations + scales · an error).

    Each of the three is (N, components).
    """

    family: Family
    shape: Shape
    centre: float
    spread: float
    weights: Array
    locations: Array
    scales: Array

    def mean(self) -> Array:
        """(N, 1), as is all that follows."""
        if self.family.name == "real":
            return self.centre + self.spread * self._mixed(self.locations)
        # Rounding can take an average of values on a bound just beyond it.
        return self.family.cut(self._mixed(self._by_nodes(self._mean_of)))

    def std(self) -> Array:
        if self.family.name == "real":
            means, variances, unit = (
                self.locations,
                self.shape.variance * np.square(self.scales),
                self.spread,
            )
        else:
            means, unit = self._by_nodes(self._mean_of) / self.family.knee, self.family.knee
            variances = self._by_nodes(self._variance_of)
        if means.shape[1] > 1:
            variances = variances + np.square(means - self._mixed(means))
        return unit * np.sqrt(self._mixed(variances))

    def slopes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the `mean`, by each component's weight, location and scale."""
        by_location, by_scale = (
            self._by_nodes(partial(self._slope_of, QUADRATURE * factors))
            for factors in (1, self.shape.nodes)
        )
        return self._by_nodes(self._mean_of), self.weights * by_location, self.weights * by_scale

    def quantile(self, level: float) -> np.ndarray:
        """It lies between the components' own, and is found there by halving."""
        low = self.locations + self.scales * self.shape.quantile(level)
        if low.shape[1] > 1:
            low, high = low.min(1, keepdims=True), low.max(1, keepdims=True)
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                below = self._mixed(self.shape.below((middle - self.locations) / self.scales))
                short = below < level
                low, high = np.where(short, middle, low), np.where(short, high, middle)
        y = self.family.value(self.centre + self.spread * low)
        return np.floor(y + 0.5) if self.family.name == "count" else y

    def log_density(self, y: np.ndarray, censored: Array) -> np.ndarray:
        """Of a count, a value on a bound or a censored one, the log of its probability."""
        lower, upper = self.family.cells(y, censored)
        logs = self.shape.log_chance(self._errors(lower), self._errors(upper))
        with np.errstate(divide="ignore", invalid="ignore"):
            stretch = np.log(self.scales * self.spread * self.family.stretch(lower))
            logs = logs - np.where(self._errors(lower) < self._errors(upper), 0, stretch)
        logs = logsumexp(logs, axis=1, b=self.weights, keepdims=True)
        return np.where(self.family.impossible(y, censored), -np.inf, logs)

    def chance(self, y: np.ndarray, censored: Array) -> np.ndarray:
        """Twice the probability of a value as far out as y, on its side."""
        lower, upper = map(self._errors, self.family.cells(y, censored))
        sides = self._mixed(self.shape.above(lower)), self._mixed(self.shape.below(upper))
        return np.minimum(2 * np.minimum(*sides), 1) * ~self.family.impossible(y, censored)

    def between(self, low: float, high: float) -> np.ndarray:
        """The probability of a value from `low` to `high`."""
        family = self.family
        low, high = (np.ceil(low), np.floor(high)) if family.name == "count" else (low, high)
        if low > min(high, family.ends[1]) or high < family.ends[0]:
            return np.zeros((len(self.locations), 1))
        lower, upper = (
            family.cells(np.array(end), 0)[side] for side, end in enumerate((low, high))
        )
        below = [
            self._mixed(self.shape.below(self._errors(end).clip(-1e100, 1e100)))
            for end in (lower, upper)
        ]
        return below[1] - below[0]

    def _errors(self, z: np.ndarray) -> np.ndarray:
        standard = np.where(
            np.isinf(z), z, ((z - self.centre) / self.spread).clip(-_FARTHEST, _FARTHEST)
        )
        return (standard - self.locations) / self.scales

    def _mixed(self, each: Array) -> Array:
        return each if each.shape[1] == 1 else (self.weights * each).sum(1, keepdims=True)

    def _by_nodes(self, function: Array) -> Array:
        """A function of each component's z at the nodes, (N, components, nodes)."""

        def of_block(locations: Array, scales: Array) -> Array:
            standard = locations[:, :, None] + scales[:, :, None] * self.shape.nodes
            return function(self.centre + self.spread * standard)

        return in_blocks(
            of_block, self.locations, self.scales, rows=1 + 2000 // self.scales.shape[1]
        )

    def _mean_of(self, z: Array) -> Array:
        return self.family.value(z) @ QUADRATURE

    def _variance_of(self, z: Array) -> Array:
        """In knees, so that no square overflows."""
        y = self.family.value(z) / self.family.knee
        return np.square(y - (y @ QUADRATURE)[:, :, None]) @ QUADRATURE

    def _slope_of(self, weights: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.spread * self.family.slope(z) @ weights
