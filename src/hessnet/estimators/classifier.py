"""Classes, with moderated probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from hessnet.analysis.leave_one_out import leave_one_out
from hessnet.estimators.base import Estimator
from hessnet.estimators.inputs import rowwise
from hessnet.targets.classes import Classes


class Classifier(ClassifierMixin, Estimator):
    """A committee of small Bayesian networks for two or more classes, with any labels.

    The settings, and `input_std`, are those of `Regressor`.
    """

    _kind = Classes
    classes_: np.ndarray

    @rowwise
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self._distribution(X, None).best
        return self.classes_[best]

    @rowwise
    def predict_proba(self, X: Any, *, input_std: Any = None) -> np.ndarray:
        """A probability for each of `classes_`, drawn towards even where the model is unsure."""
        if input_std is None:
            return self.model_.expected(self._coded(X))
        return self._distribution(X, input_std).expected

    @rowwise
    def predict_log_proba(self, X: Any, *, input_std: Any = None) -> np.ndarray:
        return self._distribution(X, input_std).log_probabilities

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each training row's class had it been left out."""
        best = self.leave_one_out_proba(X, y, sample_weight).argmax(1)
        return self.classes_[best]

    def leave_one_out_proba(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        return leave_one_out(self._current(), self._rows(X, y, sample_weight))

    def _check_targets(self, y: Any) -> None:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if y.dtype.kind != "f":  # any two numbers are two classes
            check_classification_targets(y)
