"""The fitted networks, and their joint prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax

from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.inverses import Exact
from hessnet.derivatives.network import Network
from hessnet.estimators.merging import Merged
from hessnet.estimators.problem import project
from hessnet.network.passes import compiling_once

PRUNED = "pruned"

_FEW_ROWS, _MERGED_WORK = 32, 1_000_000  # up to which the members go through one network
_HELD_VALUES = 1_000_000


@dataclass(frozen=True)
class Member:
    """One network. Its inputs are the encoder's features times `projection`, if there is one."""

    recipe: str
    share: float
    posterior: Posterior
    projection: np.ndarray | None

    @property
    def network(self) -> Network:
        return self.posterior.network

    @property
    def w(self) -> np.ndarray:
        return self.posterior.w

    def inputs(self, features: np.ndarray) -> np.ndarray:
        return project(features, self.projection)


class Committee(tuple[Member, ...]):
    def __reduce__(self) -> tuple[Any, ...]:
        return Committee, (tuple(self),)

    def mean(self, features: np.ndarray) -> np.ndarray:
        if self._merges(features):
            outputs = self._merged.outputs(self._merged.forward(features))
            return (outputs.T @ self._shares).reshape(len(features), -1)
        with compiling_once(len(features)):
            return np.asarray(
                sum(m.share * m.network.predict(m.w, m.inputs(features)) for m in self)
            )

    def moments(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mixture's mean, and its variance: the members' own plus their disagreement."""

        def mixed(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
            mean = means.T @ self._shares
            return np.array([mean, (variances + (means - mean.T) ** 2).T @ self._shares])

        mean, variance = self._of_own_moments(mixed, features)
        return mean, variance

    def logits(self, features: np.ndarray) -> np.ndarray:
        posterior = self[0].posterior

        def moderated(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
            return (posterior.moderation_by(variances) * means).T @ self._shares

        return self._of_own_moments(moderated, features)

    def _of_own_moments(self, combine: Callable[..., np.ndarray], features: np.ndarray) -> Any:
        step = 1 + _HELD_VALUES // (len(self) * self[0].network.sizes[-1])
        starts = range(0, len(features), step)
        return np.concatenate(
            [combine(*self._own_moments(features[n : n + step])) for n in starts], -2
        )

    def _own_moments(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's `Posterior.moments`, shaped (members, K, rows)."""
        forms = [m.posterior.covariance for m in self]
        exact = [form for form in forms if isinstance(form, Exact)]
        if len(exact) < len(self) or not self._merges(features):
            both = np.array([m.posterior.moments(m.inputs(features)) for m in self])
            return both[:, 0], both[:, 1]
        means = self._merged.outputs(forward := self._merged.forward(features))
        seeds = self[0].posterior.centred(np.eye(means.shape[1])[:, :, None])
        each = zip(exact, self._merged.by_weights(forward, seeds), strict=True)
        whitened = np.concatenate([form.whiten_columns(columns) for form, columns in each], axis=1)
        variances = np.add.reduceat(whitened * whitened, self._starts, axis=1).swapaxes(0, 1)
        return self[0].posterior.centred(means), variances

    def _merges(self, features: np.ndarray) -> bool:
        return len(features) <= _FEW_ROWS and len(features) * self._merged.size < _MERGED_WORK

    @cached_property
    def _merged(self) -> Merged:
        return Merged(*zip(*((m.network, m.w, m.projection) for m in self), strict=True))

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.array([member.share for member in self])

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(member.w) for member in self[:-1])])


def class_logits(logits: np.ndarray) -> np.ndarray:
    """One per class, along the last axis. A lone logit is the second class's over the first."""
    return np.concatenate([0 * logits, logits], -1) if logits.shape[-1] == 1 else logits


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return log_softmax(class_logits(logits), axis=-1)
