"""How the prediction follows one input."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hessnet.model.model import Model, model_of
from hessnet.report import drawing
from hessnet.report.fit_plots import by_relevance
from hessnet.report.outcomes import place_of, row_work
from hessnet.report.words import input_names, label, labels_apart

_ROWS = 5000  # enough to find the usual values
_AVERAGED_ROWS = 25, 60
_CURVE_WORK = 2e9  # multiplications; a large committee gets fewer rows, points and curves
_POINTS = 25
_MOST_LEVELS = 8


@dataclass(frozen=True)
class Sweep:
    """The coded values that one column goes through. A last one of NaN stands for a gap."""

    column: int
    values: np.ndarray
    names: list[str] | None
    """For categories, one for each value."""


def response(
    model: Any,
    X: Any,
    column: str | int | None = None,
    *,
    target: str | int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The prediction as one input, by default the most relevant, goes through its values in X.

    For a number, the other inputs stay as in the most typical row of X. The bands are the 95%
    interval and two standard deviations of the model's own uncertainty, and the line is dotted
    outside the training data. For classes, each line is the mean probability over some rows of X,
    and its band holds half of those rows' own curves, each shifted to the line's mean height.
    """
    model = model_of(model)
    coded, names = usual_rows(model.coded(X)), input_names(model)
    d = by_relevance(model)[0] if column is None else place_of(column, names, "column")
    k = place_of(target, model.target.names, "target")
    return draw_response(model, coded, int(d), target=k, ax=drawing.axis_or_new(ax))


def is_slow(model: Model) -> bool:
    rows = min(_AVERAGED_ROWS) if len(model.target.classes) else 1
    return rows * _POINTS * row_work(model) > 5 * _CURVE_WORK


def usual_rows(coded: np.ndarray) -> np.ndarray:
    return coded[drawing.spread_rows(len(coded), _ROWS)]


def draw_response(model: Model, coded: np.ndarray, d: int, *, target: int, ax: Axes) -> Axes:
    sweep = _sweep(model, coded[:, d], d)
    kind, name = model.schema.inputs[d].kind, label(input_names(model)[d], 34)
    x = np.arange(len(sweep.values)) if sweep.names else _places(sweep.values, kind)
    if len(model.target.classes):
        _draw_classes(ax, model, coded, sweep, x)
        what = "probability"
        if len(model.target.classes) == 2:
            what += f" of “{labels_apart(model.target.classes, 16)[1]}”"
    else:
        _draw_number(ax, model, coded, sweep, x, target)
        what = label(model.target.names[target], 30)
    _mark_values(ax, sweep, x, kind)
    unit = "hours" if kind == "time" else label(model.schema.inputs[d].unit, 8)
    return drawing.titled(ax, f"{name} ({unit})" if unit else name, what)


def _sweep(model: Model, values: np.ndarray, d: int) -> Sweep:
    gap, labels = [np.nan] * bool(np.isnan(values).any()), model.encoder.categories[d]
    if model.schema.inputs[d].kind == "boolean":
        labels = ["false", "true"]
    present = values[values >= 0] if labels else values[~np.isnan(values)]
    if not len(present):
        return Sweep(d, np.array([np.nan]), ["missing"])
    distinct, counts = np.unique(present, return_counts=True)
    if labels:
        common = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        names = [labels[int(code)] for code in common] + ["missing"] * len(gap)
        return Sweep(d, np.r_[common, gap], names)
    if len(distinct) > _MOST_LEVELS:
        low, high = np.quantile(present, [0.01, 0.99], method="nearest")
        ends = (low, high) if low < high else (distinct[0], distinct[-1])
        distinct = np.linspace(*ends, _POINTS // 3 if is_slow(model) else _POINTS)
    return Sweep(d, np.r_[distinct, gap], None)


def _places(values: np.ndarray, kind: str) -> np.ndarray:
    """Along the axis, where a gap stands a little to the right of the numbers."""
    low, high = np.nanmin(values), np.nanmax(values)
    places = np.where(np.isnan(values), high + 0.27 * ((high - low) or 1), values)
    if kind == "date":
        return (places * 86_400_000).astype("datetime64[ms]")
    return places * 24 if kind == "time" else places


def _swept(rows: np.ndarray, sweep: Sweep) -> np.ndarray:
    """Each row at each of the sweep's values."""
    coded = np.tile(rows, (len(sweep.values), 1))
    coded[:, sweep.column] = np.repeat(sweep.values, len(rows))
    return coded


def _typical_row(model: Model, coded: np.ndarray) -> np.ndarray:
    """The row nearest to the medians, which themselves may be a combination that never occurs."""
    features = model.encoder.features(coded)
    distances = (features - np.median(features, axis=0)) ** 2
    weights = model.relevance[model.encoder.column] + 0.1 * model.relevance.max()
    return coded[[np.argmin(distances @ weights)]]


def _draw_number(
    ax: Axes, model: Model, coded: np.ndarray, sweep: Sweep, x: np.ndarray, target: int
) -> None:
    table = _swept(_typical_row(model, coded), sweep)
    found: Any = model.distribution(table)
    parts = found.expected, *found.interval(0.95), found.std_parts()[1]
    mean, low, high, own = (part[:, target] for part in parts)
    bands = [(low, high), (np.maximum(mean - 2 * own, low), np.minimum(mean + 2 * own, high))]
    _curve(ax, sweep, x, mean, bands, drawing.BLUE, model.outside(table))


def _draw_classes(ax: Axes, model: Model, coded: np.ndarray, sweep: Sweep, x: np.ndarray) -> None:
    rows = coded[: int(np.clip(_CURVE_WORK / row_work(model) / len(x), *_AVERAGED_ROWS))]
    p = model.expected(_swept(rows, sweep)).reshape(len(x), len(rows), -1)
    mean, shifted = p.mean(1), p - p.mean(0) + p.mean((0, 1))
    low, high = np.quantile(shifted, [0.25, 0.75], axis=1).clip(0, 1)
    moving = np.sort(np.argsort(-np.ptp(mean, axis=0))[:4]) if p.shape[2] > 2 else np.array([1])
    entries, names = [], labels_apart(model.target.classes, 16)
    for n, c in enumerate(moving):
        at = x + 0.15 * (n - (len(moving) - 1) / 2) if sweep.names else x
        colour = drawing.COLOURS[c if 2 < p.shape[2] <= len(drawing.COLOURS) else n]
        line = _curve(ax, sweep, at, mean[:, c], [(low[:, c], high[:, c])], colour)
        entries.append((line, names[c]))
    if len(entries) > 1:
        drawing.legend(ax, entries)
    top = np.clip(1.2 * np.maximum(mean, high)[:, moving].max(), 0.1, 1)
    ax.set_ylim(-0.03 * top, 1.03 * top)


def _curve(
    ax: Axes,
    sweep: Sweep,
    x: np.ndarray,
    mean: np.ndarray,
    bands: list[Any],
    colour: str,
    outside: Any = False,
) -> Any:
    """A line through numbers, and a dot for each category or gap."""
    apart = np.isnan(sweep.values) | bool(sweep.names) | (np.isfinite(sweep.values).sum() == 1)
    for low, high in bands:
        if apart.any():
            ax.vlines(x[apart], low[apart], high[apart], color=colour, alpha=0.2, linewidth=7)
        if not apart.all():
            ax.fill_between(x[~apart], low[~apart], high[~apart], color=colour, alpha=0.16, lw=0)
    if apart.any():
        (line,) = ax.plot(x[apart], mean[apart], "o", color=colour, ms=4)
    if not apart.all():
        marker = "o" if len(x) < _POINTS else ""
        if np.any(outside):
            ax.plot(x[~apart], mean[~apart], ":", color=colour, linewidth=1.2)
        inside = np.where(outside, np.nan, mean)
        (line,) = ax.plot(x[~apart], inside[~apart], color=colour, marker=marker, ms=3)
    return line


def _mark_values(ax: Axes, sweep: Sweep, x: np.ndarray, kind: str) -> None:
    if sweep.names:
        crowded = len(x) * max(map(len, sweep.names)) > 30
        slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        drawing.name_ticks(ax.xaxis, sweep.names, 14, **slant)
        ax.set_xlim(-0.5, len(x) - 0.5)
        return
    if kind == "date":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if np.isnan(sweep.values[-1]):
        last = ax.convert_xunits(x[-2])
        ax.set_xticks([tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= last])
        ax.set_xticks([ax.convert_xunits(x[-1])], ["missing"], minor=True, size="small")
