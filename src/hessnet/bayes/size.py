"""The choice of a hidden size, from many starts of each (Figure 5.10)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.jobs import run_jobs
from hessnet.bayes.evidence import maximize_evidence
from hessnet.bayes.prior import Prior
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.network.passes import job
from hessnet.optimize.minimize import minimize


class Run(NamedTuple):
    """What was not measured is None."""

    network: Network
    start: int
    w: np.ndarray
    training_error: float
    validation_error: float | None = None
    log_evidence: float | None = None
    effective_parameters: float | None = None


@dataclass(frozen=True)
class SizeSearch:
    runs: list[Run]
    best: Run


def choose_size(
    networks: Sequence[Network],
    X: Any,
    targets: Any,
    *,
    starts: int = 5,
    validation: tuple[Any, Any] | float | None = None,
    prior: Any = None,
    seed: int = 0,
    **options: Any,
) -> SizeSearch:
    """Train each of the `networks` from several random starts, and return every run and the best.

    With `validation`, a pair (X, targets) or the fraction of rows to set aside, the lowest error
    there wins, and `options` go to `minimize`. Without it the highest evidence wins, and they go
    to `maximize_evidence`. `prior` is as there, or a function that makes one for a network: by
    default none, or for the evidence one by layers.
    """
    if not networks or starts < 1:
        raise ValueError("choose_size needs at least one network and one start")

    def run(task: tuple[Network, int]) -> Run:
        with job():
            return train(*task)

    def train(network: Network, start: int) -> Run:
        loss, w = Loss(network, X, targets), network.init(np.random.default_rng([seed, start]))
        own = prior(network) if callable(prior) else prior
        if validation is None:
            first = Prior.by_layer(network, biases=1.0) if own is None else own
            found = maximize_evidence(loss, w, first, **options)
            scores = None, found.log_evidence, found.effective_parameters
            return Run(network, start, found.w, loss.value(found.w), *scores)
        if isinstance(validation, tuple):
            held_out = Loss(network, *validation)
        else:
            loss, held_out = loss.split(validation, seed=seed)
        w = minimize(loss, w, prior=0.0 if own is None else own, **options).w
        return Run(network, start, w, loss.value(w), held_out.value(w))

    runs = run_jobs(run, [(n, start) for n in networks for start in range(starts)])
    scores = [-r.log_evidence if r.log_evidence is not None else r.validation_error for r in runs]
    return SizeSearch(runs, runs[np.nanargmin(np.array(scores, dtype=float))])
