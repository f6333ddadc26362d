"""What each control does to the state."""

from decimal import Decimal

import numpy as np

from hessnet.explorer.datasets import read_points
from hessnet.explorer.state import LARGEST, OF_MODEL, SETTINGS, State, network_from, read_value
from hessnet.tracing.example import Trace
from hessnet.tracing.notation import number
from hessnet.tracing.setups import (
    example_for,
    read_numbers,
    read_sizes,
    two_parameters,
    worked_example,
)

PRESETS = {
    "worked": ("The worked example", worked_example),
    "two": ("Two parameters: ŷ = w x + b", two_parameters),
    "inactive": ("An inactive unit", lambda: worked_example().with_weight("W1[1,1]", -0.8)),
    "corner": ("Near a ReLU corner", lambda: worked_example().with_weight("W1[1,1]", 0.3004)),
    "smooth": ("Smooth units (tanh)", lambda: _example("2,2,1", "tanh", "linear")),
    "deep": ("Two hidden layers: shared paths", lambda: _example("2,2,2,1", "tanh", "linear")),
    "classes": ("Three classes (softmax)", lambda: _example("2,2,3", "tanh", "softmax")),
}


def edited(state: State, name: str, value: str, start: State) -> State:
    kind, _, which = name.partition(":")
    if kind == "value":
        return state.showing(_with_value(state.trace, which, read_value(value)))
    if kind == "shift":
        shifted = _shifted(state.trace, which, read_value(value))
        return state.showing(_with_value(state.trace, which, shifted))
    if kind in ("layers", "activation", "output"):
        after = state.showing(_rebuilt(state, kind, which, value))
        # A model's names for the inputs and outputs outlast only a change of activation.
        return after if kind == "activation" or after.example == state.example else _own(after)
    if name == "update":
        return state.showing(_updated(state.trace, state["rate"]))
    if name == "reset":
        # A model's page and the other views share no number, so each resets only its own.
        kept, other = (state, start) if state["view"] == "model" else (start, state)
        return kept.but(**state.place, **{name: other.texts[name] for name in OF_MODEL})
    if name == "preset" and value in PRESETS:
        shown = _own(state.showing(PRESETS[value][1]()))
        return shown.but(selected="", step=SETTINGS["step"][0])
    if name == "rate":  # one of the questions is about it
        return state.but(rate=value, answer="", solution="0")
    if name == "point":
        return _with_point(state, value)
    if name == "question":
        return state.but(question=value, answer="", solution="0")
    if name == "step":
        return state.but(step=value, selected="")
    if name in SETTINGS:
        return state.but(**{name: value})
    raise ValueError(f"there is no control named {name[:20]!r}")


def side_effect(before: State, after: State, name: str) -> str:
    """What an edit had to change besides what was asked, in words."""
    if name != "output" or after.texts["y"] == before.texts["y"]:
        return ""
    old, new = (", ".join(map(number, state.trace.target)) for state in (before, after))
    return f"A {after.texts['output']} output cannot take the target {old}, so it is now {new}."


def _own(state: State) -> State:
    return state.but(origin="")


def _shifted(trace: Trace, name: str, step: float) -> float:
    """In decimals, so that a step up and a step down give back all the digits."""
    if name not in trace.values:
        raise ValueError(f"there is no number named {name[:20]!r}")
    return read_value(str(Decimal(repr(trace.values[name])) + Decimal(repr(step))))


def _example(layers: str, activation: str, output: str) -> Trace:
    return example_for(network_from(layers, activation, output, "", ""))


def _with_value(trace: Trace, name: str, value: float) -> Trace:
    inputs, targets = [unit.name for unit in trace.graph.layers[0]], trace.graph.targets
    if name not in inputs + targets:
        return trace.with_weight(name, value)
    x, target = np.where(np.equal(inputs, name), value, trace.x), trace.target
    if name in targets:
        chosen = np.equal(targets, name)
        if not trace.network.likelihood.elementwise:  # the other classes share what is left
            others = np.where(chosen, 0, target if target[~chosen].any() else 1)
            target = (1 - value) * others / others.sum()
        target = np.where(chosen, value, target)
    return Trace(trace.network, trace.w, x, target)


def _rebuilt(state: State, kind: str, which: str, value: str) -> Trace:
    """New layers get new weights; all else that the new network can take is kept."""
    old = state.trace
    layers, activation, output, skips, mask = state.example[:5]
    if kind == "layers":
        if (sizes := tuple(read_sizes(value))) == old.network.sizes:
            return old
        output = "sigmoid" if output == "softmax" and sizes[-1] == 1 else output
        return example_for(network_from(value, activation.split(",")[0], output, "", ""), like=old)
    if kind == "output":
        network = network_from(layers, activation, value, skips, mask)
        return Trace(network, old.w, old.x, example_for(network, like=old).target)
    names = [value if str(n) == which else str(a) for n, a in enumerate(old.network.activation)]
    network = network_from(layers, ",".join(names), output, skips, mask)
    return Trace(network, old.w, old.x, old.target)


def _updated(trace: Trace, rate: float) -> Trace:
    after = trace.updated(rate)
    if np.abs(after.w).max() > LARGEST:
        raise ValueError(
            f"this step diverges: a weight would pass ±{LARGEST:,.0f}. Lower the rate, or undo"
        )
    return after


def _with_point(state: State, value: str) -> State:
    field = state["data"]
    if not field.startswith("clicked"):
        raise ValueError("choose clicked points as the data first")
    x, y = read_numbers(value, 2, "a point's coordinates")
    points = f"{state[field]};{x:.2f},{y:.2f},{state['pen']}".lstrip(";")
    read_points(points)
    return state.but(**{field: points})
