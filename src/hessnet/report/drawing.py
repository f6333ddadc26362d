"""What the plots share: colours, and labels that stay text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from hessnet.report.words import labels_apart

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = BLUE, RED, *_ = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
GREY = "#777777"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_MOST_DOTS = 50_000


def axis_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def titled(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(x, **AS_TEXT)
    ax.set_ylabel(y, **AS_TEXT)
    return ax


def name_ticks(axis: Axis, names: Sequence[Any], most: int, **style: Any) -> None:
    axis.set_ticks(range(len(names)), labels_apart(names, most), **AS_TEXT, **style)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """The names go in afterwards, since Matplotlib gives a leading underscore a meaning."""
    handles, names = zip(*entries, strict=True)
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    look: dict[str, Any] = {"fontsize": "small", "handlelength": 1, "columnspacing": 0.8}
    box = ax.legend(handles, ["-"] * len(names), ncols=2, frameon=False, **above, **look)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)


def diagonal(ax: Axes, low: float = 0, high: float = 1) -> None:
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, linestyle="--", zorder=3)


def spread_rows(rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:most]


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, limits: tuple[float, float]) -> None:
    """A dot beyond the limits becomes an arrowhead at the edge."""
    shown = spread_rows(len(x), _MOST_DOTS)
    crowd = len(shown) ** -0.5
    size, alpha = np.clip(90 * crowd, 1.6, 4), np.clip(18 * crowd, 0.1, 0.8)
    ax.plot(x[shown], y[shown], "o", color=BLUE, ms=size, mew=0, alpha=alpha, rasterized=True)
    for edge, beyond, marker in (limits[0], y < limits[0], "v"), (limits[1], y > limits[1], "^"):
        if len(at := x[beyond][:200]):
            ax.plot(at, np.full(len(at), edge), marker, color=RED, ms=5, clip_on=False)
    ax.set_ylim(limits)


def view(values: np.ndarray, usual: np.ndarray) -> tuple[float, float]:
    """Limits around `usual`, and around the values near it: one typo must not flatten the rest."""
    low, high = usual.min(), usual.max()
    near = values[np.abs(values - (low + high) / 2) <= 1.25 * (high - low)]
    low, high = near.min(initial=low), near.max(initial=high)
    margin = max(0.04 * (high - low), 1e-9 * abs(high)) or 1.0
    return low - margin, high + margin
