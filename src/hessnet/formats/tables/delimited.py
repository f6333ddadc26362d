"""Text as rows of cells."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

from bytesense import detect_stream

from hessnet.data.kinds import EMPTY, WORD, kind_of
from hessnet.formats.tables.arff import arff_grid, is_arff
from hessnet.formats.tables.blocks import CellBlock, QuickLines
from hessnet.formats.tables.options import BLOCK_CELLS, MOST_LINE, Grid, Options, Row, TableError
from hessnet.formats.tables.sources import Source

_ONE_COLUMN = "\x1f"
# What the wrong delimiter leaves inside a cell. "size, mm", "a;b" and "lot 7" do not match.
_UNCUT = re.compile(r'[\t"]|,(?! )|(?<![^\W\d])[;|]|[;|](?![^\W\d])|[\d ] (?= *-?\d)')


def text_grid(source: Source, options: Options, expected: Collection[str]) -> Grid:
    # This reads to the end, which also tries out a gzip. A few accents among thousands of digits
    # do not tell code pages apart, hence the hint; and 1e+100 would pass for UTF-7.
    found = detect_stream(source.chunks(), encoding_hint="cp1252", cp_exclusion=["utf_7"])
    encoding = options.encoding or found.encoding
    if encoding is None:
        raise TableError(
            f"{source.name} is not text, an Excel workbook or Parquet; "
            "if it is text, give its --encoding"
        )
    lines = partial(_lines, source, encoding, options)
    with closing(lines()) as first:
        head = [line.rstrip("\r\n")[:10_000] for line in islice(filter(str.strip, first), 150)]
    guessed = not options.encoding and not encoding.startswith(("utf", "ascii"))
    notes = [f"read as {encoding}; if letters look wrong, give --encoding"] * guessed
    with closing(lines()) as first:
        if is_arff(first):
            return arff_grid(source.name, lines, notes)
    delimiter = options.delimiter or _delimiter(source.name, head, expected)
    padded = delimiter == " " or any(re.search('(^|[,;\t|]) +"', line) for line in head)
    return Grid(lambda: _rows(source.name, lines(), delimiter, padded), delimiter, notes=notes)


def _lines(source: Source, encoding: str, options: Options) -> Generator[str]:
    number = 0
    with source.open() as file, io.TextIOWrapper(file, encoding, newline="") as text:
        try:
            for number, line in enumerate(iter(partial(text.readline, MOST_LINE), ""), 1):
                if len(line) == MOST_LINE:
                    raise TableError(
                        f"{source.name}, line {number}: longer than {MOST_LINE:,} characters"
                    )
                skipped = options.skip_lines and any(number in r for r in options.skip_lines)
                yield "\n" if skipped else line.removeprefix("\ufeff")
        except UnicodeError:
            raise TableError(
                f"{source.name} cannot be read as {encoding}, at or after line {number + 1}; "
                "if it is text, give its --encoding"
            ) from None


def _delimiter(name: str, head: list[str], expected: Collection[str]) -> str:
    if declared := head and re.match(r'"?sep=([,;\t|])', head[0]):
        return declared[1]
    first, *later = [line.strip('" ').casefold() for line in head] or [""]
    if first in map(str.casefold, expected) and not any(first in line for line in later):
        return _ONE_COLUMN  # its name and its cells may hold spaces and commas
    head = [line for line in head if not line.startswith(("# ", "% "))]
    merits = {mark: _merit(head, mark) for mark in "\t;|, "}
    best, *rivals = [mark for mark in merits if merits[mark] >= 0.9 * max(merits.values())]
    if rivals and best != "\t":  # nobody types a tab inside a cell
        raise TableError(
            f"{name} has lines such as {head[-1][:40]!r}, which can be cut in two ways; "
            f"give --delimiter {best!r} or --delimiter {rivals[0]!r}".replace("' '", "space")
        )
    return best


def _merit(head: list[str], delimiter: str) -> float:
    """How many lines it cuts cleanly into rows of one width; thrice if a header has that width."""
    rows, headers = defaultdict[int, float](float), defaultdict[int, float](float)
    for line in head:
        text = line.replace("\t", " ").strip() if delimiter == " " else line
        row = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip()[:200] for cell in row[:30]]
        # kind_of would pass "1," as a number, and "1 kg|2" as a number with a unit.
        words = [c for c in cells if re.search('[;|\t"]|,$', c) or kind_of(c) in (WORD, EMPTY)]
        clean = 1 / (1 + 2 * sum(len(_UNCUT.findall(word)) for word in words))
        width = min(len(row), 300)  # a line with more may have been cut short
        if len(words) < len(cells):
            rows[width] += clean if width > 1 else 0.5  # a line such as 1,5 is rather two cells
        elif width > 1:  # only words: a header, but perhaps a title
            rows[width] += 0.1 * clean
            headers[width] = max(headers[width], clean)
    merit = max((count * (1 + 2 * headers[width]) for width, count in rows.items()), default=0)
    # Spaces cut at tabs too, so a title that happens to fit must not be enough for them to win.
    return merit / 3 if delimiter == " " and "\t" in "".join(head) else merit


def _rows(
    name: str, lines: Iterator[str], delimiter: str, padded: bool
) -> Iterator[Row | CellBlock]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    line, width, cells_read, quick = 1, 0, 0, None
    try:
        while batch := list(islice(lines, 1 + BLOCK_CELLS // width if quick else 1)):
            text = "".join(batch)
            if (
                quick
                and _suits_quick(batch, text, delimiter, padded)
                and (block := quick.block(line, batch, text))
            ):
                yield block
                line += len(batch)
                continue
            # The last row may go on beyond the batch.
            first, wanted = line, len(batch) if quick else math.inf
            reader = csv.reader(chain(batch, lines), delimiter=delimiter, skipinitialspace=padded)
            for cells in reader:
                if first + reader.line_num == line + 1:
                    width = len(cells) or width
                elif _swallows_rows(cells, delimiter, width or len(cells)):
                    raise csv.Error("a quotation mark is not closed, and takes in the next rows")
                yield line, cells
                line, cells_read = first + reader.line_num, cells_read + len(cells)
                if reader.line_num >= wanted or (not quick and cells_read > BLOCK_CELLS and width):
                    quick = (
                        quick if quick and quick.width == width else QuickLines(delimiter, width)
                    )
                    break
    except csv.Error as error:
        cause = re.sub(
            r"field larger than field limit \((\d+)\)",
            r"a cell has over \1 characters, or a quotation mark is not closed",
            str(error),
        )
        raise TableError(f"{name}, line {line}: {cause}") from None


def _suits_quick(lines: list[str], text: str, delimiter: str, padded: bool) -> bool:
    """Whether NumPy's reader would cut these lines as the csv module does."""
    plain = text.isascii() and not any(mark in text for mark in '"\v\f\x1c\x1d\x1e\x1f')
    short = max(map(len, lines)) < csv.field_size_limit()
    return (
        short
        and bool(lines[0].strip())
        and "\0" not in text
        and (not padded or (plain and delimiter == " "))
    )


def _swallows_rows(cells: list[str], delimiter: str, width: int) -> bool:
    """Whether the lines inside a quoted cell look like rows of the table, and not like prose."""
    for cell in cells:
        parts = [line.split(delimiter) for line in cell.splitlines()[1:]]
        if any(len(p) == width > 1 and any(re.match(r" *-?\d", c) for c in p) for p in parts):
            return True
    return False
