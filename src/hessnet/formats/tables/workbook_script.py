"""Prints a workbook's sheet as lines of JSON. It runs as a process of its own.

A damaged workbook can make the compiled reader abort or ask for any amount of memory, and only a
process can be held to a limit. So that it starts at once, this file imports nothing of hessnet.
"""

import datetime
import faulthandler
import io
import json
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

MOST_MEMORY = 4 << 30
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and the column of its first cell, and of its last."""


def as_cell(value: object) -> str:
    """Text from which the same value is read back."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.days < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return "" if value is None else str(value)


def _print_sheet(wanted: str) -> None:
    from python_calamine import (
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    content = io.BytesIO(sys.stdin.buffer.read())
    book = CalamineWorkbook.from_filelike(content)
    sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names = [s.name for s in sheets]
    if wanted:
        choices = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        choices += [name for number, name in enumerate(names, 1) if str(number) == wanted]
    else:
        visible = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        choices = [name for name in visible if book.get_sheet_by_name(name).height]
    print(json.dumps({"sheets": names, "choices": choices}))
    for name in choices[:1]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merges = book.get_sheet_by_name(name), list(_open_document_merges(content, name))
        rows = sheet.to_python(skip_empty_area=False)
        # Only downwards: a cell that spans columns is a title, or a heading for the names below.
        for (top, left), (bottom, _) in merges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        for row in rows:
            while row and row[-1] == "":
                row.pop()
            print(json.dumps(list(map(as_cell, row))))


def _open_document_merges(content: io.BytesIO, name: str) -> Iterator[Merge]:
    def count(node: ElementTree.Element, what: str) -> int:
        return int(node.get(f"{_TABLE}number-{what}", 1))

    top, wanted = 0, False
    with zipfile.ZipFile(content).open("content.xml") as text:
        for event, node in ElementTree.iterparse(text, ("start", "end")):
            if event == "start" and node.tag == f"{_TABLE}table":
                wanted = node.get(f"{_TABLE}name") == name
            elif event == "end" and node.tag == f"{_TABLE}table-row":
                left = 0
                for cell in node if wanted else ():
                    if (rows := count(cell, "rows-spanned")) > 1:
                        yield (top, left), (top + rows - 1, left)
                    left += count(cell, "columns-repeated")
                top += wanted * count(node, "rows-repeated")
                node.clear()


if __name__ == "__main__":
    faulthandler.dump_traceback_later(int(sys.argv[2]), exit=True)  # a time limit on every system
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS cannot limit the memory
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    _print_sheet(sys.argv[1])
