"""Tables as people save them are read as the clean one is, or refused with the cause."""

import datetime
import gzip
import io
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hessnet.formats.tables import Options, TableError, read_table
from hessnet.formats.tables import table as table_module

ROWS = [f"{n * 1.5},{n * n},{'ab'[n % 2]}" for n in range(1, 9)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "x,y,kind\n" + BODY


def read(text, **options):
    return read_table(text.encode() if isinstance(text, str) else text, Options(**options))


def shortened(value):
    """A test's name, without the time of day that gzip and zip hold: workers compare names."""
    return repr(value[: 18 if isinstance(value, str) else 4])


def assert_clean(table, names=("x", "y", "kind")):
    assert table.columns == list(names)
    assert list(table.numbers(names[0])) == [n * 1.5 for n in range(1, 9)]
    assert list(table.numbers(names[1])) == [n * n for n in range(1, 9)]
    assert list(table.labels(names[2])) == list("ba" * 4)


def column(*cells, delimiter="\t", **options):
    lines = [f"v{delimiter}w", *(f"{cell}{delimiter}1" for cell in cells)]
    return read("\n".join(lines), **options).numbers("v").to_numpy()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "Results, March\n\n" + CLEAN,
        "Results,,\n,,\n" + CLEAN + ",,\n,,\n",
        "# exported 2024-01-01\n# rate: 5\n" + CLEAN,
        "Operator,Ann\nRate,100\nGain,2\n\n" + CLEAN,
        "Sizes,,Other\n" + CLEAN,
        "x,y,kind\nmm,kg/m³,\n" + BODY,
        "x,y,kind\n(furlongs),[-],[-]\n" + BODY,
        "x|y|kind\n---|---|---\n" + BODY.replace(",", "|"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "```csv\n" + CLEAN + "```\n",
        CLEAN + "Total,204,\n",
        CLEAN + "Source: our own tests\n",
        CLEAN.replace(ROWS[4], f",,\nSecond site,,\nx,y,kind\n{ROWS[4]}"),
        CLEAN.replace("\n", ",,\r\n"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace(",", ",,", 100),
        CLEAN.replace(",", " ,  "),
        CLEAN.replace(",", "   ").replace("   a", '\t"a"').replace("   b", '\t"b"'),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",b", ",B ", 1).replace("4,a", "4, A", 1),
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-16-le"),
        pd.read_csv(io.StringIO(CLEAN)).to_parquet(),
        workbook(
            data=[
                ["Title"],
                [],
                ["x", "y", "kind"],
                *pd.read_csv(io.StringIO(CLEAN)).values.tolist(),
            ]
        ),
    ],
    ids=shortened,
)
def test_same_as_clean(text):
    assert_clean(read(text))


def test_lines_are_those_of_the_file_and_skipped_ones_are_told():
    table = read('Title\n\nx,note\n1,"two\nlines"\n\n2,b\nx,note\n3,c\n')
    assert list(table.numbers("x").index) == [4, 7, 9]
    assert table.notes == ["line 1 left out: titles or units", "line 8 left out: the header again"]


def test_without_a_header_no_row_is_lost():
    assert_clean(read(BODY), "123")
    assert read("1.5,,\n" + BODY).numbers("1").size == 9
    with pytest.raises(TableError, match=r"line 1: column '3' holds 'oops'"):
        read("5,2,oops,4\n" + "1,2,3,4\n" * 5).numbers("3")


def test_one_column_whose_name_is_expected():
    table = read_table(b"flow rate\n1,5\n2,25\n", expected=["Flow rate"])
    assert list(table.numbers("flow rate")) == [1.5, 2.25]
    assert_clean(read_table(f"y\n{CLEAN}".encode(), expected=["y"]))


def test_commas_in_names_and_in_numbers():
    assert read("a, mm\tb\n" + "1,5\tit's\n-3,25\tx;y\n" * 4).columns == ["a, mm", "b"]


def test_numbers_as_column_names():
    body = "0.5,0.25,0.75,12\n" * 5
    assert read("400,402,404,protein\n" + body).columns == ["400", "402", "404", "protein"]
    assert read("0,1,2,3\n" + body).columns == list("0123")


def test_row_numbers_without_a_name_do_not_shift_the_header():
    table = read(pd.read_csv(io.StringIO(CLEAN)).to_string())
    assert table.columns == ["1", "x", "y", "kind"]
    assert table.numbers("y").iloc[-1] == 64


def test_a_last_row_labelled_average_is_data_where_that_is_a_category():
    assert len(read("quality,y\n" + "good,1\nbad,2\n" * 4 + "average,3\n").numbers("y")) == 9


@pytest.mark.parametrize("name", ["Temperature(°C)", "Größe", "µm", "año", "Preis €"])
@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings(name, encoding):
    table = read((name + CLEAN[1:]).encode(encoding))
    assert_clean(table, (name, "y", "kind"))
    assert bool(table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Prędkość", "cp1250"), ("Давление", "cp1251"), ("温度", "cp932"), ("온도", "cp949")],
)
def test_other_code_pages_are_noted_and_settled_by_the_option(name, encoding):
    content = (name + CLEAN[1:]).encode(encoding)
    assert read(content).notes == ["read as cp1252; if letters look wrong, give --encoding"]
    assert_clean(read(content, encoding=encoding), (name, "y", "kind"))


def test_an_exponent_is_not_taken_for_utf_7():
    assert list(read("x,y\n1e+100,2\n").numbers("x")) == [1e100]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_far_down_the_file(encoding):
    text = "x,kind\n" + f"1,{'a' * 500}\n" * 3000 + "2,Größe\n"
    assert read(text.encode(encoding)).labels("kind").iloc[-1] == "Größe"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0.1", "2.2250738585072014e-308", "0.30000000000000004"], [0.1, 2.0**-1022, 0.1 + 0.2]),
        (["1,234.5", "12,345", "7"], [1234.5, 12345, 7]),
        (["1.234,5", "12.345", "7"], [1234.5, 12345, 7]),
        (["1\xa0234,5", "1'000", "0,125"], [1234.5, 1000, 0.125]),
        (["−1.5", "(2.5)", "3.5-", "１２", "1.0D+03"], [-1.5, -2.5, -3.5, 12, 1000]),
        ([f"{n}.5 kg" for n in range(5)], np.arange(5) + 0.5),
        (["1", "", "NA", "n/a", "?", "-", "#DIV/0!", "NULL"], [1] + [np.nan] * 7),
        (["1970-01-02", "3 Jan 1970", "Jan 4, 1970", "1970-01-01T13:00+01:00"], [1, 2, 3, 0.5]),
        (["02/01/1970", "13/01/1970"], [1, 12]),
        (["02/01/1970", "1/13/70 12:00 PM"], [31, 12.5]),
        (["12000:00:00", "24:00", "PT36H00M00S"], [500, 1, 1.5]),
        (["51%", "5.1 %", "13", "<1%"], [0.51, 0.051, 0.13, 0.005]),
        (["<0.01", "> 500", "≤ 2", "7", ">=3"], [0.005, 500.5, 2, 7, 3]),
        (["<0,5", "1,25"], [0.45, 1.25]),
        (["18.00.00", "06.00.00", "12:00"], [0.75, 0.25, 0.5]),
    ],
)
def test_values(cells, values):
    np.testing.assert_array_equal(column(*cells), values)


@pytest.mark.parametrize(
    ("cells", "message", "options", "values"),
    [
        (["1,234", "5,678"], "--decimal", {"decimal": ","}, [1.234, 5.678]),
        (["0.98", "1,013", "1.02"], "line 3.*--decimal", {"decimal": "."}, [0.98, 1013, 1.02]),
        (["01/02/1970", "03/01/1970"], "--date-order dmy", {"date_order": "mdy"}, [1, 59]),
        (
            ["1", "oops", "3"],
            "line 3: column 'v' holds 'oops'",
            {"skip_lines": [range(3, 4)]},
            [1, 3],
        ),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(cells, message, options, values):
    with pytest.raises(TableError, match=message):
        column(*cells)
    np.testing.assert_array_equal(column(*cells, **options), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "inf"],
        ["1", "2", "1e999"],
        ["1", "2", "1_0"],
        ["5%", "40%", "0.5"],
        ["1.5", "2.5", "3,5"],
        ["1.5", "2.5", "14.6 9"],
        ["13/01/2024", "14/01/2024", "01/15/2024"],
        ["2024-01-01", "2024-01-02", "2024-02-31"],
        ["1:02:55", "1:03:55", "1:02.55"],
    ],
)
def test_a_stray_cell_is_named(cells):
    with pytest.raises(TableError, match=f"line 4: column 'v' holds '{cells[2]}'"):
        column(*cells)


def test_many_numbers_beside_a_frequent_word_are_no_categories():
    assert read("v,w\n" + "<LOD,1\n" * 30 + "".join(f"{n}.5,1\n" for n in range(10))).is_numeric(
        "v"
    )


@pytest.mark.parametrize("cells", [["<5", ">5"], ["0", "<1", "1 to 3", ">3"]])
def test_limits_without_numbers_or_beside_words_are_labels(cells):
    assert not read("v,w\n" + "".join(f"{cell},1\n" for cell in cells * 5)).is_numeric("v")


def test_later_blocks_settle_what_the_first_leaves_open(monkeypatch):
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    assert column(*["01/02/1970"] * 120, "01/13/1970")[0] == 1
    assert column(*["1,234"] * 120, "0,5")[0] == 1.234
    assert len(column(*["7"] * 100)) == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("#", "no rows"),
        (CLEAN.replace("4.5,", "4,5,"), "line 4: .* has 4 cells"),
        (CLEAN.replace("\n", ",\n").replace("4.5,", "4,5,"), "line 4: .* has 4 cells"),
        (CLEAN.replace("4.5,", ""), "line 4: .* has 2 cells"),
        ("x,y\n" + BODY, "line 2: .* has 3 cells"),
        (CLEAN.replace("9,b\n", '9,"b\n', 1), "line 4: a quotation mark is not closed"),
        (CLEAN + "1,2," + "x" * 200_000, "line 10: a cell has over 131072 characters"),
        ("1," * 100_001, "over 100,000 columns"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (gzip.compress(b"1,2\n" * (1 << 18)) * 80, "unpacks to over 200 times"),
        (bytes(range(32)) * 9, "is not text.*--encoding"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "cannot be read as a workbook"),
        (b"PAR1\x15" + bytes(50), "cannot be read as Parquet"),
    ],
    ids=shortened,
)
def test_refusals(text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_a_wide_table_with_decimal_commas():
    rows = np.random.default_rng(0).normal(size=(5, 4000))
    table = read(pd.DataFrame(rows).add_prefix("c").to_csv(sep=";", decimal=",", index=False))
    np.testing.assert_array_equal(table.numbers("c3999"), rows[:, -1])


def test_columns_are_found_by_case_or_number_and_twins_stay_apart():
    table = read("T,t,Load ,x,x\n1,2,3,4,5\n")
    assert [table.find(name) for name in ("t", "load", "1")] == ["t", "Load", "T"]
    with pytest.raises(TableError, match=r"its columns are T, t, Load, x \(1\), x \(2\)"):
        table.find("x")


def test_sheets():
    day, odd = datetime.datetime(1970, 1, 2, 12), 1.234
    book = workbook(First=[["a", "b"], [1, 2]], Second=[["when", "v"], [day, odd], [day, "2,5"]])
    assert "--sheet chooses among the others: Second" in read(book).notes[0]
    table = read(book, sheet="second")
    assert (list(table.numbers("when")), list(table.numbers("v"))) == ([1.5, 1.5], [odd, 2.5])
    with pytest.raises(TableError, match="its sheets are Sheet, First, Second"):
        read(book, sheet="Third")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on a process's memory")
def test_a_workbook_that_would_fill_the_memory():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(TableError, match="needs over 4 GB"):
        read(file.getvalue())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", bytes(70 << 20))
    with pytest.raises(TableError, match="unpacks to over"):
        read(file.getvalue())


def test_parquet_without_pyarrow_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(TableError, match=r"hessnet\[parquet\]"):
        read(b"PAR1\x15" + bytes(50))


def test_spaced_numbers_with_commas_are_never_parted_at_the_commas():
    text = "".join(f"{n},5 {n + 10},25\n" for n in range(12)).encode()
    assert read_table(text).numbers("1").iloc[1] == 1.5
    assert read_table(text, Options(delimiter=" ")).numbers("2").iloc[1] == 11.25


@pytest.mark.parametrize(
    ("top", "row", "cells"),
    [
        ("sample name\tv\n", "Sample 1\t1.5", ["Sample 1", "1.5"]),
        ("Results March\n", "1.5\t2.5", ["1.5", "2.5"]),
        ("name\tv\n", "Smith, John\t1,5", ["Smith, John", "1,5"]),
        ("v,tags\n", "1.5,a;b", ["1.5", "a;b"]),
        ("n,mass (kg)\n", "1,12 kg", ["1", "12 kg"]),
        ("v kind\n", "1,5 a", ["1,5", "a"]),
        ("", "1,5;2,5", ["1,5", "2,5"]),
        ("", "1,2", ["1", "2"]),
        ("", '18.0   8   307.0\t"ford torino"', ["18.0", "8", "307.0", "ford torino"]),
        ("flow rate\n", "1.5", ["1.5"]),
    ],
)
def test_the_delimiter_among_other_marks(top, row, cells):
    assert next(read(top + f"{row}\n" * 8).blocks()).cells[-1].tolist() == cells


def test_long_prose_is_not_parted_at_its_spaces():
    rows = [f"{'bar 7 ' * (n % 2)}{'it bent ' * (20 + n)}then broke,{n}\n" for n in range(8)]
    assert list(read("note,y\n" + "".join(rows)).numbers("y")) == list(range(8))


@pytest.mark.parametrize("row", ["1,5 a", "1,5 125,25"])
def test_two_equally_good_delimiters_are_refused(row):
    with pytest.raises(TableError, match="--delimiter ',' or --delimiter space"):
        read(f"{row}\n" * 8)
    assert read(f"{row}\n" * 8, delimiter=" ").numbers("1").iloc[0] == 1.5
