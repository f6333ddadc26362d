"""The summary of a fit, in words."""

import textwrap
from typing import Any


def as_text(summary: dict[str, Any]) -> str:
    skipped = summary["rows_without_target"]
    lines = [
        f"{summary['task'].capitalize()} of {', '.join(summary['targets'])} on {summary['rows']:,} rows"
        + (f" ({skipped:,} without a target skipped)" if skipped else ""),
        "",
        "Inputs",
        *_columns(summary["columns"]),
        "",
    ]
    together = f", with each {summary['group']} held out whole" if summary["group"] else ""
    lines += [f"On held-out rows{together}", *_scores(summary["held_out"], summary["targets"])]
    if test := summary["test"]:
        lines += [f"On the {test['rows']:,} test rows", *_scores(test, summary["targets"])]
    networks = "1 network" if summary["members"] == 1 else f"{summary['members']} networks"
    saved = f"Saved {summary['model']}: {networks}, {summary['weights']:,} weights"
    return "\n".join([*lines, "", f"{saved}, {summary['seconds']:.1f} s"])


def _columns(columns: dict[str, str]) -> list[str]:
    by_use: dict[str, list[str]] = {}
    for name, use in columns.items():
        by_use.setdefault(use, []).append(name)
    lines = []
    for use, names in by_use.items():
        listed = ", ".join(names[:30]) + (f" and {len(names) - 30:,} more" if names[30:] else "")
        lines += textwrap.wrap(
            f"{use}: {listed}", 100, initial_indent="  ", subsequent_indent="    "
        )
    return lines


def _scores(scores: dict[str, Any], targets: list[str]) -> list[str]:
    def with_linear(name: str, form: str, k: int | None = None) -> str:
        values = [scores[key] for key in (name, f"linear_{name}") if key in scores]
        own, *linear = (format(value if k is None else value[k], form) for value in values)
        return own + "".join(f" (a linear model: {value})" for value in linear)

    if "rmse" not in scores:
        return [
            f"  wrong: {with_linear('error_rate', '.1%')}",
            f"  log loss: {with_linear('log_loss', '.3g')}",
        ]
    lines = []
    for k, target in enumerate(targets):
        lines.append(
            f"  {target}: RMSE {with_linear('rmse', '.4g', k)}; "
            f"95% intervals hold {scores['coverage'][k]:.1%}"
        )
        if wild := scores.get("wild_targets", [0] * len(targets))[k]:
            lines.append(
                f"    {wild:,} wild values were set aside in training, and count in these figures"
            )
    return lines
