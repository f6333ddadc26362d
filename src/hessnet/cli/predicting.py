"""`hessnet predict`. Rows pass through a block at a time."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.cli.console import check_output, output, tell
from hessnet.cli.progress import progress_bar
from hessnet.cli.reasons import Influences, input_errors, slope_columns
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.encoding import MISSING
from hessnet.estimators.regressor import Regressor
from hessnet.formats.model_file import load
from hessnet.formats.tables import Block, Options, read_table
from hessnet.formats.tables.matching import Matched, Needs
from hessnet.formats.tables.options import listed
from hessnet.formats.tables.writing import as_csv, inert

_NOT_CSV = (".xls", ".xlsx", ".ods", ".parquet", ".gz", ".hessnet")
_UNSEEN, _OUTSIDE = "unseen_category", "outside_training"


@dataclass(frozen=True)
class Extras:
    """What the added columns hold."""

    level: float
    input_std: Sequence[str]
    slopes: bool
    influence: Path | None


def run(
    model_path: Path,
    data: Path,
    options: Options,
    extras: Extras,
    *,
    out: Path | None,
    inputs: Sequence[str],
    missing: Sequence[str],
) -> None:
    if not 0 < (level := extras.level) < 1:
        raise ValueError(f"--level must lie between 0 and 1, such as 0.95, not {level:g}")
    if out := None if out == Path("-") else out:
        check_output(out, model_path, data, extras.influence)
        if out.suffix.lower() in _NOT_CSV:
            raise ValueError(f"predictions are written as CSV, so --out cannot end in {out.suffix}")
    model = load(model_path)
    needs = Needs.of_model(model)
    table = read_table(data, options, needs.names)
    matched = Matched(needs, table, inputs=inputs, missing=missing)
    doubts = _Doubts(model, [each.source for each in matched.inputs])
    errors = input_errors(extras.input_std, matched)
    influences = extras.influence and Influences(model, extras.influence, options)
    with (
        output(out) as file,
        progress_bar(shown=table.is_long and not _to_terminal(out), announced=False) as progress,
    ):
        for number, (block, X) in enumerate(matched.blocks()):
            added = added_columns(model, X, level, errors) | doubts.marks(X)
            added |= slope_columns(model, X, matched) if extras.slopes else {}
            added |= influences.columns(X) if influences else {}
            if number == 0:
                file.write(as_csv([_header(table.columns, list(added), table.remarks)]))
            file.write(as_csv(zip(*_as_typed(block), *added.values(), strict=True)))
            progress("Predicting", round(1000 * table.share_read), 1000)
    tell([*table.notes, *doubts.notes()])


def _to_terminal(out: Path | None) -> bool:
    return out is None and sys.stdout.isatty()


def _as_typed(block: Block) -> Iterator[Iterable[str]]:
    for place, cells in enumerate(block.cells.T):
        numbers = place in block.numbers and np.isfinite(block.numbers[place]).all()
        yield cells.tolist() if numbers and "\t" not in "".join(cells) else map(inert, cells)


def added_columns(
    model: Regressor | Classifier, X: pd.DataFrame, level: float, input_std: Any
) -> dict[str, Any]:
    """By name, a list with a cell for each row."""
    if isinstance(model, Classifier):
        (target,), probabilities = (
            model.target_names_,
            _finite(model.predict_proba(X, input_std=input_std), X),
        )
        labels = list(map(str, model.classes_))
        each = zip(labels, probabilities.T.tolist(), strict=True)
        best = [inert(labels[place]) for place in probabilities.argmax(1)]
        return {f"{target}_pred": best} | {f"{target}_prob_{label}": p for label, p in each}
    with np.errstate(over="ignore", invalid="ignore"):
        parts = [
            part.reshape(len(X), -1)
            for part in model.predict_summary(X, level, input_std=input_std)
        ]
    return {
        f"{target}_{suffix}": _finite(part, X)[:, k].tolist()
        for k, target in enumerate(model.target_names_)
        for suffix, part in zip(("pred", "std", "low", "high"), parts, strict=True)
    }


def _finite(values: np.ndarray, X: pd.DataFrame) -> np.ndarray:
    if not (fine := np.isfinite(values).all(1)).all():
        raise ValueError(f"the prediction for line {X.index[fine.argmin()]} is too large to hold")
    return values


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

    def __init__(self, model: Regressor | Classifier, names: list[str]) -> None:
        encoder = model.encoder_
        self._model, self._outside = model, 0
        self._names, self._categories = names, encoder.categories
        self._never_missing = np.setdiff1d(encoder.column, encoder.column[encoder.kind == MISSING])
        self._unseen, self._missing = Counter[str](), Counter[str]()

    def marks(self, X: pd.DataFrame) -> dict[str, list[Any]]:
        """With categories, also the columns that hold an unseen one in each row."""
        outside = self._model.outside(X)
        self._outside += int(outside.sum())
        gaps = X.isna().to_numpy().sum(0)
        self._missing.update({self._names[d]: gaps[d] for d in self._never_missing if gaps[d]})
        marks = np.full(len(X), "", dtype=object)
        for d, labels in enumerate(self._categories):
            if labels and (unseen := X.iloc[:, d].cat.codes.to_numpy() >= len(labels)).any():
                self._unseen[self._names[d]] += unseen.sum()
                marks[unseen] += f"; {self._names[d]}"
        unseen_marks = (
            {_UNSEEN: [inert(mark[2:]) for mark in marks]} if any(self._categories) else {}
        )
        return {_OUTSIDE: outside.astype(int).tolist(), **unseen_marks}

    def notes(self) -> list[str]:
        kinds = {
            f"unseen categories, marked in {_UNSEEN},": self._unseen,
            "missing values, where training had none,": self._missing,
        }
        outside = [f"rows outside the training data, marked in {_OUTSIDE}: {self._outside:,}"]
        return outside * bool(self._outside) + [
            f"{kind} were replaced by the column's average: "
            + listed([f"{rows:,} in {name}" for name, rows in counts.items()], 8)
            for kind, counts in kinds.items()
            if counts
        ]
