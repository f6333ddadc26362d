"""SciPy's L-BFGS and trust-region Newton-CG, with the decision to stop left to `minimize`."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from hessnet.optimize.objective import Objective, Report

_ENDLESS = 1 << 30
_MOST_REJECTIONS = 50


def lbfgs(objective: Objective, w: np.ndarray, report: Report, *, memory: int = 30) -> None:
    """Quasi-Newton steps from the last `memory` changes of the gradient."""
    options = {"maxcor": memory, "maxfun": _ENDLESS, "ftol": 0, "gtol": 0}
    _run("L-BFGS-B", objective, w, report, options)


def newton_cg(objective: Objective, w: np.ndarray, report: Report) -> None:
    """Newton steps within a trust region, on exact Hessian products of either sign."""

    @lru_cache(maxsize=1)  # the products at one point share a record
    def hessian_at(point: bytes) -> Callable[[np.ndarray], np.ndarray]:
        return objective.hessian_times(np.frombuffer(point))

    def times(w: np.ndarray, v: np.ndarray) -> np.ndarray:
        if not np.isfinite(product := hessian_at(w.tobytes())(v)).all():
            raise FloatingPointError  # SciPy's inner loop would never end
        return product

    with suppress(FloatingPointError):
        _run("trust-ncg", objective, w, report, {"gtol": 1e-150}, hessp=times)


def _run(
    method: str,
    objective: Objective,
    w: np.ndarray,
    report: Report,
    options: dict[str, Any],
    **derivatives: Any,
) -> None:
    lowest, rejections = objective.value(w), 0
    too_high = 1e3 * (1 + lowest)

    def value_and_gradient(w: np.ndarray) -> tuple[float, np.ndarray]:
        """SciPy backs away from a high value, but not from one that is not finite."""
        value, gradient = objective.value_and_gradient(w)
        return (value, gradient) if np.isfinite(value) else (too_high, np.zeros_like(w))

    def after_step(intermediate_result: Any) -> None:
        nonlocal lowest, rejections
        if intermediate_result.fun < lowest:
            lowest, rejections = intermediate_result.fun, 0
            report(intermediate_result.x.copy(), lowest)
        elif (rejections := rejections + 1) > _MOST_REJECTIONS:
            raise StopIteration

    scipy.optimize.minimize(
        value_and_gradient,
        w,
        jac=True,
        method=method,
        callback=after_step,
        options={"maxiter": _ENDLESS, **options},
        **derivatives,
    )
