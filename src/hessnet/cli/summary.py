"""The summary of a fit or a revision, in words."""

import textwrap
from typing import Any

from hessnet.formats.tables.options import listed

_MOST_STRAYS = 5


def as_text(summary: dict[str, Any]) -> str:
    targets = summary["targets"]
    title = f"{summary['task'].capitalize()} of {listed(targets)} on {summary['rows']:,} rows"
    lines = [title + _skipped(summary)]
    if classes := summary["classes"]:
        lines += _wrapped(listed([f"{label} ({rows:,})" for label, rows in classes.items()]))
    lines += _section("Inputs", _by_use(summary["columns"]))
    lines += _section("Left out", _by_use(summary["left_out"]))
    lines += _section("Notes", summary["notes"])
    together = f", with each {summary['group']} held out whole" if summary["group"] else ""
    lines += ["", f"On held-out rows{together}", *_scores(summary["held_out"], targets)]
    lines += [line for remark in summary["remarks"] for line in _wrapped(remark)]
    if test := summary["test"]:
        lines += [f"On the {test['rows']:,} test rows", *_scores(test, targets)]
    report = [f"Report: {summary['report']}"] if summary["report"] else []
    return "\n".join([*lines, "", _saved(summary), *report])


def revision_as_text(summary: dict[str, Any]) -> str:
    rows = f"{summary['rows']:,} rows, from {summary['rows_before']:,}"
    title, scores = {
        "moved": (
            f"Moved the networks to the changed table: {rows}",
            "On held-out rows of the earlier fit",
        ),
        "new fit": (
            f"The table has changed much, so this is a new fit: {rows}",
            "On held-out rows",
        ),
        "pruned": (
            f"Pruned to {summary['weights']:,} weights, from {summary['weights_before']:,}",
            "On held-out rows, with what pruning costs estimated and added",
        ),
    }[summary["how"]]
    lines = [title + _skipped(summary)]
    if unused := summary["unused_inputs"]:
        lines += _wrapped(f"inputs without effect: {listed(unused)}")
    lines += ["", scores, *_scores(summary["held_out"], summary["targets"])]
    lines += [line for remark in summary["remarks"] for line in _wrapped(remark)]
    return "\n".join([*lines, "", _saved(summary)])


def slip_notes(lines: list[int]) -> list[str]:
    places = f"line{'s' * (len(lines) > 1)} {listed(lines, 20)}"
    return [f"the target is wild on {places}; if it is true, fit with --keep-outliers"] * bool(
        lines
    )


def stray_notes(strays: list[dict[str, Any]]) -> list[str]:
    notes = [f"check line {stray['line']}: {stray['remark']}" for stray in strays[:_MOST_STRAYS]]
    if more := list(dict.fromkeys(stray["line"] for stray in strays[_MOST_STRAYS:])):
        notes.append(f"more stray inputs are on line{'s' * (len(more) > 1)} {listed(more, 20)}")
    return notes


def _skipped(summary: dict[str, Any]) -> str:
    count = summary["rows_without_target"]
    return f" ({count:,} without a target skipped)" if count else ""


def _saved(summary: dict[str, Any]) -> str:
    networks = "1 network" if summary["members"] == 1 else f"{summary['members']} networks"
    size = f"{networks}, {summary['weights']:,} weights"
    return f"Saved {summary['model']}: {size}, {summary['seconds']:.1f} s"


def _section(title: str, items: list[str]) -> list[str]:
    return ["", title, *(line for item in items for line in _wrapped(item))] if items else []


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )


def _by_use(columns: dict[str, str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, use in columns.items():
        names.setdefault(use, []).append(name)
    return [f"{use}: {listed(these)}" for use, these in names.items()]


def _scores(scores: dict[str, Any], targets: list[str]) -> list[str]:
    def with_linear(name: str, form: str, k: int | None = None, kind: str = "") -> str:
        values = [scores[key] for key in (kind + name, f"{kind}linear_{name}") if key in scores]
        own, *linear = (format(value if k is None else value[k], form) for value in values)
        return own + "".join(f" (a linear model: {value})" for value in linear)

    strays = scores.get("stray_rows", 0)
    without = f"    without {strays:,} row{'s' * (strays > 1)} with a stray input"
    if "rmse" not in scores:
        lines = []
        for title, name, form in ("wrong", "error_rate", ".1%"), ("log loss", "log_loss", ".3g"):
            lines.append(f"  {title}: {with_linear(name, form)}")
            if strays:
                lines.append(f"{without}: {with_linear(name, form, kind='tame_')}")
        return lines
    lines = []
    for k, target in enumerate(targets):
        lines.append(
            f"  {target}: RMSE {with_linear('rmse', '.4g', k)}; "
            f"95% intervals hold {scores['coverage'][k]:.1%}"
        )
        wild = scores.get("wild_targets", [0] * len(targets))[k]
        if strays:
            also = f" and {wild:,} wild value{'s' * (wild > 1)}" * bool(wild)
            lines.append(f"{without}{also}: RMSE {with_linear('rmse', '.4g', k, 'tame_')}")
        elif wild:
            lines.append(
                f"    {wild:,} wild value{'s were' if wild > 1 else ' was'} set aside in training; "
                f"on the other rows the RMSE is {scores['tame_rmse'][k]:.4g}"
            )
    return lines
