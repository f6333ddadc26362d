"""How well a regressor predicts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hessnet.model.model import model_of
from hessnet.report import drawing
from hessnet.report.drawing import BLUE, GREY, RED
from hessnet.report.outcomes import outcomes, place_of
from hessnet.report.words import target_title

_INTERVALS = 60


def predictions(
    model: Any, X: Any = None, y: Any = None, *, target: str | int = 0, ax: Axes | None = None
) -> Axes:
    """The truth against the prediction, with the 95% intervals of some rows."""
    name, (truth, mean, low, high, _) = _of_target(model, X, y, target)
    # A row is off the scale only if it is both far from the rest and outside its interval.
    usual = _nearer(truth, truth.clip(low, high))
    ax, limits = drawing.axis_or_new(ax), drawing.view(np.r_[truth, mean], usual)
    some = drawing.spread_rows(len(mean), _INTERVALS)
    ax.vlines(mean[some], low[some], high[some], color=GREY, linewidth=0.7, alpha=0.6)
    drawing.dots(ax, mean, truth, limits, limits)
    drawing.diagonal(ax, *limits)
    return drawing.titled(ax, f"predicted {name}", f"true {name}")


def residuals(
    model: Any, X: Any = None, y: Any = None, *, target: str | int = 0, ax: Axes | None = None
) -> Axes:
    """Truth less prediction, with its median and the usual 95% interval along the predictions."""
    name, (truth, mean, low, high, _) = _of_target(model, X, y, target)
    ax, errors = drawing.axis_or_new(ax), truth - mean
    bands = np.array_split(np.argsort(mean), np.clip(len(mean) // 40, 2, 15))
    parts = np.stack([mean, errors, low - mean, high - mean])
    at, middle, below, above = np.transpose([np.median(parts[:, b], 1) for b in bands if len(b)])
    across = drawing.view(mean, _nearer(mean, truth))
    usual = np.r_[2 * below, 2 * above, errors[(low <= truth) & (truth <= high)]]
    drawing.dots(ax, mean, errors, across, drawing.view(errors, usual))
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    ax.plot(at, np.c_[below, above], color=GREY, linewidth=1)
    ax.plot(at, middle, color=RED, linewidth=1.4)
    return drawing.titled(ax, f"predicted {name}", "true − predicted")


def calibration(
    model: Any, X: Any = None, y: Any = None, *, target: str | int = 0, ax: Axes | None = None
) -> Axes:
    """The share of rows inside their interval, against the interval's level."""
    levels = np.sort(_of_target(model, X, y, target)[1][-1])
    ax, asked = drawing.axis_or_new(ax), np.linspace(0, 1, 101)
    chance = 2 * np.sqrt(asked * (1 - asked) / len(levels))
    ax.fill_between(asked, asked - chance, asked + chance, color=GREY, alpha=0.2, linewidth=0)
    drawing.diagonal(ax)
    ax.plot(asked, np.searchsorted(levels, asked, side="right") / len(levels), color=BLUE)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    return drawing.titled(ax, "level of the interval", "rows inside it")


def _nearer(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The values, each drawn towards their median as far as its other lies that way."""
    middle = np.median(values)
    return others.clip(np.minimum(values, middle), np.maximum(values, middle))


def _of_target(model: Any, X: Any, y: Any, target: str | int) -> tuple[str, list[np.ndarray]]:
    seen = outcomes(model, X, y, "regression")
    found, names = seen.distribution, seen.distribution.target.names
    parts = seen.targets, found.expected, *found.interval(0.95), 1 - found.chances(seen.targets)
    k = place_of(target, names, "target")
    return target_title(model_of(model), k), [
        part[~np.isnan(seen.targets[:, k]), k] for part in parts
    ]
