"""The next runs: by expected improvement with a goal, and else by the variance that they remove.

Runs are chosen one at a time, and each is then taken as run, so that the next goes elsewhere.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import erfcx, log_ndtr

from hessnet.analysis.belief import Belief, Gaussians
from hessnet.analysis.breeding import bred, children
from hessnet.analysis.goals import Goals, Limits, require_size, trade_offs
from hessnet.analysis.naming import decoded, predicted_names, with_predictions
from hessnet.analysis.space import Space, even_points
from hessnet.arrays.rows import in_blocks
from hessnet.model.model import Model
from hessnet.network.passes import job

_STARTS, _NEAR_RUNS = 512, [(128, 0.15), (128, 0.03)]
_ROUNDS = [(128, 0.15), (96, 0.05), (96, 0.015)]
_JUDGING_ROWS, _MOST_RUNS = 256, 2000
_HELD_VALUES = 50_000_000
_APART = 0.01  # of some input's span, between two runs of a batch
_BELIEFS = (0.9, 1), (0.1, 2.5)  # the chance that the deviation is so many times as large
_TRUST = 0.8  # in the process: runs that crowd around an optimum mislead the stacking
_BEYOND_SHARE = 0.02  # of the region, which one run far from the data tells about
_REPEAT = 1e12  # nats against a run that has been made, which comes last

Worth = Callable[[Gaussians], np.ndarray]
"""The log of what running each of some rows would bring."""


class Runs(NamedTuple):
    """Coded rows."""

    done: np.ndarray
    pending: np.ndarray
    """Those that have no result yet."""


def suggest(
    model: Model,
    runs: Runs,
    n: int,
    goal: Any = None,
    candidates: pd.DataFrame | None = None,
    bounds: Any = None,
    fixed: Any = None,
    limits: Any = None,
    constraints: Any = None,
) -> pd.DataFrame:
    """As `Regressor.suggest`, for a model that was fitted to the runs that are done."""
    require_size(model, n)
    goals, kept = None if goal is None else Goals.of(model, goal), Limits.of(model, limits)
    space, rng = Space.of(model, bounds, fixed, constraints), np.random.default_rng(len(runs.done))
    named = np.union1d(goals.places, kept.places) if goals else range(len(predicted_names(model)))
    belief = Belief(model, np.array(named), _TRUST if goals else 0.0)
    with job(model.settings.threads(runs.done)):
        if len(runs.pending):
            belief.plan(belief.at(runs.pending))
        done = runs.done[:: 1 + len(runs.done) // _MOST_RUNS]
        if candidates is None:
            space.require_room(model.schema.keys)
            space = space.keeping(model.background.sums)
            rows = space.legal(space.at(even_points(_STARTS, len(space.low), rng)))
        elif not (allowed := space.holds(rows := model.coded(candidates))).any():
            raise ValueError("no candidate meets the bounds, fixed inputs and constraints")
        else:
            rows, candidates = rows[allowed], candidates[allowed]
        judge: Judge = Judge(
            belief, kept, belief.at(rows[rng.permutation(len(rows))[:_JUDGING_ROWS]])
        )
        if goals:
            judge = Improver(belief, kept, goals, n, done[space.holds(done)], rng)
        if goals and candidates is None and len(judge.leading):
            near = [children(space, judge.leading, *each, rng) for each in _NEAR_RUNS]
            rows = np.concatenate([rows, *near])
        made = np.r_[runs.done, runs.pending]
        places, rows = _batch(space, judge, rows, made, n, rng, breeding=candidates is None)
        inputs = decoded(model, rows) if candidates is None else candidates.iloc[places]
        found = model.distribution(rows)
        return with_predictions(model, inputs, rows, found, kept.columns(model, found))


class Judge:
    """Without a goal, a run is worth the variance that it takes from some `judging` rows."""

    leading = np.zeros((0, 0))

    def __init__(self, belief: Belief, limits: Limits, judging: Gaussians | None) -> None:
        self.belief, self._judging = belief, judging
        self._limited = np.searchsorted(belief.places, limits.places)
        ends = (belief.on_its_scale(limits.places, end) for end in (limits.low, limits.high))
        self._low, self._high = (end[:, None] for end in ends)

    def worth(self, rows: Gaussians) -> np.ndarray:
        """As a log, for each row."""
        belief, factors = self.belief, self.belief.factors(rows)
        assert self._judging
        covariances, beyond = factors @ belief.factors(self._judging).mT, belief.beyond(rows)
        variances = np.vecdot(factors, factors) + beyond + 1e-12
        removed = (covariances.astype(float) ** 2).mean(2) + _BEYOND_SHARE * beyond**2
        if (
            self.belief.model.target.task == "classification"
        ):  # it counts where classes are in doubt
            removed = removed / rows.noise
        return np.log((removed / (variances + rows.noise)).sum(0) + 1e-300) + self.log_chance(
            rows, variances
        )

    def plan(self, row: Gaussians) -> None:
        self.belief.plan(row)

    def log_chance(self, rows: Gaussians, variances: Any) -> np.ndarray:
        """That each row keeps the limits."""
        means, deviations = rows.means[self._limited], np.sqrt(variances[self._limited])
        above, below = (
            log_ndtr(room / deviations) for room in (means - self._low, self._high - means)
        )
        return (above + below).sum(0)


class Improver(Judge):
    """A run is worth its expected improvement on the best so far, if it keeps the limits.

    Several goals are added up, with other weights for each run of the batch.
    """

    def __init__(
        self,
        belief: Belief,
        limits: Limits,
        goals: Goals,
        count: int,
        done: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(belief, limits, None)
        self._goals, self._pursued = goals, np.searchsorted(belief.places, goals.places)
        self._values = belief.on_its_scale(goals.places, goals.values)[:, None]
        self._weights = list(
            0.8 * trade_offs(len(goals), count) + 0.2 * rng.dirichlet(np.ones(len(goals)), count)
        )
        self._reached = np.zeros((len(goals), 0))
        if len(done):
            rows = belief.at(done)
            order = np.argsort(self._costs(rows.means).mean(0) - 10 * self._admit(rows))
            self.leading = done[order[:4]]

    def worth(self, rows: Gaussians) -> np.ndarray:
        """A model of few runs can be far too sure, so a wider belief is mixed in."""
        variances = self.belief.variances(rows)
        each = [
            np.log(chance) + self._under(rows, wider**2 * variances) for chance, wider in _BELIEFS
        ]
        return np.logaddexp.reduce(each)

    def _under(self, rows: Gaussians, variances: np.ndarray) -> np.ndarray:
        weights = self._weights[0]
        if not self._reached.size:  # first, a run that keeps the limits must be found
            cost = weights @ self._costs(rows.means) - np.sqrt(
                weights**2 @ variances[self._pursued]
            )
            return self.log_chance(rows, variances) - 0.1 * cost
        best, costs = (weights @ self._reached).min(), weights @ self._costs(rows.means)
        deviations = np.sqrt(weights**2 @ variances[self._pursued])
        logs = _log_excess((best - costs) / deviations)
        if not self._goals.signs.any():  # a miss cannot fall below 0, and past the value it grows
            past = [np.exp(_log_excess((end - costs) / deviations) - logs) for end in (0, -best)]
            logs = logs + np.log(np.maximum(1 - 2 * past[0] + past[1], 1e-12))
        return logs + np.log(deviations) + self.log_chance(rows, variances)

    def plan(self, row: Gaussians) -> None:
        super().plan(row)
        self._admit(row)
        self._weights.pop(0)

    def _costs(self, means: np.ndarray) -> np.ndarray:
        means, signs = means[self._pursued], self._goals.signs[:, None]
        return np.where(signs, signs * means, np.abs(means - self._values))

    def _admit(self, rows: Gaussians) -> np.ndarray:
        """Those that are expected to keep the limits join the runs to be bettered."""
        means = rows.means[self._limited]
        keeping = np.all((means >= self._low) & (means <= self._high), axis=0)
        self._reached = np.c_[self._reached, self._costs(rows.means)[:, keeping]]
        return keeping


def _log_excess(z: np.ndarray) -> np.ndarray:
    """The log of E max(z + ε, 0) for a standard normal ε, which stays finite far below 0."""
    low = -np.abs(z).clip(max=1e4)
    logs = np.log(1 / np.sqrt(2 * np.pi) + low * erfcx(-low / np.sqrt(2)) / 2) - z**2 / 2
    return np.where(z > 0, np.log(np.abs(z) + np.exp(logs) + 1e-300), logs)


def _batch(
    space: Space,
    judge: Judge,
    rows: np.ndarray,
    made: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    breeding: bool,
) -> tuple[list[int], np.ndarray]:
    """The chosen rows, with their places among `rows` unless they are bred from those."""
    belief, chosen, places = judge.belief, rows[:0], []
    old, block = set(map(bytes, made + 0.0)), max(1, _HELD_VALUES // belief.size)
    known = belief.at(rows) if len(rows) <= block else None

    def costs(rows: np.ndarray, known: Gaussians | None = None) -> np.ndarray:
        worth = judge.worth(known or belief.at(rows))
        nearest = space.offsets(rows, chosen).max(2).min(1, initial=np.inf)
        repeats = np.array([bytes(row) in old for row in rows + 0.0])
        return np.where(
            nearest > _APART * breeding, _REPEAT * repeats - worth.clip(-_REPEAT / 2), np.inf
        )

    for _ in range(count):
        pool, own = rows, in_blocks(partial(costs, known=known), rows, rows=block)
        if breeding:
            pool, own = bred(space, costs, rows, own, _ROUNDS, rng)
        if np.isinf(own[best := int(own.argmin())]):
            break
        places.append(best)
        chosen = np.r_[chosen, pool[[best]]]
        judge.plan(belief.at(pool[[best]]))
    return places, chosen
