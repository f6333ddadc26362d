"""The division of rows into folds."""

import numpy as np
import pandas as pd

from hessnet import tuning
from hessnet.targets.problem import Problem, row_hashes


def assign_folds(
    problem: Problem, groups: np.ndarray | None, strata: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Each row's fold. A group stays in one fold, and each stratum is spread over them all."""
    group = np.arange(len(problem)) if groups is None else pd.factorize(groups)[0]
    if groups is None and has_copies(problem.features, problem.targets):
        group = pd.factorize(row_hashes(problem.features, problem.targets))[0]
    require_divisible(sizes := np.bincount(group))
    stratum = np.zeros(len(sizes), int)
    stratum[group] = strata
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes, stratum])
    fold = np.empty(len(sizes), int)
    fold[order] = np.arange(len(sizes)) % count
    return fold[group]


def require_divisible(sizes: np.ndarray) -> None:
    """Refuse groups of these sizes if holding one out would leave too little to train on."""
    if len(sizes) < 2:
        raise ValueError(
            "rows are held out to set and test the model, so 2 or more groups are needed"
        )
    if sizes.max() > tuning.MOST_GROUP_SHARE * sizes.sum():
        raise ValueError(
            f"one group holds {sizes.max() / sizes.sum():.0%} of the rows, which leaves too few "
            "to train on while it is held out; use smaller groups"
        )


def has_copies(inputs: np.ndarray, targets: np.ndarray) -> bool:
    """Whether equal inputs nearly always have equal targets, which makes them copies of a row.

    Copies form a group, or a model would be scored on rows that it has seen.
    """
    different = len(pd.unique(row_hashes(inputs))) - 1
    sizes = np.bincount(pd.factorize(row_hashes(inputs, targets))[0])
    copied = different >= tuning.COPIES_FROM and len(sizes) - 1 <= 1.1 * different
    return bool(copied and 1 < sizes.max() < len(inputs) / 3)


def likely_again(problem: Problem) -> np.ndarray:
    """For each row, how many new rows would be its copies, for every N that are not.

    Rows that came twice will come again. By Good and Turing, as many new rows are copies as
    old ones have a copy. But the fewer stand alone, the likelier the table was written out twice.
    """
    if not has_copies(problem.features, problem.targets):
        return np.zeros(len(problem))
    group = pd.factorize(row_hashes(problem.features, problem.targets))[0]
    copied = (sizes := np.bincount(group))[group] > 1
    share = copied.mean() * min(1, (sizes == 1).mean() / tuning.USUAL_SINGLES)
    return copied * share / (1 - share) / copied.mean()
