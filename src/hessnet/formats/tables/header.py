"""Where a grid's data begin; and of the rows above, which name the columns."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from statistics import median_high

from hessnet.data import numbers
from hessnet.data.kinds import EMPTY, LIMIT, WORD, kind_of
from hessnet.data.text import label_key, tidy
from hessnet.formats.tables.options import Row

_JUDGED_COLUMNS = 200
_RULE = re.compile(r"[-–—=_+:\s]*")
_WIDTH = re.compile(r" *\d{1,3}[sdn] *")  # of a field, as the US Geological Survey gives them
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W+|°.*|deg ?\w?|\w{1,5}[/·^]\S{1,8}|[kMGmµμnc]?(m|g|s|Pa|N|J|W|V|A|Hz|[lL]|mol)"
    r"[23²³]?|bar|psi|rpm|pp[mb]|min|sec|h|days?|years?|K|C|F|in|ft|lbs?|dB|Nm|kWh|USD|EUR"
)


@dataclass(frozen=True)
class Top:
    """The top of a table."""

    header: list[Row]
    """Its rows: none, one, or several whose cells make up each name together."""
    names: list[str]
    not_data: list[Row]
    """Titles above the header, and units below it."""
    valued: frozenset[int]
    """The places of columns that hold numbers or dates."""


class _Data:
    """What the rows of the data are like, to compare others with."""

    def __init__(self, rows: list[Row], delimiter: str | None) -> None:
        self._delimiter = delimiter
        block = _block([cells for _, cells in rows], ragged=delimiter is None)
        block = block[:: 1 + len(block) // 20]
        self.usual, self.width = median_high(map(filled, block)), max(map(len, block))
        self.valued = set()
        for place in _judged(self.width):
            values, words = _counts([cells[place] for cells in block if place < len(cells)])
            if values and values >= words:
                self.valued.add(place)
        # Notes above the table may hold numbers, and its own rows may have comments among them.
        scores = [1 if self.is_data(cells) else -1 for _, cells in rows]
        from_here = list(accumulate(reversed(scores)))[::-1]
        self.start = from_here.index(max(from_here))
        """The place from which rows of data outnumber the others by most."""

    def counts(self, cells: list[str]) -> tuple[int, int]:
        """Of values and of words, in the columns that should hold values."""
        return _counts([cells[place] for place in self.valued if place < len(cells)])

    def is_wide(self, cells: list[str]) -> bool:
        if self._delimiter == " " and cells[0] in ("#", "%"):
            return self.fits(self.names(cells))
        return 2 * filled(cells) > self.usual or (self.usual == 2 and not cells[0].strip())

    def fits(self, cells: list[str]) -> bool:
        """Where spaces divide cells, a title has as many of them as it has words."""
        if self._delimiter == " ":
            return len(cells) == self.width
        return not self._delimiter or len(cells) >= self.usual

    def is_data(self, cells: list[str]) -> bool:
        values, words = self.counts(cells)
        full = filled(cells) >= min(self.usual, 0.75 * self.usual + 1)
        return values > words and full and (self._delimiter != " " or self.fits(cells))

    def names(self, cells: list[str]) -> list[str]:
        """A header without the mark of a comment, or a label such as "Data:", before it."""
        names, extra = list(map(tidy, cells)), len(cells) - self.width
        if self._delimiter and extra > 0 and re.fullmatch(r".*:|[#%!;/*]+", names[extra - 1]):
            return names[extra:]
        return [re.sub(r"^# (?!of )", "", names[0]), *names[1:]]


def find_top(
    rows: list[Row], header_line: int | None, expected: Collection[str], delimiter: str | None
) -> Top:
    """`rows` has no empty ones. A header that holds the `expected` names is preferred."""
    rows, widths = _without_widths(rows) if len(rows) > 2 else (rows, [])
    data = _Data(rows, delimiter)
    expected = {label_key(name) for name in expected if not numbers.is_number(name)}
    if header_line is None:
        place = _header_place(rows, data, expected)
        places = [] if place is None else _with_neighbour(place, rows, data, expected)
    else:
        places = [p for p, (line, _) in enumerate(rows) if line == header_line]
    header = [rows[place] for place in places]
    not_data = rows[: places[0] if places else 0]
    for line, cells in rows[places[-1] + 1 if places else 0 :][:-1]:
        values, words = data.counts(cells)
        if header:
            varied = len({tidy(cell) for cell in cells} - {""}) > 1
            other = words > 0 == values and (_is_units(cells) or (words > 1 and varied))
        else:
            other = words > 0 and (values == 0 or not data.is_wide(cells))
            other = other or (len(cells) == 1 < data.usual and not values)
        if not (other or _is_ruler(cells)):
            break
        not_data.append((line, cells))
    last = max([0, *(line for line, _ in header + not_data)])
    not_data += [row for row in widths if row[0] <= last + 1]
    names = _joined([data.names(cells) for _, cells in header]) if header else []
    return Top(header, names, not_data, frozenset(data.valued))


def _block(rows: list[list[str]], *, ragged: bool) -> list[list[str]]:
    """The last large run of rows that hold values and are alike; else the later half."""
    runs: list[list[list[str]]] = []
    before: list[tuple[int, int]] = []
    places = _judged(max(map(len, rows)), 12)
    for cells in rows:
        counts = [_counts(cells[place : place + 1]) for place in places]
        if not any(values for values, _ in counts):
            before = []
            continue
        clashes = sum(a[0] * b[1] + a[1] * b[0] for a, b in zip(counts, before, strict=False))
        if not before or 4 * clashes > len(cells) or not (ragged or len(cells) == len(runs[-1][0])):
            runs.append([])
        runs[-1].append(cells)
        before = counts
    sized = [(sum(map(filled, run)), run) for run in runs if len(run) >= 3]
    large = [run for size, run in sized if 3 * size >= max(size for size, _ in sized)]
    return large[-1] if large else rows[len(rows) // 2 :]


def _judged(width: int, most: int = _JUDGED_COLUMNS) -> set[int]:
    return {*range(0, width, 1 + width // most), *range(width)[:3], *range(width)[-3:]}


def _counts(cells: list[str]) -> tuple[int, int]:
    """Of values and of words. A limit is neither: <2 mm may be a value or name a column."""
    kinds = Counter(map(kind_of, cells))
    return kinds.total() - kinds[WORD] - kinds[EMPTY] - kinds[LIMIT], kinds[WORD]


def _matches(names: list[str], expected: set[str]) -> int:
    return len({label_key(name.lstrip("#% ")) for name in names} & expected)


def _header_place(rows: list[Row], data: _Data, expected: set[str]) -> int | None:
    if not data.valued:
        return _header_of_words(rows, data, expected)
    start = data.start
    while _is_ruler(rows[start][1]) and start + 1 < len(rows):
        start += 1

    def merit(place: int) -> tuple[int, ...]:
        names = data.names(cells := rows[place][1])
        different = min(len(set(map(label_key, names)) - {""}), data.width)
        only_words = not data.counts(names)[0]
        return (
            data.fits(names),
            _matches(names, expected),
            only_words,
            not _is_units(cells),
            different,
            not cells[0].startswith("# "),
        )

    def could_name(place: int) -> bool:
        names = data.names(cells := rows[place][1])
        # Right above the data, a header may leave most columns without a name.
        touches = rows[place][0] + 1 == rows[start][0] and filled(cells) > 1 and data.fits(names)
        worded = _is_worded(*data.counts(names)) and (data.is_wide(cells) or touches)
        return not _is_ruler(cells) and (worded or _matches(names, expected) > 0)

    above = [place for place in range(start) if could_name(place)]
    best = max(reversed(above), key=merit, default=None)
    if best is not None and (merit(best)[1] or (merit(best)[0] and not merit(start)[1])):
        return next(place for place in above if rows[place][1] == rows[best][1])
    # A row of data that holds an expected name holds it as a label, as the rows below it do.
    named = merit(start)[1] and not any(_matches(row, expected) for _, row in rows[start + 1 :])
    if named or _numbers_as_names(rows[start][1], rows[start + 1 :], data):
        return start
    return best


def _header_of_words(rows: list[Row], data: _Data, expected: set[str]) -> int | None:
    """Where all is text, a header is told by names that do not come again in their own columns."""
    wide = [place for place, (_, cells) in enumerate(rows) if data.is_wide(cells)]
    best = max(
        wide, key=lambda p: (data.fits(rows[p][1]), _matches(rows[p][1], expected)), default=0
    )
    if _matches(rows[best][1], expected):
        return best
    return next((p for p in wide[:1] if not _recurs(rows[p][1], rows[p + 1 :])), None)


def _with_neighbour(place: int, rows: list[Row], data: _Data, expected: set[str]) -> list[int]:
    """The rows of the header. Two that touch are one header, if the lower is not enough alone."""
    for upper in (place, place - 1):
        if upper < 0 or upper + 2 >= len(rows) or rows[upper][0] + 1 != rows[upper + 1][0]:
            continue
        pair = [data.names(cells) for _, cells in rows[upper : upper + 2]]
        own = _matches(data.names(rows[place][1]), expected)
        if _are_one_header(pair[0], pair[1], data) and _matches(_joined(pair), expected) >= own:
            return [upper, upper + 1]
    return [place]


def _are_one_header(upper: list[str], lower: list[str], data: _Data) -> bool:
    if _is_units(lower) or _is_ruler(lower) or data.is_data(lower) or upper == lower:
        return False
    if not (data.fits(upper) and data.fits(lower)) or min(filled(upper), filled(lower)) < 2:
        return False
    values, words = data.counts(lower)
    if values or not words or _is_ruler(upper):
        return False
    own = [name for name in lower if name]
    # A cell merged down over both rows leaves the lower blank, or stands in both.
    spanned = any(
        above and below in ("", above) for above, below in zip_longest(upper, lower, fillvalue="")
    )
    joined = [name for name in _joined([upper, lower]) if name]
    headings = "" in upper[1:] or len(upper) < len(lower) or len(set(upper)) < len(upper)
    return headings and (spanned or len(set(own)) < len(own)) and len(set(joined)) == len(joined)


def _joined(header: list[list[str]]) -> list[str]:
    """A heading of the upper row also stands over the blank cells to its right."""
    if len(header) == 1:
        return header[0]
    names, heading = [], ""
    for above, below in zip_longest(*header, fillvalue=""):
        heading = "" if below in ("", above) else above or heading
        names.append(f"{heading} {below or above}".strip())
    return names


def _is_ruler(cells: list[str]) -> bool:
    return all(map(_RULE.fullmatch, cells))


def _without_widths(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows but one such as 5s 10d 8n, and that one. With more like it, they are data."""
    found = [row for row in rows if len(row[1]) > 1 and all(map(_WIDTH.fullmatch, row[1]))]
    return ([row for row in rows if row not in found], found) if len(found) == 1 else (rows, [])


def _is_worded(values: int, words: int) -> bool:
    return words > values or (words == values > 0)


def _recurs(cells: list[str], later: list[Row]) -> bool:
    again = {
        p for _, row in later if row != cells for p, c in enumerate(row) if [c] == cells[p : p + 1]
    }
    return 2 * len(again) > len(cells)


def _numbers_as_names(cells: list[str], later: list[Row], data: _Data) -> bool:
    """Wavelengths in order beside a name, or the 0, 1, 2 that pandas writes."""
    texts = [tidy(cell) for cell in cells if numbers.is_number(cell)]
    values = [numbers.number(text.replace(",", "."), ".") for text in texts]
    if len(values) < 3 or values not in (sorted(set(values)), sorted(set(values), reverse=True)):
        return False
    if texts == list(map(str, range(len(texts)))):
        return any("." in cell for _, row in later for cell in row)
    text_columns = any(kind_of(cell) == WORD for _, row in later[:1] for cell in row)
    if data.counts(cells)[1] or (len(values) >= 10 and text_columns):
        below = [numbers.number(c.replace(",", "."), ".") for _, row in later[:1] for c in row]
        return not any(min(values) <= value <= max(values) for value in below[1:-1])
    return False


def _is_units(cells: list[str]) -> bool:
    texts = [text for cell in cells if (text := tidy(cell))]
    return 2 * sum(bool(_UNIT.fullmatch(text[:50])) for text in texts) > len(texts)


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip(" \t\r\n\0\x1a\xa0"))
