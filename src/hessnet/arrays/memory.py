"""Refuse a result that cannot fit, before any work is done on it."""

import psutil

from hessnet.arrays.namespace import Array

_ALWAYS_FITS = 1 << 27  # below this, asking the system would cost more than it could save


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
        return psutil.virtual_memory().available
    from torch import cuda

    cached = cuda.memory_reserved(like.device) - cuda.memory_allocated(like.device)
    return cuda.mem_get_info(like.device)[0] + cached
