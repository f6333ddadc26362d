"""The plots of one report, as SVG whose text the browser sets, in whatever font has the glyphs."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from hessnet.report import plots
from hessnet.report.findings import Findings
from hessnet.report.fit_plots import MOST_BARS, by_relevance
from hessnet.report.opening import has_learnt
from hessnet.report.responses import draw_response, is_slow, usual_rows

_MOST_TARGETS = 2
_MOST_CURVES = 6
_THIRD, _HALF, _WHOLE = 3.1, 4.65, 9.3  # inches
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hessnet",  # the same report for the same model
    "font.size": 9,
    "font.family": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.formatter.limits": (-4, 6),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


def panels(found: Findings) -> dict[str, Any]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return _panels(found)


def _panels(found: Findings) -> dict[str, Any]:
    model = found.model
    varying = [k for k, score in enumerate(found.scores) if not score.constant]
    shown = {k: model.target.names[k] for k in varying[:_MOST_TARGETS]}
    made: dict[str, Any] = {"unplotted": len(varying) - len(shown)}
    made |= {"accuracy": {}, "responses": {}, "relevance": None, "training": None}
    if found.fresh and shown:
        made["accuracy"] = {name: _accuracy(model, k) for k, name in shown.items()}
        made["training"] = _svg(partial(plots.training, model), _HALF, 2.6)
    if has_learnt(found):
        height = 0.7 + 0.22 * min(len(model.relevance), MOST_BARS)
        made["relevance"] = _svg(partial(plots.relevance, model), _WHOLE, height)
        coded, least = usual_rows(found.rows.coded), 0.05 * model.relevance.max()
        columns = [d for d in by_relevance(model) if model.relevance[d] >= least]
        count = _MOST_CURVES // (2 if is_slow(model) else len(shown))
        for k, name in shown.items():
            if not found.scores[k].useless:
                curves = [
                    _figure(partial(draw_response, model, coded, d, target=k), _THIRD, 2.5)
                    for d in columns[:count]
                ]
                made["responses"][name] = list(map(_as_svg, _on_one_scale(curves, found, k)))
    return made


def _accuracy(model: Any, k: int) -> list[Markup]:
    if len(model.target.classes):
        return [_svg(partial(p, model), _HALF, 3.7) for p in (plots.confusion, plots.reliability)]
    each = plots.predictions, plots.residuals, plots.calibration
    return [_svg(partial(plot, model, target=k), _THIRD, 2.9) for plot in each]


def _on_one_scale(figures: list[Figure], found: Findings, k: int) -> list[Figure]:
    """So that a slight effect looks slight. An extrapolation may leave the picture."""
    lows, highs = zip(*(figure.axes[0].get_ylim() for figure in figures), strict=True)
    low, high = min(lows), max(highs)
    if not found.of_classes:
        seen = found.targets[~found.wild[:, k] & ~np.isnan(found.targets[:, k]), k]
        reach = 0.25 * (seen.max() - seen.min())
        low, high = np.clip([low, high], seen.min() - reach, seen.max() + reach)
    for figure in figures:
        figure.axes[0].set_ylim(low, high)
    return figures


def _svg(draw: Callable[..., Any], width: float, height: float) -> Markup:
    return _as_svg(_figure(draw, width, height))


def _figure(draw: Callable[..., Any], width: float, height: float) -> Figure:
    figure = Figure((width, height))
    FigureCanvasSVG(figure)
    draw(ax=figure.add_subplot())
    return figure


def _as_svg(figure: Figure) -> Markup:
    TightLayoutEngine(pad=0.6).execute(figure)  # an engine left on the figure would draw it twice
    text, unsigned = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(text, format="svg", dpi=170, metadata=unsigned)
    svg = text.getvalue()
    # The groups' names would repeat from plot to plot. Matplotlib has escaped the user's text.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r"\n *", " ", svg))
