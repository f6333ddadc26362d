"""All that a view depends on, as named pieces of text: the page keeps them in its URL."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from hessnet.derivatives.network import Network
from hessnet.explorer.datasets import BUILT_IN, MOST_CHARACTERS
from hessnet.explorer.pasting import DATE_ORDERS, DECIMALS, SEPARATORS
from hessnet.optimize.minimize import METHODS
from hessnet.tracing.example import Trace, require_traceable
from hessnet.tracing.notation import number
from hessnet.tracing.setups import (
    read_activations,
    read_number,
    read_numbers,
    read_sizes,
    worked_example,
)

MOST_WEIGHTS, MOST_LAYERS, MOST_UNITS, LARGEST = 1000, 7, 64, 1e6
NUDGES = 1e-16, 100.0
VIEWS = ("calculate", "check", "curvature", "train")
PLACE = ("view", "mode", "panel")
"""The settings that say where the reader is: Back changes them, and Undo and Reset do not."""
OF_MODEL = ("inputs", "held", "goals", "plotted")
"""The settings of a model's page, which only that page can read."""
Reader = Callable[[str], Any]


def _one_of(choices: Iterable[str]) -> Reader:
    def read(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{text[:20]!r} is not one of {', '.join(choices)}")
        return text

    return read


def _between(low: float, high: float, kind: type = float) -> Reader:
    def read(text: str) -> float:
        value = read_number(text)
        if not low <= value <= high or kind(value) != value:
            what = "whole number" if kind is int else "number"
            raise ValueError(f"use a {what} from {number(low)} to {number(high)}")
        return kind(value)

    return read


def _text(longest: int) -> Reader:
    def read(text: str) -> str:
        if len(text) > longest:
            raise ValueError(f"this is {len(text):,} characters long; the limit is {longest:,}")
        return text

    return read


read_value = _between(-LARGEST, LARGEST)
_count, _switch = _between(0, 10**6, int), _between(0, 1, int)
SETTINGS: dict[str, tuple[str, Reader]] = {
    "view": ("calculate", _one_of((*VIEWS, "model"))),
    **{name: ("", _text(MOST_CHARACTERS)) for name in OF_MODEL},
    "mode": ("network", _one_of(("network", "scalar", "questions"))),
    "origin": ("", _text(40)),
    "selected": ("", _text(40)),
    "step": ("1000000", _count),
    "row": ("0", _count),
    "rate": ("0.1", _between(1e-12, LARGEST)),
    "question": ("0", _count),
    "answer": ("", _text(40)),
    "solution": ("0", _switch),
    "nudge": ("0.001", _between(*NUDGES)),
    "direction": ("descent", _text(40)),
    "reach": ("1", _between(1e-6, 100)),
    "r_step": ("1000000", _count),
    "panel": ("race", _one_of(("race", "complexity", "prior"))),
    "data": ("sine", _one_of((*BUILT_IN, "clicked_curve", "clicked_classes", "pasted"))),
    "clicked_curve": ("", _text(MOST_CHARACTERS)),
    "clicked_classes": ("", _text(MOST_CHARACTERS)),
    "pen": ("0", _switch),
    "csv": ("", _text(MOST_CHARACTERS)),
    "decimal": ("", _one_of(DECIMALS)),
    "date_order": ("", _one_of(DATE_ORDERS)),
    "separator": ("", _one_of(SEPARATORS)),
    "hidden": ("6", _between(1, 20, int)),
    "decay": ("-2", _between(-6, 2)),
    "descent_rate": ("0.2", _between(1e-6, 1000)),
    "method": ("levenberg_marquardt", _one_of(METHODS)),
    "keep": ("last", _one_of(("last", "early", "evidence"))),
    "seed": ("0", _count),
    **{f"spread{i}": ("0", _between(-1, 3)) for i in range(4)},
    "draw": ("0", _count),
}


def texts_of(trace: Trace) -> dict[str, str]:
    network = trace.network
    return {
        "layers": ",".join(map(str, network.sizes)),
        "activation": ",".join(map(str, network.activation)),
        "output": network.output,
        "skips": ",".join(f"{source}-{to}" for source, to in network.skips),
        "mask": "" if network.mask is None else "".join(map(str, network.mask.astype(int))),
        "w": ",".join(map(repr, trace.w.tolist())),
        "x": ",".join(map(repr, trace.x.tolist())),
        "y": ",".join(map(repr, trace.target.tolist())),
    }


_EXAMPLE = texts_of(worked_example())
_DEFAULTS = _EXAMPLE | {name: default for name, (default, _) in SETTINGS.items()}
_DATA = "csv", "clicked_curve", "clicked_classes", "inputs"
_UNANSWERED = {"answer": "", "solution": "0"}


class State:
    """Indexing gives a setting's checked value. A state that cannot be shown raises ValueError."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = {name: texts.get(name, default) for name, default in _DEFAULTS.items()}
        self._values = {name: read(self.texts[name]) for name, (_, read) in SETTINGS.items()}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def but(self, **texts: str) -> State:
        return State(self.texts | texts)

    def showing(self, trace: Trace) -> State:
        """An answer belongs to the numbers that it was given for."""
        return self.but(**texts_of(trace), **_UNANSWERED)

    @property
    def example(self) -> tuple[str, ...]:
        return tuple(self.texts[name] for name in _EXAMPLE)

    @property
    def shared(self) -> dict[str, str]:
        """What the URL needs. It always names the view, since an empty one means the start."""
        changed = {name: text for name, text in self.texts.items() if text != _DEFAULTS[name]}
        return {"view": self["view"]} | changed

    @property
    def place(self) -> dict[str, str]:
        return {name: self.texts[name] for name in PLACE}

    def way_back(self, before: State, *, everything: bool) -> dict[str, str]:
        """What Undo must set: the numbers and data that changed; or `everything` that did."""
        changed = {name for name, text in before.texts.items() if text != self.texts[name]}
        back = {name: before.texts[name] for name in changed if everything or name in _DATA}
        if self.example != before.example:
            back |= {name: before.texts[name] for name in (*_EXAMPLE, "origin")} | _UNANSWERED
        return back

    @cached_property
    def trace(self) -> Trace:
        network = network_from(*self.example[:5])
        counts = {"w": network.n_weights, "x": network.sizes[0], "y": network.sizes[-1]}
        values = [read_numbers(self.texts[name], count, name) for name, count in counts.items()]
        if np.abs(np.concatenate(values)).max() > LARGEST:
            raise ValueError(f"weights, inputs and targets must lie within ±{LARGEST:,.0f}")
        return Trace(network, *values)


def can_show(network: Network) -> bool:
    sizes = network.sizes
    weights = sum((below + 1) * above for below, above in pairwise(sizes))
    return len(sizes) <= MOST_LAYERS and max(sizes) <= MOST_UNITS and weights <= MOST_WEIGHTS


@lru_cache(maxsize=32)
def network_from(layers: str, activation: str, output: str, skips: str, mask: str) -> Network:
    sizes = read_sizes(layers, MOST_WEIGHTS)
    if len(sizes) > MOST_LAYERS or max(sizes) > MOST_UNITS:
        raise ValueError(f"the limit is {MOST_LAYERS} layers of up to {MOST_UNITS} units")
    network = Network(
        sizes,
        activation=read_activations(activation or "tanh"),
        output=output,
        skips=[tuple(map(int, pair)) for pair in re.findall(r"(\d)-(\d)", skips)],
        mask=[digit == "1" for digit in mask] or None,
    )
    require_traceable(network, MOST_WEIGHTS)
    return network
