"""Levenberg-Marquardt on the Gauss-Newton matrix of the true loss, with geodesic acceleration."""

from dataclasses import dataclass

import numpy as np

from hessnet.derivatives.forms import Form, Kind, KroneckerForm, cheapest_form, form_of
from hessnet.derivatives.loss import Loss
from hessnet.optimize.objective import Objective, Report

_TRIALS = 40  # they raise the damping by 4⁴⁰: from rounding level to a step of nothing
_LEAST_DAMPING = 1e-20
_MOST_BEND = 0.5  # of the correction against the step; beyond it, the series is not to be trusted
_LENGTHS = ((1.0, 1 / 3), (0.5, 2.0))  # of a trial, and what success there does to the damping


def levenberg_marquardt(
    objective: Objective,
    w: np.ndarray,
    report: Report,
    *,
    damping: float | None = None,
    geodesic: bool = True,
    form: Kind | None = None,
) -> None:
    """Steps −(G + α + damping)⁻¹ ∇E, with less damping after a success and more after a failure.

    The `form` of G is by default the cheapest: N × N when rows are fewer than weights, and
    matrix-free when both are many.
    """
    if damping is not None and not 0 < damping < np.inf:
        raise ValueError(f"damping must be positive, not {damping}")
    loss, kind = objective.loss, form or cheapest_form(objective.loss)
    stepper = Marquardt(damping or first_damping(objective, w), geodesic)
    while moved := stepper.step(objective, w, form_of(loss.gauss_newton(w), kind)):
        w, value = moved
        report(w, value)


def first_damping(objective: Objective, w: np.ndarray) -> float:
    return 0.1 * objective.loss.gauss_newton(w).trace() / len(w) or 1.0


@dataclass
class Marquardt:
    damping: float
    geodesic: bool = True

    def step(
        self, objective: Objective, w: np.ndarray, form: Form, sample: Loss | None = None
    ) -> tuple[np.ndarray, float] | None:
        """Weights of a lower value, and that value; None if there are none to be found.

        If the `form` comes from a `sample` of the rows, so does the acceleration.
        """
        value, gradient = objective.value_and_gradient(w)
        before, curving = self.damping, sample or objective.loss
        for _ in range(_TRIALS):
            try:
                solve = form.solver(objective.precisions + self.damping)
            except np.linalg.LinAlgError:
                self.damping *= 4
                continue
            velocity = -solve(gradient)
            if not -(velocity @ gradient) > 1e-16 * value and velocity @ gradient <= 0:
                break
            correction = np.zeros_like(w)
            # An iterative solve is too rough, and too dear, for a second-order correction.
            if self.geodesic and not isinstance(form, KroneckerForm):
                correction = -0.5 * solve(curving.acceleration(w, velocity))
            if correction @ correction < _MOST_BEND**2 * (velocity @ velocity):
                for length, change in _LENGTHS:
                    trial = w + length * velocity + length**2 * correction
                    if (lower := objective.value(trial)) < value:
                        self.damping = max(self.damping * change, _LEAST_DAMPING)
                        return trial, lower
            self.damping *= 4
        self.damping = before
        return None
