"""Short questions on the numbers that are on show."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from hessnet.tracing.example import Trace
from hessnet.tracing.lesson import CAUTIONS, opposite_signs, update_of, why_signs_differ
from hessnet.tracing.notation import by, number, slope_of
from hessnet.tracing.quantities import Quantity, Sheet
from hessnet.tracing.setups import read_number

_DIGITS = 3


@dataclass(frozen=True)
class Question:
    """With `choices`, the `answer` is the place of the right one."""

    text: str
    answer: float
    hidden: set[str]
    """The quantities that would give it away."""
    working: Sequence[Quantity] = ()
    choices: Sequence[str] = ()
    reason: str = ""
    slips: Mapping[float, str] = field(default_factory=dict)
    """Likely wrong answers, each with its hint."""

    def accepts(self, given: float) -> bool:
        return _agree(given, self.answer, _DIGITS)

    def judged(self, text: str) -> tuple[bool, str]:
        """Whether a typed answer is right, and what to tell its writer."""
        try:
            given = read_number(text)
        except ValueError as refusal:
            return False, f"{refusal}."
        if self.accepts(given):
            return True, "Right."
        if self.choices:
            return False, "Not yet."
        hints = [hint for slip, hint in self.slips.items() if _agree(given, slip, _DIGITS)]
        hints += ["The size is right; look at the signs."] * self.accepts(-given)
        hints += ["It is close; look at the third digit."] * _agree(given, self.answer, _DIGITS - 1)
        return False, " ".join(["Not yet.", *hints[:1]])


def _agree(given: float, answer: float, digits: int) -> bool:
    """To within half of the last digit, so that a tie may be rounded either way."""
    if not answer:
        return not given
    last = 10.0 ** (math.floor(math.log10(abs(answer)) + 1e-12) + 1 - digits)
    return abs(given - answer) <= 0.5001 * last


def questions(trace: Trace, rate: float) -> list[Question]:
    """Sums and reasons take turns."""
    turns = zip_longest(_sums(trace, rate), _reasons(trace))
    return [question for pair in turns for question in pair if question]


def _sums(trace: Trace, rate: float) -> Iterator[Question]:
    graph, names = trace.graph, [q.name for q in trace]
    first, top = graph.weights[0], graph.layers[-1][0]
    wanted = [by(w.name) for w in graph.into[top][:1]] + [first.to.total, by(top.total)]
    wanted += [by(graph.layers[-2][-1].name), by(first.name), by(graph.layers[0][-1].name)]
    for name in dict.fromkeys(wanted):
        quantity = trace[name]
        values = {n: trace.values[n] for term in quantity.terms for n in term.names}
        given = ", ".join(f"{n} = {number(value)}" for n, value in values.items())
        text = f"Compute {name}." + f" You know that {given}." * bool(given)
        yield Question(text, quantity.value, set(names[names.index(name) :]), [quantity])
    yield _update(trace, rate)


def _update(trace: Trace, rate: float) -> Question:
    """It asks for the change, which at a small rate is lost in the new weight's first digits."""
    weight = trace.graph.weights[(trace.gradient != 0).argmax()]
    name, slope = weight.name, trace.values[by(weight.name)]
    sheet = Sheet({"η": rate, by(name): slope})
    sheet.function(f"Δ{name}", -rate * slope, "−{} × {}", ["η", by(name)], name)
    change, new = sheet.quantities[0], update_of(trace, weight, rate)
    text = (
        f"{name} = {number(trace.values[name])} and {by(name)} = {number(slope)}. "
        f"What does an update at η = {number(rate)} add to {name}?"
    )
    slips = {new.value: "That is the new weight; give the change."}
    return Question(text, change.value, set(), [change, new], slips=slips)


def _reasons(trace: Trace) -> Iterator[Question]:
    def choice(text: str, right: str, wrong: list[str], shown: list[str], reason: str) -> Question:
        place = int(np.random.default_rng(list(text.encode())).integers(len(wrong) + 1))
        choices = [*wrong[:place], right, *wrong[place:]]
        return Question(text, place, set(), [trace[name] for name in shown], choices, reason)

    for w in opposite_signs(trace)[:1]:
        assert w.source
        h = w.source.name
        yield choice(
            f"Why do {by(w.name)} = {number(trace.values[by(w.name)])} and "
            f"{by(h)} = {number(trace.values[by(h)])} differ in sign?",
            f"Each is {by(w.to.total)} times the other factor; {w.name} and {h} differ in sign.",
            [
                "The backward pass flips the sign at each layer.",
                "The activation has a negative slope.",
            ],
            [by(w.name), by(h)],
            why_signs_differ(trace, w),
        )
    for unit in [u for u in trace.graph.units if trace.values.get(slope_of(u)) == 0][:1]:
        yield choice(
            f"Why is the derivative of every weight into {unit.name} zero?",
            f"{unit.name} has slope 0 for this input, and every path to L crosses it.",
            ["Those weights already have their best values.", "The unit is dead for every input."],
            [unit.total, slope_of(unit), by(unit.total)],
            CAUTIONS["inactive"],
        )
    steepest = trace.graph.weights[np.abs(trace.gradient).argmax()].name
    if slope := trace.values[by(steepest)]:
        right, wrong = ("It falls.", "It rises.")[:: 1 if slope < 0 else -1]
        yield choice(
            f"{by(steepest)} = {number(slope)}. What happens to L if {steepest} grows a little?",
            right,
            [wrong, "It stays the same."],
            [by(steepest)],
            "For a small change, the loss changes by the derivative times that change.",
        )
