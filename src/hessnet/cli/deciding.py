"""`hessnet optimize` and `hessnet suggest`. Each writes settings with their predictions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hessnet.analysis import optimum, suggestions
from hessnet.analysis.naming import OUTSIDE, decoded, place_of
from hessnet.analysis.refit import up_to_date
from hessnet.cli.conditions import Conditions
from hessnet.cli.console import check_csv_output, output, tell
from hessnet.formats.model_file import load
from hessnet.formats.tables import Options
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.training import groups_of
from hessnet.formats.tables.writing import as_csv, inert
from hessnet.model.model import Model


class Request(NamedTuple):
    """The options that both commands have."""

    goals: dict[str, list[str] | None]
    """What was named with "max", with "min" and with "reach"."""
    where: Sequence[str] | None
    rows: int
    out: Path | None
    as_json: bool

    @property
    def goal(self) -> dict[str, Any] | None:
        pairs: list[tuple[str, Any]] = [
            (n, way) for way in ("max", "min") for n in self.goals[way] or ()
        ]
        pairs += [_named_number(text, "--reach", "COL=VALUE") for text in self.goals["reach"] or ()]
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a target can have only one goal; --where can limit it")
        return dict(pairs) or None


def optimize(path: Path, request: Request, input_std: Sequence[str]) -> None:
    if request.goal is None:
        raise ValueError("give a goal with --maximize COL, --minimize COL or --reach COL=VALUE")
    out, model = check_csv_output(request.out, path), load(path)
    errors = np.zeros(len(model.schema.inputs))
    for name, size in (_named_number(text, "--input-std", "COL=STD") for text in input_std):
        errors[place_of(name, model.schema.keys, "--input-std", "inputs")] = size
    options = Conditions(model, request.where or ()).options
    found = optimum.optimize(model, request.goal, **options, input_std=errors, n=request.rows)
    _write(model, found, request._replace(out=out), [])


def suggest(
    path: Path, data: Path, table: Path | None, request: Request, options: Options, missing: Any
) -> None:
    out, old = check_csv_output(request.out, path, data, table), load(path)
    matched = Matched(old, data, options, missing=missing or ())
    rows, X, group = matched.examples(), _inputs(matched), old.schema.group
    groups = groups_of(matched.table, matched.table.find(group), rows.X.index) if group else None
    model, notes = up_to_date(old, rows.X, rows.y, groups, **rows.known), matched.table.notes
    if model is not old:
        notes = [
            *notes,
            f"{data} differs from the fit's table, so a copy of the model was refitted",
        ]
    coded, done = model.coded(X), X.index.isin(rows.X.index)
    if not done.all():
        notes = [*notes, f"rows without a result are taken as under way: {np.sum(~done):,}"]
    candidates: Any = table and _inputs(
        Matched(model, table, options.for_another_file(), missing=missing or ())
    )
    runs, conditions = (
        suggestions.Runs(coded[done], coded[~done]),
        Conditions(model, request.where or ()),
    )
    found = suggestions.suggest(
        model, runs, request.rows, request.goal, candidates, **conditions.options
    )
    if candidates is not None:  # the reader has made numbers of their dates and booleans
        numeric = ~model.encoder.labelled
        chosen = np.where(numeric, model.coded(candidates.loc[found.index]), 0)
        for d, (_, values) in enumerate(decoded(model, chosen).items()):
            if numeric[d]:
                found.isetitem(d, values.to_numpy())
        found.insert(len(found.columns), "candidate_line", found.index, allow_duplicates=True)
    _write(model, found, request._replace(out=out), notes)


def _inputs(matched: Matched) -> pd.DataFrame:
    return pd.concat([X for _, X in matched.blocks()])


def _named_number(text: str, option: str, form: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name or not np.isfinite(number := pd.to_numeric(value, errors="coerce")):
        raise ValueError(f"{option} takes {form}, not {text!r}")
    return name, float(number)


def _write(model: Model, found: pd.DataFrame, request: Request, notes: list[str]) -> None:
    names = list(map(str, found.columns))
    rows = [list(map(_plain, row)) for row in found.astype(object).itertuples(index=False)]
    with output(request.out) as file:
        if request.as_json:
            records = [dict(zip(names, row, strict=True)) for row in rows]
            file.write(json.dumps(records, indent=2).encode() + b"\n")
        else:
            for d in model.schema.percentages:  # as the training file had them
                for row in rows:
                    row[d] = row[d] if row[d] is None else f"{100 * row[d]:.12g}%"
            marked = max(n for n, name in enumerate(names) if name.rstrip("_") == OUTSIDE)
            cells = [[*row[:marked], int(row[marked]), *row[marked + 1 :]] for row in rows]
            lines: list[list[Any]] = [names, *cells]
            file.write(
                as_csv([inert(c) if isinstance(c, str) else c for c in row] for row in lines)
            )
    fewer = [f"only {len(rows)} of the {request.rows} rows could be found that differ"]
    tell(notes + fewer * (len(rows) < request.rows))


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (value.total_seconds() < 0) + clock
    return value.item() if isinstance(value, np.generic) else value
