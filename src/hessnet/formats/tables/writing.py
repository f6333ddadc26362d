"""Rows as CSV, in which no text can run as a spreadsheet's formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from hessnet.data.numbers import marks

_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@＝＋－＠].", re.DOTALL)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Floats are written with the fewest digits that read back the same."""
    lines: list[str] = []
    # The writer quotes a cell for a CR only if its own lines end in one, so that is cut off later.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join(f"{line[:-2]}\n" for line in lines).encode(errors="replace")


def inert(cell: str) -> str:
    """With an apostrophe in front if it starts as a formula does. Numbers stay as they are."""
    return (
        "'" + cell if _FORMULA.match(cell) and not marks(cell.strip().removesuffix("%")) else cell
    )
