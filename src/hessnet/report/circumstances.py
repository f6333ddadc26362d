"""What is known of a fit beyond its model and its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Circumstances:
    places: np.ndarray
    """The numbers by which the reader knows the rows."""
    unit: str
    """What those count: "line" or "row"."""
    source: str | None = None
    skipped: int = 0
    """Rows without a target, or in Python also those without weight."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each other column is no input."""
    notes: Sequence[str] = ()
    """What the table's reader skipped or assumed."""
    test: Mapping[str, Any] | None = None
    """The scores on test rows, and their number as "rows"."""
