"""`hessnet optimize`, `hessnet suggest`, `--where` and `--contributions`."""

import io
import json
from dataclasses import replace
from math import inf
from pathlib import Path

import pandas as pd
import pytest
from processes import fitted, runs

from hessnet.cli.conditions import Conditions
from hessnet.cli.process import run


@pytest.fixture
def hessnet(tmp_path, monkeypatch, capfd):
    """Runs a command beside m.hessnet and t.csv, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    fitted("both").save("m.hessnet")
    pd.concat(runs(), axis=1).to_csv("t.csv", index=False)
    return lambda *arguments: (run(arguments), *capfd.readouterr())


@pytest.mark.parametrize(
    ("typed", "option", "expected"),
    [
        (["110 <= heat<150.5"], "bounds", {"heat": [110, 150.5]}),
        (["HEAT ≥ 1.2e2", "-2*heat >= -300"], "bounds", {"heat": [120, 150]}),
        (["passes < 5", "'dose (g)' = 1"], "bounds", {"passes": [-inf, 4], "dose (g)": [1, 1]}),
        (["salt = k, Na", "salt != Na"], "bounds", {"salt": ["K"]}),
        (["salt = =Li"], "bounds", {"salt": ["=Li"]}),
        (
            ["2*passes <= 9", "dose (g) < 5e-1"],
            "bounds",
            {"passes": [-inf, 4], "dose (g)": [-inf, 0.5]},
        ),
        (["4 > cost"], "limits", {"cost": [-inf, 4]}),
        (
            ["heat + 50 dose (g) <= 400 - passes*2"],
            "constraints",
            [({"heat": 1, "dose (g)": 50, "passes": 2}, -inf, 400)],
        ),
        (["passes = 3dose (g)"], "constraints", [({"passes": 1, "dose (g)": -3}, 0, 0)]),
    ],
)
def test_where_is_read(typed, option, expected):
    assert Conditions(fitted("both").model_, typed).options[option] == expected


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("hat < 4", "the names are 'heat', 'dose"),
        ("__import__('os').getpid() < heat", "names 'os'"),
        ("heat * passes < 9", "takes a comparison"),
        ("heat passes < 9", "takes a comparison"),
        ("heat", "takes a comparison"),
        ("heat <", "is no number"),
        ("heat < warm", "is no number"),
        ("heat < heat", "takes a comparison"),
        ("gain = 5-7", "takes a comparison"),
        ("salt < K", "by = or !="),
        ("salt = Cs", "the categories are"),
        ("heat + cost < 4", "a target in a sum"),
        ("5 < heat < 4", "leaves no value"),
    ],
)
def test_where_is_refused(typed, message):
    with pytest.raises(ValueError, match=message):
        Conditions(fitted("both").model_, [typed])


def test_an_exponent_is_no_column():
    model = fitted("both").model_
    model = replace(model, schema=replace(model.schema, names=["a", "e", "n", "salt"]))
    assert Conditions(model, ["a + 2e <= 5e-3"]).options["constraints"] == [
        ({"a": 1, "e": 2}, -inf, 0.005)
    ]


def test_optimize_writes_what_python_finds(hessnet):
    goal = "optimize", "m.hessnet", "--maximize", "gain", "--where", "cost <= 2.2"
    status, out, _ = hessnet(*goal, "--json")
    expected = fitted("both").optimize({"gain": "max"}, limits={"cost": (None, 2.2)})
    assert (status, json.loads(out)) == (0, expected.to_dict("records"))
    out = hessnet(*goal, "--where", "salt != K, Na")[1]
    assert pd.read_csv(io.StringIO(out)).salt[0] == "'=Li"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "give a goal"),
        (("--reach", "gain"), "takes COL=VALUE"),
        (("--reach", "gain=99"), "The nearest has gain = 10."),
        (("--maximize", "gain", "--minimize", "gain"), "only one goal"),
        (("--maximize", "gain", "--out", "m.hessnet"), "is an input"),
    ],
)
def test_optimize_refuses(hessnet, options, message):
    status, out, said = hessnet("optimize", "m.hessnet", *options)
    assert (status, out) == (2, "")
    assert message in said


def test_suggest_takes_runs_under_way_and_candidates(hessnet):
    with Path("t.csv").open("a") as file:
        file.write("150,1.2,4,K,,\n")
    runs(6, 1)[0].iloc[:, ::-1].to_csv("c.csv", index=False)
    status, out, said = hessnet("suggest", "m.hessnet", "t.csv", "-n", "2", "--candidates", "c.csv")
    found = pd.read_csv(io.StringIO(out))
    assert (status, said) == (0, "Note: rows without a result are taken as under way: 1\n")
    assert found.heat.tolist() == pytest.approx(
        runs(6, 1)[0].heat[found.candidate_line - 2].tolist()
    )


def test_a_campaign_starts_from_five_rows_with_percentages_and_dates(hessnet):
    rows = [
        f"{10 + 7 * n}%,2024-03-{1 + n * 3 % 5:02},{'yes' if n % 2 else 'no'},{n * n}.5"
        for n in range(5)
    ]
    Path("few.csv").write_text("\n".join(["fill,day,dried,y", *rows]))
    assert hessnet("fit", "few.csv", "--target", "y", "--hidden", "0")[0] == 0
    rules = "--where", "fill <= 30%", "--where", "day >= 2024-03-03"
    assert hessnet("suggest", "few.hessnet", "few.csv", *rules, "--out", "next.csv")[0] == 0
    found = pd.read_csv("next.csv")
    assert len(found) == 4 and found.fill.str[:-1].astype(float).between(10, 30).all()
    assert set(found.day) <= {"2024-03-03", "2024-03-04", "2024-03-05"}
    chosen = hessnet("suggest", "few.hessnet", "few.csv", "--candidates", "next.csv")[1]
    assert sorted(pd.read_csv(io.StringIO(chosen)).day) == sorted(found.day)
    for rule in ("day >= 2024", "fill <= 30"):
        assert hessnet("optimize", "few.hessnet", "--maximize", "y", "--where", rule)[0] == 2
    again = pd.read_csv(io.StringIO(hessnet("predict", "few.hessnet", "next.csv")[1]))
    assert again.y_pred.tolist() == pytest.approx(found.y_pred.tolist())


def test_contributions_add_up(hessnet):
    runs(3, 1)[0].to_csv("new.csv", index=False)
    found = pd.read_csv(
        io.StringIO(hessnet("predict", "m.hessnet", "new.csv", "--contributions")[1])
    )
    parts = found.filter(like="cost_from_")
    assert parts.shape == (3, 4)
    assert (found.cost_average + parts.sum(axis=1)).tolist() == pytest.approx(
        found.cost_pred.tolist()
    )
