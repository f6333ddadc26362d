"""Whatever a user holds a table in, as a NumPy array of numbers or a plain pandas object."""

from datetime import date, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from hessnet.arrays.namespace import is_dask
from hessnet.data.text import as_text

WRITTEN = (str, date, time, timedelta, np.datetime64, np.timedelta64)
"""The values that are no numbers, and that a file would hold as text."""


def as_table(X: Any) -> Any:
    """A frame's columns are named by text, unless they are only counted from 0."""
    if type(X) is np.ndarray and X.dtype.kind in "fiub":
        return X
    if is_dask(X):
        raise TypeError("this needs X in memory, and it is a Dask collection: call its compute()")
    X = plain(X)
    if isinstance(X, list | tuple | np.ndarray) and _holds_more_than_numbers(X):
        X = pd.DataFrame(X if isinstance(X, np.ndarray) else np.array(X, object)).infer_objects()
    if isinstance(X, pd.DataFrame) and not names_of(X) and list(X) != list(range(X.shape[1])):
        parts = (name if isinstance(name, tuple) else [name] for name in X)
        return X.set_axis([" ".join(as_text(each)).strip() for each in parts], axis=1)
    return X


def names_of(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def plain(given: Any) -> Any:
    """A table or a column without masks, Arrow's types or another library's frame around it."""
    if isinstance(given, list | tuple) and any(map(np.ma.is_masked, given)):
        given = np.ma.stack(given)
    if isinstance(given, np.ma.MaskedArray):
        return _unmasked(given)
    if isinstance(given, pd.DataFrame):
        if not any(isinstance(dtype, pd.ArrowDtype) for dtype in set(given.dtypes)):
            return given
        return pd.concat([plain(column) for _, column in given.items()], axis=1)
    if isinstance(given, pd.Series):
        return _from_arrow(given) if isinstance(given.dtype, pd.ArrowDtype) else given
    if given is None or isinstance(given, np.ndarray | list | tuple) or np.isscalar(given):
        return given
    return _from_other_library(given)


def _holds_more_than_numbers(rows: Any) -> bool:
    cells = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
    if cells.dtype.names:
        return cells.ndim == 1
    written = cells.dtype.kind in "OUMm" and any(isinstance(cell, WRITTEN) for cell in cells.flat)
    return cells.ndim == 2 and written


def _unmasked(array: np.ma.MaskedArray) -> Any:
    if array.dtype.names:
        return pd.DataFrame({name: _unmasked(array[name]) for name in array.dtype.names})
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if (kind := array.dtype.kind) in "Mm":
        return array.filled(array.dtype.type("NaT"))
    return np.ma.filled(array.astype(float if kind in "fiub" else object), np.nan)


def _from_arrow(column: pd.Series) -> pd.Series:
    import pyarrow

    converted = pyarrow.array(column).to_pandas(date_as_object=False)
    return converted.set_axis(column.index).rename(column.name)


def _from_other_library(given: Any) -> Any:
    import narwhals.stable.v2 as nw

    def series(column: Any) -> pd.Series:
        if column.dtype in (nw.Categorical, nw.Enum):
            return pd.Series(column.to_list(), dtype="category", name=column.name)
        return pd.Series(column.to_numpy(), name=column.name)

    found = nw.from_native(given, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        raise TypeError("this needs the table in memory, and it is a lazy frame: collect it first")
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({column.name: series(column) for column in found.iter_columns()})
    if isinstance(found, nw.Series):
        return series(found)
    return given.to_pandas() if hasattr(given, "to_pandas") else given
