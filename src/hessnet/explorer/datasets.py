"""The data to train on: built in or clicked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hessnet.data.scale import Scale
from hessnet.tracing.setups import read_numbers

LEAST_ROWS, MOST_ROWS, MOST_INPUTS, MOST_CLASSES, MOST_CHARACTERS = 6, 500, 8, 4, 50_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """`y` holds numbers, or each row's place in `classes`. `names` ends with the target's."""

    X: np.ndarray
    y: np.ndarray
    names: tuple[str, ...] = ("x", "y")
    classes: tuple[str, ...] = ()
    clicked: bool = False
    notes: tuple[str, ...] = ()
    """What the reader left out or assumed."""
    kinds: tuple[str, ...] = ("number",) * 3
    """For each of the `names`: "number", or "date" or "time", which count in days."""

    @cached_property
    def held_out(self) -> np.ndarray:
        """A third of the rows. A row keeps its side when more are added."""
        if self.clicked:
            return np.arange(len(self.y)) % 3 == 2
        return np.random.default_rng(0).permutation(len(self.y)) % 3 == 2

    @property
    def trainable(self) -> bool:
        """Equal targets leave no noise to measure."""
        enough = len(self.y) >= LEAST_ROWS
        return enough and bool(self.classes or np.ptp(self.y[~self.held_out]))

    @cached_property
    def scale(self) -> Scale:
        """Of the inputs and, last, the target."""
        return Scale.of(np.c_[self.X, self.y], np.ones(len(self.y)))

    def standard(self, X: np.ndarray) -> np.ndarray:
        return self.scale.standard(np.c_[X, np.zeros(len(X))])[:, :-1]

    @property
    def targets(self) -> np.ndarray:
        return self.y if self.classes else self.scale.standard(np.c_[self.X, self.y])[:, -1]

    def in_units(self, targets: np.ndarray) -> np.ndarray:
        return self.scale.centre[-1] + self.scale.spread[-1] * targets


def _curve(function: Callable[[np.ndarray], np.ndarray], gap: float = 0.0) -> Dataset:
    rng = np.random.default_rng(3)
    x = np.linspace(-1, 1, 36) + rng.uniform(-0.02, 0.02, 36)
    x = np.sign(x) * gap + (1 - gap) * x
    return Dataset(x[:, None], function(x) + 0.18 * rng.standard_normal(len(x)))


def _classes(place: Callable[[np.ndarray, np.ndarray], np.ndarray], count: int = 2) -> Dataset:
    """`place` gives each point as a complex number, from its class and a fraction."""
    rng = np.random.default_rng(1)
    label = np.arange(120) % count
    centre = place(label, rng.random(120))
    X = np.c_[centre.real, centre.imag] + 0.2 * rng.standard_normal((120, 2))
    return Dataset(X, label, ("x₁", "x₂", "class"), tuple("ABC"[:count]))


BUILT_IN = {
    "sine": ("A noisy sine", _curve(lambda x: np.sin(np.pi * x))),
    "gap": ("A curve with a gap", _curve(lambda x: np.cos(5 * x) + x, gap=0.35)),
    "step": ("A step", _curve(np.sign)),
    "moons": (
        "Two moons",
        _classes(lambda c, t: (1 - 2 * c) * (np.exp(np.pi * 1j * t) - 0.5 - 0.25j)),
    ),
    "rings": ("A ring", _classes(lambda c, t: (0.3 + 0.8 * c) * np.exp(2j * np.pi * t))),
    "arms": ("Three arms", _classes(lambda c, t: (0.3 + 1.5 * t) * np.exp(2.1j * c + 2.5j * t), 3)),
}


def read_points(text: str) -> np.ndarray:
    """Rows of (across, up, class)."""
    rows = [read_numbers(point, 3, "a point") for point in text.split(";") if point]
    points = np.reshape(rows, (-1, 3))
    if len(points) > MOST_ROWS:
        raise ValueError(f"the limit is {MOST_ROWS} points")
    if (np.abs(points) > 1).any() or not np.isin(points[:, 2], (0, 1)).all():
        raise ValueError("a point's coordinates must lie between −1 and 1")
    return points


@lru_cache(maxsize=8)
def clicked(text: str, classes: bool) -> Dataset:
    points = read_points(text)
    if classes:
        return Dataset(points[:, :2], points[:, 2], ("x₁", "x₂", "class"), ("A", "B"), clicked=True)
    return Dataset(points[:, :1], points[:, 1], clicked=True)
