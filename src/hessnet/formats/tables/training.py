"""From a table and the user's choices to the rows of a new fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hessnet.estimators.classifier import MOST_CLASSES
from hessnet.estimators.reading import Column, Reading
from hessnet.formats.tables import roles
from hessnet.formats.tables.examples import Examples, Field, whole_frame
from hessnet.formats.tables.kinds import column_of
from hessnet.formats.tables.numbers import MISSING_ONLY_AS_NUMBERS
from hessnet.formats.tables.options import TableError, listed
from hessnet.formats.tables.table import Table

LEAST_ROWS = 10
_USUAL_CODES = (-200, -99, -999, -9999, -999.9, -999.25, -32768, 999, 9999, 99999)


@dataclass(frozen=True)
class Choices:
    """Columns are named as the user typed them."""

    targets: Sequence[str]
    task: str | None = None
    group: str | None = None
    inputs: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] = ()
    """Each a code for all columns, or COL=CODE for one."""


@dataclass(frozen=True)
class Training(Examples):
    task: str
    reading: Reading
    """For the fitted model's `reading_`."""
    groups: pd.Series | None
    left_out: dict[str, str]
    """Why each other column is no input."""
    notes: list[str]


def training_rows(table: Table, choices: Choices) -> Training:
    targets = table.find_all(choices.targets)
    group = table.find(choices.group) if choices.group else None
    declared, chosen = table.find_all(choices.categorical), table.find_all(choices.inputs)
    if both := set(chosen) & set(targets):
        raise TableError(f"{min(both)!r} cannot be both a target and one of the --inputs")
    left_out = dict.fromkeys(table.find_all(choices.drop), "as asked")
    if chosen:
        left_out |= dict.fromkeys(set(table.columns) - {*chosen, *targets}, "as asked")
    elif group:
        left_out[group] = "the groups"

    def field(name: str) -> Field:
        missing = codes_for(table, name, choices.missing)
        column = table.column(name, missing) or Column("number", missing)
        return Field(name, name, _as_labels(column) if name in declared else column)

    task, outputs = _task(table, list(map(field, targets)), choices.task)
    inputs = [field(name) for name in table.columns if name not in left_out and name not in targets]
    frame = whole_frame(table, inputs + outputs)
    labelled = frame[frame[targets].notna().all(axis=1)]
    _check_targets(table, labelled[targets], task)
    asked = {*chosen, *declared}
    left_out |= {f.name: "empty" for f in inputs if labelled[f.name].isna().all()}
    inputs = [each for each in inputs if each.name not in left_out]
    left_out |= _useless(table, [f for f in inputs if f.name not in asked], frame, len(inputs))
    inputs = [each for each in inputs if each.name not in left_out]
    if not inputs:
        unused = listed([f"{name} ({why})" for name, why in left_out.items()])
        raise TableError(
            f"{table.name} has no column to predict {targets[0]!r} from"
            + f". Left out: {unused}; --inputs keeps a column" * bool(left_out)
        )
    X = labelled[[each.name for each in inputs]]
    found = [tuple(table.values.as_found(f.name, f.column) for f in fs) for fs in (inputs, outputs)]
    return Training(
        X,
        labelled[targets] if task == "regression" else labelled[targets[0]].astype(object),
        len(frame) - len(labelled),
        task,
        Reading(found[0], found[1], tuple(table.columns), group),
        groups_of(table, group, labelled.index) if group else None,
        {
            name: left_out[name]
            for name in table.columns
            if name in left_out and name not in targets
        },
        _notes(inputs + outputs, labelled, asked | set(targets)),
    )


def codes_for(table: Table, name: str, missing: Sequence[str]) -> tuple[str, ...]:
    """The codes among `missing` that hold in one column."""
    parts = [code.rpartition("=") for code in missing]
    return tuple(code for where, _, code in parts if not where or table.find(where) == name)


def _task(table: Table, targets: list[Field], task: str | None) -> tuple[str, list[Field]]:
    for target in targets:
        if target.column.kind in ("date", "time") and task != "classification":
            raise TableError(
                f"the target {target.name!r} holds {target.column.kind}s; give it as a number"
            )
    if task is None:
        words = any(target.column.kind == "category" for target in targets)
        two = not words and (_different_values(table, targets) == 2)
        task = "classification" if words or two else "regression"
    if task == "regression":
        return task, [replace(t, column=replace(t.column, kind="number")) for t in targets]
    if len(targets) > 1:
        raise TableError(
            "classes are fitted one target at a time; for numbers, give --task regression"
        )
    return task, [replace(targets[0], column=_as_labels(targets[0].column))]


def _as_labels(column: Column) -> Column:
    """Among numbers a "-" or a #DIV/0! stays missing, also when they are taken as labels."""
    usual = sorted(MISSING_ONLY_AS_NUMBERS - {"none", "nil"}) if column.kind != "category" else ()
    return Column("category", (*column.missing, *usual))


def _different_values(table: Table, targets: list[Field]) -> int:
    """How many different numbers the targets hold together, counted no further than 3."""
    found: set[float] = set()
    for block in table.blocks():
        for target in targets:
            values = target.coded(table, block)
            found.update(np.unique(values[~np.isnan(values)])[:3])
        if len(found) > 2:
            return 3
    return len(found)


def _check_targets(table: Table, y: pd.DataFrame, task: str) -> None:
    name = y.columns[0]
    if len(y) < LEAST_ROWS:
        raise TableError(
            f"{table.name} has {len(y)} row{'s' * (len(y) != 1)} with "
            f"{' and '.join(map(repr, y.columns))}; a fit needs {LEAST_ROWS} or more"
        )
    if task == "classification":
        classes = y[name].nunique()
        if not 2 <= classes <= min(MOST_CLASSES, max(5, len(y) // 2)):
            raise TableError(
                f"the target {name!r} has {classes:,} class{'es' * (classes > 1)} in {len(y):,} "
                f"rows ({listed(y[name].unique(), 4)}); it needs from 2 to {MOST_CLASSES}, with "
                "several rows of each"
            )
        return
    others, last = y[name].to_numpy()[:-1] / len(y), y[name].iloc[-1] / len(y)
    if last > 3 * np.abs(others).max() and abs(others.sum() - last) < 1e-5 * last:
        raise TableError(
            f"{table.name}, line {y.index[-1]}: {name!r} holds the sum of the rows above. "
            f"Remove the totals, or give --skip-lines {y.index[-1]}"
        )


def _useless(table: Table, fields: list[Field], frame: pd.DataFrame, inputs: int) -> dict[str, str]:
    reasons = {}
    for each in fields:
        values = frame[each.name]
        if each.column.kind == "category":
            _refuse_numbers(table, each, values)
        blank = table.has_header and each.name in table.unnamed
        if each.column.kind not in ("date", "time") and (
            reason := roles.reason_to_leave_out(each.name, values, blank)
        ):
            reasons[each.name] = reason
    if len(reasons) == inputs:  # with nothing else to go on, a counter is meant as an input
        return {name: why for name, why in reasons.items() if why != "row numbers or ids"}
    return reasons


def _refuse_numbers(table: Table, each: Field, values: pd.Series) -> None:
    """A long file can begin with words and go on with numbers. Reading names the first word."""
    if len(values) > len(next(table.blocks()).lines):
        column = column_of(values.dropna().iloc[:: 1 + len(values) // 1000])
        if column and column.kind != "category":
            column = replace(column, missing=each.column.missing)
            whole_frame(table, [replace(each, column=column)])


def groups_of(table: Table, name: str, lines: pd.Index) -> pd.Series:
    groups = table.labels(name)[lines]
    if groups.isna().any():
        raise TableError(
            f"{table.name}, line {groups.isna().idxmax()}: column {name!r} is empty, "
            "and --group needs a value in every row"
        )
    return groups


def _notes(fields: list[Field], rows: pd.DataFrame, asked: set[str]) -> list[str]:
    notes, coded = [], dict[float, list[str]]()
    for each in fields:
        if merged := each.spellings.merged():
            notes.append(f"in {each.name!r} these are one label: {listed(merged, 5)}")
        if each.column.kind != "number":
            continue
        if each.name not in asked and roles.counts_rows(rows[each.name]):
            notes.append(
                f"{each.name!r} counts up by 1 and is used as an input; "
                "if it only numbers the rows, name it in --drop"
            )
        for code in _likely_codes(rows[each.name].dropna().to_numpy()):
            coded.setdefault(code, []).append(each.name)
    return notes + [
        f"{code:g} stands apart in {listed(names, 5)} and is taken as a number; "
        f"if it means missing, give --missing {code:g}"
        for code, names in coded.items()
    ]


def _likely_codes(values: np.ndarray) -> list[float]:
    def apart(code: float) -> bool:
        rest = values[values != code]
        return len(rest) > 1 and np.abs(rest / 2 - code / 2).min() > rest.max() / 2 - rest.min() / 2

    ends = {values.min(), values.max()} if len(values) else set()
    return [code for code in _USUAL_CODES if code in ends and apart(code)]
