"""Møller's scaled conjugate gradients, with exact Hessian products where he took differences."""

import numpy as np

from hessnet.optimize.objective import Objective, Report

_MOST_DAMPING = 1e30


def scaled_conjugate_gradients(objective: Objective, w: np.ndarray, report: Report) -> None:
    """No line search: the step's length comes from the damped curvature along its direction."""
    value, gradient = objective.value_and_gradient(w)
    direction, damping, since_restart = -gradient, 1e-3, 0
    while gradient.any():
        slope = gradient @ direction
        if slope >= 0:
            direction, slope, since_restart = -gradient, -(gradient @ gradient), 0
        length = direction @ direction
        bend = direction @ objective.hessian_times(w)(direction)
        if bend + damping * length <= 0:
            damping = -2 * bend / length
        while True:
            step = -slope / (bend + damping * length)
            new_value, new_gradient = objective.value_and_gradient(w + step * direction)
            agreement = 2 * (new_value - value) / (step * slope)
            if not agreement > 0.25:
                damping = max(4 * damping, 1e-3 * abs(bend) / length)
            elif agreement > 0.75:
                damping /= 4
            if agreement > 0:
                break
            if not 0 < damping < _MOST_DAMPING:
                return
        w, value = w + step * direction, new_value
        report(w, value)
        since_restart = (since_restart + 1) % len(w)
        memory = new_gradient @ (new_gradient - gradient) / -slope if since_restart else 0.0
        direction, gradient = memory * direction - new_gradient, new_gradient
