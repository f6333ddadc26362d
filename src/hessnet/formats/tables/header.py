"""Which of a grid's first rows names the columns, and which are titles or units."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import median_high

from hessnet.data import numbers
from hessnet.data.kinds import EMPTY, WORD, kind_of
from hessnet.data.text import label_key, tidy
from hessnet.formats.tables.options import Row

_JUDGED_COLUMNS = 200
_RULE = re.compile(r" *(:?[-=]{3,}:? *)?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W+|°.*|deg ?\w?|\w{1,5}[/·^]\S{1,8}|[kMGmµμnc]?(m|g|s|Pa|N|J|W|V|A|Hz|[lL]|mol)"
    r"[23²³]?|bar|psi|rpm|pp[mb]|min|sec|h|days?|years?|K|C|F|in|ft|lbs?|dB|Nm|kWh|USD|EUR"
)


@dataclass(frozen=True)
class Top:
    """The top of a table."""

    header: Row | None
    not_data: list[Row]
    """Titles above the header, and units below it."""
    valued: frozenset[int]
    """The places of columns that hold numbers or dates."""


class _Judge:
    """Compares a row with the later half of the sample, which is taken to be data."""

    def __init__(self, rows: list[Row], spaced: bool) -> None:
        later = [cells for _, cells in rows[len(rows) // 2 :]]
        later = later[:: 1 + len(later) // 20]
        self.usual = median_high(map(filled, later))
        self.width = width = max(map(len, later))
        self._spaced = spaced
        places = {*range(0, width, 1 + width // _JUDGED_COLUMNS), *range(width)[-3:]}
        self.valued = set()
        for place in places:
            kinds = Counter(kind_of(cells[place]) for cells in later if place < len(cells))
            if (values := kinds.total() - kinds[WORD] - kinds[EMPTY]) and values >= kinds[WORD]:
                self.valued.add(place)

    def counts(self, cells: list[str]) -> tuple[int, int]:
        """Of values and of words, in the columns that should hold values."""
        kinds = Counter(kind_of(cells[place]) for place in self.valued if place < len(cells))
        return kinds.total() - kinds[WORD] - kinds[EMPTY], kinds[WORD]

    def is_wide(self, cells: list[str]) -> bool:
        if self._spaced and cells[0] in ("#", "%"):
            return self.fits(cells)
        return 2 * filled(cells) > self.usual or (self.usual == 2 and not cells[0].strip())

    def fits(self, cells: list[str]) -> bool:
        """Where spaces divide cells, a title has as many of them as it has words."""
        return not self._spaced or self.width in (len(cells), len(cells) - (cells[0] in "#%"))

    def is_data(self, cells: list[str]) -> bool:
        values, words = self.counts(cells)
        return values > words and filled(cells) >= min(self.usual, 0.75 * self.usual + 1)


def find_top(
    rows: list[Row], header_line: int | None, expected: Collection[str], *, spaced: bool
) -> Top:
    """`rows` has no empty ones. A row that holds the `expected` names is preferred."""
    judge = _Judge(rows, spaced)
    if header_line is None:
        place = _header_place(rows, judge, {label_key(name) for name in expected})
    else:
        place = next((p for p, (line, _) in enumerate(rows) if line == header_line), None)
    not_data = rows[: place or 0]
    for row in rows[0 if place is None else place + 1 :][:-1]:
        values, words = judge.counts(row[1])
        if place is None:
            other = words > 0 and (values == 0 or not judge.is_wide(row[1]))
            other = other or (len(row[1]) == 1 < judge.usual and not values)
        else:
            varied = len({tidy(cell) for cell in row[1]} - {""}) > 1
            other = words > 0 == values and (_is_units(row[1]) or (words > 1 and varied))
        if not (other or all(_RULE.fullmatch(cell) for cell in row[1])):
            break
        not_data.append(row)
    return Top(None if place is None else rows[place], not_data, frozenset(judge.valued))


def _header_place(rows: list[Row], judge: _Judge, expected: set[str]) -> int | None:
    data = next((p for p, (_, cells) in enumerate(rows) if judge.is_data(cells)), len(rows) - 1)
    wide = [p for p in range(data + 1) if judge.is_wide(rows[p][1])]
    expected = {name for name in expected if not numbers.is_number(name)}

    def merit(place: int) -> tuple[int, bool, bool, int]:
        cells = rows[place][1]
        keys = {label_key(cell.lstrip("#% ")) for cell in cells} - {""}
        return len(keys & expected), not _is_units(cells), judge.fits(cells), len(keys)

    if named := [p for p in range(data + 1) if merit(p)[0]]:
        return max(named, key=merit)
    if not judge.valued:  # all text: names do not come again in their own columns
        return next((p for p in wide[:1] if not _recurs(rows[p][1], rows[p + 1 :])), None)
    if worded := [p for p in wide if _is_worded(*judge.counts(rows[p][1]))]:
        return max(reversed(worded), key=merit)
    return data if _numbers_as_names(rows[data][1], rows[data + 1 :], judge) else None


def _is_worded(values: int, words: int) -> bool:
    return words > values or (words == values > 0)


def _recurs(cells: list[str], later: list[Row]) -> bool:
    again = {
        p for _, row in later if row != cells for p, c in enumerate(row) if [c] == cells[p : p + 1]
    }
    return 2 * len(again) > len(cells)


def _numbers_as_names(cells: list[str], later: list[Row], judge: _Judge) -> bool:
    """Wavelengths in order beside a name, or the 0, 1, 2 that pandas writes."""
    texts = [tidy(cell) for cell in cells if numbers.is_number(cell)]
    values = [numbers.number(text.replace(",", "."), ".") for text in texts]
    if len(values) < 3 or values not in (sorted(set(values)), sorted(set(values), reverse=True)):
        return False
    if texts == list(map(str, range(len(texts)))):
        return any("." in cell for _, row in later for cell in row)
    text_columns = any(kind_of(cell) == WORD for _, row in later[:1] for cell in row)
    if judge.counts(cells)[1] or (len(values) >= 10 and text_columns):
        below = [numbers.number(c.replace(",", "."), ".") for _, row in later[:1] for c in row]
        return not any(min(values) <= value <= max(values) for value in below[1:-1])
    return False


def _is_units(cells: list[str]) -> bool:
    texts = [text for cell in cells if (text := tidy(cell))]
    return 2 * sum(bool(_UNIT.fullmatch(text[:50])) for text in texts) > len(texts)


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip(" \t\r\n\0\x1a\xa0"))
