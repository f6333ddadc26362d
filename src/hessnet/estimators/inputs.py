"""How an estimator's methods take X."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from hessnet.arrays.dask_rows import by_partition
from hessnet.arrays.namespace import is_dask
from hessnet.arrays.threads import limited_threads
from hessnet.data.containers import as_table
from hessnet.data.frames import require_shares
from hessnet.model.settings import threads_for


def rowwise[Function: Callable[..., Any]](method: Function) -> Function:
    """A method of X, or of X and y, keeps to `n_jobs`, and answers for each partition of Dask's."""
    takes_y = method.__code__.co_varnames[2:3] == ("y",)

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if is_dask(X):
            own = getattr(self, method.__name__)
            if takes_y:
                return by_partition(own, X, y=arguments[0] if arguments else options["y"])
            return by_partition(lambda part: own(part, *arguments, **options), X)
        if getattr(X, "shape", ())[:1] == (1,):  # setting the threads would take the longest
            return method(self, X, *arguments, **options)
        with limited_threads(threads_for(self.n_jobs)):
            return method(self, X, *arguments, **options)

    return cast(Function, wrapper)


def validated(estimator: Any, X: Any, *, reset: bool = False) -> Any:
    """By scikit-learn's checks, unless X is plainly right: they take longer than one prediction."""
    X = as_table(X)
    if not reset:
        require_shares(estimator.model_.schema, X)
    floats = type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and len(X) and not reset
    bare = floats and "feature_names_in_" not in vars(estimator)
    if bare and X.shape[1] == estimator.n_features_in_:
        return X
    if isinstance(X, pd.DataFrame) and X.size:
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    return validate_data(estimator, X, reset=reset, dtype=float, ensure_all_finite=False)
