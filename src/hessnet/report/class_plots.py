"""How well a classifier predicts."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv

from hessnet.model.model import HeldOut
from hessnet.report import drawing
from hessnet.report.outcomes import outcomes
from hessnet.report.words import label

_MOST_CLASSES = 12


class Confusion(NamedTuple):
    """Rows counted by true class, down the side, and by predicted class. The diagonal is right.

    Where the rarest classes are `merged` into the last row, they have two columns: one for the
    rows that got their own class, and one for those that wrongly got one of these.
    """

    true: list[str]
    predicted: list[str]
    counts: np.ndarray
    merged: int

    @classmethod
    def of(cls, seen: HeldOut) -> Confusion:
        classes, best = seen.distribution.target.classes, seen.distribution.best
        sizes = np.bincount(seen.targets, minlength=len(classes))
        own = len(classes) if len(classes) <= _MOST_CLASSES else _MOST_CLASSES - 1
        common, merged = np.sort(np.argsort(-sizes, kind="stable")[:own]), len(classes) - own
        places, names = np.full(len(classes), own), [label(name) for name in classes[common]]
        places[common] = np.arange(own)
        true = names + [f"the other {merged}"] * bool(merged)
        predicted = names + ["other, right", "other, wrong"] * bool(merged)
        counts = np.zeros((len(true), len(predicted)), int)
        columns = places[best] + ((places[best] == own) & (best != seen.targets))
        np.add.at(counts, (places[seen.targets], columns), 1)
        return cls(true, predicted, counts, merged)

    @property
    def shares(self) -> np.ndarray:
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)


def confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Rows counted by true and predicted class. Beyond 12 classes, the rarest share one row."""
    table, ax = Confusion.of(outcomes(model, X, y, "classification")), drawing.axis_or_new(ax)
    down, across = (np.arange(size + 1) - 0.5 for size in table.counts.shape)
    ax.pcolormesh(across, down, shares := table.shares, cmap="Blues", vmin=0, vmax=1.1)
    size = "medium" if len(table.true) <= 6 else "x-small"
    for row, column in np.argwhere(table.counts).tolist():
        colour = "white" if shares[row, column] > 0.6 else "black"
        count = f"{table.counts[row, column]:,}"
        ax.text(column, row, count, color=colour, size=size, ha="center", va="center")
    drawing.name_ticks(ax.xaxis, table.predicted)
    drawing.name_ticks(ax.yaxis, table.true)
    ax.set_ylim(down[-1], down[0])
    return drawing.titled(ax, "predicted", "true")


def reliability(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """How often a class was right against the probability given to it, with 95% ranges.

    With two classes that is the second class, and with more each row's most probable one.
    """
    seen = outcomes(model, X, y, "classification")
    classes = seen.distribution.target.classes
    ax, two = drawing.axis_or_new(ax), len(classes) == 2
    chosen = np.ones(len(seen.targets), int) if two else seen.distribution.best
    given, right = seen.prediction[np.arange(len(chosen)), chosen], seen.targets == chosen
    count = 10 if len(given) >= 500 else 5
    bins = np.unique(np.minimum(given * count, count - 1).astype(int), return_inverse=True)[1]
    rows, hits = np.bincount(bins), np.bincount(bins, right)
    at, share = np.bincount(bins, given) / rows, hits / rows
    low, high = betaincinv(hits + 0.5, rows - hits + 0.5, [[0.025], [0.975]])  # Jeffreys' interval
    drawing.diagonal(ax)
    ax.plot(at, share, "o", color=drawing.BLUE, ms=5)
    ax.vlines(at, np.minimum(low, share), np.maximum(high, share), color=drawing.BLUE, linewidth=1)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    if two:
        name = label(classes[1])
        return drawing.titled(ax, f"probability given to “{name}”", "share of rows in that class")
    return drawing.titled(ax, "probability of the predicted class", "share predicted rightly")
