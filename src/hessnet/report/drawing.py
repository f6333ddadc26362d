"""What the plots share: colours, and labels that stay text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from hessnet.report import labels

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = BLUE, RED, *_ = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#222222",
)
GREY = "#777777"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_MOST_DOTS = 50_000
_MARKERS, _DASHES = "os^vDPX*<>", ("-", "--", "-.")


def axis_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def look_of(place: int) -> dict[str, Any]:
    """A class looks the same in every plot, and no two look alike."""
    turn, colour = divmod(int(place), len(COLOURS))
    dashes, marker = divmod(turn, len(_MARKERS))
    return {"color": COLOURS[colour], "marker": _MARKERS[marker], "linestyle": _DASHES[dashes]}


def room(axis: Axis) -> float:
    """How many digits fit along it."""
    ax = axis.axes
    pixels = ax.bbox.width if axis is ax.xaxis else ax.bbox.height
    return max(pixels * 72 / ax.figure.dpi / (labels.DIGIT * rcParams["font.size"]), 12)


def titled(ax: Axes, x: str, y: str) -> Axes:
    """Where names down the side narrow the plot, the title below it may reach under them."""
    named = any(labels.width(text.get_text()) > 8 for text in ax.get_yticklabels())
    ax.set_xlabel(labels.wrapped(x, room(ax.xaxis)), loc="right" if named else None, **AS_TEXT)
    ax.set_ylabel(labels.wrapped(y, (0.85 if ax.get_legend() else 1) * room(ax.yaxis)), **AS_TEXT)
    return ax


def name_ticks(axis: Axis, names: Sequence[Any]) -> None:
    """Those along the bottom slant where they would touch."""
    across, style = room(axis.axes.xaxis), dict(AS_TEXT)
    shown = labels.apart(names, min(0.62 * across, 40 if axis is axis.axes.yaxis else 20))
    if axis is axis.axes.xaxis and len(shown) * max(map(labels.width, shown)) > 0.6 * across:
        style |= {"rotation": 45 if len(shown) <= 6 else 90, "rotation_mode": "anchor"}
        style |= {"ha": "right", "va": "center"}
    axis.set_ticks(range(len(names)), shown, **style)


def legend(ax: Axes, lines: Sequence[Any], names: Sequence[str]) -> None:
    """The names go in afterwards, since Matplotlib gives a leading underscore a meaning."""
    abreast = int(np.clip(1.15 * room(ax.xaxis) / (max(map(labels.width, names)) + 4), 1, 4))
    above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
    look: dict[str, Any] = {"handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 0.8}
    look |= {"labelspacing": 0.25, "frameon": False}
    box = ax.legend(lines, ["-"] * len(names), ncols=abreast, **above, **look)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)


def diagonal(ax: Axes, low: float = 0, high: float = 1) -> None:
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, linestyle="--", zorder=3)


def spread_rows(rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:most]


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, across: Any, limits: Any) -> None:
    """A dot beyond the limits becomes an arrowhead at the edge."""
    shown = spread_rows(len(x), _MOST_DOTS)
    crowd = len(shown) ** -0.5
    size, alpha = np.clip(90 * crowd, 1.6, 4), np.clip(18 * crowd, 0.1, 0.8)
    ax.plot(x[shown], y[shown], "o", color=BLUE, ms=size, mew=0, alpha=alpha, rasterized=True)
    sides = np.select([x < across[0], x > across[1], y < limits[0], y > limits[1]], [*"<>v^"], "")
    for marker in "<>v^":
        if len(rows := np.flatnonzero(sides == marker)[:200]):
            at = x[rows].clip(*across), y[rows].clip(*limits)
            ax.plot(*at, marker, color=RED, ms=5, clip_on=False)
    ax.set(xlim=across, ylim=limits)


def view(values: np.ndarray, usual: np.ndarray) -> tuple[float, float]:
    """Limits around `usual`, and around the values near it: one typo must not flatten the rest."""
    low, high = usual.min(), usual.max()
    near = values[np.abs(values - (low + high) / 2) <= 1.25 * (high - low)]
    low, high = near.min(initial=low), near.max(initial=high)
    margin = max(0.04 * (high - low), 1e-9 * abs(high)) or 1.0
    return low - margin, high + margin
