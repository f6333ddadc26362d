"""One table gives one model, whatever holds it."""

import datetime
import io
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import hessnet as hn
from hessnet.fit.fit import fit
from hessnet.fit.runner import Runner
from hessnet.formats.tables import read_table
from hessnet.formats.tables.matching import Matched
from hessnet.formats.tables.options import Options
from hessnet.formats.tables.training import Choices, training_rows
from hessnet.model.settings import Settings

ROWS = 40
DAY = pd.Timestamp("2024-03-01")
MAKERS = {
    "float": lambda rng: rng.normal(size=ROWS).round(6) * 10.0 ** rng.integers(-2, 5),
    "whole": lambda rng: rng.integers(-50, 50, ROWS),
    "flag": lambda rng: rng.random(ROWS) < 0.5,
    "word": lambda rng: rng.choice(["steel", "cast iron", "grün"], ROWS),
    "category": lambda rng: pd.Categorical(rng.choice(["a", "b", "c"], ROWS)),
    "stamp": lambda rng: DAY + pd.to_timedelta(rng.integers(0, 10**7, ROWS), unit="s"),
    "day": lambda rng: (DAY + pd.to_timedelta(rng.integers(0, 900, ROWS), unit="D")).date,
    "iso": lambda rng: [f"2023-{m:02}-17" for m in rng.integers(1, 13, ROWS)],
    "span": lambda rng: pd.to_timedelta(rng.integers(1, 30_000, ROWS), unit="h"),
    "share": lambda rng: [f"{n}%" for n in rng.integers(1, 99, ROWS)],
}
RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (60, 2))
Y = 3 * X[:, 0] + X[:, 1] + 0.01 * RNG.normal(size=60)


def linear(X, y=Y, **options):
    return hn.Regressor(hidden=()).fit(X, y, **options)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    kinds = draw(st.lists(st.sampled_from(list(MAKERS)), min_size=2, max_size=6, unique=True))
    frame = pd.DataFrame({kind: MAKERS[kind](rng) for kind in kinds})
    for kind in kinds:
        if draw(st.booleans()):
            frame[kind] = frame[kind].mask(rng.random(ROWS) < 0.15)
    return frame, rng.normal(size=ROWS).round(6)


def files(frame):
    durations = frame.select_dtypes("timedelta").columns
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for name in durations:  # pandas writes them as plain numbers of days
            for cell in list(writer.book.active.columns)[frame.columns.get_loc(name)][1:]:
                cell.number_format = "[h]:mm:ss"
    return frame.to_csv(index=False).encode(), book.getvalue(), frame.to_parquet()


def frames(frame):
    stored = io.BytesIO(frame.to_parquet())
    yield from (pd.read_parquet(stored, dtype_backend=b) for b in ("numpy_nullable", "pyarrow"))
    yield pd.read_csv(io.StringIO(frame.to_csv(index=False)), skip_blank_lines=False)
    yield pl.from_arrow(arrow := pa.Table.from_pandas(frame))
    yield arrow
    yield dd.from_pandas(frame, npartitions=2)


@settings(max_examples=12, deadline=None)
@given(tables())
@pytest.mark.slow
def test_a_random_table_gives_the_same_model(table):
    frame, y = table
    model = linear(frame, y).model_
    coded, expected = model.coded(frame), model.expected(model.coded(frame))

    def assert_same(other, its_coded):
        assert [c.kind for c in other.schema.inputs] == [c.kind for c in model.schema.inputs]
        assert other.schema.categories == model.schema.categories
        np.testing.assert_allclose(its_coded, coded, rtol=1e-12)
        np.testing.assert_allclose(other.expected(coded), expected, atol=1e-3)

    for content in files(frame.assign(y=y)):
        rows = training_rows(read_table(content), Choices(["y"], inputs=list(frame)))
        other = fit(rows.coded(lambda parts: parts), Settings(hidden=()), Runner())
        assert_same(other, other.coded(next(Matched(other, content, Options()).blocks())[1]))
    for each in frames(frame):
        other = linear(each, y).model_
        assert_same(other, other.coded(each.compute() if hasattr(each, "compute") else each))


def test_polars_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import datetime, polars as pl, hessnet as hn
days = [datetime.date(2024, 1, n) for n in range(1, 21)]
X = pl.DataFrame({"day": days, "kind": pl.Series(["a", "b"] * 10, dtype=pl.Categorical)})
model = hn.Regressor(hidden=()).fit(X, pl.Series([n + 0.1 * (n % 3) for n in range(20)]))
assert model.model_.coded(X[:2]).tolist() == [[19723, 0], [19724, 1]]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect it first"):
        linear(pl.DataFrame(X).lazy())


@pytest.mark.parametrize(
    "wrap",
    [xr.DataArray, np.ma.asarray, lambda X: np.rec.fromarrays(X.T), lambda X: list(np.ma.array(X))],
)
def test_other_arrays(wrap):
    np.testing.assert_allclose(linear(wrap(X)).predict(wrap(X)), linear(X).predict(X))


@pytest.mark.parametrize(
    "names", [[450, 650], [0, 1], [1, 0], [0.5, "b"], [("in", "T"), ("in", "p")]]
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_columns_in_another_order_are_refused_whatever_their_names(names):
    frame = pd.DataFrame(X, columns=pd.Index(names))
    model = linear(frame)
    np.testing.assert_allclose(model.predict(frame), Y, atol=0.05)
    with pytest.raises(ValueError, match=r"same order|the model needs"):
        model.predict(frame.iloc[:, ::-1])


def test_input_std_finds_a_column_named_by_a_number():
    model = linear(frame := pd.DataFrame(X, columns=[450, 650]))
    assert model.predict(frame, True, input_std={450: 0.1})[1] == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize("wrap", [lambda rows: rows, list])
def test_a_masked_input_is_missing(wrap):
    model, row = linear(X), np.ma.masked_equal([[0.5, -999.0]], -999.0)
    assert model.predict(wrap(row)) == model.predict([[0.5, np.nan]])


def test_a_masked_target_or_weight_is_missing():
    mask = np.arange(60) == 7
    with pytest.raises(ValueError, match="NaN"):
        linear(X, np.ma.array(Y, mask=mask))
    with pytest.raises(ValueError, match="NaN"):
        hn.Classifier().fit(X, np.ma.array(Y > 2, mask=mask))
    with pytest.raises(ValueError, match="sample_weight"):
        linear(X, sample_weight=np.ma.array(np.ones(60), mask=mask))
    both = np.ma.array(np.c_[Y, Y + 1e6 * mask], mask=np.c_[0 * mask, mask])
    np.testing.assert_allclose(linear(X, both).predict(X)[:, 1], Y, atol=0.05)


@pytest.mark.parametrize("kind", ["datetime64", "timedelta64"])
@pytest.mark.parametrize("unit", ["D", "h", "s", "ms", "ns"])
def test_arrays_of_time_count_in_days_in_any_unit(kind, unit):
    days = np.arange(60).astype(f"{kind}[D]")[:, None]
    coded = linear(days.astype(f"{kind}[us]")).model_.coded(days.astype(f"{kind}[{unit}]"))
    assert coded.ravel().tolist() == list(range(60))


@pytest.mark.parametrize(
    "last", [datetime.date.max, np.datetime64("9999-12-31"), "9999-12-31", datetime.datetime.max]
)
def test_the_last_date(last):
    model = linear(pd.DataFrame({"day": pd.date_range("2020", periods=60)})).model_
    assert model.coded(pd.DataFrame({"day": [last]}))[0, 0] == pytest.approx(2932896.5, abs=0.5)


def test_a_target_of_durations_is_refused():
    with pytest.raises(ValueError, match="which is not a finite number"):
        linear(X, pd.Series(pd.to_timedelta(Y, "D")))


def test_dates_are_refused_where_training_had_numbers():
    with pytest.raises(ValueError, match="which is not a finite number"):
        linear(X[:, :1]).predict(np.array([["2024-01-01"]], "datetime64[s]"))


@pytest.mark.parametrize("gap", [np.nan, None, ""])
def test_a_column_that_was_empty_may_hold_anything_later(gap):
    frame = pd.DataFrame({"a": X[:, 0], "note": gap})
    model, later = linear(frame), frame.assign(note=np.where(X[:, 1] > 0.5, "high", "low"))
    np.testing.assert_array_equal(model.predict(later), model.predict(frame))
    assert model.refit(later, Y).encoder_.categories == [None, ["high", "low"]]


def test_limits_are_numbers_in_an_input_and_censored_in_a_target():
    cells = np.where(X[:, 0] < 0.6, "<0.6", X[:, 0].round(3).astype(str))
    with pytest.warns(UserWarning, match=r"'Au' has limits.* <0.6 as 0.55"):
        assert linear(pd.DataFrame({"Au": cells})).model_.schema.inputs[0].kind == "number"
    typed = pd.Series(np.where(Y > 3, ">3", Y.astype(str)))
    told = linear(X, np.minimum(Y, 3), censored=Y > 3)
    np.testing.assert_allclose(linear(X, typed).predict(X), told.predict(X))
