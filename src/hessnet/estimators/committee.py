"""The fitted networks, and their joint prediction."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.network import Network
from hessnet.estimators.problem import project
from hessnet.network.passes import compiling_once

PRUNED = "pruned"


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


def mean_of(members: list[Member], features: np.ndarray) -> np.ndarray:
    with compiling_once(len(features)):
        return np.asarray(
            sum(m.share * m.network.predict(m.w, m.inputs(features)) for m in members)
        )


def moments_of(members: list[Member], features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mixture's mean, and its variance: the members' own plus their disagreement."""
    total = mean = spread = 0.0
    for member in members:
        own_mean, own_variance = member.posterior.predict(member.inputs(features))
        total += member.share
        step = own_mean - mean
        mean = mean + step * (member.share / total)
        spread = spread + member.share * (own_variance + step * (own_mean - mean))
    return np.asarray(mean), np.asarray(spread) / total


def logits_of(members: list[Member], features: np.ndarray) -> np.ndarray:
    return np.asarray(
        sum(m.share * m.posterior.moderated_logits(m.inputs(features)) for m in members)
    )


def class_logits(logits: np.ndarray) -> np.ndarray:
    """One per class, along the last axis. A lone logit is the second class's over the first."""
    return np.concatenate([0 * logits, logits], -1) if logits.shape[-1] == 1 else logits


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    return log_softmax(class_logits(logits), axis=-1)
