"""The figures that a report states: scores beside their yardsticks, and the least expected rows."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import entr

from hessnet.analysis.leave_one_out import suspicious_rows
from hessnet.analysis.training_rows import require_training_rows
from hessnet.data.strays import strays
from hessnet.fit.table import at_full_weight
from hessnet.model.model import Model
from hessnet.report.outcomes import row_work
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows

FALSE_ALARMS = 0.01
"""Among N honest values the least chance is about 1/N. A suspicious one's is below this over N."""

_ALIKE = 0.03  # errors that differ by a smaller fraction
_CLEARLY = 0.8  # times an error, below which another is clearly smaller
_EXACT = 1e-3  # of the target's standard deviation
_DOMINANT_FROM = 20  # rows; among fewer, one often makes most of the error by chance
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
    """The share of the variance, or of the log loss, that is explained; None for a constant."""
    rows: int
    tame_error: float
    """Without wild values and rows with a stray input, which `error` and `linear` count."""
    tame_linear: float | None
    """None where wild values swamp a linear model's error."""
    coverage: float | None = None
    wild: int = 0

    @property
    def linear_serves(self) -> bool:
        return self.tame_linear is not None and self.tame_error >= (1 - _ALIKE) * self.tame_linear

    @property
    def linear_wins(self) -> bool:
        return self.tame_linear is not None and self.tame_linear < _CLEARLY * self.tame_error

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

    def __init__(self, model: Model, rows: CodedRows) -> None:
        self.model, self.rows, self.kept = model, rows, np.flatnonzero(rows.weights)
        self.targets, self.weights = rows.values[self.kept], rows.weights[self.kept, 0]
        seen, self.of_classes = model.held_out, bool(len(model.target.classes))
        self.fresh, self.sampled = bool(seen), bool(seen and seen.rows is not None)
        if not self.sampled:
            require_training_rows(model, rows)
        shape, labelled = (len(rows.values), len(model.target.names)), model.encoder.labelled
        self.wild = model.slips(at_full_weight(rows))[self.kept]
        if seen and not np.array_equal(self.targets, seen.targets, equal_nan=True):
            raise ValueError("a report needs the rows that the model was fitted on, in their order")
        self.stray_rows: int = model.validation.get("stray_rows", 0)
        """How many the tame scores leave out; after a refit, those of the earlier table."""
        self.scores = (
            [self._class_score()]
            if self.of_classes
            else list(map(self._number_score, range(shape[1])))
        )
        self.strays = [
            stray._replace(row=int(self.kept[stray.row]))
            for stray in (seen.strays if seen else strays(rows.coded[self.kept], labelled))
        ]
        self.retrains = any(member.minibatches for member in model.members)
        slow = self.retrains or shape[0] * row_work(model) > _QUICK_WORK
        self.from_folds = self.sampled or (self.fresh and slow)
        self.checked = int(np.count_nonzero(~np.isnan(self.targets)))
        self.least_chance = FALSE_ALARMS / self.checked
        self.surprises = None if model.is_pruned else self._surprises()

    def _class_score(self) -> Score:
        shares = np.bincount(self.targets, self.weights) / self.weights.sum()
        scores, name = self.model.validation, self.model.target.names[0]
        skill = 1 - scores.get("tame_log_loss", scores["log_loss"]) / entr(shares).sum()
        errors = scores["error_rate"], scores["linear_error_rate"], 1 - shares.max()
        tame = "tame_" if self.stray_rows else ""
        own, linear = scores[f"{tame}error_rate"], scores[f"{tame}linear_error_rate"]
        return Score(name, *errors, skill, len(self.kept), own, linear)

    def _number_score(self, k: int) -> Score:
        model, tame = self.model, ~self.wild[:, k] & ~np.isnan(self.targets[:, k])
        scores = {name: values[k] for name, values in model.validation.items() if np.ndim(values)}
        spread = float(cast(Numbers, model.target).deviations[k])
        error, wild = scores["tame_rmse"], scores["wild_targets"]
        blind = spread if np.ptp(self.targets[tame, k]) else 0.0
        skill = 1 - (error / spread) ** 2 if blind else None
        errors = scores["rmse"], scores["linear_rmse"], blind
        name, rows = model.target.names[k], int(np.count_nonzero(~np.isnan(self.targets[:, k])))
        linear = scores.get("tame_linear_rmse", None if wild else scores["linear_rmse"])
        return Score(name, *errors, skill, rows, error, linear, scores["coverage"], wild)

    def _surprises(self) -> pd.DataFrame:
        """As `suspicious_rows`, with marks. A value with any is `suspicious`, and comes first."""
        model = self.model
        if model.held_out and self.from_folds:
            table = model.held_out.distribution.surprises(self.targets)
            table["row"] = self.kept[table["row"]]
        else:
            table = suspicious_rows(model, self.rows)
            table = table[self.rows.weights[table["row"], 0] > 0]
        places = {name: k for k, name in enumerate(model.target.names)}
        k = table["target"].map(places).to_numpy()
        wild = self.wild[at := np.searchsorted(self.kept, table["row"]), k]
        varies = ~np.array([score.constant for score in self.scores])[k]
        unlikely = varies & (table["chance"] < self.least_chance)
        share = self._error_shares()[at, k] * varies
        dominant = (share > 0.5) & (len(self.kept) >= _DOMINANT_FROM)
        marks = {"wild": wild, "unlikely": unlikely, "share": share, "dominant": dominant}
        table = table.assign(**marks, suspicious=wild | unlikely | dominant)[varies | wild]
        return table.sort_values(["suspicious", "chance"], ascending=[False, True], kind="stable")

    def _error_shares(self) -> np.ndarray:
        """Each value's part of its target's tame squared error, where that is known.

        Long-tailed noise, once fitted to a typo, gives it a fair chance. This still shows it.
        """
        seen, counts = self.model.held_out, ~self.wild
        if not seen or self.of_classes:
            return np.zeros(counts.shape)
        counts[[stray.row for stray in seen.strays]] = False
        if self.rows.censored is not None:
            counts &= self.rows.censored[self.kept] == 0
        errors = np.nan_to_num(seen.prediction - self.targets) * counts
        errors *= np.sqrt(self.weights)[:, None]
        # On exact data the errors are rounding, of which no part is worth a look.
        spread = _EXACT * cast(Numbers, self.model.target).deviations
        whole = np.hypot(np.hypot.reduce(errors), spread * np.sqrt(self.weights.sum()))
        return np.square(errors / whole)
