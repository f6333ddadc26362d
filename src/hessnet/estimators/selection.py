"""From trials on the folds to a committee on all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hessnet.arrays.namespace import to_host
from hessnet.arrays.threads import parallel_map
from hessnet.estimators.committee import Member
from hessnet.estimators.effort import Effort, Job, State
from hessnet.estimators.problem import Problem
from hessnet.estimators.recipes import Recipe
from hessnet.estimators.stacking import stack
from hessnet.estimators.trials import Trial, run_trial
from hessnet.network.passes import compiling_once

_LEAST_SHARE = 0.07  # a recipe that counts for less is not worth its members


@dataclass(frozen=True)
class Entry:
    """A recipe, how often it is tried, and the most members that it may give: 0 for a yardstick."""

    recipe: Recipe
    trials: int
    members: int


@dataclass(frozen=True)
class HeldOut:
    """What was predicted for each training row while it was held out, in the user's units."""

    targets: np.ndarray
    """(N, K) numbers, or each row's place in `classes_`."""
    prediction: np.ndarray
    """(N, K) numbers, or a probability per class."""
    curves: list[np.ndarray]
    """For each trial of the leading network: its mean training and held-out error, by update."""
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    levels: np.ndarray | None = None
    """For numbers, with the 95% interval above: the least level whose interval holds the target."""
    rows: np.ndarray | None = None
    """Of a large table only a sample is held out: these are its places in the table."""
    wild_rows: np.ndarray | None = None
    """With `rows`: the places of the first wild targets in the whole table."""

    def of_sample(self, kept: np.ndarray, rows: np.ndarray) -> "HeldOut":
        own = {name: v[kept] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **own, rows=rows[kept])


@dataclass
class Selection:
    problem: Problem
    folds: np.ndarray
    entries: list[Entry]
    trials: list[list[Trial]]
    held_out: list[np.ndarray]
    """For each entry, what each stop predicts for each row while that row is held out."""
    weights: list[np.ndarray]
    """For each entry, how much each stop counts."""

    def prediction(self) -> np.ndarray:
        """The stacked prediction for each held-out row: standardised numbers, or logits."""
        return np.tensordot(np.concatenate(self.weights), np.concatenate(self.held_out), 1)

    def linear_prediction(self) -> np.ndarray:
        """What the plain linear model would predict alone; for classes, calibrated as any is."""
        own = self.held_out[[entry.recipe.name for entry in self.entries].index("linear")]
        return np.tensordot(stack(own, self.problem), own, 1)

    def curves(self) -> list[np.ndarray]:
        leading = np.argmax([weights.sum() for weights in self.weights])
        return [np.array(trial.curve) for trial in self.trials[leading]]

    def avoidable(self) -> np.ndarray:
        """For each row, the squared error that is chance in the few trials that held it out.

        Networks of different recipes disagree by about the chance in each.
        """
        shares = np.array(
            [
                w.sum() * bool(e.recipe.hidden)
                for e, w in zip(self.entries, self.weights, strict=True)
            ]
        )
        if len(used := np.flatnonzero(shares)) < 2:
            return np.zeros(self.problem.targets.shape)
        each = [np.tensordot(self.weights[e] / shares[e], self.held_out[e], 1) for e in used]
        return (
            np.var(each, axis=0, ddof=1) * (shares.sum() ** 2 - shares @ shares) / (len(used) - 1)
        )

    def variance(self) -> np.ndarray:
        """What the committee's variance would be for each held-out row."""
        spread = (np.concatenate(self.held_out) - self.prediction()) ** 2
        variance = np.tensordot(np.concatenate(self.weights), spread, 1)
        tasks = [
            (trial, stop, weights.sum())
            for trials, weights in zip(self.trials, self.weights, strict=True)
            if weights.any()
            for trial, stop in zip(
                trials[: self.folds.max() + 1], _stops(weights, self.folds.max() + 1), strict=True
            )
        ]
        own = parallel_map(
            lambda t: t[0].stops[t[1]].posterior().predict(t[0].held_out.X)[1], tasks
        )
        for (trial, _, share), part in zip(tasks, own, strict=True):
            variance[self.folds == trial.fold] += share * part
        return variance

    def members(self, effort: Effort) -> list[Member]:
        chosen = [
            (trial, stop, weights.sum() / entry.members)
            for entry, trials, weights in zip(self.entries, self.trials, self.weights, strict=True)
            if weights.any()
            for trial, stop in zip(trials, _stops(weights, entry.members), strict=False)
        ]
        jobs = {
            f"member {n}": Job(partial(_member, self.problem, *each), bool(each[0].recipe.hidden))
            for n, each in enumerate(chosen)
        }
        return effort.run(jobs, 0.7, effort.stage("Training on all rows"))


def _member(
    problem: Problem, trial: Trial, stop: int, share: float, known: State | None
) -> tuple[State, Member]:
    training = trial.finished(stop, problem, known)
    state, posterior = training.state(), training.posterior().on_host()
    return state, Member(trial.recipe.name, float(share), posterior, trial.projection)


def select(
    problem: Problem,
    folds: np.ndarray,
    entries: list[Entry],
    groups: np.ndarray,
    seed_and_round: tuple[int, int],
    run: Callable[[dict[str, Job]], list[Any]],
) -> Selection:
    (seed, round_), jobs = seed_and_round, {}
    for e, entry in enumerate(entries):
        for n in range(entry.trials):
            own_seed = int(np.random.SeedSequence([seed, e, n]).generate_state(1)[0])
            settings = entry.recipe, problem, folds, n % (folds.max() + 1), groups, own_seed
            jobs[f"trial {round_} {e} {n}"] = Job(
                partial(_attempt, settings), bool(entry.recipe.hidden)
            )
    done = iter(run(jobs))
    trials, held_out = [], []
    for entry in entries:
        own = [next(done) for _ in range(entry.trials)]
        total = np.zeros((len(own[0][1]), *problem.targets.shape))
        for trial, predictions in own:
            total[:, folds == trial.fold] += predictions
        trials.append([trial for trial, _ in own])
        held_out.append(total / np.bincount([trial.fold for trial, _ in own])[folds, None])
    return Selection(problem, folds, entries, trials, held_out, stacked(entries, held_out, problem))


def _attempt(settings: Any, known: State | None) -> tuple[State, tuple[Trial, np.ndarray]]:
    trial = run_trial(*settings, known=known)
    return trial.state(), (trial, _held_out_predictions(trial))


def _held_out_predictions(trial: Trial) -> np.ndarray:
    X, network = trial.held_out.X, trial.held_out.network
    if network.output == "linear":
        with compiling_once(len(X)):
            return np.stack([to_host(network.predict(stop.w, X)) for stop in trial.stops])
    return np.stack([stop.posterior().moderated_logits(X) for stop in trial.stops])


def stacked(entries: list[Entry], held_out: list[np.ndarray], problem: Problem) -> list[np.ndarray]:
    """Stack all the stops of all entries, leaving out the slightest entry until none is slight."""
    owner = np.repeat(np.arange(len(entries)), list(map(len, held_out)))
    candidates = np.concatenate(held_out)
    running = np.array([entry.members > 0 for entry in entries])
    while True:
        weights = np.zeros(len(owner))
        weights[running[owner]] = stack(candidates[running[owner]], problem)
        shares = np.where(running, np.bincount(owner, weights) / weights.sum(), np.inf)
        if shares.min() >= _LEAST_SHARE:
            return [weights[owner == e] for e in range(len(entries))]
        running[shares.argmin()] = False


def _stops(weights: np.ndarray, count: int) -> np.ndarray:
    """A stop for each of so many members, in proportion to the stops' weights."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)
