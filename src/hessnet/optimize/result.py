"""What a run of a minimiser gives back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Stop = Literal[
    "converged", "stalled", "target", "max_steps", "max_seconds", "early", "callback", "diverged"
]

ADVICE: dict[Stop, str] = {
    "converged": "the value has stopped falling, to within the tolerance",
    "stalled": "no step lowers the value: a minimum to machine precision, or a corner",
    "target": "the value has reached the target",
    "max_steps": "the steps ran out: raise max_steps, or go on from these weights",
    "max_seconds": "the time ran out: raise max_seconds, or go on from these weights",
    "early": "the validation error stopped falling; these are the weights at its lowest",
    "callback": "the callback asked to stop",
    "diverged": "the value is no longer finite: lower the rate, or scale the data",
}


class Step(NamedTuple):
    """The state after a step. Step 0 is the start."""

    number: int
    w: np.ndarray
    value: float
    """The loss and the prior's penalty."""
    validation: float | None
    seconds: float


@dataclass(frozen=True, repr=False)
class Result:
    """The best weights of a run: by validation error if there was one, else by value."""

    w: np.ndarray
    value: float
    stop: Stop
    best_step: int
    history: np.ndarray
    """The value at the start and after each step."""
    validation_history: np.ndarray | None
    seconds: np.ndarray

    @property
    def steps(self) -> int:
        return len(self.history) - 1

    @property
    def message(self) -> str:
        return ADVICE[self.stop]

    def __repr__(self) -> str:
        return f"<Result: value {self.value:.6g} after {self.steps} steps; {self.message}>"
