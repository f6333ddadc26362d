"""Round places along an axis, with labels that tell them apart."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from hessnet.tracing.notation import number

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_DAY = 86400
_CLOCK_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_CALENDAR_STEPS = {
    "D": (1, 2, 4, 7, 14),
    "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 20000),
}


class Tick(NamedTuple):
    fraction: float
    text: str


@lru_cache(maxsize=1024)  # most axes are the same from one change to the next
def ticks_between(low: float, high: float, kind: str, most: int) -> list[Tick]:
    """About `most`. A "log" axis counts in powers of ten, and a "date" or "time" in days."""
    label = {"log": _powers, "date": _dates, "time": _times}.get(kind)
    labels = label(low, high, most) if label else _numbers(low, high, most, whole=kind == "whole")
    return [Tick((at - low) / (high - low), text) for at, text in labels.items()]


def _round_places(low: float, high: float, most: int, *, whole: bool) -> list[float]:
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1)
    return [float(t) for t in locator.tick_values(low, high) if low <= t <= high]


def _numbers(low: float, high: float, most: int, *, whole: bool = False) -> dict[float, str]:
    # Down to a hundredth of the range, which is finer than any step: 1013.25, not 1013.2.
    last = math.floor(math.log10(high - low)) - 2
    digits = min(16, max(6, math.floor(math.log10(max(abs(low), abs(high)))) - last + 1))
    return {t: number(round(t, -last), digits) for t in _round_places(low, high, most, whole=whole)}


def _powers(low: float, high: float, most: int) -> dict[float, str]:
    if high - low < 2.5:
        steps = np.outer(10.0 ** np.arange(np.floor(low), high), (1, 2, 5)).ravel()
        return {at: number(t, 4) for t in steps if low <= (at := math.log10(t)) <= high}
    places = _round_places(low, high, most, whole=True)
    return {t: "10" + str(round(t)).translate(_SUPERSCRIPTS) for t in places}


def _multiples(low: float, high: float, steps: tuple[int, ...], most: int) -> range:
    """Of the smallest step that gives at most so many; none if every step gives more."""
    each = (range(math.ceil(low / step) * step, math.floor(high) + 1, step) for step in steps)
    return next((places for places in each if len(places) <= most), range(0))


def _dates(low: float, high: float, most: int) -> dict[float, str]:
    if seconds := _multiples(low * _DAY, high * _DAY, _CLOCK_STEPS, most):
        texts = np.datetime_as_string(np.array(seconds, "M8[s]"), "s" if seconds.step < 60 else "m")
        # Only the first of each day says which day it is, unless a time of day comes twice.
        repeats = seconds[-1] - seconds[0] >= _DAY
        return {
            at / _DAY: text.replace("T", " ") if repeats or before[:10] != text[:10] else text[11:]
            for at, before, text in zip(seconds, ["", *texts], texts, strict=False)
        }
    ends = np.array([math.ceil(low) - 1, math.floor(high)], "M8[D]")
    for unit, steps in _CALENDAR_STEPS.items():
        shift = 1970 * (unit == "Y")  # so that years are round ones
        before, last = ends.astype(f"M8[{unit}]").astype(int) + shift
        if places := _multiples(before + 1, last, steps, most):
            moments = (np.array(places) - shift).astype(f"M8[{unit}]")
            return {float(each.astype("M8[D]").astype(int)): str(each) for each in moments}
    return {}


def _times(low: float, high: float, most: int) -> dict[float, str]:
    days = tuple(_DAY * lead * 10**power for power in range(9) for lead in (1, 2, 5))
    seconds, labels = _multiples(low * _DAY, high * _DAY, _CLOCK_STEPS + days, most), {}
    for at in seconds:
        minutes, second = divmod(abs(at), 60)
        text = f"{'−' * (at < 0)}{minutes // 60}:{minutes % 60:02}"
        labels[at / _DAY] = text + f":{second:02}" * (seconds.step < 60)
    return labels
