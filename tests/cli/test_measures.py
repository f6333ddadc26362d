"""The options that say what a target can be, and how it was measured."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hessnet as hn
from hessnet.cli.process import run

RNG = np.random.default_rng(0)
X = pd.DataFrame({"load": RNG.random(80).round(3)})
TRUTH = pd.Series(RNG.normal(3 * X.load + 1, 0.2).round(3))
Y, ABOVE = TRUTH.clip(upper=3), TRUTH > 3
TABLE = X.assign(y=Y)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(table, *options, status=0, start="fit t.csv --target y --hidden 0"):
        table.to_csv("t.csv", index=False)
        assert run([*start.split(), "--json", *options]) == status
        said = capsys.readouterr()
        return said.err if status else json.loads(said.out)

    return command


def assert_as_in_python(path="t.hessnet", y=Y, family="auto", **known):
    expected = hn.Regressor(hidden=(), family=family).fit(X, y, **known).predict_summary(X)
    np.testing.assert_allclose(hn.load(path).predict_summary(X), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (X.assign(y=np.where(ABOVE, ">3", Y.astype(str))), []),
        (X.assign(y=np.where(ABOVE, "≥ 3.0", Y.astype(str))), []),
        (TABLE.assign(c=np.where(ABOVE, "Yes", "")), ["--censored", "c"]),
        (TABLE.assign(c=1 - ABOVE), ["--observed", "c"]),
    ],
)
@pytest.mark.slow
def test_every_way_to_say_censored(command, table, options):
    summary = command(table, *options, "--test", "t.csv")
    assert list(summary["columns"]) == ["load"]
    assert summary["test"]["rmse"][0] < 0.25
    assert_as_in_python(censored=ABOVE)
    assert command(table, start="refit t.hessnet t.csv")["how"] == "moved"
    assert command(table, start="prune t.hessnet t.csv")["how"] == "pruned"
    for name in "t.refit", "t.pruned":
        assert hn.load(f"{name}.hessnet").predict(X).max() > 3.7


def test_weights_and_errors(command):
    weights, errors = np.arange(80) % 3, 0.01 + np.arange(80) % 2
    table = TABLE.assign(w=weights, e=errors)
    assert command(table, "--weight", "w", "--target-std", "e")["rows"] == 53
    assert_as_in_python(sample_weight=weights, y_std=errors)
    assert "--weight" in command(table.drop(columns="w"), start="refit t.hessnet t.csv", status=2)


def test_weights_of_classes(command):
    table = pd.DataFrame({"x": list("ab" * 6), "y": list("ppqq" * 3), "n": [90, 10, 10, 90] * 3})
    command(table, "--weight", "n")
    found = hn.load("t.hessnet").predict_proba(table[["x"]][:2])[:, 0]
    assert found == pytest.approx([0.9, 0.1], abs=0.06)


@pytest.mark.parametrize(("typed", "family"), [("y=0,5", (0, 5)), (",5", (None, 5)), ("real",) * 2])
def test_a_family_is_used_and_named(command, typed, family):
    assert "'y' is taken as" in command(TABLE, "--family", typed)["remarks"][0]
    assert_as_in_python(family=family)
    assert hn.load("t.hessnet").family == {"y": family}


@pytest.mark.slow
def test_a_slip_is_named_unless_it_is_kept(command):
    table = X.assign(y=TRUTH + 900 * (X.index == 5))
    assert "wild on line 7;" in command(table)["notes"][-1]
    assert command(table, "--keep-outliers")["held_out"]["wild_targets"] == [0]


def test_every_value_of_several_targets_is_used(command):
    table = TABLE.assign(y=Y.mask(X.index < 3), z=TRUTH.mask(X.index % 8 > 0))
    summary = command(table, "--target", "z")
    assert (summary["rows"], summary["rows_without_target"]) == (78, 2)
    assert Path("t.report.html").exists()
    assert command(table, start="refit t.hessnet t.csv")["rows"] == 78


def test_limits_alone_are_classes(command):
    assert list(command(X.assign(y=np.where(ABOVE, ">3", "<=3")))["classes"]) == ["<=3", ">3"]


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (1, ["--family", "count"], "line 2: 'y' is"),
        (1, ["--family", "log"], "--family takes"),
        (1, ["--family", "c=real"], "family names 'c'"),
        (-1, ["--weight", "c"], "line 6: for --weight"),
        (np.nan, ["--target-std", "c"], "line 6: for --target-std"),
        (2, ["--observed", "c"], "line 6: for --observed"),
        (1, ["--censored", "c", "--censored", "load"], "one for each target"),
        (1, ["--censored", "c", "--task", "classification"], "is for numbers"),
    ],
)
def test_refusals(command, cell, options, message):
    assert message in command(TABLE.assign(c=np.where(X.index == 4, cell, 1)), *options, status=2)
