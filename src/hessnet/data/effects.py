"""For a column with too many labels to mark each: every label's effect, shrunk by its count.

The effects come from a simple additive model with a Gaussian prior on them, and networks take them
as inputs. A training row gets those that the other rows give, or it would be told its own target.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.parts import Part, Parts, total
from hessnet.data.scale import Scale

_MARKED = 1e30  # the count of a label that has a feature of its own, so that its effect stays 0


@dataclass(frozen=True)
class LabelEffects:
    """Of one column. `sums` of residuals and `counts` are (labels, outputs)."""

    column: int
    sums: np.ndarray
    counts: np.ndarray
    ratios: np.ndarray
    """For each output, the noise's variance over that of the effects."""

    def features(self, coded: Array) -> Array:
        """(N, outputs + 1): the effects, and how much of their prior's width is left."""
        table, codes = _shrunk(self.sums, self.counts, self.ratios), coded[:, self.column, None]
        if type(coded) is not np.ndarray:  # a traced row cannot be an index
            return (codes == np.arange(len(table))) @ table
        return table[self._places(coded)] * (codes >= 0)

    def without(self, rows: Part, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The `features` had each row been left out, along with the others of its group."""
        places, known = self._places(rows.coded), rows.coded[:, self.column, None] >= 0
        own = np.c_[weights * residuals, weights]
        if rows.groups is not None:
            own = pd.DataFrame(own).groupby([places, rows.groups]).transform("sum").to_numpy()
        sums, counts = np.split(own, 2, axis=1)
        counts = np.maximum(self.counts[places] - counts, 0)
        return known * _shrunk((self.sums[places] - sums) * (counts > 0), counts, self.ratios)

    def tallies(self, coded: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By label and output: the weight, and the sums of the residuals and their squares."""
        places, weights = self._places(coded), weights * (coded[:, self.column, None] >= 0)
        each = [(weights * residuals**power).T for power in range(3)]
        sums = [[np.bincount(places, own, len(self.sums)) for own in part] for part in each]
        return np.swapaxes(sums, 1, 2)

    def fitted(self, tallies: np.ndarray) -> LabelEffects:
        """With the ratios that MacKay's updates give."""
        free, ratios = self.counts < _MARKED, self.ratios
        counts, sums, squares = tallies * free
        for _ in range(tuning.EFFECT_UPDATES):
            effects, settled = sums / (counts + ratios), (counts / (counts + ratios)).sum(0)
            left = (squares - effects * (2 * sums - effects * counts)).sum(0)
            noise = np.maximum(left, 1e-12) / np.maximum(counts.sum(0) - settled, 1e-12)
            ratios = (noise * settled / ((effects**2).sum(0) + 1e-300)).clip(*tuning.EFFECT_RATIOS)
        return LabelEffects(self.column, sums, np.where(free, counts, _MARKED), ratios)

    def _places(self, coded: np.ndarray) -> np.ndarray:
        return np.fmax(coded[:, self.column], 0).astype(int)


@dataclass(frozen=True)
class Effects:
    """`others`, wherever a method takes it, are the rows' features of all other kinds."""

    labels: list[LabelEffects]
    scale: Scale
    """Beyond its spread a number counts less and less, so that a slip does little harm."""
    coefficients: np.ndarray
    """Of the additive model's other terms."""

    @classmethod
    def fit(cls, parts: Parts, others: Any, marked: dict[int, np.ndarray], scale: Scale) -> Effects:
        """By backfitting. Here `others` is a function of the coded rows.

        `marked` is true for each label of a column that has a feature of its own.
        """
        zeros = np.zeros(len(scale.centre))
        labels = [
            LabelEffects(d, np.outer(own, zeros), np.outer(own, zeros + _MARKED), zeros + 1)
            for d, own in marked.items()
        ]
        found = cls(labels, scale, np.zeros(0))
        for _ in range(tuning.EFFECT_ROUNDS):
            grams, pulls = map(
                total, zip(*parts.each(partial(found.normal_equations, others)), strict=True)
            )
            ridge = tuning.EFFECT_RIDGE * np.eye(len(grams))
            found = replace(found, coefficients=np.linalg.solve(grams + ridge, pulls))
            for n, own in enumerate(found.labels):
                new = own.fitted(total(parts.each(partial(found.tallies, others, n))))
                found = replace(found, labels=[*found.labels[:n], new, *found.labels[n + 1 :]])
        return found

    def features(self, coded: Array, others: Array, rows: Part | None) -> Array:
        """`rows` are the same rows with their targets, if they are training rows."""
        if rows is None:
            return np.concatenate([own.features(coded) for own in self.labels], axis=1)
        residuals, weights = self._residuals(rows, _terms(others))
        each = [
            own.without(rows, residuals + own.features(coded)[:, :-1], weights)
            for own in self.labels
        ]
        return np.concatenate(each, axis=1)

    def _residuals(self, rows: Part, terms: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """And their weights. A class is taken as a 1 among 0s."""
        values, count = rows.values, len(self.scale.centre)
        values = values[:, :count] if values.ndim == 2 else values[:, None] == np.arange(count)
        with np.errstate(over="ignore"):
            targets = np.arcsinh(self.scale.standard(values).clip(-1e3, 1e3))
        targets = np.nan_to_num(targets) - (0 if terms is None else terms @ self.coefficients)
        effects = sum(own.features(rows.coded)[:, :-1] for own in self.labels)
        weights = rows.weights * ~np.isnan(values)
        return (targets - effects) * (weights > 0), weights

    def normal_equations(self, others: Any, rows: Part) -> tuple[np.ndarray, np.ndarray]:
        terms, (residuals, weights) = _terms(others(rows.coded)), self._residuals(rows, None)
        weighed = terms.T * weights.max(1)
        return weighed @ terms, weighed @ residuals

    def tallies(self, others: Any, n: int, rows: Part) -> np.ndarray:
        residuals, weights = self._residuals(rows, _terms(others(rows.coded)))
        own = self.labels[n]
        return own.tallies(rows.coded, residuals + own.features(rows.coded)[:, :-1], weights)


def robust_scale(classes: int, sample: Part) -> Scale:
    """For `Effects`, of as many outputs as it takes. Of two classes, one says it all."""
    if classes:
        ones = np.ones(min(classes - (classes == 2), tuning.MOST_EFFECTS))
        return Scale(0 * ones, ones)
    values = pd.DataFrame(sample.values[:, : tuning.MOST_EFFECTS])
    centre = values.median().fillna(0)
    distances = (values - centre).abs()
    spread = tuning.EFFECT_WIDTH * distances[distances > 0].median().fillna(1)
    return Scale(centre.to_numpy(), spread.to_numpy())


def _terms(features: np.ndarray) -> np.ndarray:
    """A constant, the features, and for a few of them some bends."""
    features = features[:, : tuning.EFFECT_TERMS].clip(-5, 5)
    bends = np.abs(features[:, : tuning.EFFECT_TERMS // 10, None] - np.array([-1, -0.3, 0.3, 1]))
    return np.c_[np.ones(len(features)), features, bends.reshape(len(features), -1)]


def _shrunk(sums: np.ndarray, counts: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    return np.c_[sums / (counts + ratios), np.sqrt(ratios / (counts + ratios)).mean(1)]
