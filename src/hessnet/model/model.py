"""A fitted model. Its methods take *coded* rows, which `coded` makes of a user's table."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hessnet import tuning
from hessnet.arrays.namespace import Array, require_shape
from hessnet.arrays.rows import in_blocks
from hessnet.data import frames
from hessnet.data.encoding import Encoder
from hessnet.data.schema import Schema
from hessnet.data.strays import Stray
from hessnet.data.text import as_text
from hessnet.model.background import Background
from hessnet.model.committee import PRUNED, Committee
from hessnet.model.compaction import compacted
from hessnet.model.region import Region
from hessnet.model.relevance import effects
from hessnet.model.settings import Settings
from hessnet.model.structure import Structure
from hessnet.network.passes import job
from hessnet.targets.base import InputErrors, NewRows, Predictive, Scores, Target
from hessnet.targets.problem import CodedRows, Problem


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
    strays: Sequence[Stray] = ()
    """Inputs far from the rest of their column. Their `row` is a place among the `targets`."""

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
    background: Background
    structures: Sequence[Structure] = ()
    checksum: int = 0
    """Of the training rows, by which a changed table is told."""
    held_out: HeldOut | None = None
    """Only a fresh fit has it. It is not saved, and nor is what follows."""
    stopped_early: bool = False
    outlier_rows: Any = ()
    """The places of the first rows with a target that was set aside as a slip."""

    @classmethod
    def around(cls, features: np.ndarray, rows: CodedRows, **fields: Any) -> Model:
        """With the region, relevance and background of its training `rows` and their `features`."""
        some = features[:: 1 + len(features) // min(tuning.RELEVANCE_ROWS)]
        fields["members"] = compacted(fields["members"], some, fields["n_rows"])
        encoder, target = (
            fields["encoder"],
            fields["target"].centred(features, fields["members"], rows),
        )
        own, shown = effects(fields["members"], target, encoder, features)
        fields["target"] = target.with_effects(own, encoder, fields["n_rows"])
        slopes = np.sqrt((fields["members"].slopes(some) ** 2).mean((0, 1)))
        fields["region"] = Region.around(features, encoder, slopes, rows.censored)
        fields |= {"relevance": np.sqrt((shown**2).mean(1)), "background": None}
        model = cls(**fields)
        background = Background.of(rows.coded, rows.weights, encoder.labelled, model.expected)
        return replace(model, background=background, checksum=rows.checksum)

    @property
    def is_pruned(self) -> bool:
        return self.members[0].recipe == PRUNED

    @property
    def n_weights(self) -> int:
        return sum(member.n_weights for member in self.members)

    def coded(self, X: Any) -> np.ndarray:
        return frames.coded(self.schema, X)

    def expected(self, coded: Array) -> Array:
        """(N, K) targets in the user's units, or a probability for each class."""
        with self._working_on(coded):
            features = self.encoder.features(coded)
            return self.target.expected(features, self.members.outputs(features))

    def distribution(self, coded: Array, input_std: Any = None, rows: Any = None) -> Predictive:
        """`input_std` holds the inputs' measurement errors: by column, by cell or by name.

        `rows` is as in `Encoder.features`.
        """
        with self._working_on(coded):
            features = self.encoder.features(coded, rows)
            beyond = partial(self.region.cover.variance, features)
            new = NewRows(coded, beyond, partial(self._widening, features))
            found = self.target.distribution(features, *self.members.moments(features), new)
            if input_std is None or not (errors := self.input_errors(input_std, coded)).any():
                return found

            def variance() -> np.ndarray:
                slopes = self.encoder.slopes(coded, self.members.slopes(features))
                return ((errors[:, None] * slopes) ** 2).sum(2)

            outputs = partial(
                in_blocks, partial(self._outputs_around, errors.any(0)), coded, errors
            )
            return found.with_input_errors(InputErrors(partial(outputs, rows=200), variance))

    def slopes(self, coded: np.ndarray) -> np.ndarray:
        """The derivatives of `expected` by the inputs, in the user's units: (N, K, D)."""
        with self._working_on(coded):
            features = self.encoder.features(coded)
            outputs = partial(self.members.outputs, features)
            slopes = self.target.slopes(features, outputs, self.members.slopes(features))
            return self.encoder.slopes(coded, slopes)

    def outside(self, coded: np.ndarray) -> np.ndarray:
        return self.region.excludes(coded, self.encoder)

    def problem(self, rows: CodedRows) -> Problem:
        """Rows as the members were trained on them, and so without outliers."""
        with self._working_on(rows.coded):
            problem = self.target.problem(features := self.encoder.features(rows.coded, rows), rows)
            return self.target.as_trained(problem, partial(self.members.outputs, features))

    def slips(self, rows: CodedRows) -> np.ndarray:
        """(N, targets): the training values that the fit set aside as mistakes."""
        problem = self.problem(rows)
        return self.target.slips(problem, partial(self.members.outputs, problem.features))

    def _working_on(self, coded: Array) -> AbstractContextManager[None]:
        """For one row, setting up a job would take the longest."""
        return job(networks=len(self.members)) if len(coded) > 1 else nullcontext()

    def _widening(self, features: Array) -> Array:
        each = [own.is_new(features) * own.widening for own in self.structures]
        return reduce(np.maximum, each) if each else None

    def _outputs_around(self, uncertain: Array, coded: np.ndarray, errors: np.ndarray) -> Array:
        """(N, K, points)."""
        points = error_points(uncertain, count := tuning.INPUT_POINTS)
        around = (coded[:, None] + errors[:, None] * points).reshape(-1, coded.shape[1])
        return self.members.outputs(self.encoder.features(around)).reshape(len(coded), count, -1).mT

    def input_errors(self, input_std: Any, coded: np.ndarray) -> np.ndarray:
        """A standard deviation for each cell."""
        if isinstance(input_std, Mapping | pd.Series):
            names = as_text(self.schema.keys)
            input_std = dict(zip(as_text(input_std.keys()), dict(input_std).values(), strict=True))
            if unknown := [name for name in input_std if name not in names]:
                raise ValueError(f"input_std names {unknown[0]!r}; the columns are {names}")
            input_std = np.transpose(np.broadcast_arrays(*(input_std.get(n, 0.0) for n in names)))
        errors = np.asarray(input_std, dtype=float)
        require_shape(errors, coded.shape if errors.ndim == 2 else coded.shape[1:], "input_std")
        if not np.all((errors >= 0) & (errors < np.inf)):
            raise ValueError("input_std must be finite and not negative")
        return np.broadcast_to(errors * ~self.encoder.labelled, coded.shape)


def error_points(uncertain: np.ndarray, count: int) -> np.ndarray:
    """Standard normal errors in some columns: a Latin hypercube, mirrored and made uncorrelated."""
    rng, sizes = np.random.default_rng(0), ndtri((np.arange(count // 2) + 0.5) / count)
    half = np.transpose([rng.permutation(sizes) for _ in range(uncertain.sum())])
    half *= rng.choice([-1, 1], half.shape)
    left, _, right = np.linalg.svd(np.r_[half, -half], full_matrices=False)
    points = np.zeros((count, len(uncertain)))
    points[:, uncertain] = left[:, : count // 2] @ right[: count // 2]
    points[:, uncertain] /= points[:, uncertain].std(0)
    return points


def model_of(fitted: Any) -> Model:
    """A `Model` itself, or the one that an estimator holds."""
    if not isinstance(fitted, Model) and not hasattr(type(fitted), "model_"):
        raise TypeError(f"a Regressor or a Classifier is needed, not a {type(fitted).__name__}")
    return fitted if isinstance(fitted, Model) else fitted.model_
