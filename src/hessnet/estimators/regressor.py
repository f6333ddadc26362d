"""Numbers, with error bars."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from hessnet.bayes.posterior import laplace
from hessnet.bayes.prior import Prior
from hessnet.estimators import noise as noises
from hessnet.estimators.base import Estimator
from hessnet.estimators.committee import PRUNED, Committee, Member
from hessnet.estimators.distilling import Lesson, Student
from hessnet.estimators.encoding import Scale
from hessnet.estimators.intake import checked_sample_weight
from hessnet.estimators.noise import Noise
from hessnet.estimators.planning import Plan
from hessnet.estimators.problem import Problem
from hessnet.estimators.refitting import LargeChange
from hessnet.estimators.rowwise import rowwise
from hessnet.estimators.selection import HeldOut, Selection
from hessnet.estimators.wild import select_without_wild, wild_limits

Summary = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A committee of small Bayesian networks for one or several numeric targets.

    `hidden` is "auto" or the sizes of the hidden layers, and `committee` "auto" or the number of
    networks: `hidden=(10,), committee=1` gives one plain network. The model depends on
    `random_state` but not on `n_jobs`. X may hold categories and missing values. `max_seconds` is a
    time budget for a fit, and `device="cuda"` trains on a GPU. For a Dask X, the predictions are
    Dask arrays.

    `input_std`, where a method takes it, adds the inputs' measurement errors to the error bar: a
    standard deviation for each column or each cell, or a dict of them by column name.
    """

    target_scale_: Scale
    flat_target_: bool
    noise_: list[Noise]
    wild_limits_: np.ndarray
    """For each target, the standardised residual from which a value was set aside; 0 for none."""

    @rowwise
    def predict(self, X: Any, return_std: bool = False, *, input_std: Any = None) -> Any:
        """The expected target, shaped like y.

        With `return_std`, also the standard deviation of a new target: noise and model together.
        """
        if return_std:
            return self.predict_summary(X, input_std=input_std)[:2]
        with self._predicting(self._coded(X)) as features:
            return self._in_units(self.members_.mean(features))

    def predict_interval(
        self, X: Any, level: float = 0.95, *, input_std: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), between which a new target falls with the probability `level`."""
        return self.predict_summary(X, level, input_std=input_std)[2:]

    @rowwise
    def predict_summary(self, X: Any, level: float = 0.95, *, input_std: Any = None) -> Summary:
        """(mean, std, low, high), for the work of one of them."""
        with self._predicting(coded := self._coded(X)) as features:
            mean, noise, model = self._distribution(coded, features)
            if input_std is not None:
                carried = (
                    self._input_variances(input_std, coded) * self._slopes(coded, features) ** 2
                )
                noise = noise + carried.sum(2) / self._variance_ratio
        return self._summary(mean, noise + model, level)

    @rowwise
    def predict_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation in two parts, whose squares add up: noise, and the model."""
        with self._predicting(coded := self._coded(X)) as features:
            _, noise, model = self._distribution(coded, features)
        return self._std(noise), self._std(model)

    @rowwise
    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log of the predictive density at each target, shaped like y."""
        with self._predicting(coded := self._coded(X)) as features:
            mean, noise, model = self._distribution(coded, features)
        errors = self._standard_targets(y, len(mean)) - mean
        density = noises.t_log_density(errors**2, noise + model, self._degrees)
        return self._shaped(density - np.log(self.target_scale_.spread))

    @rowwise
    def jacobian(self, X: Any) -> np.ndarray:
        """∂prediction/∂input in the user's units, shaped (N, K, D); 0 for a category or a gap."""
        with self._predicting(coded := self._coded(X)) as features:
            return self._slopes(coded, features) * self.target_scale_.spread[:, None]

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each training row's prediction had it been left out, shaped like y."""
        with self._predicting(coded := self._coded(X)):
            return self._in_units(self._left_out(self._training_problem(coded, y, sample_weight)))

    def suspicious_rows(self, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
        """The training targets, from the one that the other rows expect least.

        The columns are row (from 0), target, value, expected, and the chance of so large a miss.
        """
        with self._predicting(coded := self._coded(X)) as features:
            problem = self._training_problem(coded, y, sample_weight)
            expected, (_, noise, model) = (
                self._left_out(problem),
                self._distribution(coded, features),
            )
        misses = np.abs(problem.targets - expected) / np.sqrt(noise + model)
        # Leave-one-out flatters the errors, so each is judged against the others.
        misses /= np.maximum(np.quantile(misses, 0.8, axis=0) / stdtrit(self._degrees, 0.9), 0.2)
        rows, targets = np.indices(misses.shape)
        columns = {
            "row": rows,
            "target": np.array(self.target_names_)[targets],
            "value": np.asarray(y, dtype=float),
            "expected": self._in_units(expected),
            "chance": 2 * stdtr(self._degrees, -misses),
        }
        order = np.lexsort([-misses.ravel(), columns["chance"].ravel()])
        return pd.DataFrame({name: values.ravel()[order] for name, values in columns.items()})

    def influence(self, X: Any, y: Any, at: Any, sample_weight: Any = None) -> np.ndarray:
        """How much each training row adds to the prediction for each row of `at`.

        That is the prediction less the one without the row: (M, N), or (M, N, K) for a 2-D y.
        """
        with self._predicting(coded := self._coded(X)):
            problem = self._training_problem(coded, y, sample_weight)
            shifts = self._shifts(problem, self.encoder_.features(self._coded(at)))
        added = -sum(m.share * shift for m, shift in zip(self.members_, shifts, strict=True))
        return self._shaped(np.swapaxes(added, 0, 1) * self.target_scale_.spread)

    def of_features(self, features: np.ndarray) -> np.ndarray:
        """In standard units: the mean, and the two parts of the squared scale."""
        mean, variance = self.members_.moments(features)
        return np.stack([mean, *noises.squared_scales(self.noise_, features, mean, variance)])

    def _distribution(self, coded: np.ndarray, features: np.ndarray) -> np.ndarray:
        parts = self.of_features(features)
        gaps, negative = np.isnan(coded), coded < 0
        for k, noise in enumerate(self.noise_):
            parts[2, :, k] += gaps @ noise.if_missing + negative @ noise.if_unseen
        return parts

    def _keep_effects(self, own: np.ndarray, shown: np.ndarray) -> None:
        super()._keep_effects(own, shown)
        each = zip(self.noise_, own.T, strict=True)
        self.noise_ = [noise.with_effects(e, self.encoder_, self.n_rows_) for noise, e in each]

    @staticmethod
    def _target_values(y: Any) -> np.ndarray:
        return np.zeros((0, *_numbers(y).shape[1:]))

    def _learn_targets(self, values: np.ndarray) -> int:
        self.flat_target_ = values.ndim == 1
        return 1 if self.flat_target_ else values.shape[1]

    def _coded_targets(self, y: Any) -> np.ndarray:
        y = _numbers(y)
        return y.reshape(len(y), -1)

    def _problem_of(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        standard = self.target_scale_.standard(targets).clip(-1e100, 1e100)
        return Problem(features, standard, weights, "linear")

    def _select(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> Selection:
        self.target_scale_, selection = select_without_wild(features, targets, weights, plan.select)
        return selection

    def _conclude(
        self, selection: Selection, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> None:
        problem, mean, variance = selection.problem, selection.prediction(), selection.variance()
        features = problem.features
        self.noise_ = noises.fit_noises(problem, mean, variance, plan.seed)
        squared_scale = sum(noises.squared_scales(self.noise_, features, mean, variance))
        self.noise_ = noises.for_whole_committee(self.noise_, selection.avoidable() / squared_scale)
        self.members_ = Committee(selection.members(plan.effort))
        self.wild_limits_ = wild_limits(self.members_.mean(features) - problem.targets, problem)

        def rmse(prediction: np.ndarray, counts: np.ndarray) -> list[float]:
            squares = _average(np.where(counts > 0, prediction - problem.targets, 0) ** 2, counts)
            return (self.target_scale_.spread * np.sqrt(squares)).tolist()

        levels = 1 - 2 * stdtr(self._degrees, -np.abs(mean - problem.targets) / squared_scale**0.5)
        prediction, _, low, high = (
            part.reshape(mean.shape) for part in self._summary(mean, squared_scale, 0.95)
        )
        self.held_out_ = HeldOut(targets, prediction, selection.curves(), low, high, levels)
        self.validation_ = {
            "rmse": rmse(mean, weights),
            "coverage": _average(levels <= 0.95, weights).tolist(),
            "linear_rmse": rmse(selection.linear_prediction(), weights),
            "tame_rmse": rmse(mean, problem.weights),
            "wild_targets": np.broadcast_to(problem.weights == 0, mean.shape).sum(0).tolist(),
        }

    def _problem(self, coded: np.ndarray, y: Any, sample_weight: Any) -> Problem:
        features, targets = self.encoder_.features(coded), self._standard_targets(y, len(coded))
        weights = checked_sample_weight(sample_weight, len(coded))[:, None]
        if self.wild_limits_.any():
            residuals = np.abs(self.members_.mean(features) - targets)
            weights = weights * ((self.wild_limits_ == 0) | (residuals < self.wild_limits_))
        return Problem(features, targets, weights, "linear")

    def _require_fit_to(self, problem: Problem) -> None:
        weights = np.broadcast_to(problem.weights, problem.targets.shape)
        if ((weights == 0).sum(0) != self.validation_["wild_targets"]).any():
            raise LargeChange
        squares = (self.members_.mean(problem.features) - problem.targets) ** 2
        rmse = self.target_scale_.spread * np.sqrt(_average(squares, weights))
        if (rmse > 1.15 * np.array(self.validation_["tame_rmse"])).any():
            raise LargeChange

    def _lesson(self, features: np.ndarray, real: Problem, tolerance: float) -> Lesson:
        """Errors count in units of the usual error, and less where the committee is lost."""
        mean, _, model = self.of_features(features)
        squares = self.of_features(real.features[: len(features)])[1:].sum(0) * self._variance_ratio
        usual = np.minimum(squares, np.quantile(squares, 0.98, axis=0)).mean(0)
        problem = Problem(features, mean, 1 / np.maximum(usual, model / 2), "linear")
        return Lesson(problem, mean.shape[1] * ((1 + tolerance) ** 2 - 1) / 2)

    def _taught(self, student: Student, lesson: Lesson, real: Problem) -> Self:
        """Its error bars are fitted to its misses of targets that are drawn from the committee."""
        (network, w, projection, excess), features = student, lesson.rows.features
        prior, beta = Prior.weight_decay(network, len(w) / (1 + w @ w)), lesson.rows.weights.max(0)
        posterior = laplace(
            real.loss(network, projection).sampled(50_000, 0), w, prior, noise_precision=beta
        )
        model = self._with([Member(PRUNED, 1.0, posterior, projection)], real)
        mean, noise, uncertain = self.of_features(features)
        draws = np.random.default_rng(0).standard_t(self._degrees, mean.shape)
        drawn = replace(
            lesson.rows,
            targets=mean + draws * np.sqrt(noise + uncertain),
            weights=np.ones((len(mean), 1)),
        )
        model.noise_ = noises.fit_noises(drawn, *model.members_.moments(features), 0)
        model = model._with(model.members_, real)  # the new noise has yet to learn of gaps
        rise = np.sqrt(1 + 2 * excess / len(beta))
        raised = {
            key: (rise * np.array(self.validation_[key])).tolist() for key in ("rmse", "tame_rmse")
        }
        model.validation_ = self.validation_ | raised
        return model

    def _left_out(self, problem: Problem) -> np.ndarray:
        shifts = zip(self.members_, self._shifts(problem), strict=True)
        return self.members_.mean(problem.features) + sum(m.share * shift for m, shift in shifts)

    @property
    def _degrees(self) -> np.ndarray:
        return np.array([noise.degrees for noise in self.noise_])

    @property
    def _variance_ratio(self) -> np.ndarray:
        """Of Student's t: its variance over its squared scale."""
        return self._degrees / (self._degrees - 2)

    def _summary(self, mean: np.ndarray, squared_scale: Any, level: float) -> Summary:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        reach = np.sqrt(squared_scale) * stdtrit(self._degrees, (1 + level) / 2)
        low, high = self._in_units(mean - reach), self._in_units(mean + reach)
        return self._in_units(mean), self._std(squared_scale), low, high

    def _std(self, squared_scale: np.ndarray) -> np.ndarray:
        return self._shaped(
            np.sqrt(squared_scale * self._variance_ratio) * self.target_scale_.spread
        )

    def _in_units(self, standard: np.ndarray) -> np.ndarray:
        return self._shaped(self.target_scale_.centre + standard * self.target_scale_.spread)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if self.flat_target_ else values

    def _standard_targets(self, y: Any, rows: int) -> np.ndarray:
        if isinstance(y, pd.DataFrame) and set(map(str, y.columns)) == set(self.target_names_):
            y = y.rename(columns=str)[self.target_names_]
        y = _numbers(y)
        shape = (rows, len(self.noise_))
        if y.reshape(len(y), -1).shape != shape:
            raise ValueError(
                f"y has shape {y.shape}, but shape {shape[: 2 - self.flat_target_]} is needed"
            )
        return self.target_scale_.standard(y.reshape(shape)).clip(-1e100, 1e100)


def _numbers(y: Any) -> np.ndarray:
    return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def _average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.average(values, axis=0, weights=np.broadcast_to(weights, values.shape))
