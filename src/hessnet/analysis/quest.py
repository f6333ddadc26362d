"""One search for settings: bred from many starts, then polished by SLSQP on exact slopes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize

from hessnet.analysis.breeding import bred, leaders
from hessnet.analysis.goals import Goals, Limits
from hessnet.analysis.space import Space
from hessnet.model.model import Model
from hessnet.targets.numbers import Numbers

REACHED = 0.01  # of a target's unit, within which a value counts as reached

_ROUNDS = [(300, 0.3), (300, 0.15), (200, 0.08), (200, 0.03)]
_POLISHED, _POLISHING_ROWS = 2, 40  # starts, and the predictions that each may take
_STRIDE = 0.25  # of a span: the solver's unit, which sets the size of its first step
_PENALTY = 1e3  # on a broken limit or a step outside the data, beside goals of about unit size
_LENIENT_PENALTY, _KEPT = 8.0, 200  # while breeding, or a narrow limit would hide the goal; rows
_INSIDE = 5e-5  # the room that the solver leaves, since it meets a limit only nearly
_NARROWEST = 2e-3  # of a target's unit: limits that are closer together cannot be hit
_CAUTION, _SLIGHT_CAUTION = 6.0, 0.1  # times the excess doubt: for a new record, and to settle ties
_FREE_MARGIN, _MOST_LOST = 0.2, 0.98  # units by which any record may be broken; of the rest
_SLIGHT_DOUBT, _NOISY = 0.1, 3.0  # deviations that never count; times a usual row's error
_CORE = 0.5  # of a cluster's radius, within which most of its rows lie
_ROUNDED = 0.03  # of a target's unit, within which a miss has no corner
_APART = 0.1  # between the rows for one goal, in the spans of the inputs that count
_NUDGE = 1e-7


class Verdict(NamedTuple):
    """For each of N rows."""

    costs: np.ndarray
    """For each goal; lower is better."""
    room: np.ndarray
    """For each limit, edge of the data or earlier answer; below 0 it is broken."""


@dataclass(frozen=True)
class Quest:
    model: Model
    space: Space
    goals: Goals
    limits: Limits
    errors: np.ndarray
    """(points, D): the inputs' errors, over which predictions are averaged."""
    supported: bool = True
    """Whether rows must lie where the data support them."""
    taken: list[np.ndarray] = field(default_factory=list)
    """Rows to stay away from."""

    def units(self, places: np.ndarray, near: np.ndarray) -> np.ndarray:
        """These targets' deviations; on a curved scale, as they are `near` some values."""
        target = self.model.target
        if not isinstance(target, Numbers):
            return np.full(len(places), 0.5)
        families, usual = [target.families[k] for k in places], target.deviations[places]
        local = [own.stretch(own.latent(value)) for own, value in zip(families, near, strict=True)]
        return np.where(
            np.isfinite(near),
            (local * target.scale.spread[places]).clip(1e-4 * usual, usual),
            usual,
        )

    @cached_property
    def goal_units(self) -> np.ndarray:
        return self.units(self.goals.places, np.where(self.goals.signs, np.inf, self.goals.values))

    @cached_property
    def _walls(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each end of a limit: its target, its value, and the room that a unit more gives."""
        limits = self.limits
        places, ends = np.tile(limits.places, 2), np.r_[limits.low, limits.high]
        sides, units = np.repeat([1, -1], len(limits.places)), self.units(places, ends)
        ends = (
            ends
            - sides * np.maximum(_NARROWEST * units - np.tile(limits.high - limits.low, 2), 0) / 2
        )
        there = np.isfinite(ends)
        return places[there], ends[there], (sides / units)[there]

    @cached_property
    def _usual_doubt(self) -> np.ndarray:
        model = self.model
        features = model.encoder.features(model.background.rows)
        found: Any = model.target.distribution(features, *model.members.moments(features))
        usual = np.maximum(np.median(found.usual, axis=0), np.quantile(found.model, 0.25, axis=0))
        return np.maximum(np.sqrt(usual), _SLIGHT_DOUBT)

    @cached_property
    def _extremes(self) -> np.ndarray:
        background = self.model.background
        return (
            background.extremes
            if background.extremes.size
            else self.model.expected(background.rows)
        )

    def predicted(self, rows: np.ndarray) -> np.ndarray:
        """(N, points, K)."""
        around = (rows[:, None] + self.errors).reshape(-1, rows.shape[1])
        return self.model.expected(around).reshape(len(rows), len(self.errors), -1)

    def verdict(self, rows: np.ndarray, predicted: np.ndarray) -> Verdict:
        goals, mean, (places, ends, slopes) = self.goals, predicted.mean(1), self._walls
        misses = (predicted[:, :, goals.places] - goals.values) / self.goal_units
        distances = np.sqrt((misses**2).mean(1) + _ROUNDED**2)
        costs = np.where(goals.signs, goals.signs * misses.mean(1), distances)
        room = [(mean[:, places] - ends) * slopes]
        if self.supported:
            # Bounds that reach beyond the data carry their edge outwards.
            encoder = self.model.encoder
            features = encoder.features(rows.clip(encoder.lowest, encoder.highest))
            room.append(self.model.region.room(features))
            # The highest of many predictions is often the one that errs most. So a record pays
            # for the doubt about it, but never so much as to fall behind the training rows.
            doubt, seen = self._excess_doubt(features), self._extremes[:, goals.places]
            margin = (goals.signs * (seen[:, None] - mean[:, goals.places])).min(0)
            margin = np.maximum(margin / self.goal_units - _FREE_MARGIN, 0)
            slight = (
                _SLIGHT_CAUTION * np.where(goals.signs, margin, _FREE_MARGIN) * np.minimum(doubt, 1)
            )
            costs = costs + np.minimum(_CAUTION * doubt, _MOST_LOST * margin) + slight
        if self.taken:
            shares = self.model.relevance**2 / (
                self.model.relevance @ self.model.relevance + 1e-300
            )
            room.append(
                np.sqrt(self.space.offsets(rows, np.array(self.taken)) ** 2 @ shares) - _APART
            )
        return Verdict(costs, np.concatenate(room, axis=1))

    def _excess_doubt(self, features: np.ndarray) -> Any:
        """(N, 1): by how much the members' deviation exceeds a usual row's error."""
        model, target = self.model, self.model.target
        if not isinstance(target, Numbers):  # a probability allows for the doubt already
            return 0.0
        found = target.distribution(features, *model.members.moments(features))
        # A noise far above the usual is mostly the noise network's own extrapolation.
        wild = np.maximum(found.noise - (_NOISY * self._usual_doubt) ** 2, 0)
        doubt = found.model + wild + self._bending(features)
        excess = np.sqrt(doubt) - self._usual_doubt
        named = np.union1d(self.goals.places, self.limits.places)
        return np.maximum(excess[:, named], 0).sum(1, keepdims=True)

    def _bending(self, features: np.ndarray) -> Any:
        """The variance beyond most rows of each cluster, as far as the function is no plane."""
        cover, scores, target = self.model.region.cover, self.model.validation, self.model.target
        if not len(cover.radii):
            return 0.0
        errors = np.array([scores["linear_rmse"], scores["rmse"]]) / target.usual_values.spread
        distance = np.maximum(-replace(cover, radii=_CORE * cover.radii).depth(features), 0)
        return cover.variance(features) + distance**2 * (errors[0] ** 2 - errors[1] ** 2).clip(0, 1)

    def broken(self, row: np.ndarray) -> bool:
        return bool((self.verdict(row[None], self.predicted(row[None])).room < 0).any())

    def best(self, starts: Starts, combined: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The row with the lowest `combined` costs among those that break the least."""

        def merits(rows: np.ndarray, predicted: Any = None, *, strict: bool = False) -> np.ndarray:
            costs, room = self.verdict(
                rows, self.predicted(rows) if predicted is None else predicted
            )
            broken = _PENALTY * (0.1 - room) if strict else -_LENIENT_PENALTY * room
            return combined(costs) + (broken * (room < 0)).sum(1)

        space, rng, judged = self.space, np.random.default_rng(0), partial(merits, strict=True)
        every, costs = bred(space, merits, starts.rows, merits(*starts), _ROUNDS, rng)
        rows, near = leaders(space, every, costs, _POLISHED, 0.2), every[np.argsort(costs)[:_KEPT]]
        # Whole numbers move freely at first. Once they are rounded, the others move again.
        for free in np.unique([space.numeric, space.numeric & ~space.whole], axis=0)[::-1]:
            if free.any():
                paths = [self._polished(row, free, combined) for row in rows]
                rows = np.r_[rows, space.legal(np.concatenate(paths))]
                near, rows = np.r_[near, rows], leaders(space, rows, merits(rows), 1, 0)
        costs = judged(near)
        if (space.numeric & space.whole).any() or self.broken(near[costs.argmin()]):
            # Rounding may have missed the best neighbour, or the solver a limit.
            reaches = (
                (0.005, 0.005) if not self.broken(near[costs.argmin()]) else (0.1, 0.02, 0.005)
            )
            near, costs = bred(space, judged, near, costs, [(200, reach) for reach in reaches], rng)
        return near[costs.argmin()]

    def _polished(
        self, row: np.ndarray, free: np.ndarray, combined: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The last few rows of a descent that moves the `free` inputs."""
        space, path = self.space, [np.zeros(free.sum())]
        moves = np.diag(unit := _STRIDE * space.span)[free]

        def stacked(rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
            costs, room = self.verdict(rows, predicted)
            return np.c_[combined(costs), room - _INSIDE]

        @lru_cache(maxsize=1)
        def at(step: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if at.cache_info().misses > _POLISHING_ROWS:
                raise StopIteration
            here = row[None] + step @ moves
            return here, (predicted := self.predicted(here)), stacked(here, predicted)[0]

        @lru_cache(maxsize=1)
        def slopes(step: tuple[float, ...]) -> np.ndarray:
            """The model's are exact. Only the cheap `verdict` is differenced, along them."""
            here, predicted, values = at(step)
            changes = (self.model.slopes(here + self.errors) @ moves.T).transpose(2, 0, 1)
            nudged = stacked(here + _NUDGE * moves, predicted + _NUDGE * changes)
            return np.ascontiguousarray((nudged - values).T / _NUDGE)  # SLSQP ignores strides

        start, rules = path[0], list[Any]()
        if len(at(tuple(start))[2]) > 1:
            rules.append(
                {
                    "type": "ineq",
                    "fun": lambda s: at(tuple(s))[2][1:],
                    "jac": lambda s: slopes(tuple(s))[1:],
                }
            )
        for weights, ends in zip(space.sums, space.ends.T, strict=True):
            if size := np.linalg.norm(moves @ weights):
                rules.append(
                    LinearConstraint(moves @ weights / size, *(ends - weights @ row) / size)
                )
        with suppress(StopIteration):
            found = minimize(
                lambda step: at(tuple(step))[2][0],
                start,
                jac=lambda step: slopes(tuple(step))[0],
                method="SLSQP",
                bounds=Bounds(*(((end - row) / unit)[free] for end in (space.low, space.high))),
                constraints=rules,
                callback=lambda step: path.append(step.copy()),
                options={"ftol": 1e-8},
            )
            path.append(found.x)
        ends = row + np.nan_to_num(path[-_POLISHING_ROWS // 4 :]) @ moves
        for end in (space.low, space.high):  # or rounding would show, as in 179.99999999999997
            ends = np.where(np.abs(ends - end) < 1e-9 * space.span, end, ends)
        return ends


class Starts(NamedTuple):
    rows: np.ndarray
    predicted: np.ndarray
