"""The default fit on generated tables, whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from sklearn.linear_model import BayesianRidge

import hessnet as hn

pytestmark = pytest.mark.slow


def table(truth, inputs, rows, noise, seed=0):
    """Training rows, then 2,000 new ones."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows + 2000, inputs))
    y = truth(X) + (noise(X) if callable(noise) else noise) * rng.normal(size=len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def covered(model, X, y):
    low, high = model.predict_interval(X)
    return (low <= y) & (y <= high)


@pytest.mark.parametrize(
    ("truth", "inputs", "rows", "noise", "most"),
    [
        (friedman, 8, 300, 1.0, 1.2),
        (friedman, 200, 400, 1.0, 1.2),
        (friedman, 4, 200, 0.0, 0.03),
        (lambda X: X @ np.arange(10), 10, 100, 1.0, 1.12),
        (lambda X: X[:, :3] @ [6, -4, 4], 300, 80, 0.5, 0.65),
        (lambda X: 0 * X[:, 0], 8, 150, 1.0, 1.06),
        (lambda X: np.sin(20 * X[:, 0]), 1, 150, 0.1, 0.115),
    ],
    ids=["smooth", "irrelevant", "noise-free", "linear", "wider than long", "pure noise", "wiggly"],
)
def test_accuracy_is_near_the_noise(truth, inputs, rows, noise, most):
    X, y, new_X, new_y = table(truth, inputs, rows, noise)
    model = hn.Regressor().fit(X, y)
    assert rmse(model, new_X, new_y) < most
    assert covered(model, new_X, new_y).mean() > 0.9


@pytest.fixture(scope="module")
def varying():
    data = table(lambda X: np.sin(6 * X[:, 0]) + X[:, 1], 2, 700, lambda X: 0.05 + 0.5 * X[:, 0])
    return hn.Regressor().fit(*data[:2]), *data[2:]


def test_intervals_follow_the_noise(varying):
    model, X, y = varying
    inside = covered(model, X, y)
    assert 0.93 <= inside.mean() <= 0.97
    assert all(0.9 <= inside[X[:, 0] // 0.25 == quarter].mean() <= 0.99 for quarter in range(4))
    noise, _ = model.predict_uncertainty(X)
    assert np.median(np.abs(np.log(noise / (0.05 + 0.5 * X[:, 0])))) < 0.12


def test_the_models_part_widens_away_from_the_data(varying):
    model, rows = varying[0], [[0.5, 0.5], [1.5, 0.5], [4.0, 4.0]]
    noise, uncertain = model.predict_uncertainty(rows)
    assert 5 * uncertain[0] < uncertain[1] < uncertain[2]
    assert np.hypot(noise, uncertain) == pytest.approx(model.predict(rows, return_std=True)[1])
    assert model.outside(rows).tolist() == [False, True, True]


def test_density_interval_and_deviation_describe_one_distribution(varying):
    model, row = varying[0], [[0.7, 0.2]]
    mean, std, low, high = (part[0] for part in model.predict_summary(row, 0.8))
    grid = mean + std * np.linspace(-60, 60, 6001)
    density = np.exp(model.log_density(row * len(grid), grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, 1e-4)
    assert np.trapezoid(density * (grid - mean) ** 2, grid) == pytest.approx(std**2, 1e-2)
    assert quad(lambda t: np.interp(t, grid, density), low, high, epsabs=1e-4)[0] == pytest.approx(
        0.8, 1e-3
    )


@pytest.mark.parametrize("size", [30, 1e9])
def test_a_few_wild_targets_do_not_ruin_the_fit(size):
    X, y, new_X, new_y = table(friedman, 4, 200, 0.5)
    y[:5] += size * np.array([1, -1, 2, 3, -2])
    with pytest.warns(hn.OutlierWarning, match="rows 0, 1, 2, 3, 4 "):
        model = hn.Regressor().fit(X, y)
    assert model.validation_["wild_targets"] == [5]
    assert rmse(model, new_X, new_y) < 0.65
    assert set(model.suspicious_rows(X, y).row[:5]) == set(range(5))


def test_no_hidden_layer_is_a_bayesian_ridge():
    X, y, new_X, _ = table(lambda X: X @ [1, 2, 3], 3, 300, 0.5)
    mean, std = hn.Regressor(hidden=()).fit(X, y).predict(new_X, return_std=True)
    ridge_mean, ridge_std = BayesianRidge().fit(X, y).predict(new_X, return_std=True)
    assert mean == pytest.approx(ridge_mean, abs=0.01)
    assert np.median(std / ridge_std) == pytest.approx(1, abs=0.1)


def awkward_tables():
    X, y, *_ = table(lambda X: X[:, 0] - X[:, 1] ** 2, 2, 40, 0.02)
    yield pytest.param(np.c_[X, np.ones(40), X[:, 0], np.full(40, np.nan)], y, id="idle columns")
    yield pytest.param(X.repeat(3, 0), y.repeat(3), id="repeated rows")
    yield pytest.param(X * [1e300, 1e-300], 1e-200 * y, id="magnitudes")
    yield pytest.param(X, np.c_[1e9 * y, 1e-9 * X[:, 1]], id="targets on two scales")
    yield pytest.param(np.r_[X[:-1], [[1e12, X[-1, 1]]]], y, id="one wild input")
    yield pytest.param(X, X[:, 0], id="exact")


@pytest.mark.parametrize(("X", "y"), list(awkward_tables()))
def test_awkward_tables_are_fitted_sensibly(X, y):
    mean, std = hn.Regressor().fit(X, y).predict(X, return_std=True)
    assert np.all(np.median(np.abs(mean - y), axis=0) < 0.05 * np.ptp(y, axis=0))
    assert np.all((std > 0) & np.isfinite(std))


@pytest.mark.parametrize("X", [np.arange(20.0)[:, None], np.ones((20, 2)), np.eye(2)])
@pytest.mark.parametrize("value", [0.0, 42.0])
def test_a_constant_target(X, value):
    model = hn.Regressor().fit(X, np.full(len(X), value))
    mean, std = model.predict(X + 1, return_std=True)
    assert mean == pytest.approx(value, abs=1e-6)
    assert np.all((std > 0) & (std < 1e-3))
    assert np.isfinite(model.log_density(X, mean)).all()


def test_separable_classes_are_sure_near_the_data_and_less_so_by_the_border():
    X, y, new_X, new_y = table(lambda X: X[:, 0] > X[:, 1], 3, 120, 0)
    model = hn.Classifier().fit(X, y)
    assert -model.log_density(new_X, new_y).mean() < 0.1
    assert 0.05 < model.predict_proba([[0.5, 0.5, 0.5]])[0, 0] < 0.95


def test_a_class_of_one_row_and_labels_that_are_noise():
    X, y, new_X, _ = table(lambda X: 0 * X[:, 0], 4, 150, 1)
    labels = np.r_[2, y[1:] > 0]
    probabilities = hn.Classifier().fit(X, labels).predict_proba(new_X)
    assert probabilities.mean(0) == pytest.approx(np.bincount(labels) / 150, abs=0.05)
    assert probabilities.std(0).max() < 0.12


@pytest.mark.parametrize("seed", [1, 2])
def test_rare_events_are_not_set_aside(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((1200, 3)), (rng.random(1200) < 0.08) * rng.gamma(4, 25, 1200)
    model = hn.Regressor().fit(X[:200], y[:200])
    assert model.validation_["wild_targets"] == [0]
    assert model.predict(X).mean() == pytest.approx(y[:200].mean(), 0.3)
    assert covered(model, X[200:], y[200:]).mean() > 0.85


def test_error_bars_allow_for_a_gap_and_for_a_new_category():
    rng = np.random.default_rng(0)
    kinds, x = rng.integers(60, size=900), rng.normal(size=900)
    X = pd.DataFrame({"x": x, "kind": pd.Categorical(kinds)})
    y = x + rng.normal(size=60)[kinds] + 0.1 * rng.normal(size=900)
    seen = kinds < 20
    model = hn.Regressor(hidden=()).fit(X[seen], y[seen])
    _, std = model.predict(X[~seen], return_std=True)
    assert np.quantile(std, [0, 0.95]) == pytest.approx(np.std((y - x)[seen]), 0.15)
    assert covered(model, X[~seen], y[~seen]).mean() > 0.85
    assert 0.9 < covered(model, X[seen].assign(x=np.nan), y[seen]).mean() < 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_typo_among_the_inputs_spoils_neither_the_fit_nor_the_refit(seed):
    X, y, new_X, new_y = table(lambda X: np.sin(8 * X[:, 0]) + 4 * X[:, 1], 3, 120, 0.2, seed)
    mistyped = X.copy()
    mistyped[3, 1] = -999
    model = hn.Regressor().fit(mistyped, y)
    assert rmse(model, new_X, new_y) < 0.3
    assert rmse(model.refit(X, y), new_X, new_y) < 0.25
    with pytest.raises(ValueError, match="column 1 had another range"):
        model.prune(X, y)


def test_a_group_that_leaves_too_few_rows_is_refused():
    X, y, *_ = table(friedman, 4, 120, 1)
    with pytest.raises(ValueError, match="one group holds 92%"):
        hn.Regressor().fit(X, y, groups=np.arange(120).clip(109) // 5)


def test_one_wild_target_takes_no_long_tail_with_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=1000) + 1.3 * (np.arange(1000) % 250 == 1)
    assert hn.Regressor(hidden=()).fit(X, y).validation_["wild_targets"] == [0]
    y[0] = 99999
    with pytest.warns(hn.OutlierWarning, match="row 0 "):
        assert hn.Regressor(hidden=()).fit(X, y).validation_["wild_targets"] == [1]


def test_a_huge_input_does_not_flatten_its_column_for_a_plain_network():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (300, 2))
    y = np.sin(X[:, 0]) + X[:, 1] + 0.05 * rng.normal(size=300)
    X[0, 0] = 1e6
    model = hn.Regressor(hidden=(4,), committee=1).fit(X, y)
    assert np.std(model.predict(X[1:]) - y[1:]) < 0.1


@pytest.mark.parametrize("shape", ["few of many inputs", "many related inputs"])
def test_a_wide_table_of_classes(shape):
    rng = np.random.default_rng(0)
    causes, X = rng.normal(size=(2500, 3)), rng.normal(size=(2500, 200))
    if shape == "few of many inputs":
        X[:, [7, 90, 150]] = causes
    else:
        X += causes @ rng.normal(size=(3, 200))
    y = np.argmax([causes[:, 0], causes[:, 1], causes[:, 2] ** 2 - 0.7], axis=0)
    model = hn.Classifier().fit(X[:500], y[:500])
    error = np.mean(model.predict(X[500:]) != y[500:])
    assert error < 0.12
    assert model.validation_["linear_error_rate"] > 0.25
    # A held-out row meets one network, and a new row the whole committee, which errs 0.03 less.
    assert -0.03 < model.validation_["error_rate"] - error < 0.07
