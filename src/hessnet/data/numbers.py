"""Numbers as people write them. Each ends in Python's `float`, which rounds correctly."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from hessnet.data.text import tidy

MISSING_LABELS = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "\\n"})
MISSING_ONLY_AS_NUMBERS = {
    *("-", "--", "---", "–", "—", ".", "none", "nil", "missing", "nat", "-nan", "#na", "#nv"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
}
"""Among labels these could be meant: a treatment "none", a charge "-"."""
_MISSING_NUMBERS = MISSING_LABELS | MISSING_ONLY_AS_NUMBERS

_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_UNIT = re.compile(r"([-+(]?)([$€£¥₹]?) ?([-+(]?[\d.,' ]*\d\)?) ?((?:[^\W\d_]|[%‰°$€£¥])\S{0,9})?")

_LIMIT = re.compile(r"\s*([<>≤≥]=?)\s*(?=[-+−$€£¥₹]?[.,]?\d)")


def _pattern(decimal: str, other: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+|[dD][+-]\d+)?", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("dD", "ee", ",' "),
    ",": str.maketrans("dD,", "ee.", ".' "),
}


def is_missing(cell: str) -> bool:
    return tidy(cell).casefold() in _MISSING_NUMBERS


def is_missing_label(label: str) -> bool:
    return label.casefold() in MISSING_LABELS and label != "Na"  # sodium


def split_limit(cell: str) -> tuple[str, str]:
    """The sign of a limit such as <0.01 or ≥ 500, or "" if there is none; and the rest."""
    return (found[1], cell[found.end() :]) if (found := _LIMIT.match(cell)) else ("", cell)


def sides(cells: Iterable[str]) -> list[float]:
    """1 for a cell such as >500, −1 for one such as <0.1, and else 0."""
    signs = (split_limit(cell)[0] for cell in cells)
    return [(1.0 if sign[0] in ">≥" else -1.0) if sign else 0.0 for sign in signs]


def split_unit(cell: str) -> tuple[str, str]:
    """The number, with a plain sign and plain digits, and the unit or currency beside it."""
    text, unit = tidy(cell), ""
    if len(text) > 400:
        return "", ""
    if not text.isascii():
        text = "".join(
            unicodedata.normalize("NFKC", c) if "\uff00" < c < "\uff5f" else c for c in text
        ).translate(_SIGNS)
    if not any(p.fullmatch(text) for p in _NUMBER.values()) and (parts := _UNIT.fullmatch(text)):
        text, unit = parts[1] + parts[3], parts[2] + (parts[4] or "")
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + (text[:-1] if text.endswith("-") else text[1:-1])  # as accountants write
    return text, unit


def marks(text: str) -> str:
    """The decimal marks with which `text` is a number: ".", ",", both or none."""
    return "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text))


def is_number(cell: str) -> bool:
    if _NUMBER["."].fullmatch(cell):
        return True
    text, unit = split_unit(cell)
    return not unit and (bool(marks(text)) or text.lower().lstrip("+-") in ("inf", "infinity"))


def votes(cells: Iterable[str]) -> Counter[str]:
    """How many of the cells are numbers with only the one decimal mark, or only the other."""
    found = (marks(cell) or marks(split_unit(split_limit(cell)[1])[0]) for cell in cells)
    return Counter(mark for mark in found if len(mark) == 1)


def number(text: str, decimal: str, *, past: str = "", hundredths: bool = False) -> float:
    """NaN if `text` is no number with this decimal mark.

    `past` "<" or ">" moves it by half of its last digit: <0.01 is 0.005, and >3 is not 3.
    """
    if not _NUMBER[decimal].fullmatch(text):
        return math.nan
    value = float(text := text.translate(_PLAIN[decimal]))
    if not (hundredths or past in ("<", ">")) or not 1e-300 < abs(value or 1) < 1e300:
        return value
    exact = Decimal(text if value else text.lower().partition("e")[0])
    half_digit = Decimal(5).scaleb(int(exact.as_tuple().exponent) - 1)
    return float((exact + {"<": -half_digit, ">": half_digit}.get(past, 0)).scaleb(-2 * hundredths))
