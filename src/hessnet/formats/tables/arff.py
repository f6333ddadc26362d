"""ARFF, the format of Weka and OpenML, as rows of cells."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile

from hessnet.formats.tables.options import Grid, Row, TableError, listed


def is_arff(lines: Iterable[str]) -> bool:
    first = next((line for line in lines if line.strip()[:1] not in "%"), "")
    return bool(re.match(r"\s*@relation\s", first, re.IGNORECASE))


def arff_grid(name: str, lines: Callable[[], Iterator[str]], notes: list[str]) -> Grid:
    """SciPy reads only the attributes: it refuses rows with accents, or with late quotes."""
    from scipy.io.arff import loadarff

    top = [*takewhile(lambda line: line.lower().split()[:1] != ["@data"], map(str.strip, lines()))]
    text = re.sub(r"(?im)\sstring$", " {text}", "\n".join([*top, "@data\n"]))  # it has no strings
    limit = csv.field_size_limit()
    try:
        _, declared = loadarff(io.StringIO(text))
    except Exception as error:  # it fails in many ways on a damaged file
        raise TableError(f"{name} cannot be read as ARFF: {listed([error])}") from None
    finally:
        csv.field_size_limit(limit)  # which SciPy lifts for the whole process

    def rows() -> Iterator[Row]:
        yield len(top) + 1, declared.names()
        for number, line in islice(enumerate(map(str.strip, lines()), 1), len(top) + 1, None):
            if line[:1] not in "%":
                yield number, _cells(line, f"{name}, line {number}")

    labelled = frozenset(place for place, kind in enumerate(declared.types()) if kind == "nominal")
    return Grid(rows, ",", len(top) + 1, notes, labelled)


def _cells(line: str, where: str) -> list[str]:
    if line.startswith("{"):
        raise TableError(f"{where}: sparse ARFF is not read; save the table as CSV")
    quote = min("'\"", key=(line + "'\"").index)
    line = line if "," in line else line.replace("\t", ",")
    try:
        return next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
    except csv.Error as error:
        raise TableError(f"{where}: {error}") from None
