"""Further columns of `hessnet predict`, which say why a prediction is what it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.analysis.contributions import average, contributions
from hessnet.formats.tables import Options
from hessnet.formats.tables.matching import Matched
from hessnet.model.model import Model

_INFLUENCES = 3
_INFLUENCE_VALUES = 5_000_000  # held at a time


def input_errors(typed: Sequence[str], matched: Matched) -> np.ndarray | None:
    """From each COL=STD, a standard deviation for every input of the model."""
    numeric = {f.source: d for d, f in enumerate(matched.inputs) if f.column.kind != "category"}
    errors = np.zeros(len(matched.inputs))
    for text in typed:
        name, _, value = text.rpartition("=")
        size = pd.to_numeric(value, errors="coerce")
        if not name or not 0 <= size < np.inf:
            raise ValueError(f"--input-std takes COL=STD, such as load=0.5, not {text!r}")
        if (source := matched.table.find(name)) not in numeric:
            raise ValueError(
                f"--input-std names {source!r}, which is no numeric input of the model"
            )
        errors[numeric[source]] = size
    return errors if typed else None


def slope_columns(model: Model, coded: np.ndarray, matched: Matched) -> dict[str, Any]:
    slopes = model.slopes(coded)
    return {
        f"{output}_per_{field.source}": slopes[:, k, d].tolist()
        for k, output in enumerate(model.target.output_names)
        for d, field in enumerate(matched.inputs)
        if field.column.kind != "category"
    }


def contribution_columns(model: Model, coded: np.ndarray, matched: Matched) -> dict[str, Any]:
    parts, columns = contributions(model, coded), {}
    for k, (output, usual) in enumerate(
        zip(model.target.output_names, average(model), strict=True)
    ):
        columns[f"{output}_average"] = [float(usual)] * len(coded)
        for d, field in enumerate(matched.inputs):
            columns[f"{output}_from_{field.source}"] = parts[:, k, d].tolist()
    return columns


class Influences:
    """Finds the lines of the training file that count most for each prediction."""

    def __init__(self, model: Model, training: Path, options: Options) -> None:
        found = Matched(model, training, options.for_another_file()).examples()
        self.model, self.rows, self.lines = model, found.rows, found.X.index.to_numpy()

    def columns(self, coded: np.ndarray) -> dict[str, Any]:
        from hessnet.analysis.leave_one_out import influence  # it brings much of the fit with it

        model, cells = self.model, []
        width = len(model.target.output_names) * len(model.members)
        step = max(1, _INFLUENCE_VALUES // (len(self.lines) * width))
        for start in range(0, len(coded), step):
            sizes = model.target.effect(influence(model, self.rows, coded[start : start + step]))
            most = np.argsort(-sizes.sum(2), axis=1, kind="stable")[:, :_INFLUENCES]
            cells += ["; ".join(map(str, lines)) for lines in self.lines[most]]
        return {"influential_lines": cells}
