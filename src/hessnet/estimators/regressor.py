"""Numbers, with error bars."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from hessnet.analysis.leave_one_out import leave_one_out
from hessnet.data.frames import measured
from hessnet.estimators.base import Estimator
from hessnet.estimators.inputs import rowwise
from hessnet.fit.runner import Progress, silent
from hessnet.targets.numbers import Numbers

Arrays = tuple[np.ndarray, ...]


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):
    """A committee of small Bayesian networks for one or several numeric targets.

    `hidden` is "auto" or the sizes of the hidden layers, and `committee` "auto" or the number of
    networks: `hidden=(10,), committee=1` gives one plain network. The model depends on
    `random_state` but not on `n_jobs`. X may hold categories and missing values. `max_seconds` is a
    time budget for a fit, and `device="cuda"` trains on a GPU. For a Dask X, the predictions are
    Dask arrays.

    `family` says which values a target can take: "real", "positive", "count", bounds (low, high),
    or a dict of these by target name. `family_` lists what was used. `outliers="keep"` takes every
    target as true.

    `input_std`, where a method takes it, averages over the inputs' measurement errors. It is a
    standard deviation for each column or each cell, or a dict of them by column name.
    """

    _kind = Numbers

    def __init__(
        self,
        *,
        hidden: str | tuple[int, ...] = "auto",
        committee: str | int = "auto",
        family: Any = "auto",
        outliers: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
        max_seconds: float | None = None,
        device: Any = "cpu",
    ) -> None:
        self.hidden, self.committee = hidden, committee
        self.family, self.outliers = family, outliers
        self.random_state, self.n_jobs = random_state, n_jobs
        self.max_seconds, self.device = max_seconds, device

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        y_std: Any = None,
        censored: Any = None,
        groups: Any = None,
        progress: Progress = silent,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """As `Classifier.fit`. Where there are several targets, y may have gaps.

        `y_std` is each value's known measurement error. `censored` is 1 or True where the true
        value is above the one given, and −1 where it is below. Both are shaped like y, and every
        method that takes the training table takes them again.
        """
        known = {"y_std": y_std, "censored": censored}
        return self._fit(X, y, sample_weight, groups, progress, checkpoint, **known)

    @rowwise
    def predict(self, X: Any, return_std: bool = False, *, input_std: Any = None) -> Any:
        """The expected target, shaped like y.

        With `return_std`, also the standard deviation of a new target: noise and model together.
        """
        if not return_std and input_std is None:
            return self._shaped(self.model_.expected(self._coded(X)))
        found = self._distribution(X, input_std)
        mean = self._shaped(found.expected)
        return (mean, self._shaped(found.std())) if return_std else mean

    @rowwise
    def predict_quantile(self, X: Any, level: float, *, input_std: Any = None) -> np.ndarray:
        """The value below which a new target falls with the probability `level`, shaped like y."""
        return self._shaped(self._distribution(X, input_std).quantile(level))

    @rowwise
    def predict_interval(self, X: Any, level: float = 0.95, *, input_std: Any = None) -> Arrays:
        """(low, high), between which a new target falls with the probability `level`."""
        return tuple(map(self._shaped, self._distribution(X, input_std).interval(level)))

    @rowwise
    def predict_summary(self, X: Any, level: float = 0.95, *, input_std: Any = None) -> Arrays:
        """(mean, std, low, high), for the work of one of them."""
        found = self._distribution(X, input_std)
        return tuple(map(self._shaped, (found.expected, found.std(), *found.interval(level))))

    @rowwise
    def predict_uncertainty(self, X: Any) -> Arrays:
        """The standard deviation in two parts, whose squares add up: noise, and the model."""
        return tuple(map(self._shaped, self._distribution(X, None).std_parts()))

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None, **known: Any) -> np.ndarray:
        """Each training row's prediction had it been left out, shaped like y."""
        return self._shaped(
            leave_one_out(self._current(), self._rows(X, y, sample_weight, **known))
        )

    def _check_targets(self, y: Any) -> None:
        y, _ = measured(y)
        gaps = "allow-nan" if np.asarray(y).shape[1:] > (1,) else True
        check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=gaps, input_name="y")
