"""What the reader has chosen on a model's page, read from a state and written back to one.

The state names inputs and targets, so a link still works once the model has been fitted again.
"""

import json
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hessnet.analysis.naming import place_of
from hessnet.explorer.profiler.subject import MOST_LEADING, Subject
from hessnet.explorer.state import State
from hessnet.tracing.setups import read_number

MOST_SHOWN = 40
AIMS = {
    "": "no goal",
    "max": "maximise",
    "min": "minimise",
    "reach": "reach",
    "least": "at least",
    "most": "at most",
}


class Wish(NamedTuple):
    """One of the `AIMS`, with its value where it takes one."""

    aim: str = ""
    value: float = 0.0

    @property
    def takes_value(self) -> bool:
        return self.aim in ("reach", "least", "most")


@dataclass(frozen=True)
class PageChoices:
    """Inputs and targets go by their places."""

    subject: Subject
    values: dict[int, float]
    """Coded, of the inputs that were set or asked for. The others are as in the typical row."""
    held: frozenset[int]
    wishes: dict[int, Wish]
    plotted: int

    @classmethod
    def of(cls, subject: Subject, state: State) -> PageChoices:
        targets = {each.name: each.k for each in subject.predicted}
        inputs = _by_place(state["inputs"], subject.places, "input")
        values = {d: subject.control(d).restored(stored) for d, stored in inputs.items()}
        held = frozenset(_by_place(state["held"], subject.places, "input"))
        wishes = {k: _wish(own) for k, own in _by_place(state["goals"], targets, "target").items()}
        if not state["goals"]:
            wishes = {subject.first: Wish("max")}
        plotted = _by_place(state["plotted"], targets, "target")
        return cls(subject, values, held, wishes, next(iter(plotted), subject.first))

    def __post_init__(self) -> None:
        if len(self.shown) > MOST_SHOWN:
            raise ValueError(f"the page shows up to {MOST_SHOWN} inputs; Reset makes room")

    def into(self, state: State) -> State:
        subject, names = self.subject, [each.name for each in self.subject.predicted]
        inputs = {subject.names[d]: subject.control(d).stored(v) for d, v in self.values.items()}
        goals = {names[k]: wish for k, wish in self.wishes.items()}
        return state.but(
            inputs=_as_json(inputs) * bool(inputs),
            held=_as_json([subject.names[d] for d in sorted(self.held)]) * bool(self.held),
            goals=_as_json(goals) * (self.wishes != {subject.first: Wish("max")}),
            plotted=_as_json([names[self.plotted]]) * (self.plotted != subject.first),
        )

    @property
    def row(self) -> np.ndarray:
        row = self.subject.typical.copy()
        row[list(self.values)] = list(self.values.values())
        return row

    @property
    def shown(self) -> list[int]:
        """The inputs that have a control."""
        return list(dict.fromkeys([*self.subject.ranked[:MOST_LEADING], *self.values]))

    def edited(self, kind: str, which: str, text: str) -> PageChoices:
        """After a change of the control named `kind:which`."""
        subject = self.subject
        if kind == "plot":
            return replace(self, plotted=_place(text, len(subject.predicted)))
        if kind in ("aim", "aim_value"):
            return self._wishing(_place(which, len(subject.predicted)), kind, text)
        if kind == "another":
            if not text.strip():
                return self
            d = place_of(text, subject.names, "this", "inputs")
            if d not in subject.ranked:
                raise ValueError("this input was constant in the data, so the model ignores it")
            return replace(self, values=self.values | {d: self.row[d]})
        control = subject.control(d := _place(which, len(subject.names)))
        if kind == "hold":
            return replace(self, held=self.held ^ {d})
        if kind == "pick":
            value = control.checked(read_number(text) if text else np.nan)
        else:
            value = control.slid(text) if kind == "slide" else control.typed(text)
        return replace(self, values=self.values | {d: value})

    def _wishing(self, k: int, kind: str, text: str) -> PageChoices:
        writing, wish = self.subject.predicted[k].writing, self.wishes.get(k, Wish())
        if kind == "aim_value":
            wish = Wish(wish.aim, writing.read(text))
        elif wish.takes_value:
            wish = _wish([text, wish.value])
        else:  # its value starts at the present prediction, which can be had
            now = self.subject.model.expected(self.row[None])[0, k]
            wish = _wish([text, writing.rounded(float(now))])
        wishes = self.wishes | {k: wish if wish.takes_value else Wish(wish.aim)}
        return replace(self, wishes={k: wish for k, wish in wishes.items() if wish.aim})


def _place(text: str, count: int) -> int:
    if not (text.isdecimal() and int(text) < count):
        raise ValueError(f"there is no control numbered {text[:20]!r}")
    return int(text)


def _wish(stored: Any) -> Wish:
    match stored:
        case [str(aim), value] if aim in AIMS:
            return Wish(aim, read_number(str(value)))
    raise ValueError(f"a goal is one of {', '.join(filter(None, AIMS))}")


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _by_place(text: str, places: dict[str, int], noun: str) -> dict[int, Any]:
    """From a JSON object by name, or a list of names."""
    try:
        stored = json.loads(text or "{}")
    except ValueError, RecursionError:
        stored = None
    if isinstance(stored, list):
        stored = dict.fromkeys(map(str, stored))
    if not isinstance(stored, dict):
        raise ValueError(f"its {noun}s cannot be read; it may have been cut short")
    for name in stored:
        if name not in places:
            raise ValueError(f"this model has no {noun} {name[:40]!r}")
    return {places[name]: value for name, value in stored.items()}
