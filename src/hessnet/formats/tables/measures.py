"""Columns that say how each target was measured: its weight, its error, or that it is a limit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hessnet.data.labels import distinct
from hessnet.data.numbers import is_missing
from hessnet.data.schema import Column
from hessnet.data.text import label_key
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.examples import Field
from hessnet.formats.tables.options import TableError
from hessnet.formats.tables.table import Table

_FLAGS = {
    **dict.fromkeys(["1", "true", "yes", "y"], 1.0),
    **dict.fromkeys(["0", "false", "no", "n"], 0.0),
    "-1": -1.0,
}
_WANTED = {
    "weight": "a number, 0 or more",
    "target-std": "a number, 0 or more",
    "censored": "1 or yes for a true value above the target, -1 for one below, or else 0 or no",
    "observed": "1 or yes where the target is the true value, and 0 or no where that lies above",
}


class _Flags(Field):
    def coded(self, table: Table, block: CellBlock) -> np.ndarray:
        places, texts = distinct(block.column(table.places[self.source]))
        flags = [np.nan if is_missing(t) else _FLAGS.get(label_key(t), np.inf) for t in texts]
        return np.array(flags)[places]


class _Limits(Field):
    def coded(self, table: Table, block: CellBlock) -> np.ndarray:
        return table.sides(self.source, block)


class Measures:
    """`columns` pairs each option's name with a column. Its `values` are those of its `fields`."""

    def __init__(
        self, table: Table, columns: Sequence[Sequence[str]], targets: list[Field]
    ) -> None:
        self._file, self._count = table.name, len(targets)
        self._numeric = targets[0].column.kind != "category"
        columns = [*columns, *(("limits", each.source) for each in targets if self._numeric)]
        self._roles = np.array([role for role, _ in columns], str)
        kinds = {"censored": _Flags, "observed": _Flags, "limits": _Limits}
        self.fields = [
            kinds.get(role, Field)(f"\0measure {n}", name, Column("number"))
            for n, (role, name) in enumerate(columns)
        ]
        self.censored = 0
        for role in _WANTED:
            if (count := np.count_nonzero(self._roles == role)) not in (0, 1, len(targets)):
                raise TableError(
                    f"--{role} names {count} columns; give one, or one for each target"
                )
            if count and role != "weight" and not self._numeric:
                raise TableError(f"--{role} is for numbers, and {targets[0].name!r} holds classes")

    def check(self, values: np.ndarray, targets: np.ndarray, lines: np.ndarray) -> np.ndarray:
        """Every row must come through here before any is `known`. Returns their censoring."""
        for role, wanted in _WANTED.items():
            places = np.flatnonzero(self._roles == role)
            own = values[:, places]
            idle = np.isnan(targets) if len(places) == self._count else False
            right = np.isfinite(own) & (own >= -(role == "censored"))
            if (wrong := ~(right | (np.isnan(own) & (idle | (role == "censored"))))).any():
                row, n = np.argwhere(wrong)[0]
                raise TableError(
                    f"{self._file}, line {lines[row]}: for --{role}, "
                    f"column {self.fields[places[n]].source!r} must hold {wanted}"
                )
        self.censored += int(np.count_nonzero(sides := self._sides(values)))
        return sides

    def known(self, values: np.ndarray) -> dict[str, Any]:
        """As `Regressor.fit` takes them."""
        weights, errors = (values[:, self._roles == role] for role in ("weight", "target-std"))
        known = {"sample_weight": weights.prod(1)}
        if errors.shape[1]:
            known["y_std"] = np.nan_to_num(errors) * np.ones(self._count)
        return known | ({"censored": self._sides(values)} if self.censored else {})

    def _sides(self, values: np.ndarray) -> np.ndarray:
        sides = np.zeros((len(values), self._count))
        for role in ("observed", "censored", "limits"):
            if (own := values[:, self._roles == role]).shape[1]:
                own = np.nan_to_num(1 - own if role == "observed" else own)
                sides = np.where(own, own, sides)
        return sides
