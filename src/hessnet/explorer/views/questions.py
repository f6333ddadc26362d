"""Short questions on the numbers that are on show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from hessnet.tracing.example import Trace
from hessnet.tracing.lesson import CAUTIONS, opposite_signs, update_of, why_signs_differ
from hessnet.tracing.notation import by, number, slope_of
from hessnet.tracing.quantities import Quantity

_TOLERANCE = 0.006  # three significant digits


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

    def accepts(self, given: float) -> bool:
        return abs(given - self.answer) <= _TOLERANCE * abs(self.answer) + 1e-12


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
    update = update_of(trace, trace.updated(rate), first, rate)
    text = (
        f"{first.name} = {number(trace.w[0])} and {by(first.name)} = "
        f"{number(trace.gradient[0])}. What is {first.name} after a step at η = {number(rate)}?"
    )
    yield Question(text, update.value, set(), [update])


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
