"""The shape of a numeric target's errors: Student's t, skewed, with a mean of 0."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln, ndtr, stdtr, stdtrit

_SCORES = np.linspace(-5, 5, 51)
QUADRATURE = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
"""The weights that go with `Shape.nodes`."""


@dataclass(frozen=True)
class Shape:
    """An error is sinh(asinh(t) + skew) / cosh(skew), less its mean (Jones and Pewsey, 2009)."""

    degrees: float
    skew: float = 0.0

    def quantile(self, level: float) -> float:
        return self._quantile(float(level))

    def drawn(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._skewed(rng.standard_t(self.degrees, count)) - self._mean

    def below(self, errors: np.ndarray) -> np.ndarray:
        return stdtr(self.degrees, self._t(errors))

    def above(self, errors: np.ndarray) -> np.ndarray:
        return stdtr(self.degrees, -self._t(errors))

    def log_density(self, errors: np.ndarray) -> np.ndarray:
        nu, t = self.degrees, self._t(errors)
        constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu) / 2
        stretch = 1 + np.tanh(self.skew) * t / np.hypot(1, t)
        return constant - (nu + 1) * np.log(np.hypot(1, t / nu**0.5)) - np.log(stretch)

    def log_chance(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Of an error between the two; where they are equal, its log density."""
        logs, wide = np.empty(lower.shape), lower < upper
        logs[~wide], lower, upper = self.log_density(lower[~wide]), lower[wide], upper[wide]
        side = np.where(lower > 0, -1, 1)  # far in the upper tail, two chances near 1 would cancel
        first, last = (stdtr(self.degrees, side * self._t(end)) for end in (lower, upper))
        logs[wide] = np.log(np.abs(last - first) + 1e-300)
        return logs

    @lru_cache(maxsize=4096)  # noqa: B019  A shape is two numbers, so keeping it costs nothing.
    def _quantile(self, level: float) -> float:
        return float(self._skewed(stdtrit(self.degrees, level)) - self._mean)

    @cached_property
    def variance(self) -> float:
        plain = self.degrees / (self.degrees - 2)
        return float(plain + np.tanh(self.skew) ** 2 * (1 + plain) - self._mean**2)

    @cached_property
    def nodes(self) -> np.ndarray:
        return self._skewed(self._t_nodes) - self._mean

    @cached_property
    def _t_nodes(self) -> np.ndarray:
        return -np.sign(_SCORES) * stdtrit(self.degrees, ndtr(-np.abs(_SCORES)))

    @cached_property
    def _mean(self) -> float:
        return float(np.tanh(self.skew) * (np.hypot(1, self._t_nodes) @ QUADRATURE))

    def _skewed(self, t: np.ndarray) -> np.ndarray:
        return t + np.tanh(self.skew) * np.hypot(1, t)

    def _t(self, errors: np.ndarray) -> np.ndarray:
        if not self.skew:
            return errors
        return np.sinh(np.arcsinh((errors + self._mean) * np.cosh(self.skew)) - self.skew)
