"""Workbooks of every kind read as they look, and as the CSV that is saved from them."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table, text

import hessnet as hn
from hessnet.cli.process import run
from hessnet.formats.tables import read_table

RELEASED = Path(__file__).parent / "percentages-in-version-1"


def xlsx(rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for top, left, bottom, right in merges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    book.save(file := io.BytesIO())
    return file.getvalue()


def xls(rows, merges=()):
    sheet = (book := xlwt.Workbook()).add_sheet("S", cell_overwrite_ok=True)
    for top, left, bottom, right in merges:
        sheet.merge(top, bottom, left, right)
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            sheet.write(r, c, value)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, merges=()):
    spans = {(t, x): {"numberrowsspanned": b - t + 1} for t, x, b, _ in merges}
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="S")
    for r, row in enumerate(rows):
        sheet.addElement(line := table.TableRow())
        for c, value in enumerate(row):
            kind = {} if value is None else {"valuetype": "float", "value": value}
            kind = {"valuetype": "string"} if isinstance(value, str) else kind
            line.addElement(cell := table.TableCell(**kind, **spans.get((r, c), {})))
            if isinstance(value, str):
                cell.addElement(text.P(text=value))
    book.spreadsheet.addElement(sheet)
    book.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("saved", [xlsx, xls, ods])
def test_merged_cells(saved):
    top = [["Trial of March"], ["Batch", "Inlet", None, "Yield"], [None, "Temp", "Flow", None]]
    body = [["AB"[n // 3] if n % 3 == 0 else None, n + 0.5, 2.0 * n, n * n] for n in range(6)]
    headings = [(0, 0, 0, 3), (1, 0, 2, 0), (1, 1, 1, 2), (1, 3, 2, 3)]
    found = read_table(saved(top + body, [*headings, (3, 0, 5, 0), (6, 0, 8, 0)]))
    assert found.columns == ["Batch", "Inlet Temp", "Inlet Flow", "Yield"]
    assert "".join(found.labels("Batch")) == "AAABBB"
    assert found.numbers("Inlet Flow").to_dict() == {4 + n: 2 * n for n in range(6)}


@pytest.fixture
def percent_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(n, n / 10 + 0.01 * (-1) ** n) for n in range(5, 61)]
    Path("signs.csv").write_text("moisture,y\n" + "".join(f"{n}%,{y}\n" for n, y in rows))
    Path("whole.csv").write_text("moisture,y\n" + "".join(f"{n},{y}\n" for n, y in rows))
    Path("book.xlsx").write_bytes(xlsx([["moisture", "y"], *([n / 100, y] for n, y in rows)]))


def outcome(model, name):
    if run(["predict", str(model), name, "--out", "out.csv"]):
        return "refused"
    out = pd.read_csv("out.csv")
    return "right" if np.allclose(out.y_pred, out.y, atol=0.05) else "wrong"


@pytest.mark.usefixtures("percent_files")
@pytest.mark.parametrize(
    ("trained", "outcomes"),
    [
        ("signs.csv", {"signs.csv": "right", "book.xlsx": "right", "whole.csv": "refused"}),
        ("book.xlsx", {"signs.csv": "right", "book.xlsx": "right"}),
        ("whole.csv", {"signs.csv": "refused", "whole.csv": "right"}),
        ("percent.hessnet", {"signs.csv": "right", "book.xlsx": "refused", "whole.csv": "right"}),
        ("share.hessnet", {"signs.csv": "right", "book.xlsx": "right"}),
    ],
)
def test_a_percentage_is_read_right_or_refused(trained, outcomes):
    if not (model := RELEASED / trained).exists():
        model = "m.hessnet"
        run(["fit", trained, "--target", "y", "--hidden", "0", "--no-report", "--out", model])
    assert {name: outcome(model, name) for name in outcomes} == outcomes


@pytest.mark.usefixtures("percent_files")
def test_percentages_in_python():
    frame = pd.read_csv("signs.csv")
    model = hn.Regressor(hidden=()).fit(frame[["moisture"]], frame.y)
    for same in ("51%", 0.51):
        assert model.predict(pd.DataFrame({"moisture": [same]})) == pytest.approx(5.1, abs=0.02)
    with pytest.raises(ValueError, match=r"write 51% or 0\.51"):
        model.predict(pd.DataFrame({"moisture": [51]}))
