"""One HTML file that tells how a fit went."""

from pathlib import Path
from typing import Any

import numpy as np

from hessnet import __version__
from hessnet.estimators.base import Estimator
from hessnet.estimators.classifier import Classifier
from hessnet.estimators.frames import frame_if_mixed
from hessnet.estimators.intake import checked_sample_weight
from hessnet.formats.atomic import replacing
from hessnet.report import opening, words
from hessnet.report.findings import Findings
from hessnet.report.fit_plots import MOST_BARS, by_relevance
from hessnet.report.panels import panels
from hessnet.tracing.markup import environment

_LEAST_LISTED, _MOST_LISTED = 5, 25


def write_report(
    model: Estimator,
    X: Any,
    y: Any,
    path: str | Path,
    *,
    lines: Any = None,
    source: str | Path | None = None,
    sample_weight: Any = None,
) -> None:
    """Write a self-contained HTML report. X, y and `sample_weight` are those of the fit.

    `lines` gives each row's line in the file named `source`; without it, rows count from 0.
    Of a large table, the report shows the sample that was held out.
    """
    rows = len(model._coded(X))
    places = np.arange(rows) if lines is None else np.asarray(lines)
    if places.shape != (rows,):
        raise ValueError(f"lines has shape {places.shape}, but shape ({rows},) is needed")
    weights = checked_sample_weight(sample_weight, rows)
    sample = model.held_out_.rows if hasattr(model, "held_out_") else None
    if sample is not None and rows > sample.max():
        X, y, weights, places = (_rows_at(each, sample) for each in (X, y, weights, places))
    found = Findings(model, X, y, weights)
    unit = "row" if lines is None else "line"
    templates = environment("hessnet.report")
    filters: list[Any] = [
        words.label,
        words.number,
        words.percent,
        words.odds,
        words.counted,
        words.joined,
    ]
    filters.append(words.digits_to_tell)
    templates.filters.update({function.__name__: function for function in filters})
    page = templates.get_template("report.html").render(
        model=model,
        found=found,
        classes=isinstance(model, Classifier),
        source=source and str(source),
        unit=unit,
        opening={
            "How good": opening.how_good(found),
            "What matters": opening.what_matters(found),
            "What to look at": opening.what_to_look_at(found, places, unit),
        },
        inputs=_inputs(model),
        most_bars=MOST_BARS,
        version=__version__,
        **_listed_rows(found, places),
        **panels(found, X),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _rows_at(table: Any, places: np.ndarray) -> Any:
    table = frame_if_mixed(table)
    return table.iloc[places] if hasattr(table, "iloc") else np.asarray(table)[places]


def _inputs(model: Estimator) -> list[tuple[str, str, float]]:
    names, uses = words.input_names(model), model.encoder_.descriptions()
    for d, column in enumerate(model.reading_.inputs):
        if column.kind in ("date", "time", "boolean"):
            uses[d] = uses[d].removeprefix("skewed ").replace("number", column.kind)
    return [(names[d], uses[d], model.relevance_[d]) for d in by_relevance(model)]


def _listed_rows(found: Findings, places: np.ndarray) -> dict[str, Any]:
    if (table := found.surprises) is None:
        return {"listed": None}
    suspicious = int(table["suspicious"].sum())
    listed = table.head(np.clip(suspicious, _LEAST_LISTED, _MOST_LISTED))
    return {
        "listed": listed.assign(place=places[listed["row"]]).to_dict("records"),
        "suspicious": suspicious,
        "values": found.wild.size,
    }
