"""Rows as CSV, in which no text can run as a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from hessnet.formats.tables.numbers import marks

_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠].", re.DOTALL)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Floats are written with the fewest digits that read back the same."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="replace")


def inert(cell: str) -> str:
    """With an apostrophe in front if it starts as a formula does. Numbers stay as they are."""
    return (
        "'" + cell if _FORMULA.match(cell) and not marks(cell.strip().removesuffix("%")) else cell
    )
