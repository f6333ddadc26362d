"""The long work of a fit: how far it has come, how long it may take, and what a kill would lose."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from hessnet import tuning
from hessnet.arrays.jobs import jobs_at_once, run_jobs
from hessnet.arrays.parts import Part, Parts
from hessnet.network.passes import job
from hessnet.optimize.deadline import within

type Progress = Callable[[str, int, int], None]
"""Gets the title of a stage, its finished work and its total. Any thread may call it."""

type JobState = dict[str, Any]
"""Numbers and arrays from which a job's outcome can be made again at little cost."""


def silent(title: str, done: int, total: int) -> None:
    pass


class Job(NamedTuple):
    work: Callable[[JobState | None], tuple[JobState, Any]]
    """Gets its state if an earlier run has found it. Returns that state and the outcome."""
    slow: bool
    """Only slow jobs are held to the time budget, so that there always is a linear model."""


class Store(Protocol):
    """Where a checkpoint is kept."""

    def states_for(self, fingerprint: str) -> dict[str, JobState]: ...

    def save(self, states: dict[str, JobState]) -> None: ...


class Runner:
    """Runs the jobs of one fit. Its clock starts when it is made."""

    def __init__(
        self, progress: Progress = silent, seconds: float | None = None, store: Store | None = None
    ) -> None:
        self.progress, self.store = progress, store
        self.states: dict[str, JobState] = {}
        self.stopped_early = False
        self._end = time.monotonic() + (math.inf if seconds is None else seconds)
        self._lock = threading.Lock()

    def resume(self, fingerprint: str) -> None:
        """Take up the finished jobs of an earlier run of the same fit."""
        self.states = self.store.states_for(fingerprint) if self.store else {}
        if self.states:
            self.progress("Going on from the checkpoint", 0, 1)

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def run(
        self, jobs: Mapping[str, Job], share: float, report: Callable[[float], None]
    ) -> list[Any]:
        """Within a `share` of the time left. `report` gets the part of the work that is done."""
        names, started = list(jobs), time.monotonic()
        waiting = {name for name, each in jobs.items() if each.slow and name not in self.states}
        waves = max(1, math.ceil(len(waiting) / jobs_at_once()))
        seconds = share * self.seconds_left / waves
        tasks = [
            (each.work, self.states.get(name), seconds if each.slow else math.inf)
            for name, each in jobs.items()
        ]
        durations, parts = list[float](), [0.0]

        def finished(number: int, result: tuple[JobState, Any, float]) -> None:
            with self._lock:
                self.stopped_early |= bool(result[0]["cut"])
                self._remember({names[number]: result[0]})
                if names[number] in waiting:  # the jobs still running are well on their way too
                    durations.append(result[2])
                    expected = waves * statistics.fmean(durations) + 1e-9
                    parts.append(min((time.monotonic() - started) / expected, 0.99))
                    report(max(parts))

        report(0.0)
        results = run_jobs(_run_job, tasks, finished)
        report(1.0)
        return [outcome for _, outcome, _ in results]

    def stage(self, title: str, start: float = 0.0, stop: float = 1.0) -> Callable[[float], None]:
        """A `report` for work that takes a stage from one part of its whole to another."""
        span = stop - start
        return lambda part: self.progress(title, round(1000 * (start + part * span)), 1000)

    def where_rows_are[Outcome](
        self, parts: Parts, title: str, work: Callable[[Part], Outcome]
    ) -> Outcome:
        """`work` on all the rows of `parts`: here, or on one worker of their cluster."""
        self.progress(title, 0, 1)
        if not parts.remote:
            return work(parts.gathered(lambda rows: rows))
        # Sent in one piece with `work`, this is the very copy that `work` uses there.
        outcome, copy = parts.gathered(partial(_beside, self, work))
        self.stopped_early |= copy.stopped_early
        self._remember(copy.states)
        return outcome

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"states": self.states, "stopped_early": self.stopped_early}
        return Runner, (silent, self.seconds_left), state

    def _remember(self, states: dict[str, JobState]) -> None:
        new, self.states = states.keys() - self.states.keys(), self.states | states
        if new and self.store:
            self.store.save(self.states)


def _beside[Outcome](
    runner: Runner, work: Callable[[Part], Outcome], rows: Part
) -> tuple[Outcome, Runner]:
    return work(rows), runner


def _run_job(
    task: tuple[Callable[..., Any], JobState | None, float],
) -> tuple[JobState, Any, float]:
    work, known, seconds = task
    started = time.monotonic()
    with job(steps=tuning.FIT_STEPS), within(seconds) as deadline:
        state, outcome = work(known)
    cut = deadline.missed or bool(known and known["cut"])
    return state | {"cut": cut}, outcome, time.monotonic() - started
