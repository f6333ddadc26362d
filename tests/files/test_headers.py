"""The header is found from the block of data below it."""

import numpy as np
import pytest

from hessnet.formats.tables import TableError, read_table
from hessnet.formats.tables.training import Choices, training_rows

ROWS = [(n + 0.5, 3 * n * n, 7.25 - n) for n in range(6)]
REFERENCE = """\
Dataset Name:  Wear   (Wear.dat)
File Format:   ASCII
               Starting Values   (lines 41 to 42)
               Data              (lines 61 to 66)
Procedure:     Nonlinear Least Squares Regression
Description:   These data come from a study of wear.  The
               response, y is the depth, and load is a.
Data:          1 Response Variable  (y = wear)
               2 Predictors (a = load; b = heat)
               6 Observations
               Lower Level of Difficulty
Model:         y = b1*(1-exp[-b2*a])  +  e
          Starting values                  Certified Values
        Start 1     Start 2           Parameter     Standard Deviation
  b1 =   500         250           2.1E+02  2.7E+00
  b2 =     0.0001      0.0005      5.5E-04  7.2E-06
Residual Sum of Squares:                    1.2E-01
Degrees of Freedom:                                4
Number of Observations:                            6

Data:   y      a     b
"""


def body(delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in ROWS)


@pytest.mark.parametrize("expected", [["y"], []])
@pytest.mark.parametrize(
    ("top", "delimiter", "names"),
    [
        (REFERENCE, "   ", "y a b"),
        ("The response is y here\n\ny a b\n", " ", "y a b"),
        ("Response,y\nRuns,6\n\ny,a,b\n", ",", "y a b"),
        ("Response,y,mm\ny,a,b\n", ",", "y a b"),
        ("# Columns: y a b\n", " ", "y a b"),
        ("Columns:,y,a,b\n", ",", "y a b"),
        ("Results,,\ny,,b\n", ",", "y 2 b"),
        ("# a gauge\ny\ta\tb\n5s\t10d\t8n\n", "\t", "y a b"),
        ("y,a,b\nHV,wt%,wt%\n", ",", "y a b"),
        ("y,a,b\n# in May, by Ann, twice\n", ",", "y a b"),
        ("y,a,b\n-,-,-\n", ",", "y a b"),
        ("y a b\n-- - ---\n", " ", "y a b"),
        ("=====\ny a b\nmm kg s\n=====\n", " ", "y a b"),
        ("y,In,\n,T,p\n", ",", "y In_T In_p"),
        ("y,In,In\n,T,p\n", ",", "y In_T In_p"),
        ("Operator,Ann,\n\ny,,b\n", ",", "y 2 b"),
    ],
)
def test_the_header_and_every_row_are_found(top, delimiter, names, expected):
    table = read_table((top + body(delimiter)).encode(), expected=expected)
    assert table.columns == [name.replace("_", " ") for name in names.split()]
    assert np.array([table.numbers(n) for n in "123"]).T.tolist() == list(map(list, ROWS))


@pytest.mark.parametrize("first", ["ND,ND,3", "5s,7s,8s"])
def test_an_odd_first_row_stays_a_row(first):
    table = read_table(f"a,b,y\n{first}\n".encode() + b"6s,8s,9s\n" * 8)
    assert (table.columns, len(table.labels("a"))) == (["a", "b", "y"], 9)


def test_a_header_that_names_few_columns():
    table = read_table(b"Sample,,,,,Yield\n" + b"s,1,2,3,4,5\n" * 6)
    assert table.columns == ["Sample", "2", "3", "4", "5", "Yield"]


def test_long_notes_below_a_short_table():
    notes = "".join(f"a remark on run_{n} of these\n" for n in range(20))
    table = read_table(f"y,a,b\n{body(',')}\n{notes}".encode())
    assert (table.columns, len(table.numbers("y"))) == (["y", "a", "b"], 6)


@pytest.mark.parametrize("last", ["0.5", "high"])
def test_the_targets_name_among_the_labels(last):
    rows = "SITE,Site,MEASURE,Measure,Value\n" + f"A,Alpha,L,Value,{last}\n" * 9
    table = read_table(rows.encode(), expected=["Value"])
    assert (table.columns[0], len(table.labels("Value"))) == ("SITE", 9)


ARFF = """% a catch
@RELATION catch
@attribute kind {1, 2, 3}
@attribute 'total length' real
@attribute colour {grün, 'dark red'}
@attribute seen date "yyyy-MM-dd"
@data
2,1.5,grün,1970-01-02
% a comment
3,?,'dark red',1970-01-03
"""


def test_arff():
    table = read_table(ARFF.encode())
    assert table.columns == ["kind", "total length", "colour", "seen"]
    assert table.column("kind").kind == "category"
    assert table.labels("colour").to_dict() == {8: "grün", 10: "dark red"}
    np.testing.assert_array_equal(table.numbers("total length"), [1.5, np.nan])
    assert list(table.numbers("seen")) == [1, 2]
    assert (
        read_table(ARFF.replace("{grün, 'dark red'}", "STRING").encode()).labels("3")[8] == "grün"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("real", "unreal", "as ARFF"),
        ("3,?,", "{0 3,", "line 10: sparse"),
        ("3,?,", "3,", "3 cells"),
    ],
)
def test_arff_that_is_refused(old, new, message):
    with pytest.raises(TableError, match=message):
        read_table(ARFF.replace(old, new).encode())


@pytest.mark.parametrize(("effect", "dense", "kept"), [(0.01, 0, 1), (0, 0, 0), (0.1, 1, 0)])
def test_a_column_named_id_is_kept_if_it_predicts_and_does_not_count(effect, dense, kept):
    rng = np.random.default_rng(0)
    ids, a = rng.permutation(50 if dense else 500)[:50] + 20, rng.uniform(0, 20, 50)
    rows = np.c_[ids, a, 2 * a + effect * ids + 0.1 * rng.normal(size=50)]
    content = "Pipe ID,a,y\n" + "".join(f"{i:.0f},{a},{y}\n" for i, a, y in rows)
    found = training_rows(read_table(content.encode()), Choices(["y"]))
    assert ("Pipe ID" in found.schema.names) == kept
