"""The plots of one report, as SVG whose text the browser sets, in whatever font has the glyphs.

All have one width, which is about that of a phone or of a third of a page, so their text keeps
its size. Titles that hold a name are left to the page, which can wrap them.
"""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from hessnet.report import labels, plots
from hessnet.report.findings import Findings
from hessnet.report.interactions import PairPlot
from hessnet.report.opening import has_learnt
from hessnet.report.responses import draw_response, response_title
from hessnet.report.sweeps import Sweep, is_slow, relevance_by_target, sweep_of, usual_rows
from hessnet.report.words import input_title, label, target_title

_MOST_TARGETS = 2
_MOST_CURVES = 6
_WIDTH, _FONT = 2.9, 9  # inches, points
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hessnet",  # the same report for the same model
    "font.size": _FONT,
    "font.family": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
}


class Panel(NamedTuple):
    title: str
    note: str
    svg: Markup


def panels(found: Findings, pair: PairPlot | None) -> dict[str, Any]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return _panels(found) | {"interaction": pair and _interaction(pair)}


def _panels(found: Findings) -> dict[str, Any]:
    model = found.model
    varying = [k for k, score in enumerate(found.scores) if not score.constant]
    shown = varying[:_MOST_TARGETS]
    made: dict[str, Any] = {"unplotted": len(varying) - len(shown)}
    made |= {"accuracy": [], "responses": [], "training": None}
    if found.fresh and shown:
        made["accuracy"] = [(target_title(model, k), _accuracy(model, k)) for k in shown]
        made["training"] = _as_svg(_axes(partial(plots.training, model), 2.6))
    if has_learnt(found) and (useful := [k for k in shown if not found.scores[k].useless]):
        coded = usual_rows(found.rows.coded)
        count = _MOST_CURVES // (2 if is_slow(model) else len(useful))
        for k, own in zip(useful, relevance_by_target(model, coded)[useful], strict=True):
            leading = [d for d in np.argsort(-own, kind="stable") if own[d] >= 0.05 * own.max()]
            sweeps = [sweep_of(model, coded, d, k) for d in leading[:count]]
            made["responses"].append(
                (response_title(model, k), _responses(found, coded, sweeps, k))
            )
    return made


def _accuracy(model: Any, k: int) -> list[Markup]:
    if len(model.target.classes):
        return [_as_svg(_axes(partial(plots.reliability, model), 2.9))]
    each = plots.predictions, plots.residuals, plots.calibration
    axes = [_axes(partial(plot, model, target=k), 2.7) for plot in each]
    axes[0].set_ylabel("true")
    for ax in axes[:2]:
        ax.set_xlabel("predicted", loc="center")
    return list(map(_as_svg, axes))


def _responses(found: Findings, coded: np.ndarray, sweeps: list[Sweep], k: int) -> list[Panel]:
    """On one scale, so that a slight effect looks slight. An extrapolation may leave it."""
    model, axes = found.model, []
    legend, pitch = (0.5, 0.3) if len(model.target.classes) > 2 else (0, 0.18)
    for sweep in sweeps:
        height = legend + max(2.2, 0.4 + pitch * len(sweep.names or ()))
        axes.append(_axes(partial(draw_response, model, coded, sweep, target=k), height))
    each = list(zip(axes, sweeps, strict=True))
    limits = [ax.get_xlim() if sweep.names else ax.get_ylim() for ax, sweep in each]
    low, high = np.min(limits), np.max(limits)
    if not found.of_classes:
        seen = found.targets[~found.wild[:, k] & ~np.isnan(found.targets[:, k]), k]
        reach = 0.25 * (seen.max() - seen.min())
        low, high = np.clip([low, high], seen.min() - reach, seen.max() + reach)
    for ax, sweep in each:
        (ax.set_xlim if sweep.names else ax.set_ylim)(low, high)
    return [Panel(input_title(model, s.column), s.note, _as_svg(ax)) for ax, s in each]


def _interaction(pair: PairPlot) -> Panel:
    model, lines = pair.model, len(pair.table)
    ax = _axes(pair.draw, 0.5 + max(2.3, 0.4 + 0.09 * lines * len(pair.across.names or ())))
    title = response_title(model, pair.output)
    if len(classes := model.target.classes):
        title = f"probability of “{label(classes[pair.output])}”"
    return Panel(title, pair.across.note, _as_svg(ax))


def _axes(draw: Callable[..., Axes], height: float) -> Axes:
    figure = Figure((_WIDTH, height), dpi=72)
    FigureCanvasSVG(figure)
    return draw(ax=figure.add_subplot())


def _as_svg(ax: Axes) -> Markup:
    figure: Any = ax.figure
    TightLayoutEngine(pad=0.6).execute(figure)  # an engine left on the figure would draw it twice
    # Matplotlib cannot measure a script that its font lacks, and the layout can change ticks.
    names = max((_points(text.get_text()) for text in ax.get_yticklabels()), default=0)
    margin = names + 10 + 2 * _FONT * len(ax.get_ylabel().splitlines())
    figure.subplots_adjust(left=max(figure.subplotpars.left, margin / figure.bbox.width))
    _thin_ticks(ax)
    text, unsigned = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(text, format="svg", dpi=170, metadata=unsigned)
    svg = text.getvalue()
    # The groups' names would repeat from plot to plot. Matplotlib has escaped the user's text.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r"\n *", " ", svg))


def _thin_ticks(ax: Axes) -> None:
    """Of the labels along the bottom, keep every so manyth, and only those that have room."""
    (low, high), boxes = sorted(ax.get_xlim()), []
    for text in [*ax.get_xticklabels(), *ax.get_xticklabels(minor=True)]:
        if text.get_text() and low <= (x := text.get_position()[0]) <= high:
            middle, half = ax.transData.transform((x, 0))[0], _points(text.get_text()) / 2
            if middle + half <= ax.figure.bbox.width:
                boxes.append((middle - half, middle + half, text))
            else:
                text.set_visible(False)
    for step in range(1, len(boxes) + 1):
        kept = boxes[::-step]  # from the right, where a gap has its place
        if all(left[1] + _FONT / 2 < right[0] for right, left in pairwise(kept)):
            for box in boxes:
                box[2].set_visible(box in kept)
            return


def _points(text: str) -> float:
    return labels.width(text) * labels.DIGIT * _FONT
