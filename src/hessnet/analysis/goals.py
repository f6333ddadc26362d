"""What a user wants of the predictions: goals to pursue, and limits to keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from hessnet.analysis.naming import by_name, place_of, predicted_names
from hessnet.analysis.space import interval
from hessnet.model.model import Model

CHANCE = "chance_within_limits"
MOST_ROWS = 100
MOST_INPUTS = 300
_SIGNS = {"max": -1, "min": 1}


@dataclass(frozen=True)
class Goals:
    """For each goal, the place of its target or class, and which way is down or what to reach."""

    places: np.ndarray
    signs: np.ndarray
    """1 to minimise, −1 to maximise, and 0 to reach a value."""
    values: np.ndarray

    @classmethod
    def of(cls, model: Model, goal: Any) -> Goals:
        names, of_classes = predicted_names(model), len(model.target.classes) > 0
        if not isinstance(goal, Mapping):
            if not of_classes and len(names) > 1:
                example = {names[0]: goal}
                raise ValueError(f"the targets are {names}; name one in the goal, as in {example}")
            goal = {goal: "max"} if of_classes else {names[0]: goal}
        if not goal:
            raise ValueError(f"the goal is empty; it may name {names}")
        for own in goal.values():
            if not (own in _SIGNS if isinstance(own, str) else _is_number(own)):
                raise ValueError(f"a goal is 'max', 'min' or a value to reach, not {own!r}")
        places = [place_of(name, names, "the goal", _kind(model)) for name in goal]
        signs = [_SIGNS.get(own, 0) for own in goal.values()]
        values = [0.0 if own in _SIGNS else float(own) for own in goal.values()]
        return cls(np.array(places), np.array(signs), np.array(values))

    def __len__(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class Limits:
    places: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, model: Model, limits: Any) -> Limits:
        names, limits = predicted_names(model), by_name(limits, "limits")
        places = [place_of(name, names, "limits", _kind(model)) for name in limits]
        ends = [interval(own, f"the limits of {name!r}") for name, own in limits.items()]
        return cls(np.array(places, int), *np.reshape(ends, (-1, 2)).T)

    def columns(self, model: Model, found: Any) -> dict[str, np.ndarray]:
        """The chance that new targets keep them, taken as independent. Classes have none."""
        if not len(self.places) or len(model.target.classes):
            return {}
        marginals, each = found.marginals(), zip(self.places, self.low, self.high, strict=True)
        return {CHANCE: np.prod([marginals[k].between(*ends)[:, 0] for k, *ends in each], axis=0)}


def require_size(model: Model, count: Any) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_ROWS:
        raise ValueError(f"n must be a whole number from 1 to {MOST_ROWS}, not {count!r}")
    if (columns := len(model.relevance)) > MOST_INPUTS:
        raise ValueError(f"settings are searched for up to {MOST_INPUTS} inputs, not {columns:,}")


def trade_offs(goals: int, count: int) -> np.ndarray:
    """(count, goals): shares that add up to 1. Given enough, each goal has one to itself."""
    if count == 1 or goals == 1:
        return np.full((count, goals), 1 / goals)
    if goals == 2:
        return np.linspace([1, 0], [0, 1], count)
    pool = np.r_[np.eye(goals), np.random.default_rng(0).dirichlet(np.ones(goals), 2000)]
    chosen = [pool[0]]
    while len(chosen) < count:
        chosen.append(pool[((pool[:, None] - chosen) ** 2).sum(2).min(1).argmax()])
    return np.array(chosen)


def _kind(model: Model) -> str:
    return "classes" if len(model.target.classes) else "targets"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))
