"""The report, the further columns of predict, refit and prune."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hessnet as hn
from hessnet.cli.process import run

N = 80
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "load": RNG.uniform(0, 10, N).round(2),
        "idle": RNG.normal(size=N).round(2),
        "alloy": RNG.choice(["brass", "zinc"], N),
        "batch": np.arange(N) // 4,
    }
)
TABLE["wear"] = (2 * TABLE.load + (TABLE.alloy == "zinc") + RNG.normal(0, 0.1, N)).round(2)


@pytest.fixture
def hessnet(tmp_path, monkeypatch, capsys):
    """Runs a command with the table in t.csv, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def command(line, table=TABLE):
        table.to_csv("t.csv", index=False)
        return run(line.split()), *capsys.readouterr()

    fit = "fit t.csv --target wear --hidden 0 --group batch --missing -200 --no-report"
    assert command(fit)[0] == 0
    return command


def test_fit_writes_a_report_that_names_a_typos_line(hessnet):
    typo = TABLE.assign(wear=TABLE.wear + 5 * (TABLE.index == 40))
    _, out, _ = hessnet("fit t.csv --target wear --hidden 0 --out m.hessnet", typo)
    assert "Report: m.report.html" in out
    assert "line 42" in Path("m.report.html").read_text("utf-8")
    assert not Path("t.report.html").exists()


def test_predict_marks_rows_outside_and_gives_reasons(hessnet):
    TABLE.to_csv("training.csv", index=False)
    rows = TABLE[:2].assign(load=[5, 50])
    line = "predict t.hessnet t.csv --slopes --input-std Load=0.5 --influence training.csv"
    _, out, notes = hessnet(line, rows)
    found = pd.read_csv(io.StringIO(out))
    assert found.outside_training.tolist() == [0, 1]
    assert "outside the training data" in notes
    assert found.wear_per_load.tolist() == pytest.approx([2, 2], 0.01)
    assert found.wear_std[0] == pytest.approx(np.hypot(0.1, 2 * 0.5), 0.02)
    columns = ["load", "idle", "alloy"]
    added = hn.load("t.hessnet").influence(TABLE[columns], TABLE.wear, rows[columns])
    assert found.influential_lines[1].startswith(f"{np.abs(added[1]).argmax() + 2};")


def test_a_small_change_moves_the_model_into_a_new_file(hessnet):
    before = Path("t.hessnet").read_bytes()
    summary = json.loads(hessnet("refit t.hessnet t.csv --json", TABLE[3:])[1])
    assert (summary["how"], summary["rows"], summary["model"]) == ("moved", 77, "t.refit.hessnet")
    assert hn.load("t.refit.hessnet").n_rows_ == 77
    assert Path("t.hessnet").read_bytes() == before


def test_suggest_sees_results_that_have_changed(hessnet):
    line = "suggest t.hessnet t.csv -n 1 --maximize wear"
    for table, refitted in (TABLE[::-1], False), (TABLE.assign(wear=-TABLE.wear), True):
        _, out, notes = hessnet(line, table)
        assert ("refitted" in notes) == refitted == (pd.read_csv(io.StringIO(out)).load[0] < 5)


@pytest.mark.parametrize(("new", "classes"), [(5, [2, 5, 10]), ("maybe", ["10", "2", "maybe"])])
def test_a_new_class_beside_those_of_a_model_from_python(hessnet, new, classes):
    table = TABLE.assign(wear=np.where(TABLE.load > 5, 10, 2))
    hn.Classifier(hidden=()).fit(table[["load"]], table.wear).save("c.hessnet")
    table["wear"] = table.wear.astype(object).mask(TABLE.load > 8, new)
    assert f"new in 'wear': {new}" in hessnet("refit c.hessnet t.csv", table)[2]
    assert hn.load("c.refit.hessnet").classes_.tolist() == classes


def test_a_refit_names_a_slip_that_has_taken_anothers_place(hessnet):
    first, second = (TABLE.assign(wear=TABLE.wear + 900 * (TABLE.index == n)) for n in (40, 10))
    hessnet("fit t.csv --target wear --hidden 0 --no-report", first)
    _, out, notes = hessnet("refit t.hessnet t.csv", second)
    assert "Moved" in out
    assert "wild on line 12;" in notes


def test_a_refit_counts_and_checks_its_rows_as_a_fit_does(hessnet):
    weighed = TABLE.assign(w=1 * (TABLE.index >= 20))
    hessnet("fit t.csv --target wear --weight w --hidden 0 --no-report", weighed)
    assert "60 rows, from 60" in hessnet("refit t.hessnet t.csv", weighed)[1]
    assert "3 rows with 'wear'; a fit needs 5" in hessnet("refit t.hessnet t.csv", weighed[-3:])[2]
    assert "--inputs" not in hessnet("refit t.hessnet t.csv", weighed.drop(columns="load"))[2]


def test_a_new_fit_keeps_the_missing_codes_and_the_groups(hessnet):
    changed = TABLE.assign(
        alloy=TABLE.alloy.mask(TABLE.index < 10, "tin"),
        idle=TABLE.idle.mask(TABLE.index > 70, -200),
    )
    assert "new fit" in hessnet("refit t.hessnet t.csv", changed)[1]
    model = hn.load("t.refit.hessnet")
    assert model.encoder_.categories[2] == ["brass", "tin", "zinc"]
    assert model.encoder_.lowest[1] > -5
    assert model.model_.schema.group == "batch"


def test_prune_says_what_is_left(hessnet):
    _, out, _ = hessnet("prune t.hessnet t.csv --keep 2 --remove inputs")
    assert "inputs without effect: idle" in out
    assert hn.load("t.pruned.hessnet").n_weights_ == 3


@pytest.mark.parametrize(
    ("line", "table", "words"),
    [
        ("refit t.hessnet t.csv", TABLE.drop(columns="load"), "no column 'load'"),
        ("prune t.hessnet t.csv", TABLE.drop(columns="wear"), "no column 'wear'"),
        ("prune t.hessnet t.csv", TABLE[:50], "80 rows, not 50"),
        ("prune t.hessnet t.csv --keep 2.5", TABLE, "keep must be"),
        ("refit t.hessnet t.csv --out t.hessnet", TABLE, "is an input"),
        ("predict t.hessnet t.csv --input-std alloy=1", TABLE, "no numeric input"),
        ("predict t.hessnet t.csv --input-std load", TABLE, "COL=STD"),
    ],
)
def test_a_mismatch_is_refused_and_nothing_is_lost(hessnet, line, table, words):
    before = Path("t.hessnet").read_bytes()
    status, _, message = hessnet(line, table)
    assert (status, words in message) == (2, True), message
    assert sorted(path.name for path in Path().iterdir()) == ["t.csv", "t.hessnet"]
    assert Path("t.hessnet").read_bytes() == before
