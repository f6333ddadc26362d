"""Trials on the folds, how much each kind of network counts, and the members that follow."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.arrays.threads import parallel_map
from hessnet.fit.folds import assign_folds
from hessnet.fit.judging import Judges, Tried, after_heat, heat_folds
from hessnet.fit.recipes import Recipe
from hessnet.fit.runner import Job, JobState, Runner
from hessnet.fit.search import TRYING, Candidate, Search
from hessnet.fit.trials import Trial, run_trial
from hessnet.fit.wide import WideTrial, run_wide_trial
from hessnet.model.committee import Committee, Member
from hessnet.targets.base import Target, Unseen
from hessnet.targets.problem import CodedRows, Problem

_GRID = 2.0**23


@dataclass(frozen=True)
class Stack:
    """The candidates' outputs for held-out rows, and their weighted sum."""

    each: list[np.ndarray]
    """For each candidate, (stops, N, K)."""
    weights: list[np.ndarray]
    """For each candidate, how much each stop counts."""
    outputs: np.ndarray
    linear: np.ndarray
    """What the plain linear model gives alone; for classes, calibrated as any is."""

    @classmethod
    def of(
        cls, target: Target, candidates: list[Candidate], each: list[np.ndarray], problem: Problem
    ) -> Stack:
        """All stops are stacked, and again without the slightest candidate until none is slight.

        Few rows cannot tell the candidates apart, and so leave much of the weight to a process.
        """
        owner, stops = np.repeat(np.arange(len(each)), list(map(len, each))), np.concatenate(each)
        running = np.array([candidate.members > 0 for candidate in candidates])
        while True:
            weights = np.zeros(len(owner))
            weights[running[owner]] = target.stack(stops[running[owner]], problem)
            shares = np.where(running, np.bincount(owner, weights) / weights.sum(), np.inf)
            if shares.min() >= tuning.LEAST_SHARE:
                break
            running[shares.argmin()] = False
        if (trusted := np.array([c.recipe.process for c in candidates])[owner]).any():
            own = tuning.PROCESS_ROWS / (tuning.PROCESS_ROWS + len(problem))
            weights = (1 - own) * weights + own * trusted
        linear = each[[candidate.recipe.name for candidate in candidates].index("linear")]
        linear = np.tensordot(target.stack(linear, problem), linear, 1)
        by_candidate = [weights[owner == c] for c in range(len(each))]
        return cls(each, by_candidate, np.tensordot(weights, stops, 1), linear)

    def of_first(self, rows: int) -> Stack:
        each = [own[:, :rows] for own in self.each]
        return Stack(each, self.weights, self.outputs[:rows], self.linear[:rows])


@dataclass(frozen=True)
class Selection:
    """The outcome of one round of cross-validation."""

    target: Target
    problem: Problem
    folds: np.ndarray
    candidates: list[Candidate]
    trials: list[list[Any]]
    stack: Stack

    @property
    def leading(self) -> int:
        """The candidate that counts most."""
        return int(np.argmax([weights.sum() for weights in self.stack.weights]))

    def curves(self) -> list[np.ndarray]:
        each = zip(self.trials, self.stack.weights, strict=True)  # a process takes no updates
        leading = np.argmax([weights.sum() - (not trials[0].curve) for trials, weights in each])
        return [np.array(trial.curve) for trial in self.trials[leading]]

    def members(self, runner: Runner) -> Committee:
        chosen = [
            (trial, stop, weights.sum() / candidate.members)
            for candidate, trials, weights in self._used()
            for trial, stop in zip(trials, _stops(weights, candidate.members), strict=False)
        ]
        jobs = {
            f"member {n}": Job(partial(_member, self.problem, *each), bool(each[0].recipe.hidden))
            for n, each in enumerate(chosen)
        }
        return Committee(runner.run(jobs, tuning.MEMBER_TIME, runner.stage("Training on all rows")))

    def unseen(self, groups: np.ndarray | None) -> Unseen:
        """With the variance that the committee would have, where the error bars need it."""
        stack, folds = self.stack, self.folds.max() + 1
        spread = (np.concatenate(stack.each) - stack.outputs) ** 2
        variance = np.tensordot(np.concatenate(stack.weights), spread, 1)
        tasks = [
            (trial, stop, weights.sum())
            for _, trials, weights in (self._used() if self.problem.likelihood.has_noise else ())
            for trial, stop in zip(trials[:folds], _stops(weights, folds), strict=True)
        ]
        own = parallel_map(lambda t: t[0].held_out_variance(t[1]), tasks)
        for (trial, _, share), part in zip(tasks, own, strict=True):
            variance[self.folds == trial.fold] += share * part
        return Unseen(
            self.problem, stack.outputs, variance, self._trial_variance(), group_count(groups)
        )

    def _trial_variance(self) -> np.ndarray | float:
        """Networks of different kinds disagree by about the chance error in each."""
        each = zip(self.candidates, self.stack.weights, self.stack.each, strict=True)
        used = [(w, own) for candidate, w, own in each if candidate.recipe.hidden and w.any()]
        if len(used) < 2:
            return 0.0
        shares = np.array([w.sum() for w, _ in used])
        spread = np.var([np.tensordot(w / w.sum(), own, 1) for w, own in used], axis=0, ddof=1)
        return spread * (shares.sum() ** 2 - shares @ shares) / (len(used) - 1)

    def _used(self) -> list[tuple[Candidate, list[Any], np.ndarray]]:
        each = zip(self.candidates, self.trials, self.stack.weights, strict=True)
        return [(candidate, trials, w) for candidate, trials, w in each if w.any()]


def cross_validate(search: Search, rows: CodedRows, round_: int | str = 0) -> Selection:
    """Train each candidate without each fold in turn. A fit numbers its rounds."""
    features = _on_grid(search.encoder.features(rows.coded, rows))
    target = search.target if search.only else search.target.scaled_to(features, rows)
    problem = target.problem(features, rows)
    problem = replace(problem, targets=_on_grid(problem.targets), device=search.device)
    strata, wanted = target.strata(rows.values), search.folds(len(problem))
    folds = assign_folds(problem, rows.groups, strata, wanted, search.seed)
    count, judges = int(folds.max()) + 1, Judges.of(problem, folds, rows.groups)
    candidates = dict(enumerate(search.candidates(problem, count)))
    done: dict[tuple[int, int], Tried] = {}
    work = partial(_tried, search, judges)

    def run(most: int, share: float, start: float, stop: float) -> None:
        """Bring each candidate that is still in the running up to so many trials."""
        jobs = {
            (c, n): Job(partial(work, each.recipe, c, n), bool(each.recipe.hidden))
            for c, each in candidates.items()
            for n in range(min(most, each.trials))
            if (c, n) not in done
        }
        named = {f"trial {round_} {c} {n}": job for (c, n), job in jobs.items()}
        outcomes = search.runner.run(named, share, search.runner.stage(TRYING, start, stop))
        done.update(zip(jobs, outcomes, strict=True))

    def outputs() -> list[np.ndarray]:
        return [
            judges.gathered([o for (own, _), o in done.items() if own == c]) for c in candidates
        ]

    share = tuning.START_TIME if search.start_only else tuning.TRIAL_TIME
    if heat := heat_folds(list(candidates.values()), folds):
        run(heat, share * heat / count, 0, heat / count)
        scored = judges.folds < heat
        each = dict(zip(candidates, (own[:, scored] for own in outputs()), strict=True))
        candidates = after_heat(target, candidates, each, judges.rows.on_rows(scored))
    run(max(each.trials for each in candidates.values()), share, heat / count, 1)
    trials = [[done[c, n][0] for n in range(each.trials)] for c, each in candidates.items()]
    left = list(candidates.values())
    stack = Stack.of(target, left, outputs(), judges.rows).of_first(len(problem))
    return Selection(target, problem, folds, left, trials, stack)


def _tried(
    search: Search,
    judges: Judges,
    recipe: Recipe,
    candidate: int,
    number: int,
    known: JobState | None,
) -> tuple[JobState, Tried]:
    seed = int(np.random.SeedSequence([search.seed, candidate, number]).generate_state(1)[0])
    problem, folds = judges.problem, judges.folds[: len(judges.problem)]
    start = recipe, problem, folds, (fold := number % (int(folds.max()) + 1))
    trial: Trial | WideTrial
    if recipe.effort:
        state, trial = run_wide_trial(*start, seed, len(judges.rows) > len(problem), known)
    else:
        state, trial = run_trial(*start, search.encoder.groups(), seed, search.start_only, known)
    return state, (trial, trial.outputs(judges.rows.features[judges.folds == fold]))


def group_count(groups: np.ndarray | None) -> int:
    return 0 if groups is None else len(np.unique(groups))


def _on_grid(standard: np.ndarray) -> np.ndarray:
    """Training amplifies rounding. On this grid, a change of units leaves the same numbers."""
    return np.round(standard * _GRID) / _GRID


def _member(
    problem: Problem, trial: Trial | WideTrial, stop: int, share: float, known: JobState | None
) -> tuple[JobState, Member]:
    state, member = trial.member(stop, problem, known)
    return state, replace(member, share=float(share))


def _stops(weights: np.ndarray, count: int) -> np.ndarray:
    """A stop for each of so many members, in proportion to the stops' weights."""
    return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(count) + 0.5) / count)
