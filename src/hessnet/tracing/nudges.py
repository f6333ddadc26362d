"""What really happens to the loss when the weights move, to hold against the derivatives."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Unit, Weight, by

_RATES = [lead * 10.0**-power for power in range(1, 12) for lead in (1, 0.5, 0.2)]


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
    def reversed(self) -> Nudge:
        return Nudge(-self.step, self.derivative, self.above, self.here, self.below)

    @property
    def central(self) -> float:
        return (self.above - self.below) / (2 * self.step)


class Corner(NamedTuple):
    step: float
    unit: Unit


def axis_of(trace: Trace, weight: Weight) -> np.ndarray:
    return (np.arange(len(trace.w)) == weight.place).astype(float)


def losses_along(trace: Trace, v: np.ndarray, steps: Iterable[float]) -> np.ndarray:
    return np.array([trace.record_at(trace.point + step * v).error().sum() for step in steps])


def nudge(trace: Trace, weight: Weight, step: float) -> Nudge:
    losses = losses_along(trace, axis_of(trace, weight), (-step, 0, step)).tolist()
    return Nudge(step, trace.values[by(weight.name)], *losses)


def overshoots(trace: Trace, rate: float) -> bool:
    """Whether an update at this rate raises the loss."""
    with np.errstate(all="ignore"):
        before, after = losses_along(trace, -trace.gradient, (0, rate))
    return not after <= before + 1e-12 * abs(before) + 1e-24


def safe_rate(trace: Trace) -> float:
    """The largest round rate, up to 0.1, at which an update does not pass the lowest loss."""
    with np.errstate(all="ignore"):
        for rate in _RATES:
            losses = losses_along(trace, -trace.gradient, np.array([0, 0.5, 0.9, 1]) * rate)
            if (np.diff(losses) <= 0).all():
                break
    return float(f"{rate:.1g}")


def first_corner(trace: Trace, weight: Weight, reach: float) -> Corner | None:
    """The smallest change of a weight that takes a unit over a corner, up to a signed `reach`."""
    layers = [each.number for each in trace.network.layout.weighted if each.activation.has_corner]
    units, v = [u for n in layers for u in trace.graph.layers[n]], axis_of(trace, weight)
    if not layers:
        return None

    def active(step: float) -> np.ndarray:
        totals = trace.record_at(trace.point + step * v).forward.a
        return np.concatenate([totals[n][:, 0] for n in layers]) > 0

    start, near = active(0.0), 0.0
    # The last lies just past the reach, so that a corner exactly there is found from either side.
    for far in np.geomspace(1e-14, 1 + 1e-9, 29) * reach:
        if (active(far) != start).any():
            break
        near = far
    else:
        return None
    for _ in range(30):
        middle = (near + far) / 2
        near, far = (near, middle) if (active(middle) != start).any() else (middle, far)
    unit = units[(active(far) != start).argmax()]
    return Corner(float(f"{far:.7g}") if trace.values[unit.total] else 0.0, unit)
