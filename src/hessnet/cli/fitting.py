"""`hessnet fit`."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.arrays.devices import checked_device
from hessnet.cli.cluster import sender
from hessnet.cli.console import check_model_output, check_output, show
from hessnet.cli.progress import progress_bar
from hessnet.cli.summary import as_text
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.intake import from_partitions
from hessnet.estimators.reading import Column
from hessnet.estimators.regressor import Regressor
from hessnet.formats.atomic import is_device
from hessnet.formats.tables import Options, read_table
from hessnet.formats.tables.dates import ORDER_WORDS
from hessnet.formats.tables.examples import Examples
from hessnet.formats.tables.matching import Matched, Needs
from hessnet.formats.tables.options import listed
from hessnet.formats.tables.sources import STANDARD_INPUT
from hessnet.formats.tables.training import Choices, Training, training_rows


def settings(
    hidden: str, committee: str, seed: int, max_seconds: float | None = None, device: str = "cpu"
) -> dict[str, Any]:
    sizes = hidden.replace(",", " ").split()
    if hidden not in ("auto", "0") and not (sizes and all(map(_is_count, sizes))):
        raise ValueError(f"--hidden takes auto, 0, or sizes such as 16,8, not {hidden!r}")
    if committee != "auto" and not _is_count(committee):
        raise ValueError(f"--committee takes auto or a number from 1, not {committee!r}")
    if max_seconds is not None and not max_seconds > 0:
        raise ValueError(f"--max-seconds takes a positive number, not {max_seconds:g}")
    checked_device(device)
    return {
        "max_seconds": max_seconds,
        "device": device,
        "hidden": hidden if hidden == "auto" else tuple(filter(None, map(int, sizes))),
        "committee": committee if committee == "auto" else int(committee),
        "random_state": seed,
    }


def _is_count(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def run(
    data: Path,
    options: Options,
    choices: Choices,
    settings: dict[str, Any],
    *,
    out: Path | None,
    test: Path | None,
    report: bool,
    as_json: bool,
    scheduler: str | None = None,
) -> None:
    started, out = time.perf_counter(), out or _default_name(data)
    check_model_output(out, data, test)
    page = out.with_name(f"{out.name.removesuffix('.hessnet')}.report.html") if report else None
    if page:
        check_output(page, data, test)
    checkpoint = None if is_device(out) else out.with_name(f"{out.name}.checkpoint")
    with sender(scheduler) as send, progress_bar() as progress:
        table = read_table(data, options, choices.targets)
        rows = training_rows(table, choices, folder=checkpoint and out.parent, progress=progress)
        notes = [*table.notes, *rows.notes]
        held_back = test and _test_rows(test, options, rows, notes)
        model = (Regressor if rows.task == "regression" else Classifier)(**settings)
        read = partial(from_partitions, partitions=rows.partitions(partial(send, progress)))
        spent = time.perf_counter() - started
        model._fit_table(read, progress, checkpoint, keeps_rows=True, seconds_spent=spent)
    if model.stopped_early_:
        notes.append("--max-seconds ended the training early; more time may give a better model")
    if (wild := model.held_out_.wild_rows) is not None and len(wild):
        lines = listed(rows.at(wild).lines.tolist(), 20)
        notes.append(f"the target is wild on line{'s' * (len(wild) > 1)} {lines}")
    model.reading_ = rows.reading
    summary = _summary(model, rows) | {
        "notes": notes,
        "test": held_back and scores_on(model, held_back),
        "model": str(out),
        "report": page and str(page),
    }
    model.save(out)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if page:
        from hessnet.report.page import write_report  # Matplotlib takes a while to load

        shown = rows.at(model.held_out_.rows)
        write_report(model, shown.X, shown.y, page, lines=shown.lines, source=Path(table.name).name)
    summary["seconds"] = round(time.perf_counter() - started, 2)
    show(json.dumps(summary, indent=2) if as_json else as_text(summary))


def _default_name(data: Path) -> Path:
    name = "model" if data == STANDARD_INPUT else Path(data.name.removesuffix(".gz")).stem
    return Path(f"{name}.hessnet")


def _test_rows(path: Path, options: Options, rows: Training, notes: list[str]) -> Examples:
    """Options that point to a place in the training file do not hold in this one."""
    needs = Needs.of_training(rows)
    options = replace(options, sheet=None, header_line=None, skip_lines=())
    table = read_table(path, options, needs.names)
    examples = Matched(needs, table).examples()
    skipped = [f"{examples.without_target:,} rows without a target were skipped"]
    notes += [f"{path}: {note}" for note in table.notes + skipped * bool(examples.without_target)]
    return examples


def _summary(model: Regressor | Classifier, rows: Training) -> dict[str, Any]:
    uses = map(_use, rows.reading.inputs, model.encoder_.descriptions())
    return {
        "task": str(rows.task),
        "targets": model.target_names_,
        "classes": rows.class_counts,
        "rows": rows.count,
        "rows_without_target": rows.without_target,
        "group": rows.reading.group,
        "columns": dict(zip(rows.X, uses, strict=True)),
        "left_out": rows.left_out,
        "relevance": dict(zip(rows.X, model.relevance_.tolist(), strict=True)),
        "members": len(model.members_),
        "weights": model.n_weights_,
        "held_out": model.validation_,
    }


def _use(column: Column, description: str) -> str:
    order = f" ({ORDER_WORDS[column.date_order]})" if column.date_order else ""
    words = {"date": f"date{order}, as a number", "time": "time, as a number"}
    number = words.get(column.kind, f"number in {column.unit}" if column.unit else "")
    return description.removeprefix("skewed ").replace("number", number) if number else description


def scores_on(model: Regressor | Classifier, rows: Examples) -> dict[str, Any]:
    """A label that the model lacks counts as wrong, with a probability of 1e-15."""
    if isinstance(model, Classifier):
        logs = model.predict_log_proba(rows.X)
        right = rows.y.to_numpy(object)[:, None] == model.classes_.astype(object)
        return {
            "rows": len(logs),
            "error_rate": 1 - float(right[np.arange(len(logs)), logs.argmax(1)].mean()),
            "log_loss": -float(logs.max(1, where=right, initial=np.log(1e-15)).mean()),
        }
    truth = rows.y.to_numpy()
    mean, _, low, high = (part.reshape(truth.shape) for part in model.predict_summary(rows.X))
    return {
        "rows": len(truth),
        "rmse": np.hypot.reduce((mean - truth) / np.sqrt(len(truth)), initial=0).tolist(),
        "coverage": np.mean((low <= truth) & (truth <= high), axis=0).tolist(),
    }
