"""From a user's columns to standardised features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hessnet.estimators.warps import choose_warp, warped

MOST_CATEGORIES = 200
"""A column's commonest categories get a feature each; the others share none."""

_WARP_ROWS = 5000
_FARTHEST = 1e6  # standard deviations; beyond it a new value could overflow the error bar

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
        shares = present * (weights / weights.max())[:, None]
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

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)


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
    def fit(cls, coded: np.ndarray, categories: list[Any], weights: np.ndarray) -> "Encoder":
        scale = Scale.of(coded, weights)
        step = 1 + len(coded) // _WARP_ROWS
        features = []
        for d, (values, labels) in enumerate(zip(coded.T, categories, strict=True)):
            missing = np.isnan(values)
            if labels is not None:
                features += [
                    (d, CATEGORY, code, 0.0) for code in _marked_categories(values, weights)
                ]
            elif scale.spread[d] > 0:
                features.append((d, NUMBER, 0.0, 0.0))
                present = values[~missing]
                # With the extremes, since one wild value is reason enough for a warp.
                sample = np.r_[present[::step], [present.min(), present.max()] * (step > 1)]
                if warp := choose_warp((sample - scale.centre[d]) / scale.spread[d]):
                    features.append((d, WARPED, *warp))
            if missing.any() and not missing.all():
                features.append((d, MISSING, 0.0, 0.0))
        table = np.array(features or [(0, NUMBER, 0, 0)], dtype=float)
        column, kind, parameters = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:]
        made = Scale.of(_features(coded, scale, column, kind, parameters), weights)
        # A rare mark would be huge in standard deviations, and cheap to overfit.
        spread = np.where(kind >= MISSING, 0.5, made.spread)
        ranges = np.nan_to_num([np.fmin.reduce(coded), np.fmax.reduce(coded)])
        return cls(categories, column, kind, parameters, scale, Scale(made.centre, spread), *ranges)

    def features(self, coded: np.ndarray) -> np.ndarray:
        made = _features(coded, self.columns_scale, self.column, self.kind, self.parameters)
        features = self.features_scale.standard(made)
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


def _features(
    coded: np.ndarray, scale: Scale, column: np.ndarray, kind: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore"):
        features = scale.standard(coded).clip(-_FARTHEST, _FARTHEST).take(column, axis=1)
    if (bent := kind == WARPED).any():
        features[:, bent] = warped(features[:, bent], *parameters[bent].T)
    if (marks := kind == MISSING).any():
        features[:, marks] = np.isnan(coded[:, column[marks]])
    if (marks := kind == CATEGORY).any():
        codes = coded[:, column[marks]]
        features[:, marks] = np.where(codes >= 0, codes == parameters[marks, 0], np.nan)
    return features


def _marked_categories(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    present = codes >= 0
    counts = np.bincount(codes[present].astype(int), weights[present])
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]
    return np.sort(commonest[len(commonest) <= 2 :])  # of two, one says it all


def as_text(labels: Any) -> list[str]:
    """Categories are matched by their text, in which 1, 1.0 and "1" are the same."""
    return [
        str(int(label)) if isinstance(label, float | np.floating) and label % 1 == 0 else str(label)
        for label in labels
    ]


def category_codes(column: pd.Series, categories: list[str]) -> np.ndarray:
    """Each value's place in `categories`: NaN if it is missing, and −1 if it is not there."""
    codes, found = pd.factorize(column)
    return np.r_[pd.Index(categories).get_indexer(as_text(found)), np.nan][codes]
