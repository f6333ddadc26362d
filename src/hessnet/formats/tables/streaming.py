"""The rows of a table that may be larger than memory: read once, and kept as numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hessnet.arrays.parts import Parts, evened, joined, rows_of
from hessnet.data.labels import MOST_LABELS, Spellings
from hessnet.data.text import label_key
from hessnet.fit.table import placed
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.examples import Field
from hessnet.formats.tables.measures import Measures
from hessnet.formats.tables.options import TableError
from hessnet.formats.tables.table import Table
from hessnet.targets.problem import CodedRows


class _Stored(NamedTuple):
    values: np.ndarray
    """A column for each field. A label is its code, and a missing one is −1."""
    lines: np.ndarray
    numbers: np.ndarray
    """Among the rows that have their targets."""
    groups: np.ndarray | None


class Stream:
    """Holds the rows that have any of the `targets`, which `watch` is shown block by block.

    They are kept in a temporary file in `folder`, or without one in memory.
    """

    def __init__(
        self,
        table: Table,
        inputs: Sequence[Field],
        targets: Sequence[Field],
        measures: Measures,
        group: str | None,
        folder: Path | None,
        watch: Callable[[np.ndarray, np.ndarray, np.ndarray], None],
    ) -> None:
        self._table, self._measures, self._group, self._watch = table, measures, group, watch
        self.fields = [*map(replace, inputs), *map(replace, targets), *measures.fields]
        self._targets = slice(len(inputs), len(inputs) + len(targets))
        self._places = {each.name: d for d, each in enumerate(self.fields)}
        self.rows = self.without_target = 0
        self.empty = {each.name for each in inputs}
        self._used = defaultdict[int, set[float]](set)
        self.crowded: set[str] = set()
        """The columns with more labels than are kept."""
        self.parts = Parts.of(evened(self._read()), folder)

    def at(self, numbers: np.ndarray) -> _Stored:
        return joined(self.parts.each(lambda part: rows_of(part, np.isin(part.numbers, numbers))))

    def frame(self, numbers: np.ndarray) -> pd.DataFrame:
        """The rows with these numbers, indexed by line."""
        return self.decoded(self.at(numbers))

    def decoded(self, part: _Stored) -> pd.DataFrame:
        each = zip(self.fields, part.values.T, strict=True)
        return pd.DataFrame({field.name: field.decoded(cells) for field, cells in each}, part.lines)

    def require_few_labels(self, names: set[str], way_out: str) -> None:
        if crowded := sorted(self.crowded & names):
            raise TableError(
                f"{self._table.name}: column {crowded[0]!r} has over {MOST_LABELS:,} labels, "
                f"which is the limit in a long table; {way_out}"
            )

    def labels(self, name: str) -> list[str]:
        """Those of a column that the kept rows hold; none for numbers."""
        d = self._places[name]
        labels = self.fields[d].spellings.labels()
        return [labels[int(code)] for code in self._used[d] if code >= 0]

    def coder(self, inputs: dict[str, Any], targets: dict[str, Any]) -> Callable[..., CodedRows]:
        """For the `parts`, from each column's labels in the model's order, or None for numbers."""
        first, last = ([self._places[name] for name in names] for names in (inputs, targets))
        recoding = {
            d: pd.Index(labels, object).get_indexer(self.fields[d].spellings.labels())
            for d, labels in zip(first + last, (inputs | targets).values(), strict=True)
            if labels is not None
        }
        return partial(_coded, first, last, recoding, self._measures, self._targets.stop)

    def _read(self) -> Iterator[_Stored]:
        labelled = np.array([each.column.kind == "category" for each in self.fields])
        for block in self._table.blocks():
            values = np.stack([self._coded(f, block) for f in self.fields], axis=1, dtype=float)
            present = np.where(labelled, values >= 0, ~np.isnan(values))
            kept = np.asarray(present[:, self._targets].any(1))
            values, lines = values[kept], block.lines[kept]
            self.empty -= {self.fields[d].name for d in np.flatnonzero(present[kept].any(0))}
            for d in np.flatnonzero(labelled).tolist():
                self._used[d].update(np.unique(values[:, d]).tolist())
            targets, measures = values[:, self._targets], values[:, self._targets.stop :]
            self._watch(targets, self._measures.check(measures, targets, lines), lines)
            groups = self._groups(self._group, block, kept) if self._group else None
            if len(lines):
                yield _Stored(values, lines, self.rows + np.arange(len(lines)), groups)
            self.rows += len(lines)
            self.without_target += len(kept) - len(lines)

    def _coded(self, each: Field, block: CellBlock) -> np.ndarray:
        if len(each.spellings) <= MOST_LABELS:
            coded = each.coded(self._table, block)
            if len(each.spellings) <= MOST_LABELS:
                return coded
        self.crowded.add(each.name)
        return np.zeros(len(block.lines))

    def _groups(self, name: str, block: CellBlock, kept: np.ndarray) -> np.ndarray:
        """As hashes, since there may be millions of them."""
        spellings = Spellings()
        codes = spellings.codes(block.column(self._table.places[name])[kept])
        if (codes < 0).any():
            raise no_group(self._table, name, block.lines[kept][codes.argmin()])
        keys = np.array(list(map(label_key, spellings.labels())), dtype=object)
        return pd.util.hash_array(keys)[codes]


def no_group(table: Table, name: str, line: int) -> TableError:
    return TableError(
        f"{table.name}, line {line}: column {name!r} is empty, "
        "and --group needs a value in every row"
    )


def _coded(
    inputs: list[int],
    targets: list[int],
    recoding: dict[int, np.ndarray],
    measures: Measures,
    first_measure: int,
    stored: _Stored,
) -> CodedRows:
    coded, values = stored.values.take(inputs, 1), stored.values.take(targets, 1)
    for d in (d for d, place in enumerate(inputs) if place in recoding):
        coded[:, d] = np.r_[recoding[inputs[d]], np.nan][coded[:, d].astype(int)]
    if targets[0] in recoding:
        values = recoding[targets[0]][values[:, 0].astype(int)]
    known = measures.known(stored.values[:, first_measure:])
    weights, observed = known["sample_weight"][:, None], (known.get("y_std"), known.get("censored"))
    rows = CodedRows(coded, values, weights, None, np.arange(len(coded)), *observed)
    return placed(rows, stored.groups, stored.numbers[0])
