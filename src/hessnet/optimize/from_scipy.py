"""SciPy's L-BFGS and trust-region Newton-CG, with the decision to stop left to `minimize`."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import optimize

from hessnet.optimize.objective import Objective, Report

_ENDLESS = 1 << 30


def lbfgs(objective: Objective, w: np.ndarray, report: Report, *, memory: int = 30) -> None:
    """Quasi-Newton steps from the last `memory` changes of the gradient."""
    options = {"maxcor": memory, "maxfun": _ENDLESS, "ftol": 0, "gtol": 0}
    _run("L-BFGS-B", objective, w, report, options)


def newton_cg(objective: Objective, w: np.ndarray, report: Report) -> None:
    """Newton steps within a trust region, on exact Hessian products. It leaves saddle points."""

    @lru_cache(maxsize=1)  # the products at one point share a record
    def hessian_at(point: bytes) -> Callable[[np.ndarray], np.ndarray]:
        return objective.hessian_times(np.frombuffer(point))

    def times(w: np.ndarray, v: np.ndarray) -> np.ndarray:
        return hessian_at(w.tobytes())(v)

    _run("trust-ncg", objective, w, report, {"gtol": 1e-150}, hessp=times)


def _run(
    method: str,
    objective: Objective,
    w: np.ndarray,
    report: Report,
    options: dict[str, Any],
    **derivatives: Any,
) -> None:
    lowest = objective.value(w)

    def after_step(intermediate_result: Any) -> None:
        nonlocal lowest
        if not intermediate_result.fun >= lowest:  # a rejected trial is no step
            lowest = intermediate_result.fun
            report(intermediate_result.x.copy(), lowest)

    optimize.minimize(
        objective.value_and_gradient,
        w.astype(float),
        jac=True,
        method=method,
        callback=after_step,
        options={"maxiter": _ENDLESS, **options},
        **derivatives,
    )
