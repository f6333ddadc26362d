"""Rows that are read in bulk are read exactly as they would be one by one."""

import io

import numpy as np
import pandas as pd
import pytest

from hessnet.formats.tables import Options, TableError, binary, delimited, read_table
from hessnet.formats.tables import table as table_module
from hessnet.formats.tables.layout import TableLayout

ODD_CELLS = ["", " ", "NA", "nan", "-inf", "1e999", "1_0", "1,5", "1.500", '"2"', '"a', 'b"', "#"]
ODD_CELLS += [
    '"x\ny"',
    '"3"4',
    ' "5"',
    "Total",
    "+7 ",
    "\t8",
    "٣",
    "\xa09",
    "0x1",
    "1d3",
    "\0",
    "\f",
]


def read(content, options, monkeypatch, *, bulk):
    with monkeypatch.context() as patch:
        patch.setattr(table_module, "BLOCK_CELLS", 1)
        for module in (binary, delimited):
            patch.setattr(module, "BLOCK_CELLS", 30)
        if not bulk:
            patch.setattr(delimited, "_suits_quick", lambda *_: False)
            patch.setattr(TableLayout, "_is_plain", lambda *_: False)
        try:
            table = read_table(content, options)
            blocks = list(table.blocks())
            values = {c: table.numbers(c).to_csv() for c in table.columns if table.is_numeric(c)}
        except TableError as error:
            return str(error), 0
        rows = [row for block in blocks for row in block.rows()]
        return (rows, values, table.notes), sum(bool(block.numbers) for block in blocks)


@pytest.mark.parametrize("seed", range(150))
def test_text(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    delimiter, end = rng.choice(list(",;\t ")), rng.choice(["\n", "\r\n", "\r"])
    makers = [
        lambda: str(rng.integers(999)),
        lambda: f"{rng.normal():.4f}",
        lambda: rng.choice(["a", "b"]),
    ]
    if delimiter == ";":
        makers[1] = lambda: f"{rng.normal():.4f}".replace(".", ",")
    kinds = rng.permutation([0, 1, rng.integers(3)])
    rows = [["p", "q", "r"], *([makers[kind]() for kind in kinds] for _ in range(140))]
    place = rng.integers(70, 141)
    if seed % 5:
        rows[place][rng.integers(3)] = ODD_CELLS[rng.integers(len(ODD_CELLS))]
    else:
        rows[place] = [[], ["p", "q", "r"], ["# note"], ["1", "2"], ["", "", ""], ["1"] * 4][
            seed % 6
        ]
    content = "".join(delimiter.join(row) + end for row in rows).encode()
    options = Options(
        delimiter=delimiter, encoding="utf-8", skip_lines=[range(90, 92)] * (seed % 2)
    )
    found, quick = read(content, options, monkeypatch, bulk=True)
    assert found == read(content, options, monkeypatch, bulk=False)[0]
    assert quick or isinstance(found, str) or b' "' in content  # padding rules it out


def test_parquet(monkeypatch):
    rng, file = np.random.default_rng(0), io.BytesIO()
    columns = {"p": rng.normal(size=140).astype("f4"), "q": 2**60 + np.arange(140), "r": "a"}
    table = pd.DataFrame(columns).astype({"q": "Int64"})
    table.loc[80, "p"] = table.loc[95, "q"] = None
    table.loc[120] = None
    table.to_parquet(file)
    found, quick = read(file.getvalue(), Options(), monkeypatch, bulk=True)
    assert quick
    assert found == read(file.getvalue(), Options(), monkeypatch, bulk=False)[0]
