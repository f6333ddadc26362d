"""A model holds no rows, so what needs them must be given the table that it was fitted on."""

import numpy as np

from hessnet.fit.table import counted
from hessnet.model.model import Model
from hessnet.targets.problem import CodedRows


def require_training_rows(model: Model, rows: CodedRows) -> None:
    if difference := difference_from_training(model, rows):
        raise ValueError(f"this needs the table that the model was fitted on, {difference}")


def difference_from_training(model: Model, rows: CodedRows) -> str:
    """What shows that these are other rows, in words; empty if nothing does."""
    if len(coded := counted(rows).coded) != model.n_rows:
        return (
            f"which had {model.n_rows:,} rows, not {len(coded):,}; for a changed table, refit first"
        )
    known = np.array([model.encoder.lowest, model.encoder.highest])
    # The slack allows for a table that has been through float32, or rounded in a file.
    slack = 1e-3 * known[1] - 1e-3 * known[0] + 1e-6 * np.abs(known)
    if (moved := (np.abs(ranges(coded) - known) > slack).any(0)).any():
        return f"where column {model.schema.keys[moved.argmax()]!r} had another range; refit first"
    return ""


def ranges(coded: np.ndarray) -> np.ndarray:
    return np.nan_to_num([np.fmin.reduce(coded), np.fmax.reduce(coded)])
