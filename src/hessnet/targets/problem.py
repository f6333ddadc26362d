"""Rows in the two forms that a fit needs: coded, and as a network takes them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from hessnet import tuning
from hessnet.arrays.parts import rows_of
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.network.likelihoods import LIKELIHOODS, Likelihood
from hessnet.network.projection import Projection


class CodedRows(NamedTuple):
    """Some rows of a table, as its `Schema` and its `Target` code them."""

    coded: np.ndarray
    values: np.ndarray
    """Of the targets: (N, K) numbers with NaN for a gap, or each row's place among the classes."""
    weights: np.ndarray
    """(N, 1)."""
    groups: np.ndarray | None
    numbers: np.ndarray
    """The rows' places in the whole table."""
    errors: np.ndarray | None = None
    """Like `values`: each one's known standard deviation."""
    censored: np.ndarray | None = None
    """Like `values`: 1 where the true value lies above, and −1 where it lies below."""
    rarity: np.ndarray | None = None
    """How many times likelier than usual a row is to be drawn for a sample."""

    @property
    def sides(self) -> np.ndarray:
        """`censored`, with zeros where there is none."""
        return np.zeros(self.values.shape) if self.censored is None else self.censored

    @property
    def checksum(self) -> int:
        """Of the inputs and targets, in any order of the rows."""
        return int(row_hashes(self.coded, self.values).sum() % (1 << 31))


def row_hashes(*columns: np.ndarray) -> np.ndarray:
    rows = pd.DataFrame(np.column_stack(columns), copy=False)
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()


class Observed(NamedTuple):
    """What is known of numeric targets that are not all plain values. Each is (N, K)."""

    present: np.ndarray
    lower: np.ndarray
    """With `upper`, between what each one lies."""
    upper: np.ndarray
    sides: np.ndarray
    """1 or −1 where it is only known to lie above or below its entry in `Problem.targets`."""
    errors: np.ndarray
    """Variances that are known."""
    precisions: np.ndarray
    """How much each counts for those, with a mean of 1."""


@dataclass(frozen=True)
class Problem:
    """What a network is trained on."""

    features: np.ndarray
    targets: np.ndarray
    """Standardised numbers, a column of 0 and 1 for two classes, or one-hot rows for more."""
    weights: np.ndarray
    """(N, 1), or (N, K) where some targets are gaps or outliers, which have no weight."""
    output: str
    device: Any = None
    """Where its losses are worked out."""
    observed: Observed | None = None

    def __len__(self) -> int:
        return len(self.features)

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.output]

    @property
    def is_censored(self) -> bool:
        return bool(self.observed and self.observed.sides.any())

    @property
    def aside(self) -> np.ndarray:
        """(N, K): the targets that are there, but have no weight."""
        present = self.observed.present if self.observed else np.ones(self.targets.shape, bool)
        return (self.weights == 0) & present

    def misses(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs less targets; 0 for a gap, and on the right side of a censored value."""
        misses = outputs - self.targets
        if self.observed is None:
            return misses
        return misses * (self.observed.present & (self.observed.sides * misses <= 0))

    def error(self, outputs: np.ndarray) -> float:
        """The mean loss of a row. A censored value costs nothing on its right side."""
        errors = self.likelihood.error(outputs.T, (outputs - self.misses(outputs)).T).T
        return float((errors * self.weights).sum() / (self.weights.mean(1).sum() + 1e-300))

    def around(self, outputs: np.ndarray, noise: np.ndarray | None = None) -> Problem:
        """The plain least-squares problem that has this one's slope and curvature at `outputs`.

        `noise` is each target's standard deviation. Without it, that is found from the misses.
        """
        if self.observed is None:
            return self
        weights, scale = self.weights * self.observed.precisions, 1.0 if noise is None else noise
        for _ in range(tuning.CHOICE_ROUNDS if noise is None and self.is_censored else 1):
            targets, shares = imputed(self.targets, self.observed.sides, outputs, scale)
            squares = (weights * shares * (targets - outputs) ** 2).sum(0)
            scale = np.sqrt(squares / np.maximum((weights * shares).sum(0), 1e-300)) + 1e-9
        ones = np.ones(targets.shape)
        observed = self.observed._replace(sides=0 * self.observed.sides, precisions=ones)
        return replace(self, targets=targets, weights=weights * shares, observed=observed)

    def part_columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Inputs, targets and weights for a loss, shaped alike in every part of a table."""
        weights = self.around(self.targets).weights  # censored values have been imputed already
        shape = self.targets.shape if self.likelihood.has_noise else weights.shape
        # An outlier could overflow float32, and infinity times no weight is not 0.
        return self.features, self.targets.clip(-1e15, 1e15), np.broadcast_to(weights, shape)

    def on_rows(self, rows: Any) -> Problem:
        features, targets, weights = self.features[rows], self.targets[rows], self.weights[rows]
        observed = self.observed and rows_of(self.observed, rows)
        return Problem(features, targets, weights, self.output, self.device, observed)

    def loss(self, network: Network, projection: Projection) -> Loss:
        """A censored value counts as its limit; `around` does better."""
        weights = self.weights * self.observed.precisions if self.observed else self.weights
        return Loss(network, projection(self.features), self.targets, weights, device=self.device)


def imputed(limits: np.ndarray, sides: np.ndarray, mean: np.ndarray, noise: Any) -> tuple[Any, Any]:
    """Working targets and their weights: Newton's step for values that lie beyond their limits.

    A value that the `mean` puts well beyond its limit says little, and so weighs little.
    """
    room = (sides * (mean - limits) / noise).clip(-1e3, 30)
    pull = np.exp(-(room**2) / 2 - log_ndtr(room)) / np.sqrt(2 * np.pi)
    weights = np.where(sides, (pull * (pull + room)).clip(tuning.LEAST_CENSORED_WEIGHT, 1), 1)
    beyond = np.where(room > -1e3, mean + sides * noise * pull / weights, limits)
    return np.where(sides, beyond, limits), weights
