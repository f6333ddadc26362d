"""What a model uses, and how its training went."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from hessnet.model.model import Model, model_of
from hessnet.report import drawing
from hessnet.report.drawing import BLUE, RED
from hessnet.report.outcomes import held_out
from hessnet.report.words import input_names

MOST_BARS = 15


def by_relevance(model: Model) -> np.ndarray:
    return np.argsort(-model.relevance, kind="stable")


def led_by_minibatches(model: Model) -> bool:
    """Whether the kind of network that counts most, whose curves are kept, is a wide one."""
    shares: dict[tuple[str, bool], float] = defaultdict(float)
    for member in model.members:
        shares[member.recipe, bool(member.minibatches)] += member.share
    return max(shares, key=shares.__getitem__)[1]


def relevance(model: Any, *, most: int = MOST_BARS, ax: Axes | None = None) -> Axes:
    """A bar for each of the `most` inputs that move the prediction most."""
    model = model_of(model)
    ax, shown, names = drawing.axis_or_new(ax), by_relevance(model)[:most], input_names(model)
    bars = ax.barh(range(len(shown)), model.relevance[shown], color=BLUE, height=0.65)
    ax.bar_label(bars, fmt="%.2f", padding=3, size="small")
    drawing.name_ticks(ax.yaxis, [names[d] for d in shown])
    ax.set(xlim=(0, max(1.2 * model.relevance.max(), 0.1)), ylim=(len(shown) - 0.4, -0.6))
    return drawing.titled(ax, f"effect on the prediction, in {model.target.effect_unit}", "")


def training(model: Any, *, ax: Axes | None = None) -> Axes:
    """The leading network's error on training and on held-out rows: a pair of lines per trial."""
    curves = held_out(model := model_of(model), "only a fresh fit has training curves").curves
    ax = drawing.axis_or_new(ax)
    for curve in curves:
        (seen,) = ax.plot(curve[:, 0], color=BLUE, linewidth=1, alpha=0.7)
        (unseen,) = ax.plot(curve[:, 1], color=RED, linewidth=1, alpha=0.7)
    errors = np.concatenate(curves)
    if errors.max() > 20 * errors.min() > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    if doubling := led_by_minibatches(model):
        stops = range(max(map(len, curves)))
        ax.set_xticks(stops, [f"{2**stop}×" for stop in stops])
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    drawing.legend(ax, [seen, unseen], ["training", "held out"])
    return drawing.titled(
        ax, "length of training" if doubling else "update", model.target.loss_name
    )
