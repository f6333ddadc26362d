"""The part of input space that the training rows cover, and how little is known beyond it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import Cost, Rows
from hessnet.data.encoding import MISSING, WARPED, Encoder
from hessnet.network.passes import LEAST_ROWS, Pass


@dataclass(frozen=True)
class Cover:
    """Balls around clusters of the rows. They leave out holes, which one ellipsoid cannot.

    Distance is measured by how far the prediction usually moves over it, so an idle input hardly
    counts. Beyond the balls the function may bend by as much as it slopes within them.
    """

    features: np.ndarray
    slopes: np.ndarray
    """For each of those features, the prediction's root mean square slope."""
    centres: np.ndarray
    radii: np.ndarray

    activation = ()  # as the network of a `Pass`, it has none

    @classmethod
    def of(cls, rows: np.ndarray, features: np.ndarray, slopes: np.ndarray) -> Cover:
        leading = np.sort(np.argsort(-slopes, kind="stable")[: tuning.COVER_AXES])
        features, slopes = features[leading], slopes[leading] + 1e-12
        slopes = np.maximum(slopes, tuning.LEAST_RELATIVE_SLOPE * slopes.max(initial=0))
        slopes *= max(1, tuning.LEAST_SLOPE / (np.linalg.norm(slopes) or 1))
        points = np.unique(rows[:: 1 + len(rows) // tuning.COVER_ROWS, features] * slopes, axis=0)
        if len(points) < tuning.LEAST_CLUSTER or not len(features):
            return cls(features, slopes, np.zeros((0, len(features))), np.zeros(0))
        centres, owner = _clusters(points)
        sizes, distances = np.bincount(owner), scipy.spatial.distance.cdist(points, centres)
        # As a new row would find them: its own centre was drawn towards it.
        distances[np.arange(len(points)), owner] *= sizes[owner] / (sizes[owner] - 1)
        squares = distances[np.arange(len(points)), owner] ** 2
        radii = np.sqrt((np.bincount(owner, squares) + 2 * np.median(squares)) / (sizes + 2))
        reach = np.quantile((distances / radii).min(1), tuning.COVERED)
        return cls(features, slopes, centres, radii * reach)

    def depth(self, features: Array) -> Array:
        """How far inside a ball each row lies, shaped (N, 1); below 0 outside them all."""
        if type(features) is not np.ndarray or len(features) < LEAST_ROWS:
            return self._depth([features], *self._arrays)
        cost = Cost(features.shape[1] + 4 * len(self.radii), self.centres.size)
        return Pass(self, Cover._depth, cost, packed=False).map(Rows(features), self._arrays, (1,))

    @property
    def graph(self) -> tuple[Any, ...]:
        return (self.features.tobytes(),)

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [self.slopes, 2 * self.centres.T, np.square(self.centres).sum(1), self.radii]

    def _depth(self, columns: Sequence[Array], *arrays: Array) -> Array:
        slopes, twice_centres, centres_squares, radii = arrays
        points = columns[0].take(self.features, axis=1) * slopes
        squares = (points * points).sum(1, keepdims=True) + centres_squares
        distances = np.sqrt(np.maximum(squares - points @ twice_centres, 0))
        return np.max(radii - distances, axis=1)[:, None]

    def variance(self, features: Array) -> Array:
        """Of a standardised target. A function leaves its course as a parabola, then as a line."""
        if not len(self.radii):
            return 0.0
        distance = np.maximum(-self.depth(features), 0)
        return np.square(np.square(distance) / (distance + tuning.BENDING * self.radii.mean()))

    def room(self, features: np.ndarray) -> np.ndarray:
        """How far each row may move before it is marked, shaped (N, 1)."""
        if not len(self.radii):
            return np.ones((len(features), 1))
        margin = max(tuning.HOLE_MARGIN * self.slopes.max(), np.median(self.radii) / 2)
        return self.depth(features) + margin


@dataclass(frozen=True)
class Region:
    """An ellipsoid around the numeric features. It catches new combinations of usual values."""

    features: np.ndarray
    whitening: np.ndarray
    """Takes those features to coordinates in which the ellipsoid is the unit ball."""
    cover: Cover

    @classmethod
    def around(
        cls, features: np.ndarray, encoder: Encoder, slopes: np.ndarray, censored: Array
    ) -> Region:
        """`slopes` are the root mean square ones, by each feature.

        Rows whose targets are all `censored` cover nothing: there the function may be anything.
        """
        chosen = encoder.view(warp=True)
        chosen = chosen[encoder.kind[chosen] <= WARPED]
        by_column = np.bincount(encoder.column, slopes * (encoder.kind <= WARPED))
        exact = features if censored is None else features[~censored.all(1)]
        cover = Cover.of(exact, chosen, by_column[encoder.column[chosen]])
        if len(chosen) > min(tuning.REGION_NUMBERS, len(features) // tuning.REGION_ROWS_EACH):
            chosen = chosen[:0]
        numbers = features[:, chosen]
        variances, axes = np.linalg.eigh(numbers.T @ numbers / len(numbers))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + 1e-3)
        largest = ((numbers @ whitening) ** 2).sum(1).max()
        return cls(chosen, whitening / np.sqrt(tuning.REGION_SLACK * largest + 1e-300), cover)

    def excludes(self, coded: np.ndarray, encoder: Encoder) -> np.ndarray:
        """Also for a value out of its column's range, a new category, or a gap where none was."""
        margin = tuning.RANGE_MARGIN * (encoder.highest - encoder.lowest)
        beyond = (coded < encoder.lowest - margin) | (coded > encoder.highest + margin)
        beyond = np.where(encoder.labelled, coded < 0, beyond)
        beyond |= np.isnan(coded) & ~encoder.has(MISSING) & (encoder.highest > encoder.lowest)
        apart = (self.room(encoder.features(coded)) < 0).any(1)
        return beyond.any(1) | (apart & ~np.isnan(coded).any(1))

    def room(self, features: np.ndarray) -> np.ndarray:
        """(N, 2), in the ellipsoid and in the cover; below 0 for a row outside."""
        squares = ((features[:, self.features] @ self.whitening) ** 2).sum(1)
        return np.c_[1 - squares, self.cover.room(features)]


def _clusters(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By k-means, each of several different points, so that no centre gives a row away."""
    count = np.clip(len(points) // tuning.CLUSTER_ROWS, 1, tuning.MOST_CLUSTERS)
    centres = points[np.random.default_rng(0).permutation(len(points))[:count]]
    for step in range(100):
        owner = np.unique(scipy.cluster.vq.vq(points, centres)[0], return_inverse=True)[1]
        sizes = np.bincount(owner)
        centres = np.stack([np.bincount(owner, axis) / sizes for axis in points.T], axis=1)
        if step >= 5 and sizes.min() >= tuning.LEAST_CLUSTER:
            break
        if step >= 5:
            small = np.flatnonzero(sizes < tuning.LEAST_CLUSTER)
            centres = np.delete(centres, small[: 1 + len(small) // 2], axis=0)
    return centres, owner
