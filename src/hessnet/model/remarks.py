"""What a fit has found out about its numeric targets and its inputs, in words."""

from collections.abc import Callable

import numpy as np

from hessnet.data.schema import Column, Schema
from hessnet.data.strays import Stray
from hessnet.model.model import Model
from hessnet.model.structure import SCORES, Structure
from hessnet.targets.families import Family
from hessnet.targets.numbers import Numbers

_SKEWED = 0.2  # one tail is then about half as long again as the other


def remarks(model: Model, quoted: Callable[[str], str] = repr) -> list[str]:
    """Each is a sentence without its full stop."""
    if not isinstance(target := model.target, Numbers):
        return []
    found, keys = [], model.schema.keys
    for k, name in enumerate(map(quoted, target.names)):
        skew = target.noises[k].skew
        skewed = f", with errors skewed {'up' if skew > 0 else 'down'}wards"
        found.append(f"{name} is taken as {_in_words(target.families[k])}")
        found[-1] += skewed * (abs(skew) > _SKEWED)
        if target.tails[k]:
            found.append(f"{name} has rare far values, which count in its predictions")
        for own in model.structures:
            columns = " and ".join(quoted(str(keys[d])) for d in own.columns)
            error = model.validation[SCORES[own.kind]][k]
            found.append(
                f"{name} has an RMSE of {error:.4g} {_where(own, columns)}; "
                "such rows get wider intervals"
            )
    return found


def stray_in_words(stray: Stray, name: str, schema: Schema) -> str:
    column = schema.inputs[stray.column]
    value, low, high = (as_written(each, column) for each in (stray.value, stray.low, stray.high))
    return f"{name} is {value} and the rest lie from {low} to {high}"


def as_written(value: float, column: Column) -> str:
    """A coded number in the form that its column has in the user's table."""
    if column.kind == "date" and abs(value) < 1e9:
        return str(np.datetime64(int(np.floor(value)), "D"))
    if column.kind == "time":
        return "{}:{:02}".format(*divmod(round(value * 24 * 60), 60))
    return f"{100 * value:.8g}%" if column.percent else f"{value:.8g} {column.unit}".strip()


def _in_words(family: Family) -> str:
    if family.name != "bounded":
        words = {"real": "any number", "positive": "an amount, 0 or more", "count": "a count"}
        return words[family.name]
    ends = {"from": family.low, "up to": family.high}
    return "a number " + " ".join(
        f"{word} {end:g}" for word, end in ends.items() if end is not None
    )


def _where(structure: Structure, columns: str) -> str:
    if structure.kind == "units":
        return f"on a new unit (the rows of one unit differ only in {columns})"
    return f"in a later period (by {columns or 'the order of the rows'})"
