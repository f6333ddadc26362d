"""A user's array or data frame as a coded table. Text in it is read as a file's cells are."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from hessnet.arrays.namespace import as_floats, is_dask, require_shape
from hessnet.data.kinds import column_of
from hessnet.data.labels import Spellings, in_order
from hessnet.data.schema import Column, Schema
from hessnet.data.text import as_text
from hessnet.data.values import CellError, Values

EachPart = Callable[[Callable[[Any], Any]], list[Any]]

_KINDS = {  # by what pandas finds in a column; all else is read as text
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "time"),
    "boolean": "boolean",
    "categorical": "category",
}


def as_table(X: Any) -> Any:
    """Other libraries' frames, and arrays that hold text, as pandas frames; all else as it is."""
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


def learn_schema(each: EachPart, like: Schema | None, most_labels: float) -> Schema:
    """`each` applies a function to each part of X. `like` fixes all but the categories."""
    if like is None or not all(each(partial(_has_columns_of, like))):
        names, found = zip(*each(_survey), strict=True)
        inputs = tuple(map(_prevailing, zip(*found, strict=True)))
        like = Schema(names[0], inputs, [None] * len(inputs))
    inputs, categories = like.inputs, list(like.categories)
    labelled = [d for d, column in enumerate(inputs) if column.kind == "category"]
    counted = each(partial(_label_counts, labelled, most_labels)) if labelled else []
    for d, parts in zip(labelled, zip(*counted, strict=True), strict=True):
        declared, loose = (
            (part for part, is_own in parts if is_own),
            Spellings((), inputs[d].missing),
        )
        exact = (label for part in declared for label in part if loose.code(label) >= 0)
        spellings = Spellings([*dict.fromkeys([*(categories[d] or ()), *exact])], inputs[d].missing)
        codes = {spellings.code(*pair) for part, _ in parts for pair in part.items()} - {-1}
        _require_few(like.keys[d], len(codes), most_labels)
        categories[d] = in_order(map(spellings.labels().__getitem__, codes)) or None
    empty = {d for d in labelled if not categories[d]}
    inputs = tuple(Column("number") if d in empty else c for d, c in enumerate(inputs))
    return replace(like, inputs=inputs, categories=categories)


def coded(schema: Schema, X: Any) -> np.ndarray:
    if not isinstance(X := as_table(X), pd.DataFrame):
        X = as_floats(X, "X").astype(float, copy=False)
    elif schema.names and (names := _names(X)) and names != schema.names:
        raise ValueError(f"X has the columns {names}, and the model needs {schema.names}")
    if X.shape[1:] != (len(schema.inputs),):
        require_shape(X, ("N", len(schema.inputs)), "X")
    if not len(X):
        raise ValueError("X has no rows")
    if any(schema.categories) or isinstance(X, pd.DataFrame):
        X = _coded_frame(schema, pd.DataFrame(X, copy=False))
    if np.isinf(X).any():
        row, d = np.argwhere(np.isinf(X))[0]
        where = f"column {schema.keys[d]!r}, row {row} (counting from 0)"
        raise ValueError(f"X holds infinity in {where}")
    return schema.with_gaps(X)


def _names(X: Any) -> list[str] | None:
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _has_columns_of(schema: Schema, X: Any) -> bool:
    same_names = not schema.names or _names(X) in (None, schema.names)
    return same_names and np.shape(X)[1:] == (len(schema.inputs),)


def _survey(X: Any) -> tuple[list[str] | None, list[tuple[Column | None, int]]]:
    """The names, and for each column what it is and how many values say so."""
    if not isinstance(X := as_table(X), pd.DataFrame):
        require_shape(X := np.asarray(X), ("N", "D"), "X")
        return None, [(None, 0)] * X.shape[1]
    found: list[tuple[Column | None, int]] = [(Column("number"), 0)] * X.shape[1]
    for d, dtype in enumerate(X.dtypes):
        if not types.is_any_real_numeric_dtype(dtype):
            found[d] = _column_of(X.iloc[:, d]), X.iloc[:, d].count()
    return _names(X), found


def _kind(values: pd.Series) -> str | None:
    if (found := types.infer_dtype(values)) not in ("mixed", "mixed-integer"):
        return _KINDS.get(found)
    return "number" if all(isinstance(v, Real | Decimal) for v in values.dropna()) else None


def _column_of(values: pd.Series) -> Column | None:
    if kind := _kind(values):
        return Column(kind)
    column = column_of(cells := _cells(values))
    if column is None or column.kind == "category":
        return column
    reader = Values.of_column(cells)
    with suppress(CellError):  # another part may settle it, and coding names the cell if none does
        reader.read(0, column, cells)
    return reader.as_found(0, column)


def _prevailing(parts: tuple[tuple[Column | None, int], ...]) -> Column:
    """Of what the parts of a table found a column to be, the kind of most of its values."""
    rows = Counter[str]()
    for column, count in parts:
        rows[column.kind if column else ""] += count
    found = [column for column, _ in parts if column] or [Column("number")]
    return max(found, key=lambda c: (rows[c.kind], bool(c.decimal or c.date_order)))


def _label_counts(places: list[int], most: float, X: Any) -> list[tuple[Counter[str], bool]]:
    """And whether the dtype declares them, so that AA and Aa, or 1.1 and 1.10, stay apart."""
    found, X = [], pd.DataFrame(as_table(X), copy=False)
    for d in places:
        codes, labels = pd.factorize(X.iloc[:, d])
        _require_few(X.columns[d], len(labels), most)
        counts = zip(as_text(labels), np.bincount(codes + 1)[1:].tolist(), strict=True)
        found.append((Counter(dict(counts)), X.dtypes.iloc[d] == "category"))
    return found


def _require_few(name: Any, labels: int, most: float) -> None:
    if labels > most:
        raise ValueError(f"column {name!r} has over {most:,} labels, which is the limit; drop it")


def _coded_frame(schema: Schema, X: pd.DataFrame) -> np.ndarray:
    if not any(schema.categories) and all(map(types.is_any_real_numeric_dtype, set(X.dtypes))):
        return X.to_numpy(np.float64, na_value=np.nan)
    result = np.empty(X.shape)
    for d, (_, values) in enumerate(X.items()):
        column, labels = schema.inputs[d], schema.categories[d]
        result[:, d] = _codes(values, column, labels) if labels else _numbers(values, column)
    return result


def _codes(values: pd.Series, column: Column, labels: list[str]) -> np.ndarray:
    places, found = pd.factorize(values)
    codes = np.array([*map(Spellings(labels, column.missing).code, as_text(found)), -1])
    return np.where(codes < 0, np.nan, np.where(codes < len(labels), codes, -1))[places]


def _numbers(values: pd.Series, column: Column) -> np.ndarray:
    """Dates and durations count in days."""
    kind = _kind(values)
    if kind == "date":
        if types.infer_dtype(values) == "period":
            values = pd.Series(pd.PeriodIndex(values).to_timestamp())
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in ("date", "time"):
        values = pd.to_timedelta(values) / pd.Timedelta(days=1)
    if kind and kind != "category":
        return values.to_numpy(dtype=float, na_value=np.nan)
    try:
        return Values.of_column(cells := _cells(values)).read(0, column, cells)
    except CellError as error:
        raise ValueError(
            f"column {values.name!r}, row {error.row} (counting from 0) has {error.cell!r}, "
            f"{error}; correct or convert it, or give the column the dtype 'category'"
        ) from None


def _cells(values: pd.Series) -> np.ndarray:
    """The column as the text of a file, in which a gap is empty."""
    try:
        places, found = pd.factorize(values)
        if all(isinstance(value, str | Real | np.bool_) for value in found.to_numpy(object)[:1000]):
            return np.array([*as_text(found), ""], dtype=object)[places]
    except TypeError:  # such as a list, which cannot be hashed
        pass
    raise TypeError(f"column {values.name!r} holds things that are neither text nor real numbers")
