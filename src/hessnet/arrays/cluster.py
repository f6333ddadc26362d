"""Parts that stay on the workers of a Dask cluster. Functions go to them, and outcomes return."""

import copy
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker, get_worker

from hessnet.arrays.parts import Part, Parts, joined, rows_of
from hessnet.arrays.threads import check_cancelled, limited_threads

_LANE_BYTES = 256 << 20  # a task has all its parts in memory, and a worker may have spilled them
_PART_BYTES = 64 << 20
_ATTEMPTS = 6

Steps = tuple[Callable[[Part], Part], ...]


class ClusterParts(Parts):
    """Dask computes a lost part again where it knows how. Else `remake` gives its future anew."""

    remote = True

    def __init__(
        self,
        client: Client,
        futures: list[Future],
        remake: Callable[[int], Future] | None,
        steps: Steps = (),
    ) -> None:
        self._client, self._futures, self._remake, self._steps = client, futures, remake, steps
        self._lock = threading.Lock()

    @classmethod
    def sent(cls, client: Client, parts: Parts) -> ClusterParts:
        """Local parts, dealt out to the workers in turn."""

        def send(number: int) -> Future:
            client.wait_for_workers(1)
            workers = sorted(client.nthreads())
            home = workers[number % len(workers)]
            return client.scatter([parts.loaders[number]()], workers=[home], hash=False)[0]

        return cls(client, list(map(send, range(len(parts.loaders)))), send)

    def mapped(self, function: Callable[[Part], Part]) -> ClusterParts:
        return ClusterParts(self._client, self._futures, self._remake, (*self._steps, function))

    def kept(self, *, in_memory: bool = False) -> ClusterParts:
        client, remake, task = self._client, self._remake, partial(_each, None, self._steps)
        futures = self._started(task, [[future] for future in self._present()])
        if remake is None:
            return ClusterParts(client, futures, None)
        return ClusterParts(client, futures, lambda n: client.submit(task, remake(n), pure=False))

    def narrowed(self, counts: list[int], row_bytes: int) -> ClusterParts:
        if max(counts) <= 2 * (rows := max(256, _PART_BYTES // row_bytes)):
            return self
        client, remake, steps = self._client, self._remake, self._steps
        cuts = [
            (n, slice(s, s + rows)) for n, count in enumerate(counts) for s in range(0, count, rows)
        ]

        def cut(whole: Future, span: slice) -> Future:
            return client.submit(_each, partial(_copied, span), steps, whole, pure=False)

        wholes = self._present()
        futures = [cut(wholes[n], span) for n, span in cuts]
        if remake is None:
            return ClusterParts(client, futures, None)
        return ClusterParts(client, futures, lambda n: cut(remake(cuts[n][0]), cuts[n][1]))

    def each[Outcome](self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        return self._run(partial(_each, function, self._steps), lambda all_: [[f] for f in all_])

    def lanes[Outcome](self, function: Callable[[Iterable[Part]], Outcome]) -> list[Outcome]:
        return self._run(partial(_lane, function, self._steps), self._by_thread)

    def gathered[Outcome](self, function: Callable[[Part], Outcome]) -> Outcome:
        # Picking comes first, so that only the rows which are wanted leave their workers.
        picked = self.kept()
        return picked._run(partial(_gathered, function), lambda futures: [futures])[0]

    def _run(
        self, task: Callable[..., Any], grouped: Callable[[list[Future]], list[list[Future]]]
    ) -> list[Any]:
        for attempt in range(_ATTEMPTS):
            try:
                return self._client.gather(self._started(task, grouped(self._present())))
            except CancelledError:  # a worker has died with rows that were sent to it
                check_cancelled()
                time.sleep(0.1 * 2**attempt)
            except KilledWorker:
                raise MemoryError("workers keep dying of this fit; give them more memory") from None
        raise ConnectionError("the cluster keeps losing the rows; see the logs of its workers")

    def _present(self) -> list[Future]:
        with self._lock:
            for number, future in enumerate(self._futures):
                if future.cancelled() and self._remake:
                    self._futures[number] = self._remake(number)
            return list(self._futures)

    def _started(self, task: Callable[..., Any], groups: list[list[Future]]) -> list[Future]:
        """Dask starts a task where its parts are."""
        return self._client.map(partial(_unpacked, task), groups, pure=False, key="hessnet")

    def _by_thread(self, futures: list[Future]) -> list[list[Future]]:
        """A lane for each thread of each worker, from the parts that the worker holds."""
        client, held = self._client, defaultdict[str, list[Future]](list)
        # Dask's `wait` needs a default client, and making one changes the settings of all threads.
        for future in futures:
            future.exception()
        homes, threads = client.who_has(futures), client.nthreads()
        sizes = client.nbytes([future.key for future in futures], summary=False)
        for future in futures:
            held[min(homes.get(future.key) or [""], key=lambda w: len(held[w]))].append(future)
        lanes = []
        for worker, own in held.items():
            size = sum(sizes.get(future.key, 0) for future in own)
            count = min(len(own), max(threads.get(worker, 1), -(-size // _LANE_BYTES)))
            lanes += [own[first::count] for first in range(count)]
        return lanes


def _unpacked(task: Callable[..., Any], parts: Sequence[Part]) -> Any:
    return task(*parts)


def _copied(span: slice, part: Part) -> Part:
    return copy.deepcopy(rows_of(part, span))  # a view would keep the whole alive


def _through(steps: Steps, part: Part) -> Part:
    for step in steps:
        part = step(part)
    return part


def _each(function: Callable[[Part], Any] | None, steps: Steps, part: Part) -> Any:
    with limited_threads(1):
        return _through((*steps, function) if function else steps, part)


def _lane(function: Callable[[Iterable[Part]], Any], steps: Steps, *parts: Part) -> Any:
    with limited_threads(1):
        return function(_through(steps, part) for part in parts)


def _gathered(function: Callable[[Part], Any], *parts: Part) -> Any:
    with limited_threads(get_worker().state.nthreads):
        return function(joined(parts))
