"""From a user's columns to standardised features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hessnet.arrays.parts import Part, Parts, lots, rows_of, total
from hessnet.estimators.reading import label_key
from hessnet.estimators.warps import choose_warp, warped

MOST_CATEGORIES = 200
"""A column's commonest categories get a feature each; the others share none."""

_WARP_ROWS = 5000
FARTHEST = 1e6  # standard deviations; beyond it a new value could overflow the error bar

NUMBER, WARPED, MISSING, CATEGORY = range(4)


@dataclass(frozen=True)
class Scale:
    """standard = (value − centre) / spread, for each column."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Scale":
        """Missing values are left out. A constant column gets a spread of 0."""
        present = ~np.isnan(values)
        shares = present * (weights / (weights.max() or 1)).reshape(len(values), -1)
        shares /= np.maximum(shares.sum(0), 1e-300)
        counted = shares > 0
        low = np.where(counted.any(0), values.min(0, where=counted, initial=np.inf), 0)
        high = np.where(counted.any(0), values.max(0, where=counted, initial=-np.inf), 0)
        # In units of the range, so that neither 1e300 nor 1e-300 is lost by squaring.
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        reach[reach <= 2 * np.finfo(float).eps * np.abs(middle)] = 0
        unit = np.divide(
            values - middle, reach, np.zeros(values.shape), where=counted & (reach > 0)
        )
        mean = np.einsum("nd,nd->d", shares, unit)
        unit -= mean
        return cls(
            middle + reach * mean, reach * np.sqrt(np.einsum("nd,nd,nd->d", shares, unit, unit))
        )

    @classmethod
    def merged(cls, parts: Sequence[tuple["Scale", np.ndarray]]) -> "Scale":
        """A part counts as two points, centre ± spread, which have its mean and its variance."""
        if len(parts) == 1:
            return parts[0][0]
        with np.errstate(over="ignore"):
            points = [scale.centre + side * scale.spread for scale, _ in parts for side in (-1, 1)]
        return cls.of(np.nan_to_num(points), np.repeat([mass for _, mass in parts], 2, axis=0))

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self._divisor

    @cached_property
    def _divisor(self) -> np.ndarray:
        return np.where(self.spread > 0, self.spread, np.inf)


@dataclass(frozen=True)
class Encoder:
    """Works on *coded* tables: floats, with a category as its place in `categories`.

    A feature is a column's number, the same through a warp, a mark for its missing values, or
    one of its categories. A missing number or an unseen category encodes as the mean.
    """

    categories: list[list[str] | None]
    """For each column, its categories as text; None for a column of numbers."""
    column: np.ndarray
    """For each feature: its column, its kind, and its category or its warp's centre and width."""
    kind: np.ndarray
    parameters: np.ndarray
    columns_scale: Scale
    features_scale: Scale
    lowest: np.ndarray
    """With `highest`, the range of each column in training."""
    highest: np.ndarray

    @classmethod
    def fit(cls, parts: Parts, categories: list[Any]) -> "Encoder":
        """Three passes over parts with `coded` rows, positive `weights` and their `numbers`."""
        sizes = {d: len(labels) for d, labels in enumerate(categories) if labels is not None}
        tally = _Tally.merged(parts.each(partial(_Tally.of, sizes)))
        sample = parts.mapped(partial(_sample, _WARP_ROWS / tally.rows))
        table, scale = sample.gathered(partial(_feature_table, tally)), tally.scale
        layout = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:]
        unit = Scale(np.zeros(len(table)), np.ones(len(table)))
        unscaled = cls([], *layout, scale, unit, *np.nan_to_num(tally.ranges))
        made = Scale.merged([found for found in parts.each(unscaled._scale_of) if found])
        # A rare mark would be huge in standard deviations, and cheap to overfit.
        features_scale = Scale(made.centre, np.where(unscaled.kind >= MISSING, 0.5, made.spread))
        return replace(unscaled, categories=categories, features_scale=features_scale)

    def features(self, coded: np.ndarray) -> np.ndarray:
        features = self.features_scale.standard(self._unscaled(coded))
        features[np.isnan(features)] = 0
        return features

    def descriptions(self) -> list[str]:
        """How each column is used, in a few words."""
        uses = []
        for d, labels in enumerate(self.categories):
            kinds = self.kind[self.column == d]
            use = "skewed number" if WARPED in kinds else "number"
            if CATEGORY in kinds:
                use = f"{len(labels or ())} categories"
                use += f", the commonest {MOST_CATEGORIES} used" * (
                    len(labels or ()) > MOST_CATEGORIES
                )
            elif labels or self.columns_scale.spread[d] == 0:
                use = "constant" if MISSING in kinds else "constant, so not used"
            uses.append(use + ", some missing" * (MISSING in kinds))
        return uses

    def view(self, *, warp: bool) -> np.ndarray:
        """The features for one network: of a number and its warped form, only one."""
        if not warp:
            return np.flatnonzero(self.kind != WARPED)
        return np.flatnonzero(np.r_[self.kind[1:] != WARPED, True])

    def groups(self) -> np.ndarray:
        """The same number for features that stand or fall together: one column's categories."""
        own = len(self.categories) + np.arange(len(self.kind))
        return np.where(self.kind == CATEGORY, self.column, own)

    def _unscaled(self, coded: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            standard = np.maximum(self.columns_scale.standard(coded), -FARTHEST)
        features = np.minimum(standard, FARTHEST, out=standard).take(self.column, axis=1)
        for kind, places, columns, parameters in self._derived:
            if kind == WARPED:
                features[:, places] = warped(features[:, places], *parameters)
            elif kind == MISSING:
                features[:, places] = np.isnan(coded[:, columns])
            else:
                codes = coded[:, columns]
                features[:, places] = np.where(codes >= 0, codes == parameters[0], np.nan)
        return features

    @cached_property
    def _derived(self) -> list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        each = {kind: np.flatnonzero(self.kind == kind) for kind in (WARPED, MISSING, CATEGORY)}
        return [(k, p, self.column[p], self.parameters[p].T) for k, p in each.items() if len(p)]

    def _scale_of(self, part: Part) -> tuple[Scale, np.ndarray] | None:
        return _weighed(self._unscaled(part.coded), part.weights)


class _Tally(NamedTuple):
    """What one pass tells of each column."""

    rows: int
    missing: np.ndarray
    ranges: np.ndarray
    counts: dict[int, np.ndarray]
    scale: Any

    @classmethod
    def of(cls, sizes: dict[int, int], part: Part) -> "_Tally":
        coded, counts = part.coded, {}
        for d, size in sizes.items():
            present = coded[:, d] >= 0
            counts[d] = np.bincount(coded[present, d].astype(int), part.weights[present], size)
        ranges = np.array([end.reduce(coded, initial=np.nan) for end in (np.fmin, np.fmax)])
        return cls(
            len(coded), np.isnan(coded).sum(0), ranges, counts, _weighed(coded, part.weights)
        )

    @classmethod
    def merged(cls, parts: list["_Tally"]) -> "_Tally":
        rows, missing, ranges, counts, scales = zip(*parts, strict=True)
        lows, highs = np.swapaxes(ranges, 0, 1)
        ends = np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)])
        return cls(
            sum(rows), total(missing), ends, total(counts), Scale.merged([*filter(None, scales)])
        )


def most_features(categories: list[Any]) -> int:
    return sum(min(len(labels), MOST_CATEGORIES) + 1 if labels else 3 for labels in categories)


def _weighed(values: np.ndarray, weights: np.ndarray) -> tuple[Scale, np.ndarray] | None:
    return (Scale.of(values, weights), weights @ ~np.isnan(values)) if len(values) else None


def _sample(fraction: float, part: Part) -> Part:
    return part if fraction >= 1 else rows_of(part, lots(part.numbers, 0) < fraction)


def _feature_table(tally: _Tally, sample: Part) -> np.ndarray:
    """A row for each feature: its column, its kind and its two parameters."""
    features, scale = [], tally.scale
    for d, column in enumerate(sample.coded.T):
        if d in tally.counts:
            features += [(d, CATEGORY, code, 0.0) for code in _commonest(tally.counts[d])]
        elif scale.spread[d] > 0:
            features.append((d, NUMBER, 0.0, 0.0))
            values = column[~np.isnan(column)]
            if len(column) < tally.rows:  # one wild value is reason enough for a warp
                values = np.r_[values, tally.ranges[:, d]]
            if warp := choose_warp((values - scale.centre[d]) / scale.spread[d]):
                features.append((d, WARPED, *warp))
        if 0 < tally.missing[d] < tally.rows:
            features.append((d, MISSING, 0.0, 0.0))
    return np.array(features or [(0, NUMBER, 0, 0)], dtype=float)


def _commonest(counts: np.ndarray) -> np.ndarray:
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
    return np.sort(commonest[len(commonest) <= 2 :])  # of two, one says it all


def as_text(labels: Any) -> list[str]:
    """Categories are matched by their text, in which 1, 1.0 and "1" are the same."""
    return [
        str(int(label)) if isinstance(label, float | np.floating) and label % 1 == 0 else str(label)
        for label in labels
    ]


def category_codes(
    column: pd.Series, categories: list[str], missing: Sequence[str] = ()
) -> np.ndarray:
    """Each value's place in `categories`: NaN if it is missing, and −1 if it is not there.

    A label that is not there as it stands may be there with other padding or in another case.
    """
    codes, found = pd.factorize(column)
    texts = as_text(found)
    places = pd.Index(categories, dtype=object).get_indexer(texts).astype(float)
    if (unknown := np.flatnonzero(places < 0)).size:
        by_key: dict[str, float] = {label_key(label): p for p, label in enumerate(categories)}
        by_key |= dict.fromkeys(map(label_key, missing), np.nan)
        places[unknown] = [by_key.get(label_key(texts[n]), -1) for n in unknown]
    return np.r_[places, np.nan][codes]
