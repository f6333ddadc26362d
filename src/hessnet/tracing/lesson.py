"""A whole step of learning, told in order: forward, backward, check, update, forward again."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Weight, by, latex, number, slope_of
from hessnet.tracing.nudges import first_corner, nudge
from hessnet.tracing.quantities import Quantity, Sheet

CAUTIONS = {
    "inactive": "An inactive unit is inactive for this input only. Another input may switch it on.",
    "check": "One matching difference is no proof: it tests one weight, one point and one step.",
    "update": "A lower loss on one example says nothing about new data.",
}
_WIDTH = 100
_TIE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    quantities: Sequence[Quantity] = ()
    remarks: Sequence[str] = ()


class Lesson:
    """`nudged` names the weight to check. `about` says where the example comes from."""

    def __init__(
        self, trace: Trace, *, rate: float, step: float, nudged: str | None, about: str = ""
    ) -> None:
        if not 1e-300 < abs(step) <= 1e6:
            raise ValueError(f"the nudge must not be 0, nor larger than 1e6; it is {step}")
        self.trace, self.after, self.rate, self.about = trace, trace.updated(rate), rate, about
        weight = trace.weight(nudged) if nudged else trace.graph.weights[0]
        signs = [why_signs_differ(trace, w) for w in opposite_signs(trace)[:1]]
        updates = [update_of(trace, w, rate) for w in trace.graph.weights]
        self.sections = [
            Section("given", "The example", (), [*about.splitlines(), *_given(trace)]),
            Section("forward", "Forward pass", trace.forward),
            Section("backward", "Backward pass", trace.backward, signs),
            _check(trace, weight, step),
            Section("update", f"Update at the rate η = {number(rate)}", updates),
            Section("after", "Forward pass with the new weights", self.after.forward, [self._gain]),
        ]

    def switch_off(self, name: str, value: float) -> None:
        """Add what becomes of the derivatives when a weight is set so as to silence its unit."""
        off, weight = self.trace.with_weight(name, value), self.trace.weight(name)
        shown = [off[weight.to.total], off[weight.to.name], off[slope_of(weight.to)]]
        shown += [off[by(w.name)] for w in off.graph.weights]
        title = f"An inactive unit: the first weights, but {weight.name} = {number(value)}"
        self.sections.append(Section("inactive", title, shown))

    def text(self) -> str:
        def wrapped(text: str, indent: int) -> str:
            return textwrap.fill(
                text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent
            )

        lines = []
        for section in self._with_cautions():
            lines += [section.title, "─" * len(section.title)]
            for q in section.quantities:
                line = " = ".join(q.working)
                if len(line) > _WIDTH:
                    line = f"{q.name} = " + f"\n  {' ' * len(q.name)} = ".join(q.working[1:])
                lines += ["  " + line, *([wrapped(q.note, 6)] if q.note else [])]
            lines += [*(wrapped(remark, 2) for remark in section.remarks), ""]
        return "\n".join(lines).rstrip().replace(_TIE, " ")

    def markdown(self) -> str:
        blocks = []
        for section in self._with_cautions():
            blocks.append(f"## {section.title}")
            for q in section.quantities:
                blocks += [f"$$\n{latex(' = '.join(q.working))}\n$$", q.note]
            # A model's column names are the user's text: an indented block shows them as typed.
            own = self.about.splitlines()
            blocks += [textwrap.indent(r, "    ") if r in own else r for r in section.remarks]
        return "\n\n".join(filter(None, blocks)).replace(_TIE, " ")

    def to_dict(self) -> dict[str, Any]:
        trace = self.trace
        return {
            "about": self.about,
            "layers": trace.network.sizes,
            "activation": trace.network.activation,
            "output": trace.network.output,
            "input": trace.x.tolist(),
            "target": trace.target.tolist(),
            "rate": self.rate,
            "weight_names": [w.name for w in trace.graph.weights],
            "weights": trace.w.tolist(),
            "loss": trace.values["L"],
            "gradient": trace.gradient.tolist(),
            "new_weights": self.after.w.tolist(),
            "new_loss": self.after.values["L"],
            **{s.key: [q.to_dict() for q in s.quantities] for s in self.sections if s.quantities},
            "cautions": list(CAUTIONS.values()),
        }

    @property
    def _gain(self) -> str:
        before, after = self.trace.values["L"], self.after.values["L"]
        overshot = " The step overshot: try a lower rate." * (after > before)
        return f"The loss went from {number(before)} to {number(after)}.{overshot}"

    def _with_cautions(self) -> list[Section]:
        return [*self.sections, Section("cautions", "Cautions", (), list(CAUTIONS.values()))]


def opposite_signs(trace: Trace) -> list[Weight]:
    """Weights whose derivative has the other sign than that of the one unit that they carry."""
    values = trace.values
    return [
        w
        for w in trace.graph.weights
        if w.source and w.source.layer and len(trace.graph.out_of[w.source]) == 1
        and values[by(w.name)] * values[by(w.source.name)] < 0
    ]  # fmt: skip


def why_signs_differ(trace: Trace, weight: Weight) -> str:
    assert weight.source
    w, h = weight.name, weight.source.name
    return (
        f"{by(w)} and {by(h)} differ in sign. {w} and {h} are the factors of one product, so the "
        f"derivative by each is {by(weight.to.total)} times the other; and "
        f"{w} = {number(trace.values[w])} while {h} = {number(trace.values[h])}."
    )


def _given(trace: Trace) -> list[str]:
    def listed(values: np.ndarray) -> str:
        return f"({', '.join(map(number, values))})"

    network, graph = trace.network, trace.graph
    hidden = f"{', '.join(map(str, network.activation))} hidden units and " * bool(
        network.activation
    )
    lines = [
        f"A {'-'.join(map(str, network.sizes))} network with {hidden}a {network.output} output.",
        f"Input x = {listed(trace.x)}, target y = {listed(trace.target)}.",
    ]
    for layer in graph.layers[1:]:
        weights = sorted(w for unit in layer for w in graph.into[unit])
        lines.append(", ".join(f"{w.name}{_TIE}={_TIE}{number(trace.w[w.place])}" for w in weights))
    return lines


def _check(trace: Trace, weight: Weight, step: float) -> Section:
    moved, name = trace.with_weight(weight.name, trace.w[weight.place] + step), weight.name
    result, sheet = nudge(trace, weight, step), Sheet(trace.values | {"ε": step})
    sheet.sum(f"{name}′", moved.w[weight.place], [[name], ["ε"]], name)
    sheet.values |= {f"{u.name}′": moved.values[u.name] for u in trace.graph.layers[-1]}
    outputs = {unit.name for unit in trace.graph.layers[-1]}
    terms = [
        t._replace(names=tuple(n + "′" * (n in outputs) for n in t.names)) for t in moved["L"].terms
    ]
    sheet.write("L′", result.above, terms, "L")
    sheet.function("true ΔL", result.change, "{} − {}", ["L′", "L"], "L")
    sheet.sum("predicted ΔL", result.predicted, [[by(name), "ε"]], "L")
    gap = f"They differ by {number(abs(result.change - result.predicted), 3)}."
    if corner := first_corner(trace, weight, step):
        gap += f" This nudge meets the corner of {corner.unit.name}, where the slope jumps."
    return Section("check", f"Check: nudge {name} by ε = {number(step)}", sheet.quantities, [gap])


def update_of(trace: Trace, weight: Weight, rate: float) -> Quantity:
    name, sheet = weight.name, Sheet({"η": rate})
    sheet.values |= {each: trace.values[each] for each in (name, by(name))}
    sheet.function(
        f"new {name}", trace.descended(weight, rate), "{} − {} × {}", [name, "η", by(name)], name
    )
    return sheet.quantities[0]
