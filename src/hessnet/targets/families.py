"""Which values a numeric target can take, and the *latent* scale on which networks learn it."""

from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit

from hessnet.arrays.namespace import Array
from hessnet.network.activations import softplus

NAMES = "auto", "real", "positive", "count"


@dataclass(frozen=True)
class Family:
    """y = floor + knee · (softplus(z) − softplus(z − width)), cut off at `low` and `high`.

    That is exponential within a knee of the floor or the ceiling, and straight between them. So one
    curve is a log scale, a logit or nearly the plain scale, and its tails always have a mean. Where
    the floor lies below `low`, all that is cut off piles up on that bound. A count is y rounded.
    """

    name: str = "real"
    low: float | None = None
    high: float | None = None
    floor: float = 0.0
    ceiling: float | None = None
    knee: float = 1.0

    @property
    def ends(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    @property
    def described(self) -> Any:
        """As a user would ask for it."""
        return self.ends if self.name == "bounded" else self.name

    def value(self, z: Array) -> Array:
        """y, before any rounding."""
        return z if self.name == "real" else self.cut(self._uncut(z))

    def cut(self, y: Array) -> Array:
        y = y if self.low is None else np.maximum(y, self.low)
        return y if self.high is None else -np.maximum(-y, -self.high)

    def slope(self, z: np.ndarray) -> np.ndarray:
        """∂value/∂z."""
        if self.name == "real":
            return np.ones(z.shape)
        (low, high), y = self.ends, self._uncut(z)
        return self.stretch(z) * ((y >= low) & (y <= high))

    def stretch(self, z: np.ndarray) -> Any:
        """The same, as if nothing were cut off."""
        if self.name == "real":
            return 1.0
        return self.knee * expit(z) * expit(self._width - z) * -np.expm1(-self._width)

    def latent(self, y: np.ndarray) -> np.ndarray:
        """A y beyond the floor or the ceiling gets a z that is far out, but finite."""
        if self.name == "real":
            return y
        with np.errstate(over="ignore"):
            above = np.clip((y - self.floor) / self.knee, 1e-300, min(self._width, 1e300))
        below = np.maximum(self._width - above, 1e-300)
        return above + np.log(-np.expm1(-above)) - np.log(-np.expm1(-below))

    def cells(self, y: np.ndarray, censored: Any, half: float = 0.0) -> tuple[np.ndarray, ...]:
        """The z between which each recorded value lies; twice the same z if it is exact.

        A count stands for all within ½ of it, and any other value for all within `half`.
        """
        (low, high), half = self.ends, 0.5 if self.name == "count" else half
        lower = np.where((y <= low) | (censored < 0), -inf, self.latent(y - half))
        return lower, np.where((y >= high) | (censored > 0), inf, self.latent(y + half))

    def impossible(self, y: np.ndarray, censored: Any = 0) -> np.ndarray:
        """A censored value is so only if nothing beyond it is possible."""
        (low, high), broken = self.ends, (y % 1 > 0) & (self.name == "count")
        beyond = np.where(censored > 0, y >= high, y <= low)
        return np.where(censored, beyond, (y < low) | (y > high) | broken)

    @property
    def _width(self) -> float:
        return inf if self.ceiling is None else (self.ceiling - self.floor) / self.knee

    def _uncut(self, z: Array) -> Array:
        rise = softplus(z) if self.ceiling is None else softplus(z) - softplus(z - self._width)
        return self.floor + self.knee * rise


def asked_family(asked: Any) -> Family | None:
    """What a user's `family` for one target allows; None for "auto"."""
    if isinstance(asked, str) and asked in NAMES:
        return None if asked == "auto" else Family(asked, None if asked == "real" else 0.0)
    pair = isinstance(asked, tuple | list) and len(asked) == 2
    if pair and all(end is None or isinstance(end, Real) for end in asked):
        low, high = Family("bounded", *asked).ends
        if low < high:
            ends = [float(end) if np.isfinite(end) else None for end in (low, high)]
            return Family("real" if ends == [None, None] else "bounded", ends[0], ends[1])
    raise ValueError(
        f"family must be one of {', '.join(map(repr, NAMES))} or bounds (low, high), not {asked!r}"
    )


def asked_families(asked: Any, names: list[str]) -> list[Family | None]:
    """For each target, from one choice for all or a dict by name."""
    if not isinstance(asked, dict):
        return [asked_family(asked)] * len(names)
    asked = {str(name): own for name, own in asked.items()}
    if unknown := [name for name in asked if name not in names]:
        raise ValueError(f"family names {unknown[0]!r}; the targets are {names}")
    return [asked_family(asked.get(name, "auto")) for name in names]
