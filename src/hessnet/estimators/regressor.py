"""Numbers, with error bars."""

from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from hessnet.estimators.base import Estimator, _Plan, linear_prediction
from hessnet.estimators.committee import mean_of, moments_of
from hessnet.estimators.encoding import Scale
from hessnet.estimators.noise import Noise, fit_noise, t_log_density
from hessnet.estimators.problem import Problem
from hessnet.estimators.wild import select_without_wild


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A committee of small Bayesian networks for one or several numeric targets.

    `hidden` is "auto" or the sizes of the hidden layers, and `committee` "auto" or the number of
    networks: `hidden=(10,), committee=1` gives one plain network. The model depends on
    `random_state` but not on `n_jobs`. X may hold categories and missing values.
    """

    target_scale_: Scale
    noise_: list[Noise]
    flat_target_: bool

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected target, shaped like y.

        With `return_std`, also the standard deviation of a new target: noise and model together.
        """
        if return_std:
            return self.predict_summary(X)[:2]
        with self._features_of(X) as features:
            return self._in_units(mean_of(self.members_, features))

    def predict_uncertainty(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation in two parts, whose squares add up: the noise's and the model's."""
        _, noise, model = self._distribution(X)
        return self._std(noise), self._std(model)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), between which a new target falls with the probability `level`."""
        return self.predict_summary(X, level)[2:]

    def predict_summary(
        self, X: Any, level: float = 0.95
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """(mean, std, low, high), for the work of one of them."""
        mean, noise, model = self._distribution(X)
        reach = self._reach(noise + model, level)
        low, high = self._in_units(mean - reach), self._in_units(mean + reach)
        return self._in_units(mean), self._std(noise + model), low, high

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log of the predictive density at each target, shaped like y."""
        mean, noise, model = self._distribution(X)
        errors = self.target_scale_.standard(self._targets_like_fit(y, len(mean))) - mean
        density = t_log_density(errors**2, noise + model, self._degrees)
        return self._shaped(density - np.log(self.target_scale_.spread))

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self.flat_target_ = y.ndim == 1
        return y.reshape(len(y), -1)

    def _fit(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: _Plan
    ) -> None:
        def problem_with(weights: np.ndarray) -> Problem:
            self.target_scale_ = _target_scale(targets, weights)
            standard = self.target_scale_.standard(targets).clip(-1e100, 1e100)
            return Problem(features, standard, weights, "linear")

        selection = select_without_wild(problem_with, weights, plan.select)
        problem = problem_with(selection.problem.weights)
        mean, variance = selection.prediction(), selection.variance()
        self.noise_ = [
            fit_noise(problem, k, mean[:, k], variance[:, k], plan.seed)
            for k in range(mean.shape[1])
        ]
        self.members_ = selection.members(plan.progress)

        def average(values: np.ndarray) -> np.ndarray:
            return np.average(values, axis=0, weights=weights[:, 0])

        def rmse(prediction: np.ndarray) -> list[float]:
            squares = average((prediction - problem.targets) ** 2)
            return (self.target_scale_.spread * np.sqrt(squares)).tolist()

        reach = self._reach(sum(self._squared_scales(features, mean, variance)), 0.95)
        self.validation_ = {
            "rmse": rmse(mean),
            "coverage": average(np.abs(mean - problem.targets) <= reach).tolist(),
            "linear_rmse": rmse(linear_prediction(selection)),
            "wild_targets": np.broadcast_to(problem.weights == 0, mean.shape).sum(0).tolist(),
        }

    def of_features(self, features: np.ndarray) -> np.ndarray:
        """In standard units: the mean, and the two parts of the squared scale."""
        mean, variance = moments_of(self.members_, features)
        return np.stack([mean, *self._squared_scales(features, mean, variance)])

    def _distribution(self, X: Any) -> np.ndarray:
        with self._features_of(X) as features:
            return self.of_features(features)

    def _squared_scales(
        self, features: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        each = zip(self.noise_, mean.T, variance.T, strict=True)
        noise, model = np.stack([n.squared_scales(features, *moments) for n, *moments in each], -1)
        return noise, model

    @property
    def _degrees(self) -> np.ndarray:
        return np.array([noise.degrees for noise in self.noise_])

    def _reach(self, squared_scale: Any, level: float) -> np.ndarray:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        return np.sqrt(squared_scale) * stdtrit(self._degrees, (1 + level) / 2)

    def _std(self, squared_scale: np.ndarray) -> np.ndarray:
        variance = squared_scale * self._degrees / (self._degrees - 2)
        return self._shaped(np.sqrt(variance) * self.target_scale_.spread)

    def _in_units(self, standard: np.ndarray) -> np.ndarray:
        return self._shaped(self.target_scale_.centre + standard * self.target_scale_.spread)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.flat_target_ else values

    def _targets_like_fit(self, y: Any, rows: int) -> np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        shape = (rows, len(self.noise_))
        if y.reshape(len(y), -1).shape != shape:
            raise ValueError(
                f"y has shape {y.shape}, but shape {shape[: 2 - self.flat_target_]} is needed"
            )
        return y.reshape(shape)


def _target_scale(targets: np.ndarray, weights: np.ndarray) -> Scale:
    """A constant target gets a spread at the level of its rounding, so that it has a density."""
    each = zip(targets.T, np.broadcast_to(weights, targets.shape).T, strict=True)
    scales = [Scale.of(values[:, None], counts) for values, counts in each]
    centre, spread = (
        np.concatenate(parts) for parts in zip(*((s.centre, s.spread) for s in scales), strict=True)
    )
    return Scale(
        centre, np.where(spread > 0, spread, 1e-6 * np.where(centre != 0, np.abs(centre), 1))
    )
