"""What a fit is to try, from the user's settings and the shape of the table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from hessnet.arrays.parts import Outcome, Parts
from hessnet.estimators import recipes
from hessnet.estimators.effort import Effort
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.intake import Piece
from hessnet.estimators.problem import Problem, assign_folds
from hessnet.estimators.selection import Entry, Selection, select

MOST_MEMBERS = 200
MOST_PLAIN_WEIGHTS = 1_000_000
TRYING = "Trying networks on held-out rows"


@dataclass
class Plan:
    """`hidden` and `size` are None where they are left to the fit."""

    encoder: Encoder
    hidden: tuple[int, ...] | None
    size: int | None
    seed: int
    effort: Effort
    device: Any
    keeps_rows: bool
    """Whether the held-out predictions, with their targets, go back with the model."""
    groups: np.ndarray | None = None
    is_sample: bool = False
    """Whether the trials only give starts for training on many more rows."""
    rounds: int = 0

    def select(self, problem: Problem) -> Selection:
        # Each fold adds members, so a small table can afford more of them.
        wanted = 3 + sum(len(problem) <= rows for rows in (20_000, 4000, 1200, 1000, 1000))
        wanted = 2 if self.is_sample else wanted if self.size is None else min(wanted, 5)
        folds = assign_folds(problem, self.groups, wanted, np.random.default_rng(self.seed))
        entries, self.rounds = self._entries(problem, int(folds.max()) + 1), self.rounds + 1
        entries = [replace(e, recipe=replace(e.recipe, brief=self.is_sample)) for e in entries]
        problem, share = replace(problem, device=self.device), 0.35 if self.is_sample else 0.65
        run = partial(self.effort.run, share=share, report=self.effort.stage(TRYING))
        return select(problem, folds, entries, self.encoder.groups(), (self.seed, self.rounds), run)

    def gathered(
        self, parts: Parts, title: str, work: Callable[["Plan", Piece], Outcome]
    ) -> Outcome:
        """`work` on all the rows of `parts`, where they are."""
        self.effort.progress(title, 0, 1)
        outcome, effort = parts.gathered(partial(_with_effort, work, self))
        self.effort.absorb(effort)
        return outcome

    def handed_back(self, model: Any) -> Any:
        if not self.keeps_rows:
            del model.held_out_
        return model

    def _entries(self, problem: Problem, folds: int) -> list[Entry]:
        if self.hidden is None:
            recipe, *others = recipes.automatic_recipes(self.encoder, problem)
            if self.size is None:
                others = others[:-1] if self.is_sample else others  # many rows need no sparsity
                return [Entry(r, folds, folds if r.hidden else 1) for r in (recipe, *others)]
        else:
            recipe = recipes.plain_recipe(self.encoder, self.hidden)
            sizes = np.array([len(recipe.features), *self.hidden, problem.targets.shape[1]], float)
            if self.hidden and (sizes[:-1] + 1) @ sizes[1:] > MOST_PLAIN_WEIGHTS:
                raise ValueError(f"hidden={self.hidden} gives over {MOST_PLAIN_WEIGHTS:,} weights")
        size = self.size or (folds if recipe.hidden else 1)
        yardstick = [Entry(recipes.linear_recipe(self.encoder), folds, 0)] if recipe.hidden else []
        return [Entry(recipe, max(size, folds), size), *yardstick]


def _with_effort(
    work: Callable[[Plan, Piece], Outcome], plan: Plan, piece: Piece
) -> tuple[Outcome, Effort]:
    return work(plan, piece), plan.effort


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
