"""Text in a frame is the same column as that text in a file."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hessnet as hn
from hessnet.cli.process import run

COLUMNS = {
    "labels": (["red", "Red", "blue", "?", "red ", "n/a"], ["blue", "red"]),
    "numbers": (["1.5", "2", "?", "-", "1e2", "−3"], None),
    "decimal commas": (["1,5", "2,25", "1.234,5", "7", "", "0,1"], None),
    "units": (["12 kg", "3.5 kg", "7 kg", "1 kg", "9 kg", "NA"], None),
    "dates": (["2024-01-31", "2024-03-01", "2023-12-24", "", "2024-07-04", "2024-02-29"], None),
    "day first": (["13/01/2024", "01/02/2024", "05/06/2023", "", "28/02/2024", "2/3/2024"], None),
    "times": (["18:30", "06:15", "12:00", "23:59", "", "00:10"], None),
    "codes": (["4WD", "2WD", "awd", "AWD", "AWD", "4wd"], ["2WD", "4WD", "AWD"]),
}
Y = np.tile([1.0, 3, 2, 5, 4, 0], 4) + np.random.default_rng(0).normal(0, 0.1, 24)


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize(("cells", "categories"), COLUMNS.values(), ids=COLUMNS)
@pytest.mark.slow
def test_a_frame_gives_the_commands_model(cells, categories, dtype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"x": pd.Series(cells * 4, dtype=dtype)})
    X.assign(y=Y).to_csv("t.csv", sep="\t", index=False)
    assert run(["fit", "t.csv", "--target", "y", "--hidden", "0", "--no-report"]) == 0
    by_command, in_python = hn.load("t.hessnet"), hn.Regressor(hidden=()).fit(X, Y)
    assert in_python.encoder_.categories == by_command.encoder_.categories == [categories]
    assert in_python.model_.schema.inputs == by_command.model_.schema.inputs
    np.testing.assert_allclose(in_python.predict(X, True), by_command.predict(X, True), rtol=1e-9)


def test_the_dtype_category_keeps_its_labels_apart():
    X = pd.DataFrame({"x": pd.Categorical(["1.1", "Aa", "1.10", "AA", "?", "Aa"] * 4)})
    assert hn.Regressor(hidden=()).fit(X, Y).encoder_.categories == [["1.1", "1.10", "AA", "Aa"]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "oops", "4", "5", "6"], r"row 2 .* 'oops', which is not a finite number"),
        (["1,234", "5,678"] * 3, r"row 0 .* could mark decimals or thousands"),
        (["01/02/2024", "03/04/2024"] * 3, r"row 0 .* no date in it shows the order"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(cells, message):
    with pytest.raises(ValueError, match=f"column 'x', {message}"):
        hn.Regressor(hidden=()).fit(pd.DataFrame({"x": cells * 4}), Y)


def test_periods_are_dates_and_mixed_numbers_are_numbers():
    months = pd.period_range("2020", periods=24, freq="M")
    X = pd.DataFrame({"month": months, "mixed": [Decimal("1.5"), 2.0, True] * 8})
    coded = hn.Regressor(hidden=()).fit(X, Y).model_.coded(X[:3])
    assert coded.tolist() == [[18262, 1.5], [18293, 2], [18322, 1]]
