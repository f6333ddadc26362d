"""Independent jobs, such as members and restarts: on threads, or wherever joblib is told to."""

from collections.abc import Callable, Sequence
from typing import Any

from hessnet.arrays.threads import available_threads, parallel_map


def chosen_backend_jobs() -> int:
    """How many jobs a `joblib.parallel_config` around this call runs elsewhere at once, or 0."""
    from joblib.parallel import get_active_backend  # slow to load, and only a fit needs it

    backend, jobs = get_active_backend(prefer="threads")
    if getattr(backend, "supports_sharedmem", False):
        return 0
    return backend.effective_n_jobs(jobs or -1)


def jobs_at_once() -> int:
    return chosen_backend_jobs() or available_threads()


def run_jobs[Task, Outcome](
    work: Callable[[Task], Outcome],
    tasks: Sequence[Task],
    finished: Callable[[int, Outcome], Any] = lambda number, outcome: None,
) -> list[Outcome]:
    """`work` of each task, in order. In another process it must set its own threads."""

    from joblib import Parallel, delayed

    def run(number: int) -> Outcome:
        finished(number, outcome := work(tasks[number]))
        return outcome

    if not (jobs := chosen_backend_jobs()):
        return parallel_map(run, range(len(tasks)))
    outcomes = []
    parallel = Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)
    for number, outcome in enumerate(parallel(map(delayed(work), tasks))):
        finished(number, outcome)
        outcomes.append(outcome)
    return outcomes
