"""Gaussian priors over the weights, with one precision for each group (5.112, 5.121 to 5.124)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hessnet.arrays.namespace import one_each, require_shape
from hessnet.derivatives.network import Network
from hessnet.optimize.minimize import checked_precisions


@dataclass(frozen=True, eq=False)
class Prior:
    """p(w) ∝ exp(−½ Σ αᵢwᵢ²), where weight i takes the precision α of its group.

    `groups` holds each weight's group, numbered from 0. A precision of 0 leaves a group free;
    the prior is then improper, and has neither draws nor an evidence.
    """

    groups: np.ndarray
    precisions: np.ndarray

    def __post_init__(self) -> None:
        groups, precisions = np.array(self.groups), np.array(self.precisions, dtype=float)
        require_shape(groups, ("W",), "groups")
        require_shape(precisions, ("groups",), "precisions")
        if groups.dtype.kind not in "iu" or not 0 <= groups.min() <= groups.max() < len(precisions):
            raise ValueError(f"groups must be whole numbers from 0 to {len(precisions) - 1}")
        if not np.all((precisions >= 0) & (precisions < np.inf)):
            raise ValueError("precisions must be finite and not negative")
        vars(self).update(groups=groups, precisions=precisions)

    @classmethod
    def weight_decay(cls, network: Network, precision: float = 1.0) -> Prior:
        """One precision for all weights and biases (5.112)."""
        return cls(np.zeros(network.n_weights, int), np.array([precision]))

    @classmethod
    def by_layer(cls, network: Network, weights: Any = 1.0, *, biases: Any = 0.0) -> Prior:
        """The consistent prior (5.121): a precision for each layer's weights, and for its biases.

        Each is one number or one per layer. The biases are free by default.
        """
        layers = len(network.sizes) - 1
        precisions = [one_each(weights, layers, "weights"), one_each(biases, layers, "biases")]
        layer, source, _ = connections(network)
        return cls(2 * (layer - 1) + (source < 0), np.stack(precisions, axis=1).ravel())

    @classmethod
    def ard(cls, network: Network, inputs: Any = 1.0, *, others: float = 1.0) -> Prior:
        """Automatic relevance determination: a group for each input's weights into the first layer.

        Those are groups 0 to D − 1. After them, each layer has a group for its biases and one for
        each other source.
        """
        D = network.sizes[0]
        layer, source, unit = connections(network)
        rest = np.unique(layer * len(network.sizes) + source, return_inverse=True)[1]
        groups = np.where((layer == 1) & (source == 0), unit, D + rest)
        groups = np.unique(np.r_[np.arange(D), groups], return_inverse=True)[1][D:]
        return cls(groups, np.r_[one_each(inputs, D, "inputs"), [others] * (groups.max() + 1 - D)])

    @property
    def per_weight(self) -> np.ndarray:
        return self.precisions[self.groups]

    @property
    def proper(self) -> bool:
        return bool(self.per_weight.all())

    def with_precisions(self, precisions: Any) -> Prior:
        return replace(self, precisions=precisions)

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, values, len(self.precisions))

    def penalty(self, w: np.ndarray) -> float:
        require_shape(w, self.groups.shape, "w")
        return 0.5 * float(self.per_weight @ w**2)

    def sample(self, count: int = 1, *, seed: int | None = 0) -> np.ndarray:
        """Weight vectors drawn from the prior, shaped (count, W)."""
        self.require_proper("draws")
        noise = np.random.default_rng(seed).standard_normal((count, len(self.groups)))
        return noise / np.sqrt(self.per_weight)

    def require_proper(self, wanted: str) -> None:
        if not self.proper:
            raise ValueError(f"a prior with free weights is improper, and has no {wanted}")


def checked_prior(prior: Any, network: Network) -> Prior:
    """From a `Prior`, one precision, or one per weight. Weights of equal precision form a group."""
    each = checked_precisions(prior, network.n_weights)
    if isinstance(prior, Prior):
        return prior
    precisions, groups = np.unique(each, return_inverse=True)
    return Prior(groups, precisions)


def connections(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each weight: its layer, its source layer (−1 for a bias), and the unit there."""
    columns = [
        (layer.number, source, unit)
        for layer in network.layout.weighted
        for source in (*(link.layer for link in layer.sources), -1)
        for unit in range(network.sizes[source] if source >= 0 else 1)
    ]
    layer, source, unit = np.array(columns)[network.layout.input_of].T
    return layer, source, unit
