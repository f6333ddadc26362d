"""Names and numbers as a reader sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hessnet.data.text import as_text, tidy
from hessnet.model.model import Model


def label(name: Any, most: int = 120) -> str:
    """On one line. A long one loses its middle, since names often differ only at one end."""
    text = "".join(c if c.isprintable() else "\ufffd" for c in tidy(as_text([name])[0]))
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def input_names(model: Model) -> list[str]:
    return model.schema.names or [f"x{d + 1}" for d in range(len(model.relevance))]


def input_title(model: Model, d: int) -> str:
    """With the unit of its axis."""
    column = model.schema.inputs[d]
    unit = "hours" if column.kind == "time" else "1 is 100%" if column.percent else column.unit
    return _with_unit(input_names(model)[d], unit)


def target_title(model: Model, k: int) -> str:
    columns = model.schema.targets
    return _with_unit(model.target.names[k], columns[k].unit if columns else "")


def _with_unit(name: str, unit: str) -> str:
    return label(name) + f" ({label(unit, 12)})" * bool(unit)


def number(value: float, digits: int = 3) -> str:
    if 10**digits <= abs(value) + 0.5 < 1e9:
        return f"{value:,.0f}".replace("-", "−")
    return f"{value:.{digits}g}".replace("-", "−")


def percent(share: float) -> str:
    """Only all is 100%, and only none 0%."""
    if share in (0, 1):
        return f"{share:.0%}"
    if 0.0005 <= share < 0.9995:
        return f"{share:.1%}"
    return "under 0.1%" if share < 0.5 else "over 99.9%"


def odds(chance: float) -> str:
    if chance < 1e-9:
        return "under 1 in a billion"
    return percent(chance) if chance > 0.1 else f"1 in {float(f'{1 / chance:.2g}'):,.0f}"


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * int(count != 1)


def joined(items: Sequence[str], most: int = 3) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def digits_to_tell(value: float, other: float) -> int:
    """Enough to write `other` without an exponent, and to show how it differs from `value`."""
    size = abs(other) / min(abs(value - other) or 1, 100)
    return int(np.clip(np.log10(max(size, 1)) + 3, 4, 10))
