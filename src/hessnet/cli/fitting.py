"""`hessnet fit`."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.analysis.scoring import scores_on
from hessnet.arrays.devices import checked_device
from hessnet.arrays.parts import Parts
from hessnet.cli.cluster import sender
from hessnet.cli.console import check_model_output, check_output, show
from hessnet.cli.progress import progress_bar
from hessnet.cli.summary import as_text, slip_notes, stray_notes
from hessnet.data.dates import ORDER_WORDS
from hessnet.data.schema import Column
from hessnet.fit.fit import fit
from hessnet.fit.runner import Runner
from hessnet.fit.table import CodedTable
from hessnet.formats.atomic import is_device
from hessnet.formats.checkpoint import Checkpoint
from hessnet.formats.model_file import save
from hessnet.formats.tables import Options, read_table
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.sources import STANDARD_INPUT
from hessnet.formats.tables.training import Choices, TrainingRows, training_rows
from hessnet.model.model import Model
from hessnet.model.remarks import remarks, stray_in_words
from hessnet.model.settings import Settings
from hessnet.targets.families import NAMES, asked_family
from hessnet.targets.problem import CodedRows


def settings(
    hidden: str,
    committee: str,
    seed: int,
    max_seconds: float | None = None,
    device: str = "cpu",
    keep_outliers: bool = False,
) -> Settings:
    sizes = hidden.replace(",", " ").split()
    if hidden not in ("auto", "0") and not (sizes and all(map(_is_count, sizes))):
        raise ValueError(f"--hidden takes auto, 0, or sizes such as 16,8, not {hidden!r}")
    if committee != "auto" and not _is_count(committee):
        raise ValueError(f"--committee takes auto or a number from 1, not {committee!r}")
    if max_seconds is not None and not max_seconds > 0:
        raise ValueError(f"--max-seconds takes a positive number, not {max_seconds:g}")
    checked_device(device)
    layers = hidden if hidden == "auto" else tuple(filter(None, map(int, sizes)))
    size = committee if committee == "auto" else int(committee)
    return Settings(
        layers,
        size,
        seed,
        max_seconds=max_seconds,
        device=device,
        outliers="keep" if keep_outliers else "auto",
    )


def family(typed: str) -> tuple[str, Any]:
    """The target that `--family` names, or "" for all, and what it says."""
    name, _, text = typed.rpartition("=")
    try:
        ends = (
            tuple(float(end) if end.strip() else None for end in text.split(","))
            if "," in text
            else text
        )
        asked_family(ends)
    except ValueError:
        raise ValueError(
            f"--family takes {', '.join(NAMES)} or bounds such as 0,100, not {typed!r}"
        ) from None
    return name, ends


def _is_count(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def run(
    data: Path,
    options: Options,
    choices: Choices,
    settings: Settings,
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
        store = Checkpoint(checkpoint) if checkpoint else None
        runner = Runner(progress, settings.max_seconds, store)
        table, folder = read_table(data, options, choices.targets), checkpoint and out.parent
        rows = training_rows(table, choices, folder=folder, progress=progress)
        notes, coded = [*table.notes, *rows.notes], rows.coded(partial(send, progress))
        held_back = test and _test_rows(test, options, coded, notes, folder)
        model = fit(coded, replace(settings, family=rows.family), runner)
    assert model.held_out
    if model.stopped_early:
        notes.append("--max-seconds ended the training early; more time may give a better model")
    strays, findings = _strays(model, rows), []
    if len(model.outlier_rows):
        findings = slip_notes(rows.stream.at(model.outlier_rows).lines.tolist())
    summary = _summary(model, rows) | {
        "notes": notes + stray_notes(strays) + findings,
        "stray_inputs": strays,
        "test": held_back and {"rows": held_back[1], **scores_on(model, held_back[0])},
        "model": str(out),
        "report": page and str(page),
    }
    save(model, out)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if page:
        _write_report(model, rows, page, Path(table.name).name, notes, summary["test"])
    summary["seconds"] = round(time.perf_counter() - started, 2)
    show(json.dumps(summary, indent=2) if as_json else as_text(summary))


def _held_out_rows(model: Model, rows: TrainingRows) -> tuple[CodedRows, np.ndarray]:
    """All that count, or a long table's sample; and their lines."""
    sample = model.held_out.rows if model.held_out else None
    shown = rows.stream.at(np.arange(rows.stream.rows) if sample is None else sample)
    counted = rows.code(shown)
    return counted, shown.lines[counted.numbers - shown.numbers[0]]


def _strays(model: Model, rows: TrainingRows) -> list[dict[str, Any]]:
    if not (model.held_out and model.held_out.strays):
        return []
    lines, names = _held_out_rows(model, rows)[1], model.schema.keys
    return [
        {
            "line": int(lines[stray.row]),
            "column": names[stray.column],
            "remark": stray_in_words(stray, repr(names[stray.column]), model.schema),
        }
        for stray in model.held_out.strays
    ]


def _write_report(
    model: Model, rows: TrainingRows, page: Path, source: str, notes: list[str], test: Any
) -> None:
    from hessnet.report.circumstances import Circumstances  # Matplotlib takes a while to load
    from hessnet.report.page import write_page

    counted, lines = _held_out_rows(model, rows)
    skipped = rows.stream.without_target
    about = Circumstances(lines, "line", source, skipped, rows.left_out, notes, test)
    write_page(model, counted, page, about)


def _default_name(data: Path) -> Path:
    name = "model" if data == STANDARD_INPUT else Path(data.name.removesuffix(".gz")).stem
    return Path(f"{name}.hessnet")


def _test_rows(
    path: Path, options: Options, coded: CodedTable, notes: list[str], folder: Path | None
) -> tuple[Parts, int]:
    matched = Matched(coded, path, options.for_another_file())
    parts, count, left = matched.parts(folder, measured=False)
    if not any(parts.each(lambda rows: rows.weights.any())):
        raise ValueError(f"{path} has no row with a weight above 0")
    skipped = [f"{left:,} rows without a target were skipped"] * bool(left)
    notes += [f"{path}: {note}" for note in matched.table.notes + skipped]
    return parts, count


def _summary(model: Model, rows: TrainingRows) -> dict[str, Any]:
    uses = map(_use, model.schema.inputs, model.encoder.descriptions(), strict=True)
    return {
        "task": model.target.task,
        "targets": model.target.names,
        "classes": rows.class_counts,
        "rows": model.n_rows,
        "rows_without_target": rows.stream.without_target,
        "group": model.schema.group,
        "columns": dict(zip(model.schema.keys, uses, strict=True)),
        "left_out": rows.left_out,
        "relevance": dict(zip(model.schema.keys, model.relevance.tolist(), strict=True)),
        "members": len(model.members),
        "weights": model.n_weights,
        "held_out": model.validation,
        "families": [each.name for each in getattr(model.target, "families", ())],
        "remarks": remarks(model),
    }


def _use(column: Column, description: str) -> str:
    order = f" ({ORDER_WORDS[column.date_order]})" if column.date_order else ""
    words = {
        "date": f"date{order}, as a number",
        "time": "time, as a number",
        "boolean": "true or false",
    }
    unit = f"number in {column.unit}" if column.unit else ""
    number = "percentage, with 0.51 for 51%" if column.percent else words.get(column.kind, unit)
    return description.removeprefix("skewed ").replace("number", number) if number else description
