"""Refuse a result that cannot fit, before any work is done on it."""

import psutil

_ALWAYS_FITS = 1 << 27  # below this, asking the system would cost more than it could save


def fits_in_memory(n_bytes: int) -> bool:
    return n_bytes < _ALWAYS_FITS or n_bytes < psutil.virtual_memory().available


def require_memory(n_bytes: int, what: str, way_out: str) -> None:
    if not fits_in_memory(n_bytes):
        free = psutil.virtual_memory().available
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. {way_out}"
        )
