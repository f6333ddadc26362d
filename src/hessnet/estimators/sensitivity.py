"""How a committee's prediction depends on the user's columns."""

from functools import partial

import numpy as np

from hessnet.estimators.committee import Committee, log_probabilities
from hessnet.estimators.encoding import NUMBER, WARPED, Encoder

_MOST_RELATED = 150  # features among which relatives are looked for
_RELATED = 0.3  # of a column's variance that the others leave unexplained
_RELEVANCE_ROWS = 400
_RELEVANCE_CELLS = 40_000  # rows × columns; a wide table is judged on fewer rows


def by_features(members: Committee, features: np.ndarray) -> np.ndarray:
    """The derivatives of the mean, or of the logits, by the features: (N, K, features)."""
    total = np.zeros((len(features), members[0].network.sizes[-1], features.shape[1]))
    for member in members:
        inputs = member.inputs(features)
        if member.network.output == "linear":
            own = member.network.jacobian(member.w, inputs)
        else:
            own = member.posterior.moderated_jacobian(inputs)
        total += member.share * (own if member.projection is None else own @ member.projection.T)
    return total


def by_columns(encoder: Encoder, coded: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """From `slopes` by the features to (N, K, columns). A category or a gap has no slope."""
    result = np.zeros((*slopes.shape[:2], coded.shape[1]))
    spread = encoder.columns_scale.spread
    for kind in (NUMBER, WARPED):
        own = np.flatnonzero((encoder.kind == kind) & (spread[encoder.column] > 0))
        columns = encoder.column[own]
        standard = encoder.columns_scale.standard(coded)[:, columns]
        factor = ~np.isnan(standard) / encoder.features_scale.spread[own] / spread[columns]
        if kind == WARPED:
            centre, width = encoder.parameters[own].T
            factor /= np.hypot(np.nan_to_num(standard) - centre, width)
        result[:, :, columns] += slopes[:, :, own] * factor[:, None]
    return result


def effects(
    members: Committee, encoder: Encoder, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column, (D, K): its own effect, and what is left of that beside its relatives.

    The own effect is the root mean square change over √2 when the column is taken from another
    row: in standard deviations of each target, or once, in probability. Related columns can have
    large effects that cancel. So the effect counts only as far as it shows when the relatives move
    along, or when only that part of the column moves which they do not explain.
    """
    columns, rng = len(encoder.categories), np.random.default_rng(0)
    count = int(np.clip(_RELEVANCE_CELLS // columns, 100, _RELEVANCE_ROWS))
    sample = features[np.resize(rng.permutation(len(features)), count)]
    change, effect_of = sample[rng.permutation(count)] - sample, _Effect(members, sample)
    parts = [encoder.column == d for d in range(columns)]
    own = np.array([effect_of(change[:, part], part) for part in parts])
    shown = own.copy()
    if features.shape[1] <= min(_MOST_RELATED, len(features) // 3):
        rows = features[:: 1 + len(features) // 5000]
        covariance = rows.T @ rows / len(rows) + 1e-6 * np.eye(features.shape[1])
        for d in np.flatnonzero(own.any(1)):
            part, rest = parts[d], ~parts[d]
            unexplained = change[:, part] - change[:, rest] @ _regression(covariance, rest)[:, part]
            if (unexplained**2).sum() < _RELATED * (change[:, part] ** 2).sum():
                along = effect_of(change[:, part] @ _regression(covariance, part), part | rest)
                shown[d] = np.minimum(own[d], np.maximum(along, effect_of(unexplained, part)))
    return own, shown


def _regression(covariance: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The coefficients that predict all features from the `given` ones."""
    return np.linalg.solve(covariance[np.ix_(given, given)], covariance[given])


class _Effect:
    """Of changing some features of a sample. A class's moderation stays that of the row itself."""

    def __init__(self, members: Committee, sample: np.ndarray) -> None:
        self.numbers = members[0].network.output == "linear"
        self.parts = []
        for member in members:
            network, inputs = member.network.with_settings(output="linear"), member.inputs(sample)
            weight = member.share * (1 if self.numbers else member.posterior.moderation(inputs))
            projection = np.eye(sample.shape[1]) if member.projection is None else member.projection
            predict = partial(network.predict, member.w)
            self.parts.append((predict, inputs, projection, weight, predict(inputs)))
        self.usual = sum(weight * usual for *_, weight, usual in self.parts)

    def __call__(self, change: np.ndarray, features: np.ndarray) -> np.ndarray:
        shift = np.zeros(np.shape(self.usual))
        for predict, inputs, projection, weight, usual in self.parts:
            if (used := projection[features]).any():
                shift += weight * (predict(inputs + change @ used) - usual)
        if not self.numbers:
            after, before = np.exp(log_probabilities(np.array([self.usual + shift, self.usual])))
            shift = np.abs(after - before).sum(1, keepdims=True) / 2
        return np.sqrt((shift**2).mean(0) / 2)
