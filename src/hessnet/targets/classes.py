"""One target of two or more classes, with any labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from hessnet.arrays.namespace import Array
from hessnet.network.likelihoods import LIKELIHOODS
from hessnet.targets.base import (
    Deferred,
    InputErrors,
    NewRows,
    Predictive,
    Scores,
    SoftLabels,
    Target,
    named,
)
from hessnet.targets.problem import CodedRows, Problem
from hessnet.targets.stacking import least_cross_entropy

MOST_CLASSES = 200
_LEAST_LOG_LOSS = 0.05  # a tolerance is taken of at least this, since 2% of nothing cannot be met
_WORSE = 1.15  # times the held-out log loss: a table on which a model errs more is another table
_UNKNOWN = np.log(1e-15)  # how a label that the model lacks is scored


@dataclass(frozen=True, eq=False)
class Classes(Target):
    labels: np.ndarray

    task, effect_unit, loss_name = "classification", "probability", "log loss"

    @staticmethod
    def outline(y: Any) -> np.ndarray:
        if pd.isna(y := np.asarray(y).ravel()).any():
            raise ValueError(f"y has no class in row {pd.isna(y).argmax()} (counting from 0)")
        return np.unique(y)

    @classmethod
    def of(cls, names: list[Any], outline: np.ndarray, family: Any = "auto") -> Classes:
        labels = np.unique(outline)
        if labels.dtype.kind == "f" and len(labels) > 2 and (labels % 1).any():
            raise ValueError("Unknown label type: y is continuous, and needs a Regressor")
        if not 2 <= len(labels) <= MOST_CLASSES:
            found = "1 class" if len(labels) == 1 else f"{len(labels):,} classes"
            raise ValueError(f"the target has {found}; it needs from 2 to {MOST_CLASSES}")
        return cls(named(names, 1), labels)

    @property
    def classes(self) -> np.ndarray:
        return self.labels

    @property
    def output(self) -> str:
        """Two classes have one logit: the second's over the first's."""
        return "sigmoid" if len(self.labels) == 2 else "softmax"

    @property
    def output_names(self) -> list[str]:
        return [f"{self.names[0]}_prob_{label}" for label in self.labels]

    def coded(self, y: Any, rows: int) -> np.ndarray:
        """−1 for a label that the model lacks."""
        if (y := np.asarray(y)).shape not in ((rows,), (rows, 1)):
            raise ValueError(f"y has shape {y.shape}, but shape ({rows},) is needed")
        return pd.Index(self.labels).get_indexer(y.ravel())

    def strata(self, values: np.ndarray) -> np.ndarray:
        return values

    def problem(self, features: np.ndarray, rows: CodedRows) -> Problem:
        if (rows.values < 0).any():
            raise ValueError("the target has a class that the model was not fitted on")
        return self._problem(features, np.eye(len(self.labels))[rows.values], rows.weights)

    def stack(self, outputs: np.ndarray, problem: Problem) -> np.ndarray:
        return least_cross_entropy(outputs, problem)

    def validation(
        self, seen: Predictive, linear: np.ndarray, rows: CodedRows, kept: np.ndarray, outliers: Any
    ) -> Scores:
        yardstick = Categorical(self, linear).scores(rows.values, kept)
        return seen.scores(rows.values, kept) | {f"linear_{k}": v for k, v in yardstick.items()}

    def expected(self, features: Array, outputs: Array) -> Array:
        return Categorical(self, outputs).expected

    def distribution(
        self, features: Array, outputs: Array, variance: Array, new: NewRows | None = None
    ) -> Categorical:
        """The members' variances are in the logits already, which they have moderated."""
        return Categorical(self, outputs)

    def slopes(self, features: np.ndarray, outputs: Deferred, slopes: np.ndarray) -> np.ndarray:
        p, slopes = self.expected(features, outputs())[:, :, None], _by_class(slopes.mT).mT
        return p * (slopes - (p * slopes).sum(1, keepdims=True))

    def effect(self, change: np.ndarray) -> np.ndarray:
        """The probability that moves from some classes to others."""
        return np.abs(change).sum(-1, keepdims=True) / 2

    def checks(self, rows: CodedRows, problem: Problem, outputs: Any) -> Scores:
        counts = np.bincount(rows.values, minlength=len(self.labels))
        return Categorical(self, outputs).scores(rows.values, rows.weights) | {"counts": counts}

    def still_fits(self, checks: dict[str, np.ndarray], weights: Any, before: Scores) -> bool:
        log_loss = np.average(checks["log_loss"], weights=weights)
        all_there = checks["counts"].any(0).all()
        return bool(all_there and log_loss <= _WORSE * before["log_loss"] + _LEAST_LOG_LOSS)

    def soft_labels(
        self, features: np.ndarray, teacher: Any, real: Any, tolerance: float, before: Scores
    ) -> SoftLabels:
        logs = teacher.log_probabilities
        problem = self._problem(features, np.exp(logs), np.ones((len(logs), 1)))
        allowed = tolerance * max(before["log_loss"], _LEAST_LOG_LOSS)
        return SoftLabels(problem, allowed, -(np.exp(logs) * logs).sum(1))

    def with_excess(self, validation: Scores, excess: float) -> Scores:
        raised = validation.keys() & {"log_loss", "tame_log_loss"}
        return validation | {key: validation[key] + excess for key in raised}

    def _problem(self, features: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> Problem:
        targets = shares[:, 1:] if self.output == "sigmoid" else shares
        return Problem(features, targets, weights, self.output)


@dataclass(frozen=True, eq=False)
class Categorical(Predictive):
    target: Classes

    @property
    def expected(self) -> Array:
        if self.target.output == "sigmoid":
            both = np.concatenate([-self.outputs, self.outputs], axis=-1)
            return LIKELIHOODS["sigmoid"].predict(both)
        return LIKELIHOODS["softmax"].predict(self.outputs.T).T

    @property
    def log_probabilities(self) -> np.ndarray:
        return log_softmax(_by_class(self.outputs), axis=-1)

    @property
    def best(self) -> np.ndarray:
        """Each row's most probable class, as its place."""
        return _by_class(self.outputs).argmax(1)

    def log_density(self, values: np.ndarray) -> np.ndarray:
        own = self.log_probabilities[np.arange(len(values)), values]
        return np.where(values < 0, -np.inf, own)[:, None]

    def chances(self, values: np.ndarray) -> np.ndarray:
        return np.exp(self.log_density(values))

    def beside_best(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.target.labels[values], self.target.labels[self.best]

    def scores(self, values: np.ndarray, weights: Any = 1.0) -> Scores:
        logs = np.where(values < 0, _UNKNOWN, self.log_density(values)[:, 0])
        by_row = {"error_rate": self.best != values, "log_loss": -logs}
        weights = np.broadcast_to(weights, (len(values), 1))[:, 0]
        return {name: float(np.average(each, weights=weights)) for name, each in by_row.items()}

    def columns(self, level: float) -> dict[str, np.ndarray]:
        best = np.array(list(map(str, self.target.labels)), dtype=object)[self.best]
        each = zip(self.target.output_names, self.expected.T, strict=True)
        return {f"{self.target.names[0]}_pred": best, **dict(each)}

    def with_input_errors(self, errors: InputErrors) -> Self:
        likelihood = LIKELIHOODS[self.target.output]
        moderated = likelihood.moderated(self.outputs.T, likelihood.pooled(errors.variance().T))
        return replace(self, outputs=moderated.T)


def _by_class(logits: np.ndarray) -> np.ndarray:
    """One for each class along the last axis, also where two classes share one."""
    return np.concatenate([0 * logits, logits], -1) if logits.shape[-1] == 1 else logits
