"""The runs behind the Train view. Each is limited in steps and time, and the latest are kept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hessnet.bayes.evidence import maximize_evidence
from hessnet.bayes.posterior import Posterior, laplace
from hessnet.bayes.prior import Prior
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.explorer.datasets import Dataset
from hessnet.optimize.minimize import minimize
from hessnet.optimize.result import Result, Step

STEPS, MOST_SECONDS = 100, 0.5
_DIVERGED = 1e6  # times the value at the start


@dataclass(frozen=True)
class Setup:
    data: Dataset
    hidden: int
    decay: float
    seed: int

    def losses(self) -> tuple[Loss, Loss]:
        """On the training rows and on the validation rows."""
        data, classes = self.data, len(self.data.classes)
        output = "linear" if not classes else "sigmoid" if classes == 2 else "softmax"
        network = Network(
            [data.X.shape[1], self.hidden, classes if classes > 2 else 1], output=output
        )
        loss = Loss(network, data.standard(data.X), data.targets)
        return loss.on_rows(~data.held_out), loss.on_rows(data.held_out)


class History(NamedTuple):
    result: Result
    weights: list[np.ndarray]
    """At the start and after each step."""

    @property
    def diverged(self) -> bool:
        return self.result.stop in ("diverged", "callback")


@lru_cache(maxsize=64)
def run(setup: Setup, method: str, rate: float | None = None) -> History:
    """`rate` is gradient descent's, on the mean error of a row."""
    (loss, _), weights = setup.losses(), []
    w = loss.network.init(setup.seed)
    ceiling = _DIVERGED * (1 + loss.value(w) + setup.decay * w @ w)

    def has_diverged(step: Step) -> bool:
        weights.append(step.w)
        return step.value > ceiling

    options: dict[str, Any] = {"max_steps": STEPS, "max_seconds": MOST_SECONDS}
    options |= {"rate": rate / len(loss.X)} if rate else {}
    result = minimize(loss, w, method=method, prior=setup.decay, callback=has_diverged, **options)
    return History(result, weights)


def mean_errors(setup: Setup, weights: Iterable[np.ndarray]) -> np.ndarray:
    """Per row, shaped (2, weights): training and validation."""
    losses = setup.losses()
    return np.array([[loss.value(w) / len(loss.X) for loss in losses] for w in weights]).T


def posterior_at(setup: Setup, w: np.ndarray) -> Posterior:
    """The weight decay is α/β, and β comes from the residuals and the parameters that they fix."""
    loss, _ = setup.losses()
    posterior = laplace(loss, w, Prior.weight_decay(loss.network, setup.decay))
    if setup.data.classes:
        return posterior
    left = max(len(loss.X) - posterior.effective_parameters, 0.5)
    beta = left / max(2 * loss.value(w), 1e-12)
    return laplace(
        loss, w, Prior.weight_decay(loss.network, beta * setup.decay), noise_precision=beta
    )


@lru_cache(maxsize=16)
def by_evidence(setup: Setup) -> Posterior:
    loss, _ = setup.losses()
    prior = Prior.weight_decay(loss.network, 0.1)
    return maximize_evidence(loss, loss.network.init(setup.seed), prior, max_steps=STEPS // 2)


def evidence_decay(setup: Setup) -> float:
    """The decay at which MacKay's updates end. The setup's own plays no part."""
    posterior = by_evidence(replace(setup, decay=1))
    return float(posterior.prior.precisions[0] / posterior.noise_precision[0])


class PriorSweep(NamedTuple):
    errors: np.ndarray
    log_evidence: list[float]
    out_of_time: bool


@lru_cache(maxsize=16)
def sweep(setup: Setup, name: str, values: tuple[float, ...]) -> PriorSweep:
    """A Levenberg-Marquardt fit for each of the values of one setting."""
    setups = [replace(setup, **{name: value}) for value in values]  # type: ignore[arg-type]
    results = [run(each, "levenberg_marquardt").result for each in setups]
    fits = list(zip(setups, results, strict=True))
    return PriorSweep(
        np.hstack([mean_errors(each, [result.w]) for each, result in fits]),
        [posterior_at(each, result.w).log_evidence for each, result in fits],
        any(result.stop == "max_seconds" for result in results),
    )
