import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hessnet as hn
from hessnet.cli.process import run
from hessnet.formats.tables import Options
from hessnet.formats.tables import table as table_module
from hessnet.formats.tables.matching import Matched

N = 60
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "load": RNG.uniform(1000, 5000, N).round(1),
        "alloy": RNG.choice(["brass", "steel", "zinc"], N),
        "cast": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, N), "D"),
    }
)
TABLE["wear"] = (TABLE.load / 1000 + (TABLE.alloy == "zinc") + RNG.normal(0, 0.1, N)).round(2)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name="t.csv"):
    text = table if isinstance(table, str) else table.to_csv(index=False)
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.fixture
def fit(capsys):
    def fit(table, *options, target="wear"):
        assert (
            run(
                [
                    "fit",
                    saved(table),
                    "--target",
                    target,
                    "--hidden",
                    "0",
                    "--no-report",
                    "--json",
                    *options,
                ]
            )
            == 0
        )
        return json.loads(capsys.readouterr().out)

    return fit


@pytest.fixture
def predict(capsys):
    def predict(table, *options):
        assert run(["predict", "t.hessnet", saved(table, "new.csv"), *options]) == 0
        return pd.DataFrame(csv.DictReader(io.StringIO(capsys.readouterr().out, newline="")))

    return predict


@pytest.fixture
def refused(capsys):
    def refused(*arguments):
        assert run(arguments) == 2
        out, error = capsys.readouterr()
        assert (out, error.count("\n")) == ("", 1)  # so no fit has begun
        return error

    return refused


def test_the_summary_and_the_predictions(capsys, predict):
    options = ["--target", "WEAR", "--hidden", "2", "--committee", "1"]
    assert run(["fit", saved(TABLE[:45]), *options, "--test", saved(TABLE[45:], "test.csv")]) == 0
    out, error = capsys.readouterr()
    for part in ("wear on 45 rows", "3 categories: alloy", "a linear model", "the 15 test rows"):
        assert part in out
    assert error
    rows = predict(TABLE[45:], "--level", "0.5")
    expected = hn.load("t.hessnet").predict_summary(TABLE[45:].drop(columns="wear"), 0.5)
    found = [rows[f"wear_{part}"].map(float) for part in ("pred", "std", "low", "high")]
    np.testing.assert_array_equal(found, np.squeeze(expected))
    rmse = np.sqrt(np.mean((found[0] - TABLE.wear[45:].to_numpy()) ** 2))
    assert rmse < 0.2
    assert f"RMSE {rmse:.4g};" in out


def test_an_export_gives_the_model_of_the_clean_file(fit, predict):
    fit(TABLE)
    clean = predict(TABLE).wear_pred
    messy = TABLE.assign(
        load=[f"{v:_}".replace(".", ",").replace("_", ".") for v in TABLE.load],
        alloy=[f" {a.upper()} " if n % 3 else a for n, a in enumerate(TABLE.alloy)],
    )
    text = "Wear tests\n\n" + messy.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")
    summary = fit(text)
    assert summary["left_out"] == {"1": "row numbers or ids"}
    assert summary["columns"]["cast"] == "date (day first), as a number"
    assert predict(text).wear_pred.equals(clean)
    assert predict(TABLE.iloc[:, ::-1].assign(more="x")).wear_pred.equals(clean)
    assert predict(
        TABLE.iloc[:, :3].to_csv(header=False, index=False), "--inputs", "1,2,3"
    ).wear_pred.equals(clean)
    # One date cannot show its order, so that of the training file holds.
    one = predict("load,alloy,cast\n2000,zinc,01/02/2024\n2000,zinc,2024-02-01\n").wear_pred
    assert one[0] == one[1]


def test_roles(fit):
    counted = np.arange(1, N + 1)
    table = TABLE.assign(
        Row=counted,
        part_id=RNG.permutation(N) * 1000,
        tag=[f"P-{n}" for n in counted],
        Comments=["too hot", None, None] * 20,
        nothing=None,
        step=counted,
        **{"Reynolds number": counted * 50, "Test No.": counted},
    )
    summary = fit(table)
    assert list(summary["left_out"]) == ["Row", "part_id", "tag", "Comments", "nothing", "Test No."]
    assert "'step' counts up by 1 and is used" in summary["notes"][0]
    assert list(fit(table[["Row", "wear"]])["columns"]) == ["Row"]
    assert list(fit(table, "--inputs", "row,load")["columns"]) == ["load", "Row"]
    assert "load" not in fit(table, "--drop", "load")["columns"]


def test_missing_codes_hold_in_training_prediction_and_python(fit, predict):
    gaps = TABLE.assign(
        load=TABLE.load.mask(TABLE.index < 5), wear=TABLE.wear.mask(TABLE.index > 56)
    )
    fit(gaps)
    expected = predict(gaps).wear_pred
    assert "give --missing -9999" in str(fit(gaps.fillna(-9999))["notes"])
    summary = fit(gaps.fillna(-200), "--missing", "-200")
    assert (summary["rows"], summary["rows_without_target"]) == (57, 3)
    assert predict(gaps.fillna(-200)).wear_pred.equals(expected)
    in_python = hn.load("t.hessnet").predict(gaps.fillna(-200).drop(columns="wear"))
    np.testing.assert_allclose(in_python.ravel(), expected.map(float))
    assert fit(gaps.fillna(-200), "--missing", "load=-200")["rows"] == N


def test_two_numbers_are_classes_and_come_out_as_typed(fit, predict):
    labels = np.where(TABLE.wear > 3, "01", "2.50").astype(object)
    labels[:3] = ["1.0" if labels[0] == "01" else "2.5", "-", ""]
    summary = fit(TABLE.assign(wear=labels))
    assert (list(summary["classes"]), summary["rows"]) == (["01", "2.50"], N - 2)
    rows = predict(TABLE)
    assert (rows.wear_pred[3:] == labels[3:]).mean() > 0.9
    assert list(rows.filter(like="prob")) == ["wear_prob_01", "wear_prob_2.50"]
    assert fit(TABLE.assign(wear=labels), "--task", "regression")["task"] == "regression"


def test_test_rows_with_a_new_class_count_as_wrong(fit):
    test = saved(TABLE.assign(alloy="tin")[:4], "test.csv")
    assert fit(TABLE, "--test", test, target="alloy")["test"]["error_rate"] == 1


@pytest.mark.parametrize("target", ["wear", "alloy"])
def test_test_rows_in_many_blocks_score_as_in_one(fit, monkeypatch, target):
    table = pd.concat([TABLE] * 30, ignore_index=True)
    table = table.assign(load=table.load + RNG.normal(0, 1, len(table)) * table.index)
    table.loc[1200:1500, target] = None
    test = saved(table, "test.csv")
    whole = fit(TABLE, "--test", test, target=target)["test"]
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    matched = Matched(hn.load("t.hessnet").model_, Path(test), Options())
    assert len(matched.parts(None)[0].loaders) > 1
    pooled = fit(TABLE, "--test", test, target=target)["test"]
    assert pooled["rows"] == 1800 - 301
    assert np.hstack([*pooled.values()]) == pytest.approx(np.hstack([*whole.values()]))


def test_prune_checks_all_rows_and_works_on_a_sample(fit, monkeypatch, capsys):
    fit(TABLE)
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    monkeypatch.setattr("hessnet.analysis.distillation._MOST_ROWS", 40)
    assert run(["prune", "t.hessnet", "t.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == N
    X = TABLE.drop(columns="wear")
    whole, small = (hn.load(f"t{n}.hessnet").predict(X, return_std=True) for n in ("", ".pruned"))
    assert small[0] == pytest.approx(whole[0], abs=0.1)
    assert small[1] == pytest.approx(whole[1], rel=0.3)
    assert run(["prune", "t.hessnet", saved(TABLE[:-1], "short.csv")]) == 2
    assert "had 60 rows, not 59" in capsys.readouterr().err


def test_limits_that_come_late_in_a_streamed_table_stay_limits(fit, monkeypatch):
    fit(TABLE)
    table = pd.concat([TABLE] * 30, ignore_index=True).astype({"wear": object})
    table.loc[1790:, "wear"] = ">2"
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    parts, *_ = Matched(hn.load("t.hessnet").model_, Path(saved(table)), Options()).parts(None)
    assert parts.gathered(lambda rows: rows.censored.ravel().tolist()) == [0] * 1790 + [1] * 10


def test_a_bad_second_table_is_refused_before_the_work(fit, capsys):
    fit(TABLE.assign(n=1), "--weight", "n", "--family", "positive")
    below = TABLE.assign(n=1, wear=TABLE.wear.where(TABLE.index != 3, -5))
    assert run(["prune", "t.hessnet", saved(below, "below.csv")]) == 2
    assert "line 5" in capsys.readouterr().err
    test = saved(TABLE.assign(n=0), "test.csv")
    assert run(["fit", "t.csv", "--target", "wear", "--weight", "n", "--test", test]) == 2
    assert "no row with a weight above 0" in capsys.readouterr().err


def test_groups_are_held_out_whole(fit):
    """A batch's own offset can be learnt from its other rows, but not from other batches."""
    batch = np.arange(N) // 6
    table = TABLE.assign(batch=batch, wear=RNG.normal(size=10)[batch] + RNG.normal(0, 0.01, N))
    alone = fit(table, "--categorical", "batch")["held_out"]["rmse"][0]
    grouped = fit(table.assign(same=batch), "--categorical", "batch", "--group", "same")
    assert grouped["held_out"]["rmse"][0] > 5 * alone
    assert grouped["left_out"] == {"same": "the groups"}


def test_every_row_comes_back_as_typed_and_in_order(fit, predict, monkeypatch):
    fit(TABLE)
    ids = ["007", "=1+1", "-5", "@home", "-a", " x ", "1e5", 'a,"b"\r\nc'] * 15
    new = pd.concat([TABLE] * 2).assign(id=ids, wear_pred="old")
    new.iloc[70, 1] = "tin"
    whole = predict(new)
    assert list(whole.id[:8]) == ["007", "'=1+1", "-5", "'@home", "'-a", " x ", "1e5", ids[7]]
    assert list(whole.unseen_category) == [""] * 70 + ["alloy"] + [""] * 49
    assert set(whole.wear_pred_old) == {"old"}
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    np.testing.assert_allclose(predict(new).wear_std.map(float), whole.wear_std.map(float))


def test_a_model_fitted_to_a_frame(predict):
    X = TABLE.drop(columns="wear").assign(
        hot=TABLE.load > 3000, took=pd.to_timedelta(TABLE.load, "min"), code=["NA", "na", "EU"] * 20
    )
    model = hn.Regressor(hidden=()).fit(X, TABLE.wear)
    model.save("t.hessnet")
    np.testing.assert_allclose(predict(X).wear_pred.map(float), model.predict(X), rtol=1e-12)


def test_a_model_fitted_to_an_array(predict, refused):
    X, y = RNG.normal(size=(N, 2)), np.arange(N) % 3
    model = hn.Classifier(hidden=()).fit(X, y)
    model.save("t.hessnet")
    expected, table = list(map(str, model.predict(X))), pd.DataFrame(X, columns=["a", "b"])
    assert list(predict(table).y_pred) == expected
    assert list(predict(table.to_csv(header=False, index=False)).y_pred) == expected
    assert "--inputs" in refused("predict", "t.hessnet", saved(table.assign(c=1)))
    assert list(predict(table[["b", "a"]].assign(c=1), "--inputs", "a,b").y_pred) == expected
    whole = Path(saved(table.assign(c=y)))
    rows = Matched(model.model_, whole, Options(), inputs=["a,b"]).examples()
    assert model.score(rows.X.to_numpy(), rows.y) == model.score(X, y)
    assert list(rows.X.index) == list(range(2, N + 2))


def test_without_a_header_the_target_may_be_absent_later(fit, predict):
    table = TABLE[["wear", "load", "alloy"]]
    fit(table.to_csv(header=False, index=False), target="1")
    full = predict(table.to_csv(header=False, index=False))["1_pred"]
    assert predict(table.iloc[:, 1:].to_csv(header=False, index=False))["1_pred"].equals(full)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.rename(columns={"wear": "w"}), [], "no column 'wear'; its columns are load, alloy"),
        (TABLE.assign(load=[*TABLE.load[:-1], "high"]), [], "line 61: column 'load' holds 'high'"),
        (TABLE.assign(wear=[*TABLE.wear[:-1], np.inf]), [], "line 61: column 'wear' holds 'inf'"),
        (
            TABLE.assign(wear=[*TABLE.wear[:-1], TABLE.wear[:-1].sum()]),
            [],
            "line 61: 'wear' holds the sum",
        ),
        (TABLE[:4], [], "4 rows with 'wear'; a fit needs 5"),
        (TABLE[["wear"]], [], "no column to predict 'wear' from"),
        (TABLE.assign(wear="same"), [], "has 1 class"),
        (TABLE, ["--task", "classification"], "classes in 60 rows"),
        (TABLE, ["--test", "none.csv"], "none.csv: No such file"),
        (TABLE, ["--hidden", "3,0"], "--hidden takes"),
        (TABLE, ["--encoding", "klingon"], "--encoding takes"),
        (TABLE, ["--out", "t.csv"], "is an input"),
        (TABLE, ["--out", "none/m.hessnet"], "cannot be written"),
        (TABLE, ["--out", "."], "cannot be written"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_the_fit(table, options, message, refused):
    saved("earlier", "t.hessnet"), saved(table)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in refused("fit", "t.csv", "--target", "wear", *options)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_numbers_after_a_first_block_of_words_are_no_categories(refused, monkeypatch):
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    table = pd.concat([TABLE.assign(load="off"), TABLE, TABLE])
    assert "line 2: column 'load' holds 'off'" in refused("fit", saved(table), "--target", "wear")


def test_a_late_fault_leaves_the_earlier_predictions(fit, refused, monkeypatch):
    fit(TABLE)
    monkeypatch.setattr(table_module, "BLOCK_CELLS", 1)
    saved("earlier", "out.csv"), saved(TABLE.assign(load=[*TABLE.load[:-1], "high"]))
    assert "line 61" in refused("predict", "t.hessnet", "t.csv", "--out", "out.csv")
    Path("link").symlink_to("t.hessnet")
    assert "is an input" in refused("predict", "t.hessnet", "t.csv", "--out", "link")
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".*"))
