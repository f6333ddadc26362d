"""What the regressor and the classifier share: settings, encoding, folds and threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from hessnet.arrays.threads import CORES, available_threads, limited_threads
from hessnet.estimators import recipes
from hessnet.estimators.committee import Member
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.frames import coded_for_fit, coded_like_fit
from hessnet.estimators.problem import Problem, assign_folds
from hessnet.estimators.progress import Progress, silent
from hessnet.estimators.selection import Entry, Selection, select
from hessnet.network.passes import compiling

K_ = dict(folds=5, compile=1500, threads=250)

_COMPILED_PREDICTIONS = 200_000  # rows from which compiling a member's pass saves time


class Estimator(BaseEstimator):
    members_: list[Member]
    encoder_: Encoder
    validation_: dict[str, Any]
    target_names_: list[str]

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
        hidden, size = self._checked_settings()
        fitted = type(self)(**self.get_params())  # a fit that fails leaves this one as it was
        coded, categories = coded_for_fit(fitted, X)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        targets = fitted._checked_targets(y)
        fitted.target_names_ = _target_names(y, targets)
        check_consistent_length(coded, targets, groups)
        weights = checked_sample_weight(sample_weight, len(coded))
        if not (kept := weights > 0).all():
            coded, targets, weights = coded[kept], targets[kept], weights[kept]
            groups = None if groups is None else np.asarray(groups)[kept]
        if len(coded) < 2:
            raise ValueError("a fit needs 2 or more rows, and there is only 1 sample")
        fitted.encoder_ = Encoder.fit(coded, categories, weights)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(1 << 31))
        plan = _Plan(fitted.encoder_, hidden, size, groups, rng, progress)
        # On few rows Python's share of the work is so large that threads only get in each other's way.
        threads = self._threads() if coded.size >= K_["threads"] * 8 else 1
        with limited_threads(threads), compiling(len(coded) >= K_["compile"]):
            fitted._fit(fitted.encoder_.features(coded), targets, weights[:, None], plan)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        vars(self).update(vars(fitted))
        return self

    @property
    def n_weights_(self) -> int:
        """The weights and biases behind `predict`, over all members."""
        return sum(member.network.n_weights for member in self.members_)

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which `hessnet.load` reads. It holds no code and no rows."""
        from hessnet.formats.model_file import save

        check_is_fitted(self)
        save(self, path)

    def of_features(self, features: np.ndarray) -> np.ndarray:
        """All that the model says of encoded rows, in one array."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked_targets(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _fit(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, plan: "_Plan"
    ) -> None:
        raise NotImplementedError

    @contextmanager
    def _features_of(self, X: Any) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        features = self.encoder_.features(coded_like_fit(self, X, self.encoder_.categories))
        with limited_threads(self._threads()), compiling(len(features) >= _COMPILED_PREDICTIONS):
            yield features

    def _threads(self) -> int:
        """As in joblib, −1 is all cores and −2 all but one. A limit on BLAS limits those too."""
        jobs = self.n_jobs or 1
        return jobs if jobs > 0 else max(1, min(CORES + 1 + jobs, available_threads()))

    def _checked_settings(self) -> tuple[tuple[int, ...] | None, int | None]:
        def counts(*values: Any) -> bool:
            return all(isinstance(value, Integral) and int(value) > 0 for value in values)

        hidden = (self.hidden,) if isinstance(self.hidden, Integral) else self.hidden
        automatic = isinstance(hidden, str) and hidden == "auto"
        if not (automatic or (isinstance(hidden, tuple | list) and counts(*hidden))):
            raise ValueError(
                f"hidden must be 'auto' or layer sizes such as (16, 8), not {hidden!r}"
            )
        if self.committee != "auto" and not counts(self.committee):
            raise ValueError(f"committee must be 'auto' or 1 or more, not {self.committee!r}")
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}")
        size = None if self.committee == "auto" else int(self.committee)
        return None if automatic else tuple(map(int, hidden)), size


class _Plan:
    """What is to be tried, and on which folds."""

    def __init__(
        self,
        encoder: Encoder,
        hidden: tuple[int, ...] | None,
        size: int | None,
        groups: Any,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.encoder, self.hidden, self.size, self.groups = encoder, hidden, size, groups
        self.rng, self.seed, self.progress = rng, int(rng.integers(1 << 31)), progress
        self.folds: np.ndarray | None = None

    def select(self, problem: Problem) -> Selection:
        if self.folds is None:
            wanted = K_["folds"] if len(problem) <= 4000 else K_.get("bigfolds", 4)
            self.folds = assign_folds(problem, self.groups, wanted, self.rng)
        entries = self._entries(problem, self.folds.max() + 1)
        return select(problem, self.folds, entries, self.encoder.groups(), self.seed, self.progress)

    def _entries(self, problem: Problem, folds: int) -> list[Entry]:
        if self.hidden is None and self.size is None:
            automatic = recipes.automatic_recipes(self.encoder, problem)
            trials = [folds * (K_.get("repeat", 1) if r.hidden else 1) for r in automatic]
            return [
                Entry(r, n, n if r.hidden else 1) for r, n in zip(automatic, trials, strict=True)
            ]
        if self.hidden is None:
            recipe = recipes.automatic_recipes(self.encoder, problem)[0]
        else:
            recipe = recipes.plain_recipe(self.encoder, self.hidden)
        size = self.size or (folds if recipe.hidden else 1)
        yardstick = [Entry(recipes.linear_recipe(self.encoder), folds, 0)] if recipe.hidden else []
        return [Entry(recipe, max(size, folds), size), *yardstick]


def _target_names(y: Any, targets: np.ndarray) -> list[str]:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    count = targets.reshape(len(targets), -1).shape[1]
    if len(names) == count and None not in names:
        return list(map(str, names))
    return ["y"] if count == 1 else [f"y{k + 1}" for k in range(count)]


def linear_prediction(selection: Selection) -> np.ndarray:
    """The plain linear model's prediction for each held-out row."""
    return selection.held_out[[entry.recipe.name for entry in selection.entries].index("linear")][0]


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
