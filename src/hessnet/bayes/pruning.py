"""Optimal Brain Surgeon, and Optimal Brain Damage and magnitude pruning to compare it with."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple, get_args

import numpy as np

from hessnet.arrays.namespace import to_host
from hessnet.bayes.saliency import Method, Part, parts_of, removals, without
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.network.passes import job
from hessnet.optimize.minimize import checked_precisions, minimize

_SHARE = 0.12  # of what is left, removed on one curvature
_LEAST_SHARE = 0.02  # likewise; to creep on by less is not worth a retraining
_RIDGE = 1e-9  # of the mean curvature, so that there is an inverse even without a prior


class Stage(NamedTuple):
    """A masked network and its weights, with the loss there."""

    network: Network
    w: np.ndarray
    error: float


@dataclass(frozen=True)
class Pruned:
    """`path` runs from the given network to the last, whose parts are also attributes here."""

    path: list[Stage]

    network = property(lambda self: self.path[-1].network)
    w = property(lambda self: self.path[-1].w)
    error = property(lambda self: self.path[-1].error)


def prune(
    loss: Loss,
    w: Any,
    *,
    keep: int | float | None = None,
    tolerance: float | None = None,
    accept: Callable[[Network, np.ndarray], bool] | None = None,
    remove: Part = "weights",
    method: Method = "surgeon",
    prior: Any = 0.0,
    retrain: int = 20,
    attempts: int = 4,
) -> Pruned:
    """Remove weights, hidden units or inputs from a trained network, the least salient first.

    It stops when `keep` of them are left (a count, or a fraction of those at the start), when the
    loss would rise by more than the fraction `tolerance`, or when `accept` refuses the smaller
    network; by default at a tolerance of 0.05. After a refusal it tries other choices, up to
    `attempts` in all. Between removals come `retrain` Levenberg-Marquardt steps under `prior`,
    and a fresh Gauss-Newton matrix.
    """
    network = loss.network
    check_pruning(keep, tolerance, remove, method)
    if keep is None and accept is None and tolerance is None:
        tolerance = 0.05
    w = np.array(to_host(network.checked_weights(w)), dtype=float)
    least = round((keep or 0) * len(parts_of(network, remove))) if (keep or 0) < 1 else keep
    least = max(1, int(least or 1))
    precisions = network.layout.unmasked(checked_precisions(prior, len(w)))
    path = [Stage(network, w, loss.value(w))]
    most_error = np.inf if tolerance is None else (1 + tolerance) * path[0].error

    def attempt(stage: Stage, curvature: np.ndarray, count: int, passed_over: int) -> Stage | None:
        parts = parts_of(stage.network, remove)
        chosen = list(islice(removals(method, curvature, stage.w, parts, passed_over), count))
        try:
            smaller, w = without(
                stage.network, chosen[-1][1], np.concatenate([p for p, _ in chosen])
            )
        except ValueError:  # no weight would be left
            return None
        if count > 1 and len(parts_of(smaller, remove)) < least:
            return None
        own, alpha = loss.for_network(smaller), precisions[smaller.layout.kept]
        w = minimize(own, w, prior=alpha, max_steps=retrain, tolerance=1e-3).w
        found = Stage(smaller, w, own.value(w))
        return found if found.error <= most_error and (not accept or accept(smaller, w)) else None

    most = len(w)
    with job():
        while (left := len(parts_of(path[-1].network, remove))) > least:
            stage, smaller = path[-1], None
            curvature = to_host(loss.for_network(stage.network).gauss_newton(stage.w).dense())
            ridge = _RIDGE * curvature.diagonal().mean() + 1e-300
            curvature += np.diag(precisions[stage.network.layout.kept] + ridge)
            most = max(1, min(2 * most, int(_SHARE * left), left - least))
            fewest = max(1, min(int(_LEAST_SHARE * left), left - least - 1))
            while most > fewest and not (smaller := attempt(stage, curvature, most, 0)):
                most //= 2
            tries = min(attempts, left) if fewest == 1 else 1
            others = (attempt(stage, curvature, fewest, n) for n in range(tries))
            if not (smaller := smaller or next(filter(None, others), None)):
                break
            path.append(smaller)
    return Pruned(path)


def check_pruning(
    keep: int | float | None, tolerance: float | None, remove: str, method: str
) -> None:
    for name, value, kind in (("remove", remove, Part), ("method", method, Method)):
        if value not in get_args(kind):
            raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
    if keep is not None and not (keep > 0 and (keep < 1 or isinstance(keep, Integral))):
        raise ValueError(f"keep must be a count of 1 or more, or a fraction below 1, not {keep}")
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise ValueError(f"tolerance must be positive, not {tolerance}")
