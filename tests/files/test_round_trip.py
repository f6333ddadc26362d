"""A random table, written in a random dialect, is read back equal."""

import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hessnet.formats.tables import read_table
from hessnet.formats.tables.writing import as_csv, inert

NAMES = ["load", "flow rate", "Größe", "T (°C)", "size, mm", "x1", "y", "Dichte"]
LABELS = ["steel", "cast iron", "a, b", 'the "best"', "it's", "x;y", "grün"]


def written(value, decimal, thousands):
    text = format(value, "_" if thousands else "")
    return text.replace(".", decimal).replace("_", thousands)


@st.composite
def saved_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6, unique=True))
    count, delimiter = draw(st.integers(6, 30)), draw(st.sampled_from(",;\t| "))
    decimal, thousands = draw(
        st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\xa0")])
    )
    gap = draw(st.sampled_from(["NA", "?", "NaN"] + [""] * (delimiter != " ")))
    columns, cells = [], []
    for place in range(len(names)):
        if place and draw(st.booleans()):
            columns.append(rng.choice(LABELS, count).tolist())
            cells.append(columns[-1])
            continue
        values = rng.normal(size=count) * 10.0 ** rng.integers(-3, 7)
        values = values.round(draw(st.sampled_from([1, 2, 4, 20])))
        values[(rng.random(count) < 0.15) & (place > 0) & (np.arange(count) > 0)] = np.nan
        columns.append(values)
        cells.append([gap if v != v else written(v, decimal, thousands) for v in values.tolist()])
    rows = [list(row) for row in zip(*cells, strict=True)]
    # Without a header, 1,5 x could as well be the two cells "1" and "5 x".
    if draw(st.booleans()) or (delimiter == " " and "," in (decimal, thousands)):
        rows.insert(0, names)
    else:
        names = [str(n + 1) for n in range(len(names))]
    if delimiter != " ":
        pad, more = draw(st.sampled_from(["", " "])), draw(st.integers(0, 2))
        rows = [[pad + cell + pad for cell in row] + [""] * more for row in rows]
    rows.insert(draw(st.integers(0, len(rows))), [])
    text = io.StringIO()
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text.write(
        draw(
            st.sampled_from(
                ["", f"Measurements{end}{end}", f"# saved at noon by the logger in hall 2{end}"]
            )
        )
    )
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text, delimiter=delimiter, lineterminator=end, quoting=quoting).writerows(rows)
    encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    content = text.getvalue().encode(draw(st.sampled_from(encodings)))
    return gzip.compress(content) if draw(st.booleans()) else content, names, columns


@pytest.mark.slow
@settings(max_examples=300)
@given(saved_tables())
def test_read_back_equal(saved):
    content, names, columns = saved
    table = read_table(content)
    assert table.columns == names
    for name, values in zip(names, columns, strict=True):
        if isinstance(values, list):
            assert not table.is_numeric(name)
            assert list(table.labels(name)) == values
        else:
            assert table.is_numeric(name)
            np.testing.assert_array_equal(table.numbers(name), values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_every_float_comes_back_to_the_last_bit(values):
    table = read_table(as_csv([("a", "b"), *((value, 0.5) for value in values)]))
    assert list(table.numbers("a")) == values


@given(st.lists(st.text('=+-@ \t\r\n",a1'), min_size=2, max_size=4))
def test_written_cells_stay_whole_and_inert(cells):
    (row,) = csv.reader(io.StringIO(as_csv([map(inert, cells)]).decode(), newline=""))
    assert [cell.removeprefix("'") for cell in row] == cells
    assert not any(cell.lstrip()[:1] in "=+-@" and "a" in cell for cell in row)
