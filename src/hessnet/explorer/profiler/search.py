"""The button that finds the best settings."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hessnet.analysis.goals import CHANCE
from hessnet.analysis.naming import decoded
from hessnet.analysis.optimum import optimize
from hessnet.explorer.profiler.choices import PageChoices
from hessnet.explorer.profiler.controls import Control


def searched(choices: PageChoices) -> tuple[PageChoices, str]:
    """The best settings, and what they bring in words. Only inputs on show are moved."""
    subject, model, row = choices.subject, choices.subject.model, choices.row
    goals, limits = {}, {}
    for k, (aim, value) in choices.wishes.items():
        name = subject.predicted[k].name
        if aim in ("least", "most"):
            limits[name] = (value, None) if aim == "least" else (None, value)
        else:
            goals[name] = value if aim == "reach" else aim
    if not goals:
        raise ValueError("choose something to maximise, to minimise or to reach")
    if not (free := [d for d in choices.shown if d not in choices.held]):
        raise ValueError("every input is held; let at least one go")
    kept = sorted(set(subject.ranked) - set(free))
    for d in kept:
        if np.isnan(row[d]):
            raise ValueError(f"{subject.control(d).title} is missing; give it a value to hold it")
    now = decoded(model, np.nan_to_num(row)[None])
    fixed = {model.schema.keys[d]: now.iloc[0, d] for d in kept}
    found = optimize(model, goals, fixed=fixed, limits=limits)
    values = {d: _coded(subject.control(d), found.iloc[0, d]) for d in free}
    best = replace(choices, values=choices.values | values)
    return best, _in_words(choices, best, found, compromise=len(goals) > 1)


def _coded(control: Control, value: Any) -> float:
    if isinstance(value, str):
        return control.labels.index(value)
    if isinstance(value, pd.Timestamp):
        return float((value.to_numpy() - np.datetime64(0, "ms")) / np.timedelta64(1, "D"))
    if isinstance(value, pd.Timedelta):
        return float(value.to_numpy() / np.timedelta64(1, "D"))
    return float(value)


def _in_words(
    before: PageChoices, best: PageChoices, found: pd.DataFrame, *, compromise: bool
) -> str:
    subject, changes = best.subject, []
    old, new = subject.model.expected(np.array([before.row, best.row]))
    for k, _, title, writing, _ in (subject.predicted[k] for k in sorted(best.wishes)):
        was, now = (writing.with_unit(writing.rough(each[k])) for each in (old, new))
        changes.append(
            f"{title} stays at {now}" if was == now else f"{title} went from {was} to {now}"
        )
    said = f"These are {'a compromise between the goals' if compromise else 'the best settings'}: "
    said += "; ".join(changes) + "."
    if CHANCE in found:
        said += f" A new run keeps the limits with a chance of {found[CHANCE].iloc[0]:.0%}."
    signs = np.array([{"max": 1, "min": -1}.get(wish.aim, 0) for wish in best.wishes.values()])
    lost = (signs * (old - new)[list(best.wishes)] > 0).any()
    if lost and not compromise:
        said += (
            " Your settings promised more, but were less certain, or beyond a limit or the data."
        )
    elif not subject.of_classes and signs.any():
        said += " A curve may promise more where the model is less sure."
    return said
