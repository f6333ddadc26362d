"""A model holds no rows, so what needs them must be given the table that it was fitted on."""

import numpy as np

from hessnet.fit.table import counted
from hessnet.model.model import Model
from hessnet.targets.problem import CodedRows


def require_training_rows(model: Model, rows: CodedRows) -> None:
    coded, wanted = counted(rows).coded, "this needs the table that the model was fitted on"
    if len(coded) != model.n_rows:
        raise ValueError(
            f"{wanted}, which had {model.n_rows:,} rows, not {len(coded):,}; "
            "for a changed table, refit first"
        )
    known = np.array([model.encoder.lowest, model.encoder.highest])
    # The slack allows for a table that has been through float32, or rounded in a file.
    slack = 1e-3 * known[1] - 1e-3 * known[0] + 1e-6 * np.abs(known)
    if (moved := (np.abs(ranges(coded) - known) > slack).any(0)).any():
        name = model.schema.keys[moved.argmax()]
        raise ValueError(f"{wanted}, where column {name!r} had another range; refit first")


def ranges(coded: np.ndarray) -> np.ndarray:
    return np.nan_to_num([np.fmin.reduce(coded), np.fmax.reduce(coded)])
