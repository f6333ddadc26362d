"""A time by which training is to end."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Deadline:
    end: float = math.inf
    missed: bool = False
    """Whether some work was left out for its sake."""


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


@contextmanager
def within(seconds: float) -> Iterator[Deadline]:
    token = _current.set(deadline := Deadline(time.monotonic() + seconds))
    try:
        yield deadline
    finally:
        _current.reset(token)


def has_time_for(seconds: float) -> bool:
    if (deadline := _current.get()) is None or time.monotonic() + seconds <= deadline.end:
        return True
    deadline.missed = True
    return False
