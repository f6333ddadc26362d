"""Check: a derivative against the change that it predicts."""

from typing import Any

import numpy as np

from hessnet.explorer.charts import Axis, Caption, Chart
from hessnet.explorer.state import NUDGES, State
from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Weight, number
from hessnet.tracing.nudges import Corner, Nudge, axis_of, first_corner, losses_along, nudge

_STEPS = np.geomspace(*NUDGES, 55)
_FLOOR = 1e-17  # where an error of exactly 0 is drawn


def chosen_weight(state: State) -> Weight:
    weights = state.trace.graph.weights
    return next((w for w in weights if w.name == state["selected"]), weights[0])


def context(state: State) -> dict[str, Any]:
    trace, weight = state.trace, chosen_weight(state)
    result = nudge(trace, weight, state["nudge"])
    # A corner is looked for as far as any nudge can go, on each side.
    sides = {"+ε": NUDGES[1], "−ε": -NUDGES[1]}
    corners = {
        side: corner
        for side, reach in sides.items()
        if (corner := first_corner(trace, weight, reach))
    }
    nearest = min(corners.values(), key=lambda corner: abs(corner.step), default=None)
    return {
        "weight": weight,
        "nudges": [result, result.reversed],
        "bend": float(trace.loss.hessian(trace.point).diagonal()[weight.place]),
        "nearest": nearest,
        "crossed": {side: c for side, c in corners.items() if abs(c.step) <= result.step},
        "errors": _errors(trace, weight, result.step, nearest),
        "profile": _profile(trace, weight, result, list(corners.values())),
    }


def _errors(trace: Trace, weight: Weight, step: float, corner: Corner | None) -> Chart:
    nudges = [nudge(trace, weight, each) for each in _STEPS]
    errors = np.abs([(n.forward - n.derivative, n.central - n.derivative) for n in nudges]).T
    errors = np.maximum(errors, _FLOOR)
    chart = Chart(
        "Error of a finite difference, against its step",
        Axis.around("step ε", NUDGES, log=True, pad=0),
        Axis.around("|difference − derivative|", errors, 1, log=True, pad=0.18),
    )
    chart.line(_STEPS, errors[0], "s0", "forward")
    chart.line(_STEPS, errors[1], "s1", "central")
    chart.rule(step, "your ε")
    if corner:
        chart.rule(max(abs(corner.step), NUDGES[0]), f"corner of {corner.unit.name}")
    chart.notes += [Caption(0, -1, "← rounding"), Caption(1, -1, "curvature →")]
    return chart


def _profile(trace: Trace, weight: Weight, result: Nudge, corners: list[Corner]) -> Chart:
    reach, here = max(1, 1.2 * result.step), trace.w[weight.place]
    bends = [corner.step for corner in corners if abs(corner.step) < reach]
    steps = np.sort(np.r_[np.linspace(-reach, reach, 61), bends])
    losses = losses_along(trace, axis_of(trace, weight), steps)
    chart = Chart(
        f"The loss as {weight.name} alone moves",
        Axis.around(weight.name, here + steps, pad=0),
        Axis.around("L", losses, pad=0.12),
    )
    chart.line(here + steps, losses, "s0", "true loss")
    chart.line(here + steps, result.here + result.derivative * steps, "s1", "tangent")
    chart.dots([here], [result.here], "ink", "now")
    nudged = [here - result.step, here + result.step], [result.below, result.above]
    chart.dots(*nudged, "ink hollow", "nudged by ±ε", shape=3)
    for step in bends:
        chart.rule(here + step, f"corner at {number(round(here + step, 6), 4)}")
    return chart
