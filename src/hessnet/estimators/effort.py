"""The long work of a fit: how far it has come, how long it may take, and what a kill would lose."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from hessnet.arrays.jobs import jobs_at_once, run_jobs
from hessnet.arrays.threads import limited_threads
from hessnet.network.passes import compiling, may_compile
from hessnet.optimize.deadline import within

Progress: TypeAlias = Callable[[str, int, int], None]
"""Gets the title of a stage, its finished work and its total. Any thread may call it."""

State: TypeAlias = dict[str, Any]
"""Numbers and arrays from which a job's outcome can be made again at little cost."""


def silent(title: str, done: int, total: int) -> None:
    pass


class Job(NamedTuple):
    work: Callable[[State | None], tuple[State, Any]]
    """Gets its state if an earlier run has found it. Returns that state and the outcome."""
    slow: bool
    """Only slow jobs are held to the time budget, so that there always is a linear model."""


class Effort:
    """`save` is handed the states of all finished jobs whenever there is a new one."""

    def __init__(
        self,
        progress: Progress = silent,
        seconds: float = math.inf,
        states: dict[str, State] | None = None,
        save: Callable[[dict[str, State]], None] | None = None,
    ) -> None:
        self.progress, self.states, self.save = progress, states or {}, save
        self.stopped_early = False
        self._end, self._lock = time.monotonic() + seconds, threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def run(
        self, jobs: Mapping[str, Job], share: float, report: Callable[[float], None]
    ) -> list[Any]:
        """Within a `share` of the time left. `report` gets the part of the work that is done."""
        names, started = list(jobs), time.monotonic()
        waiting = {name for name, job in jobs.items() if job.slow and name not in self.states}
        waves = max(1, math.ceil(len(waiting) / jobs_at_once()))
        seconds = share * self.seconds_left / waves
        tasks = [
            (job.work, self.states.get(name), seconds if job.slow else math.inf, may_compile())
            for name, job in jobs.items()
        ]
        durations, parts = list[float](), [0.0]

        def finished(number: int, result: tuple[State, Any, float]) -> None:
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
        return lambda part: self.progress(
            title, round(1000 * (start + part * (stop - start))), 1000
        )

    def absorb(self, copy: "Effort") -> None:
        """Take in what a copy has done in another process."""
        self.stopped_early |= copy.stopped_early
        self._remember(copy.states)

    def __reduce__(self) -> tuple[Any, ...]:
        settings = silent, self.seconds_left, self.states
        return Effort, settings, {"stopped_early": self.stopped_early}

    def _remember(self, states: dict[str, State]) -> None:
        new, self.states = states.keys() - self.states.keys(), self.states | states
        if new and self.save:
            self.save(self.states)


def _run_job(
    task: tuple[Callable[..., Any], State | None, float, bool],
) -> tuple[State, Any, float]:
    work, known, seconds, compiles = task
    started = time.monotonic()
    with limited_threads(), compiling(compiles), within(seconds) as deadline:
        state, outcome = work(known)
    cut = deadline.missed or bool(known and known["cut"])
    return state | {"cut": cut}, outcome, time.monotonic() - started
