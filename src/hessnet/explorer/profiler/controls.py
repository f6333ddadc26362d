"""The control of one input: what it may be set to, and the values that its curve goes through."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hessnet.analysis.naming import place_of
from hessnet.data.encoding import MISSING
from hessnet.explorer.profiler.writing import DAY, Writing
from hessnet.model.model import Model
from hessnet.tracing.origin import printable
from hessnet.tracing.setups import read_number

MOST_LISTED, MOST_DRAWN = 200, 10  # categories in a menu, and in a plot
_POSITIONS = 200  # of a slider, at most: about one for each pixel
_CLOCK_STEPS = (1, 5, 15, 60, 300, 900, 3600, 21_600, DAY)
_FARTHEST = 100  # spans beyond the data; further out, a plot would show nothing of them


class Slider(NamedTuple):
    """In coded values, or on a logarithmic scale in their powers of ten."""

    low: float
    high: float
    step: float


class Control:
    def __init__(self, model: Model, d: int, name: str) -> None:
        column, encoder = model.schema.inputs[d], model.encoder
        self.d, self.name, self.title = d, name, printable(name)
        self.low, self.high = float(encoder.lowest[d]), float(encoder.highest[d])
        self.writing = Writing(column, self.high - self.low)
        self.labels = ["false", "true"] if column.kind == "boolean" else encoder.categories[d] or []
        self.whole = bool(model.background.whole[d])
        self.may_lack = bool(((encoder.column == d) & (encoder.kind == MISSING)).any())
        usual = model.background.rows[:, d]
        self.usual = np.sort(usual[usual >= 0 if self.labels else ~np.isnan(usual)])

    @cached_property
    def log(self) -> bool:
        """Whether most values would crowd at the left end of an even scale."""
        plain = self.writing.axis_kind == "number" and not self.whole and len(self.usual) > 0
        return plain and 0 < 100 * self.low < self.high and np.median(self.usual) < self.high / 20

    @cached_property
    def slider(self) -> Slider:
        low, high = np.log10([self.low, self.high]) if self.log else (self.low, self.high)
        least = (high - low) / _POSITIONS or 1.0
        power = math.floor(math.log10(least))
        step = next(s for lead in (1, 2, 5, 10) if (s := float(f"{lead}e{power}")) >= least)
        if self.writing.axis_kind != "number":
            step = next((s / DAY for s in _CLOCK_STEPS if s >= least * DAY), math.ceil(least))
        step = max(step, 1) if self.whole else step
        ends = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
        return Slider(float(f"{ends[0]:.15g}"), float(f"{ends[1]:.15g}"), step)

    def position(self, value: float) -> float:
        """Of the slider, for a coded value."""
        value = self.middle if math.isnan(value) else min(max(value, self.low), self.high)
        return math.log10(value) if self.log else value

    def at(self, position: float) -> float:
        """The round value, within the data's range, for a position of the slider."""
        low, high, step = self.slider
        value = round(min(max(position, low), high) / step) * step
        value = float(f"{10**value:.3g}" if self.log else f"{value:.15g}")
        return min(max(value, self.low), self.high)

    @property
    def middle(self) -> float:
        """The median, or the commonest category."""
        if self.labels:
            return float(self._by_frequency[0])
        return float(self.usual[len(self.usual) // 2]) if len(self.usual) else self.low

    def rounded(self, value: float) -> float:
        value = self.middle if math.isnan(value) or (self.labels and value < 0) else value
        return value if self.labels else self.at(self.position(value))

    def text(self, value: float) -> str:
        if math.isnan(value):
            return "missing"
        if self.labels:
            return printable(self.labels[int(value)])
        return self.writing.with_unit(self.writing.exact(value))

    def is_beyond(self, value: float) -> bool:
        return not self.labels and (value < self.low or value > self.high)

    def slid(self, text: str) -> float:
        return self.checked(self.at(read_number(text)))

    def typed(self, text: str) -> float:
        """An empty text is a missing value."""
        if not text.strip():
            return self.checked(math.nan)
        if self.labels:
            return float(place_of(text, self.labels, "this", "categories"))
        return self.checked(self.writing.read(text))

    def checked(self, value: float) -> float:
        if math.isnan(value):
            if not self.may_lack:
                raise ValueError(f"give a value: {self.title} was never missing in the data")
        elif self.labels:
            if value not in range(len(self.labels)):
                raise ValueError(f"{self.title} has no such category")
        elif self.whole and value % 1 and self.writing.axis_kind == "number":
            raise ValueError(f"{self.title} takes whole numbers, as in the data")
        elif abs(value - self.middle) > _FARTHEST * (self.writing.span or abs(self.low) or 1):
            ends = f"{self.text(self.low)} to {self.text(self.high)}"
            raise ValueError(f"this is too far from the data, where {self.title} runs from {ends}")
        return value

    def stored(self, value: float) -> str | float | None:
        """As an address holds it. A category goes by its label, which outlasts a refit."""
        if math.isnan(value):
            return None
        return self.labels[int(value)] if self.labels else float(value)

    def restored(self, stored: Any) -> float:
        if stored is None or isinstance(stored, str):
            return self.typed(stored or "")
        return self.checked(read_number(str(stored)))

    def sweep(self, value: float, points: int) -> np.ndarray:
        """Ascending, with the present value among them. A last one of NaN is a gap."""
        if self.labels:
            codes = [int(value)] if value >= 0 else []
            codes = list(dict.fromkeys([*codes, *self._by_frequency[:MOST_DRAWN]]))[:MOST_DRAWN]
            return np.r_[np.sort(codes), [np.nan] * self.may_lack]
        low, high = np.fmin(self.low, value), np.fmax(self.high, value)
        spaced: Any = np.geomspace if self.log and low > 0 else np.linspace
        even = spaced(low, high, points - 3)
        # A skewed input bends where its values are, which even steps may jump over.
        usual: Any = np.quantile(self.usual, [0.1, 0.5, 0.9]) if len(self.usual) else []
        values = np.rint(np.r_[even, usual]) if self.whole else np.r_[even, usual]
        return np.unique(np.r_[values, [] if math.isnan(value) else value])

    @cached_property
    def _by_frequency(self) -> list[int]:
        counts = np.bincount(self.usual.astype(int), minlength=len(self.labels))
        return np.argsort(-counts, kind="stable").tolist()
