"""Numbers, with error bars."""

from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array

from hessnet.analysis.leave_one_out import leave_one_out
from hessnet.estimators.base import Estimator, rowwise
from hessnet.targets.numbers import Numbers

Arrays = tuple[np.ndarray, ...]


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

    _kind = Numbers

    @rowwise
    def predict(self, X: Any, return_std: bool = False, *, input_std: Any = None) -> Any:
        """The expected target, shaped like y.

        With `return_std`, also the standard deviation of a new target: noise and model together.
        """
        if not return_std:
            return self._shaped(self.model_.expected(self._coded(X)))
        found = self._distribution(X, input_std)
        return self._shaped(found.expected), self._shaped(found.std())

    def predict_interval(self, X: Any, level: float = 0.95, *, input_std: Any = None) -> Arrays:
        """(low, high), between which a new target falls with the probability `level`."""
        return self.predict_summary(X, level, input_std=input_std)[2:]

    @rowwise
    def predict_summary(self, X: Any, level: float = 0.95, *, input_std: Any = None) -> Arrays:
        """(mean, std, low, high), for the work of one of them."""
        found = self._distribution(X, input_std)
        return tuple(map(self._shaped, (found.expected, found.std(), *found.interval(level))))

    @rowwise
    def predict_uncertainty(self, X: Any) -> Arrays:
        """The standard deviation in two parts, whose squares add up: noise, and the model."""
        found = self._distribution(X, None)
        return self._shaped(found.std(found.noise)), self._shaped(found.std(found.model))

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each training row's prediction had it been left out, shaped like y."""
        return self._shaped(leave_one_out(self._current(), self._rows(X, y, sample_weight)))

    def _check_targets(self, y: Any) -> None:
        check_array(y, ensure_2d=False, dtype=float, input_name="y")
