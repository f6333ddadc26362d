"""A table's rows for a fitted model: columns are found by name, and read as in training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.arrays.dask_rows import Partition
from hessnet.arrays.parts import Parts
from hessnet.data.schema import Column
from hessnet.data.text import as_text
from hessnet.fit.table import CodedTable, coded_rows
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.examples import Field, frame_of, whole_frame
from hessnet.formats.tables.measures import Measures
from hessnet.formats.tables.options import Options, TableError, listed
from hessnet.formats.tables.streaming import Stream
from hessnet.formats.tables.table import read_table
from hessnet.formats.tables.targets import Targets
from hessnet.formats.tables.training import codes_for
from hessnet.model.model import Model
from hessnet.targets.problem import CodedRows


@dataclass(frozen=True)
class Examples:
    """X and y are indexed by line. y is a Series, or a frame if it was one in the fit."""

    X: pd.DataFrame
    y: pd.DataFrame | pd.Series
    known: dict[str, Any]
    """The weights, errors and censoring, as `Regressor.fit` takes them."""
    rows: CodedRows
    without_target: int
    """How many rows were left out because they lack a target."""


class Matched:
    """`inputs` names the table's columns in the model's order, where their names do not tell.
    It is None where the user has no such option.

    `missing` holds codes besides those of the training file.
    """

    def __init__(
        self,
        model: Model | CodedTable,
        source: Path | bytes,
        options: Options,
        inputs: Sequence[str] | None = None,
        missing: Sequence[str] = (),
    ) -> None:
        self.schema, self.target, self._missing = model.schema, model.target, missing
        schema = model.schema
        self.table = read_table(source, options, [*(schema.names or ()), *model.target.names])
        self._by_place = self._places_as_in_training()
        sources = self._sources(inputs)
        names = schema.names or list(map(str, range(len(sources))))
        each = zip(names, sources, schema.inputs, schema.categories, strict=True)
        self.inputs = [self._field(*parts) for parts in each]

    def blocks(self) -> Iterator[tuple[CellBlock, pd.DataFrame]]:
        """Every row of the table, as typed and as X. X is indexed by line."""
        for block in self.table.blocks():
            fresh = [replace(each) for each in self.inputs]  # unseen labels do not pile up
            yield block, frame_of(self.table, fresh, block)

    def examples(self, *, measured: bool = True) -> Examples:
        """The rows that have a target. Unless `measured`, columns such as the weights may lack."""
        targets, measures = self._targets_and_measures(measured)
        frame = whole_frame(self.table, self.inputs + targets + measures.fields)
        if not (found := self._examples(frame, targets, measures)):
            raise self._no_targets()
        return found

    def parts(
        self, folder: Path | None, watch: Any = None, *, measured: bool = True
    ) -> tuple[Parts, int, int]:
        """The same as coded parts in `folder`, with the counts of rows taken and left out."""
        (targets, measures), counts = self._targets_and_measures(measured), np.zeros(2, int)

        def read() -> Iterator[CodedRows]:
            for block in self.table.blocks():
                fresh = list(map(replace, self.inputs + targets + measures.fields))
                found = self._examples(frame_of(self.table, fresh, block), targets, measures)
                if found:
                    if watch:
                        watch(found.rows.values, found.rows.censored, found.X.index)
                    yield found.rows._replace(numbers=counts[0] + found.rows.numbers)
                counts[:] += len(found.y) if found else 0, len(block.lines)

        parts = Parts.of(read(), folder)
        if not counts[0]:
            raise self._no_targets()
        return parts, int(counts[0]), int(counts[1] - counts[0])

    def partitions(self, folder: Path | None, watch: Callable[..., None]) -> tuple[Parts, Stream]:
        """The same for a fit, which may learn new labels. `watch` is as for a `Stream`."""
        (targets, measures), group = self._targets_and_measures(True), self.schema.group
        group = group and self.table.find(group)
        tally = Targets(self.table, [replace(each, name=each.source) for each in targets])

        def watched(values: np.ndarray, sides: np.ndarray, lines: np.ndarray) -> None:
            tally.add(values, lines)
            watch(values, sides, lines)

        stream = Stream(self.table, self.inputs, targets, measures, group, folder, watched)
        stream.require_few_labels(stream.crowded, "fit a new model without it")
        tally.check(labels := stream.fields[len(self.inputs)].spellings.labels())
        classes = _one_kind(self.target.classes, labels)

        def partition(part: Any) -> Partition:
            X, y, known = self._split(stream.decoded(part), targets, measures, classes)
            others = known["sample_weight"], known.get("y_std"), known.get("censored")
            return Partition(X, (y, *others, part.groups), int(part.numbers[0]))

        return stream.parts.mapped(partition), stream

    def _no_targets(self) -> TableError:
        return TableError(f"{self.table.name} has no row with {listed(self.target.names)}")

    def _targets_and_measures(self, measured: bool) -> tuple[list[Field], Measures]:
        targets, table, columns = self._targets(), self.table, []
        for role, name in self.schema.measures:
            if source := self._source(name):
                columns.append((role, source))
            elif measured:
                raise TableError(
                    f"{table.no_column(name)}. The model was fitted with it as --{role}"
                )
            else:
                table.remarks.append(f"there is no column {name!r}, so --{role} was not applied")
        table.censor(each.source for each in targets)
        return targets, Measures(table, columns, targets)

    def _examples(
        self, frame: pd.DataFrame, targets: list[Field], measures: Measures
    ) -> Examples | None:
        names = [each.name for each in targets]
        if (rows := frame[frame[names].notna().any(axis=1)]).empty:
            return None
        values = rows[[each.name for each in measures.fields]].to_numpy(float)
        measures.check(values, np.where(rows[names].isna(), np.nan, 0), rows.index.to_numpy())
        X, y, known = self._split(rows, targets, measures, self.target.classes)
        coded = coded_rows(self.schema, self.target, X, y, **known)
        return Examples(X, y, known, coded, len(frame) - len(rows))

    def _split(
        self, rows: pd.DataFrame, targets: list[Field], measures: Measures, classes: Any
    ) -> tuple[pd.DataFrame, Any, dict[str, Any]]:
        known = measures.known(rows[[each.name for each in measures.fields]].to_numpy(float))
        y = rows[[each.name for each in targets]].set_axis(self.target.names, axis=1)
        if len(classes):
            labels = y.iloc[:, 0].cat  # the model's classes come first, then any that it lacks
            values = np.array([*classes, *labels.categories[len(classes) :]], dtype=object)
            y = pd.Series(values[labels.codes], y.index, name=y.columns[0]).infer_objects()
        elif getattr(self.target, "flat", False):
            y = y.iloc[:, 0]
        return rows.iloc[:, : len(self.inputs)], y, known

    def _field(self, name: str, source: str, column: Column, known: Sequence[str] | None) -> Field:
        missing = column.missing + codes_for(self.table, source, self._missing)
        return Field(name, source, replace(column, missing=missing), known or ())

    def _targets(self) -> list[Field]:
        schema, target = self.schema, self.target
        known = as_text(target.classes)
        usual = [Column("category" if known else "number")] * len(target.names)
        sources = list(map(self._source, target.names))
        if None in sources and schema.names is None:
            used = {each.source for each in self.inputs}
            sources = [name for name in self.table.columns if name not in used]
        if None in sources or len(sources) != len(usual):
            raise self.table.no_column(next(n for n in target.names if not self._source(n)))
        each = zip(sources, schema.targets or usual, strict=True)
        return [self._field(f"\0{k}", str(s), column, known) for k, (s, column) in enumerate(each)]

    def _source(self, name: str) -> str | None:
        return self._by_place.get(name) if self._by_place else self.table.match(name)

    def _sources(self, inputs: Sequence[str] | None) -> list[str]:
        schema, target, table, count = self.schema, self.target, self.table, len(self.schema.inputs)
        if inputs:
            if len(found := table.find_all(inputs)) != count:
                raise TableError(f"--inputs names {len(found)} columns, and the model has {count}")
            return found
        by_number = ". --inputs can name the model's inputs in order, by name or number"
        by_number *= inputs is not None
        if schema.names is None:
            others = [name for name in table.columns if name not in target.names]
            if len(others) != count:
                raise TableError(
                    f"the model has {count} inputs without names, and {table.name} has "
                    f"{len(table.columns)} columns{by_number}"
                )
            table.remarks.append("the model's inputs have no names, so columns are taken in order")
            return others
        if not table.has_header and not self._by_place:
            raise TableError(
                f"{table.name} has no header, and its {len(table.columns)} columns cannot be "
                f"matched to the model's inputs ({listed(schema.names)}){by_number}"
            )
        if lacking := [name for name in schema.names if not self._source(name)]:
            raise TableError(f"{table.no_column(lacking[0])}{by_number}")
        found = [str(self._source(name)) for name in schema.names]
        if len(set(found)) < count:
            raise TableError(
                f"two of the model's inputs match one column of {table.name}{by_number}"
            )
        return found

    def _places_as_in_training(self) -> dict[str, str]:
        """Where names are lacking: the training file's columns, with its targets or without."""
        schema, target, table = self.schema, self.target, self.table
        whole = list(schema.file_columns)
        numbered = whole == list(map(str, range(1, len(whole) + 1))) != []
        if table.has_header and not (numbered and not all(map(table.match, schema.names or ()))):
            return {}
        untargeted = [name for name in whole if name not in target.names]
        for names in (whole, untargeted, schema.names or []):
            if len(names) == len(table.columns):
                table.remarks.append(f"the columns are taken to be, in order: {listed(names, 12)}")
                return dict(zip(names, table.columns, strict=True))
        return {}


def _one_kind(classes: np.ndarray, labels: list[str]) -> list[Any]:
    """A model's classes and then a file's new labels: all numbers if they can be, else text."""
    if not (new := labels[len(classes) :]):
        return list(classes)
    numbers = pd.to_numeric(new, errors="coerce")
    fit_in = classes.dtype.kind in "iuf" and not np.isnan(numbers).any()
    return [*classes, *numbers] if fit_in else labels
