"""How a committee's prediction depends on the user's columns."""

import numpy as np

from hessnet.estimators.committee import Member, log_probabilities
from hessnet.estimators.encoding import NUMBER, WARPED, Encoder

_RELEVANCE_ROWS = 400
_RELEVANCE_CELLS = 40_000  # rows × columns; a wide table is judged on fewer rows


def by_features(members: list[Member], features: np.ndarray) -> np.ndarray:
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


def effects(members: list[Member], encoder: Encoder, features: np.ndarray) -> np.ndarray:
    """How much the prediction changes when one column is taken from another row: (D, K).

    It is the root mean square change over √2, in standard deviations of each target; for classes,
    once, in probability. For a sum of separate effects it is the spread of the column's own.
    """
    columns, rng = len(encoder.categories), np.random.default_rng(0)
    count = int(np.clip(_RELEVANCE_CELLS // columns, 100, _RELEVANCE_ROWS))
    sample = features[np.resize(rng.permutation(len(features)), count)]
    change = sample[rng.permutation(count)] - sample
    shifts = np.zeros((columns + 1, count, members[0].network.sizes[-1]))  # the last is unchanged
    for member in members:
        inputs = member.inputs(sample)
        projection = np.eye(features.shape[1]) if member.projection is None else member.projection
        logits = member.network.with_settings(output="linear")
        weight = member.share
        if member.network.output != "linear":
            weight = weight * member.posterior.moderation(inputs)
        usual = logits.predict(member.w, inputs)
        shifts += weight * usual
        for d in np.unique(encoder.column[projection.any(1)]):
            own = encoder.column == d
            moved = logits.predict(member.w, inputs + change[:, own] @ projection[own])
            shifts[d] += weight * (moved - usual)
    if members[0].network.output == "linear":
        return np.sqrt(((shifts[:-1] - shifts[-1]) ** 2).mean(1) / 2)
    probabilities = np.exp(log_probabilities(shifts))
    moved_mass = np.abs(probabilities[:-1] - probabilities[-1]).sum(2) / 2
    return np.sqrt((moved_mass**2).mean(1, keepdims=True) / 2)
