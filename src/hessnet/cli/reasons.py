"""Further columns of `hessnet predict`, which say why a prediction is what it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.formats.tables import Options, read_table
from hessnet.formats.tables.matching import Matched, Needs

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


def slope_columns(
    model: Regressor | Classifier, X: pd.DataFrame, matched: Matched
) -> dict[str, Any]:
    slopes, outputs = model.jacobian(X), model.target_names_
    if isinstance(model, Classifier):
        outputs = [f"{outputs[0]}_prob_{label}" for label in model.classes_]
    return {
        f"{output}_per_{field.source}": slopes[:, k, d].tolist()
        for k, output in enumerate(outputs)
        for d, field in enumerate(matched.inputs)
        if field.column.kind != "category"
    }


class Influences:
    """Finds the lines of the training file that count most for each prediction."""

    def __init__(self, model: Regressor | Classifier, training: Path, options: Options) -> None:
        needs = Needs.of_model(model)
        options = replace(options, sheet=None, header_line=None, skip_lines=())
        self.model, self.rows = (
            model,
            Matched(needs, read_table(training, options, needs.names)).examples(),
        )

    def columns(self, X: pd.DataFrame) -> dict[str, Any]:
        model, rows, cells = self.model, self.rows, []
        units = model.target_scale_.spread if isinstance(model, Regressor) else 1
        width = model.members_[0].network.sizes[-1] * len(model.members_)
        step = max(1, _INFLUENCE_VALUES // (len(rows.y) * width))
        for start in range(0, len(X), step):
            added = model.influence(rows.X, rows.y, X.iloc[start : start + step])
            sizes = np.abs(added.reshape(*added.shape[:2], -1) / units).sum(2)
            most = np.argsort(-sizes, axis=1, kind="stable")[:, :_INFLUENCES]
            cells += ["; ".join(map(str, lines)) for lines in rows.lines[most]]
        return {"influential_lines": cells}
