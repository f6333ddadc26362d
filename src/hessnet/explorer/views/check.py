"""Check: a derivative against the change that it predicts."""

from typing import Any

import numpy as np

from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.state import State
from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Weight, number
from hessnet.tracing.nudges import Corner, Nudge, axis_of, losses_along, nearest_corner, nudge

_STEPS = np.geomspace(1e-14, 10, 46)
_FLOOR = 1e-17  # where an error of exactly 0 is drawn


def chosen_weight(state: State) -> Weight:
    weights = state.trace.graph.weights
    return next((w for w in weights if w.name == state["selected"]), weights[0])


def context(state: State) -> dict[str, Any]:
    trace, weight = state.trace, chosen_weight(state)
    result, corner = nudge(trace, weight, state["nudge"]), nearest_corner(trace, weight, 10)
    return {
        "weight": weight,
        "nudge": result,
        "bend": float(trace.loss.hessian(trace.w).diagonal()[weight.place]),
        "corner": corner,
        "errors": _errors(trace, weight, result.step, corner),
        "profile": _profile(trace, weight, result, corner),
    }


def _errors(trace: Trace, weight: Weight, step: float, corner: Corner | None) -> Chart:
    nudges = [nudge(trace, weight, each) for each in _STEPS]
    errors = np.abs([(n.forward - n.derivative, n.central - n.derivative) for n in nudges]).T
    errors = np.maximum(errors, _FLOOR)
    chart = Chart(
        "Error of a finite difference, against its step",
        Axis("step ε", -14, 1, log=True),
        Axis.around("|difference − derivative|", errors, 1, log=True, pad=0.14),
    )
    chart.line(_STEPS, errors[0], "s0", "forward")
    chart.line(_STEPS, errors[1], "s1", "central")
    chart.rule(step, "your ε")
    if corner:
        chart.rule(max(abs(corner.step), 1.01e-14), f"ReLU corner of {corner.unit.name}")
    chart.notes += [
        (0, chart.height - 8, "← rounding"),
        (chart.width, chart.height - 8, "curvature →"),
    ]
    return chart


def _profile(trace: Trace, weight: Weight, result: Nudge, corner: Corner | None) -> Chart:
    steps, here = np.linspace(-1, 1, 61) * max(1, 1.2 * result.step), trace.w[weight.place]
    losses = losses_along(trace, axis_of(trace, weight), steps)
    chart = Chart(
        f"The loss as {weight.name} alone moves",
        Axis.around(weight.name, here + steps, pad=0),
        Axis.around("L", losses, pad=0.12),
    )
    chart.line(here + steps, losses, "s0", "true loss")
    chart.line(here + steps, result.here + result.derivative * steps, "s1", "tangent")
    chart.dots([here], [result.here], "ink", "now")
    chart.dots([here + result.step], [result.above], "ink hollow", "nudged", shape=3)
    if corner:
        chart.rule(here + corner.step, f"corner at {number(here + corner.step, 4)}")
    return chart
