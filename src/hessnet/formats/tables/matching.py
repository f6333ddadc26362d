"""A table's rows for a fitted model: columns are found by name, and read as in training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hessnet.estimators.base import Estimator
from hessnet.estimators.encoding import as_text
from hessnet.estimators.reading import Column, Reading
from hessnet.formats.tables.blocks import Block
from hessnet.formats.tables.examples import Examples, Field, frame_of, whole_frame
from hessnet.formats.tables.options import TableError, listed
from hessnet.formats.tables.table import Table
from hessnet.formats.tables.training import Training, codes_for


@dataclass(frozen=True)
class Needs:
    """What a model needs of a table."""

    input_names: list[str] | None
    """None for a model that was fitted to a bare array."""
    target_names: list[str]
    reading: Reading
    categories: Sequence[Sequence[str] | None]
    classes: np.ndarray | None

    @classmethod
    def of_model(cls, model: Estimator) -> Self:
        names = getattr(model, "feature_names_in_", None)
        return cls(
            None if names is None else list(names),
            model.target_names_,
            model.reading_,
            model.encoder_.categories,
            getattr(model, "classes_", None),
        )

    @classmethod
    def of_training(cls, rows: Training) -> Self:
        """Those of the model to come, so that a test file's faults show before the fit."""
        categories = [
            list(c.cat.categories) if c.dtype != float else None for _, c in rows.X.items()
        ]
        classes = np.array(list(rows.class_counts), dtype=object) if rows.class_counts else None
        return cls(list(rows.X), list(pd.DataFrame(rows.y)), rows.reading, categories, classes)

    @property
    def names(self) -> list[str]:
        """To be given to `read_table` as the expected ones."""
        return [*(self.input_names or ()), *self.target_names]


class Matched:
    """`inputs` names the table's columns in the model's order, where their names do not tell.

    `missing` holds codes besides those of the training file.
    """

    def __init__(
        self, needs: Needs, table: Table, *, inputs: Sequence[str] = (), missing: Sequence[str] = ()
    ) -> None:
        self.needs, self.table, self._missing = needs, table, missing
        self._by_place = self._places_as_in_training()
        sources = self._sources(inputs)
        names = needs.input_names or list(map(str, range(len(sources))))
        each = zip(names, sources, needs.reading.inputs, needs.categories, strict=True)
        self.inputs = [self._field(*parts) for parts in each]

    def blocks(self) -> Iterator[tuple[Block, pd.DataFrame]]:
        """Every row of the table, as typed and as X. X is indexed by line."""
        for block in self.table.blocks():
            fresh = [replace(each) for each in self.inputs]  # unseen labels do not pile up
            yield block, self._as_fitted(frame_of(self.table, fresh, block))

    def examples(self) -> Examples:
        """The rows that have every target."""
        targets = self._targets()
        frame = whole_frame(self.table, self.inputs + targets)
        names = [target.name for target in targets]
        rows = frame[frame[names].notna().all(axis=1)]
        if rows.empty:
            raise TableError(f"{self.table.name} has no row with {listed(self.needs.target_names)}")
        X, y = rows.drop(columns=names), rows[names].set_axis(self.needs.target_names, axis=1)
        if (classes := self.needs.classes) is not None:
            labels = y.iloc[:, 0].cat  # the model's classes come first, then any that it lacks
            values = np.array([*classes, *labels.categories[len(classes) :]], dtype=object)
            y = pd.Series(values[labels.codes], y.index, name=y.columns[0]).infer_objects()
        return Examples(self._as_fitted(X), y, len(frame) - len(rows))

    def _as_fitted(self, X: pd.DataFrame) -> pd.DataFrame:
        return X if self.needs.input_names else X.set_axis(range(X.shape[1]), axis=1)

    def _field(self, name: str, source: str, column: Column, known: Sequence[str] | None) -> Field:
        missing = column.missing + codes_for(self.table, source, self._missing)
        return Field(name, source, replace(column, missing=missing), known or ())

    def _targets(self) -> list[Field]:
        needs = self.needs
        known = None if needs.classes is None else as_text(needs.classes)
        usual = [Column("category" if known else "number")] * len(needs.target_names)
        sources = list(map(self._source, needs.target_names))
        if None in sources and needs.input_names is None:
            used = {each.source for each in self.inputs}
            sources = [name for name in self.table.columns if name not in used]
        if None in sources or len(sources) != len(usual):
            raise self.table.no_column(next(n for n in needs.target_names if not self._source(n)))
        each = zip(sources, needs.reading.targets or usual, strict=True)
        return [self._field(f"\0{k}", str(s), column, known) for k, (s, column) in enumerate(each)]

    def _source(self, name: str) -> str | None:
        return self._by_place.get(name) if self._by_place else self.table.match(name)

    def _sources(self, inputs: Sequence[str]) -> list[str]:
        needs, table, count = self.needs, self.table, len(self.needs.categories)
        if inputs:
            if len(found := table.find_all(inputs)) != count:
                raise TableError(f"--inputs names {len(found)} columns, and the model has {count}")
            return found
        by_number = ". --inputs can name the model's inputs in order, by name or number"
        if needs.input_names is None:
            others = [name for name in table.columns if name not in needs.target_names]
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
                f"matched to the model's inputs ({listed(needs.input_names)}){by_number}"
            )
        if lacking := [name for name in needs.input_names if not self._source(name)]:
            raise TableError(f"{table.no_column(lacking[0])}{by_number}")
        found = [str(self._source(name)) for name in needs.input_names]
        if len(set(found)) < count:
            raise TableError(
                f"two of the model's inputs match one column of {table.name}{by_number}"
            )
        return found

    def _places_as_in_training(self) -> dict[str, str]:
        """Where names are lacking: the training file's columns, with its targets or without."""
        needs, table = self.needs, self.table
        whole = list(needs.reading.file_columns)
        numbered = whole == list(map(str, range(1, len(whole) + 1))) != []
        if table.has_header and not (
            numbered and not all(map(table.match, needs.input_names or ()))
        ):
            return {}
        untargeted = [name for name in whole if name not in needs.target_names]
        for names in (whole, untargeted, needs.input_names or []):
            if len(names) == len(table.columns):
                table.remarks.append(f"the columns are taken to be, in order: {listed(names, 12)}")
                return dict(zip(names, table.columns, strict=True))
        return {}
