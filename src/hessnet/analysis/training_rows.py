"""A model holds no rows, so what needs them must be given the table that it was fitted on."""

import numpy as np

from hessnet.arrays.parts import Parts, joined, lots, rows_of
from hessnet.fit.table import counted
from hessnet.model.model import Model
from hessnet.targets.problem import CodedRows


def require_training_rows(model: Model, rows: CodedRows) -> None:
    _require_same(model, len(coded := counted(rows).coded), coded)


def training_sample(model: Model, parts: Parts, most: int) -> CodedRows:
    """All the rows that count or about `most` of them, once they are known to be the right ones."""
    parts, share = parts.mapped(counted), most / model.n_rows
    counts, ends = zip(*parts.each(lambda rows: (len(rows.coded), _ends(rows.coded))), strict=True)
    _require_same(model, sum(counts), np.concatenate(ends))
    return sample_of(parts, share)


def sample_of(parts: Parts, share: float) -> CodedRows:
    return joined(parts.each(lambda rows: rows_of(rows, lots(rows.numbers, 0) < share)))


def _require_same(model: Model, count: int, coded: np.ndarray) -> None:
    if difference := _difference(model, count, coded):
        raise ValueError(f"this needs the table that the model was fitted on, {difference}")


def _difference(model: Model, count: int, coded: np.ndarray) -> str:
    if count != model.n_rows:
        return f"which had {model.n_rows:,} rows, not {count:,}; for a changed table, refit first"
    known = np.array([model.encoder.lowest, model.encoder.highest])
    # The slack allows for a table that has been through float32, or rounded in a file.
    slack = 1e-3 * known[1] - 1e-3 * known[0] + 1e-6 * np.abs(known)
    if (moved := (np.abs(np.nan_to_num(_ends(coded)) - known) > slack).any(0)).any():
        return f"where column {model.schema.keys[moved.argmax()]!r} had another range; refit first"
    return ""


def _ends(coded: np.ndarray) -> np.ndarray:
    return np.stack([end.reduce(coded, initial=np.nan) for end in (np.fmin, np.fmax)])
