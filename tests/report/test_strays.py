"""A typo in an input is named, and spoils no comparison."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from reading import Page

import hessnet as hn
from hessnet.cli.process import run
from hessnet.data.schema import Column
from hessnet.data.strays import strays
from hessnet.model.remarks import as_written

SMALL = {"hidden": (2,), "committee": 1, "n_jobs": 1}


def found(*columns):
    return strays(np.transpose(columns).astype(float), np.zeros(len(columns), bool))


def table(rows=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"water": rng.uniform(127, 247, rows), "sand": rng.random(rows)}).round(1)
    y = (X.water / 10 + X.sand + rng.normal(0, 0.5, rows)).rename("strength")
    return X, y


@pytest.mark.parametrize("rows", [30, 1000])
@pytest.mark.parametrize("typos", [[2006], [-2006], [2006, 1e300], [19_000, 19_000]])
def test_typos_are_found_on_either_side_and_behind_each_other(rows, typos):
    water = np.r_[typos, np.nan, np.random.default_rng(0).normal(185, 20, rows).round()]
    far = found(water)
    assert [stray.value for stray in far] == typos
    assert far[0][-2:] == (np.min(water[-rows:]), np.max(water[-rows:]))


def test_honest_columns_have_none():
    rng, rows = np.random.default_rng(0), 300
    assert not found(
        rng.normal(size=rows),
        rng.lognormal(0, 2, rows),
        rng.poisson(0.3, rows),
        rng.exponential(size=rows) * (rng.random(rows) < 0.1),
        np.arange(rows) == 7,  # a rare mark
        np.r_[50, 250, np.resize([100, 150, 200], rows - 2)],  # a design's star points
        np.r_[10_000, np.resize([1, 10, 100, 1000], rows - 1)],  # dilutions
        np.r_[np.full(30, 5000), rng.random(rows - 30)],  # a second kind of row
        np.full(rows, np.nan),
        np.ones(rows),
    )


def test_a_stray_is_written_as_its_column_is():
    columns = Column("date"), Column("time"), Column("number", percent=True)
    assert [as_written(0.51, each) for each in columns] == ["1970-01-01", "12:14", "51%"]


def test_the_linear_model_is_compared_as_if_there_were_no_typo(report, tmp_path):
    X, y = table()
    clean = hn.Regressor(hidden=()).fit(X, y).validation_
    assert "stray_rows" not in clean
    X.loc[40, "water"] = 20_060
    weights = np.r_[0, np.ones(len(X) - 1)]
    model = hn.Regressor(**SMALL).fit(X, y, weights)
    assert model.validation_["linear_rmse"][0] > 5 * clean["rmse"][0]
    assert model.validation_["tame_linear_rmse"] == pytest.approx(clean["rmse"], rel=0.05)
    model.save(tmp_path / "model")
    good, _, look = report(hn.load(tmp_path / "model"), X, y, sample_weight=weights).opening
    assert good.startswith("Apart from 1 row with a stray input") and "it would serve" in good
    assert look.startswith("Check row 40, where “water” is 20060 and the rest lie from 127.3 to")


def test_the_command_and_its_report_tell_the_same(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = table()
    X.loc[40, "water"] = 20_060
    X = X.assign(batch=X.index // 4, who="Ann", grade=np.where(y > 19, "good", "poor"))
    X.loc[[3, 5], "grade"] = ""
    X[:100].to_csv("t.csv", index=False)
    X[100:].to_csv("test.csv", index=False)
    command = "fit t.csv --target grade --hidden 0 --group batch --drop who --test test.csv"
    assert not run([*command.split(), "--no-report"])
    text = capsys.readouterr().out
    assert "check line 42: 'water' is 20060 and the rest lie from" in text
    assert re.search(r"without 1 row with a stray input: .*% \(a linear model: \d\.\d%\)", text)
    assert not run([*command.split(), "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert [(each["line"], each["column"]) for each in summary["stray_inputs"]] == [(42, "water")]
    page = Page((tmp_path / "t.report.html").read_text("utf-8"))
    assert page.opening[2].startswith("Check line 42,")
    for fact in (
        f"on 20 test rows {summary['test']['log_loss']:.3g}",
        "without any row of the same “batch”",
        "Left out: as asked who",
        "2 rows without a target",
    ):
        assert fact in page.words


def test_a_fit_that_a_stray_has_spoilt_says_so(report):
    X, y = table()
    X.loc[40, "water"] = 20_060
    good, _, look = report(hn.Regressor(hidden=()).fit(X, y), X, y).opening
    assert good.endswith("they may have spoilt this fit.")
    assert look.startswith("Check row 40") and "other inputs" not in look
