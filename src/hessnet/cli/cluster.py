"""`--scheduler`: the connection to a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hessnet import __version__
from hessnet.arrays.parts import Parts
from hessnet.cli.console import tell
from hessnet.fit.runner import Progress

_CONNECTING_SECONDS, _WAITING_SECONDS = 10, 60


@contextmanager
def sender(address: str | None) -> Iterator[Callable[[Progress, Parts], Parts]]:
    """What takes a table's parts to the workers. Without an `address` they stay here."""
    if address is None:
        yield lambda _, parts: parts
        return
    try:
        from distributed import Client

        from hessnet.arrays.cluster import ClusterParts
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'hessnet[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error})") from None

    def version() -> str:  # defined in here, it is sent whole, and runs where hessnet is lacking
        try:
            return __import__("hessnet").__version__
        except ImportError:
            return "none"

    def send(progress: Progress, parts: Parts) -> Parts:
        progress("Sending the rows to the workers", 0, 1)
        return ClusterParts.sent(client, parts)

    with client:
        if not client.nthreads():
            tell([f"waiting up to {_WAITING_SECONDS} s for a worker to join {address}"])
        try:
            client.wait_for_workers(1, timeout=_WAITING_SECONDS)
        except TimeoutError:
            raise ValueError(f"the scheduler at {address} has no workers") from None
        for worker, found in client.run(version).items():
            if found != __version__:
                raise ValueError(
                    f"the worker {worker} needs hessnet {__version__}, and has {found}"
                )
        yield send
