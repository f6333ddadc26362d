"""Plots as lists of SVG marks. Matplotlib's drawing takes longer than an edit may."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hessnet.explorer.ticks import Tick, ticks_between
from hessnet.tracing.notation import brief

# On the narrowest screen: a chart's width, and the room on its right, in characters of a label.
_CHARACTERS, _OVERHANG = 42, 2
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


class Caption(NamedTuple):
    """Text in a plot: at a fraction of its width, on a line from the top, or −1 for the last."""

    across: float
    line: int
    text: str


@dataclass
class Axis:
    """From `low` to `high`, which on a logarithmic axis are powers of ten."""

    title: str
    low: float
    high: float
    log: bool = False
    kind: str = "number"
    """Or "whole", "date" or "time"."""

    @classmethod
    def around(
        cls, title: str, *values: Any, log: bool = False, pad: float = 0.05, kind: str = "number"
    ) -> Axis:
        seen = np.concatenate([np.ravel(each) for each in values]).astype(float)
        seen = np.log10(seen[seen > 0]) if log else seen
        seen = seen[np.isfinite(seen)]
        low, high = (seen.min(), seen.max()) if len(seen) else (0.0, 0.0)
        room = pad * (high - low) if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1
        if log:  # wide enough for two ticks
            room = max(room, (0.75 - high + low) / 2)
        return cls(title, low - room, high + room, log, kind)

    def fraction(self, values: Any) -> np.ndarray:
        values = np.asarray(values, float)
        values = np.log10(np.maximum(values, 1e-300)) if self.log else values
        return np.nan_to_num((values - self.low) / (self.high - self.low), nan=9).clip(-9, 9)

    def ticks(self, most: int) -> list[Tick]:
        return ticks_between(self.low, self.high, "log" if self.log else self.kind, most)


@dataclass
class Chart:
    """Its marks scale with the page. Its text does not, and is placed by fractions."""

    title: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    notes: list[Caption] = field(default_factory=list)
    characters: int = _CHARACTERS
    width, height = 440, 280

    def ticks(self) -> tuple[list[Tick], list[Tick]]:
        """Across and up. Across, there are as many as can be labelled side by side on a phone."""
        up = self.y.ticks(6)
        room = self.characters - max((len(tick.text) for tick in up), default=0)
        for most in range(7, 0, -1):
            across = self.x.ticks(most)
            if all(
                (b.fraction - a.fraction) * room >= (len(a.text) + len(b.text)) / 2 + 1
                for a, b in pairwise(across)
            ):
                break
        return [
            tick
            for tick in across
            if len(tick.text) / 2 <= (1 - tick.fraction) * room + _OVERHANG
            and len(tick.text) / 2 <= tick.fraction * room + self.characters - room
        ], up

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
            self.notes.append(Caption(across / self.width, len(self.notes), text))

    def on_the_left(self, caption: Caption) -> bool:
        """Of its rule. Where there is room, it turns away from the other rules."""
        rules = [each.across for each in self.notes if each.line >= 0]
        width = len(caption.text) / (self.characters - 8)
        if caption.line >= 0 and width < caption.across < 1 - width and len(rules) > 1:
            return caption.across < max(rules)
        return caption.across > 0.5

    def _places(self, x: Any, y: Any) -> list[str]:
        pairs = zip(self.across(x).tolist(), self.down(y).tolist(), strict=True)
        return [f"{a:.1f} {b:.1f}" for a, b in pairs]


class HeatMap:
    """A table of shaded cells. A small one holds its numbers, and a large one their minus signs."""

    SHADES, MOST_NUMBERED = 8, 13

    def __init__(self, title: str, matrix: np.ndarray, scale: float) -> None:
        self.title, self.matrix, self.largest = title, matrix, float(np.abs(matrix).max())
        depth = np.sqrt(np.abs(matrix) / (scale or 1)) * self.SHADES
        self.shades = (np.sign(matrix) * np.ceil(depth - 1e-6).clip(0, self.SHADES)).astype(int)

    @property
    def numbered(self) -> bool:
        return len(self.matrix) <= self.MOST_NUMBERED

    def rows(self) -> list[list[tuple[int, str]]]:
        """Each cell's shade and text."""
        return [
            [(shade, self._text(value)) for shade, value in zip(shades, values, strict=True)]
            for shades, values in zip(self.shades.tolist(), self.matrix.tolist(), strict=True)
        ]

    def _text(self, value: float) -> str:
        if self.numbered and value:
            return brief(value, 4 + (value < 0))
        return "−" * (value < 0)


def window(count: int, around: int, size: int) -> range:
    """The page of a long list that holds one of its items."""
    start = min(around, count - 1) // size * size
    return range(start, min(count, start + size))


def rows_on_show(count: int, step: int, row: int) -> range:
    """A table follows the reader's steps. Once it is complete, they turn its pages."""
    return window(count, max(step - 1, 0) if step < count else row, 60)
