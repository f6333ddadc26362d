"""From a grid to named columns and data rows. Whatever is left out is noted, by its line."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import cast

import numpy as np
import pandas as pd

from hessnet.data.kinds import WORD, kind_of
from hessnet.data.text import label_key, tidy
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.header import filled, find_top
from hessnet.formats.tables.options import MOST_COLUMNS, Grid, Options, Row, TableError, shown

_SAMPLE_CELLS, _SAMPLE_ROWS, _TOP_ROWS = 200_000, 5000, 400
_TOTALS = frozenset({"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"})
_SUMMARIES = _TOTALS | {"average", "avg", "mean", "median", "min", "max", "std", "stdev", "sd"}


class TableLayout:
    def __init__(self, name: str, grid: Grid, options: Options, expected: Collection[str]) -> None:
        self.name, self.grid, self.options = name, grid, options
        sample = self._sample()
        line = grid.header_line if options.header_line is None else options.header_line
        top = find_top(sample[: _TOP_ROWS + (line or 0)], line, expected, grid.delimiter)
        if line and not top.header:
            raise TableError(f"{name} has no header on line {line}: it is empty, or too far down")
        self.header_line, self._valued = top.header[-1][0] if top.header else None, top.valued
        self.skipped = {line: "titles or units" for line, _ in top.not_data}
        """Why each line that is not empty was left out. Complete once all rows have been read."""
        self._start = max([self.header_line or 0, *self.skipped]) + 1
        body = [cells for line, cells in sample if line >= self._start]
        self._repeats = [_keys(cells) for _, cells in [*top.not_data[-3:], *top.header]]
        self._settle_columns(top.names, body)
        self.header_lines = [line for line, _ in top.header]
        firsts = [label_key(c[self._places[0]]) for c in body if len(c) > self._places[0]]
        self._named_rows = len(set(firsts)) == len(firsts)

    def _sample(self) -> list[Row]:
        sample, size = [], 0
        for line, cells in islice((r for r in self._single_rows() if filled(r[1])), _SAMPLE_ROWS):
            if len(cells) > MOST_COLUMNS:
                raise TableError(f"{self.name}, line {line}: over {MOST_COLUMNS:,} columns")
            sample.append((line, cells))
            if (size := size + len(cells)) > _SAMPLE_CELLS and len(sample) >= 12:
                break
        if not sample:
            raise TableError(f"{self.name} is empty")
        return sample

    def _single_rows(self) -> Iterator[Row]:
        return cast(Iterator[Row], self._grid_rows(lambda block: False))

    def _grid_rows(self, is_plain: Callable[[CellBlock], bool]) -> Iterator[Row | CellBlock]:
        skip = self.options.skip_lines
        for item in self.grid.rows():
            if not isinstance(item, CellBlock):
                if not (skip and any(item[0] in lines for lines in skip)):
                    yield item
            elif is_plain(item) and all(
                r[-1] < item.lines[0] or r[0] > item.lines[-1] for r in skip
            ):
                yield item
            else:
                yield from (r for r in item.rows() if not any(r[0] in lines for lines in skip))

    def _settle_columns(self, header: list[str], body: list[list[str]]) -> None:
        rows = [cells for cells in body if filled(cells) > 1] or body
        length = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        uses = Counter(place for cells in rows for place, c in enumerate(cells) if c.strip())
        names = self._aligned(header, length, rows)
        named = [place for place, name in enumerate(names) if name]
        unnamed = set(uses)
        if self.grid.delimiter:  # there a stray delimiter pushes a row's last cell a place on
            unnamed = {p for p in uses if p < (len(names) or length)}
            if named and 2 * uses[named[-1] + 1] < len(rows):
                unnamed.discard(named[-1] + 1)
        self._places = sorted({*named, *unnamed})
        if not self._places:
            raise TableError(f"{self.name} is empty")
        given = [names[place] if place < len(names) else "" for place in self._places]
        self.columns = _distinct([name or str(n) for n, name in enumerate(given, 1)])
        self.unnamed = {c for c, name in zip(self.columns, given, strict=True) if not name}
        placed = zip(self.columns, self._places, strict=True)
        self.labelled = {column for column, place in placed if place in self.grid.labelled}

    def _aligned(self, names: list[str], length: int, rows: list[list[str]]) -> list[str]:
        if self.grid.delimiter == " " and len(names) == length - 1:
            counted = [cells[0] for cells in rows]
            if any(counted == list(map(str, range(n, n + len(rows)))) for n in (0, 1)):
                return ["", *names]  # R and pandas write no name above their row numbers
        return names

    def rows(self) -> Iterator[Row | CellBlock]:
        """Each with a cell for every column."""
        places, first = self._places, self._places[0]
        width = places[-1] + 1
        special = _SUMMARIES | {"", *(keys[0] for keys in self._repeats if keys)}
        held: list[Row] = []  # rows such as "Total", which are data only if more data follows
        seen: set[str] = set()
        count = 0
        for item in self._grid_rows(partial(self._is_plain, special - {""})):
            if isinstance(item, CellBlock):
                seen.update(row[0].strip().casefold() for _, row in held)
                yield from held
                yield item
                held, count = [], count + len(item.lines)
                continue
            line, cells = item
            if line < self._start:
                continue
            key = _key(cells[first]) if len(cells) > first else ""
            plain = len(cells) == width == len(places) and cells[-1].strip() and key[:1] != "#"
            if not plain or key in special:
                if not filled(cells) or self._left_out(line, cells):
                    continue
                cells = self._fitted(line, cells)
                if key in _SUMMARIES and key not in seen and self._may_sum_up(key, count):
                    held.append((line, cells))
                    continue
                seen.add(key if key in _SUMMARIES else "")
            if held:
                seen.update(row[0].strip().casefold() for _, row in held)
                yield from held
                held = []
            count += 1
            yield line, cells
        self.skipped |= {line: "totals" for line, _ in held}

    def _is_plain(self, special: frozenset[str], block: CellBlock) -> bool:
        """Whether each of its rows would pass as it is."""
        if block.lines[0] < self._start or self._places != list(range(block.width)):
            return False
        if 0 in block.numbers:
            if np.isin(block.numbers[0], pd.to_numeric(list(special), errors="coerce")).any():
                return False
        elif any(k in special or k[:1] == "#" for k in map(_key, set(block.column(0)))):
            return False
        if block.numbers and not np.isnan(np.array([*block.numbers.values()])).all(0).any():
            return True
        ends = {*block.column(0), *block.column(block.width - 1)}
        return all(filled([cell]) for cell in ends)

    def _may_sum_up(self, key: str, count: int) -> bool:
        if self._places[0] in self._valued:
            return True
        return count >= 5 and (key in _TOTALS or self._named_rows)

    def _left_out(self, line: int, cells: list[str]) -> bool:
        place, text = next((p, tidy(c)) for p, c in enumerate(cells) if filled([c]))
        if len(self._places) > 1 and kind_of(text) == WORD:
            full = len(cells) > self._places[-1] or not self.grid.delimiter
            misplaced = not full or (place in self._valued and len(self._places) > 2)
            comment = text.startswith(("# ", "```")) or text == "#"
            if (filled(cells) == 1 and misplaced) or (comment and place in self._valued):
                self.skipped[line] = "titles or comments"
        if filled(cells) >= min(2, len(self._places)) and _keys(cells) in self._repeats:
            self.skipped[line] = "the header again"
        return line in self.skipped

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        lacking = self._places[-1] + 1 - len(cells)
        kept = [cells[place] if place < len(cells) else "" for place in self._places]
        short = lacking > 0 and self.grid.delimiter
        if short or filled(kept) < filled(cells):
            found = len(cells) if short else len(self._places) + filled(cells) - filled(kept)
            above = f"the header (line {self.header_line})" if self.header_line else "the table"
            raise TableError(
                f"{self.name}, line {line}: the row from {shown(cells[0])} has "
                f"{found} cell{'s' * (found > 1)}, but {above} has {len(self._places)}. "
                f"Correct the file or give --skip-lines {line}; "
                "if every row is so, see --delimiter and --header-line"
            )
        return kept


def _key(cell: str) -> str:
    return cell.strip().casefold().rstrip(":")


def _keys(cells: list[str]) -> list[str]:
    return [key for cell in cells if (key := tidy(cell).casefold())]


def _distinct(names: list[str]) -> list[str]:
    """Two columns x become "x (1)" and "x (2)", so that neither is taken for the other."""
    counts, taken, last = Counter(names), set(names), Counter[str]()

    def numbered(name: str) -> str:
        while True:
            last[name] += 1
            if (new := f"{name} ({last[name]})") not in taken:
                return new

    return [name if counts[name] == 1 else numbered(name) for name in names]
