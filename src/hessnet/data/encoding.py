"""From a user's columns to standardised features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.parts import Part, Parts, lots, rows_of, total
from hessnet.data.effects import Effects, robust_scale
from hessnet.data.scale import Scale
from hessnet.data.warps import choose_warp, warped

FARTHEST = 1e6  # standard deviations; beyond it a new value could overflow the error bar

NUMBER, WARPED, MISSING, CATEGORY, EFFECT = range(5)


@dataclass(frozen=True)
class Encoder:
    """From a coded table, as `Schema` describes it, to features.

    A feature is a column's number, the same through a warp, a mark for its missing values, one
    of its categories, or their `effects`. A gap or an unseen category encodes as the mean.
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
    effects: Effects | None = None
    """Their features come last."""

    @classmethod
    def fit(cls, parts: Parts, categories: list[Any], classes: int = 0) -> Encoder:
        """A few passes over parts of `CodedRows` with positive weights."""
        sizes = {d: len(labels) for d, labels in enumerate(categories) if labels is not None}
        tally = _Tally.merged(parts.each(partial(_Tally.of, sizes)))
        sample = parts.mapped(partial(_sample, tuning.WARP_ROWS / tally.rows))
        table = sample.gathered(partial(_feature_table, tally))
        unit = Scale(np.zeros(len(table)), np.ones(len(table)))
        raw = cls(categories, *_layout(table), tally.scale, unit, *np.nan_to_num(tally.ranges))
        made = _scale_of(parts, lambda rows: raw.plain_features(rows.coded, np.nan))
        spread = np.where(raw.kind >= MISSING, tuning.MARK_SPREAD, made.spread)
        plain = replace(raw, features_scale=Scale(made.centre, spread))
        if not (crowded := {d: own for d, own in tally.counts.items() if _is_crowded(own)}):
            return plain
        scale = sample.gathered(partial(robust_scale, classes))
        marked = {d: np.isin(np.arange(len(own)), _marked(own)) for d, own in crowded.items()}
        effects = Effects.fit(parts, plain.features, marked, scale)
        added = [(d, EFFECT, k, 0) for d in crowded for k in range(len(scale.centre) + 1)]
        own = _scale_of(parts, lambda r: effects.features(r.coded, plain.features(r.coded), r))
        both = Scale(np.r_[made.centre, own.centre], np.r_[spread, own.spread])
        layout = _layout(np.r_[table, added])
        return cls(categories, *layout, tally.scale, both, raw.lowest, raw.highest, effects)

    def features(self, coded: Array, rows: Part | None = None) -> Array:
        """If these are training rows, `rows` must be given too, with their targets."""
        others = self.plain_features(coded, 0.0)
        if not self.effects:
            return others
        own = np.flatnonzero(self.kind == EFFECT)
        made = self.features_scale.of_columns(own).standard(
            self.effects.features(coded, others, rows)
        )
        made = np.where(coded.take(self.column[own], axis=1) >= 0, made, 0.0)
        return np.concatenate([others, made], axis=1)

    def plain_features(self, coded: Array, unknown: float) -> Array:
        """All but the effects. `unknown` stands for a missing number or an unseen category."""
        parts = []
        for kind, columns, parameters, before, after in self._by_kind:
            values = coded.take(columns, axis=1)
            if kind == MISSING:
                parts.append(after.standard(np.isnan(values)))
            elif kind == CATEGORY:
                marks = after.standard(values == parameters[0])
                parts.append(np.where(values >= 0, marks, unknown))
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    made = before.standard(values).clip(-FARTHEST, FARTHEST)
                made = after.standard(warped(made, *parameters) if kind == WARPED else made)
                parts.append(np.where(np.isnan(values), unknown, made))
        return np.concatenate(parts, axis=1).take(self._order, axis=1) if parts[1:] else parts[0]

    def slopes(self, coded: np.ndarray, by_features: np.ndarray) -> np.ndarray:
        """From (N, K, features) derivatives to (N, K, columns). A category or a gap has none."""
        result = np.zeros((*by_features.shape[:2], coded.shape[1]))
        spread = self.columns_scale.spread
        for kind in (NUMBER, WARPED):
            own = np.flatnonzero((self.kind == kind) & (spread[self.column] > 0))
            columns = self.column[own]
            standard = self.columns_scale.standard(coded)[:, columns]
            factor = ~np.isnan(standard) / self.features_scale.spread[own] / spread[columns]
            if kind == WARPED:
                centre, width = self.parameters[own].T
                factor /= np.hypot(np.nan_to_num(standard) - centre, width)
            result[:, :, columns] += by_features[:, :, own] * factor[:, None]
        return result

    @cached_property
    def labelled(self) -> np.ndarray:
        """True for each column of categories."""
        return np.array([bool(labels) for labels in self.categories])

    def has(self, kind: int) -> np.ndarray:
        """True for each column that has a feature of this kind."""
        return np.bincount(self.column[self.kind == kind], minlength=len(self.categories)) > 0

    def descriptions(self) -> list[str]:
        """How each column is used, in a few words."""
        uses = []
        for d, labels in enumerate(self.categories):
            kinds = self.kind[self.column == d]
            use = "skewed number" if WARPED in kinds else "number"
            if CATEGORY in kinds or EFFECT in kinds:
                use = f"{len(labels or ())} categories" + ", by their effects" * (EFFECT in kinds)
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

    @cached_property
    def _by_kind(self) -> list[tuple[int, np.ndarray, np.ndarray, Scale, Scale]]:
        """The features of one kind are made together: their columns, parameters and two scales."""
        found = []
        for kind in np.unique(self.kind[self.kind != EFFECT]):
            own = np.flatnonzero(self.kind == kind)
            before = self.columns_scale.of_columns(self.column[own])
            after = self.features_scale.of_columns(own)
            found.append((kind, self.column[own], self.parameters[own].T, before, after))
        return found

    @cached_property
    def _order(self) -> np.ndarray:
        """Each feature's place when they are sorted by kind."""
        return np.argsort(np.argsort(self.kind[self.kind != EFFECT], kind="stable"))


class _Tally(NamedTuple):
    """What one pass tells of each column."""

    rows: int
    missing: np.ndarray
    ranges: np.ndarray
    counts: dict[int, np.ndarray]
    scale: Any

    @classmethod
    def of(cls, sizes: dict[int, int], part: Part) -> _Tally:
        coded, weights, counts = part.coded, part.weights[:, 0], {}
        for d, size in sizes.items():
            present = coded[:, d] >= 0
            counts[d] = np.bincount(coded[present, d].astype(int), weights[present], size)
        ranges = np.array([end.reduce(coded, initial=np.nan) for end in (np.fmin, np.fmax)])
        return cls(len(coded), np.isnan(coded).sum(0), ranges, counts, _weighed(coded, weights))

    @classmethod
    def merged(cls, parts: list[_Tally]) -> _Tally:
        rows, missing, ranges, counts, scales = zip(*parts, strict=True)
        lows, highs = np.swapaxes(ranges, 0, 1)
        ends = np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)])
        scale = Scale.merged([*filter(None, scales)])
        return cls(sum(rows), total(missing), ends, total(counts), scale)


def most_features(categories: list[Any]) -> int:
    """How many features these columns can have, before any row is seen."""
    return sum(min(len(each), tuning.MOST_CATEGORIES) + 1 if each else 3 for each in categories)


def _layout(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:]


def _scale_of(parts: Parts, made: Callable[[Part], np.ndarray]) -> Scale:
    found = parts.each(lambda part: _weighed(made(part), part.weights[:, 0]))
    return Scale.merged([*filter(None, found)])


def _weighed(values: np.ndarray, weights: np.ndarray) -> tuple[Scale, np.ndarray] | None:
    return (Scale.of(values, weights), weights @ ~np.isnan(values)) if len(values) else None


def _sample(fraction: float, part: Part) -> Part:
    return part if fraction >= 1 else rows_of(part, lots(part.numbers, 0) < fraction)


def _feature_table(tally: _Tally, sample: Part) -> np.ndarray:
    """A row for each feature: its column, its kind and its two parameters."""
    features, scale = [], tally.scale
    for d, column in enumerate(sample.coded.T):
        if d in tally.counts:
            features += [(d, CATEGORY, code, 0.0) for code in _marked(tally.counts[d])]
        elif scale.spread[d] > 0:
            features.append((d, NUMBER, 0.0, 0.0))
            values = column[~np.isnan(column)]
            if len(column) < tally.rows:  # one extreme value is reason enough for a warp
                values = np.r_[values, tally.ranges[:, d]]
            if warp := choose_warp((values - scale.centre[d]) / scale.spread[d]):
                features.append((d, WARPED, *warp))
        if 0 < tally.missing[d] < tally.rows:
            features.append((d, MISSING, 0.0, 0.0))
    return np.array(features or [(0, NUMBER, 0, 0)], dtype=float)


def _is_crowded(counts: np.ndarray) -> bool:
    return int(np.count_nonzero(counts)) > tuning.MOST_CATEGORIES


def _marked(counts: np.ndarray) -> np.ndarray:
    """The categories that get a feature each."""
    if _is_crowded(counts):
        return np.flatnonzero(counts >= tuning.MARKED_SHARE * counts.sum())
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return np.sort(commonest[len(commonest) <= 2 :])  # of two, one says it all
