"""From a table and the user's choices to the rows of a new fit."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.arrays.parts import Parts
from hessnet.data.kinds import column_of
from hessnet.data.labels import in_order
from hessnet.data.schema import Column, Schema
from hessnet.fit.runner import Progress, silent
from hessnet.fit.sampling import sample_rows
from hessnet.fit.table import CodedTable
from hessnet.formats.tables import roles
from hessnet.formats.tables.examples import Field, first_rows, whole_frame
from hessnet.formats.tables.measures import Measures
from hessnet.formats.tables.options import TableError, listed
from hessnet.formats.tables.streaming import Stream, no_group
from hessnet.formats.tables.table import Table
from hessnet.formats.tables.targets import Targets, as_labels, task_of
from hessnet.targets.base import Target
from hessnet.targets.classes import Classes
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import CodedRows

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
    measures: Sequence[tuple[str, str]] = ()
    """Pairs of an option, such as "weight", and the column that it names."""
    families: Sequence[tuple[str, Any]] = ()
    """Pairs of a target, or "" for all, and its family."""


@dataclass(frozen=True)
class TrainingRows:
    schema: Schema
    target: Target
    stream: Stream
    code: Callable[..., CodedRows]
    """Makes a part of the stream into what a fit takes."""
    left_out: dict[str, str]
    """Why each other column is no input."""
    notes: list[str]
    class_counts: dict[str, int] | None
    family: Any
    """As `Settings` has it."""

    def coded(self, send: Callable[[Parts], Parts]) -> CodedTable:
        """`send` takes the rows to where they will be used."""
        return CodedTable(self.schema, self.target, send(self.stream.parts).mapped(self.code))


def training_rows(
    table: Table, choices: Choices, *, folder: Path | None = None, progress: Progress = silent
) -> TrainingRows:
    """A long table is judged by its first rows, and kept in a temporary file in `folder`."""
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
    measured = tuple((role, table.find(name)) for role, name in choices.measures)
    left_out |= {name: f"--{role}" for role, name in measured}
    family: Any = {
        t: own
        for name, own in choices.families
        for t in table.find_all([name] if name else targets)
    }
    table.censor(targets)

    def field(name: str) -> Field:
        missing = codes_for(table, name, choices.missing)
        column = table.column(name, missing) or Column("number", missing)
        return Field(name, name, as_labels(column) if name in declared else column)

    numeric = family or any(role != "weight" for role, _ in measured)
    task = choices.task or (Numbers.task if numeric else None)
    task, outputs = task_of(table, list(map(field, targets)), task)
    if family and task != Numbers.task:
        raise TableError("--family is for numbers, and not for classes")
    shape = (0, len(targets)) if targets[1:] else 0
    target: Target = Numbers.of(targets, np.zeros(shape), family := family or "auto")
    inputs = [field(name) for name in table.columns if name not in left_out and name not in targets]
    head, is_whole = first_rows(table, inputs + outputs, 2 * sample_rows(len(inputs) + 1))
    asked, tally = {*chosen, *declared}, Targets(table, outputs)
    filled = [each for each in inputs if head[each.name].notna().any()]
    left_out |= _useless(
        table, [f for f in filled if f.name not in asked], head, len(filled), targets
    )
    inputs = [each for each in inputs if each.name not in left_out]

    def watch(coded: np.ndarray, sides: np.ndarray, lines: np.ndarray) -> None:
        tally.add(coded, lines)
        target.require_possible(coded, sides, lines, "line {}")
        if not is_whole:
            progress("Reading", round(1000 * table.share_read), 1000)

    folder = None if is_whole else folder or Path(tempfile.gettempdir())
    measures = Measures(table, measured, outputs)
    stream = Stream(table, inputs, outputs, measures, group, folder, watch)
    inputs, outputs = stream.fields[: len(inputs)], stream.fields[len(inputs) :][: len(outputs)]
    counts = tally.check(outputs[0].spellings.labels())
    rows = stream.frame(np.linspace(0, stream.rows - 1, len(head)).round())
    left_out |= _useless_further_down(table, stream, rows, asked, inputs)
    if not (inputs := [each for each in inputs if each.name not in left_out]):
        unused = listed([f"{name} ({why})" for name, why in left_out.items()])
        raise TableError(
            f"{table.name} has no column to predict {targets[0]!r} from"
            + f". Left out: {unused}; --inputs keeps a column" * bool(left_out)
        )
    labels = {each.name: in_order(stream.labels(each.name)) or None for each in inputs}
    found = [
        tuple(table.values.as_found(table.places[f.name], f.column) for f in fields)
        for fields in (inputs, outputs)
    ]
    schema = Schema(
        [*labels], found[0], [*labels.values()], found[1], tuple(table.columns), group, measured
    )
    if counts:
        target = Classes.of(targets, np.array([*counts], object))
    code = stream.coder(labels, dict.fromkeys(targets, target.classes if counts else None))
    left_out = {n: left_out[n] for n in table.columns if n in left_out and n not in targets}
    notes = _notes(inputs + outputs, head, rows, asked | set(targets))
    notes += [f"censored targets, taken as limits: {measures.censored:,}"] * bool(measures.censored)
    return TrainingRows(schema, target, stream, code, left_out, notes, counts, family)


def codes_for(table: Table, name: str, missing: Sequence[str]) -> tuple[str, ...]:
    """The codes among `missing` that hold in one column."""
    parts = [code.rpartition("=") for code in missing]
    return tuple(code for where, _, code in parts if not where or table.find(where) == name)


def _useless(
    table: Table, fields: list[Field], frame: pd.DataFrame, inputs: int, targets: list[str]
) -> dict[str, str]:
    reasons = {}
    for each in fields:
        values = frame[each.name]
        if each.column.kind == "category":
            _refuse_numbers(table, each, values)
        blank = table.has_header and each.name in table.unnamed
        if each.column.kind not in ("date", "time") and (
            reason := roles.reason_to_leave_out(each.name, frame, targets, blank)
        ):
            reasons[each.name] = reason
    if len(reasons) == inputs:  # with nothing else to go on, a counter is meant as an input
        return {name: why for name, why in reasons.items() if why != "row numbers or ids"}
    return reasons


def _useless_further_down(
    table: Table, stream: Stream, sample: pd.DataFrame, asked: set[str], inputs: list[Field]
) -> dict[str, str]:
    stream.require_few_labels(asked, "name it in --drop")
    for each in inputs:
        if each.column.kind == "category" and each.name not in asked | stream.crowded:
            _refuse_numbers(table, each, sample[each.name])
    return dict.fromkeys(stream.empty, "empty") | dict.fromkeys(stream.crowded, "ids or free text")


def _refuse_numbers(table: Table, each: Field, values: pd.Series) -> None:
    """A long file can begin with words and go on with numbers. Reading names the first word."""
    if table.is_long:
        column = column_of(values.dropna().to_numpy(object))
        if column and column.kind != "category":
            column = replace(column, missing=each.column.missing)
            whole_frame(table, [replace(each, column=column)])


def groups_of(table: Table, name: str, lines: pd.Index) -> pd.Series:
    groups = table.labels(name)[lines]
    if groups.isna().any():
        raise no_group(table, name, groups.isna().idxmax())
    return groups


def _notes(
    fields: list[Field], head: pd.DataFrame, rows: pd.DataFrame, asked: set[str]
) -> list[str]:
    notes, coded = [], dict[float, list[str]]()
    for each in fields:
        if merged := each.spellings.merged():
            notes.append(f"in {each.name!r} these are one label: {listed(merged, 5)}")
        if each.column.kind != "number":
            continue
        if each.name not in asked and roles.counts_rows(head[each.name]):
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
