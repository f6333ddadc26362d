"""What the regressor and the classifier share in fitting: settings, encoding and threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from hessnet.arrays.threads import CORES, available_threads, limited_threads
from hessnet.estimators.committee import Member
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.frames import coded_for_fit, coded_like_fit
from hessnet.estimators.planning import Plan, checked_committee, checked_hidden
from hessnet.estimators.problem import on_grid
from hessnet.estimators.progress import Progress, silent
from hessnet.estimators.reading import Reading
from hessnet.estimators.region import Region
from hessnet.estimators.selection import HeldOut
from hessnet.estimators.sensitivity import effects
from hessnet.network.passes import compiling, compiling_for, compiling_once

_CELLS_PER_THREAD = 2000


class Fitting(BaseEstimator):
    members_: list[Member]
    encoder_: Encoder
    region_: Region
    relevance_: np.ndarray
    n_rows_: int
    target_names_: list[str]
    reading_: Reading
    validation_: dict[str, Any]
    held_out_: HeldOut
    """What the folds predicted for each training row. It is not saved."""

    def __init__(
        self,
        *,
        hidden: str | tuple[int, ...] = "auto",
        committee: str | int = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.hidden = hidden
        self.committee = committee
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Fit the committee. A `sample_weight` of 2 counts a row twice.

        Rows with the same value in `groups` are held out together. `progress` is called with the
        title of a stage, its finished parts and their total.
        """
        hidden, size = checked_hidden(self.hidden), checked_committee(self.committee)
        if y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        fitted = type(self)(**self.get_params())  # a fit that fails leaves this one as it was
        coded, categories = coded_for_fit(fitted, X)
        targets = fitted._first_targets(y)
        fitted.target_names_ = _target_names(y, targets)
        check_consistent_length(coded, targets, groups)
        weights = checked_sample_weight(sample_weight, len(coded))
        if not (kept := weights > 0).all():
            coded, targets, weights = coded[kept], targets[kept], weights[kept]
            groups = None if groups is None else np.asarray(groups)[kept]
        if len(coded) < 2:
            raise ValueError("a fit needs 2 or more rows, and there is only 1 sample")
        fitted.encoder_ = Encoder.fit(coded, categories, weights)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        plan = Plan(fitted.encoder_, hidden, size, groups, seed, progress)
        with self._training_on(coded):
            features = on_grid(fitted.encoder_.features(coded))
            fitted._fit(features, targets, weights[:, None], plan)
            fitted._describe(features)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(vars(fitted))
        return self

    @property
    def n_weights_(self) -> int:
        """The weights and biases behind `predict`, over all members."""
        return sum(member.network.n_weights for member in self.members_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _first_targets(self, y: Any) -> np.ndarray:
        """Check y, and record its form."""
        raise NotImplementedError

    def _fit(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: Plan
    ) -> None:
        raise NotImplementedError

    def _describe(self, features: np.ndarray) -> None:
        self.n_rows_ = len(features)
        self.region_ = Region.around(features, self.encoder_)
        with compiling(False):
            self._keep_effects(*effects(self.members_, self.encoder_, features))

    def _keep_effects(self, own: np.ndarray, shown: np.ndarray) -> None:
        self.relevance_ = np.sqrt((shown**2).mean(1))

    def _coded(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return coded_like_fit(self, X, self.encoder_.categories)

    @contextmanager
    def _training_on(self, rows: np.ndarray) -> Iterator[None]:
        # On a small table most of the work is Python's, and threads only get in each other's way.
        threads = min(self._threads(), 1 + rows.size // _CELLS_PER_THREAD)
        with limited_threads(threads), compiling_for(len(rows)):
            yield

    @contextmanager
    def _predicting(self, coded: np.ndarray) -> Iterator[np.ndarray]:
        """Gives the rows' features."""
        with limited_threads(self._threads()), compiling_once(len(coded)):
            yield self.encoder_.features(coded)

    def _threads(self) -> int:
        """As in joblib, −1 is all cores and −2 all but one. A limit on BLAS limits those too."""
        jobs = 1 if self.n_jobs is None else self.n_jobs
        if not isinstance(jobs, Integral) or jobs == 0:
            raise ValueError(f"n_jobs must be a whole number other than 0, not {jobs!r}")
        return int(jobs) if jobs > 0 else max(1, min(CORES + 1 + int(jobs), available_threads()))


def checked_sample_weight(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but shape ({rows},) is needed")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, and needs a non-zero weight")
    return weights


def _target_names(y: Any, targets: np.ndarray) -> list[str]:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    count = targets.reshape(len(targets), -1).shape[1]
    if len(names) == count and None not in names:
        return list(map(str, names))
    return ["y"] if count == 1 else [f"y{k + 1}" for k in range(count)]
