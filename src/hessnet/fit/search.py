"""What a fit is to try, from the user's settings and the shape of the table."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hessnet import tuning
from hessnet.data.encoding import Encoder
from hessnet.data.schema import Schema
from hessnet.fit import recipes
from hessnet.fit.runner import Runner
from hessnet.model.settings import Settings
from hessnet.targets.base import Target
from hessnet.targets.problem import Problem

MOST_PLAIN_WEIGHTS = 1_000_000
TRYING = "Trying networks on held-out rows"


class Candidate(NamedTuple):
    recipe: recipes.Recipe
    trials: int
    members: int
    """The most that it may give. With 0 it is only a yardstick for the others."""


@dataclass(frozen=True)
class Search:
    """All that the stages of one fit share. It holds no rows, so it can go to a cluster."""

    schema: Schema
    target: Target
    encoder: Encoder
    settings: Settings
    seed: int
    device: Any
    runner: Runner
    keeps_held_out: bool
    start_only: bool = False
    """Whether the trials only give starts for training on many more rows."""
    only: recipes.Recipe | None = None
    """The one kind of network to try, for a `target` that is scaled already."""

    def folds(self, rows: int) -> int:
        if self.only or self.start_only:
            return tuning.STRUCTURE_FOLDS if self.only else tuning.SAMPLE_FOLDS
        count = next(count for most, count in tuning.FOLDS if rows <= most)
        return min(count, tuning.MOST_FOLDS_IF_SIZED) if self.settings.size else count

    def candidates(self, problem: Problem, folds: int) -> list[Candidate]:
        hidden, size = self.settings.layers, self.settings.size
        if self.only:
            recipe, size = self.only, 1
        elif hidden is None:
            recipe, *others = recipes.automatic_recipes(
                self.encoder, problem, wide=not self.start_only and size is None
            )
            if size is None:
                others = others[:2] if self.start_only else others  # many rows need no sparsity
                most = {False: 1, True: min(folds, tuning.PROCESS_MEMBERS)}
                every = (recipe, *others)
                return [Candidate(r, folds, folds if r.hidden else most[r.process]) for r in every]
        else:
            recipe = recipes.plain_recipe(self.encoder, hidden)
            sizes = np.array([len(recipe.features), *hidden, problem.targets.shape[1]], float)
            if hidden and (sizes[:-1] + 1) @ sizes[1:] > MOST_PLAIN_WEIGHTS:
                raise ValueError(f"hidden={hidden} gives over {MOST_PLAIN_WEIGHTS:,} weights")
        size = size or (folds if recipe.hidden else 1)
        yardstick = Candidate(recipes.linear_recipe(self.encoder), folds, 0)
        return [Candidate(recipe, max(size, folds), size)] + [yardstick] * (recipe.name != "linear")
