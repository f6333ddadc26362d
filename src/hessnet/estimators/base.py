"""What a regressor and a classifier share: scikit-learn's conventions around a `Model`."""

import warnings
from copy import copy
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hessnet.analysis import leave_one_out
from hessnet.analysis.contributions import contributions
from hessnet.analysis.distillation import pruned
from hessnet.analysis.optimum import optimize
from hessnet.analysis.refit import refit, up_to_date
from hessnet.analysis.second_derivatives import hessian
from hessnet.analysis.sensitivity import sobol
from hessnet.analysis.suggestions import Runs, suggest
from hessnet.arrays.namespace import is_dask, require_shape
from hessnet.arrays.parts import Parts
from hessnet.arrays.threads import limited_threads
from hessnet.bayes.saliency import Method, Part
from hessnet.data.containers import as_table, plain
from hessnet.estimators.inputs import rowwise, validated
from hessnet.fit.fit import fit
from hessnet.fit.runner import Progress, Runner, silent
from hessnet.fit.table import as_partitions, coded_rows, coded_table
from hessnet.formats import model_file
from hessnet.formats.checkpoint import Checkpoint
from hessnet.formats.tables.options import listed
from hessnet.model.model import Model
from hessnet.model.settings import Settings, threads_for
from hessnet.targets.base import Target
from hessnet.targets.problem import CodedRows

_SETTINGS = frozenset(each.name for each in fields(Settings))
_SHOWN = "members encoder relevance validation held_out n_rows n_weights stopped_early"


class Estimator(BaseEstimator):
    _kind: ClassVar[type[Target]]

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
        return self._fit(X, y, sample_weight, groups, progress, checkpoint)

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any,
        groups: Any,
        progress: Progress,
        checkpoint: Any,
        **known: Any,
    ) -> Self:
        if y is None:
            raise ValueError("a fit requires y to be passed, but the target y is None")
        settings = self._settings()
        runner = Runner(progress, self.max_seconds, Checkpoint(checkpoint) if checkpoint else None)
        if not is_dask(X):
            X = validated(copy(self), X, reset=True)  # a fit that fails leaves this one alone
        if not is_dask(y):
            self._check_targets(plain(y))
        with limited_threads(threads_for(self.n_jobs)):
            given = as_partitions(X, y, weights, groups, **known)
            table = coded_table(self._kind, given, is_local=not is_dask(X), family=settings.family)
        return self._hold(_with_warning(fit(table, settings, runner)))

    @classmethod
    def holding(cls, model: Model) -> Self:
        """A fitted estimator with the model's settings."""
        names = _SETTINGS & set(cls().get_params())
        return cls(**{name: getattr(model.settings, name) for name in names})._hold(model)

    @property
    def model_(self) -> Model:
        if "_model" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    @property
    def is_pruned(self) -> bool:
        return self.model_.is_pruned

    @rowwise
    def outside(self, X: Any) -> np.ndarray:
        """True for each row that lies outside the training data, where the model extrapolates."""
        return self.model_.outside(self._coded(X))

    @rowwise
    def jacobian(self, X: Any) -> np.ndarray:
        """∂prediction/∂input in the user's units, shaped (N, K, D); 0 for a category or a gap.

        For a classifier, the prediction is the probability of each of K classes.
        """
        return self.model_.slopes(self._coded(X))

    @rowwise
    def hessian(self, X: Any) -> np.ndarray:
        """The second derivatives of the prediction by the inputs, likewise: (N, K, D, D)."""
        return hessian(self.model_, self._coded(X))

    @rowwise
    def contributions(self, X: Any) -> np.ndarray:
        """Each input's part in the prediction's distance from the average one: (N, K, D).

        They are Shapley values, and add up to that distance exactly.
        """
        return contributions(self.model_, self._coded(X))

    def sobol(self, *, bounds: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The share of the prediction's variance that each input causes alone, and in all.

        Both are (K, D), for independent inputs that are even over their ranges or `bounds`.
        """
        with limited_threads(threads_for(self.n_jobs)):
            return sobol(self.model_, bounds)

    @rowwise
    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """The log of each target's predictive density, or of its class's probability."""
        rows = self._rows(X, y)
        logs = self.model_.distribution(rows.coded).log_density(rows.values)
        return logs[:, 0] if getattr(self.model_.target, "flat", True) else logs

    def suspicious_rows(
        self, X: Any, y: Any, sample_weight: Any = None, **known: Any
    ) -> pd.DataFrame:
        """The training targets, from the one that the other rows expect least.

        The columns are row (from 0), target, value, expected, and the chance of so large a miss
        or of that class.
        """
        return leave_one_out.suspicious_rows(
            self._current(), self._rows(X, y, sample_weight, **known)
        )

    def influence(
        self, X: Any, y: Any, at: Any, sample_weight: Any = None, **known: Any
    ) -> np.ndarray:
        """How much each training row adds to the prediction for each row of `at`.

        That is the prediction less the one without the row: (M, N), or (M, N, K) for a 2-D y and
        for the probabilities of K classes.
        """
        rows = self._rows(X, y, sample_weight, **known)
        return self._shaped(leave_one_out.influence(self._current(), rows, self._coded(at)))

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        progress: Progress = silent,
        **known: Any,
    ) -> Self:
        """A new model for the whole changed table.

        After a small change the members move from where they are, which is quick, and the held-out
        figures are kept. New categories or classes, or a large change, get a whole new fit; so
        do a Dask collection, and a pruned model, which is then pruned again.
        """
        model, X = self._current(), X if is_dask(X) else validated(self, X)
        if not is_dask(y):
            self._check_targets(plain(y))
        given = as_partitions(X, y, sample_weight, groups, **known)
        new = refit(model, given, progress, is_local=not is_dask(X))
        return copy(self)._hold(_with_warning(new))

    def prune(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        tolerance: float = 0.02,
        keep: int | float | None = None,
        remove: Part = "weights",
        method: Method = "surgeon",
        progress: Progress = silent,
        **known: Any,
    ) -> Self:
        """A new model of one network, as small as it can be. X and y are the training table.

        Its RMSE or log loss on new rows may be higher by about the fraction `tolerance`. `keep`
        asks instead for so many weights, units or inputs, or for that fraction of those that the
        network starts with. `remove` and `method` are as in `hessnet.prune`.
        """
        model, parts = self._current(), Parts.of([self._rows(X, y, sample_weight, **known)])
        return copy(self)._hold(pruned(model, parts, progress, tolerance, keep, remove, method))

    def optimize(
        self,
        goal: Any,
        *,
        bounds: Any = None,
        fixed: Any = None,
        limits: Any = None,
        constraints: Any = None,
        input_std: Any = None,
        n: int = 1,
    ) -> pd.DataFrame:
        """The best settings, with their predictions: up to `n` different ones, the best first.

        `goal` is "max", "min" or a value to reach, or a dict of these by target, which gives points
        along their trade-off. For a classifier it is a class. `bounds` are (low, high) or a list of
        categories by input, `fixed` a value by input, and `limits` (low, high) by target.
        `constraints=[({"a": 1, "b": 1}, None, 400)]` reads a + b ≤ 400. With `input_std` the
        settings are the best on average over those errors. They lie where the data support them,
        unless bounds reach further. What cannot be had raises `GoalError`.
        """
        with limited_threads(threads_for(self.n_jobs)):
            return optimize(self.model_, goal, bounds, fixed, limits, constraints, input_std, n)

    def suggest(
        self,
        X: Any,
        y: Any,
        n: int,
        *,
        goal: Any = None,
        candidates: Any = None,
        bounds: Any = None,
        fixed: Any = None,
        limits: Any = None,
        constraints: Any = None,
    ) -> pd.DataFrame:
        """The next `n` runs after X and y, in which a run without a result is still under way.

        With a `goal` they have the most expected improvement, and without they teach the model
        most. They come from the `bounds`, by default the ranges so far, or from a table of
        `candidates`. The other options are those of `optimize`. If X has changed since the fit,
        a copy of the model is refitted first.
        """
        X, y = validated(self, X), plain(y)
        require_shape(pending := pd.isna(pd.DataFrame(y)).all(axis=1).to_numpy(), (len(X),), "y")
        done, y = X[~pending], (y if hasattr(y, "iloc") else np.asarray(y))[~pending]
        model = up_to_date(self._current(), done, y)
        if candidates is not None:
            candidates = as_table(candidates)
            if isinstance(candidates, pd.DataFrame) and set(model.schema.keys) < set(candidates):
                candidates = candidates[list(model.schema.keys)]
            candidates = pd.DataFrame(validated(self, candidates)).set_axis(
                model.schema.keys, axis=1
            )
        runs = Runs((coded := model.coded(X))[~pending], coded[pending])
        return suggest(model, runs, n, goal, candidates, bounds, fixed, limits, constraints)

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which `hessnet.load` reads. It holds no code and no rows."""
        model_file.save(self._current(), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_targets(self, y: Any) -> None:
        """Refuse a bad y in the words that scikit-learn's users know."""
        raise NotImplementedError

    def _hold(self, model: Model) -> Self:
        """Keep the model, and show its parts as attributes: those that it has."""
        self._model, target, names = model, model.target, model.schema.names
        shown = {
            "feature_names_in_": names and np.array(names, dtype=object),
            "n_features_in_": len(model.schema.inputs),
            "target_names_": target.names,
            "classes_": getattr(target, "labels", None),
            "family_": [each.described for each in getattr(target, "families", ())] or None,
            "target_scale_": getattr(target, "scale", None),
            **{f"{name}_": getattr(model, name) for name in _SHOWN.split()},
        }
        self.__dict__.update(shown)
        for name in (name for name, value in shown.items() if value is None):
            delattr(self, name)
        return self

    def _settings(self) -> Settings:
        return Settings(**{name: own for name, own in vars(self).items() if name in _SETTINGS})

    def _current(self) -> Model:
        """With the settings as they are now."""
        return replace(self.model_, settings=self._settings())

    def _coded(self, X: Any) -> np.ndarray:
        return self.model_.coded(validated(self, X))

    def _distribution(self, X: Any, input_std: Any) -> Any:
        return self.model_.distribution(self._coded(X), input_std)

    def _rows(self, X: Any, y: Any, sample_weight: Any = None, **known: Any) -> CodedRows:
        model = self.model_
        return coded_rows(model.schema, model.target, validated(self, X), y, sample_weight, **known)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[..., 0] if getattr(self.model_.target, "flat", False) else values


class OutlierWarning(UserWarning):
    """A fit has set some targets aside as mistakes."""


def _with_warning(model: Model) -> Model:
    if len(rows := model.outlier_rows):
        places = f"row{'s' * (len(rows) > 1)} {listed(rows.tolist(), 10)} (counting from 0)"
        warnings.warn(
            f"the target in {places} is far from what the other rows say, and was set aside as a "
            "mistake. Correct it, or give outliers='keep' if it is true",
            OutlierWarning,
            stacklevel=4,
        )
    return model
