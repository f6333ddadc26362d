"""A fitted model. Its methods take *coded* rows, which `coded` makes of a user's table."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hessnet.arrays.namespace import Array, require_shape
from hessnet.data import frames
from hessnet.data.encoding import Encoder
from hessnet.data.schema import Schema
from hessnet.model.committee import PRUNED, Committee
from hessnet.model.region import Region
from hessnet.model.relevance import effects
from hessnet.model.settings import Settings
from hessnet.network.passes import job
from hessnet.targets.base import Predictive, Scores, Target
from hessnet.targets.problem import Problem


@dataclass(frozen=True)
class HeldOut:
    """What was predicted for each training row while it was held out."""

    targets: np.ndarray
    """(N, K) numbers, or each row's place among the classes."""
    distribution: Any
    curves: list[np.ndarray]
    """For each trial of the leading network: its mean training and held-out error, by update."""
    rows: np.ndarray | None = None
    """Of a long table only a sample is held out: these are its places in the table."""
    outlier_rows: np.ndarray | None = None
    """With `rows`: the places of the first outliers in the whole table."""

    @property
    def prediction(self) -> np.ndarray:
        """(N, K) numbers, or a probability per class."""
        return self.distribution.expected


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    schema: Schema
    encoder: Encoder
    target: Target
    members: Committee
    region: Region
    relevance: np.ndarray
    n_rows: int
    validation: Scores
    settings: Settings
    held_out: HeldOut | None = None
    """Only a fresh fit has it. It is not saved, and nor is `stopped_early`."""
    stopped_early: bool = False

    @classmethod
    def around(cls, features: np.ndarray, **fields: Any) -> "Model":
        """With the region and the relevance that the `features` of its training rows show."""
        encoder, target = fields["encoder"], fields["target"]
        own, shown = effects(fields["members"], target, encoder, features)
        fields["target"] = target.with_effects(own, encoder, fields["n_rows"])
        fields["region"] = Region.around(features, encoder)
        return cls(**fields | {"relevance": np.sqrt((shown**2).mean(1))})

    @property
    def is_pruned(self) -> bool:
        return self.members[0].recipe == PRUNED

    @property
    def n_weights(self) -> int:
        return sum(member.network.n_weights for member in self.members)

    def coded(self, X: Any) -> np.ndarray:
        return frames.coded(self.schema, X)

    def expected(self, coded: Array) -> Array:
        """(N, K) targets in the user's units, or a probability for each class."""
        with _working_on(coded):
            return self.target.expected(self.members.outputs(self.encoder.features(coded)))

    def distribution(self, coded: Array, input_std: Any = None) -> Predictive:
        """`input_std` holds the inputs' measurement errors: by column, by cell or by name."""
        with _working_on(coded):
            features = self.encoder.features(coded)
            found = self.target.distribution(features, *self.members.moments(features), coded)
            if input_std is None:
                return found
            variances = self._input_variances(input_std, coded)[:, None]
            slopes = self.encoder.slopes(coded, self.members.slopes(features))
            return found.with_input_errors((variances * slopes**2).sum(2))

    def slopes(self, coded: np.ndarray) -> np.ndarray:
        """The derivatives of `expected` by the inputs, in the user's units: (N, K, D)."""
        with _working_on(coded):
            features = self.encoder.features(coded)
            slopes = self.encoder.slopes(coded, self.members.slopes(features))
            return self.target.slopes(lambda: self.members.outputs(features), slopes)

    def outside(self, coded: np.ndarray) -> np.ndarray:
        return self.region.excludes(coded, self.encoder)

    def problem(self, coded: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Problem:
        """Rows as the members were trained on them, and so without outliers."""
        with _working_on(coded):
            problem = self.target.problem(features := self.encoder.features(coded), values, weights)
            return self.target.without_outliers(problem, lambda: self.members.outputs(features))

    def _input_variances(self, input_std: Any, coded: np.ndarray) -> np.ndarray:
        if isinstance(input_std, Mapping | pd.Series):
            names = list(self.schema.keys)
            if unknown := [name for name in dict(input_std) if name not in names]:
                raise ValueError(f"input_std names {unknown[0]!r}; the columns are {names}")
            input_std = np.transpose(np.broadcast_arrays(*(input_std.get(n, 0.0) for n in names)))
        errors = np.asarray(input_std, dtype=float)
        require_shape(errors, coded.shape if errors.ndim == 2 else coded.shape[1:], "input_std")
        if not np.all((errors >= 0) & (errors < np.inf)):
            raise ValueError("input_std must be finite and not negative")
        return np.broadcast_to(errors**2, coded.shape)


def model_of(fitted: Any) -> Model:
    """A `Model` itself, or the one that an estimator holds."""
    if not isinstance(fitted, Model) and not hasattr(type(fitted), "model_"):
        raise TypeError(f"a Regressor or a Classifier is needed, not a {type(fitted).__name__}")
    return fitted if isinstance(fitted, Model) else fitted.model_


def _working_on(coded: Array) -> AbstractContextManager[None]:
    return job() if len(coded) > 1 else nullcontext()  # for one row, that would take the longest
