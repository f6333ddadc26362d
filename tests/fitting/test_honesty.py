"""Error bars far from the data, and rows that must not be thrown away."""

import numpy as np
import pandas as pd
import pytest

import hessnet as hn

pytestmark = pytest.mark.slow

SMALL = {"hidden": (4,), "committee": 2}


def covered(model, X, y, **options):
    low, high = model.predict_interval(X, **options)
    return np.mean((low <= y) & (y <= high))


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("settings", [{}, {"hidden": ()}], ids=["default", "linear"])
def test_a_hole_is_marked_and_covered(settings):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 3, 40), rng.uniform(7, 10, 40)][:, None]
    function = np.sin if not settings else lambda x: x + np.exp(-((x - 5) ** 2))
    model = hn.Regressor(**settings).fit(x, function(x[:, 0]) + 0.1 * rng.normal(size=80))
    hole = np.linspace(4, 6, 50)[:, None]
    assert covered(model, hole, function(hole[:, 0])) >= 0.9
    assert model.outside(hole).all()
    assert model.outside(np.array([[1.5], [8.5]])).tolist() == [False, False]
    near, far = model.predict(np.array([[9.0], [60.0]]), return_std=True)[1]
    assert far > 30 * near


@pytest.mark.parametrize("typo", [0, 3])
def test_a_miss_within_the_models_own_doubt_is_no_slip(typo, monkeypatch, recwarn):
    rng = np.random.default_rng(0)
    X = np.r_[rng.uniform(-1, 1, (200, 2)), [[1.4, 1.4]]]
    y = np.sin(3 * X[:, 0]) * X[:, 1] + typo * (np.arange(201) == 7)
    suspects = np.isin(np.arange(201), [7 * bool(typo) or 200, 200])[:, None]
    monkeypatch.setattr("hessnet.fit.outliers._suspects", lambda *_: suspects)
    monkeypatch.setattr("hessnet.fit.outliers._dominate", lambda _, s: not s.problem.aside.any())
    monkeypatch.setattr("hessnet.tuning.OUTLIER_GAIN", -np.inf)
    assert hn.Regressor().fit(X, y).model_.outlier_rows.tolist() == [7] * bool(typo)


def test_few_rows_get_a_process_whose_slopes_are_right():
    rng = np.random.default_rng(0)
    X, new = rng.random((15, 2)), rng.uniform(0.1, 0.9, (200, 2))
    model = hn.Regressor().fit(X, np.sin(3 * X[:, 0]) - X[:, 1])
    assert sum(m.share for m in model.members_ if m.recipe == "process") > 0.3
    assert rmse(model.predict(new) - np.sin(3 * new[:, 0]) + new[:, 1]) < 0.04
    steps = [model.predict(new + step) - model.predict(new - step) for step in 1e-6 * np.eye(2)]
    assert model.jacobian(new)[:, 0] == pytest.approx(np.transpose(steps) / 2e-6, abs=1e-4)


def test_repeated_units_are_found_and_new_ones_are_covered(tmp_path):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(130), 6)
    X = np.c_[rng.random((130, 2))[unit], np.tile(np.arange(6.0), 130)]
    y = X[:, 0] + 0.3 * X[:, 2] + rng.normal(0, 0.5, 130)[unit] + rng.normal(0, 0.05, len(X))
    hn.Regressor().fit(X[:180], y[:180]).save(tmp_path / "m")
    model = hn.load(tmp_path / "m")
    assert model.validation_["new_unit_rmse"][0] > 2 * model.validation_["rmse"][0]
    assert covered(model, X[180:], y[180:]) >= 0.92
    known, new = (np.median(model.predict(rows, True)[1]) for rows in (X[:180], X[180:]))
    assert new > 2 * known


@pytest.mark.parametrize("dated", [True, False])
def test_a_later_period_is_judged_by_periods(dated):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.random(400), "day": pd.date_range("2020", periods=400)})
    X = X if dated else X[["x"]]
    y = 2 * X.x + np.sin(np.arange(400) / 60) + 0.1 * rng.normal(size=400)
    model = hn.Regressor(**SMALL).fit(X[:300], y[:300])
    assert model.validation_["later_rmse"][0] > 1.15 * model.validation_["rmse"][0]
    assert covered(model, X[300:], y[300:]) >= 0.92


def test_independent_rows_and_a_factorial_design_have_no_structure():
    rng = np.random.default_rng(0)
    for X in rng.random((125, 3)), np.indices((5, 5, 5)).reshape(3, -1).T / 4:
        model = hn.Regressor(**SMALL).fit(
            X, np.sin(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 125)
        )
        assert not model.model_.structures


def test_a_lone_good_run_in_a_corner_is_kept():
    rng = np.random.default_rng(0)
    X = np.r_[rng.uniform(0, 0.7, (49, 2)), [[1, 1]]]
    y = 60 + 3 * X[:, 0] + 25 * (X.sum(1) == 2) + rng.normal(0, 0.3, 50)
    model = hn.Regressor().fit(X, y)
    assert model.validation_["wild_targets"] == [0]
    assert model.predict(X[-1:])[0] == pytest.approx(y[-1], abs=6)


@pytest.mark.parametrize("seed", [0, 1])
def test_breakdowns_count_in_the_mean_the_deviation_and_the_quantiles(seed):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    y = (
        X[:, 1]
        + rng.normal(0, 0.1, 1500)
        + rng.binomial(1, 0.1 * X[:, 0]) * rng.normal(40, 4, 1500)
    )
    model, at = (
        hn.Regressor(**SMALL, family="real", random_state=seed).fit(X, y),
        np.array([[0.8, 0.5]]),
    )
    mean, std = model.predict(at, return_std=True)
    assert (mean[0], std[0]) == pytest.approx((0.5 + 3.2, 40 * (0.08 * 0.92) ** 0.5), rel=0.3)
    assert model.predict_quantile(at, 0.5)[0] == pytest.approx(0.5, abs=0.1)
    assert model.predict_quantile(at, 0.99)[0] > 35
    steps = [model.predict(at + step) - model.predict(at - step) for step in 1e-6 * np.eye(2)]
    assert model.jacobian(at).ravel() == pytest.approx(np.ravel(steps) / 2e-6, rel=1e-4)


def test_a_log_scale_does_not_hide_breakdowns():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 3))
    y = rng.normal(100 + 20 * X[:, 1], 5)
    y += (rng.random(1000) < 0.1 * X[:, 0]) * rng.uniform(500, 1500, 1000)
    model = hn.Regressor().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)
    assert covered(model, X, y, level=0.99) > 0.98


def test_a_slip_is_kept_only_on_request():
    rng = np.random.default_rng(0)
    X = rng.random((100, 1))
    y = X[:, 0] + rng.normal(0, 0.05, 100) + 500 * (np.arange(100) == 7)
    with pytest.warns(hn.OutlierWarning, match="row 7 "):
        assert rmse(hn.Regressor(hidden=()).fit(X, y).predict(X) - X[:, 0]) < 0.02
    kept = hn.Regressor(hidden=(), outliers="keep", family="real").fit(X, y)
    assert kept.predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


def shops(rows, seed):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(0, 2, 400)
    shop, x = rng.integers(400, size=rows), rng.normal(size=rows)
    return pd.DataFrame({"shop": pd.Categorical(shop), "x": x}), effects[shop] + x, rng


def test_every_label_of_many_has_an_effect(tmp_path):
    (X, y, rng), (new_X, new_y, _) = shops(2000, 0), shops(2000, 1)
    y, new_y = rng.normal(y, 0.2), rng.normal(new_y, 0.2)
    hn.Regressor(**SMALL).fit(X, y).save(tmp_path / "m")
    model, seen = hn.load(tmp_path / "m"), new_X.shop.isin(X.shop)
    assert rmse((model.predict(new_X) - new_y)[seen]) < 0.27
    assert 0.92 < covered(model, new_X, new_y) < 0.98
    assert rmse(model.leave_one_out(X, y) - y) == pytest.approx(model.validation_["rmse"][0], 0.1)


@pytest.mark.parametrize("kind", [hn.Regressor, hn.Classifier])
def test_labels_that_mean_nothing_do_not_leak_their_targets(kind):
    X, _, rng = shops(900, 0)
    scores = kind(**SMALL).fit(X, rng.choice([-1, 1], 900)).validation_
    assert scores["rmse"][0] > 0.97 if kind is hn.Regressor else scores["log_loss"] > 0.68


def test_a_training_row_gets_the_effect_that_the_other_rows_give():
    X, y, _ = shops(900, 0)
    model = hn.Regressor(hidden=()).fit(X, y)
    rows = model._rows(X, y)
    alone = (X.shop.map(X.shop.value_counts()).astype(int) == 1).to_numpy()
    own = model.encoder_.features(rows.coded, rows)[:, -2]
    assert alone.sum() > 20
    assert np.ptp(own[alone]) == 0


def test_input_errors_at_an_optimum_lower_the_mean_and_widen_the_interval():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (200, 1))
    model = hn.Regressor(**SMALL).fit(x, 1 - x[:, 0] ** 2 + rng.normal(0, 0.02, 200))
    mean, std = model.predict(np.zeros((1, 1)), True, input_std=[0.5])
    assert (mean[0], std[0]) == pytest.approx((0.75, 0.25 * 2**0.5), rel=0.08)
    real = 1 - rng.normal(0, 0.5, 5000) ** 2 + rng.normal(0, 0.02, 5000)
    assert covered(model, np.zeros((1, 1)), real, input_std=[0.5]) == pytest.approx(0.95, abs=0.025)
