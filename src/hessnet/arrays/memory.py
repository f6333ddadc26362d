"""Refuse a result that cannot fit, before any work is done on it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from hessnet.arrays.namespace import Array

_ALWAYS_FITS = 1 << 27  # below this, asking the system would cost more than it could save
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the limit, the use, and the prefix of statistics.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def fits_in_memory(n_bytes: int, like: Array = None) -> bool:
    """That of the device which holds `like`."""
    return n_bytes < _ALWAYS_FITS or n_bytes < _free_bytes(like)


def require_memory(n_bytes: int, what: str, way_out: str, like: Array = None) -> None:
    if not fits_in_memory(n_bytes, like):
        free = _free_bytes(like)
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. {way_out}"
        )


def _free_bytes(like: Array) -> int:
    if not getattr(like, "is_cuda", False):
        return min([psutil.virtual_memory().available, *_free_in_control_groups()])
    from torch import cuda

    cached = cuda.memory_reserved(like.device) - cuda.memory_allocated(like.device)
    return cuda.mem_get_info(like.device)[0] + cached


def _free_in_control_groups() -> Iterator[int]:
    """Under each limit that a container, systemd or a batch system has set; psutil sees none."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _GROUP_FILES:
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # it is not visible here, or its limit is "max"
                    yield _free_in(_ALL_GROUPS / controller / group, *_GROUP_FILES[controller])


def _free_in(group: Path, limit: str, used: str, prefix: str) -> int:
    """Cached files count as used, but give way."""
    free = int((group / limit).read_text()) - int((group / used).read_text())
    counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    return free + sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
