"""Which columns say nothing of a new case: row numbers, ids and free text.

Values alone cannot tell a row number from a time step or a dose, so for numbers the name decides.
"""

import re

import numpy as np
import pandas as pd
from scipy.special import fdtrc

_COUNTERS = frozenset(
    {"row", "rows", "rowname", "rownames", "rownum", "rowid", "index", "idx", "unnamed", "line"}
    | {"no", "nr", "num", "number", "obs", "observation", "case", "record", "entry", "key"}
    | {"sample", "specimen", "serial", "subject", "patient", "participant", "item", "sno", "sn"}
)
_BEFORE_NUMBER = frozenset({"s", "sl", "sr", "test", "run", "experiment", "exp", "trial", "point"})
_REMARKS = frozenset({"comment", "comments", "note", "notes", "remark", "remarks", "description"})


_CHANCE = 1e-3  # that a true id is kept, for seeming to predict a target


def reason_to_leave_out(
    name: str, frame: pd.DataFrame, targets: list[str], unnamed: bool
) -> str | None:
    """Of a column that is not empty. `unnamed` is for one that the header leaves blank."""
    present = (values := frame[name]).dropna()
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if isinstance(values.dtype, pd.CategoricalDtype):
        different = present.nunique()
        if different > max(5, len(present) / 2) or (unnamed and 2 * len(present) < len(values)):
            return "ids or free text"
        wordy = present.cat.categories.str.contains(" ").any()
        return "ids or free text" if wordy and words and words[-1] in _REMARKS else None
    if unnamed and 2 * len(present) < len(values):
        return "without a name and mostly empty"
    if (present % 1 != 0).any() or len(present) < 0.9 * len(values):
        return None
    if words[-1:] in (["id"], ["uid"]) and present.nunique() >= 0.9 * len(present):
        # An inner diameter is an ID too. Numbers that count the rows predict only their order.
        dense = np.ptp(present) < 1.2 * len(present) or (np.diff(present) == 1).mean() >= 0.8
        return "row numbers or ids" if dense or not _predicts(name, frame, targets) else None
    counter = unnamed or name in ("#", "№", "N°", "Nº") or _names_a_counter(words)
    return "row numbers or ids" if counter and _could_count(present.to_numpy()) else None


def counts_rows(values: pd.Series) -> bool:
    """Whether it runs 1, 2, 3 or 0, 1, 2 throughout."""
    return values.dtype == float and values.iloc[0] in (0, 1) and (np.diff(values) == 1).all()


def _predicts(name: str, frame: pd.DataFrame, targets: list[str]) -> bool:
    """An F test of a parabola in the column, beside a linear model of the others, all as ranks."""

    def ranks(columns: pd.DataFrame) -> np.ndarray:
        few = [c for c in columns if columns[c].dtype == float or columns[c].nunique() <= 20]
        marked = pd.get_dummies(columns[few], dtype=float) if few else columns[few]
        return marked.rank(pct=True).fillna(0.5).to_numpy(float)

    frame = frame[frame[targets].notna().any(axis=1)].head(2000)
    y, own, rest = map(ranks, (frame[targets], frame[[name]], frame.drop(columns=[name, *targets])))
    without = np.c_[np.ones(len(y)), rest[:, : min(200, len(y) // 4)]]
    before, after = (
        np.square(y - A @ np.linalg.lstsq(A, y)[0]).sum(0) + 1e-12
        for A in (without, np.c_[without, own, own**2])
    )
    free = len(y) - without.shape[1] - 2
    return bool((fdtrc(2, free, (before / after - 1) * free / 2) * y.shape[1] < _CHANCE).any())


def _names_a_counter(words: list[str]) -> bool:
    """ "Sample Number" and "Test No." do; "Reynolds number" and "refractive index" do not."""
    return bool(words) and words[-1] in _COUNTERS and set(words) <= _COUNTERS | _BEFORE_NUMBER


def _could_count(values: np.ndarray) -> bool:
    """Rising, counting afresh for each group, or shuffled with few gaps."""
    steps = np.diff(values)
    if (steps > 0).all() or (steps == 1).mean() >= 0.9:
        return True
    return len(np.unique(values)) == len(values) and np.ptp(values) < 5 * len(values)
