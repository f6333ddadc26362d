"""What kind of task a table's targets set, and whether they can be fitted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hessnet.data.numbers import MISSING_ONLY_AS_NUMBERS
from hessnet.data.schema import Column
from hessnet.formats.tables.examples import Field
from hessnet.formats.tables.options import TableError, listed
from hessnet.formats.tables.table import Table
from hessnet.targets.classes import MOST_CLASSES

LEAST_ROWS = 5


class Targets:
    """A tally of the rows that have a target, a block at a time."""

    def __init__(self, table: Table, fields: Sequence[Field]) -> None:
        self._table, self._names = table, [each.name for each in fields]
        self._classes = fields[0].column.kind == "category"
        self.rows, self.counts = 0, np.zeros(0, int)
        # Of the first target, in a unit in which no sum overflows.
        self._sum = self._largest = self._last = 0.0
        self._line = 0

    def add(self, coded: np.ndarray, lines: np.ndarray) -> None:
        if not len(lines):
            return
        self.rows, self._line, first = self.rows + len(lines), lines[-1], np.nan_to_num(coded[:, 0])
        if self._classes:
            counts = np.bincount(first.astype(int), minlength=len(self.counts))
            counts[: len(self.counts)] += self.counts
            self.counts = counts
            return
        others, self._last = np.r_[self._last, first[:-1] * 2.0**-40], first[-1] * 2.0**-40
        self._sum, self._largest = self._sum + others.sum(), max(self._largest, abs(others).max())

    def check(self, labels: Sequence[str]) -> dict[str, int] | None:
        """For classes, returns how many rows each of the `labels` has."""
        table, name, rows = self._table.name, self._names[0], self.rows
        if rows < LEAST_ROWS:
            raise TableError(
                f"{table} has {rows} row{'s' * (rows != 1)} with "
                f"{' or '.join(map(repr, self._names))}; a fit needs {LEAST_ROWS} or more"
            )
        if self._classes:
            found = {
                labels[code]: count for code, count in enumerate(self.counts.tolist()) if count
            }
            if not 2 <= (classes := len(found)) <= min(MOST_CLASSES, max(5, rows // 2)):
                raise TableError(
                    f"the target {name!r} has {classes:,} class{'es' * (classes > 1)} in {rows:,} "
                    f"rows ({listed(list(found), 4)}); it needs from 2 to {MOST_CLASSES}, with "
                    "several rows of each"
                )
            return dict(sorted(found.items()))
        if self._last > 3 * self._largest and abs(self._sum - self._last) < 1e-5 * self._last:
            raise TableError(
                f"{table}, line {self._line}: {name!r} holds the sum of the rows above. "
                f"Remove the totals, or give --skip-lines {self._line}"
            )
        return None


def task_of(table: Table, targets: list[Field], task: str | None) -> tuple[str, list[Field]]:
    for target in targets:
        if target.column.kind in ("date", "time") and task != "classification":
            raise TableError(
                f"the target {target.name!r} holds {target.column.kind}s; give it as a number"
            )
    if task is None:
        words = any(target.column.kind in ("category", "boolean") for target in targets)
        two = not words and (_different_values(table, targets) == 2)
        task = "classification" if words or two else "regression"
    if task == "regression":
        return task, [replace(t, column=replace(t.column, kind="number")) for t in targets]
    if len(targets) > 1:
        raise TableError(
            "classes are fitted one target at a time; for numbers, give --task regression"
        )
    return task, [replace(targets[0], column=as_labels(targets[0].column))]


def as_labels(column: Column) -> Column:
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
