"""Workbooks and Parquet as rows of cells."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hessnet.formats.tables import workbook_script
from hessnet.formats.tables.blocks import CellBlock
from hessnet.formats.tables.options import BLOCK_CELLS, Grid, Options, Row, TableError, listed
from hessnet.formats.tables.sources import Source, reopened
from hessnet.formats.tables.workbook_script import MOST_MEMORY, as_cell

ZIP, OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def workbook_grid(source: Source, options: Options) -> Grid:
    content, printed = b"".join(source.chunks()), source.scratch()
    seconds = 10 + _unpacked_size(source, content) // 250_000
    script = [sys.executable, "-P", workbook_script.__file__, options.sheet or "", str(seconds)]
    if subprocess.run(script, input=content, stdout=printed, stderr=subprocess.DEVNULL).returncode:
        raise TableError(
            f"{source.name} cannot be read as a workbook: it is something else, is damaged, has a "
            f"password, or has cells so far apart that it needs over {MOST_MEMORY >> 30} GB or "
            f"{seconds} s"
        )
    with reopened(printed) as file:
        found = json.loads(file.readline())
    if not found["choices"]:
        which = repr(options.sheet) if options.sheet else "with anything in it"
        raise TableError(
            f"{source.name} has no sheet {which}; its sheets are {listed(found['sheets'])}"
        )

    def rows() -> Iterator[Row]:
        with reopened(printed) as file:
            file.readline()
            yield from enumerate(map(json.loads, file), 1)

    chosen, *others = found["choices"]
    note = f"the sheet {chosen!r} was read; --sheet chooses among the others: {listed(others)}"
    return Grid(rows, notes=[note] * bool(others and not options.sheet))


def _unpacked_size(source: Source, content: bytes) -> int:
    size = len(content)
    if content.startswith(ZIP):
        with _blamed(source, "a workbook"), zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
    source.check_unpacked(size)
    return size


def parquet_grid(source: Source) -> Grid:
    try:
        from pyarrow import types
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise TableError(
            f"{source.name} is Parquet, which needs: pip install 'hessnet[parquet]'"
        ) from None

    def rows() -> Iterator[Row | CellBlock]:
        with source.open() as file, _blamed(source, "Parquet"):
            checked = {"page_checksum_verification": True}
            table, line = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, **checked), 1
            source.check_unpacked(_parquet_size(table.metadata))
            names = table.schema_arrow.names
            yield line, ["" if name.startswith("__index_level_") else name for name in names]
            for batch in table.iter_batches(1 + BLOCK_CELLS // len(names), use_threads=False):
                yield _parquet_block(source, batch, line + 1)
                line += len(batch)

    with source.open() as file, _blamed(source, "Parquet"):
        kinds = ParquetFile(file).schema_arrow.types
    labelled = frozenset(place for place, kind in enumerate(kinds) if types.is_dictionary(kind))
    return Grid(rows, header_line=1, labelled=labelled)


def _parquet_block(source: Source, batch: Any, first: int) -> CellBlock:
    from pyarrow import types

    def texts(places: Sequence[int]) -> np.ndarray:
        cells = np.empty((len(batch), len(places)), object)
        with _blamed(source, "Parquet"):
            for n, place in enumerate(places):
                cells[:, n] = list(map(as_cell, batch.column(place).to_pylist()))
        return cells

    numbers = {
        place: column.to_numpy(zero_copy_only=False).astype(float)
        for place, column in enumerate(batch.columns)
        if types.is_floating(column.type) or types.is_integer(column.type)
    }
    return CellBlock(first + np.arange(len(batch)), batch.num_columns, texts, numbers)


def _parquet_size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(max(g.total_byte_size, g.num_rows * g.num_columns) for g in groups)


@contextmanager
def _blamed(source: Source, form: str) -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except Exception as error:  # these libraries fail in many ways on a damaged file
        raise TableError(f"{source.name} cannot be read as {form}: {listed([error])}") from None
