"""`hessnet refit` and `hessnet prune`. Each writes a new model and leaves the old one."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.analysis.distillation import pruned
from hessnet.analysis.refit import refit
from hessnet.cli.console import check_model_output, show, tell
from hessnet.cli.progress import progress_bar
from hessnet.cli.summary import revision_as_text, slip_notes
from hessnet.fit.runner import Progress
from hessnet.formats.atomic import is_device
from hessnet.formats.model_file import load, save
from hessnet.formats.tables import Options
from hessnet.formats.tables.matching import Examples, Matched
from hessnet.formats.tables.table import Table
from hessnet.formats.tables.training import groups_of
from hessnet.model.model import Model
from hessnet.model.remarks import remarks
from hessnet.targets.numbers import Numbers


def run(
    model: Path, data: Path, options: Options, missing: Any, out: Any, as_json: bool, **pruning: Any
) -> None:
    """Prune if there are settings for it, and else refit."""
    word = "pruned" if pruning else "refit"
    started, name = time.perf_counter(), model.name.removesuffix(".hessnet")
    out = out or Path(f"{name}.{word}.hessnet")
    check_model_output(out, model, data)
    old = load(model)
    matched = Matched(old, data, options, missing=missing or ())
    with progress_bar() as progress:
        if pruning:
            folder = None if is_device(out) else out.parent
            parts, count, left = matched.parts(folder, partial(_require_possible, old))
            new, slips = pruned(old, parts, progress, **pruning), []
        else:
            rows = matched.examples()
            new = _refitted(old, matched.table, rows, progress)
            count, left = len(rows.y), rows.without_target
            slips = rows.X.index[list(new.outlier_rows)].tolist()
    save(new, out)
    summary = {
        "how": "pruned" if new.is_pruned else "new fit" if new.held_out else "moved",
        "targets": new.target.names,
        "rows": count,
        "rows_before": old.n_rows,
        "rows_without_target": left,
        "members": len(new.members),
        "weights": new.n_weights,
        "weights_before": old.n_weights,
        "unused_inputs": [matched.inputs[d].name for d in np.flatnonzero(new.relevance == 0)],
        "held_out": new.validation,
        "remarks": remarks(new),
        "model": str(out),
        "seconds": round(time.perf_counter() - started, 2),
    }
    tell(matched.table.notes + slip_notes(slips))
    show(json.dumps(summary, indent=2) if as_json else revision_as_text(summary))


def _require_possible(old: Model, rows: Examples) -> None:
    if isinstance(old.target, Numbers):
        asked = Numbers.of(old.target.names, rows.rows.values, old.settings.family)
        asked.require_possible(rows.rows.values, rows.rows.censored, rows.X.index, "line {}")


def _refitted(old: Model, table: Table, rows: Examples, progress: Progress) -> Model:
    _require_possible(old, rows)
    group = old.schema.group
    groups = groups_of(table, table.find(group), rows.X.index) if group else None
    return refit(old, rows.X, rows.y, groups=groups, progress=progress, **rows.known)
