"""Rows in the two forms that a fit needs: coded, and as a network takes them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.network.likelihoods import LIKELIHOODS, Likelihood


class CodedRows(NamedTuple):
    """Some rows of a table, as its `Schema` and its `Target` code them."""

    coded: np.ndarray
    values: np.ndarray
    """Of the targets: (N, K) numbers, or each row's place among the classes."""
    weights: np.ndarray
    """(N, 1)."""
    groups: np.ndarray | None
    numbers: np.ndarray
    """The rows' places in the whole table."""
    rarity: np.ndarray | None = None
    """How many times likelier than usual a row is to be drawn for a sample."""


@dataclass(frozen=True)
class Problem:
    """What a network is trained on."""

    features: np.ndarray
    targets: np.ndarray
    """Standardised numbers, a column of 0 and 1 for two classes, or one-hot rows for more."""
    weights: np.ndarray
    """(N, 1), or (N, K) where some targets are outliers, which have no weight."""
    output: str
    device: Any = None
    """Where its losses are worked out."""

    def __len__(self) -> int:
        return len(self.features)

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.output]

    def on_rows(self, rows: Any) -> "Problem":
        features, targets, weights = self.features[rows], self.targets[rows], self.weights[rows]
        return replace(self, features=features, targets=targets, weights=weights)

    def loss(self, network: Network, projection: np.ndarray | None) -> Loss:
        X = self.features if projection is None else self.features @ projection
        return Loss(network, X, self.targets, self.weights, device=self.device)
