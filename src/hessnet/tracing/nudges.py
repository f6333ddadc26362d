"""What really happens to the loss when the weights move, to hold against the derivatives."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Unit, Weight, by


class Nudge(NamedTuple):
    """One weight, moved by `step` each way."""

    step: float
    derivative: float
    below: float
    here: float
    above: float

    @property
    def change(self) -> float:
        return self.above - self.here

    @property
    def predicted(self) -> float:
        return self.derivative * self.step

    @property
    def forward(self) -> float:
        return self.change / self.step

    @property
    def central(self) -> float:
        return (self.above - self.below) / (2 * self.step)


class Corner(NamedTuple):
    step: float
    unit: Unit


def axis_of(trace: Trace, weight: Weight) -> np.ndarray:
    return (np.arange(len(trace.w)) == weight.place).astype(float)


def losses_along(trace: Trace, v: np.ndarray, steps: Iterable[float]) -> np.ndarray:
    return np.array([trace.record_at(trace.w + step * v).error().sum() for step in steps])


def nudge(trace: Trace, weight: Weight, step: float) -> Nudge:
    below, above = losses_along(trace, axis_of(trace, weight), (-step, step)).tolist()
    return Nudge(step, trace.values[by(weight.name)], below, trace.values["L"], above)


def nearest_corner(trace: Trace, weight: Weight, reach: float) -> Corner | None:
    """The smallest change of a weight, up to `reach` either way, that switches a ReLU."""
    layers = [n for n, name in enumerate(trace.network.activation, 1) if name == "relu"]
    units, v = [u for n in layers for u in trace.graph.layers[n]], axis_of(trace, weight)

    def active(step: float) -> np.ndarray:
        totals = trace.record_at(trace.w + step * v).forward.a
        return np.concatenate([totals[n][:, 0] for n in layers]) > 0

    def first_switch(sign: int) -> Corner | None:
        steps = sign * np.geomspace(1e-12, reach, 14)
        far = next((step for step in steps if (active(step) != start).any()), None)
        if far is None:
            return None
        near = 0.0
        for _ in range(20):
            middle = (near + far) / 2
            near, far = (near, middle) if (active(middle) != start).any() else (middle, far)
        return Corner(
            float(far) if abs(far) > 1e-12 else 0.0, units[(active(far) != start).argmax()]
        )

    if not layers:
        return None
    start = active(0.0)
    return min(filter(None, map(first_switch, (1, -1))), key=lambda c: abs(c.step), default=None)
