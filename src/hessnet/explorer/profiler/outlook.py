"""What a model predicts for some rows, in one form for numbers and for classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from hessnet.model.model import Model

LEVEL = 0.95


class Outlook(NamedTuple):
    """The first three are (N, K), with a column for each target or class."""

    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, model: Model, coded: np.ndarray) -> Outlook:
        if len(model.target.classes):
            return cls(*_probabilities(model, coded), model.outside(coded))
        found: Any = model.distribution(coded)
        low, high = found.interval(LEVEL)
        return cls(found.expected, low, high, model.outside(coded))

    def on_rows(self, rows: slice) -> Outlook:
        return Outlook(*(part[rows] for part in self))


def _probabilities(model: Model, coded: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With a range for each, from the members' doubt and disagreement about its log odds."""
    features = model.encoder.features(coded)
    logits, spread = model.members.moments(features)
    p = model.target.expected(features, logits)
    # `moments` measures from the members' sum, which is their mean only if the shares add up to 1.
    total = sum(member.share for member in model.members) or 1.0
    variance = np.maximum(total * spread - ((1 - total) * logits) ** 2, 0)
    if (classes := logits.shape[1]) > 1:
        # A class's odds are against its rivals, each of which counts by its probability.
        rivals = (1 - np.eye(classes)) * (p[:, None] + 1e-300)
        rivals /= rivals.sum(2, keepdims=True)
        variance = (variance + np.vecdot(rivals**2, variance[:, None])) * classes / (classes - 1)
    odds, reach = logit(p.clip(1e-15, 1 - 1e-15)), ndtri((1 + LEVEL) / 2) * np.sqrt(variance)
    return p, np.minimum(expit(odds - reach), p), np.maximum(expit(odds + reach), p)
