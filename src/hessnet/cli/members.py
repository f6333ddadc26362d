"""One network of a saved model, and a row as that network sees it."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from hessnet.data.text import as_text
from hessnet.derivatives.network import Network
from hessnet.formats.model_file import load
from hessnet.formats.tables import Options
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.options import listed
from hessnet.formats.tables.writing import as_csv
from hessnet.targets.problem import CodedRows
from hessnet.tracing.example import Trace
from hessnet.tracing.origin import Origin


def origin_in(
    path: Path, number: int | None, fits: Callable[[Network], bool] = lambda network: True
) -> Origin:
    """Member `number`; or of those that `fits` allows, the whole network of the largest share."""
    members = (model := load(path)).members
    merits = [(fits(m.network), not m.projection.layers, m.share) for m in members]
    number = number or 1 + merits.index(max(merits))
    if number > len(members):
        raise ValueError(f"there is no member {number}: {path.name} has {len(members)}")
    return Origin(model, number, path.name)


def row_trace(
    path: Path,
    number: int | None,
    inputs: str | None,
    target: str | None,
    data: Path | None,
    row: int | None,
) -> tuple[Trace, str]:
    """A row from a table, or typed; a typed target takes the place of the table's."""
    origin = origin_in(path, number)
    model, member = origin.model, origin.member
    schema, kind = model.schema, model.target
    names = schema.names or [f"x{d + 1}" for d in range(len(schema.inputs))]
    if (data is None) == (inputs is None) or (data is None and (target is None or row)):
        raise ValueError(
            "give the row as --data FILE [--row N], or as --input and --target; "
            f"the inputs are {listed(names, 20)}"
        )
    cells = [""] * len(names) if inputs is None else _cells(inputs, names, "--input")
    if target is not None:
        cells += _cells(target, kind.names, "--target")
        header = [*names, *kind.names]
        typed = Matched(model, as_csv([header, cells]), Options(delimiter=",", header_line=1))
    matched = Matched(model, data, Options()) if data else typed
    X, y = (
        _row(matched, row or 1),
        (matched if target is None else typed).examples(measured=False).y,
    )
    if target is None and X.index[0] not in y.index:
        raise ValueError(f"row {row or 1} has no target; give --target")
    y = y.loc[X.index] if target is None else y
    if kind.strata(values := kind.coded(y, 1))[0] < 0:
        known = listed(as_text(kind.classes), 20)
        raise ValueError(f"{as_text(y)[0]!r} is not one of the classes {known}")
    if np.isnan(values).any():
        raise ValueError("the row lacks one of its targets; give them all with --target")
    rows = CodedRows(model.coded(X), values, np.ones((1, 1)), None, np.zeros(1))
    problem = kind.problem(model.encoder.features(rows.coded), rows)
    trace = Trace(member.network, member.w, member.inputs(problem.features), problem.targets)
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in origin.meanings.items())
    return trace, f"{origin.about}\n{meanings}."


def _row(matched: Matched, number: int) -> pd.DataFrame:
    before = 0
    for _, X in matched.blocks():
        if number <= before + len(X):
            return X.iloc[[number - before - 1]]
        before += len(X)
    raise ValueError(f"there is no row {number}: {matched.table.name} has {before:,}")


def _cells(text: str, names: list[str], option: str) -> list[str]:
    """Typed values are read as a table's cells are."""
    cells = next(csv.reader([text], skipinitialspace=True), [])
    if len(cells) != len(names):
        raise ValueError(
            f"{option} needs a value for each of {listed(names, 20)}; it has {len(cells)}"
        )
    return cells
