"""One HTML file that tells how a fit went."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hessnet import __version__
from hessnet.arrays.namespace import require_shape
from hessnet.arrays.parts import rows_of
from hessnet.fit.table import coded_rows
from hessnet.formats.atomic import replacing
from hessnet.model.model import Model, model_of
from hessnet.model.remarks import as_written, remarks
from hessnet.report import opening, words
from hessnet.report.circumstances import Circumstances
from hessnet.report.class_plots import Confusion
from hessnet.report.findings import Findings
from hessnet.report.fit_plots import MOST_BARS, by_relevance, led_by_minibatches
from hessnet.report.interactions import PairPlot
from hessnet.report.panels import panels
from hessnet.report.responses import MOST_LINES
from hessnet.targets.problem import CodedRows
from hessnet.tracing.markup import environment

_LEAST_LISTED, _MOST_LISTED = 5, 25
_FILTERS = "label", "number", "percent", "odds", "counted", "joined", "digits_to_tell"


def write_report(
    model: Any,
    X: Any,
    y: Any,
    path: str | Path,
    *,
    lines: Any = None,
    source: str | Path | None = None,
    sample_weight: Any = None,
    **known: Any,
) -> None:
    """Write a self-contained HTML report. X, y and `sample_weight` are those of the fit.

    So are `y_std` and `censored`, if it had them.
    `lines` gives each row's line in the file named `source`; without it, rows count from 0.
    Of a large table, the report shows the sample that was held out.
    """
    model = model_of(model)
    rows = coded_rows(model.schema, model.target, X, y, sample_weight, **known)
    places = rows.numbers if lines is None else np.asarray(lines)
    require_shape(places, rows.numbers.shape, "lines")
    sample, skipped = model.held_out and model.held_out.rows, int((rows.weights == 0).sum())
    if sample is not None and len(places) > sample.max():
        rows, places = rows_of(rows, sample), places[sample]
    unit = "row" if lines is None else "line"
    notes = ["max_seconds ended the training early"] * model.stopped_early
    about = Circumstances(places, unit, str(source or ""), skipped, notes=notes)
    write_page(model, rows, path, about)


def write_page(model: Model, rows: CodedRows, path: str | Path, about: Circumstances) -> None:
    found, templates = Findings(model, rows), environment("hessnet.report")
    templates.add_extension("jinja2.ext.do")
    templates.filters.update({name: getattr(words, name) for name in _FILTERS})
    pair = PairPlot.of(found)
    page = templates.get_template("report.html").render(
        model=model,
        found=found,
        about=about,
        classes=found.of_classes,
        opening={
            "How good": opening.how_good(found, about.test),
            "What matters": opening.what_matters(found) + _on_pair(pair),
            "What to look at": opening.what_to_look_at(found, about.places, about.unit),
        },
        remarks=remarks(model, lambda name: f"“{words.label(name)}”"),
        confusion=Confusion.of(model.held_out) if found.of_classes and model.held_out else None,
        ranked=opening.has_learnt(found),
        inputs=_inputs(model),
        strays=_listed_strays(found, about.places),
        minibatches=led_by_minibatches(model),
        most_bars=MOST_BARS,
        most_lines=MOST_LINES,
        pair=pair,
        input_title=partial(words.input_title, model),
        version=__version__,
        **_listed_rows(found, about.places),
        **panels(found, pair),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _on_pair(pair: PairPlot | None) -> str:
    if not pair:
        return ""
    names = words.input_names(pair.model)
    first, second = (words.label(names[each.column], 60) for each in (pair.across, pair.between))
    return f" The effect of “{first}” depends on “{second}”."


def _inputs(model: Model) -> list[dict[str, Any]]:
    names, uses = words.input_names(model), model.encoder.descriptions()
    for d, column in enumerate(model.schema.inputs):
        if column.kind in ("date", "time", "boolean"):
            uses[d] = uses[d].removeprefix("skewed ").replace("number", column.kind)
    order = by_relevance(model)
    return [{"name": names[d], "use": uses[d], "effect": model.relevance[d]} for d in order]


def _listed_strays(found: Findings, places: np.ndarray) -> list[list[Any]]:
    names, columns = words.input_names(found.model), found.model.schema.inputs
    return [
        [
            places[row],
            words.label(names[d]),
            *(as_written(number, columns[d]) for number in numbers),
        ]
        for row, d, *numbers in found.strays[:_MOST_LISTED]
    ]


def _listed_rows(found: Findings, places: np.ndarray) -> dict[str, Any]:
    if (table := found.surprises) is None:
        return {"listed": None}
    suspicious = int(table["suspicious"].sum())
    listed = table.head(np.clip(suspicious, _LEAST_LISTED, _MOST_LISTED))
    return {
        "listed": listed.assign(place=places[listed["row"]]).to_dict("records"),
        "suspicious": suspicious,
    }
