"""Threads for independent work, each on a single BLAS thread.

hessnet uses as many threads as BLAS may, so `threadpoolctl.threadpool_limits` and
`OMP_NUM_THREADS` limit it too.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

CORES: int = cpu_count()


class _Share(threading.local):
    """What the current thread may use (None: as BLAS may), and the flags that call it off."""

    threads: int | None = None
    cancel_flags: tuple[threading.Event, ...] = ()


class _SingleBlas:
    """Holds BLAS to one thread while anyone is inside. The setting is the whole process's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[int] = []

    def threads_outside(self) -> int:
        counts = self._before or [library.get_num_threads() for library in _blas_libraries()]
        return min(counts, default=CORES)

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._before = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for library, count in zip(_blas_libraries(), self._before, strict=True):
                    library.set_num_threads(count)
                self._before = []


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand; the bound only keeps nested work from waiting for a free one.
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="hessnet")


_share = _Share()
_single_blas = _SingleBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def available_threads() -> int:
    return _share.threads or _single_blas.threads_outside()


def check_cancelled() -> None:
    """Raise if the work that this thread is part of has failed or been interrupted."""
    for flag in _share.cancel_flags:
        if flag.is_set():
            raise CancelledError


@contextmanager
def limited_threads(threads: int, *cancel_flags: threading.Event) -> Iterator[None]:
    """Inside, hessnet uses at most `threads` threads and BLAS one, so results repeat exactly."""
    before = _share.threads, _share.cancel_flags
    _share.threads, _share.cancel_flags = threads, cancel_flags or _share.cancel_flags
    try:
        with _single_blas:
            yield
    finally:
        _share.threads, _share.cancel_flags = before


def parallel_map(work: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """`work` of each task, in order. The first failure, or Ctrl-C, calls off the rest."""
    threads = available_threads()
    workers = max(1, min(threads, len(tasks)))
    outcomes: list[Any] = [None] * len(tasks)
    queue = iter(list(enumerate(tasks)))
    failures: list[BaseException] = []
    cancel = threading.Event()
    flags = (*_share.cancel_flags, cancel)
    float_errors: Any = np.geterr()

    def drain() -> None:
        try:
            with limited_threads(threads // workers, *flags), np.errstate(**float_errors):
                for index, task in queue:
                    check_cancelled()
                    outcomes[index] = work(task)
        except BaseException as failure:
            failures.append(failure)
            cancel.set()

    with _single_blas:
        helpers = [_pool().submit(drain) for _ in range(workers - 1)]
        try:
            drain()
            if busy := [helper for helper in helpers if not helper.cancel()]:
                wait(busy)
        finally:
            cancel.set()
    if failures:
        raise failures[0]
    return outcomes
