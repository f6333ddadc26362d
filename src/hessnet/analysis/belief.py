"""What a model believes of many rows together, and how that sharpens when some are to be run.

The belief is Gaussian on the scale that the networks learn: a target's standardised latent value,
or a class's log odds. It joins the members' linearised posteriors and their disagreement.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp

from hessnet.model.committee import Member
from hessnet.model.model import Model
from hessnet.network.forward import Forward
from hessnet.targets.numbers import Numbers

MOST_FACTORS = 100_000
_BLOCK_VALUES = 4_000_000


class Gaussians(NamedTuple):
    """For N rows and Q quantities."""

    means: np.ndarray
    """(Q, N), as is `noise`."""
    factors: np.ndarray
    """(Q, N, F): the inner product of two rows' is their covariance."""
    noise: np.ndarray
    """The variance of one run's outcome."""
    features: np.ndarray


class Belief:
    """About the targets or classes at some `places`.

    `trust` is the part of the others' shares that goes to a Gaussian process, if there is one.
    """

    def __init__(self, model: Model, places: np.ndarray, trust: float = 0.0) -> None:
        self._most_noise: Any = np.inf
        self._shares = np.array([member.share for member in model.members])
        if (process := self._shares * [m.recipe == "process" for m in model.members]).any():
            self._shares += trust * (process / process.sum() - self._shares)
            # The error bars take for noise much that few runs leave unknown; the process does not.
            own = process @ [1 / member.posterior.noise_precision for member in model.members]
            self._most_noise = own[:, None] / process.sum() if trust else np.inf
        self.model, self.places, self._cover = model, places, model.region.cover
        size = sum(len(member.w) + 1 for member in model.members)
        self.size = size * len(places)
        if size * model.members[0].network.sizes[-1] > MOST_FACTORS:
            raise ValueError("this model has too many targets or classes to suggest runs for")
        self._learnt = np.zeros((len(places), 0, size), np.float32)

    def at(self, coded: np.ndarray) -> Gaussians:
        model, features = self.model, self.model.encoder.features(coded)
        outputs, parts = self._joint(features)
        if isinstance(target := model.target, Numbers):
            ratios = np.array([noise.shape.variance for noise in target.noises])
            noise = (ratios * target.distribution(features, outputs.T, 0.0).noise).T
            noise = np.minimum(noise, self._most_noise)
            return Gaussians(outputs[self.places], parts[self.places], noise[self.places], features)
        if len(outputs) == 1:
            outputs, parts = np.r_[0 * outputs, outputs], np.r_[0 * parts, parts]
        rivals = np.where(np.eye(len(outputs), dtype=bool)[self.places, :, None], -np.inf, outputs)
        odds = outputs[self.places] - (rest := logsumexp(rivals, axis=1))
        shares = np.exp(rivals - rest[:, None]).astype(np.float32)
        factors = parts[self.places] - np.einsum("qkn,knf->qnf", shares, parts)
        return Gaussians(odds, factors, 1 / (expit(odds) * expit(-odds) + 1e-9), features)

    def factors(self, rows: Gaussians) -> np.ndarray:
        """As they are after the runs that are planned."""
        factors = rows.factors
        for n in range(self._learnt.shape[1]):
            direction = self._learnt[:, n : n + 1]
            factors = factors - (factors @ direction.mT) * direction
        return factors

    def variances(self, rows: Gaussians) -> np.ndarray:
        """(Q, N), likewise."""
        factors = self.factors(rows)
        return np.vecdot(factors, factors) + self.beyond(rows) + 1e-12

    def beyond(self, rows: Gaussians) -> Any:
        """The variance that comes of the distance from the data and from the planned runs."""
        return np.transpose(self._cover.variance(rows.features))

    def plan(self, rows: Gaussians) -> None:
        """Take these rows as run. Whatever comes out, the variance near them falls alike."""
        for n in range(len(rows.features)):
            one = Gaussians(
                rows.means[:, [n]], rows.factors[:, [n]], rows.noise[:, [n]], rows.features[[n]]
            )
            factors = self.factors(one).astype(float)
            variance = np.vecdot(factors, factors) + 1e-300
            lost = 1 - np.sqrt(one.noise / (one.noise + variance))  # Potter's square-root update
            direction = factors * np.sqrt(lost / variance)[:, :, None]
            self._learnt = np.concatenate([self._learnt, direction.astype(np.float32)], axis=1)
        if len((cover := self._cover).radii):
            centres = np.r_[cover.centres, rows.features[:, cover.features] * cover.slopes]
            radii = np.r_[cover.radii, np.full(len(rows.features), cover.radii.mean())]
            self._cover = replace(cover, centres=centres, radii=radii)

    def on_its_scale(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A value of each of these targets, or a probability of each of these classes."""
        if not isinstance(target := self.model.target, Numbers):
            return logit(values.clip(1e-9, 1 - 1e-9))
        latent = [target.families[k].latent(value) for k, value in zip(places, values, strict=True)]
        standard = (np.array(latent) - target.scale.centre[places]) / target.scale.spread[places]
        return standard.clip(-1e3, 1e3)

    def _joint(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, (K, N), and their factors."""
        members, shares = self.model.members, self._shares
        means, own = zip(*(_linearised(member, features) for member in members), strict=True)
        mean = np.tensordot(shares, means, 1)
        apart = (np.array(means) - mean / shares.sum()).astype(np.float32)
        parts = [
            np.concatenate([each, away[:, None]], axis=1)
            for each, away in zip(own, apart, strict=True)
        ]
        parts = [part * float(share) ** 0.5 for part, share in zip(parts, shares, strict=True)]
        return mean, np.concatenate(parts, axis=1).mT


def _linearised(member: Member, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its moderated outputs, (K, N), and their factors, (K, weights, N)."""
    layout, likelihood = member.network.layout, member.network.likelihood
    forward = Forward(layout, layout.matrices(member.w), member.inputs(features))
    factors = member.posterior.whitened(forward)
    factors = np.broadcast_to(factors, (*factors.shape[:2], len(features)))
    if likelihood.has_noise:
        return forward.a[-1], factors.astype(np.float32)
    return member.outputs(features).T, factors.astype(np.float32)
