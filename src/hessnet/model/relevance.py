"""How much each of the user's columns moves a committee's prediction."""

from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.data.encoding import Encoder
from hessnet.model.committee import Committee, Member
from hessnet.network.activations import ACTIVATIONS
from hessnet.network.projection import FixedLayer, Projection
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
    order = np.argsort(encoder.column, kind="stable")
    parts = np.split(order, np.searchsorted(encoder.column[order], range(1, columns)))
    found = [effect_of(change[:, part], part) for part in parts]
    own, on_outputs = map(np.array, zip(*found, strict=True))
    shown = own.copy()
    if features.shape[1] <= min(tuning.MOST_RELATED, len(features) // 3):
        rows = features[:: 1 + len(features) // 5000]
        covariance = rows.T @ rows / len(rows) + 1e-6 * np.eye(features.shape[1])
        for d in np.flatnonzero(own.any(1)):
            part, rest = parts[d], np.flatnonzero(encoder.column != d)
            unexplained = change[:, part] - change[:, rest] @ _regression(covariance, rest)[:, part]
            if (unexplained**2).sum() < tuning.RELATED * (change[:, part] ** 2).sum():
                together = change[:, part] @ _regression(covariance, part)
                along = effect_of(together, np.sort(order))[0]
                shown[d] = np.minimum(own[d], np.maximum(along, effect_of(unexplained, part)[0]))
    return on_outputs, shown


def _regression(covariance: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The coefficients that predict all features from the `given` ones."""
    return np.linalg.solve(covariance[np.ix_(given, given)], covariance[given])


class _Effect:
    """The effect of changing some features of a sample. Each row keeps its own moderation."""

    def __init__(self, members: Committee, target: Target, sample: np.ndarray) -> None:
        self.target, self.sample, self.changed = target, sample, sample.copy()
        self.members = [_Changing(member, sample) for member in members]
        self.used = np.any([member.used for member in self.members], axis=0)
        self.usual = sum(member.weight * member.usual for member in self.members)
        self.expected = target.expected(sample, self.usual)

    def __call__(self, change: np.ndarray, features: np.ndarray) -> list[np.ndarray]:
        """On what the model expects, and on the outputs."""
        shift, expected = np.zeros(np.shape(self.usual)), self.expected
        if self.used[features].any():
            self.changed[:, features] += change
            shift += sum(member.shift(self.changed, features) for member in self.members)
            expected = self.target.expected(self.changed, self.usual + shift)
            self.changed[:, features] = self.sample[:, features]
        sizes = self.target.effect(expected - self.expected)
        return [np.sqrt((each**2).mean(0) / 2) for each in (sizes, shift)]


class _Changing:
    """One member on a sample. Changing a few features costs their part of the first product."""

    def __init__(self, member: Member, sample: np.ndarray) -> None:
        projection, self.w = member.projection, member.w
        self.network = member.network.with_settings(output="linear")
        self.used = projection.used(sample.shape[1])
        self.picks = np.arange(sample.shape[1]) if projection.picks is None else projection.picks
        self.units = [layer for layer in projection.layers if layer.weights.ndim == 1]
        self.layers = projection.layers[len(self.units) :]
        self.z = Projection(self.picks, tuple(self.units))(sample)
        self.a = self.layers[0].a(self.z) if self.layers else self.z
        self.weight = member.share * member.posterior.moderation(inputs := member.inputs(sample))
        self.usual = self.network.predict(self.w, inputs)

    def shift(self, changed: np.ndarray, features: np.ndarray) -> Any:
        if not self.used[features].any():
            return 0.0
        own = np.flatnonzero(np.isin(self.picks, features))
        units = tuple(FixedLayer(w[own], b[own], name) for w, b, name in self.units)
        z = Projection(self.picks[own], units)(changed)
        if self.layers:
            (weights, _, name), *later = self.layers
            a = self.a + (z - self.z[:, own]) @ weights[own]
            inputs = Projection(None, tuple(later))(ACTIVATIONS[name].value(a))
        else:
            inputs = self.z.copy()
            inputs[:, own] = z
        return self.weight * (self.network.predict(self.w, inputs) - self.usual)
