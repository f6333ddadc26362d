"""What a model remembers of how its columns were written, so that new rows are read alike."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

KINDS = ("number", "boolean", "date", "time", "category")

_INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\ufeff"))
_PLAIN_NUMBER = re.compile(r"[+-]?(\d{1,20}([.,]\d{0,20})?|\.\d{1,20})(e[+-]\d{1,3})?")


@dataclass(frozen=True)
class Column:
    """Dates count in days since 1970, and times in days."""

    kind: str
    missing: tuple[str, ...] = ()
    """The user's own codes for a missing value."""
    unit: str = ""
    """What stood beside each number."""
    decimal: str | None = None
    """With `date_order`, what the training file used. It settles a new file that is ambiguous."""
    date_order: str | None = None


@dataclass(frozen=True)
class Reading:
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...] = ()
    """Empty unless the model was fitted to a file, as is `file_columns`."""
    file_columns: tuple[str, ...] = ()
    """All of that file's columns, which give the places in a file without a header."""
    group: str | None = None
    """The column whose rows were held out together, so that a refit does the same."""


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
