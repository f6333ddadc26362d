"""`hessnet predict`. Rows pass through a block at a time."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.analysis.naming import OUTSIDE
from hessnet.cli.console import check_csv_output, output, tell
from hessnet.cli.reasons import Influences, contribution_columns, input_errors, slope_columns
from hessnet.data.encoding import MISSING
from hessnet.fit.runner import Progress, silent
from hessnet.formats.model_file import load
from hessnet.formats.tables import CellBlock, Options
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.options import listed
from hessnet.formats.tables.writing import as_csv, inert
from hessnet.model.model import Model

_UNSEEN = "unseen_category"


@dataclass(frozen=True)
class Extras:
    """What the added columns hold, and how the inputs are found."""

    level: float
    input_std: Sequence[str]
    slopes: bool
    influence: Path | None
    inputs: Sequence[str] = ()
    missing: Sequence[str] = ()
    contributions: bool = False


def run(model_path: Path, data: Path, options: Options, extras: Extras, out: Path | None) -> None:
    if not 0 < (level := extras.level) < 1:
        raise ValueError(f"--level must lie between 0 and 1, such as 0.95, not {level:g}")
    out = check_csv_output(out, model_path, data, extras.influence)
    model = load(model_path)
    matched = Matched(model, data, options, extras.inputs, extras.missing)
    table = matched.table
    doubts = _Doubts(model, [each.source for each in matched.inputs])
    errors = input_errors(extras.input_std, matched)
    influences = extras.influence and Influences(model, extras.influence, options)
    shown = table.is_long and not (out is None and sys.stdout.isatty())
    with output(out) as file, _progress(shown) as progress:
        for number, (block, X) in enumerate(matched.blocks()):
            coded = model.coded(X)
            with np.errstate(over="ignore", invalid="ignore"):
                columns = model.distribution(coded, errors).columns(level)
            added = {name: _cells(column, block) for name, column in columns.items()}
            added |= doubts.marks(coded)
            added |= slope_columns(model, coded, matched) if extras.slopes else {}
            added |= contribution_columns(model, coded, matched) if extras.contributions else {}
            added |= influences.columns(coded) if influences else {}
            if number == 0:
                file.write(as_csv([_header(table.columns, list(added), table.remarks)]))
            file.write(as_csv(zip(*_as_typed(block), *added.values(), strict=True)))
            progress("Predicting", round(1000 * table.share_read), 1000)
    tell([*table.notes, *doubts.notes()])


def _progress(shown: bool) -> AbstractContextManager[Progress]:
    if not shown:
        return nullcontext(silent)
    from hessnet.cli.progress import progress_bar  # Rich loads slower than a short table is read

    return progress_bar(announced=False)


def _as_typed(block: CellBlock) -> Iterator[Iterable[str]]:
    for place, cells in enumerate(block.cells.T):
        numbers = place in block.numbers and np.isfinite(block.numbers[place]).all()
        yield cells.tolist() if numbers and "\t" not in "".join(cells) else map(inert, cells)


def _cells(column: np.ndarray, block: CellBlock) -> list[Any]:
    if column.dtype == object:
        return list(map(inert, column))
    if not (fine := np.isfinite(column)).all():
        raise ValueError(
            f"the prediction for line {block.lines[fine.argmin()]} is too large to hold"
        )
    return column.tolist()


def _header(own: list[str], added: list[str], remarks: list[str]) -> list[str]:
    """An earlier prediction gives up its name, or a script would read it for the new one."""
    names, taken = [], {*own, *added}
    for name in own:
        new = name
        while name in added and new in taken:
            new += "_old"
        if new != name:
            remarks.append(f"the table's own {name!r} is written as {new!r}")
        names.append(new)
    return list(map(inert, names + added))


class _Doubts:
    """Marks rows outside the training data, and counts cells that get a column's average."""

    def __init__(self, model: Model, names: list[str]) -> None:
        encoder = model.encoder
        self._model, self._outside = model, 0
        self._names, self._labelled = names, np.flatnonzero(encoder.labelled)
        self._never_missing = np.setdiff1d(encoder.column, encoder.column[encoder.kind == MISSING])
        self._unseen, self._missing = Counter[str](), Counter[str]()

    def marks(self, coded: np.ndarray) -> dict[str, list[Any]]:
        """With categories, also the columns that hold an unseen one in each row."""
        outside = self._model.outside(coded)
        self._outside += int(outside.sum())
        gaps = np.isnan(coded).sum(0)
        self._missing.update({self._names[d]: gaps[d] for d in self._never_missing if gaps[d]})
        marks = np.full(len(coded), "", dtype=object)
        for d in self._labelled:
            if (unseen := coded[:, d] < 0).any():
                self._unseen[self._names[d]] += int(unseen.sum())
                marks[unseen] += f"; {self._names[d]}"
        unseen_marks = {_UNSEEN: [inert(mark[2:]) for mark in marks]} if self._labelled.size else {}
        return {OUTSIDE: outside.astype(int).tolist(), **unseen_marks}

    def notes(self) -> list[str]:
        kinds = {
            f"unseen categories, marked in {_UNSEEN},": self._unseen,
            "missing values, where training had none,": self._missing,
        }
        outside = [f"rows outside the training data, marked in {OUTSIDE}: {self._outside:,}"]
        return outside * bool(self._outside) + [
            f"{kind} were replaced by the column's average: "
            + listed([f"{rows:,} in {name}" for name, rows in counts.items()], 8)
            for kind, counts in kinds.items()
            if counts
        ]
