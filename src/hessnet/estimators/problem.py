"""The encoded rows that a committee is fitted on, and their division into folds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network

_GRID = 2.0**23


@dataclass(frozen=True)
class Problem:
    features: np.ndarray
    targets: np.ndarray
    """Standardised numbers, a column of 0 and 1 for two classes, or one-hot rows for more."""
    weights: np.ndarray
    """(N, 1), or (N, K) where some targets have been set aside."""
    output: str
    device: Any = None
    """Where its losses are worked out."""

    def __len__(self) -> int:
        return len(self.features)

    def on_rows(self, rows: Any) -> "Problem":
        return replace(
            self,
            features=self.features[rows],
            targets=self.targets[rows],
            weights=self.weights[rows],
        )

    def loss(self, network: Network, projection: np.ndarray | None) -> Loss:
        weights = None if (self.weights == 1).all() else self.weights
        return Loss(
            network, project(self.features, projection), self.targets, weights, device=self.device
        )


def on_grid(standard: np.ndarray) -> np.ndarray:
    """Training amplifies rounding. On this grid, a change of units leaves the same numbers."""
    return np.round(standard * _GRID) / _GRID


def project(features: np.ndarray, projection: np.ndarray | None) -> np.ndarray:
    return features if projection is None else features @ projection


def picking(features: np.ndarray, total: int) -> np.ndarray:
    """The projection that picks some of all the features."""
    return (np.arange(total)[:, None] == features).astype(float)


def assign_folds(problem: Problem, groups: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. A group stays in one fold, and each class is spread over them all."""
    group = np.arange(len(problem)) if groups is None else pd.factorize(groups)[0]
    if groups is None and has_copies(problem.features, problem.targets):
        group = _numbered(np.c_[problem.features, problem.targets])
    require_divisible(sizes := np.bincount(group))
    strata = np.zeros(len(sizes), int)
    if problem.output != "linear":
        strata[group] = np.c_[np.full(len(problem), 0.5), problem.targets].argmax(1)
    order = np.lexsort([rng.random(len(sizes)), -sizes, strata])
    count = min(count, len(sizes))
    fold = np.empty(len(sizes), int)
    fold[order] = np.arange(len(sizes)) % count
    return fold[group]


def require_divisible(sizes: np.ndarray) -> None:
    """Of the groups."""
    if len(sizes) < 2:
        raise ValueError(
            "rows are held out to set and test the model, so 2 or more groups are needed"
        )
    if sizes.max() > 2 / 3 * sizes.sum():
        raise ValueError(
            f"one group holds {sizes.max() / sizes.sum():.0%} of the rows, which leaves too few "
            "to train on while it is held out; use smaller groups"
        )


def has_copies(inputs: np.ndarray, targets: np.ndarray) -> bool:
    """Copies of a row form a group, or a model would be scored on rows that it has seen.

    Where inputs take few values, equal rows are separate observations and are left apart.
    """
    different, sizes = _numbered(inputs).max(), np.bincount(_numbered(np.c_[inputs, targets]))
    copied = different >= 20 and len(sizes) - 1 <= 1.1 * different
    return bool(copied and 1 < sizes.max() < len(inputs) / 3)


def _numbered(rows: np.ndarray) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(rows), index=False))[0]
