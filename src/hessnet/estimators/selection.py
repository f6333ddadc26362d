"""From trials on the folds to a committee on all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from hessnet.arrays.threads import parallel_map
from hessnet.estimators.committee import Member
from hessnet.estimators.problem import Problem
from hessnet.estimators.progress import Progress
from hessnet.estimators.recipes import Recipe
from hessnet.estimators.stacking import stack
from hessnet.estimators.trials import Trial, run_trial
from hessnet.network.passes import compiling_once

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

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

    def members(self, progress: Progress) -> list[Member]:
        tasks = [
            (trial, stop, weights.sum() / entry.members)
            for entry, trials, weights in zip(self.entries, self.trials, self.weights, strict=True)
            if weights.any()
            for trial, stop in zip(trials, _stops(weights, entry.members), strict=False)
        ]

        def member(task: tuple[Trial, int, float]) -> Member:
            trial, stop, share = task
            posterior = trial.finished(stop, self.problem).posterior()
            return Member(trial.recipe.name, float(share), posterior, trial.projection)

        return _counted(member, tasks, progress, "Training on all rows")


def select(
    problem: Problem,
    folds: np.ndarray,
    entries: list[Entry],
    groups: np.ndarray,
    seed: int,
    progress: Progress,
) -> Selection:
    count = folds.max() + 1
    tasks = [(e, number) for e, entry in enumerate(entries) for number in range(entry.trials)]

    def attempt(task: tuple[int, int]) -> tuple[Trial, np.ndarray]:
        own_seed = int(np.random.SeedSequence([seed, *task]).generate_state(1)[0])
        trial = run_trial(
            entries[task[0]].recipe, problem, folds, task[1] % count, groups, own_seed
        )
        return trial, _held_out_predictions(trial)

    done = iter(_counted(attempt, tasks, progress, "Trying networks on held-out rows"))
    trials, held_out = [], []
    for entry in entries:
        own = [next(done) for _ in range(entry.trials)]
        total = np.zeros((len(own[0][1]), *problem.targets.shape))
        for trial, predictions in own:
            total[:, folds == trial.fold] += predictions
        trials.append([trial for trial, _ in own])
        held_out.append(total / np.bincount([trial.fold for trial, _ in own])[folds, None])
    return Selection(
        problem, folds, entries, trials, held_out, _weights(entries, held_out, problem)
    )


def _held_out_predictions(trial: Trial) -> np.ndarray:
    X, network = trial.held_out.X, trial.held_out.network
    if network.output == "linear":
        with compiling_once(len(X)):
            return np.stack([network.predict(stop.w, X) for stop in trial.stops])
    return np.stack([stop.posterior().moderated_logits(X) for stop in trial.stops])


def _weights(
    entries: list[Entry], held_out: list[np.ndarray], problem: Problem
) -> list[np.ndarray]:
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


def _counted(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], progress: Progress, title: str
) -> list[Outcome]:
    done: list[None] = []

    def counting(task: Task) -> Outcome:
        outcome = work(task)
        done.append(None)
        progress(title, len(done), len(tasks))
        return outcome

    progress(title, 0, len(tasks))
    return parallel_map(counting, tasks)
