"""The predictive distribution of numeric targets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.targets.base import InputErrors, Predictive, Scores
from hessnet.targets.marginal import Marginal
from hessnet.targets.problem import CodedRows


@dataclass(frozen=True, eq=False)
class Mixture(Predictive):
    """`noise` and `model` are the parts of the errors' squared scale, and `tails` the chance of a
    value in the tail. All are (N, K), on the standardised latent scale.
    """

    target: Any
    noise: Array
    model: Array
    tails: Array
    usual: Array
    """The squared scale with the model's usual uncertainty, which the expected value takes."""
    shifts: np.ndarray | None = None
    """(N, K, points): how the outputs move over the inputs' measurement errors."""
    censored: np.ndarray | None = None

    @property
    def squared_scale(self) -> Array:
        return self.noise + self.model

    @property
    def expected(self) -> Array:
        return _beside([each.mean() for each in self.for_expected()])

    def std(self) -> Array:
        return _beside([each.std() for each in self._marginals])

    def std_parts(self) -> tuple[np.ndarray, np.ndarray]:
        """What the noise alone would give, and the rest of the standard deviation."""
        total = self.std()
        noise = np.minimum(_beside([each.std() for each in self.marginals(self.noise)]), total)
        return noise, np.sqrt(total - noise) * np.sqrt(total + noise)

    def quantile(self, level: float) -> np.ndarray:
        if np.ndim(level) or not 0 < level < 1:
            raise ValueError(f"a quantile's level is one number between 0 and 1, not {level}")
        return _beside([each.quantile(level) for each in self._marginals])

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        return self._of_values(Marginal.log_density, values)

    def chances(self, values: np.ndarray) -> np.ndarray:
        return self._of_values(Marginal.chance, values)

    def beside_best(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values, self.expected

    def scores(self, values: np.ndarray, weights: Any = 1.0) -> Scores:
        """A censored value has no error to count, but an interval can still miss it."""
        weights = weights * ~np.isnan(values)
        held = (weights * (self.chances(values) >= 0.05)).sum(0) / np.maximum(
            weights.sum(0), 1e-300
        )
        weights = weights if self.censored is None else weights * (self.censored == 0)
        return {"rmse": rmse(self.expected - values, weights).tolist(), "coverage": held.tolist()}

    def columns(self, level: float) -> dict[str, np.ndarray]:
        parts = self.expected, self.std(), *self.interval(level)
        return {
            f"{name}_{suffix}": part[:, k]
            for k, name in enumerate(self.target.names)
            for suffix, part in zip(("pred", "std", "low", "high"), parts, strict=True)
        }

    def with_input_errors(self, errors: InputErrors) -> Self:
        return replace(self, shifts=errors.outputs() - self.outputs[:, :, None])

    def given(self, rows: CodedRows) -> Self:
        ratios = np.array([noise.shape.variance for noise in self.target.noises])
        noise = self.noise + self.target.error_variances(rows) / ratios
        return replace(self, noise=noise, censored=rows.censored)

    def relative_to(self, values: np.ndarray) -> Self:
        chances = self.chances(values)
        tops = [np.nanquantile(own, 0.2) for own in chances.T]
        shapes = [replace(noise.shape, skew=0) for noise in self.target.noises]
        usual = [
            s.quantile(1 - max(c, 1e-12) / 2) / s.quantile(0.9)
            for s, c in zip(shapes, tops, strict=True)
        ]
        # Where many values lie on a bound or are counts, their chances say little of the scale.
        plain = [
            family.name != "count" and not np.isin(own, family.ends).any()
            for family, own in zip(self.target.families, values.T, strict=True)
        ]
        factor = np.where(
            plain, np.maximum(usual, 0.2) ** 2, 1
        )  # on exact data, rounding is no surprise
        return replace(self, noise=factor * self.noise, model=factor * self.model)

    def for_expected(self) -> list[Marginal]:
        each = zip(self.marginals(self.usual), self.target.noises, strict=True)
        return [replace(own, locations=own.locations + noise.centring) for own, noise in each]

    def marginals(self, squares: Array = None) -> list[Marginal]:
        """One for each target. `squares` takes the place of the squared scale."""
        squares = self.squared_scale if squares is None else squares
        return [self._marginal(k, squares[:, k : k + 1]) for k in range(len(self.target.names))]

    @cached_property
    def _marginals(self) -> list[Marginal]:
        return self.marginals()

    def _marginal(self, k: int, squares: Array) -> Marginal:
        target, noise = self.target, self.target.noises[k]
        weights, locations = 1.0, self.outputs[:, k : k + 1] + noise.shift
        if tail := target.tails[k]:
            weights = _beside([1 - self.tails[:, k : k + 1], self.tails[:, k : k + 1]])
            locations = _beside([locations, locations + tail.offset])
            squares = _beside([squares, squares + tail.deviation**2 / noise.shape.variance])
        if self.shifts is not None:
            points = self.shifts.shape[2]
            locations = (locations[:, :, None] + self.shifts[:, k, None]).reshape(len(squares), -1)
            weights = np.broadcast_to(weights, squares.shape).repeat(points, 1) / points
            squares = squares.repeat(points, 1)
        scale = target.scale.centre[k], target.scale.spread[k]
        return Marginal(
            target.families[k], noise.shape, *scale, weights, locations, np.sqrt(squares)
        )

    def _of_values(self, method: Any, values: np.ndarray) -> np.ndarray:
        """NaN for a gap."""
        sides = np.zeros(values.shape) if self.censored is None else self.censored
        known = np.where(np.isnan(values), 0, values)
        found = [
            method(each, known[:, [k]], sides[:, [k]]) for k, each in enumerate(self.marginals())
        ]
        return np.where(np.isnan(values), np.nan, _beside(found))


def rmse(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column's errors that are known, without squaring, which could overflow."""
    weights = weights * ~np.isnan(errors)
    shares = weights / np.maximum(weights.sum(0), 1e-300)
    return np.hypot.reduce(np.where(weights > 0, errors, 0) * np.sqrt(shares), initial=0)


def _beside(columns: list[Array]) -> Array:
    return np.concatenate(columns, axis=1) if len(columns) > 1 else columns[0]
