"""How much each of the user's columns moves a committee's prediction."""

from functools import partial

import numpy as np

from hessnet import tuning
from hessnet.data.encoding import Encoder
from hessnet.model.committee import Committee
from hessnet.targets.base import Target


def effects(
    members: Committee, target: Target, encoder: Encoder, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, (D, K): its own effect, and what is left of that beside its relatives.

    The own effect is the root mean square change over √2 when the column is taken from another
    row: in the target's `effect_unit`. Related columns can have
    large effects that cancel. So the effect counts only as far as it shows when the relatives move
    along, or when only that part of the column moves which they do not explain.
    """
    columns, rng = len(encoder.categories), np.random.default_rng(0)
    count = int(np.clip(tuning.RELEVANCE_CELLS // columns, *tuning.RELEVANCE_ROWS))
    sample = features[np.resize(rng.permutation(len(features)), count)]
    change, effect_of = sample[rng.permutation(count)] - sample, _Effect(members, target, sample)
    parts = [encoder.column == d for d in range(columns)]
    own = np.array([effect_of(change[:, part], part) for part in parts])
    shown = own.copy()
    if features.shape[1] <= min(tuning.MOST_RELATED, len(features) // 3):
        rows = features[:: 1 + len(features) // 5000]
        covariance = rows.T @ rows / len(rows) + 1e-6 * np.eye(features.shape[1])
        for d in np.flatnonzero(own.any(1)):
            part, rest = parts[d], ~parts[d]
            unexplained = change[:, part] - change[:, rest] @ _regression(covariance, rest)[:, part]
            if (unexplained**2).sum() < tuning.RELATED * (change[:, part] ** 2).sum():
                along = effect_of(change[:, part] @ _regression(covariance, part), part | rest)
                shown[d] = np.minimum(own[d], np.maximum(along, effect_of(unexplained, part)))
    return own, shown


def _regression(covariance: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The coefficients that predict all features from the `given` ones."""
    return np.linalg.solve(covariance[np.ix_(given, given)], covariance[given])


class _Effect:
    """The effect of changing some features of a sample. Each row keeps its own moderation."""

    def __init__(self, members: Committee, target: Target, sample: np.ndarray) -> None:
        self.target, self.parts = target, []
        for member in members:
            network, inputs = member.network.with_settings(output="linear"), member.inputs(sample)
            weight = member.share * member.posterior.moderation(inputs)
            projection = np.eye(sample.shape[1]) if member.projection is None else member.projection
            predict = partial(network.predict, member.w)
            self.parts.append((predict, inputs, projection, weight, predict(inputs)))
        self.usual = sum(weight * usual for *_, weight, usual in self.parts)

    def __call__(self, change: np.ndarray, features: np.ndarray) -> np.ndarray:
        shift = np.zeros(np.shape(self.usual))
        for predict, inputs, projection, weight, usual in self.parts:
            if (used := projection[features]).any():
                shift += weight * (predict(inputs + change @ used) - usual)
        sizes = self.target.effect(self.target.change(np.asarray(self.usual), shift))
        return np.sqrt((sizes**2).mean(0) / 2)
