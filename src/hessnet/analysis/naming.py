"""Between a user's names and values, and a model's places and coded rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hessnet.data import frames
from hessnet.data.schema import Schema
from hessnet.data.text import as_text, label_key
from hessnet.model.model import Model

OUTSIDE = "outside_training"
_SHOWN = 40


def place_of(name: Any, names: Sequence[Any], option: str, kind: str) -> int:
    """By the exact name, or else by the only one that differs just in case or padding."""
    (text,), known = as_text([name]), as_text(names)
    alike = [n for n, own in enumerate(known) if label_key(own) == label_key(text)]
    if text in known or len(alike) == 1:
        return known.index(text) if text in known else alike[0]
    shown = ", ".join(map(repr, known[:_SHOWN])) + ", …" * (len(known) > _SHOWN)
    raise ValueError(f"{option} names {text!r}; the {kind} are {shown}")


def by_name(given: Any, option: str) -> dict[Any, Any]:
    if not (given is None or isinstance(given, Mapping | pd.Series)):
        raise TypeError(f"{option} must be a dict by name, not {given!r}")
    return {} if given is None else dict(given)


def predicted_names(model: Model) -> list[str]:
    """What a goal or a limit may name: the targets, or a classifier's classes."""
    return as_text(model.target.classes) or model.target.names


def coded_value(schema: Schema, d: int, value: Any, option: str) -> float:
    """One value of one input, read as it would be in a table."""
    name, labels = str(schema.keys[d]), schema.categories[d]
    if labels:
        return place_of(value, labels, f"{option} for {name!r}", "categories")
    alone = Schema([name], (schema.inputs[d],), [None])
    try:
        frames.require_shares(alone, cell := pd.DataFrame({name: [value]}))
        (found,) = frames.coded(alone, cell)[0]
    except (TypeError, ValueError) as error:
        if schema.inputs[d].percent:
            raise ValueError(f"{option}: {error}") from None
        found = np.nan
    if np.isnan(found):
        raise ValueError(
            f"{option} gives {value!r} for {name!r}, which is no {alone.inputs[0].kind}"
        )
    return float(found)


def decoded(model: Model, coded: np.ndarray) -> pd.DataFrame:
    """The inputs as a user would give them."""
    schema, columns = model.schema, {}
    for d, (name, values) in enumerate(zip(schema.keys, coded.T, strict=True)):
        kind, labels = schema.inputs[d].kind, schema.categories[d]
        whole = model.background.whole[d] and (values % 1 == 0).all() and abs(values).max() < 2**53
        if labels:
            values = np.array(labels, dtype=object)[values.astype(int)]
        elif kind in ("date", "time"):
            unit = "datetime64[ms]" if kind == "date" else "timedelta64[ms]"
            stamps = np.rint(np.nan_to_num(values) * 86_400_000).astype(np.int64).astype(unit)
            values = np.where(np.isnan(values), np.array("NaT", unit), stamps)
        elif kind == "empty":
            values = np.nan * values
        elif whole:
            values = values.astype(bool if kind == "boolean" else np.int64)
        columns[name] = values
    return pd.DataFrame(columns)


def with_predictions(
    model: Model, inputs: pd.DataFrame, coded: np.ndarray, found: Any, more: dict[str, Any]
) -> pd.DataFrame:
    """The columns of `hessnet predict` from the distribution that was `found`, and `more`."""
    added = found.columns(0.95) | {OUTSIDE: model.outside(coded)} | more
    added = {name + "_" * (name in inputs): column for name, column in added.items()}
    return pd.concat([inputs, pd.DataFrame(added, inputs.index)], axis=1)
