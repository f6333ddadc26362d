"""Rare targets far from all others: a tail of the process, or slips in the record.

A tail predicts itself: its values are alike, or come where the inputs say. A slip is of any size
and sign, a shifted decimal point, or one code over and over.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, logit

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.bayes.evidence import maximize_evidence
from hessnet.bayes.prior import Prior
from hessnet.data.screening import screened
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.merging import outputs_of
from hessnet.derivatives.network import Network
from hessnet.targets.errors import Shape

_SHAPE = Shape(tuning.FIRST_DEGREES)


@dataclass(frozen=True)
class Tail:
    """`network` gives a row's chance of lying about `offset` from the prediction, ± `deviation`."""

    features: np.ndarray
    network: Network
    weights: np.ndarray
    offset: float
    deviation: float

    def chance(self, features: Array) -> Array:
        """(N, 1)."""
        return outputs_of(self.network, self.weights, features.take(self.features, axis=1))

    def explains(self, residuals: np.ndarray) -> np.ndarray:
        return _log_odds(residuals, self.offset, self.deviation) > -tuning.SLIP_IN_TAIL


def fit_tail(
    X: np.ndarray, residuals: np.ndarray, far: np.ndarray, weights: np.ndarray, slips: np.ndarray
) -> Tail | None:
    """None if the `far` rows are likelier slips.

    `slips` is how many times likelier each of them is as a slip for its very digits.
    """
    own, middle = residuals[far], np.median(residuals[far])
    odds = _log_odds(own, middle, 1.5 * np.median(np.abs(own - middle)))
    if (alike := odds > -tuning.SLIP_IN_TAIL).sum() < tuning.LEAST_TAIL:
        return None
    events, counts = far.copy(), weights[far][alike]
    events[far], weights = alike, weights * ~far
    weights[events] = counts
    chosen = np.arange(X.shape[1])
    if len(chosen) > tuning.NOISE_INPUTS:
        balanced = weights * np.where(events, weights.sum() / counts.sum(), 1)
        rows = np.argsort(~events, kind="stable")[: tuning.SCREENING_ROWS - 1]
        marks = 1.0 * events[rows, None]
        chosen = screened(X[rows], marks, balanced[rows, None], tuning.NOISE_INPUTS)
    network = Network([len(chosen), tuning.TAIL_UNITS, 1], output="sigmoid", skips=[(0, 2)])
    rate, w = counts.sum() / weights.sum(), 0.5 * network.init(0)
    w[-1] = logit(rate)
    loss = Loss(network, X[:, chosen], events, weights)
    gate = maximize_evidence(loss, w, Prior.ard(network, others=0.1), max_steps=tuning.TAIL_STEPS)
    blind = -weights.sum() * (entr(rate) + entr(1 - rate))
    by_inputs = max(gate.log_likelihood - gate.effective_parameters - blind, 0)
    by_sizes = max((odds - np.log1p(slips))[alike] @ counts, 0)
    if by_inputs + by_sizes < tuning.TAIL_ODDS:
        return None
    offset = np.average(own[alike], weights=counts)
    deviation = np.sqrt(np.average((own[alike] - offset) ** 2, weights=counts))
    return Tail(chosen, network, gate.w, float(offset), float(deviation))


def slip_odds(values: np.ndarray, expected: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How much likelier far `values` are as a shifted point or a code than as any other slip.

    `noise` is the usual error of each, in the user's units.
    """
    powers = 10.0 ** np.array([-3, -2, -1, 1, 2, 3])
    misses = (values[:, None] / powers - expected[:, None]) / noise[:, None]
    density = (np.exp(_SHAPE.log_density(misses)) / powers).mean(1) / noise
    _, own, counts = np.unique(values, return_inverse=True, return_counts=True)
    coded = np.where(counts[own] > len(values) / 3, tuning.CODE_ODDS, 0)
    return density * 2 * tuning.SLIP_RANGE * np.abs(values - expected) + coded


def _log_odds(residuals: np.ndarray, offset: float, deviation: float) -> np.ndarray:
    """Of a tail over a slip, whose size is log-uniform."""
    deviation = max(deviation, tuning.LEAST_TAIL_WIDTH * abs(offset), 1e-300)
    tail = _SHAPE.log_density((residuals - offset) / deviation) - np.log(deviation)
    return tail + np.log(2 * tuning.SLIP_RANGE * np.abs(residuals) + 1e-300)
