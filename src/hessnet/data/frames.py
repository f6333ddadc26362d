"""A user's array or data frame as a coded table. Text in it is read as a file's cells are."""

import warnings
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

from hessnet.arrays.namespace import as_floats, require_shape
from hessnet.data import numbers
from hessnet.data.containers import WRITTEN, as_table, names_of, plain
from hessnet.data.kinds import column_of
from hessnet.data.labels import Spellings, in_order
from hessnet.data.schema import Column, Schema
from hessnet.data.text import as_text
from hessnet.data.values import CellError, Values, hundredfold_doubt, largest

EachPart = Callable[[Callable[[Any], Any]], list[Any]]

_KINDS = {  # by what pandas finds in a column; all else is read as text
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal"], "number"),
    "boolean": "boolean",
    "categorical": "category",
}


def learn_schema(each: EachPart, like: Schema | None, most_labels: float) -> Schema:
    """`each` applies a function to each part of X. `like` fixes all but categories and gaps."""
    if like is None or not all(each(partial(_has_columns_of, like))):
        names, width = each(_outline)[0]
        like = Schema(names, (Column("empty"),) * width, [None] * width)
    inputs, categories = list(like.inputs), list(like.categories)
    unknown = [d for d, column in enumerate(inputs) if column.kind == "empty"]
    for d, *found in zip(unknown, *each(partial(_survey, unknown)), strict=True):
        inputs[d] = _prevailing(found)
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
        inputs[d] = inputs[d] if categories[d] else Column("empty")
    return replace(like, inputs=tuple(inputs), categories=categories)


def coded(schema: Schema, X: Any) -> np.ndarray:
    if not isinstance(X := as_table(X), pd.DataFrame):
        X = as_floats(X, "X").astype(float, copy=False)
    elif not _has_names_of(schema, X):
        raise ValueError(f"X has the columns {list(X)}, and the model needs {list(schema.keys)}")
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


def fills_empty_columns(schema: Schema, X: Any) -> bool:
    empty = [d for d, column in enumerate(schema.inputs) if column.kind == "empty"]
    return bool(empty) and any(column for column, _ in _survey(empty, X))


def require_shares(schema: Schema, X: Any) -> None:
    """Refuse 51 for a column that held 51% in training. X comes from `as_table`."""
    if not schema.percentages or np.shape(X)[1:] != (len(schema.inputs),):
        return
    for d in schema.percentages:
        if _kind(values := pd.DataFrame(X, copy=False).iloc[:, d]) == "number":
            top = largest(_numbers(values, schema.inputs[d]))
            if cause := hundredfold_doubt(schema.inputs[d], top, signed=False, stored=False):
                raise ValueError(f"column {schema.keys[d]!r} has {top:g}, {cause}")


def measured(y: Any) -> tuple[Any, Any]:
    """Numeric targets with any text among them read; and the sides of limits such as >500."""
    cells = y if isinstance(y := plain(y), pd.Series | pd.DataFrame) else np.asarray(y)
    if cells.ndim not in (1, 2) or np.asarray(cells).dtype.kind not in "OUMm":
        return y, None
    frame = pd.DataFrame(cells)
    values, sides = np.empty(frame.shape), np.zeros(frame.shape)
    for k, (_, own) in enumerate(frame.items()):
        found = column_of(cells := _cells(own := own.rename(own.name or "y")))
        column = found if found and found.kind == "number" else Column("number")
        values[:, k], sides[:, k] = _numbers(own, column, censored=True), numbers.sides(cells)

    def like_y(array: np.ndarray) -> Any:
        return pd.DataFrame(array, columns=frame.columns) if np.ndim(y) == 2 else array[:, 0]

    return like_y(values), like_y(sides) if sides.any() else None


def _has_names_of(schema: Schema, X: pd.DataFrame) -> bool:
    """Without names on one side, columns go by their places, unless the other reads 1, 0, 2."""
    given, known = as_text(X), as_text(schema.keys)
    return given == known or not ((schema.names and names_of(X)) or set(given) == set(known))


def _has_columns_of(schema: Schema, X: Any) -> bool:
    same_names = not isinstance(X := as_table(X), pd.DataFrame) or _has_names_of(schema, X)
    return same_names and np.shape(X)[1:] == (len(schema.inputs),)


def _outline(X: Any) -> tuple[list[str] | None, int]:
    if not isinstance(X := as_table(X), pd.DataFrame):
        require_shape(X := np.asarray(X), ("N", "D"), "X")
    return names_of(X), X.shape[1]


def _survey(places: list[int], X: Any) -> list[tuple[Column | None, int]]:
    """For each of these columns, what it is and how many values say so."""
    X = pd.DataFrame(as_table(X), copy=False)
    X = X if len(places) == X.shape[1] else X.iloc[:, places]
    real = np.array(list(map(types.is_any_real_numeric_dtype, X.dtypes)), bool)
    values = (X if real.all() else X.loc[:, real]).to_numpy(float, na_value=np.nan)
    ends = [end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax)]
    tops = iter(np.abs(ends).max(0).tolist())

    def column(d: int) -> Column | None:
        if not real[d]:
            return _column_of(X.iloc[:, d])
        return None if np.isnan(top := next(tops)) else Column("number", largest=top)

    return [(column(d), count) for d, count in enumerate(X.count().tolist())]


def _kind(values: pd.Series) -> str | None:
    if values.dtype.kind in "Mm" or isinstance(values.dtype, pd.PeriodDtype):
        return "time" if values.dtype.kind == "m" else "date"
    if (found := types.infer_dtype(values)) not in ("mixed", "mixed-integer"):
        return _KINDS.get(found)
    return "number" if all(isinstance(v, Real | Decimal) for v in values.dropna()) else None


def _column_of(values: pd.Series) -> Column | None:
    if not values.count():
        return None
    if (kind := _kind(values)) == "number":
        return Column(kind, largest=largest(_numbers(values, Column(kind))))
    if kind:
        return Column(kind)
    column = column_of(cells := _cells(values))
    if column is None or column.kind == "category":
        return column
    reader = Values.of_column(cells)
    with suppress(CellError):  # another part may settle it, and coding names the cell if none does
        reader.read(0, column, cells)
    for cell, value in reader.limits.values():
        said = f"column {values.name!r} has limits, which are taken as numbers: {cell} as {value:g}"
        warnings.warn(said, stacklevel=2)
    return reader.as_found(0, column)


def _prevailing(parts: list[tuple[Column | None, int]]) -> Column:
    """Of what the parts of a table found a column to be, the kind of most of its values."""
    rows = Counter[str]()
    for column, count in parts:
        rows[column.kind if column else ""] += count
    found = [column for column, _ in parts if column] or [Column("empty")]
    best = max(found, key=lambda c: (rows[c.kind], bool(c.decimal or c.date_order), c.percent))
    if best.kind != "number":
        return best
    return replace(best, largest=max(column.largest or 0.0 for column in found))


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


def _numbers(values: pd.Series, column: Column, *, censored: bool = False) -> np.ndarray:
    """Dates and durations count in days."""
    if (kind := _kind(values)) in ("number", "boolean"):
        return values.to_numpy(dtype=float, na_value=np.nan)
    if column.kind == "empty":
        return np.full(len(values), np.nan)
    if kind == column.kind:
        return _days(values)
    reader = Values.of_column(cells := _cells(values))
    reader.censored |= {0} if censored else set()
    try:
        return reader.read(0, column, cells)
    except CellError as error:
        remedy = "" if censored else ", or give the column the dtype 'category'"
        raise ValueError(
            f"column {values.name!r}, row {error.row} (counting from 0) has {cells[error.row]!r}, "
            f"{error}; correct or convert it{remedy}"
        ) from None


def _days(values: pd.Series) -> np.ndarray:
    """In the column's own unit of time, since nanoseconds reach only to the year 2262."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return _days(values.dt.to_timestamp())
    stamps = (
        values.dt.tz_convert(None) if getattr(values.dtype, "tz", None) else values
    ).to_numpy()
    spans = stamps if stamps.dtype.kind == "m" else stamps - np.datetime64(0, "s")
    return spans / np.timedelta64(1, "D")


def _cells(values: pd.Series) -> np.ndarray:
    """The column as the text of a file, in which a gap is empty."""
    try:
        places, found = pd.factorize(values)
        readable = (*WRITTEN, Real, Decimal, np.bool_, pd.Period)
        if all(isinstance(value, readable) for value in found.to_numpy(object)[:1000]):
            return np.array([*as_text(found), ""], dtype=object)[places]
    except TypeError:  # such as a list, which cannot be hashed
        pass
    raise TypeError(f"column {values.name!r} holds things that are neither text nor real numbers")
