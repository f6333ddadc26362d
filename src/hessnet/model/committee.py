"""The fitted networks, and their joint outputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import Array, as_float32_holds, squared_lengths
from hessnet.arrays.rows import in_blocks
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.inverses import DenseInverse, Exact
from hessnet.derivatives.merging import FEW_ROWS, Merged
from hessnet.derivatives.network import Network
from hessnet.network.projection import Projection

PRUNED = "pruned"

_MERGED_WORK = 1_000_000  # rows × weights, up to which the members go through one network
_THREADED_ROWS = 200
_HELD_VALUES, _BLOCK_ROWS = 1_000_000, 100_000


class Minibatches(NamedTuple):
    """How the layers of a projection were trained, so that it can be done again."""

    steps: int
    scales: np.ndarray
    """By which its first units were multiplied meanwhile."""


@dataclass(frozen=True)
class Member:
    """One network. Its inputs are a `projection` of the encoder's features."""

    recipe: str
    share: float
    posterior: Posterior
    projection: Projection
    minibatches: Minibatches | None = None
    variance_factor: float = 1.0
    """How often its variance counts in error bars: 0 where others of its kind stand in for it."""

    @property
    def network(self) -> Network:
        return self.posterior.network

    @property
    def w(self) -> np.ndarray:
        return self.posterior.w

    @property
    def n_weights(self) -> int:
        """All that were trained, and so with a wide member's hidden layers."""
        hidden = self.projection.layers[1:] if self.minibatches else ()
        return self.network.n_weights + sum(each.weights.size + each.biases.size for each in hidden)

    def compact(self) -> Member:
        """A dense covariance is most of a model's file, and seven digits of its root are plenty."""
        if not isinstance(covariance := self.posterior.covariance, DenseInverse):
            return self
        rounded = DenseInverse(root=as_float32_holds(covariance.root))
        return replace(self, posterior=replace(self.posterior, covariance=rounded))

    def inputs(self, features: Array) -> Array:
        return self.projection(features)

    def outputs(self, features: Array) -> Array:
        """Its moderated a, shaped (N, K)."""
        return in_blocks(
            lambda rows: self.posterior.moderated(self.inputs(rows)), features, rows=_BLOCK_ROWS
        )

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """The derivatives of `outputs` by the features: (N, K, features)."""
        own = self.posterior.moderated_jacobian(self.inputs(features))
        return self.projection.pulled_back(features, own)

    def moments(self, features: Array) -> Array:
        """The mean of its a and the variance that counts, each shaped (K, N)."""
        if not self.variance_factor:
            return (mean := self.outputs(features).T), 0 * mean
        mean, variance = self.posterior.moments(self.inputs(features))
        return mean, self.variance_factor * variance


class Committee(tuple[Member, ...]):
    def __reduce__(self) -> tuple[Any, ...]:
        return Committee, (tuple(self),)

    def with_stand_ins(self, features: np.ndarray) -> Committee:
        """A variance costs the square of the weights, so a few of each kind give that of all.

        They are scaled to agree with all on these rows. A class's probability needs each one's own.
        """
        members = [replace(member, variance_factor=1.0) for member in self]
        if self[0].network.likelihood.inverse_link:
            return Committee(members)
        typical = np.array([np.median(m.share * m.moments(features)[1], axis=1) for m in members])
        for recipe in {member.recipe for member in members}:
            kind = np.flatnonzero([member.recipe == recipe for member in members])
            few = [run[len(run) // 2] for run in np.array_split(kind, tuning.STAND_INS) if len(run)]
            ratio = np.median((typical[kind].sum(0) + 1e-300) / (typical[few].sum(0) + 1e-300))
            for n in kind:
                members[n] = replace(members[n], variance_factor=float(ratio * (n in few)))
        return Committee(members)

    def outputs(self, features: Array) -> Array:
        """The members' moderated a, summed by their shares: (N, K)."""
        if self[0].network.likelihood.inverse_link:  # they depend on the variances
            return self.moments(features)[0]
        if not self._merges(features):
            return in_blocks(self._summed, features, rows=_BLOCK_ROWS)
        return self._merged.outputs(self._merged.forward(features)).T @ self._shares

    def moments(self, features: Array) -> tuple[Array, Array]:
        """The `outputs`, and the mixture's variance: the members' own plus their disagreement."""
        step = 1 + _HELD_VALUES // (len(self) * self[0].network.sizes[-1])
        if len(features) > step:
            blocks = [self.moments(features[n : n + step]) for n in range(0, len(features), step)]
            return tuple(np.concatenate(blocks, axis=1))
        likelihood, (means, variances) = self[0].network.likelihood, self._own_moments(features)
        means = likelihood.moderated(means, likelihood.pooled(variances))
        mean = means.T @ self._shares
        spread = variances + np.square(means - mean.T) if len(self) > 1 else variances
        return mean, spread.T @ self._shares

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """The derivatives of `outputs` by the features: (N, K, features)."""
        return in_blocks(
            lambda rows: sum(self._each(lambda m: m.share * m.slopes(rows), rows)),
            features,
            rows=_BLOCK_ROWS // 5,
        )

    def _summed(self, features: Array) -> Array:
        return sum(self._each(lambda m: m.share * m.outputs(features), features))

    def _each(self, function: Callable[[Member], Array], features: Array) -> Iterable[Array]:
        """On several threads where there are rows enough, and a projection keeps each busy."""
        many = type(features) is np.ndarray and len(features) >= _THREADED_ROWS
        wide = many and any(member.projection.layers for member in self)
        return parallel_map(function, self) if wide else map(function, self)

    def _own_moments(self, features: Array) -> tuple[Array, ...]:
        """Each member's `moments`, shaped (members, K, rows)."""
        if not (self._is_exact and self._merges(features)):
            each = self._each(lambda m: m.moments(features), features)
            return tuple(map(np.stack, zip(*each, strict=True)))
        centred = self[0].network.likelihood.centred
        outputs = self._merged.outputs(forward := self._merged.forward(features))
        seeds = centred(np.eye(outputs.shape[1])[:, :, None])
        variances, by_weights = np.zeros(outputs.shape), self._merged.by_weights(forward, seeds)
        for member, columns, variance in zip(self, by_weights, variances, strict=True):
            if member.variance_factor:
                whitened = cast(Exact, member.posterior.covariance).whiten_columns(columns)
                variance += member.variance_factor * squared_lengths(whitened)
        return centred(outputs), variances

    def _merges(self, features: Array) -> bool:
        few = type(features) is np.ndarray and len(features) <= FEW_ROWS
        return few and len(features) * self._merged.size < _MERGED_WORK

    @cached_property
    def _merged(self) -> Merged:
        return Merged(*zip(*((m.network, m.w, m.projection) for m in self), strict=True))

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.array([member.share for member in self])

    @cached_property
    def _is_exact(self) -> bool:
        return all(isinstance(member.posterior.covariance, Exact) for member in self)
