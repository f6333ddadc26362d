"""The prediction along each input, with the others as they are set."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.profiler.choices import PageChoices
from hessnet.explorer.profiler.controls import Control
from hessnet.explorer.profiler.outlook import Outlook
from hessnet.explorer.profiler.subject import Predicted

_ROWS, _POINTS = 240, (14, 40)  # predictions for one change, and on each curve
_CHARACTERS = 29  # across the narrowest plot


class Level(NamedTuple):
    """One category. Its prediction and band are fractions of the scale."""

    name: str
    text: str
    low: float
    at: float
    high: float
    chosen: bool
    outside: bool


class InputCard(NamedTuple):
    """It has a `chart` for a number, and `levels` for categories."""

    control: Control
    value: float
    summary: str
    chart: Chart | None = None
    point: tuple[float, float] | None = None
    """Where the settings lie on the chart, in fractions across and up."""
    levels: tuple[Level, ...] = ()


def cards_for(choices: PageChoices) -> tuple[Outlook, list[InputCard]]:
    """The outlook at the settings, and a card for each input on show: all from one prediction."""
    subject, row = choices.subject, choices.row
    controls = list(map(subject.control, choices.shown))
    points = int(np.clip(_ROWS // max(len(controls), 1), *_POINTS))
    sweeps = [control.sweep(row[control.d], points) for control in controls]
    ends = np.cumsum([1, *map(len, sweeps)])
    parts, rows = [slice(*pair) for pair in pairwise(ends)], np.tile(row, (ends[-1], 1))
    for control, sweep, part in zip(controls, sweeps, parts, strict=True):
        rows[part, control.d] = sweep
    found, plotted = Outlook.of(subject.model, rows), subject.predicted[choices.plotted]
    k, writing = plotted.k, plotted.writing
    # Only what the data support stretches the scale, or one wild curve would flatten the rest.
    here = [part[0, k] for part in found[: 1 if found.outside[0] else 3]]
    seen = np.r_[plotted.usual, here, found.expected[~found.outside, k]]
    scale = Axis.around("", writing.factor * seen, kind=writing.axis_kind)
    return found.on_rows(slice(1)), [
        _card(control, row[control.d], sweep, found.on_rows(part), plotted, scale)
        for control, sweep, part in zip(controls, sweeps, parts, strict=True)
    ]


def _card(
    control: Control, value: float, x: np.ndarray, found: Outlook, plotted: Predicted, scale: Axis
) -> InputCard:
    writing, expected = plotted.writing, found.expected[:, plotted.k]
    mean, low, high = (writing.factor * part[:, plotted.k] for part in found[:3])
    chosen = (x == value) | (np.isnan(x) & np.isnan(value))
    least, most = (
        f"{writing.with_unit(writing.rough(expected[n]))} at {control.text(x[n])}"
        for n in (expected.argmin(), expected.argmax())
    )
    summary = f"{plotted.title} against {control.title}: from {least} to {most}"
    if control.labels:
        places = scale.fraction([low, mean, high]).clip(0, 1).T.tolist()
        each = zip(x, expected, places, chosen.tolist(), found.outside.tolist(), strict=True)
        levels = tuple(
            Level(control.text(code), writing.rough(y), left, at, right, is_chosen, outside)
            for code, y, (left, at, right), is_chosen, outside in each
        )
        return InputCard(control, value, summary, levels=levels)
    chart = Chart(summary, _axis(control, x), scale, characters=_CHARACTERS)
    x = control.writing.factor * x
    chart.band(x, low, high, "")
    if found.outside.any():
        chart.line(x, mean, "s0 beyond")
    inside = np.flatnonzero(~found.outside)
    runs = np.split(inside, 1 + np.flatnonzero(np.diff(inside) > 1))
    chart.outlines([np.c_[x[run], mean[run]] for run in runs if len(run)], "line s0")
    if not chosen.any():
        return InputCard(control, value, summary, chart)
    point = float(chart.x.fraction(x[chosen][0])), float(scale.fraction(mean[chosen][0]))
    return InputCard(control, value, summary, chart, point)


def _axis(control: Control, x: np.ndarray) -> Axis:
    """That of the slider below it, unless a typed value lies further out."""
    ends, writing = np.array(control.slider[:2]), control.writing
    values = writing.factor * np.r_[10**ends if control.log else ends, x]
    kind = "whole" if control.whole and writing.axis_kind == "number" else writing.axis_kind
    return Axis.around("", values, log=control.log and x[0] > 0, pad=0, kind=kind)
