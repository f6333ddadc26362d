"""The best settings: bred from many starts, then polished by SLSQP on the model's exact slopes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, minimize
from scipy.special import logsumexp

from hessnet.analysis.breeding import bred, leaders
from hessnet.analysis.goals import Goals, Limits, require_size, trade_offs
from hessnet.analysis.naming import decoded, predicted_names, with_predictions
from hessnet.analysis.space import Space, even_points, in_words
from hessnet.model.model import Model, error_points
from hessnet.network.passes import job
from hessnet.targets.numbers import Numbers

_STARTS, _ROUNDS = 1024, [(300, 0.3), (300, 0.15), (200, 0.08), (200, 0.03)]
_POLISHED, _POLISHING_ROWS = 2, 40  # starts, and the predictions that each may take
_STRIDE = 0.25  # of a span: the solver's unit, which sets the size of its first step
_ERROR_POINTS = 16
_PENALTY = 1e3  # on a broken limit or a step outside the data, beside goals of about unit size
_CAUTION, _SLIGHT_DOUBT = 6.0, 0.1  # times the excess doubt; deviations that never count as such
_NOISY = 3.0  # times a usual row's error
_ROUNDED = 0.03  # deviations of the target, within which a miss has no corner
_INSIDE = 1e-6  # in deviations of the target, so that rounding does not break a limit
_REACHED = 0.01  # in deviations of the target
_APART = 0.1  # between the rows for one goal, in the spans of the inputs that count
_SOFTNESS = 0.01  # of the worst of several goals, so that it has a slope
_NUDGE = 1e-7


class GoalError(ValueError):
    """What was asked cannot be had. `nearest` is the row that comes closest."""

    nearest: pd.DataFrame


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

    @property
    def units(self) -> np.ndarray:
        spreads = self.model.target.usual_values.spread
        return np.broadcast_to(spreads, len(predicted_names(self.model)))

    @cached_property
    def _usual_doubt(self) -> np.ndarray:
        model = self.model
        features = model.encoder.features(model.background.rows)
        found: Any = model.target.distribution(features, *model.members.moments(features))
        usual = np.maximum(np.median(found.usual, axis=0), np.quantile(found.model, 0.25, axis=0))
        return np.maximum(np.sqrt(usual), _SLIGHT_DOUBT)

    def predicted(self, rows: np.ndarray) -> np.ndarray:
        """(N, points, K)."""
        around = (rows[:, None] + self.errors).reshape(-1, rows.shape[1])
        return self.model.expected(around).reshape(len(rows), len(self.errors), -1)

    def verdict(self, rows: np.ndarray, predicted: np.ndarray) -> Verdict:
        goals, limits, units, mean = self.goals, self.limits, self.units, predicted.mean(1)
        misses = (predicted[:, :, goals.places] - goals.values) / units[goals.places]
        distances = np.sqrt((misses**2).mean(1) + _ROUNDED**2)
        costs = np.where(goals.signs, goals.signs * misses.mean(1), distances)
        rooms = np.c_[mean[:, limits.places] - limits.low, limits.high - mean[:, limits.places]]
        rooms = rooms / np.tile(units[limits.places], 2) - _INSIDE * np.tile(
            limits.low < limits.high, 2
        )
        room = [rooms[:, np.isfinite(np.r_[limits.low, limits.high])]]
        if self.supported:
            # Bounds that reach beyond the data carry their edge outwards.
            encoder = self.model.encoder
            features = encoder.features(rows.clip(encoder.lowest, encoder.highest))
            room.append(self.model.region.room(features) - _INSIDE)
            costs = costs + _CAUTION * self._excess_doubt(features)
        if self.taken:
            shares = self.model.relevance**2 / (
                self.model.relevance @ self.model.relevance + 1e-300
            )
            room.append(
                np.sqrt(self.space.offsets(rows, np.array(self.taken)) ** 2 @ shares) - _APART
            )
        return Verdict(costs, np.concatenate(room, axis=1))

    def _excess_doubt(self, features: np.ndarray) -> Any:
        """(N, 1): by how much the members' deviation exceeds a usual row's error.

        The highest of many predictions is often the one that errs most, so it must pay for that.
        """
        model, target = self.model, self.model.target
        if not isinstance(target, Numbers):  # a probability allows for the doubt already
            return 0.0
        found = target.distribution(features, *model.members.moments(features))
        # A noise far above the usual is mostly the noise network's own extrapolation.
        wild = np.maximum(found.noise - (_NOISY * self._usual_doubt) ** 2, 0)
        doubt = found.model + model.region.cover.variance(features) + wild
        excess = np.sqrt(doubt) - self._usual_doubt
        named = np.union1d(self.goals.places, self.limits.places)
        return np.maximum(excess[:, named], 0).sum(1, keepdims=True)

    def broken(self, row: np.ndarray) -> bool:
        return bool((self.verdict(row[None], self.predicted(row[None])).room < -_INSIDE).any())

    def best(self, starts: "Starts", combined: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The row with the lowest `combined` costs among those that break the least."""

        def merits(rows: np.ndarray, predicted: Any = None) -> np.ndarray:
            costs, room = self.verdict(
                rows, self.predicted(rows) if predicted is None else predicted
            )
            return combined(costs) + _PENALTY * np.maximum(-room - _INSIDE, 0).sum(1)

        space, rng = self.space, np.random.default_rng(0)
        rows, costs = bred(space, merits, starts.rows, merits(*starts), _ROUNDS, rng)
        rows = leaders(space, rows, costs, _POLISHED, 0.2)
        # Whole numbers move freely at first. Once they are rounded, the others move again.
        for free in np.unique([space.numeric, space.numeric & ~space.whole], axis=0)[::-1]:
            if free.any():
                paths = [self._polished(row, free, combined) for row in rows]
                rows = np.r_[rows, space.legal(np.concatenate(paths))]
                rows = leaders(space, rows, merits(rows), 1, 0)
        if (space.numeric & space.whole).any():  # rounding may have missed the best neighbour
            rows, costs = bred(space, merits, rows, merits(rows), [(200, 0.005)] * 2, rng)
        return rows[merits(rows).argmin()]

    def _polished(
        self, row: np.ndarray, free: np.ndarray, combined: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """The last few rows of a descent that moves the `free` inputs."""
        space, path = self.space, [np.zeros(free.sum())]
        moves = np.diag(unit := _STRIDE * space.span)[free]

        def stacked(rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
            costs, room = self.verdict(rows, predicted)
            return np.c_[combined(costs), room]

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
            return (
                stacked(here + _NUDGE * moves, predicted + _NUDGE * changes) - values
            ).T / _NUDGE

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


def optimize(
    model: Model,
    goal: Any,
    bounds: Any = None,
    fixed: Any = None,
    limits: Any = None,
    constraints: Any = None,
    input_std: Any = None,
    n: int = 1,
) -> pd.DataFrame:
    """As `Regressor.optimize`."""
    require_size(model, n)
    goals, kept = Goals.of(model, goal), Limits.of(model, limits)
    space, errors = Space.of(model, bounds, fixed, constraints), np.zeros((1, len(model.relevance)))
    space.require_room(model.schema.keys)
    if input_std is not None and (sizes := model.input_errors(input_std, errors)[0]).any():
        errors = sizes * error_points(sizes > 0, max(_ERROR_POINTS, 2 * int((sizes > 0).sum())))

    def as_frame(rows: np.ndarray) -> pd.DataFrame:
        found = model.distribution(rows, input_std)
        return with_predictions(
            model, decoded(model, rows), rows, found, kept.columns(model, found)
        )

    with job():
        quest = Quest(model, space, goals, kept, errors)
        points = even_points(_STARTS, len(space.low), np.random.default_rng(0))
        rows = space.legal(np.r_[model.background.rows, _centres(model), space.at(points)])
        starts = Starts(rows, quest.predicted(rows))
        first = quest.best(starts, _only(0))
        if quest.broken(first):
            quest, first = _without_support(quest, starts, as_frame)
        if len(goals) > 1:
            return as_frame(_trade_off(quest, starts, first, n))
        if not _reaches(quest, first):
            raise _refusal(quest, first, as_frame, of_limits=False)
        rows = first[None]
        while len(rows) < n:
            others = replace(quest, taken=list(rows))
            if others.broken(row := others.best(starts, _only(0))) or not _reaches(quest, row):
                break
            rows = np.r_[rows, row[None]]
        return as_frame(_in_order(quest, rows))


def _centres(model: Model) -> np.ndarray:
    """Those of the clusters of training rows, since among many inputs few points are near any."""
    cover, encoder, usual = model.region.cover, model.encoder, model.background.rows
    rows = usual[np.arange(len(cover.centres)) % len(usual)]
    grid = np.sort(
        np.r_[np.linspace(encoder.lowest, encoder.highest), model.background.values], axis=0
    )
    features = encoder.features(np.where(encoder.labelled, 0, grid))
    for feature, centres in zip(cover.features, (cover.centres / cover.slopes).T, strict=True):
        d = encoder.column[feature]
        rows[:, d] = np.interp(centres, features[:, feature], grid[:, d])
    return rows


def _only(goal: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda costs: costs[:, goal]


def _in_order(quest: Quest, rows: np.ndarray) -> np.ndarray:
    costs = replace(quest, supported=False).verdict(rows, quest.predicted(rows)).costs
    return rows[np.argsort(costs[:, 0], kind="stable")]


def _reaches(quest: Quest, row: np.ndarray) -> bool:
    """Whether the row misses a value to be reached by less than its outcomes vary."""
    (place,), (sign,), (value,) = quest.goals.places, quest.goals.signs, quest.goals.values
    if sign:
        return True
    miss, found = (
        abs(quest.predicted(row[None])[0, :, place].mean() - value),
        quest.model.distribution(row[None]),
    )
    noise = found.std_parts()[0][0, place] / 2 if hasattr(found, "std_parts") else 0
    spread = quest.predicted(row[None])[0, :, place].std()
    return bool(miss <= max(_REACHED * quest.units[place], noise, spread))


def _without_support(
    quest: Quest, starts: Starts, as_frame: Callable[..., pd.DataFrame]
) -> tuple[Quest, np.ndarray]:
    """If the user's bounds leave no supported row, any will do. Else a limit is at fault."""
    unlimited = replace(quest, limits=Limits.of(quest.model, None))
    if unlimited.broken(unlimited.best(starts, _only(0))):
        quest = replace(quest, supported=False)
        if not quest.broken(row := quest.best(starts, _only(0))):
            return quest, row
    raise _refusal(quest, quest.best(starts, _only(0)), as_frame, of_limits=True)


def _refusal(
    quest: Quest, row: np.ndarray, as_frame: Callable[..., pd.DataFrame], *, of_limits: bool
) -> GoalError:
    names, limits, goals = predicted_names(quest.model), quest.limits, quest.goals
    asked = list(zip(limits.places, limits.low, limits.high, strict=True))
    asked = asked if of_limits else [(goals.places[0], goals.values[0], goals.values[0]), *asked]
    values, nearest = quest.predicted(row[None])[0].mean(0), as_frame(row[None])
    settings = nearest.iloc[:, : len(row)].to_dict("records")[0]
    error = GoalError(
        f"no setting {'that the data support ' * quest.supported}has "
        + " together with ".join(in_words(names[k], *ends) for k, *ends in asked)
        + ". The nearest has "
        + " and ".join(f"{names[k]} = {values[k]:.4g}" for k in dict.fromkeys(k for k, *_ in asked))
        + ", at "
        + ", ".join(
            f"{k} = {f'{v:.4g}' if isinstance(v, float) else v}" for k, v in settings.items()
        )
        + ". Bounds that reach beyond the data allow more" * quest.supported
    )
    error.nearest = nearest
    return error


def _trade_off(quest: Quest, starts: Starts, first: np.ndarray, count: int) -> np.ndarray:
    """Each goal's best row sets the scales. Each aim between those is then bettered evenly."""
    goals = len(quest.goals)
    ends = np.array([first, *(quest.best(starts, _only(g)) for g in range(1, goals))])

    table = quest.verdict(ends, predicted := quest.predicted(ends)).costs
    units = np.maximum(np.ptp(table, axis=0), _REACHED)
    starts = Starts(np.r_[starts.rows, ends], np.r_[starts.predicted, predicted])

    def worst(aim: np.ndarray, costs: np.ndarray) -> np.ndarray:
        gaps = (costs - aim) / units
        return _SOFTNESS * logsumexp(gaps / _SOFTNESS, axis=1) + _SOFTNESS * gaps.sum(1)

    rows = np.array(
        [quest.best(starts, partial(worst, aim)) for aim in trade_offs(goals, count) @ table]
    )
    rows = leaders(quest.space, rows, np.arange(count), count, 1e-4)
    costs = replace(quest, supported=False).verdict(rows, quest.predicted(rows)).costs
    gaps = costs[:, None] - costs
    beaten = np.any((gaps.min(2) >= 0) & (gaps.max(2) > 0), axis=1)
    return _in_order(quest, rows[~beaten])
