"""When two spellings are the same text."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\ufeff"))
_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,20}([.,]\d{0,20})?|\.\d{1,20})(e[+-]\d{1,3})?")


def tidy(text: str) -> str:
    """Without padding, invisible marks, or accents kept apart from their letters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def label_key(text: str) -> str:
    """The same for labels that differ only in padding, in case, or as 1 does from 1.0."""
    key = tidy(text).casefold()
    if _PLAIN_NUMBER.fullmatch(key):
        return str(Decimal(key.replace(",", ".")).normalize() + 0)
    return key


def as_text(values: Any) -> list[str]:
    """Each value as a file would hold it, so that 1, 1.0 and "1" are the same."""
    return [
        str(int(value)) if isinstance(value, float | np.floating) and value % 1 == 0 else str(value)
        for value in values
    ]
