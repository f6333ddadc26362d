"""Text as rows of cells. chardet names the encoding, CleverCSV the delimiter."""

import csv
import io
import math
import re
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

import chardet
from clevercsv import Detector

from hessnet.formats.tables.blocks import Block, QuickLines
from hessnet.formats.tables.options import BLOCK_CELLS, MOST_LINE, Grid, Options, Row, TableError
from hessnet.formats.tables.sources import Source

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"),
)
_ONE_COLUMN = "\x1f"
_SAMPLE = 20_000  # bytes or characters


def text_grid(source: Source, options: Options, expected: Collection[str]) -> Grid:
    sample = _telling_bytes(source)
    encoding = options.encoding or chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise TableError(f"{source.name} is not text, an Excel workbook or Parquet")
    lines = partial(_lines, source, encoding, options)
    with closing(lines()) as first:
        head = _head(first)
    delimiter = options.delimiter or _delimiter(head, expected)
    if delimiter == "," and not options.delimiter and _commas_may_be_in_numbers(head):
        raise TableError(
            f"{source.name} has lines such as {head[-1][:40]!r}, whose cells may be parted by "
            "spaces or by commas; give --delimiter space or --delimiter ,"
        )
    padded = delimiter == " " or any(re.search('(^|[,;\t|]) +"', line) for line in head)
    guessed = not options.encoding and not encoding.lower().startswith("utf")
    return Grid(
        lambda: _rows(source.name, lines(), delimiter, padded),
        delimiter,
        notes=[f"read as {encoding}; if letters look wrong, give --encoding"] * guessed,
    )


def _telling_bytes(source: Source) -> bytes:
    """The cells that are not ASCII: among thousands of digits, a detector overlooks them."""
    found: list[bytes] = []
    size, rest = 0, b""
    for number, chunk in enumerate(source.chunks()):  # to the end, which also tries out a gzip
        if number == 0 and (chunk[:1] in b"\xfe\xff" or chunk.count(0) > len(chunk) / 4):
            found, size = [chunk[:_SAMPLE]], _SAMPLE  # UTF-16 is told from its ASCII
        if size < _SAMPLE and not (chunk := rest + chunk).isascii():
            *cells, rest = re.split(rb"[,;\t\r\n\0]", chunk)
            found += [cell for cell in dict.fromkeys(cells) if not cell.isascii()]
            size = sum(map(len, found)) + len(rest)
    return b" ".join(filter(None, [*found, rest]))[: 4 * _SAMPLE] or "é".encode()


def _lines(source: Source, encoding: str, options: Options) -> Generator[str, None, None]:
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


def _head(lines: Iterable[str]) -> list[str]:
    head, size = [], 0
    for line in islice(filter(str.strip, lines), 150):
        head.append(line.rstrip("\r\n")[: 2 * _SAMPLE].replace("\0", ""))
        if (size := size + len(line)) > _SAMPLE and len(head) >= 3:
            break
    return head


def _delimiter(head: list[str], expected: Collection[str]) -> str:
    if declared := head and re.match(r'"?sep=([,;\t|])', head[0]):
        return declared[1]
    first, *later = [line.strip('" ').casefold() for line in head] or [""]
    if first in map(str.casefold, expected) and not any(first in line for line in later):
        return _ONE_COLUMN  # its name and its cells may hold spaces and commas
    sample = "\n".join(_bare(line) for line in head if not line.startswith(("# ", "% ", "```")))
    dialect = Detector().detect(sample + "\n", delimiters=list(",;\t| "), method="consistency")
    return (dialect and dialect.delimiter) or _ONE_COLUMN


def _commas_may_be_in_numbers(head: list[str]) -> bool:
    """Every comma has digits on both sides, and parting there leaves cells such as "5 2"."""
    spaced = sum(bool(re.search(r",\d+ +-?\d[\d.]*(,| |$)", line)) for line in head)
    return spaced > len(head) / 2 and not any(re.search(r"\D,|,\D", line) for line in head)


def _bare(line: str) -> str:
    """The sniffer takes each space of padding for a delimiter, and is slow on long cells."""
    if re.match(
        r" *\S{0,30}\d\.?  +-?\d", line
    ):  # numbers set out in columns: a tab is only more space
        line = line.replace("\t", " ")
    if "\t" in line:  # there, a comma between digits is part of a number
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    line = re.sub(" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", line).strip(" "))
    return re.sub(r'([^,;\t| "]{40})[^,;\t| "]+', r"\1", line)


def _rows(name: str, lines: Iterator[str], delimiter: str, padded: bool) -> Iterator[Row | Block]:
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
