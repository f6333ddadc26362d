"""How a fit tells whoever started it how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Gets the title of a stage, its finished parts and their total. Any thread may call it."""


def silent(title: str, done: int, total: int) -> None:
    pass
