"""Threads for independent work, each on a single BLAS thread.

hessnet uses as many threads as BLAS may, so `threadpoolctl.threadpool_limits` and
`OMP_NUM_THREADS` limit it too.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

from hessnet.arrays.blas import SingleBlas


@cache
def cores() -> int:
    """How many this process may use, under any limit of its container."""
    from joblib import cpu_count  # slow to load, and work on a few rows never asks

    return cpu_count()


class _Share(NamedTuple):
    """The threads that some work may use (0: as BLAS may), and its jobs' failures."""

    threads: int = 0
    failures: tuple[list[BaseException], ...] = ()


def fork_safe_lock() -> threading.Lock:
    """A fork waits for it, or the child could inherit it locked by a thread that it lacks."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


single_blas = SingleBlas(fork_safe_lock())
compiler_lock = fork_safe_lock()
"""Held while code is compiled: two threads that need one program would else both make it."""
_share = contextvars.ContextVar("share", default=_Share())  # noqa: B039  It is immutable.

# The inboxes of idle threads. A ThreadPoolExecutor takes twice as long to hand work over and back,
# which is as long as a gradient over a few thousand rows takes.
_idle: list[SimpleQueue[Any]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def available_threads() -> int:
    return _share.get().threads or min(single_blas.threads_outside() or [cores()])


def check_cancelled() -> None:
    """Raise if a job that this work is part of has failed or been interrupted."""
    if any(_share.get().failures):
        raise CancelledError


@contextmanager
def limited_threads(threads: int = 0) -> Iterator[None]:
    """Inside, BLAS has one thread, so results repeat exactly, and hessnet at most `threads`."""
    token = _share.set(_share.get()._replace(threads=threads or available_threads()))
    try:
        with single_blas:
            yield
    finally:
        _share.reset(token)


def parallel_map[Task, Outcome](
    work: Callable[[Task], Outcome], tasks: Sequence[Task]
) -> list[Outcome]:
    """`work` of each task, in order. The first failure, or Ctrl-C, calls off the rest.

    Work that calls BLAS belongs inside `single_blas`.
    """
    threads = available_threads()
    workers = max(1, min(threads, len(tasks)))
    outcomes: list[Any] = [None] * len(tasks)
    waiting = iter(range(workers, len(tasks)))
    failures: list[BaseException] = []
    share = _Share(threads // workers, (*_share.get().failures, failures))

    def drain(index: int | None) -> None:
        _share.set(share)
        try:
            while index is not None and not failures:
                outcomes[index] = work(tasks[index])
                index = next(waiting, None)
        except BaseException as failure:
            failures.append(failure)

    finished: SimpleQueue[None] = SimpleQueue()
    for first in range(1, workers):
        _idle_inbox().put((contextvars.copy_context(), drain, first, finished))
    contextvars.copy_context().run(drain, 0 if tasks else None)
    try:
        for _ in range(1, workers):
            finished.get()
    except BaseException as interruption:
        failures.append(interruption)
    if failures:
        raise failures[0]
    return outcomes


def _idle_inbox() -> SimpleQueue[Any]:
    try:
        return _idle.pop()
    except IndexError:
        inbox: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="hessnet", daemon=True).start()
        return inbox


def _serve(inbox: SimpleQueue[Any]) -> None:
    single_blas.hold_own_thread()
    while True:
        context, drain, first, finished = inbox.get()
        context.run(drain, first)
        del context, drain  # an idle thread must not keep the data alive
        _idle.append(inbox)
        finished.put(None)
