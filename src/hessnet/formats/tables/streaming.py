"""The rows of a table that may be larger than memory: read once, and kept as numbers on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hessnet.arrays.dask_rows import Partition
from hessnet.arrays.parts import Parts, evened, rows_of
from hessnet.estimators.intake import MOST_LABELS
from hessnet.estimators.reading import label_key
from hessnet.formats.tables.blocks import Block
from hessnet.formats.tables.examples import Field
from hessnet.formats.tables.labels import Spellings
from hessnet.formats.tables.options import TableError
from hessnet.formats.tables.table import Table


class _Stored(NamedTuple):
    values: np.ndarray
    """A column for each field. A label is its code, and a missing one is −1."""
    lines: np.ndarray
    numbers: np.ndarray
    """Among the rows that have their targets."""
    groups: np.ndarray | None


@dataclass(frozen=True)
class _Decoder:
    """It holds nothing of the table, so that it can go to the workers of a cluster."""

    places: dict[str, int]
    labels: dict[str, pd.CategoricalDtype]

    def frame(self, stored: _Stored) -> pd.DataFrame:
        columns = {name: stored.values[:, place] for name, place in self.places.items()}
        for name in self.labels.keys() & columns.keys():
            columns[name] = pd.Categorical.from_codes(
                columns[name].astype(int), dtype=self.labels[name]
            )
        return pd.DataFrame(columns, stored.lines)


class Stream:
    """Holds the rows that have all `targets`. Each block of those is also shown to `watch`."""

    def __init__(
        self,
        table: Table,
        inputs: Sequence[Field],
        targets: Sequence[Field],
        group: str | None,
        folder: Path,
        watch: Callable[[np.ndarray, np.ndarray], None],
    ) -> None:
        self._table, self._group, self._watch = table, group, watch
        self.fields, self._inputs = [*map(replace, inputs), *map(replace, targets)], len(inputs)
        self.rows = self.without_target = 0
        self.empty = {each.name for each in inputs}
        self.crowded: set[str] = set()
        """The columns with more labels than are kept."""
        self._parts = Parts.of(evened(self._read()), folder)
        self._decoder = _Decoder(
            {each.name: place for place, each in enumerate(self.fields)},
            {
                f.name: f.decoded(np.zeros(0, int)).dtype
                for f in self.fields
                if f.column.kind == "category"
            },
        )

    def frame(self, numbers: np.ndarray) -> pd.DataFrame:
        """The rows with these numbers, indexed by line."""
        chosen = self._parts.mapped(lambda part: rows_of(part, np.isin(part.numbers, numbers)))
        return chosen.gathered(self._decoder.frame)

    def partitions(
        self, split: Callable[[pd.DataFrame], tuple[Any, Any]], send: Callable[[Parts], Parts]
    ) -> Parts:
        """For a fit. `split` makes X and y of a frame, and `send` takes the rows to their place."""
        return send(self._parts).mapped(partial(_partition, self._decoder, split))

    def _read(self) -> Iterator[_Stored]:
        labelled = np.array([each.column.kind == "category" for each in self.fields])
        for block in self._table.blocks():
            values = np.stack(
                [self._coded(each, block) for each in self.fields], axis=1, dtype=float
            )
            present = np.where(labelled, values >= 0, ~np.isnan(values))
            kept = np.asarray(present[:, self._inputs :].all(1))
            values, lines = values[kept], block.lines[kept]
            self.empty -= {self.fields[d].name for d in np.flatnonzero(present[kept].any(0))}
            self._watch(values[:, self._inputs :], lines)
            groups = self._groups(self._group, block, kept) if self._group else None
            if len(lines):
                yield _Stored(values, lines, self.rows + np.arange(len(lines)), groups)
            self.rows += len(lines)
            self.without_target += len(kept) - len(lines)

    def _coded(self, each: Field, block: Block) -> np.ndarray:
        if len(each.spellings) <= MOST_LABELS:
            coded = each.coded(self._table, block)
            if len(each.spellings) <= MOST_LABELS:
                return coded
        self.crowded.add(each.name)
        return np.zeros(len(block.lines))

    def _groups(self, name: str, block: Block, kept: np.ndarray) -> np.ndarray:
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


def _partition(decoder: _Decoder, split: Callable[..., Any], stored: _Stored) -> Partition:
    X, y = split(decoder.frame(stored))
    return Partition(X, (y, None, stored.groups), int(stored.numbers[0]))
