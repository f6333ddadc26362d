"""Classes, with moderated probabilities."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from hessnet.bayes.posterior import laplace
from hessnet.bayes.prior import Prior
from hessnet.estimators.base import Estimator
from hessnet.estimators.committee import (
    PRUNED,
    Committee,
    Member,
    class_logits,
    log_probabilities,
)
from hessnet.estimators.distilling import Lesson, Student
from hessnet.estimators.intake import checked_sample_weight
from hessnet.estimators.planning import Plan
from hessnet.estimators.problem import Problem
from hessnet.estimators.refitting import LargeChange
from hessnet.estimators.rowwise import rowwise
from hessnet.estimators.selection import HeldOut, Selection
from hessnet.estimators.stacking import stack

MOST_CLASSES = 200
_LEAST_LOG_LOSS = 0.05  # a tolerance is taken of at least this, since 2% of nothing cannot be met


class Classifier(ClassifierMixin, Estimator):
    """A committee of small Bayesian networks for two or more classes, with any labels.

    The settings, and `input_std`, are those of `Regressor`.
    """

    classes_: np.ndarray

    @rowwise
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any, *, input_std: Any = None) -> np.ndarray:
        """A probability for each of `classes_`, drawn towards even where the model is unsure."""
        return np.exp(self.predict_log_proba(X, input_std=input_std))

    @rowwise
    def predict_log_proba(self, X: Any, *, input_std: Any = None) -> np.ndarray:
        with self._predicting(coded := self._coded(X)) as features:
            logits = self.members_.logits(features)
            if input_std is not None:
                carried = (
                    self._input_variances(input_std, coded) * self._slopes(coded, features) ** 2
                )
                logits = logits * self.members_[0].posterior.moderation_by(carried.sum(2).T).T
        return log_probabilities(logits)

    @rowwise
    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log of the probability given to each row's label; −inf for an unknown one."""
        logs = self.predict_log_proba(X)
        return logs.max(1, where=self._one_hot(y, len(logs)), initial=-np.inf)

    @rowwise
    def jacobian(self, X: Any) -> np.ndarray:
        """∂predict_proba/∂input in the user's units, shaped (N, classes, D)."""
        with self._predicting(coded := self._coded(X)) as features:
            slopes = class_logits(self._slopes(coded, features).mT).mT
            p = np.exp(self.of_features(features))[:, :, None]
        return p * (slopes - (p * slopes).sum(1, keepdims=True))

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each training row's class had it been left out."""
        return self.classes_[self.leave_one_out_proba(X, y, sample_weight).argmax(1)]

    def leave_one_out_proba(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        with self._predicting(coded := self._coded(X)) as features:
            shifts = self._shifts(self._training_problem(coded, y, sample_weight))
            return np.exp(log_probabilities(self._shifted_logits(features, shifts)))

    def suspicious_rows(self, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
        """The training labels, from the one that the other rows expect least.

        The columns are row (from 0), target, value, expected, and the chance given to the value.
        """
        p = self.leave_one_out_proba(X, y, sample_weight)
        one_hot = self._one_hot(y, len(p))
        columns = {
            "row": np.arange(len(p)),
            "target": self.target_names_[0],
            "value": self.classes_[one_hot.argmax(1)],
            "expected": self.classes_[p.argmax(1)],
            "chance": p[one_hot],
        }
        return pd.DataFrame(columns).sort_values("chance", kind="stable", ignore_index=True)

    def influence(self, X: Any, y: Any, at: Any, sample_weight: Any = None) -> np.ndarray:
        """How much each training row adds to the probabilities for each row of `at`.

        That is each probability less the one without the row, shaped (M, N, classes).
        """
        with self._predicting(coded := self._coded(X)):
            asked = self.encoder_.features(self._coded(at))
            shifts = self._shifts(self._training_problem(coded, y, sample_weight), asked)
            without = np.exp(log_probabilities(self._shifted_logits(asked, shifts)))
            return np.swapaxes(np.exp(self.of_features(asked)) - without, 0, 1)

    def of_features(self, features: np.ndarray) -> np.ndarray:
        return log_probabilities(self.members_.logits(features))

    @staticmethod
    def _target_values(y: Any) -> np.ndarray:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if y.dtype.kind != "f":
            check_classification_targets(y)
        return np.unique(y)

    def _learn_targets(self, values: np.ndarray) -> int:
        self.classes_ = np.unique(values)
        if values.dtype.kind == "f" and len(self.classes_) > 2:  # any two numbers are two classes
            check_classification_targets(self.classes_.repeat(2))
        if not 2 <= len(self.classes_) <= MOST_CLASSES:
            found = "1 class" if len(self.classes_) == 1 else f"{len(self.classes_):,} classes"
            raise ValueError(f"the target has {found}; it needs from 2 to {MOST_CLASSES}")
        return 1

    def _coded_targets(self, y: Any) -> np.ndarray:
        labels = check_array(y, ensure_2d=False, dtype=None, input_name="y").ravel()
        return pd.Index(self.classes_).get_indexer(labels)

    def _problem_of(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        return _problem_of(features, np.eye(len(self.classes_))[targets], weights)

    def _select(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> Selection:
        return plan.select(self._problem_of(features, targets, weights))

    def _conclude(
        self, selection: Selection, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> None:
        self.members_ = Committee(selection.members(plan.effort))
        logs = log_probabilities(selection.prediction())
        linear = _scores(log_probabilities(selection.linear_prediction()), targets, weights)
        self.held_out_ = HeldOut(targets, np.exp(logs), selection.curves())
        self.validation_ = _scores(logs, targets, weights) | {
            f"linear_{k}": v for k, v in linear.items()
        }

    def _problem(self, coded: np.ndarray, y: Any, sample_weight: Any) -> Problem:
        one_hot, weights = (
            self._one_hot(y, len(coded)),
            checked_sample_weight(sample_weight, len(coded)),
        )
        if not one_hot.any(1).all():
            raise LargeChange
        return _problem_of(self.encoder_.features(coded), one_hot.astype(float), weights[:, None])

    def _require_fit_to(self, problem: Problem) -> None:
        labels = class_logits(problem.targets).argmax(1)
        if len(np.unique(labels)) < len(self.classes_):
            raise LargeChange
        log_loss = _scores(self.of_features(problem.features), labels, problem.weights)["log_loss"]
        if log_loss > 1.15 * self.validation_["log_loss"] + _LEAST_LOG_LOSS:
            raise LargeChange

    def _lesson(self, features: np.ndarray, real: Problem, tolerance: float) -> Lesson:
        logs = self.of_features(features)
        problem = _problem_of(features, np.exp(logs), np.ones((len(logs), 1)))
        allowed = tolerance * max(self.validation_["log_loss"], _LEAST_LOG_LOSS)
        return Lesson(problem, allowed, -(np.exp(logs) * logs).sum(1))

    def _taught(self, student: Student, lesson: Lesson, real: Problem) -> Self:
        """The lesson's probabilities are moderated already, so its rows give the posterior."""
        network, w, projection, excess = student
        loss, prior = (
            lesson.rows.loss(network, projection),
            Prior.weight_decay(network, lesson.decay),
        )
        member = Member(PRUNED, 1.0, laplace(loss, w, prior), projection)
        (share,) = stack(Committee([member]).logits(lesson.rows.features)[None], lesson.rows)
        model = self._with([replace(member, share=float(share))], real)
        model.validation_ = self.validation_ | {"log_loss": self.validation_["log_loss"] + excess}
        return model

    def _one_hot(self, y: Any, rows: int) -> np.ndarray:
        labels = column_or_1d(y)
        if len(labels) != rows:
            raise ValueError(f"y has shape {labels.shape}, but shape ({rows},) is needed")
        return pd.Index(self.classes_).get_indexer(labels)[:, None] == np.arange(len(self.classes_))

    def _shifted_logits(self, features: np.ndarray, shifts: list[np.ndarray]) -> np.ndarray:
        return self.members_.logits(features) + sum(
            member.share * member.posterior.moderation(member.inputs(features)) * shift
            for member, shift in zip(self.members_, shifts, strict=True)
        )


def _problem_of(features: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Problem:
    if probabilities.shape[1] == 2:
        return Problem(features, probabilities[:, 1:], weights, "sigmoid")
    return Problem(features, probabilities, weights, "softmax")


def _scores(logs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    by_row = {
        "error_rate": logs.argmax(1) != labels,
        "log_loss": -logs[np.arange(len(logs)), labels],
    }
    return {name: float(np.average(v, weights=weights[:, 0])) for name, v in by_row.items()}
