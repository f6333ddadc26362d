"""The figures that a report states: scores beside their yardsticks, and the least expected rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from hessnet.estimators.base import Estimator
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.report.outcomes import row_work, targets_of

FALSE_ALARMS = 0.01
"""Among N honest values the least chance is about 1/N. A suspicious one's is below this over N."""

_QUICK_WORK = 2e9  # multiplications: leave-one-out in a few tenths of a second


@dataclass(frozen=True)
class Score:
    """Held-out errors for one target: the RMSE, or for classes the share of wrong rows."""

    target: str
    error: float
    linear: float
    blind: float
    """Of the mean, or of the commonest class."""
    skill: float | None
    """The share of the variance, or of the log loss, that is explained; None if it is unknown."""
    rows: int
    coverage: float | None = None
    wild: int = 0
    tame_error: float | None = None
    """Without the wild values, which `error` and `linear` count and `blind` and `skill` do not."""

    @property
    def constant(self) -> bool:
        return self.blind == 0

    @property
    def useless(self) -> bool:
        """Choosing among networks on the held-out rows explains a few rows' worth by chance."""
        return self.skill is not None and self.skill < min(0.01 + 4 / self.rows, 0.5)

    @property
    def miscalibrated(self) -> bool:
        if self.coverage is None or self.constant:
            return False
        return abs(self.coverage - 0.95) > max(0.02, 3 * (0.95 * 0.05 / self.rows) ** 0.5)


class Findings:
    """Of a model and the table that it was fitted on."""

    def __init__(self, model: Estimator, X: Any, y: Any, weights: np.ndarray) -> None:
        self.model, self.weights, self.kept = model, weights, np.flatnonzero(weights)
        self.fresh = hasattr(model, "held_out_")
        targets = targets_of(model, y, len(weights))
        self.sampled = self.fresh and model.held_out_.rows is not None
        problem = (model._problem if self.sampled else model._training_problem)(
            model._coded(X), targets_as_given(model, targets), weights
        )
        self.targets = targets[self.kept]
        if self.fresh and not np.array_equal(self.targets, model.held_out_.targets):
            raise ValueError("a report needs the rows that the model was fitted on, in their order")
        shape = len(weights), len(model.target_names_)
        self.wild = np.broadcast_to(problem.weights == 0, shape)[self.kept]
        if isinstance(model, Classifier):
            self.scores = [self._class_score()]
        else:
            self.scores = [self._number_score(k) for k in range(shape[1])]
        self.from_folds = self.sampled or (
            self.fresh and len(weights) * row_work(model) > _QUICK_WORK
        )
        self.surprises = None if model.is_pruned else self._surprises(X, targets)

    def _class_score(self) -> Score:
        shares = np.bincount(self.targets, self.weights[self.kept]) / self.weights.sum()
        scores, name = self.model.validation_, self.model.target_names_[0]
        skill = 1 - scores["log_loss"] / entr(shares).sum()
        errors = scores["error_rate"], scores["linear_error_rate"], 1 - shares.max()
        return Score(name, *errors, skill, len(self.kept))

    def _number_score(self, k: int) -> Score:
        model, tame = self.model, ~self.wild[:, k]
        assert isinstance(model, Regressor)
        scores = {name: values[k] for name, values in model.validation_.items()}
        spread, wild = float(model.target_scale_.spread[k]), scores["wild_targets"]
        error = None if wild else scores["rmse"]
        if wild and self.fresh:
            misses = (self.targets - model.held_out_.prediction)[tame, k] / spread
            error = spread * np.average(misses**2, weights=self.weights[self.kept][tame]) ** 0.5
        blind = spread if np.ptp(self.targets[tame, k]) else 0.0
        skill = None if error is None or not blind else 1 - (error / spread) ** 2
        errors = scores["rmse"], scores["linear_rmse"], blind
        name = model.target_names_[k]
        return Score(name, *errors, skill, len(self.kept), scores["coverage"], wild, error)

    def _surprises(self, X: Any, targets: np.ndarray) -> pd.DataFrame:
        """As `suspicious_rows`, with the marks `wild` and `suspicious`; those rows come first."""
        model = self.model
        if self.from_folds:
            table = self._held_out_chances()
        else:
            table = model.suspicious_rows(X, targets_as_given(model, targets), self.weights)
            table = table[self.weights[table["row"]] > 0]
        places = {name: k for k, name in enumerate(model.target_names_)}
        k = table["target"].map(places).to_numpy()
        wild = self.wild[np.searchsorted(self.kept, table["row"]), k]
        varies = ~np.array([score.constant for score in self.scores])[k]
        unlikely = varies & (table["chance"] < FALSE_ALARMS / len(table))
        table = table.assign(wild=wild, suspicious=wild | unlikely)[varies | wild]
        return table.sort_values(["suspicious", "chance"], ascending=[False, True], kind="stable")

    def _held_out_chances(self) -> pd.DataFrame:
        model, seen = self.model, self.model.held_out_
        if isinstance(model, Classifier):
            value, expected = model.classes_[[seen.targets, seen.prediction.argmax(1)]]
            chance = seen.prediction[np.arange(len(value)), seen.targets]
        else:
            value, expected, chance = seen.targets, seen.prediction, 1 - np.asarray(seen.levels)
        columns = {
            "row": np.repeat(self.kept, len(self.scores)),
            "target": np.tile(np.array(model.target_names_, object), len(self.kept)),
            "value": value,
            "expected": expected,
            "chance": chance,
        }
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def targets_as_given(model: Estimator, targets: np.ndarray) -> np.ndarray:
    return model.classes_[targets] if isinstance(model, Classifier) else targets
