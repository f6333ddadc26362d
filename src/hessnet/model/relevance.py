"""How much each of the user's columns moves a committee's prediction."""

from functools import partial

import numpy as np

from hessnet import tuning
from hessnet.bayes.process import Sines
from hessnet.data.encoding import Encoder
from hessnet.model.committee import Committee
from hessnet.targets.base import Target


def effects(
    members: Committee, target: Target, encoder: Encoder, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, (D, K): its own effect on the outputs, and its effect beside its relatives.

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
    found = [effect_of(change[:, part], part) for part in parts]
    own, on_outputs = map(np.array, zip(*found, strict=True))
    shown = own.copy()
    if features.shape[1] <= min(tuning.MOST_RELATED, len(features) // 3):
        rows = features[:: 1 + len(features) // 5000]
        covariance = rows.T @ rows / len(rows) + 1e-6 * np.eye(features.shape[1])
        for d in np.flatnonzero(own.any(1)):
            part, rest = parts[d], ~parts[d]
            unexplained = change[:, part] - change[:, rest] @ _regression(covariance, rest)[:, part]
            if (unexplained**2).sum() < tuning.RELATED * (change[:, part] ** 2).sum():
                along = effect_of(change[:, part] @ _regression(covariance, part), part | rest)[0]
                shown[d] = np.minimum(own[d], np.maximum(along, effect_of(unexplained, part)[0]))
    return on_outputs, shown


def _regression(covariance: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The coefficients that predict all features from the `given` ones."""
    return np.linalg.solve(covariance[np.ix_(given, given)], covariance[given])


class _Effect:
    """The effect of changing some features of a sample. Each row keeps its own moderation."""

    def __init__(self, members: Committee, target: Target, sample: np.ndarray) -> None:
        self.target, self.sample, self.parts = target, sample, []
        for member in members:
            network, inputs = member.network.with_settings(output="linear"), member.inputs(sample)
            weight = member.share * member.posterior.moderation(inputs)
            predict, usual = partial(network.predict, member.w), network.predict(member.w, inputs)
            matrix = np.eye(sample.shape[1]) if member.projection is None else member.projection
            if isinstance(matrix, Sines):  # a change adds to the angles
                inputs, matrix = sample @ matrix.matrix + matrix.phases, matrix.matrix
                predict = partial(lambda linear, angles: linear(np.sin(angles)), predict)
            self.parts.append((predict, inputs, matrix, weight, usual))
        self.usual = sum(weight * usual for *_, weight, usual in self.parts)
        self.expected = target.expected(sample, self.usual)

    def __call__(self, change: np.ndarray, features: np.ndarray) -> list[np.ndarray]:
        """On what the model expects, and on the outputs."""
        shift = np.zeros(np.shape(self.usual))
        for predict, inputs, projection, weight, usual in self.parts:
            if (used := projection[features]).any():
                shift += weight * (predict(inputs + change @ used) - usual)
        changed = self.sample.copy()
        changed[:, features] += change
        sizes = self.target.effect(
            self.target.expected(changed, self.usual + shift) - self.expected
        )
        return [np.sqrt((each**2).mean(0) / 2) for each in (sizes, shift)]
