"""Classes, with moderated probabilities."""

from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from hessnet.estimators.base import Estimator, _Plan, linear_prediction
from hessnet.estimators.committee import logits_of
from hessnet.estimators.problem import Problem

MOST_CLASSES = 200


class Classifier(ClassifierMixin, Estimator):
    """A committee of small Bayesian networks for two or more classes, with any labels.

    The settings are those of `Regressor`.
    """

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A probability for each of `classes_`, drawn towards even where the model is unsure."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with self._features_of(X) as features:
            return self.of_features(features)

    def of_features(self, features: np.ndarray) -> np.ndarray:
        return log_probabilities(logits_of(self.members_, features))

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log of the probability given to each row's label; −inf for an unknown one."""
        logs, labels = self.predict_log_proba(X), column_or_1d(y)
        if len(labels) != len(logs):
            raise ValueError(f"y has shape {labels.shape}, but shape ({len(logs)},) is needed")
        matches = labels.astype(object)[:, None] == self.classes_.astype(object)
        return logs.max(1, where=matches, initial=-np.inf)

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if y.dtype.kind != "f" or len(np.unique(y)) > 2:  # any two numbers are two classes
            check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not 2 <= len(self.classes_) <= MOST_CLASSES:
            found = "1 class" if len(self.classes_) == 1 else f"{len(self.classes_):,} classes"
            raise ValueError(f"the target has {found}; it needs from 2 to {MOST_CLASSES}")
        return codes

    def _fit(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: _Plan
    ) -> None:
        one_hot = np.eye(len(self.classes_))[targets]
        if len(self.classes_) == 2:
            selection = plan.select(Problem(features, one_hot[:, 1:], weights, "sigmoid"))
        else:
            selection = plan.select(Problem(features, one_hot, weights, "softmax"))
        self.members_ = selection.members(plan.progress)
        self.validation_ = {}
        for prefix, logits in (
            ("", selection.prediction()),
            ("linear_", linear_prediction(selection)),
        ):
            logs = log_probabilities(logits)
            scores = {"error_rate": logs.argmax(1) != targets, "log_loss": -(logs * one_hot).sum(1)}
            for name, values in scores.items():
                self.validation_[prefix + name] = float(np.average(values, weights=weights[:, 0]))


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    """A column per class. A single logit is that of the second class against the first."""
    return log_softmax(np.c_[0 * logits, logits] if logits.shape[1] == 1 else logits, axis=1)
