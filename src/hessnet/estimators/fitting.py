"""What the regressor and the classifier share in fitting: settings, encoding and threads."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hessnet import __version__
from hessnet.arrays.dask_rows import partitions
from hessnet.arrays.devices import checked_device, plain_memory_errors
from hessnet.arrays.namespace import is_dask
from hessnet.arrays.parts import Parts
from hessnet.arrays.threads import CORES, available_threads, limited_threads
from hessnet.derivatives.spread import refuse_remote_device
from hessnet.estimators import intake
from hessnet.estimators.committee import Committee
from hessnet.estimators.effort import Effort, Progress, silent
from hessnet.estimators.encoding import Encoder, most_features
from hessnet.estimators.frames import coded_like_fit
from hessnet.estimators.large import fit_large
from hessnet.estimators.planning import TRYING, Plan, checked_committee, checked_hidden
from hessnet.estimators.problem import Problem, on_grid
from hessnet.estimators.reading import Reading
from hessnet.estimators.region import Region
from hessnet.estimators.sampling import is_large
from hessnet.estimators.selection import HeldOut, Selection
from hessnet.estimators.sensitivity import effects
from hessnet.network.passes import compiling, compiling_for, compiling_once

_CELLS_PER_THREAD = 2000


class Fitting(BaseEstimator):
    members_: Committee
    encoder_: Encoder
    region_: Region
    relevance_: np.ndarray
    n_rows_: int
    target_names_: list[str]
    reading_: Reading
    validation_: dict[str, Any]
    held_out_: HeldOut
    """What the folds predicted for each training row. It is not saved."""
    stopped_early_: bool
    """Whether `max_seconds` cut the training short. It is not saved."""

    def __init__(
        self,
        *,
        hidden: str | tuple[int, ...] = "auto",
        committee: str | int = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
        max_seconds: float | None = None,
        device: Any = "cpu",
    ) -> None:
        self.hidden = hidden
        self.committee = committee
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_seconds = max_seconds
        self.device = device

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        progress: Progress = silent,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Fit the committee. A `sample_weight` of 2 counts a row twice.

        Rows with the same value in `groups` are held out together. `progress` is called with the
        title of a stage, its finished work and its total. A fit that is killed goes on from its
        `checkpoint` file when it is run again. X may be a Dask array or data frame.
        """
        if y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        columns = {"y": y, "sample_weight": sample_weight, "groups": groups}

        def read(model: Any) -> tuple[Parts, list[Any]]:
            if is_dask(X):
                return intake.from_partitions(model, partitions(X, **columns))
            return intake.from_memory(model, X, **columns)

        return self._fit_table(read, progress, checkpoint, keeps_rows=not is_dask(X))

    def _fit_table(
        self,
        read: Callable[[Any], tuple[Parts, list[Any]]],
        progress: Progress,
        checkpoint: str | Path | None,
        *,
        keeps_rows: bool,
        seconds_spent: float = 0.0,
    ) -> Self:
        """`read` records the columns on a model, and gives the coded rows and the categories."""
        from hessnet.formats.checkpoint import Checkpoint

        hidden, size = checked_hidden(self.hidden), checked_committee(self.committee)
        effort = Effort(progress, self._budget() - seconds_spent)
        device = checked_device(self.device)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        kept = None if checkpoint is None else Checkpoint(checkpoint)
        # A fit that fails leaves this one as it was.
        model = type(self)(**self.get_params())
        with limited_threads(self._threads()), plain_memory_errors(device):
            parts, categories = read(model)
            refuse_remote_device(parts, device)
            if (rows := sum(counts := parts.each(lambda piece: len(piece.coded)))) < 2:
                raise ValueError(f"a fit needs 2 or more rows, and there is only {rows} sample")
            if kept:
                task = __version__, type(self).__name__, categories
                settings = repr([task, hidden, size, seed, self.max_seconds]).encode()
                content = b"".join([settings, *parts.each(intake.digest)])
                effort.states = kept.states_for(hashlib.sha256(content).hexdigest())
                effort.save = kept.save
            width = most_features(categories) + len(getattr(model, "classes_", ()))
            parts = parts.narrowed(counts, 8 * width)
            if effort.states:
                progress("Going on from the checkpoint", 0, 1)
            model.encoder_ = Encoder.fit(parts, categories)
            plan = Plan(model.encoder_, hidden, size, seed, effort, device, keeps_rows)
            if is_large(rows, len(model.encoder_.column)):
                model = fit_large(model, parts, rows, plan)
            else:
                model = plan.gathered(parts, TRYING, partial(_fit_whole, model))
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update({name: v for name, v in vars(model).items() if name.endswith("_")})
        self.stopped_early_ = effort.stopped_early
        return self

    @property
    def n_weights_(self) -> int:
        """The weights and biases behind `predict`, over all members."""
        return sum(member.network.n_weights for member in self.members_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @staticmethod
    def _target_values(y: Any) -> np.ndarray:
        """Check y, and return a few values that tell its form."""
        raise NotImplementedError

    def _learn_targets(self, values: np.ndarray) -> int:
        """Record the form of y. Returns the number of targets."""
        raise NotImplementedError

    def _coded_targets(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _problem_of(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Problem:
        """From coded targets."""
        raise NotImplementedError

    def _select(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> Selection:
        raise NotImplementedError

    def _conclude(
        self, selection: Selection, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> None:
        """The members, the error bars and the held-out figures."""
        raise NotImplementedError

    def _describe(self, features: np.ndarray, rows: int = 0) -> None:
        """`rows` are given where the features are a sample of them."""
        self.n_rows_ = rows or len(features)
        self.region_ = Region.around(features, self.encoder_)
        with compiling(False):
            self._keep_effects(*effects(self.members_, self.encoder_, features))

    def _keep_effects(self, own: np.ndarray, shown: np.ndarray) -> None:
        self.relevance_ = np.sqrt((shown**2).mean(1))

    def _coded(self, X: Any) -> np.ndarray:
        if "members_" not in vars(self):
            check_is_fitted(self)
        return coded_like_fit(self, X, self.encoder_.categories)

    @contextmanager
    def _training_on(self, rows: np.ndarray) -> Iterator[None]:
        # On a small table most of the work is Python's, and threads only get in each other's way.
        threads = min(self._threads(), 1 + rows.size // _CELLS_PER_THREAD)
        with limited_threads(threads), compiling_for(len(rows)):
            yield

    def _predicting(self, coded: np.ndarray) -> AbstractContextManager[np.ndarray]:
        """Gives the rows' features. For one row, setting the threads would take the longest."""
        return nullcontext(self.encoder_.features(coded)) if len(coded) == 1 else self._many(coded)

    @contextmanager
    def _many(self, coded: np.ndarray) -> Iterator[np.ndarray]:
        with limited_threads(self._threads()), compiling_once(len(coded)):
            yield self.encoder_.features(coded)

    def _budget(self) -> float:
        seconds = math.inf if self.max_seconds is None else self.max_seconds
        if not isinstance(seconds, Real) or not seconds > 0:
            raise ValueError(f"max_seconds must be a positive number or None, not {seconds!r}")
        return float(seconds)

    def _threads(self) -> int:
        """As in joblib, −1 is all cores and −2 all but one. A limit on BLAS limits those too."""
        jobs = 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, Integral) or jobs == 0:
            raise ValueError(f"n_jobs must be a whole number other than 0, not {jobs!r}")
        return int(jobs) if jobs > 0 else max(1, min(CORES + 1 + int(jobs), available_threads()))


def _fit_whole(model: Fitting, plan: Plan, piece: intake.Piece) -> Fitting:
    plan, weights = replace(plan, groups=piece.groups), piece.weights[:, None]
    with model._training_on(piece.coded):
        features = on_grid(model.encoder_.features(piece.coded))
        selection = model._select(features, piece.targets, weights, plan)
        model._conclude(selection, piece.targets, weights, plan)
        model._describe(features)
    return plan.handed_back(model)
