"""A user's array or data frame as a coded table: floats, with categories as their numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils.validation import check_array, validate_data

from hessnet.arrays.namespace import is_dask
from hessnet.estimators.encoding import as_text, category_codes
from hessnet.estimators.reading import Column, Reading, label_key

_MOSTLY = 0.8


class _Census(NamedTuple):
    """Of a column in one part of a table."""

    kind: str
    declared: bool = False
    texts: int = 0
    numbers: int = 0
    """How many of the cells of text are numbers."""


def learn_columns(
    estimator: Any, X: Any, each: Callable[..., list[Any]], most_labels: int | None = None
) -> list[list[str] | None]:
    """Each column's categories. Also records the columns' names and kinds on the estimator.

    X shows the form of the table, and `each` applies a function to each of its parts.
    """
    if not isinstance(X, pd.DataFrame):
        width = _numbers(estimator, X, reset=True).shape[1]
        estimator.reading_ = Reading((Column("number"),) * width)
        return [None] * width
    validate_data(estimator, X, reset=True, skip_check_array=True)
    categories: list[list[str] | None] = [None] * X.shape[1]
    kinds = ["number"] * X.shape[1]
    if unsure := [
        d for d, dtype in enumerate(X.dtypes) if not types.is_any_real_numeric_dtype(dtype)
    ]:
        counted = dict(
            zip(unsure, zip(*each(partial(_of_columns, _census, unsure)), strict=True), strict=True)
        )
        labelled = [d for d, parts in counted.items() if _holds_labels(parts)]
        found = (
            zip(*each(partial(_of_columns, partial(_labels, most_labels), labelled)), strict=True)
            if labelled
            else ()
        )
        for d, parts in zip(labelled, found, strict=True):
            texts = set().union(*parts)
            _require_few(X.columns[d], len(texts), most_labels)
            labels = sorted(texts, key=lambda label: (label_key(label), label))
            categories[d] = labels or None
        for d, parts in counted.items():
            own = next((part.kind for part in parts if part.kind != "number"), "number")
            kinds[d] = "category" if categories[d] else own
    estimator.reading_ = Reading(tuple(map(Column, kinds)))
    return categories


def coded_like_fit(estimator: Any, X: Any, categories: list[list[str] | None]) -> np.ndarray:
    """A model that the command fitted may have codes for a missing value. They hold here too."""
    coded = _coded_like_fit(estimator, frame_if_mixed(X), categories)
    columns = estimator.reading_.inputs
    if having := [d for d, c in enumerate(columns) if c.missing and c.kind == "number"]:
        coded = coded.copy()
    for d in having:
        codes = pd.to_numeric(list(map(label_key, columns[d].missing)), errors="coerce")
        coded[np.isin(coded[:, d], codes), d] = np.nan
    return coded


def _coded_like_fit(estimator: Any, X: Any, categories: list[list[str] | None]) -> np.ndarray:
    if not isinstance(X, pd.DataFrame):
        if not any(categories):
            return _numbers(estimator, X, reset=False)
        X = pd.DataFrame(_numbers(estimator, X, reset=False))
        X.columns = getattr(estimator, "feature_names_in_", X.columns)
    return _coded_frame(estimator, X, categories)


def frame_if_mixed(X: Any) -> Any:
    """Other libraries' frames, and arrays that hold text, are read as pandas frames."""
    if type(X) is np.ndarray and X.dtype.kind == "f":
        return X
    if is_dask(X):
        raise TypeError("this needs X in memory, and it is a Dask collection: call its compute()")
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype.kind in "OUS"):
        cells = np.asarray(X, dtype=object)
        if cells.ndim == 2 and any(isinstance(cell, str) for cell in cells.flat):
            return pd.DataFrame(cells).infer_objects()
    return X


def _numbers(estimator: Any, X: Any, *, reset: bool) -> np.ndarray:
    # scikit-learn's checks would take longer than the prediction for one row.
    ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and len(X) and not reset
    if (
        not ready
        or X.shape[1] != estimator.n_features_in_
        or "feature_names_in_" in vars(estimator)
    ):
        X = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    return _finite(estimator, X)


def _finite(estimator: Any, coded: np.ndarray) -> np.ndarray:
    if np.isinf(coded).any():
        row, column = np.argwhere(np.isinf(coded))[0]
        name = getattr(estimator, "feature_names_in_", range(coded.shape[1]))[column]
        raise ValueError(f"X holds infinity in column {name!r}, row {row} (counting from 0)")
    return coded


def _coded_frame(estimator: Any, X: pd.DataFrame, categories: list[Any]) -> Any:
    validate_data(estimator, X, reset=False, skip_check_array=True)
    if not any(categories) and all(map(types.is_any_real_numeric_dtype, set(X.dtypes))):
        coded = X.to_numpy(np.float64, na_value=np.nan)
    else:
        coded = np.empty(X.shape)
        for d, ((name, column), labels) in enumerate(zip(X.items(), categories, strict=True)):
            if labels:
                coded[:, d] = category_codes(column, labels, estimator.reading_.inputs[d].missing)
            else:
                coded[:, d] = _column_numbers(name, column)
    return _finite(estimator, coded if coded.size else check_array(coded))  # that one refuses


def _of_columns(function: Callable[[pd.Series], Any], places: list[int], X: Any) -> list[Any]:
    return [function(X.iloc[:, d]) for d in places]


def _census(column: pd.Series) -> _Census:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _Census("number", declared=True)
    if not (types.is_object_dtype(column) or types.is_string_dtype(column)):
        return _Census(_kind(column))
    cells = column.dropna()
    numbers = int(pd.to_numeric(cells, errors="coerce").notna().sum())
    plain = all(isinstance(cell, str | Real | np.bool_) for cell in cells.array[:1000])
    if not plain and numbers < _MOSTLY * len(cells):
        if types.infer_dtype(cells) in ("date", "datetime"):
            return _Census("date")
        raise TypeError(f"column {column.name!r} holds things that are neither text nor numbers")
    return _Census(_kind(column), False, len(cells), numbers)


def _holds_labels(parts: Sequence[_Census]) -> bool:
    """Numbers with a stray word among them are refused later, not taken for categories."""
    _, declared, texts, numbers = zip(*parts, strict=True)
    return any(declared) or sum(numbers) < _MOSTLY * sum(texts)


def _labels(most: int | None, column: pd.Series) -> set[str]:
    _require_few(column.name, len(found := column.dropna().unique()), most)
    return set(as_text(found))


def _require_few(name: Any, labels: int, most: int | None) -> None:
    if most and labels > most:
        raise ValueError(f"column {name!r} has over {most:,} labels, which is the limit; drop it")


def _kind(column: pd.Series) -> str:
    held = types.infer_dtype(column)
    if held in ("date", "datetime", "datetime64"):
        return "date"
    return {"timedelta64": "time", "boolean": "boolean"}.get(held, "number")


def _column_numbers(name: Any, column: pd.Series) -> np.ndarray:
    """Dates and durations count in days."""
    if _kind(column) == "date":
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if types.is_timedelta64_dtype(column):
        column = column / pd.Timedelta(days=1)
    if types.is_complex_dtype(column):
        raise ValueError(f"Complex data not supported: column {name!r}")
    numbers = pd.to_numeric(column, errors="coerce")
    if (wrong := (numbers.isna() & column.notna()).to_numpy()).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"column {name!r} holds numbers, but row {row} (counting from 0) has "
            f"{column.iloc[row]!r}; correct it, or give the column the dtype 'category'"
        )
    if types.infer_dtype(column) == "string":  # pandas' own reading can be off in the last digit
        numbers = column.astype(object).map(float, na_action="ignore")
    return numbers.to_numpy(dtype=float, na_value=np.nan)
