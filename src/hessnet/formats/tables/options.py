"""What a user may say about a table, and what the reader says back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from hessnet.formats.tables.blocks import CellBlock

BLOCK_CELLS = 250_000
MOST_COLUMNS = 100_000
MOST_LINE = 1 << 24  # characters
ALWAYS_UNPACKED = 1 << 26  # bytes; beyond this, at most MOST_RATIO times the packed size
MOST_RATIO = 200

type Row = tuple[int, list[str]]
"""A line's number, counted from 1, and its cells as typed."""


class TableError(ValueError):
    """Something in a user's table that they have to correct."""


@dataclass(frozen=True)
class Options:
    """Each is found from the file where it is None."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    """One character. A space stands for any run of spaces and tabs."""
    decimal: str | None = None
    date_order: str | None = None
    """ "dmy", "mdy" or "ymd"."""
    header_line: int | None = None
    """0 if there is no header."""
    skip_lines: Sequence[range] = ()

    def for_another_file(self) -> Options:
        """Without those that point to a place in the file."""
        return replace(self, sheet=None, header_line=None, skip_lines=())


@dataclass(frozen=True)
class Grid:
    """Rows of cells, before any of them is known to be the header."""

    rows: Callable[[], Iterator[Row | CellBlock]]
    """Past the first `BLOCK_CELLS`, rows may come in bulk."""
    delimiter: str | None = None
    """None for a workbook or Parquet, whose numbers always have a decimal point."""
    header_line: int | None = None
    notes: list[str] = field(default_factory=list)
    labelled: frozenset[int] = frozenset()
    """The places of the columns that the file itself declares to be categories."""


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell.strip()[:40] + "..." * (len(cell.strip()) > 40))


def listed(names: Sequence[object], most: int = 30) -> str:
    """With control characters replaced, since a terminal would obey them."""
    text = ", ".join(str(name)[:120] for name in names[:most])
    text = "".join(c if c.isprintable() else "?" for c in text)
    return text + (f" and {len(names) - most:,} more" if len(names) > most else "")
