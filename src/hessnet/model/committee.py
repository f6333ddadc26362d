"""The fitted networks, and their joint outputs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.namespace import Array, squared_lengths
from hessnet.arrays.rows import in_blocks
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.posterior import Posterior
from hessnet.bayes.sketch import Sketch, Sketched
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.inverses import DenseInverse, Exact
from hessnet.derivatives.merging import FEW_ROWS, Merged
from hessnet.derivatives.network import Network
from hessnet.network.projection import Projection

PRUNED = "pruned"

_MERGED_WORK = 1_000_000  # rows × weights, up to which the members go through one network
_SHORT_ROOT = 200  # weights of one layer, up to which skipping the root's zeros does not pay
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
    directions: np.ndarray | None = None
    """A sketch of its covariance, from which predictions take their variances if it has one."""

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

    @cached_property
    def predictor(self) -> Posterior:
        """The posterior as predictions use it. A short root is its own sketch, and exact."""
        directions, covariance = self.directions, self.posterior.covariance
        short = len(self.network.sizes) == 2 and len(self.w) <= _SHORT_ROOT
        if directions is None and short and isinstance(covariance, DenseInverse):
            directions = covariance.root
        if directions is None:
            return self.posterior
        return replace(Sketched(**vars(self.posterior)), covariance=Sketch(directions))

    def inputs(self, features: Array) -> Array:
        return self.projection(features)

    def outputs(self, features: Array) -> Array:
        """Its moderated a, shaped (N, K)."""
        return in_blocks(
            lambda rows: self.predictor.moderated(self.inputs(rows)), features, rows=_BLOCK_ROWS
        )

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """The derivatives of `outputs` by the features: (N, K, features)."""
        own = self.predictor.moderated_jacobian(self.inputs(features))
        return self.projection.pulled_back(features, own)

    def moments(self, features: Array) -> Array:
        """The mean of its a and their variance, each shaped (K, N)."""
        return self.predictor.moments(self.inputs(features))


class Committee(tuple[Member, ...]):
    def __reduce__(self) -> tuple[Any, ...]:
        return Committee, (tuple(self),)

    def outputs(self, features: Array) -> Array:
        """The members' moderated a, summed by their shares: (N, K)."""
        if self[0].network.likelihood.inverse_link:  # they depend on the variances
            return in_blocks(
                lambda rows: self._moderated(rows)[0].T @ self._shares,
                features,
                rows=self._block_rows,
            )
        if not self._merges(features):
            return in_blocks(self._summed, features, rows=_BLOCK_ROWS)
        return self._merged.outputs(self._merged.forward(features)).T @ self._shares

    def moments(self, features: Array) -> tuple[Array, Array]:
        """The `outputs`, and the mixture's variance: the members' own plus their disagreement."""
        if len(features) > (step := self._block_rows):
            blocks = [self.moments(features[n : n + step]) for n in range(0, len(features), step)]
            return tuple(np.concatenate(blocks, axis=1))
        means, variances = self._moderated(features)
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

    def _moderated(self, features: Array) -> tuple[Array, Array]:
        """Each member's moderated a and their variances, shaped (members, K, rows)."""
        likelihood, (means, variances) = self[0].network.likelihood, self._own_moments(features)
        return likelihood.moderated(means, likelihood.pooled(variances)), variances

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
        outputs = self._merged.outputs(forward := self._merged.forward(features))
        by_weights = Backward(forward, self._seeds).by_weights()
        variances = [
            squared_lengths(joint.whiten_columns(by_weights[:, span].reshape(*shape, -1)))
            for span, shape, joint in self._runs
        ]
        variances = [each.reshape(len(each), -1, len(features)) for each in variances]
        centred = self[0].network.likelihood.centred
        return centred(outputs), np.concatenate(variances, axis=1).swapaxes(0, 1)

    @cached_property
    def _runs(self) -> list[tuple[slice, tuple[int, ...], Any]]:
        """Members with like sketches share one product: their weights' places and shape, and it."""

        def form(member: Member) -> Any:
            own = member.predictor.covariance
            return own.directions.shape if isinstance(own, Sketch) else object()

        runs, start, K = [], 0, self[0].network.sizes[-1]
        for members in (list(run) for _, run in groupby(self, form)):
            covariances: list[Any] = [member.predictor.covariance for member in members]
            joint, shape = covariances[0], [len(members[0].w)]
            if len(members) > 1:
                joint = Sketch(np.stack([each.directions for each in covariances]))
                shape = [len(members), *shape]
            runs.append((slice(start, start := start + math.prod(shape)), (K, *shape), joint))
        return runs

    @cached_property
    def _seeds(self) -> np.ndarray:
        """Each output's, for all the members at once."""
        network = self[0].network
        seeds = network.likelihood.centred(np.eye(network.sizes[-1])[:, :, None])
        return np.concatenate([seeds] * len(self), axis=1)

    @cached_property
    def _block_rows(self) -> int:
        return 1 + _HELD_VALUES // (len(self) * self[0].network.sizes[-1])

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
