"""What a fitted regressor and a fitted classifier can both do."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from hessnet.arrays.devices import checked_device
from hessnet.arrays.namespace import is_dask, require_shape
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.influence import left_out_shifts
from hessnet.bayes.pruning import check_pruning
from hessnet.bayes.saliency import Method, Part
from hessnet.estimators.committee import PRUNED, Committee, Member
from hessnet.estimators.distilling import Lesson, Student, nearby_rows, smallest_student
from hessnet.estimators.effort import Progress, silent
from hessnet.estimators.encoding import as_text
from hessnet.estimators.fitting import Fitting
from hessnet.estimators.intake import checked_sample_weight
from hessnet.estimators.problem import Problem
from hessnet.estimators.refitting import LargeChange, refitted, require_features_for
from hessnet.estimators.rowwise import rowwise
from hessnet.estimators.sensitivity import by_columns, by_features


class Estimator(Fitting):
    @property
    def is_pruned(self) -> bool:
        return self.members_[0].recipe == PRUNED

    @rowwise
    def outside(self, X: Any) -> np.ndarray:
        """True for each row that lies outside the training data, where the model extrapolates."""
        coded = self._coded(X)
        return self.region_.excludes(coded, self.encoder_)

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """A new model for the whole changed table.

        After a small change the members move from where they are, which is quick, and the held-out
        figures are kept. New categories or classes, or a large change, get a whole new fit; so
        do a Dask collection, and a pruned model, which is then pruned again.
        """
        if is_dask(X) and not self.is_pruned:
            return clone(self).fit(X, y, sample_weight, groups=groups, progress=progress)
        coded = self._coded(X)
        weights = checked_sample_weight(sample_weight, len(coded))
        try:
            if self.is_pruned:
                raise LargeChange
            require_features_for(self.encoder_, coded, weights)
            problem = self._problem(coded, y, sample_weight)
            problem = replace(problem.on_rows(weights > 0), device=checked_device(self.device))
            with self._training_on(coded):
                self._require_fit_to(problem)
                model = self._with(refitted(self.members_, self.n_rows_, problem), problem)
        except LargeChange:
            model = clone(self).fit(
                self._as_read(X, coded), y, sample_weight, groups=groups, progress=progress
            )
            model.target_names_, model.reading_ = self.target_names_, self.reading_
            return model.prune(X, y, sample_weight, progress=progress) if self.is_pruned else model
        lowest, highest = _ranges(coded[weights > 0])
        model.encoder_ = replace(self.encoder_, lowest=lowest, highest=highest)
        return model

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
    ) -> Self:
        """A new model of one network, as small as it can be. X and y are the training table.

        Its RMSE or log loss on new rows may be higher by about the fraction `tolerance`. `keep`
        asks instead for so many weights, units or inputs, or for that fraction of those that the
        network starts with. `remove` and `method` are as in `hessnet.prune`.
        """
        options: dict[str, Any] = {"keep": keep, "remove": remove, "method": method}
        check_pruning(tolerance=tolerance, **options)
        coded = self._coded(X)
        counted = checked_sample_weight(sample_weight, len(coded)) > 0
        real = self._training_problem(coded, y, sample_weight).on_rows(counted)
        made_up = self.encoder_.features(
            nearby_rows(coded[counted], self.encoder_, np.random.default_rng(0))
        )
        with self._training_on(made_up):
            lesson = self._lesson(made_up, real, tolerance)
            student = smallest_student(lesson, self.encoder_, self.relevance_, progress, **options)
            return self._taught(student, lesson, real)

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which `hessnet.load` reads. It holds no code and no rows."""
        from hessnet.formats.model_file import save

        check_is_fitted(self)
        save(self, path)

    def of_features(self, features: np.ndarray) -> np.ndarray:
        """All that the model says of encoded rows, in one array."""
        raise NotImplementedError

    def _problem(self, coded: np.ndarray, y: Any, sample_weight: Any) -> Problem:
        """A table in the members' terms."""
        raise NotImplementedError

    def _require_fit_to(self, problem: Problem) -> None:
        """Raise LargeChange if the model does worse on the rows than it did on held-out ones."""
        raise NotImplementedError

    def _lesson(self, features: np.ndarray, real: Problem, tolerance: float) -> Lesson:
        raise NotImplementedError

    def _taught(self, student: Student, lesson: Lesson, real: Problem) -> Self:
        raise NotImplementedError

    def _training_problem(self, coded: np.ndarray, y: Any, sample_weight: Any) -> Problem:
        counted = coded[checked_sample_weight(sample_weight, len(coded)) > 0]
        wanted = "this needs the table that the model was fitted on"
        if len(counted) != self.n_rows_:
            raise ValueError(
                f"{wanted}, which had {self.n_rows_:,} rows, not {len(counted):,}; "
                "for a changed table, refit first"
            )
        known = np.array([self.encoder_.lowest, self.encoder_.highest])
        # The slack allows for a table that has been through float32, or rounded in a file.
        slack = 1e-3 * known[1] - 1e-3 * known[0] + 1e-6 * np.abs(known)
        if (moved := (np.abs(_ranges(counted) - known) > slack).any(0)).any():
            name = getattr(self, "feature_names_in_", range(len(moved)))[moved.argmax()]
            raise ValueError(f"{wanted}, where column {name!r} had another range; refit first")
        try:
            return self._problem(coded, y, sample_weight)
        except LargeChange:
            raise ValueError("the target has a class that the model was not fitted on") from None

    def _shifts(self, problem: Problem, asked: np.ndarray | None = None) -> list[np.ndarray]:
        """For each member, how its outputs' a move when a training row is left out."""
        if self.is_pruned:
            raise ValueError(
                "a pruned network was fitted to its committee, not to the rows; "
                "ask the model that it was pruned from"
            )

        def shifts(member: Member) -> np.ndarray:
            loss = problem.loss(member.network, member.projection)
            return left_out_shifts(
                member.posterior, loss, None if asked is None else member.inputs(asked)
            )

        return parallel_map(shifts, self.members_)

    def _slopes(self, coded: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Of the standardised mean or of the logits, by the user's columns: (N, K, D)."""
        return by_columns(self.encoder_, coded, by_features(self.members_, features))

    def _input_variances(self, input_std: Any, coded: np.ndarray) -> np.ndarray:
        """(N, 1, D), from a standard deviation per column, per cell, or per column name."""
        if isinstance(input_std, Mapping | pd.Series):
            names = list(getattr(self, "feature_names_in_", range(coded.shape[1])))
            if unknown := [name for name in dict(input_std) if name not in names]:
                raise ValueError(f"input_std names {unknown[0]!r}; the columns are {names}")
            input_std = np.transpose(np.broadcast_arrays(*(input_std.get(n, 0.0) for n in names)))
        errors = np.asarray(input_std, dtype=float)
        require_shape(errors, coded.shape if errors.ndim == 2 else coded.shape[1:], "input_std")
        if not np.all((errors >= 0) & (errors < np.inf)):
            raise ValueError("input_std must be finite and not negative")
        return np.broadcast_to(errors**2, coded.shape)[:, None]

    def _with(self, members: Iterable[Member], problem: Problem) -> Self:
        model = copy.copy(self)
        model.__dict__.pop("held_out_", None)
        model.members_ = Committee(members)
        model._describe(problem.features)
        return model

    def _as_read(self, X: Any, coded: np.ndarray) -> pd.DataFrame:
        """The table with the kinds of column, labels and gaps that this model found in it."""
        frame = pd.DataFrame(coded, columns=getattr(self, "feature_names_in_", None))
        cells = np.asarray(X, dtype=object) if any(self.encoder_.categories) else None
        for d, labels in enumerate(self.encoder_.categories):
            if labels and cells is not None:
                known = np.array([*labels, None])[np.nan_to_num(coded[:, d], nan=-1).astype(int)]
                unseen = coded[:, d] < 0
                known[unseen] = as_text(cells[unseen, d])
                frame.isetitem(d, pd.Categorical(known))
        return frame


def _ranges(coded: np.ndarray) -> np.ndarray:
    return np.nan_to_num([np.fmin.reduce(coded), np.fmax.reduce(coded)])
