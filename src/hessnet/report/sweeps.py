"""The values that one input goes through in a plot of its response, and the rows around it."""

from dataclasses import dataclass

import numpy as np

from hessnet.data.strays import are_stray
from hessnet.model.model import Model
from hessnet.model.relevance import effects
from hessnet.report import drawing
from hessnet.report.outcomes import row_work

POINTS = 25
_ROWS = 5000  # enough to find the usual values
_AVERAGED_ROWS = 25, 60
_CURVE_WORK = 2e9  # multiplications; a large committee gets fewer rows, points and curves
_FEW_NUMBERS, _MOST_CATEGORIES = 8, 12


@dataclass(frozen=True)
class Sweep:
    """The coded values that one column goes through. A last one of NaN stands for a gap."""

    column: int
    values: np.ndarray
    names: list[str] | None
    """For categories, one for each value."""
    omitted: int = 0
    """How many of the column's categories it lacks."""

    @property
    def note(self) -> str:
        shown = int(np.isfinite(self.values).sum())
        return f"{shown} of {shown + self.omitted:,} categories" if self.omitted else ""

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """Each row at each of the values."""
        coded = np.tile(rows, (len(self.values), 1))
        coded[:, self.column] = np.repeat(self.values, len(rows))
        return coded


def is_slow(model: Model) -> bool:
    rows = min(_AVERAGED_ROWS) if len(model.target.classes) else 1
    return rows * POINTS * row_work(model) > 5 * _CURVE_WORK


def usual_rows(coded: np.ndarray) -> np.ndarray:
    return coded[drawing.spread_rows(len(coded), _ROWS)]


def relevance_by_target(model: Model, coded: np.ndarray) -> np.ndarray:
    """(targets, D). The model keeps only one figure for all its targets together."""
    if len(model.target.names) == 1:
        return model.relevance[None]
    return effects(model.members, model.target, model.encoder, model.encoder.features(coded))[1].T


def backdrop(model: Model, coded: np.ndarray, points: int) -> np.ndarray:
    """The rows that give the other inputs: some for classes, and for numbers the most typical.

    That is the one nearest to the medians, which may be a combination that never occurs.
    """
    if len(model.target.classes):
        return coded[: int(np.clip(_CURVE_WORK / row_work(model) / points, *_AVERAGED_ROWS))]
    features = model.encoder.features(coded)
    distances = (features - np.median(features, axis=0)) ** 2
    weights = model.relevance[model.encoder.column] + 0.1 * model.relevance.max()
    return coded[[np.argmin(distances @ weights)]]


def sweep_of(model: Model, coded: np.ndarray, d: int, target: int) -> Sweep:
    values, labels = coded[:, d], model.encoder.categories[d]
    gap = [np.nan] * bool(np.isnan(values).any())
    if model.schema.inputs[d].kind == "boolean":
        labels = ["false", "true"]
    present = values[values >= 0] if labels else values[~np.isnan(values)]
    if not len(present):
        return Sweep(d, np.array([np.nan]), ["missing"])
    if labels:
        codes, counts = np.unique(present, return_counts=True)
        if len(codes) > _MOST_CATEGORIES:
            codes = _telling(model, coded, Sweep(d, codes, None), counts, target)
        names = [labels[int(code)] for code in codes] + ["missing"] * len(gap)
        return Sweep(d, np.r_[codes, gap], names, len(labels) - len(codes))
    distinct = np.unique(present := present[~are_stray(present, coded.shape[1])])
    if len(distinct) > _FEW_NUMBERS:
        low, high = np.quantile(present, [0.01, 0.99], method="nearest")
        ends = (low, high) if low < high else (distinct[0], distinct[-1])
        distinct = np.linspace(*ends, POINTS // 3 if is_slow(model) else POINTS)
    return Sweep(d, np.r_[distinct, gap], None)


def _telling(
    model: Model, coded: np.ndarray, every: Sweep, counts: np.ndarray, target: int
) -> np.ndarray:
    """The commonest category, and those that make most of the variance that the column causes."""
    rows = backdrop(model, coded, POINTS)
    rows = rows[: max(1, POINTS * len(rows) // len(counts))]  # as much work as one curve takes
    found = model.expected(every.of_rows(rows)).reshape(len(counts), len(rows), -1).mean(1)
    found = found if len(model.target.classes) else found[:, [target]]
    parts = counts * np.square(found - np.average(found, 0, counts)).sum(1)
    parts[counts.argmax()] = np.inf
    return np.sort(every.values[np.argsort(-parts, kind="stable")[:_MOST_CATEGORIES]])
