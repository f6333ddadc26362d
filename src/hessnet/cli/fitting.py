"""`hessnet fit`."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hessnet.cli.console import check_output, progress_bar
from hessnet.cli.summary import as_text
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.formats.tables import Table, TableError, read_table

LEAST_ROWS = 10


def settings(hidden: str, committee: str, seed: int) -> dict[str, Any]:
    def counts(option: str, text: str) -> tuple[int, ...]:
        parts = text.replace(",", " ").split()
        if not parts or not all(part.isdecimal() for part in parts):
            raise ValueError(f"{option} takes 'auto' or whole numbers, not {text!r}")
        return tuple(map(int, parts))

    sizes = hidden if hidden == "auto" else () if hidden == "0" else counts("--hidden", hidden)
    size = (
        committee if committee == "auto" else counts("--committee", committee.replace(",", "."))[0]
    )
    return {"hidden": sizes, "committee": size, "random_state": seed}


def run(
    data: Path,
    targets: list[str],
    out: Path | None,
    task: str | None,
    test: Path | None,
    group: str | None,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    started, out = time.perf_counter(), out or Path(data.stem + ".hessnet")
    table = read_table(data)
    check_output(out, data, test)
    targets = list(dict.fromkeys(map(table.find, targets)))
    group = group and table.find(group)
    task = task or _task(table, targets)
    inputs = [name for name in table.cells.columns if name not in (*targets, group)]
    if not inputs:
        raise TableError(f"{data} has no column besides the target to predict it from")
    categorical = [not table.is_numeric(name) for name in inputs]
    X, y = _labelled_rows(table, inputs, categorical, targets, task)
    if len(y) < LEAST_ROWS:
        raise TableError(
            f"{data} has {len(y)} rows with a {targets[0]!r}; a fit needs {LEAST_ROWS}"
        )
    held_back = test and _labelled_rows(read_table(test), inputs, categorical, targets, task)

    model = (Regressor if task == "regression" else Classifier)(**settings)
    with progress_bar() as progress:
        groups = table.labels(group)[y.index] if group else None
        model.fit(X, y, groups=groups, progress=progress)
    summary = {
        "task": task,
        "targets": targets,
        "rows": len(y),
        "rows_without_target": len(table.cells) - len(y),
        "group": group,
        "columns": dict(zip(inputs, model.encoder_.descriptions(), strict=True)),
        "members": len(model.members_),
        "weights": model.n_weights_,
        "held_out": model.validation_,
        "test": held_back and _test_scores(model, *held_back),
        "model": str(out),
    }
    model.save(out)
    summary["seconds"] = round(time.perf_counter() - started, 2)
    print(json.dumps(summary, indent=2) if as_json else as_text(summary))


def _task(table: Table, targets: list[str]) -> str:
    def is_class(name: str) -> bool:
        return not table.is_numeric(name) or table.numbers(name).nunique() == 2

    return "classification" if any(map(is_class, targets)) else "regression"


def _labelled_rows(
    table: Table, inputs: list[str], categorical: list[bool], targets: list[str], task: str
) -> tuple[pd.DataFrame, Any]:
    if task == "classification" and len(targets) > 1:
        raise TableError(
            "classes are fitted one target at a time; for numbers, give --task regression"
        )
    y = table.frame(targets, [task == "classification"] * len(targets)).dropna()
    X = table.frame(inputs, categorical).loc[y.index]
    return X, y.iloc[:, 0].astype(object) if task == "classification" else y


def _test_scores(model: Regressor | Classifier, X: pd.DataFrame, y: Any) -> dict[str, Any]:
    if isinstance(model, Classifier):
        logs = np.maximum(model.log_density(X, y), np.log(1e-15))
        return {"rows": len(y), "error_rate": 1 - model.score(X, y), "log_loss": -logs.mean()}
    truth, (low, high) = y.to_numpy(), model.predict_interval(X)
    return {
        "rows": len(y),
        "rmse": np.sqrt(np.mean((model.predict(X) - truth) ** 2, axis=0)).tolist(),
        "coverage": np.mean((low <= truth) & (truth <= high), axis=0).tolist(),
    }
