"""Coded numbers as a user writes them, and back."""

import math
from dataclasses import dataclass

import numpy as np

from hessnet.data import dates
from hessnet.data.schema import Column
from hessnet.tracing.notation import number
from hessnet.tracing.origin import printable
from hessnet.tracing.setups import read_number

DAY = 86_400


@dataclass(frozen=True)
class Writing:
    """Of one input or target. `span` is how far its values vary, which sets the digits."""

    column: Column
    span: float
    chance: bool = False
    """True for a probability, which must not be rounded to a certainty."""

    @property
    def unit(self) -> str:
        return "%" if self.column.percent else printable(self.column.unit)

    @property
    def factor(self) -> int:
        """From a coded number to the one that is shown."""
        return 100 if self.column.percent else 1

    @property
    def axis_kind(self) -> str:
        return self.column.kind if self.column.kind in ("date", "time") else "number"

    @property
    def _decimals(self) -> int:
        return 2 - math.floor(math.log10(0.999 * (self.span or 1)))

    def exact(self, value: float) -> str:
        """For a field: all the digits that a user would type, and no unit."""
        if math.isnan(value):
            return ""
        if self.column.kind == "date":
            moment = str(np.datetime64(round(value * DAY), "s"))
            return moment.removesuffix("T00:00:00").removesuffix(":00").replace("T", " ")
        if self.column.kind == "time":
            minutes, seconds = divmod(round(abs(value) * DAY), 60)
            clock = f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
            return "-" * bool(value < 0) + clock
        size = math.log10(abs(value) or 1)
        digits = np.clip(math.ceil(size - math.log10(self.span or 1)) + 4, max(6, size + 1), 15)
        return number(value * self.factor, int(digits))

    def rough(self, value: float) -> str:
        """For a result: to about a thousandth of the span, and two digits at least."""
        if not math.isfinite(value):
            return "unknown" if math.isnan(value) else "−∞" if value < 0 else "∞"
        if self.axis_kind != "number":
            return self.exact(value)
        if self.chance and not 0.0005 <= value < 0.9995:
            return "<0.1" if value < 0.5 else ">99.9"
        value, decimals = value * self.factor, self._decimals - 2 * self.column.percent
        if value and not self.column.percent:
            decimals = np.clip(1 - math.floor(math.log10(abs(value))), decimals, decimals + 2)
        if decimals > 8 or abs(value) >= 1e12:
            return number(value, 4)
        return f"{value:z,.{max(decimals, 0)}f}".replace("-", "−")

    def rounded(self, value: float) -> float:
        """To about a thousandth of the span."""
        return round(value, self._decimals) if self.axis_kind == "number" else value

    def change(self, value: float) -> str:
        """A difference, with its sign. One that is negligible beside the span is 0."""
        if abs(value) < 5e-4 * self.span or not value:
            return "0"
        size = self.rough(abs(value)) if self.axis_kind == "number" else f"{abs(value):.3g} days"
        return "+−"[bool(value < 0)] + size

    def with_unit(self, text: str) -> str:
        return f"{text}{' ' * (self.unit != '%')}{self.unit}".strip()

    def read(self, text: str) -> float:
        text = text.strip()
        if self.column.kind == "date":
            value = dates.days(text, self.column.date_order or "ymd")
            if math.isnan(value) or (dates.needs_order(text) and not self.column.date_order):
                raise ValueError(f"{text[:20]!r} is not a date; write it like 2024-03-31")
            return value
        if self.column.kind == "time":
            if math.isnan(value := dates.time_in_days(text)):
                raise ValueError(f"{text[:20]!r} is not a time; write it like 13:45")
            return value
        text = text.removesuffix(self.unit)
        return read_number(text.replace(self.column.decimal or ".", ".")) / self.factor
