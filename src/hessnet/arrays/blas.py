"""BLAS's own threads, which are held at one while hessnet's threads work."""

import threading
from functools import cached_property
from typing import Any

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the libraries are listed.
from threadpoolctl import OpenBLASController, ThreadpoolController


class SingleBlas:
    """Holds BLAS to one thread for whoever is inside. Threads may come and go in any order."""

    def __init__(self, lock: threading.Lock) -> None:
        self._lock = lock

    def threads_outside(self) -> list[int]:
        """Each library's limit, as the user has set it."""
        with self._lock:
            return [limit for hold in self._holds for limit in hold.limits_outside()]

    def hold_own_thread(self) -> None:
        """For good, in the libraries whose limit is a thread's own."""
        with self._lock:
            for hold in self._holds:
                if isinstance(hold, _ThreadHold):
                    hold.take()

    def __enter__(self) -> None:
        with self._lock:
            for hold in self._holds:
                hold.take()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for hold in self._holds:
                hold.release()

    @cached_property
    def _holds(self) -> list[_Hold]:
        """In MKL, and in OpenBLAS on OpenMP, a limit is one thread's; elsewhere, the process's."""
        blas = ThreadpoolController().select(user_api="blas")
        on_openmp = blas.select(internal_api="openblas").select(threading_layer="openmp")
        own = blas.select(internal_api="mkl").lib_controllers + on_openmp.lib_controllers
        shared = [library for library in blas.lib_controllers if library not in own]
        return [kind(each) for kind, each in [(_Hold, shared), (_ThreadHold, own)] if each]


class _Hold:
    """The first to take it lowers the limits, and the last to release it puts them back."""

    def __init__(self, libraries: list[Any]) -> None:
        self._libraries, self._users, self._before = libraries, 0, list[int]()

    def limits_outside(self) -> list[int]:
        return self._before if self._users else [each.get_num_threads() for each in self._libraries]

    def take(self) -> None:
        if not self._users:
            self._before = self.limits_outside()
            self._set([1] * len(self._before))
        self._users += 1

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            self._set(self._before)

    def _set(self, limits: list[int]) -> None:
        # threadpoolctl ignores all threads but the first that set OpenBLAS's limit. That claim
        # must not stop this thread, and this thread's must not stop the user's.
        OpenBLASController.clear_controlling_thread(force=True)
        for library, limit in zip(self._libraries, limits, strict=True):
            library.set_num_threads(limit)
        OpenBLASController.clear_controlling_thread(force=True)


class _ThreadHold(_Hold, threading.local):
    """Each thread sees one of its own."""
