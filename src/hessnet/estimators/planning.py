"""What a fit is to try, from the user's settings and the shape of the table."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hessnet.estimators import recipes
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.problem import Problem, assign_folds
from hessnet.estimators.progress import Progress
from hessnet.estimators.selection import Entry, Selection, select

MOST_MEMBERS = 200
MOST_PLAIN_WEIGHTS = 1_000_000


@dataclass
class Plan:
    """`hidden` and `size` are None where they are left to the fit."""

    encoder: Encoder
    hidden: tuple[int, ...] | None
    size: int | None
    groups: Any
    seed: int
    progress: Progress

    def select(self, problem: Problem) -> Selection:
        # Each fold adds members, so a small table can afford more of them.
        wanted = 3 + sum(len(problem) <= rows for rows in (20_000, 4000, 1200, 1000, 1000))
        wanted = wanted if self.size is None else min(wanted, 5)
        folds = assign_folds(problem, self.groups, wanted, np.random.default_rng(self.seed))
        entries = self._entries(problem, int(folds.max()) + 1)
        return select(problem, folds, entries, self.encoder.groups(), self.seed, self.progress)

    def _entries(self, problem: Problem, folds: int) -> list[Entry]:
        if self.hidden is None:
            recipe, *others = recipes.automatic_recipes(self.encoder, problem)
            if self.size is None:
                return [Entry(r, folds, folds if r.hidden else 1) for r in (recipe, *others)]
        else:
            recipe = recipes.plain_recipe(self.encoder, self.hidden)
            sizes = np.array([len(recipe.features), *self.hidden, problem.targets.shape[1]], float)
            if self.hidden and (sizes[:-1] + 1) @ sizes[1:] > MOST_PLAIN_WEIGHTS:
                raise ValueError(f"hidden={self.hidden} gives over {MOST_PLAIN_WEIGHTS:,} weights")
        size = self.size or (folds if recipe.hidden else 1)
        yardstick = [Entry(recipes.linear_recipe(self.encoder), folds, 0)] if recipe.hidden else []
        return [Entry(recipe, max(size, folds), size), *yardstick]


def checked_hidden(hidden: Any) -> tuple[int, ...] | None:
    if isinstance(hidden, str) and hidden == "auto":
        return None
    sizes = (hidden,) if isinstance(hidden, Integral) else hidden
    if not (isinstance(sizes, tuple | list) and all(map(_is_count, sizes))):
        raise ValueError(f"hidden must be 'auto' or layer sizes such as (16, 8), not {hidden!r}")
    return tuple(map(int, sizes))


def checked_committee(committee: Any) -> int | None:
    if isinstance(committee, str) and committee == "auto":
        return None
    if not _is_count(committee) or committee > MOST_MEMBERS:
        raise ValueError(f"committee must be 'auto' or from 1 to {MOST_MEMBERS}, not {committee!r}")
    return int(committee)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0
