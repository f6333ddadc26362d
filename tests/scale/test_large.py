"""Tables that are fitted from a sample outward."""

import json
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from long_tables import NOISE, SMALL, assert_good, long_table

import hessnet as hn
from hessnet.cli.process import run
from hessnet.data import frames
from hessnet.formats.tables import streaming

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_limits")]


def test_the_default_grows_to_all_rows(tmp_path):
    X, y, _ = long_table(8000)
    model = hn.Regressor().fit(X, y)
    assert_good(model)
    assert model.n_rows_ == 8000
    assert model.validation_["rmse"][0] == pytest.approx(NOISE, rel=0.15)
    assert model.validation_["linear_rmse"][0] > 5 * NOISE
    np.testing.assert_array_equal(model.held_out_.targets[:, 0], y[model.held_out_.rows])
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(hn.load(tmp_path / "m").predict(X, True), model.predict(X, True))
    moved = model.refit(X[200:], y[200:])
    assert_good(moved)
    assert not hasattr(moved, "held_out_")
    hn.write_report(model, X, y, tmp_path / "r.html")
    assert "rows was checked" in (tmp_path / "r.html").read_text("utf-8")


def test_gaps_among_the_targets_of_one_part_only():
    X, y, _ = long_table(8000)
    y = np.c_[y, -y]
    y[:20, 0] = np.nan
    parts = da.from_array(X[["load", "heat"]].to_numpy(), chunks=(500, 2))
    model = hn.Regressor(hidden=(), outliers="keep").fit(parts, y)
    np.testing.assert_allclose(model.predict(parts).compute().sum(1), 0, atol=0.05)


@pytest.mark.parametrize("change", ["more rows", "a new label"])
def test_the_command_refits_without_holding_the_table(change, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, truth = long_table(8000)
    table = X.assign(wear=y)
    table[:7500].to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--target", "wear", "--hidden", "8", "--committee", "2", "--no-report"]
    assert run(fit) == 0
    if change == "a new label":
        table = table.astype({"alloy": object})
        table.loc[7999, "alloy"] = "tin"
    table.to_csv("t.csv", index=False)
    capsys.readouterr()
    sizes, coded = [], frames.coded
    monkeypatch.setattr(frames, "coded", lambda s, X: sizes.append(len(X)) or coded(s, X))
    assert run(["refit", "t.hessnet", "t.csv", "--json"]) == 0
    assert 0 < max(sizes) < 2000
    summary, new = json.loads(capsys.readouterr().out), hn.load("t.refit.hessnet")
    assert summary["how"] == ("moved" if change == "more rows" else "new fit")
    assert summary["rows"] == new.n_rows_ == 8000
    assert ("tin" in new.encoder_.categories[list(X).index("alloy")]) == (change == "a new label")
    assert new.encoder_.highest[list(X).index("load")] == X.load.max()
    assert run([*fit, "--out", "fresh"]) == 0
    error, usual = (np.std(model.predict(X) - truth) for model in (new, hn.load("fresh")))
    assert error == pytest.approx(usual, rel=0.5 if change == "more rows" else 1e-3)


def test_a_linear_model_is_least_squares_on_all_rows_whatever_the_threads():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20_000, 3)), rng.integers(0, 3, 20_000)
    y = X @ rng.normal(size=(3, 2)) + rng.normal(size=(20_000, 2)) * [0.1, 0.3]
    one, two = (hn.Regressor(hidden=(), n_jobs=n).fit(X, y, weights) for n in (1, 2))
    A = np.c_[X, np.ones(len(X))]
    exact = A @ np.linalg.solve(A.T * weights @ A, A.T * weights @ y)
    np.testing.assert_allclose(one.predict(X), exact, atol=3e-4)  # a tenth of the standard error
    np.testing.assert_array_equal(one.predict(X, True), two.predict(X, True))


def test_a_wild_target_that_the_sample_misses_is_set_aside():
    X, y, _ = long_table(8000)
    y[[1234, 5678]] = 1e9, -1e200
    with pytest.warns(hn.OutlierWarning, match="rows 1234, 5678 "):
        model = hn.Regressor(**SMALL).fit(X, y)
    assert model.validation_["wild_targets"] == [2]
    assert_good(model)


def test_a_rare_class_at_the_end_of_the_table_is_learnt_at_its_true_rate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    chance = 1 / (1 + np.exp(11 - 3 * X[:, 0]))
    y = np.where(rng.random(len(X)) < chance, "fault", "fine")
    order = np.argsort(y)[::-1]
    model = hn.Classifier(**SMALL).fit(X[order], y[order])
    found = model.predict_proba(X)[:, 0]
    assert found.sum() == pytest.approx((y == "fault").sum(), rel=0.4)
    assert np.corrcoef(found, chance)[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["groups", "copies"])
def test_replicates_do_not_flatter_the_error(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 4)), rng.normal(size=150)
    groups = np.tile(np.arange(150), 40)
    model = hn.Regressor(hidden=(20,), committee=1)
    model.fit(X[groups], y[groups], groups=groups if kind == "groups" else None)
    assert model.validation_["rmse"][0] > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_group_that_stands_apart_is_not_taken_for_wild(seed):
    rng, site = np.random.default_rng(0), np.arange(3000) % 3
    X = np.c_[rng.normal(size=3000), np.eye(3)[site]]
    y = X[:, 0] + np.array([0, 50, -400])[site] + 0.01 * rng.normal(size=3000)
    model = hn.Regressor(hidden=(), random_state=seed).fit(X, y, groups=site)
    assert model.validation_["wild_targets"] == [0]
    assert np.std(model.predict(X) - y) < 1
    assert model.validation_["rmse"][0] > 10


@pytest.mark.parametrize("seed", range(6))
def test_a_class_of_one_group_is_not_held_out_whole(seed):
    rng, machine = np.random.default_rng(0), np.arange(3000) % 5
    X = rng.normal(size=(3000, 2))
    y = (machine == 2) & (X[:, 0] > 0)
    model = hn.Classifier(hidden=(), random_state=seed).fit(X, y, groups=machine)
    assert 2 not in machine[model.held_out_.rows]


def test_a_long_file_with_few_targets_is_a_short_table(tmp_path, capsys):
    X, y, _ = long_table(4000)
    X.assign(wear=y[::20]).to_csv(tmp_path / "t.csv", index=False)
    assert fitted(capsys, tmp_path / "t.csv", "--hidden", "0")[0]["rows"] == 200


def fitted(capsys, table, *options):
    arguments = ["--target", "wear", "--hidden", "8", "--committee", "2", "--json", *options]
    assert run(["fit", str(table), "--out", f"{table}.hessnet", *arguments]) == 0
    return json.loads(capsys.readouterr().out), hn.load(f"{table}.hessnet")


def test_the_command_streams_text_and_parquet_alike(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_LABELS", 1500)
    X, y, _ = long_table(8000)
    serial = np.r_[["none"] * 3000, [f"s{n}" for n in range(5000)]]
    table = X.assign(wear=y, id=range(8000), serial=serial, nothing=np.nan, batch=X.index // 7)
    table.loc[[3, 7000], "wear"] = np.nan
    table.loc[6000, "wear"] = 99999
    table.loc[7990:, "alloy"] = table.alloy[7990:].str.upper()
    table.to_csv(tmp_path / "t.csv", index=False), table.to_parquet(tmp_path / "t.parquet")
    summary, model = fitted(capsys, tmp_path / "t.csv", "--group", "batch")
    assert (summary["rows"], summary["rows_without_target"]) == (7998, 2)
    assert list(summary["columns"]) == list(X)
    assert "the target is wild on line 6002;" in summary["notes"][-1]
    assert summary["columns"]["alloy"] == "3 categories"
    assert set(summary["left_out"]) == {"id", "serial", "nothing", "batch"}
    assert_good(model)
    _, other = fitted(capsys, tmp_path / "t.parquet", "--group", "batch", "--no-report")
    np.testing.assert_array_equal(other.predict(X), model.predict(X))
    written = {"t.csv.hessnet", "t.csv.report.html", "t.parquet.hessnet"}
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "t.parquet", *written}


def test_classes_that_begin_far_down_are_counted(tmp_path, capsys):
    X, y, _ = long_table(3000)
    X.assign(wear=np.where(y > 0, "high", "low")).sort_values("wear").to_csv(
        tmp_path / "t.csv", index=False
    )
    summary, model = fitted(capsys, tmp_path / "t.csv", "--test", str(tmp_path / "t.csv"))
    assert summary["classes"] == {"high": (y > 0).sum(), "low": (y <= 0).sum()}
    assert summary["test"]["error_rate"] < 0.06
    assert list(model.classes_) == ["high", "low"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [("1,oops", "line 3002: column 'wear' holds 'oops'"), ("1,4498500", "the sum of the rows")],
)
def test_a_fault_in_the_last_line_is_named(tmp_path, capsys, last, cause):
    rows = "".join(f"{n % 17 / 3},{n}\n" for n in range(3000))
    (tmp_path / "t.csv").write_text(f"load,wear\n{rows}{last}\n")
    assert (
        run(
            [
                "fit",
                str(tmp_path / "t.csv"),
                "--target",
                "wear",
                "--out",
                "/dev/null",
                "--no-report",
            ]
        )
        == 2
    )
    assert cause in capsys.readouterr().err


def test_memory_does_not_grow_with_the_rows(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hessnet.tuning.POSTERIOR_WORK", 1e5)
    monkeypatch.setattr("hessnet.formats.tables.sources._CHUNK", 10_000)

    def peak(count):
        values = np.random.default_rng(0).normal(size=(count, 10)).round(3)
        path = Path(tmp_path, f"{count}.csv")
        pd.DataFrame(values, columns=[*"abcdefghi", "wear"]).to_csv(path, index=False)
        tracemalloc.start()
        fitted(capsys, path, "--hidden", "0", "--no-report")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(5000)  # for the imports and the compiled code
    assert peak(30_000) - peak(5000) < 25_000 * 16  # a fifth of the added values


@pytest.mark.parametrize("classes", [2, 4])
def test_a_long_table_of_classes_comes_near_the_true_probabilities(classes):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (16_000, 3))
    logits = 2 * np.c_[np.sin(2 * X[:, 0]), X[:, 1] * X[:, 2], X[:, 1], 0 * X[:, 0]][:, :classes]
    truth = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    y = (rng.random((len(X), 1)) > truth.cumsum(1)).sum(1)
    model = hn.Classifier().fit(X[:12_000], y[:12_000])
    assert model.held_out_.rows is not None
    held = model.held_out_.rows
    best = -np.log(truth[held, y[held]]).mean()
    assert model.validation_["log_loss"] == pytest.approx(best, abs=0.04)
    truth, found = truth[12_000:], model.predict_proba(X[12_000:])
    assert (truth * np.log(truth / found)).sum(1).mean() < 0.02


def test_the_family_allows_values_that_the_sample_lacks():
    X, y, _ = long_table(8000)
    y = np.maximum(y, 0)
    assert hn.Regressor(**SMALL).fit(X, y).family_ == ["positive"]
    y[[17, 2345]] = -0.1
    assert hn.Regressor(**SMALL).fit(X, y).family_ == ["real"]
