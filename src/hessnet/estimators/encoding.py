"""From a user's columns to standardised features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hessnet.estimators.reading import label_key
from hessnet.estimators.warps import choose_warp, warped

MOST_CATEGORIES = 200
"""A column's commonest categories get a feature each; the others share none."""

_WARP_ROWS = 5000
_BLOCK_CELLS = 1_000_000
FARTHEST = 1e6  # standard deviations; beyond it a new value could overflow the error bar

NUMBER, WARPED, MISSING, CATEGORY = range(4)

Blocks: TypeAlias = Iterable[tuple[np.ndarray, np.ndarray]]
"""Coded rows and their positive weights. Each `iter` starts again from the first block."""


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
    def of_blocks(cls, blocks: Blocks) -> "Scale":
        """A block counts as two points, centre ± spread, which have its mean and its variance."""
        parts = [
            (cls.of(values, weights), weights @ ~np.isnan(values)) for values, weights in blocks
        ]
        if len(parts) == 1:
            return parts[0][0]
        with np.errstate(over="ignore"):
            points = [scale.centre + side * scale.spread for scale, _ in parts for side in (-1, 1)]
        return cls.of(np.nan_to_num(points), np.repeat([mass for _, mass in parts], 2, axis=0))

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
        rows = max(1000, _BLOCK_CELLS // coded.shape[1])
        blocks = [(coded[n : n + rows], weights[n : n + rows]) for n in range(0, len(coded), rows)]
        return cls.of_blocks(blocks, categories)

    @classmethod
    def of_blocks(cls, blocks: Blocks, categories: list[Any]) -> "Encoder":
        """Three passes over the blocks, holding one at a time. Their sizes do not matter."""
        tally = _Tally(blocks, categories)
        scale, sample = tally.scale, _every(1 + tally.rows // _WARP_ROWS, blocks)
        features = []
        for d, labels in enumerate(categories):
            if labels is not None:
                features += [(d, CATEGORY, code, 0.0) for code in _commonest(tally.counts[d])]
            elif scale.spread[d] > 0:
                features.append((d, NUMBER, 0.0, 0.0))
                values = sample[~np.isnan(sample[:, d]), d]
                if len(sample) < tally.rows:  # one wild value is reason enough for a warp
                    values = np.r_[values, tally.ranges[:, d]]
                if warp := choose_warp((values - scale.centre[d]) / scale.spread[d]):
                    features.append((d, WARPED, *warp))
            if 0 < tally.missing[d] < tally.rows:
                features.append((d, MISSING, 0.0, 0.0))
        table = np.array(features or [(0, NUMBER, 0, 0)], dtype=float)
        column, kind, parameters = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:]
        made = Scale.of_blocks(
            (_features(coded, scale, column, kind, parameters), weights)
            for coded, weights in blocks
        )
        # A rare mark would be huge in standard deviations, and cheap to overfit.
        features_scale = Scale(made.centre, np.where(kind >= MISSING, 0.5, made.spread))
        lowest, highest = np.nan_to_num(tally.ranges)
        return cls(categories, column, kind, parameters, scale, features_scale, lowest, highest)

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
        features = scale.standard(coded).clip(-FARTHEST, FARTHEST).take(column, axis=1)
    if (bent := kind == WARPED).any():
        features[:, bent] = warped(features[:, bent], *parameters[bent].T)
    if (marks := kind == MISSING).any():
        features[:, marks] = np.isnan(coded[:, column[marks]])
    if (marks := kind == CATEGORY).any():
        codes = coded[:, column[marks]]
        features[:, marks] = np.where(codes >= 0, codes == parameters[marks, 0], np.nan)
    return features


class _Tally:
    """What one pass over the blocks tells of each column."""

    def __init__(self, blocks: Blocks, categories: list[Any]) -> None:
        self.rows, self.missing = 0, np.zeros(len(categories), int)
        self.ranges = np.full((2, len(categories)), np.nan)
        self.counts = {d: np.zeros(len(c)) for d, c in enumerate(categories) if c is not None}
        self.scale = Scale.of_blocks(self._add(*block) for block in blocks)

    def _add(self, coded: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.rows += len(coded)
        self.missing += np.isnan(coded).sum(0)
        self.ranges[0] = np.fmin(self.ranges[0], np.fmin.reduce(coded))
        self.ranges[1] = np.fmax(self.ranges[1], np.fmax.reduce(coded))
        for d, counts in self.counts.items():
            present = coded[:, d] >= 0
            counts += np.bincount(coded[present, d].astype(int), weights[present], len(counts))
        return coded, weights


def _every(step: int, blocks: Blocks) -> np.ndarray:
    parts, passed = [], 0
    for coded, _ in blocks:
        parts.append(coded[-passed % step :: step].copy())
        passed += len(coded)
    return np.concatenate(parts)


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
