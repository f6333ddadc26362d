"""Plots as lists of SVG marks. Matplotlib's drawing takes longer than an edit may."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from hessnet.tracing.notation import number

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SHAPES = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m0-5l5 9h-10z",
    "m-4-4h8v8h-8z",
    "m0-5l5 5-5 5-5-5z",
)


class Mark(NamedTuple):
    path: str
    style: str
    label: str = ""
    shape: str = ""


@dataclass
class Axis:
    """From `low` to `high`, which on a logarithmic axis are powers of ten."""

    title: str
    low: float
    high: float
    log: bool = False
    whole: bool = False

    @classmethod
    def around(cls, title: str, *values: Any, log: bool = False, pad: float = 0.05) -> "Axis":
        seen = np.concatenate([np.ravel(each) for each in values]).astype(float)
        seen = np.log10(seen[seen > 0]) if log else seen
        seen = seen[np.isfinite(seen)]
        low, high = (seen.min(), seen.max()) if len(seen) else (0.0, 0.0)
        room = pad * (high - low) if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
        if log:  # wide enough for two ticks
            room = max(room, (0.75 - high + low) / 2)
        return cls(title, low - room, high + room, log)

    def fraction(self, values: Any) -> np.ndarray:
        values = np.asarray(values, float)
        values = np.log10(np.maximum(values, 1e-300)) if self.log else values
        return np.nan_to_num((values - self.low) / (self.high - self.low), nan=9).clip(-9, 9)

    def ticks(self) -> list[tuple[float, str]]:
        if self.log and self.high - self.low < 2.5:
            steps = np.outer(10.0 ** np.arange(np.floor(self.low), self.high), (1, 2, 5)).ravel()
            return [(t, number(t, 3)) for t in steps if self.low <= np.log10(t) <= self.high]
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=self.log or self.whole, min_n_ticks=1)
        ticks = [t for t in locator.tick_values(self.low, self.high) if self.low <= t <= self.high]
        if self.log:
            return [(10.0**t, "10" + str(round(t)).translate(_SUPERSCRIPTS)) for t in ticks]
        return [(t, number(t if abs(t) > 1e-9 * (self.high - self.low) else 0, 5)) for t in ticks]


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    notes: list[tuple[float, float, str]] = field(default_factory=list)
    width, height = 440, 280

    def across(self, values: Any) -> np.ndarray:
        return self.width * self.x.fraction(values)

    def down(self, values: Any) -> np.ndarray:
        return self.height * (1 - self.y.fraction(values))

    def line(self, x: Any, y: Any, style: str, label: str = "") -> None:
        self.marks.append(Mark("M" + "L".join(self._places(x, y)), f"line {style}", label))

    def outlines(self, polygons: Iterable[np.ndarray], style: str, label: str = "") -> None:
        path = "".join("M" + "L".join(self._places(*polygon.T)) for polygon in polygons)
        self.marks.append(Mark(path, style, label))

    def band(self, x: Any, low: Any, high: Any, label: str) -> None:
        self.outlines([np.r_[np.c_[x, low], np.c_[x, high][::-1]]], "area band", label)

    def dots(self, x: Any, y: Any, style: str, label: str = "", shape: int = 0) -> None:
        if path := "".join(f"M{place}{SHAPES[shape]}" for place in self._places(x, y)):
            self.marks.append(Mark(path, f"dots {style}", label, SHAPES[shape]))

    def rule(self, x: float, text: str) -> None:
        """A vertical line with its caption."""
        across = float(self.across(x))
        if 0 <= across <= self.width:
            self.marks.append(Mark(f"M{across:.1f} 0V{self.height}", "line rule"))
            self.notes.append((across, 16 + 18 * len(self.notes), text))

    def _places(self, x: Any, y: Any) -> list[str]:
        pairs = zip(self.across(x).tolist(), self.down(y).tolist(), strict=True)
        return [f"{a:.1f} {b:.1f}" for a, b in pairs]


class HeatMap:
    """Cells one unit wide, as a path for each shade. A negative cell also carries a minus sign."""

    SHADES = 8

    def __init__(self, title: str, matrix: np.ndarray, scale: float) -> None:
        self.title, self.matrix, self.largest = title, matrix, float(np.abs(matrix).max())
        depth = np.sqrt(np.abs(matrix) / (scale or 1)) * self.SHADES
        self.shades = (np.sign(matrix) * np.ceil(depth - 1e-6).clip(0, self.SHADES)).astype(int)

    def paths(self) -> list[tuple[int, str]]:
        shades = [shade for shade in np.unique(self.shades).tolist() if shade]
        return [(shade, _cells(self.shades == shade, "h1v1h-1z")) for shade in shades]

    def minus_signs(self) -> str:
        return _cells(self.shades < 0, "m.25 .5h.5")


def _cells(chosen: np.ndarray, shape: str) -> str:
    return "".join([f"M{j} {i}{shape}" for i, j in np.argwhere(chosen).tolist()])


def window(count: int, around: int, size: int) -> range:
    """The page of a long list that holds one of its items."""
    start = min(around, count - 1) // size * size
    return range(start, min(count, start + size))


def rows_on_show(count: int, step: int, row: int) -> range:
    """A table follows the reader's steps. Once it is complete, they turn its pages."""
    return window(count, max(step - 1, 0) if step < count else row, 60)
