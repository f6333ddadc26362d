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
from hessnet.data.text import as_text
from hessnet.formats.atomic import is_device
from hessnet.formats.model_file import load, save
from hessnet.formats.tables import Options
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.options import listed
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
    folder, check = None if is_device(out) else out.parent, partial(_require_possible, old)
    with progress_bar() as progress:
        if pruning:
            parts, _, left = matched.parts(folder, check)
            new, slips = pruned(old, parts, progress, **pruning), []
        else:
            parts, stream = matched.partitions(folder, check)
            new, left = refit(old, parts, progress), stream.without_target
            slips = stream.at(new.outlier_rows).lines.tolist()
    save(new, out)
    summary = {
        "how": "pruned" if new.is_pruned else "new fit" if new.held_out else "moved",
        "targets": new.target.names,
        "rows": new.n_rows,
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
    tell(matched.table.notes + _new_labels(old, new) + slip_notes(slips))
    show(json.dumps(summary, indent=2) if as_json else revision_as_text(summary))


def _new_labels(old: Model, new: Model) -> list[str]:
    """They may be typos."""
    names = *old.schema.keys, old.target.names[0]
    before, after = ([*m.schema.categories, as_text(m.target.classes)] for m in (old, new))
    added = [sorted({*(a or ())} - {*(b or ())}) for b, a in zip(before, after, strict=True)]
    return [
        f"new in {name!r}: {listed(own)}" for name, own in zip(names, added, strict=True) if own
    ]


def _require_possible(old: Model, values: np.ndarray, sides: Any, lines: Any) -> None:
    if isinstance(old.target, Numbers):
        asked = Numbers.of(old.target.names, values, old.settings.family)
        asked.require_possible(values, sides, lines, "line {}")
