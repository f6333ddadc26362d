"""What a fit has found out about its numeric targets, in words."""

from collections.abc import Callable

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
