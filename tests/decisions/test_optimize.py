"""`optimize`, against known optima."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from processes import fitted, runs, truth

import hessnet as hn

KEPT = sorted((Path(__file__).parents[1] / "files" / "kept").glob("*/*.hessnet"))
INPUTS = ["heat", "dose (g)", "passes", "salt"]


def test_the_maximum_has_legal_values_and_its_prediction():
    found = fitted().optimize("max")
    (best,) = found.to_dict("records")
    assert list(found) == [
        *INPUTS,
        "gain_pred",
        "gain_std",
        "gain_low",
        "gain_high",
        "outside_training",
    ]
    assert (best["heat"], best["dose (g)"]) == pytest.approx((150, 1.2), rel=0.03)
    assert (best["passes"], best["salt"], found.passes.dtype.kind) == (4, "K", "i")
    assert best["gain_pred"] == pytest.approx(fitted().predict(found[INPUTS])[0])
    assert np.abs(fitted().jacobian(found[INPUTS])[0, 0, :2] * [80, 2]).max() < 0.01


def test_bounds_fixed_inputs_and_a_constraint_bind():
    rules = [({"heat": 1, "dose (g)": 50}, 180, 180)]
    options = {"bounds": {"salt": ["na", "=Li"], "passes": (5, None)}, "constraints": rules}
    best = fitted().optimize("max", **options).iloc[0]
    # By Lagrange, heat − 150 = −30 × 900 / (900 + 1250).
    assert best.heat + 50 * best["dose (g)"] == pytest.approx(180, abs=1e-6)
    assert (best.heat, best.passes) == pytest.approx((137.4, 5), abs=1.5)
    assert best.salt != "K"
    assert fitted().optimize("min", fixed={"heat": 111.5, "salt": "K"}).iloc[
        0, [0, 3]
    ].tolist() == [111.5, "K"]


def test_whole_numbers_in_a_mixture_add_up_exactly():
    X = pd.DataFrame(np.random.default_rng(0).multinomial(20, [1 / 3] * 3, 60), columns=[*"abc"])
    model = hn.Regressor(hidden=(4,), committee=1).fit(X, (X.a - 8) ** 2 + (X.b - 5) ** 2 + 0.5)
    whole = ({"a": 1, "b": 1, "c": 1}, 20, 20)
    assert model.optimize("min", constraints=[whole]).iloc[0, :3].tolist() == [8, 5, 7]
    best = model.optimize("min", constraints=[whole, ({"a": 3, "b": 7}, 53, 53)])
    assert best.iloc[0, :3].tolist() == [6, 5, 9]
    with pytest.raises(ValueError, match=r"2 a \+ 2 b = 25.*whole numbers"):
        model.optimize("min", constraints=[({"a": 2, "b": 2}, 25, 25)])


def test_a_limit_binds_and_has_its_chance():
    best = fitted("both").optimize({"gain": "max"}, limits={"cost": (None, 2.2)}).iloc[0]
    assert 2.199 < best.cost_pred <= 2.2
    assert (best.heat, best["dose (g)"]) == pytest.approx((142.4, 0.776), rel=0.04)
    assert best.chance_within_limits == pytest.approx(0.5, abs=0.1)
    loose = fitted("both").optimize({"gain": "max"}, limits={"cost": (1, 3.2)})
    assert loose.chance_within_limits[0] > 0.99


def test_a_value_is_reached_by_different_rows():
    found = fitted().optimize(9, n=3)
    assert found.gain_pred.tolist() == pytest.approx([9] * 3, abs=0.01)
    assert len(found[INPUTS].round(1).drop_duplicates()) == 3


def test_two_goals_give_their_trade_off():
    found = fitted("both").optimize({"gain": "max", "cost": "min"}, n=4)
    assert len(found) == 4
    assert (np.diff(found.gain_pred) < 0).all() and (np.diff(found.cost_pred) < -0.1).all()
    # On the front, heat and dose have given way in the ratio 900 × 2 / 100.
    middle = found.iloc[1]
    assert 150 - middle.heat == pytest.approx(18 * (1.2 - middle["dose (g)"]), abs=3)
    assert truth(found).gain[0] > 10.4


def test_tolerances_move_the_answer_from_a_sharp_peak_to_a_broad_one():
    x = np.linspace(0, 10, 150)
    y = 1.3 * np.exp(-(((x - 2) / 0.3) ** 2)) + np.exp(-(((x - 7) / 2) ** 2))
    model = hn.Regressor(hidden=(8, 4), committee=2, family="real").fit(x[:, None], y)
    assert model.optimize("max")[0][0] == pytest.approx(2, abs=0.1)
    assert model.optimize("max", input_std=[0.6])[0][0] == pytest.approx(7, abs=0.2)


def test_the_answer_stays_with_the_data_unless_bounds_reach_beyond():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 1, 200)
    X = pd.DataFrame({"a": a, "b": a + 0.03 * rng.normal(size=200)})
    model = hn.Regressor(hidden=(), family="real").fit(
        X, 2 * X.a - X.b + 0.01 * rng.normal(size=200)
    )
    near = model.optimize("max").iloc[0]
    assert abs(near.a - near.b) < 0.2 and near.a > 0.9 and not near.outside_training
    far = model.optimize("max", bounds={"a": (0, 3)}).iloc[0]
    assert (far.a, far.outside_training) == (3, True)
    assert model.optimize("max", fixed={"a": 0.9, "b": 0.1}).outside_training[0]


@pytest.mark.parametrize("value", [1.6, 2.0, 2.3, 2.9])
def test_a_value_beside_a_direction_is_kept(value):
    best = fitted("both").optimize({"gain": "max", "cost": value}).iloc[0]
    assert best.cost_pred == pytest.approx(value, abs=1e-3)
    heat = 150 + 100 * (value - 2.7) * 0.18 / 1.18
    ideal = pd.DataFrame([[heat, value - heat / 100, 4, "K"]], columns=INPUTS)
    assert best.gain_pred > fitted("both").predict(ideal)[0, 0] - 0.02


def test_values_are_reached_together_or_refused():
    best = fitted("both").optimize({"gain": 9, "cost": 2.5})
    assert (best.gain_pred[0], best.cost_pred[0]) == pytest.approx((9, 2.5), abs=0.01)
    with pytest.raises(hn.GoalError, match=r"gain = 10\.4 together with cost = 1\.2"):
        fitted("both").optimize({"gain": 10.4, "cost": 1.2})


def test_a_value_on_a_log_scale_is_judged_by_its_own_size():
    X = (rng := np.random.default_rng(1)).random((60, 2))
    model = hn.Regressor(hidden=(3,), committee=1).fit(
        X, np.exp(9 * X[:, 0] + rng.normal(0, 0.1, 60))
    )
    assert model.optimize(30).y_pred[0] == pytest.approx(30, rel=0.05)
    with pytest.raises(hn.GoalError):
        model.optimize(25, bounds={0: (0, 0.1)})


@pytest.mark.parametrize("kind", ["a lone peak", "uneven noise"])
def test_caution_never_ends_behind_the_training_rows(kind):
    a, b = (X := (rng := np.random.default_rng(1)).random((40 if "peak" in kind else 400, 2))).T
    peak, noise = np.exp(-((a - 0.7) ** 2 + (b - 0.3) ** 2) / 0.03), rng.normal(size=len(a))
    y = peak + 0.01 * noise if "peak" in kind else 5 * a + noise * (0.02 + 2 * a**6)
    model = hn.Regressor(hidden=(5,), committee=3).fit(X, y)
    assert model.optimize("max").y_pred[0] > model.predict(X).max() - 0.01 * y.std()


def test_a_mixture_keeps_its_total_unless_another_is_given():
    X = pd.DataFrame(
        (100 * np.random.default_rng(0).dirichlet([2] * 3, 40)).round(1), columns=[*"abc"]
    )
    model = hn.Regressor(hidden=(3,), committee=1, outliers="keep").fit(
        X, y := X.a * X.b / 100 + X.c / 9
    )
    for found in (model.optimize("max"), model.suggest(X, y, 2)):
        assert found[[*"abc"]].sum(axis=1).tolist() == pytest.approx([100] * len(found))
    more = model.optimize("max", constraints=[(dict.fromkeys("abc", 1), 110, 110)])
    assert more.iloc[0, :3].sum() == pytest.approx(110)


def test_a_class_is_made_likely():
    best = fitted("classes").optimize("good")
    assert best.grade_pred[0] == "good" and best.grade_prob_good[0] > 0.9
    assert truth(best).gain[0] > 9.5


def test_what_cannot_be_had_is_refused_with_the_nearest():
    with pytest.raises(
        hn.GoalError, match=r"has gain = 20. The nearest has gain = 10\.[45]"
    ) as error:
        fitted().optimize(20)
    assert error.value.nearest.salt[0] == "K"
    with pytest.raises(hn.GoalError, match=r"gain ≥ 10 together with cost ≤ 1\.5"):
        fitted("both").optimize({"gain": "max"}, limits={"gain": (10, None), "cost": (None, 1.5)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": {"gian": "max"}}, "names 'gian'; the targets are 'gain'"),
        ({"goal": "most"}, "'max', 'min' or a value"),
        ({"bounds": {"hat": (1, 2)}}, "the inputs are 'heat', 'dose"),
        ({"bounds": {"heat": (200, 100)}}, "would run from 200 to 100"),
        ({"bounds": {"heat": 5}}, r"must be \(low, high\)"),
        ({"bounds": {"heat": (100, 120)}, "fixed": {"heat": 130}}, "its bounds rule out"),
        ({"fixed": {"salt": "Cs"}}, "the categories are '=Li', 'K', 'Na'"),
        ({"fixed": {"heat": "warm"}}, "which is no number"),
        ({"limits": {"gain": (5, 3)}}, r"must be \(low, high\)"),
        ({"constraints": [({"salt": 1}, 0, 1)]}, "cannot add up"),
        ({"constraints": [({"heat": 1, "passes": -2}, None, 50)]}, "heat − 2 passes ≤ 50.*from 86"),
        ({"n": 0}, "n must be"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fitted().optimize(**{"goal": "max"} | options)


@pytest.mark.slow
@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_kept_model_gives_settings_that_it_can_read_back(path):
    model = hn.load(path)
    goal = model.classes_[0] if hasattr(model, "classes_") else {model.target_names_[0]: "max"}
    found = model.optimize(goal)
    best, inner = found.iloc[:, : model.n_features_in_], model.model_
    value = inner.expected(inner.coded(best))[0, 0]
    name = inner.target.output_names[0] + "_pred" * (not hasattr(model, "classes_"))
    assert value == pytest.approx(found[name][0], rel=1e-6)
    lowest = model.optimize({next(iter(goal)) if isinstance(goal, dict) else goal: "min"})
    assert value > lowest[name][0]


def test_the_chance_of_a_count_takes_in_its_ends():
    X, _ = runs()
    y = np.random.default_rng(0).poisson(X["dose (g)"] * 2 + 0.2)
    model = hn.Regressor(hidden=(), family="count").fit(X, y)
    best = model.optimize("max", limits={"y": (0.5, 2)})
    chances = np.exp([model.log_density(best[INPUTS], [count])[0] for count in (1, 2)])
    assert best.chance_within_limits[0] == pytest.approx(chances.sum())
