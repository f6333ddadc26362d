"""`hessnet predict`."""

import sys
from pathlib import Path

import pandas as pd

from hessnet.cli.console import check_output
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.regressor import Regressor
from hessnet.formats.atomic import replacing
from hessnet.formats.model_file import load
from hessnet.formats.tables import read_table


def run(model_path: Path, data: Path, out: Path | None, level: float) -> None:
    model, table = load(model_path), read_table(data)
    if out:
        check_output(out, model_path, data)
    X = table.frame(model.feature_names_in_, map(bool, model.encoder_.categories))
    added = _classes(model, X) if isinstance(model, Classifier) else _numbers(model, X, level)
    text = pd.concat([table.cells, pd.DataFrame(added, X.index)], axis=1).to_csv(index=False)
    if out:
        with replacing(out) as file:
            file.write(text.encode())
    else:
        sys.stdout.buffer.write(text.encode())


def _numbers(model: Regressor, X: pd.DataFrame, level: float) -> dict[str, object]:
    parts = zip(
        ("pred", "std", "low", "high"),
        (*model.predict(X, True), *model.predict_interval(X, level)),
        strict=True,
    )
    columns = {suffix: values.reshape(len(X), -1) for suffix, values in parts}
    return {
        f"{target}_{suffix}": values[:, k]
        for k, target in enumerate(model.target_names_)
        for suffix, values in columns.items()
    }


def _classes(model: Classifier, X: pd.DataFrame) -> dict[str, object]:
    (target,), probabilities = model.target_names_, model.predict_proba(X)
    each = {
        f"{target}_prob_{label}": p
        for label, p in zip(model.classes_, probabilities.T, strict=True)
    }
    return {f"{target}_pred": model.classes_[probabilities.argmax(1)], **each}
