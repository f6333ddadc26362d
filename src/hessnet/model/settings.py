"""What a user may choose about a fit. A model keeps it, so that a refit does the same."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from hessnet.arrays.threads import available_threads, cores
from hessnet.targets.families import asked_family

MOST_MEMBERS = 200
_CELLS_PER_THREAD = 2000  # on fewer, most of the work is Python's, and threads get in the way


@dataclass(frozen=True)
class Settings:
    """As `Regressor` documents them."""

    hidden: Any = "auto"
    committee: Any = "auto"
    random_state: Any = 0
    n_jobs: Any = -1
    max_seconds: Any = None
    device: Any = "cpu"
    family: Any = "auto"
    outliers: Any = "auto"

    def __post_init__(self) -> None:
        hidden, size, seconds = self.hidden, self.committee, self.max_seconds
        sizes = hidden if isinstance(hidden, tuple | list) else [hidden]
        if not (_is_auto(hidden) or all(map(_is_count, sizes))):
            raise ValueError(
                f"hidden must be 'auto' or layer sizes such as (16, 8), not {hidden!r}"
            )
        if not (_is_auto(size) or (_is_count(size) and size <= MOST_MEMBERS)):
            raise ValueError(f"committee must be 'auto' or from 1 to {MOST_MEMBERS}, not {size!r}")
        if not (seconds is None or (isinstance(seconds, Real) and float(seconds) > 0)):
            raise ValueError(f"max_seconds must be a positive number or None, not {seconds!r}")
        if not (isinstance(self.outliers, str) and self.outliers in ("auto", "keep")):
            raise ValueError(f"outliers must be 'auto' or 'keep', not {self.outliers!r}")
        for own in self.family.values() if isinstance(self.family, dict) else [self.family]:
            asked_family(own)
        _checked_jobs(self.n_jobs)

    @property
    def layers(self) -> tuple[int, ...] | None:
        """The hidden layers' sizes; None if they are left to the fit, as with `size`."""
        return None if _is_auto(self.hidden) else tuple(map(int, np.ravel(self.hidden)))

    @property
    def size(self) -> int | None:
        return None if _is_auto(self.committee) else int(self.committee)

    def drawn_seed(self) -> int:
        """As in scikit-learn, `random_state` is a number, a generator, or None for NumPy's own."""
        source: Any = np.random if self.random_state is None else self.random_state
        if not (hasattr(source, "randint") or isinstance(source, Integral)):
            raise ValueError(
                f"random_state must be a number, a RandomState or None, not {source!r}"
            )
        source = source if hasattr(source, "randint") else np.random.RandomState(source)
        return int(source.randint(2**31 - 1))

    def threads(self, table: np.ndarray) -> int:
        """For training on these rows."""
        return min(threads_for(self.n_jobs), 1 + table.size // _CELLS_PER_THREAD)


def threads_for(n_jobs: Any) -> int:
    """As in joblib, −1 is all cores and −2 all but one. A limit on BLAS limits those too."""
    jobs = _checked_jobs(n_jobs)
    return jobs if jobs > 0 else max(1, min(cores() + 1 + jobs, available_threads()))


def _checked_jobs(n_jobs: Any) -> int:
    jobs = 1 if n_jobs is None else n_jobs
    if not isinstance(jobs, Integral) or jobs == 0:
        raise ValueError(f"n_jobs must be a whole number other than 0, not {jobs!r}")
    return int(jobs)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0
