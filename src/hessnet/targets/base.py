"""What every kind of target provides, and what its predictive distribution does.

*Values* are targets as `Target.coded` gives them. *Outputs* are a committee's (N, K) result
before the link: standardised numbers, or logits.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from hessnet.arrays.namespace import Array
from hessnet.data.encoding import Encoder
from hessnet.data.scale import Scale
from hessnet.targets.problem import CodedRows, Problem

Scores = dict[str, Any]
Deferred = Callable[[], np.ndarray]
"""What is worked out only if this kind of target needs it."""


class Unseen(NamedTuple):
    """What networks gave for the rows of `problem` without having seen them, all (N, K)."""

    problem: Problem
    outputs: np.ndarray
    variance: np.ndarray
    trial_variance: Any = 0.0
    """The part of the squared error that is chance in the few networks that held a row out."""
    groups: int = 0
    """How many the rows form, if the user gave any."""


class NewRows(NamedTuple):
    """What can make the rows that a model is asked about less known than its training rows."""

    coded: Array
    """With their gaps and unseen categories."""
    beyond: Deferred
    """The (N, 1) variance that comes of their distance from the data."""
    widening: Callable[[], Array]
    """(N, K): the part by which the squared scale grows for a new unit or a later time; or None."""


class InputErrors(NamedTuple):
    """What the inputs' measurement errors do to the outputs."""

    outputs: Deferred
    """At some points that stand for those errors: (N, K, points)."""
    variance: Deferred
    """To first order: (N, K)."""


class SoftLabels(NamedTuple):
    """A committee's answers for a student to learn."""

    problem: Problem
    allowed: float
    """By how much the student's mean loss may exceed the committee's."""
    own_losses: Any = 0.0
    """The committee's loss on each of its own answers: for classes, their entropy."""


@dataclass(frozen=True, eq=False)
class Target(ABC):
    names: list[str]

    task: ClassVar[str]
    effect_unit: ClassVar[str]
    loss_name: ClassVar[str]

    @staticmethod
    @abstractmethod
    def outline(y: Any) -> np.ndarray:
        """A few values that tell the form of a part of y."""

    @classmethod
    @abstractmethod
    def of(cls, names: list[Any], outline: np.ndarray, family: Any = "auto") -> Target:
        """Not yet scaled or calibrated. `outline` joins those of all the parts."""

    @property
    def classes(self) -> np.ndarray:
        """The labels; none for numbers. Folds and samples keep the classes in proportion."""
        return np.zeros(0)

    @property
    @abstractmethod
    def output_names(self) -> list[str]:
        """One for each column of `expected`."""

    @property
    def usual_values(self) -> Scale:
        """The middle and the spread of what it predicts; by default, of a probability."""
        return Scale(np.array([0.5]), np.array([0.5]))

    @abstractmethod
    def coded(self, y: Any, rows: int) -> np.ndarray: ...

    def observed(self, rows: CodedRows, y_std: Any, censored: Any) -> CodedRows:
        """With whatever else the user knows of the values."""
        for name, given in {"y_std": y_std, "censored": censored}.items():
            if given is not None:
                raise ValueError(f"{name} is only for a target that is a number")
        return rows

    def require_possible(self, values: Any, censored: Any, places: Any, unit: str) -> None:  # noqa: B027
        """Refuse a value that the user's own settings rule out. `unit` words its place."""

    def extremes(self, rows: CodedRows) -> np.ndarray:
        """A few of these values that a sample must not overlook."""
        return np.zeros(0)

    def allowing(self, extremes: list[np.ndarray]) -> Self:
        return self

    def centred(self, features: np.ndarray, members: Any, rows: CodedRows) -> Self:
        """So that what it expects of these training rows is right on average."""
        return self

    def strata(self, values: np.ndarray) -> np.ndarray:
        """Each row's place in `classes`, or 0."""
        return np.zeros(len(values), int)

    def scaled_to(self, features: np.ndarray, rows: CodedRows) -> Self:
        """With whatever `problem` must first learn from the training rows."""
        return self

    @abstractmethod
    def problem(self, features: np.ndarray, rows: CodedRows) -> Problem: ...

    @abstractmethod
    def stack(self, outputs: np.ndarray, problem: Problem) -> np.ndarray:
        """A weight of 0 or more for each candidate, from its held-out (N, K) outputs."""

    def calibrated(self, unseen: Unseen, seed: int) -> tuple[Self, Predictive]:
        """With error bars fitted to held-out rows, and the distribution for those rows."""
        return self, self.distribution(unseen.problem.features, unseen.outputs, unseen.variance)

    def with_effects(self, effects: np.ndarray, encoder: Encoder, rows: int) -> Self:
        """Allowing for inputs that are not known, from each column's (D, K) `effects`."""
        return self

    @abstractmethod
    def validation(
        self, seen: Any, linear: np.ndarray, rows: CodedRows, kept: np.ndarray, outliers: Any
    ) -> Scores:
        """The held-out figures. `linear` are a linear model's outputs, `kept` are the weights
        without outliers, and `outliers` counts those for each target of the whole table.
        """

    @abstractmethod
    def expected(self, features: Array, outputs: Array) -> Array:
        """The expected targets in the user's units, or the probability of each class."""

    @abstractmethod
    def distribution(
        self, features: Array, outputs: Array, variance: Array, new: NewRows | None = None
    ) -> Predictive: ...

    @abstractmethod
    def slopes(self, features: np.ndarray, outputs: Deferred, slopes: np.ndarray) -> np.ndarray:
        """The derivatives of `expected`, from the outputs' `slopes` by the features."""

    @abstractmethod
    def effect(self, change: np.ndarray) -> np.ndarray:
        """The size of a `change` of `expected` for each target, in `effect_unit`."""

    def as_trained(self, problem: Problem, outputs: Deferred) -> Problem:
        """As the members were last trained on it, and so with no weight on outliers."""
        return problem

    def slips(self, problem: Problem, outputs: Deferred) -> np.ndarray:
        """(N, targets): those outliers of such a problem that the model holds to be mistakes."""
        return np.zeros((len(problem), len(self.names)), bool)

    @abstractmethod
    def checks(self, rows: CodedRows, problem: Problem, outputs: Any) -> Scores:
        """What `still_fits` must know of one part of a changed table."""

    @abstractmethod
    def still_fits(self, checks: dict[str, np.ndarray], weights: Any, before: Scores) -> bool:
        """Whether the model does about as well there as it did on held-out rows.

        Each check has a row for each part, and `weights` are the parts' totals.
        """

    @abstractmethod
    def soft_labels(
        self, features: np.ndarray, teacher: Any, real: Any, tolerance: float, before: Scores
    ) -> SoftLabels:
        """From the `teacher`'s distribution for made-up `features`, and that for `real` rows."""

    def for_student(self, teacher: Any, student: Unseen) -> Self:
        """With error bars for a student, from its outputs for the rows of the `teacher`."""
        return self

    @abstractmethod
    def with_excess(self, validation: Scores, excess: float) -> Scores:
        """The figures of a student whose mean loss exceeds its teacher's by so much."""


@dataclass(frozen=True, eq=False)
class Predictive(ABC):
    """The distribution of a new target at each of N rows."""

    target: Target
    outputs: Array

    @property
    @abstractmethod
    def expected(self) -> Array: ...

    @abstractmethod
    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Shaped (N, targets), as are `chances`."""

    @abstractmethod
    def chances(self, values: np.ndarray) -> np.ndarray:
        """The probability of so large a miss, or of the row's own class."""

    @abstractmethod
    def beside_best(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values and the best guess at them, both as the user writes them."""

    @abstractmethod
    def scores(self, values: np.ndarray, weights: Any = 1.0) -> Scores: ...

    @abstractmethod
    def columns(self, level: float) -> dict[str, np.ndarray]:
        """What `hessnet predict` adds, by name."""

    @abstractmethod
    def with_input_errors(self, errors: InputErrors) -> Self: ...

    def given(self, rows: CodedRows) -> Self:
        """For these very rows' values, with what is known of how they were measured."""
        return self

    def relative_to(self, values: np.ndarray) -> Self:
        """Widened or narrowed until the usual miss of these values is as expected."""
        return self

    def on_rows(self, rows: Any) -> Self:
        return replace(
            self, **{k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        )

    def surprises(self, values: np.ndarray) -> pd.DataFrame:
        """A line for each row and target, from the least expected."""
        chances, (given, best) = self.chances(values), self.beside_best(values)
        rows, targets = np.indices(chances.shape)
        names = np.array(self.target.names)[targets]
        parts = {"row": rows, "target": names, "value": given, "expected": best, "chance": chances}
        # Far out all chances round to 0, and the density still tells them apart.
        order = np.lexsort([self.log_density(values).ravel(), chances.ravel()])
        order = order[~np.isnan(chances.ravel()[order])]  # gaps
        return pd.DataFrame({name: cells.ravel()[order] for name, cells in parts.items()})


def named(names: list[Any], count: int) -> list[str]:
    """The user's names for so many targets, or else y, or y1, y2 and so on."""
    if len(names) == count and None not in names:
        return list(map(str, names))
    return ["y"] if count == 1 else [f"y{k + 1}" for k in range(count)]
