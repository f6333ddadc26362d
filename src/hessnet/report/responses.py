"""How the prediction follows one input."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hessnet.model.model import Model, model_of
from hessnet.report import drawing, labels
from hessnet.report.outcomes import place_of
from hessnet.report.sweeps import POINTS, Sweep, backdrop, relevance_by_target, sweep_of, usual_rows
from hessnet.report.words import input_names, input_title, label, target_title

MOST_LINES = 4


def response(
    model: Any,
    X: Any,
    column: str | int | None = None,
    *,
    target: str | int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The prediction as one input, by default the target's most relevant, goes through X's values.

    For a number, the other inputs stay as in the most typical row of X. The bands are the 95%
    interval and two standard deviations of the model's own uncertainty, and the line is dotted
    outside the training data. For classes, each line is the mean probability over some rows of X,
    and its band holds half of those rows' own curves, each shifted to the line's mean height.
    Categories go down the side.
    """
    model = model_of(model)
    coded, k = usual_rows(model.coded(X)), place_of(target, model.target.names, "target")
    if column is None:
        column = int(relevance_by_target(model, coded)[k].argmax())
    sweep = sweep_of(model, coded, place_of(column, input_names(model), "column"), k)
    ax = draw_response(model, coded, sweep, target=k, ax=drawing.axis_or_new(ax))
    name, what = input_title(model, sweep.column), response_title(model, k)
    if sweep.names:
        return drawing.titled(ax, what, f"{sweep.note} of {name}" if sweep.note else name)
    return drawing.titled(ax, name, what)


def response_title(model: Model, target: int) -> str:
    if not len(classes := model.target.classes):
        return target_title(model, target)
    return f"probability of “{label(classes[1])}”" if len(classes) == 2 else "probability"


def draw_response(model: Model, coded: np.ndarray, sweep: Sweep, *, target: int, ax: Axes) -> Axes:
    """Without titles."""
    kind, rows = model.schema.inputs[sweep.column].kind, backdrop(model, coded, len(sweep.values))
    x = np.arange(len(sweep.values)) if sweep.names else places_of(sweep.values, kind)
    if len(model.target.classes):
        _draw_classes(ax, model, rows, sweep, x)
    else:
        _draw_number(ax, model, rows, sweep, x, target)
    mark_values(ax, sweep, x, kind)
    return ax


def places_of(values: np.ndarray, kind: str) -> np.ndarray:
    """Along the axis, where a gap stands a little to the right of the numbers."""
    low, high = np.nanmin(values), np.nanmax(values)
    places = np.where(np.isnan(values), high + 0.4 * ((high - low) or 1), values)
    if kind == "date":
        return (places * 86_400_000).astype("datetime64[ms]")
    return places * 24 if kind == "time" else places


def _draw_number(
    ax: Axes, model: Model, row: np.ndarray, sweep: Sweep, x: np.ndarray, target: int
) -> None:
    found: Any = model.distribution(table := sweep.of_rows(row))
    parts = found.expected, *found.interval(0.95), found.std_parts()[1]
    mean, low, high, own = (part[:, target] for part in parts)
    bands = [(low, high), (np.maximum(mean - 2 * own, low), np.minimum(mean + 2 * own, high))]
    draw_curve(ax, sweep, x, mean, bands, drawing.look_of(0), model.outside(table))


def _draw_classes(ax: Axes, model: Model, rows: np.ndarray, sweep: Sweep, x: np.ndarray) -> None:
    p = model.expected(sweep.of_rows(rows)).reshape(len(x), len(rows), -1)
    mean, shifted, two = p.mean(1), p - p.mean(0) + p.mean((0, 1)), p.shape[2] == 2
    low, high = np.quantile(shifted, [0.25, 0.75], axis=1).clip(0, 1)
    moving = np.array([1]) if two else np.sort(np.argsort(-np.ptp(mean, axis=0))[:MOST_LINES])
    lines = []
    for n, c in enumerate(moving):
        at = x + 0.18 * (n - (len(moving) - 1) / 2) if sweep.names else x
        look = drawing.look_of(0 if two else int(c))
        lines.append(draw_curve(ax, sweep, at, mean[:, c], [(low[:, c], high[:, c])], look))
    if not two:
        names = labels.apart(list(model.target.classes), 0.95 * drawing.room(ax.xaxis))
        drawing.legend(ax, lines, [names[c] for c in moving])
    top = np.clip(1.2 * np.maximum(mean, high)[:, moving].max(), 0.1, 1)
    (ax.set_xlim if sweep.names else ax.set_ylim)(-0.03 * top, 1.03 * top)


def draw_curve(
    ax: Axes,
    sweep: Sweep,
    x: np.ndarray,
    mean: np.ndarray,
    bands: list[Any],
    look: dict[str, Any],
    outside: Any = False,
) -> Any:
    """A line through numbers, and a dot for each category or gap."""
    apart = np.isnan(sweep.values) | bool(sweep.names) | (np.isfinite(sweep.values).sum() == 1)
    colour, bars = look["color"], ax.hlines if sweep.names else ax.vlines
    for low, high in bands:
        if apart.any():
            bars(x[apart], low[apart], high[apart], color=colour, alpha=0.2, linewidth=6)
        if not apart.all():
            ax.fill_between(x[~apart], low[~apart], high[~apart], color=colour, alpha=0.16, lw=0)
    if apart.any():
        dots = (mean, x) if sweep.names else (x[apart], mean[apart])
        (line,) = ax.plot(*dots, look["marker"], color=colour, ms=4)
    if not apart.all():
        if np.any(outside):
            ax.plot(x[~apart], mean[~apart], ":", color=colour, linewidth=1.2)
        if len(x) >= POINTS:  # a marker then only tells apart classes of one colour
            look = look | ({"marker": ""} if look["marker"] == "o" else {"markevery": 4})
        (line,) = ax.plot(x[~apart], np.where(outside, np.nan, mean)[~apart], **look, ms=4)
    return line


def mark_values(ax: Axes, sweep: Sweep, x: np.ndarray, kind: str) -> None:
    if sweep.names:
        drawing.name_ticks(ax.yaxis, sweep.names)
        ax.set_ylim(len(x) - 0.5, -0.5)
        return
    if kind == "date":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if np.isnan(sweep.values[-1]):
        last = ax.convert_xunits(x[-2])
        ax.set_xticks([tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= last])
        ax.set_xticks([ax.convert_xunits(x[-1])], ["missing"], minor=True)
