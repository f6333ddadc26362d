"""All that the page knows of a model before anything is set."""

from functools import cache
from typing import NamedTuple

import numpy as np

from hessnet.analysis.naming import predicted_names
from hessnet.data.schema import Column
from hessnet.explorer.profiler.controls import Control
from hessnet.explorer.profiler.outlook import Outlook
from hessnet.explorer.profiler.writing import Writing
from hessnet.model.model import Model
from hessnet.tracing.origin import printable

MOST_LEADING = 20  # inputs that are shown unasked; each one's curve costs time at every change


class Predicted(NamedTuple):
    """A target, or the probability of a class."""

    k: int
    name: str
    title: str
    writing: Writing
    usual: tuple[float, float]
    """The range that every plot of it covers, so that a slight effect looks slight."""


class Subject:
    def __init__(self, model: Model) -> None:
        self.model, encoder = model, model.encoder
        self.of_classes = bool(len(model.target.classes))
        self.names = model.schema.names or [f"x{d + 1}" for d in range(len(model.relevance))]
        self.places = {name: d for d, name in enumerate(self.names)}
        self.control = cache(lambda d: Control(model, d, self.names[d]))
        gapped = np.isnan(model.background.rows)
        varies = (encoder.highest > encoder.lowest) | (gapped.any(0) & ~gapped.all(0))
        # The most relevant first. A constant column has nothing to set.
        self.ranked = [d for d in np.argsort(-model.relevance, kind="stable").tolist() if varies[d]]
        self.typical = self._typical_row()
        usual = Outlook.of(model, model.background.rows)
        self.predicted = [
            self._predicted(usual, *each) for each in enumerate(predicted_names(model))
        ]
        self.first = 0
        if self.of_classes:
            p = model.expected(self.typical[None])[0]
            self.first = 1 if len(p) == 2 else int(p.argmax())

    def _typical_row(self) -> np.ndarray:
        """Of round rows within the data, the nearest to the medians, which may lie in a hole."""
        model, rows = self.model, self.model.background.rows
        rows = np.r_[rows[:1], rows]
        for control in map(self.control, self.ranked):
            values = [control.middle, *rows[1:, control.d].tolist()]
            rows[:, control.d] = list(map(control.rounded, values))
        features = model.encoder.features(rows)
        weights = model.relevance[model.encoder.column] + 0.1 * model.relevance.max()
        return rows[np.lexsort([(features - features[0]) ** 2 @ weights, model.outside(rows)])[0]]

    def _predicted(self, usual: Outlook, k: int, name: str) -> Predicted:
        if self.of_classes:
            title = printable(f"P({self.model.target.names[0]} is {name})")
            writing = Writing(Column("number", percent=True), 1.0, chance=True)
            return Predicted(k, name, title, writing, (0, 1))
        columns = self.model.schema.targets
        ends = np.quantile(usual.low[:, k], 0.1), np.quantile(usual.high[:, k], 0.9)
        seen = np.r_[usual.expected[:, k], ends]
        writing = Writing(columns[k] if columns else Column("number"), float(np.ptp(seen)))
        return Predicted(k, name, printable(name), writing, (seen.min(), seen.max()))
