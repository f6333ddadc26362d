"""One way to run every minimiser: its history, its best weights and its reason to stop."""

import inspect
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hessnet.arrays.namespace import one_each, require_finite, to_host
from hessnet.arrays.threads import limited_threads
from hessnet.derivatives.loss import Loss
from hessnet.optimize.first_order import adam, gradient_descent
from hessnet.optimize.from_scipy import lbfgs, newton_cg
from hessnet.optimize.levenberg_marquardt import levenberg_marquardt
from hessnet.optimize.objective import Objective
from hessnet.optimize.result import Result, Step, Stop
from hessnet.optimize.scaled_conjugate_gradients import scaled_conjugate_gradients

METHODS: dict[str, Callable[..., None]] = {
    "levenberg_marquardt": levenberg_marquardt,
    "newton_cg": newton_cg,
    "lbfgs": lbfgs,
    "scaled_conjugate_gradients": scaled_conjugate_gradients,
    "adam": adam,
    "gradient_descent": gradient_descent,
}
_WINDOW = 5  # steps over which the value must have stood still


def minimize(
    loss: Loss,
    w: Any,
    *,
    method: str = "levenberg_marquardt",
    prior: Any = 0.0,
    max_steps: int = 1000,
    max_seconds: float = math.inf,
    tolerance: float = 1e-9,
    target: float = -math.inf,
    validation: Loss | float | None = None,
    patience: int = 20,
    callback: Callable[[Step], Any] | None = None,
    **options: Any,
) -> Result:
    """Lower E(w) + ½ Σ αᵢwᵢ² from the weights `w`, and return the best weights met.

    `prior` gives the α: a `Prior`, one number for plain weight decay, or one per weight.
    The run has converged when five steps change the value by less than `tolerance`, relatively.
    With `validation`, a `Loss` or the fraction of rows to set aside, it stops early once
    `patience` steps have not lowered that error. `callback` gets each `Step`, and ends the run by
    returning True. Other options go to the method.
    """
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}: use one of {', '.join(METHODS)}")
    known = list(inspect.signature(METHODS[method]).parameters)[3:]
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"{method} has no option {unknown[0]!r}; its options are {known}")
    w = np.array(to_host(loss.network.checked_weights(w)), dtype=float)
    require_finite(w, "w")
    if validation is not None and not isinstance(validation, Loss):
        loss, validation = loss.split(validation)
    objective = Objective(loss, checked_precisions(prior, len(w)))
    run = _Descent(max_steps, max_seconds, tolerance, target, validation, patience, callback)
    stop: Stop = "stalled"
    # A trial that overflows is a rejected step. BLAS's idle threads would spin against ours.
    with np.errstate(all="ignore"), limited_threads():
        try:
            run.report(w, objective.value(w))
            METHODS[method](objective, w, run.report, **options)
        except _Stopped as stopped:
            stop = stopped.args[0]
    return run.result(stop)


class _Stopped(Exception):
    pass


@dataclass
class _Descent:
    max_steps: int
    max_seconds: float
    tolerance: float
    target: float
    validation: Loss | None
    patience: int
    callback: Callable[[Step], Any] | None
    started: float = field(default_factory=time.perf_counter)
    values: list[float] = field(default_factory=list)
    errors: list[float | None] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    best: Step = field(init=False)

    def report(self, w: np.ndarray, value: float) -> None:
        error = None if self.validation is None else self.validation.value(w)
        step = Step(len(self.values), w.copy(), value, error, time.perf_counter() - self.started)
        self.values.append(value)
        self.errors.append(error)
        self.seconds.append(step.seconds)
        if step.number == 0 or _score(step) < _score(self.best):
            self.best = step._replace(w=w)
        if stop := self._reason_to_stop(step):
            raise _Stopped(stop)

    def _reason_to_stop(self, step: Step) -> Stop | None:
        recent = self.values[-_WINDOW - 1 :]
        if not math.isfinite(step.value):
            return "diverged"
        if self.callback and self.callback(step):
            return "callback"
        if step.value <= self.target:
            return "target"
        if self.validation and step.number - self.best.number >= self.patience:
            return "early"
        if step.number >= _WINDOW and max(recent) - min(recent) <= self.tolerance * step.value:
            return "converged"
        if step.number >= self.max_steps:
            return "max_steps"
        return "max_seconds" if step.seconds >= self.max_seconds else None

    def result(self, stop: Stop) -> Result:
        return Result(
            w=self.best.w,
            value=self.best.value,
            stop=stop,
            best_step=self.best.number,
            history=np.array(self.values),
            validation_history=np.array(self.errors) if self.validation else None,
            seconds=np.array(self.seconds),
        )


def _score(step: Step) -> float:
    return step.value if step.validation is None else step.validation


def checked_precisions(prior: Any, size: int) -> np.ndarray:
    precisions = one_each(getattr(prior, "per_weight", prior), size, "prior")
    if not np.all((precisions >= 0) & (precisions < np.inf)):
        raise ValueError("a prior's precisions must be finite and not negative")
    return precisions
