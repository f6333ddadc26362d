"""Numeric targets, with Student's t around the prediction."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hessnet.arrays.namespace import Array, require_finite
from hessnet.data.encoding import Encoder
from hessnet.data.scale import Scale
from hessnet.targets.base import Deferred, Predictive, Scores, SoftLabels, Target, Unseen, named
from hessnet.targets.noise import Noise, fit_noises, t_log_density
from hessnet.targets.problem import CodedRows, Problem
from hessnet.targets.stacking import least_squares

_FARTHEST = 1e100  # standard deviations, whose square is still a number
_WORSE = 1.15  # times the held-out error: a table on which a model errs more is another table


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    flat: bool
    """Whether y had one dimension."""
    scale: Scale
    outlier_limits: np.ndarray
    """For each target, the standardised residual from which a value was set aside; 0 for none."""
    noises: list[Noise] = field(default_factory=list)

    task, effect_unit = "regression", "standard deviations of the target"
    loss_name = "½ squared error, standardised"

    @staticmethod
    def outline(y: Any) -> np.ndarray:
        return np.zeros((0, *np.asarray(y).shape[1:]))

    @classmethod
    def of(cls, names: list[Any], outline: np.ndarray) -> "Numbers":
        zeros = np.zeros(count := 1 if outline.ndim == 1 else outline.shape[1])
        return cls(named(names, count), outline.ndim == 1, Scale(zeros, zeros + 1), zeros)

    @property
    def output_names(self) -> list[str]:
        return self.names

    def coded(self, y: Any, rows: int) -> np.ndarray:
        found = list(map(str, getattr(y, "columns", ())))
        if isinstance(y, pd.DataFrame) and found != self.names and set(found) == set(self.names):
            y = y.rename(columns=str)[self.names]
        y = y.to_numpy(float, na_value=np.nan) if hasattr(y, "iloc") else np.asarray(y, float)
        shape = rows, len(self.names)
        if y.shape != shape and (*y.shape, 1) != shape:
            raise ValueError(f"y has shape {y.shape}, but shape {shape[: 2 - self.flat]} is needed")
        require_finite(y, "y")
        return y.reshape(shape)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return self.scale.standard(values).clip(-_FARTHEST, _FARTHEST)

    def scaled_to(self, values: np.ndarray, weights: np.ndarray) -> Self:
        """A constant target gets a tiny spread, so that it still has a density."""
        each = zip(values.T, np.broadcast_to(weights, values.shape).T, strict=True)
        scales = [Scale.of(column[:, None], counts) for column, counts in each]
        centre, spread = np.array([[s.centre[0], s.spread[0]] for s in scales]).T
        tiny = 1e-6 * np.where(centre, np.abs(centre), 1)
        return replace(self, scale=Scale(centre, np.where(spread > 0, spread, tiny)))

    def problem(self, features: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Problem:
        return Problem(features, self.standard(values), weights, "linear")

    def stack(self, outputs: np.ndarray, problem: Problem) -> np.ndarray:
        return least_squares(outputs, problem)

    def calibrated(self, unseen: Unseen, seed: int) -> tuple[Self, "StudentT"]:
        fitted = replace(self, noises=fit_noises(*unseen[:3], seed))
        seen = fitted.distribution(unseen.problem.features, unseen.outputs, unseen.variance)
        chance = zip(fitted.noises, (unseen.trial_variance / seen.squared_scale).T, strict=True)
        return replace(self, noises=[noise.for_committee(part) for noise, part in chance]), seen

    def with_effects(self, effects: np.ndarray, encoder: Encoder, rows: int) -> Self:
        each = zip(self.noises, effects.T, strict=True)
        return replace(self, noises=[noise.with_effects(own, encoder, rows) for noise, own in each])

    def validation(
        self, seen: Predictive, linear: np.ndarray, rows: CodedRows, kept: np.ndarray, outliers: Any
    ) -> Scores:
        return seen.scores(rows.values, rows.weights) | {
            "linear_rmse": _rmse(self.expected(linear) - rows.values, rows.weights).tolist(),
            "tame_rmse": _rmse(seen.expected - rows.values, kept).tolist(),
            "wild_targets": np.broadcast_to(outliers, len(self.names)).tolist(),
        }

    def expected(self, outputs: Array) -> Array:
        return self.scale.centre + self.scale.spread * outputs

    def distribution(
        self, features: Array, outputs: Array, variance: Array, coded: Array = None
    ) -> "StudentT":
        each = [noise.at(features, outputs[:, k : k + 1]) for k, noise in enumerate(self.noises)]
        model = np.array([noise.factor for noise in self.noises]) * variance
        if coded is not None:
            model = model + np.isnan(coded) @ np.array([n.if_missing for n in self.noises]).T
            model = model + (coded < 0) @ np.array([n.if_unseen for n in self.noises]).T
        return StudentT(self, outputs, np.concatenate(each, axis=1), model)

    def slopes(self, outputs: Deferred, slopes: np.ndarray) -> np.ndarray:
        return slopes * self.scale.spread[:, None]

    def change(self, outputs: np.ndarray, shift: np.ndarray) -> np.ndarray:
        return shift * self.scale.spread

    def effect(self, change: np.ndarray) -> np.ndarray:
        return np.abs(change) / self.scale.spread

    def without_outliers(self, problem: Problem, outputs: Deferred) -> Problem:
        if not (limits := self.outlier_limits).any():
            return problem
        kept = (limits == 0) | (np.abs(outputs() - problem.targets) < limits)
        return replace(problem, weights=problem.weights * kept)

    def still_fits(self, rows: CodedRows, problem: Problem, outputs: Any, before: Scores) -> bool:
        same_outliers = ((problem.weights == 0).sum(0) == before["wild_targets"]).all()
        rmse = self.scale.spread * _rmse(outputs - problem.targets, problem.weights)
        return bool(same_outliers and (rmse <= _WORSE * np.array(before["tame_rmse"])).all())

    def soft_labels(
        self, features: np.ndarray, teacher: Any, real: Any, tolerance: float, before: Scores
    ) -> SoftLabels:
        """Errors count in units of the usual error, and less where the committee is lost."""
        squares = real.squared_scale * real.variance_ratio
        usual = np.minimum(squares, np.quantile(squares, 0.98, axis=0)).mean(0)
        weights = 1 / np.maximum(usual, teacher.model / 2)
        allowed = len(self.names) * ((1 + tolerance) ** 2 - 1) / 2
        return SoftLabels(Problem(features, teacher.outputs, weights, "linear"), allowed)

    def for_student(self, teacher: Any, student: Unseen) -> Self:
        """They are fitted to its misses of targets that are drawn from the teacher."""
        draws = np.random.default_rng(0).standard_t(teacher.degrees, teacher.outputs.shape)
        targets = teacher.outputs + draws * np.sqrt(teacher.squared_scale)
        drawn = replace(student.problem, targets=targets, weights=np.ones((len(targets), 1)))
        return self.calibrated(student._replace(problem=drawn), seed=0)[0]

    def with_excess(self, validation: Scores, excess: float) -> Scores:
        rise = (1 + 2 * excess / len(self.names)) ** 0.5
        return validation | {k: [rise * e for e in validation[k]] for k in ("rmse", "tame_rmse")}


@dataclass(frozen=True, eq=False)
class StudentT(Predictive):
    """Its squared scale has two standardised parts: the noise, and the model's uncertainty."""

    target: Numbers
    noise: Array
    model: Array

    @property
    def squared_scale(self) -> Array:
        return self.noise + self.model

    @property
    def degrees(self) -> np.ndarray:
        return np.array([noise.degrees for noise in self.target.noises])

    @property
    def variance_ratio(self) -> np.ndarray:
        """The variance over the squared scale."""
        return (degrees := self.degrees) / (degrees - 2)

    def std(self, part: Array = None) -> Array:
        """In the user's units: of a new target, or of one `part` of the squared scale."""
        squares = self.squared_scale if part is None else part
        return self.target.scale.spread * np.sqrt(self.variance_ratio * squares)

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        reach = np.sqrt(self.squared_scale) * stdtrit(self.degrees, (1 + level) / 2)
        low, high = self.outputs - reach, self.outputs + reach
        return self.target.expected(low), self.target.expected(high)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        squares = (self.target.standard(values) - self.outputs) ** 2
        density = t_log_density(squares, self.squared_scale, self.degrees)
        return density - np.log(self.target.scale.spread)

    def chances(self, values: np.ndarray) -> np.ndarray:
        return 2 * stdtr(self.degrees, -self._misses(values))

    def beside_best(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values, self.expected

    def scores(self, values: np.ndarray, weights: Any = 1.0) -> Scores:
        weights = np.broadcast_to(weights, values.shape)
        coverage = np.average(self.chances(values) >= 0.05, axis=0, weights=weights)
        rmse = _rmse(self.expected - values, weights)
        return {"rmse": rmse.tolist(), "coverage": coverage.tolist()}

    def columns(self, level: float) -> dict[str, np.ndarray]:
        parts = self.expected, self.std(), *self.interval(level)
        return {
            f"{name}_{suffix}": part[:, k]
            for k, name in enumerate(self.target.names)
            for suffix, part in zip(("pred", "std", "low", "high"), parts, strict=True)
        }

    def with_input_errors(self, variance: np.ndarray) -> Self:
        return replace(self, noise=self.noise + variance / self.variance_ratio)

    def relative_to(self, values: np.ndarray) -> Self:
        usual = np.quantile(self._misses(values), 0.8, axis=0) / stdtrit(self.degrees, 0.9)
        factor = np.maximum(usual, 0.2) ** 2  # on exact data, rounding is no surprise
        return replace(self, noise=factor * self.noise, model=factor * self.model)

    def _misses(self, values: np.ndarray) -> np.ndarray:
        return np.abs(self.target.standard(values) - self.outputs) / np.sqrt(self.squared_scale)


def _rmse(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column, without squaring, which could overflow."""
    return np.hypot.reduce(errors * np.sqrt(weights / weights.sum(0)), initial=0)
