"""How well a classifier predicts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv

from hessnet.report import drawing
from hessnet.report.outcomes import outcomes
from hessnet.report.words import label

_MOST_CLASSES = 12


def confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Rows counted by true and predicted class. Beyond 12 classes, the rarest share one place."""
    seen = outcomes(model, X, y, "classification")
    classes = seen.distribution.target.classes
    ax, names = drawing.axis_or_new(ax), list(classes)
    places = np.arange(len(names))
    if len(names) > _MOST_CLASSES:
        sizes = np.bincount(seen.targets, minlength=len(names))
        common = np.sort(np.argsort(-sizes, kind="stable")[: _MOST_CLASSES - 1])
        places[:] = len(common)
        places[common] = np.arange(len(common))
        names = [*classes[common], f"{len(names) - len(common)} others"]
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (places[seen.targets], places[seen.distribution.best]), 1)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1.1)
    size = "medium" if len(names) <= 6 else "x-small"
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        count = f"{counts[row, column]:,}"
        ax.text(column, row, count, color=colour, size=size, ha="center", va="center")
    crowded = len(names) * max(len(label(name)) for name in names) > 36
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    drawing.name_ticks(ax.xaxis, names, 20, **slant)
    drawing.name_ticks(ax.yaxis, names, 20)
    ax.set_ylim(edges[-1], edges[0])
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
        name = label(classes[1], 24)
        return drawing.titled(ax, f"probability given to “{name}”", "share of rows in that class")
    return drawing.titled(
        ax, "probability of the predicted class", "share of rows predicted rightly"
    )
