import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hessnet as hn
from hessnet.cli.process import run

KEPT = Path(__file__).parents[1] / "files" / "kept" / "version-2"
TARGETS = {"many-classes": "low", "wide": "3"}


@pytest.fixture
def explain(capsys):
    def call(*arguments, status=0):
        assert run(["explain", *map(str, arguments)]) == status
        out, error = capsys.readouterr()
        return error if status else json.loads(out) if "--json" in arguments else out

    return call


def test_the_worked_example_has_all_its_digits(explain):
    text = explain()
    for end in ("0.05", "0.45125", "−1.9", "−0.855", "0.4503005", "−0.0009495", "−0.00095"):
        assert f"= {end}\n" in text
    for end in ("−0.3475", "1.0285", "0.615", "0.9348775", "0.00212047", "−1.1"):
        assert f"= {end}\n" in text
    for words in ("this input only", "no proof", "new data", "factors of one product"):
        assert words in text


def test_json(explain):
    told = explain("--json")
    assert_allclose(
        told["gradient"], [-0.95, -1.9, 0.475, 0.95, -0.95, 0.475, -0.285, -0.855, -0.95]
    )
    assert told["new_loss"] == pytest.approx(0.00212047, abs=1e-9)
    zeros = {q["name"] for q in told["inactive"] if q["value"] == 0 and "∂L" in q["name"]}
    assert zeros == {"∂L/∂W₁[1,1]", "∂L/∂W₁[1,2]", "∂L/∂b₁[1]", "∂L/∂w₂[1]"}


def test_markdown_maths_is_plain_latex(explain):
    maths = explain("--markdown", "--layers", "2,2,3", "--output", "softmax").split("$$")[1::2]
    assert len(maths) > 50
    assert all(m.isascii() and m.count("{") == m.count("}") for m in maths)
    assert any(r"\frac{\partial L}{\partial o_{1}} = \hat{y}_{1} - y_{1}" in m for m in maths)


def test_options(explain):
    command = "--layers 1,1 --weights 2,1 --input -3 --target 5 --rate 0.01 --json"
    told = explain(*command.split())
    assert (told["loss"], told["gradient"], told["new_weights"]) == (50, [30, -10], [1.7, 1.1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--weights 1,2", "9 needed, 2 given"),
        ("--input 1,nan", "not a number"),
        ("--layers 9999999,9999999", "the limit is 20,000"),
        ("--layers 2", "such as 2,3,1"),
        ("--activation swish", "unknown activation"),
        ("--rate 1e300", "overflows"),
        ("--rate -1", "positive"),
        ("--nudge 0", "must not be 0"),
        ("--check W9", "W1[1,1] to b2"),
        ("--row 3", "needs a MODEL"),
    ],
)
def test_bad_input(explain, arguments, message):
    assert message in explain(*arguments.split(), status=2)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.uniform(10, 20, 40).round(2), "kind": ["a", "b"] * 20})
    rows = X.assign(cost=50 + X["size"] ** 2 + rng.normal(size=40), label=list("pqr" * 14)[:40])
    rows.to_csv(folder / "rows.csv", index=False)
    for kind, name in ((hn.Regressor, "cost"), (hn.Classifier, "label")):
        kind(hidden=(2,), committee=1, n_jobs=1).fit(X, rows[name]).save(folder / f"{name}.hessnet")
    return folder, rows


def test_a_saved_models_row(explain, saved):
    folder, rows = saved
    path, row = folder / "cost.hessnet", rows.iloc[2]
    told, model = explain(path, "--data", folder / "rows.csv", "--row", 3, "--json"), hn.load(path)
    error = model.predict(rows[["size", "kind"]])[2] - row.cost
    assert told["loss"] == pytest.approx((error / model.target_scale_.spread[0]) ** 2 / 2)
    assert "Member 1 of 1" in told["about"] and "standardised" in told["about"]
    typed = explain(path, "--input", f"{row['size']}, a", "--target", row.cost, "--json")
    assert typed["gradient"] == pytest.approx(told["gradient"])
    other = explain(path, "--data", folder / "rows.csv", "--row", 3, "--target", 0, "--json")
    assert other["input"] == told["input"] and other["target"] < told["target"]
    assert "no row 41" in explain(path, "--data", folder / "rows.csv", "--row", 41, status=2)
    assert "size, kind" in explain(path, status=2)


def test_a_saved_classifier(explain, saved):
    path = saved[0] / "label.hessnet"
    assert explain(path, "--input", "12,b", "--target", "q", "--json")["target"] == [0, 1, 0]
    assert "classes p, q, r" in explain(path, "--input", "12,b", "--target", "z", status=2)


def test_typed_decimals_meet_the_corner(explain):
    text = explain("--weights", "0.6,-0.2,-1.2,0.5,0.1,0.2,1,-0.5,0.2", "--check", "W1[2,1]")
    assert "relu′(0) = 0\n" in text and "on the corner" in text and "e−17" not in text
    assert "meets the corner of h₂" in text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("many-classes", ["times 0.63", "1.26, need not be 1", "ŷ₂: P(grade is low)", "x₁: load"]),
        ("wide", ["Only its last layer", "3 fixed layers", "ŷ: wear"]),
    ],
)
def test_a_member_is_described_as_it_is_and_its_update_does_not_overshoot(explain, name, words):
    told = explain(
        KEPT / f"{name}.hessnet", "--data", KEPT / "rows.csv", "--target", TARGETS[name], "--json"
    )
    assert [each for each in words if each not in told["about"]] == [] and "%" not in told["about"]
    assert told["new_loss"] < told["loss"]
