"""A user's array or data frame as a coded table: floats, with categories as their numbers."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils.validation import validate_data

from hessnet.estimators.encoding import as_text, category_codes
from hessnet.estimators.reading import Column, Reading, label_key

_MOSTLY = 0.8


def coded_for_fit(estimator: Any, X: Any) -> tuple[np.ndarray, list[list[str] | None]]:
    """Also records the columns' names, number and kinds on the estimator."""
    X = _frame_if_mixed(X)
    if not isinstance(X, pd.DataFrame):
        coded = _numbers(estimator, X, reset=True)
        estimator.reading_ = Reading((Column("number"),) * coded.shape[1])
        return coded, [None] * coded.shape[1]
    categories = [_categories(name, column) for name, column in X.items()]
    each = zip(X.items(), categories, strict=True)
    kinds = ["category" if labels else _kind(column) for (_, column), labels in each]
    estimator.reading_ = Reading(tuple(map(Column, kinds)))
    return _coded_frame(estimator, X, categories, reset=True), categories


def coded_like_fit(estimator: Any, X: Any, categories: list[list[str] | None]) -> np.ndarray:
    """A model that the command fitted may have codes for a missing value. They hold here too."""
    coded = _coded_like_fit(estimator, _frame_if_mixed(X), categories)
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
    return _coded_frame(estimator, X, categories, reset=False)


def _frame_if_mixed(X: Any) -> Any:
    """Other libraries' frames, and arrays that hold text, are read as pandas frames."""
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype.kind in "OUS"):
        cells = np.asarray(X, dtype=object)
        if cells.ndim == 2 and any(isinstance(cell, str) for cell in cells.flat):
            return pd.DataFrame(cells).infer_objects()
    return X


def _numbers(estimator: Any, X: Any, *, reset: bool) -> np.ndarray:
    coded = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    if np.isinf(coded).any():
        row, column = np.argwhere(np.isinf(coded))[0]
        name = getattr(estimator, "feature_names_in_", range(coded.shape[1]))[column]
        raise ValueError(f"X holds infinity in column {name!r}, row {row} (counting from 0)")
    return coded


def _coded_frame(estimator: Any, X: pd.DataFrame, categories: list[Any], *, reset: bool) -> Any:
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    if any(categories) or not all(map(types.is_any_real_numeric_dtype, set(X.dtypes))):
        coded = np.empty(X.shape)
        for d, ((name, column), labels) in enumerate(zip(X.items(), categories, strict=True)):
            if labels:
                coded[:, d] = category_codes(column, labels, estimator.reading_.inputs[d].missing)
            else:
                coded[:, d] = _column_numbers(name, column)
        X = pd.DataFrame(coded, columns=X.columns, copy=False)
    return _numbers(estimator, X, reset=False)


def _categories(name: Any, column: pd.Series) -> list[str] | None:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if not (types.is_object_dtype(column) or types.is_string_dtype(column)):
            return None
        # Numbers with a stray word among them are refused later, not taken for categories.
        cells = column.dropna()
        if cells.empty or pd.to_numeric(cells, errors="coerce").notna().mean() >= _MOSTLY:
            return None
        if not all(isinstance(cell, str | Real | np.bool_) for cell in cells.array[:1000]):
            if types.infer_dtype(cells) in ("date", "datetime"):
                return None
            raise TypeError(f"column {name!r} holds things that are neither text nor numbers")
    labels = set(as_text(column.dropna().unique()))
    return sorted(labels, key=lambda label: (label_key(label), label)) or None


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
