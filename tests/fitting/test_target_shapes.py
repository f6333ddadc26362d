"""Counts, amounts, shares, lifetimes, gaps, weights and known errors."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit

import hessnet as hn
from hessnet.targets.errors import Shape
from hessnet.targets.families import Family

pytestmark = pytest.mark.slow

SMALL = {"hidden": (3,), "committee": 2}
RNG = np.random.default_rng(0)
X = RNG.random((2300, 2))
A, OLD, NEW = X[:, 0], slice(300), slice(300, None)
TARGETS = {
    "real": RNG.normal(3 * A - 1, 0.3),
    "positive": RNG.lognormal(8 * A, 0.2),
    "count": RNG.poisson(np.exp(3 * A - 1)).astype(float),
    (0.0, 1.0): expit(RNG.normal(8 * A - 4, 0.5)),
    (0.0, 100.0): RNG.normal(70 + 50 * A, 8).clip(0, 100),
}


@cache
def fitted(family):
    return hn.Regressor(**SMALL).fit(X[OLD], TARGETS[family][OLD])


@pytest.mark.parametrize("family", TARGETS, ids=str)
def test_the_family_is_found_and_nothing_is_impossible(family):
    model, y = fitted(family), TARGETS[family][NEW]
    assert model.family_ == [family]
    low, high = model.model_.target.families[0].ends
    every = np.array(model.predict_summary(np.r_[X[NEW], 9 * X[:50] - 4], 0.999))
    assert low <= every[[0, 2, 3]].min() <= every[[0, 2, 3]].max() <= high
    assert np.isfinite(every).all()
    for level in 0.1, 0.5, 0.9:  # on a pile or a count, a quantile lies between two shares
        found = model.predict_quantile(X[NEW], level)
        assert np.mean(y < found) - 0.06 < level < np.mean(y <= found) + 0.06
    assert model.predict(X[NEW]).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("family", TARGETS, ids=str)
def test_slopes_the_file_and_the_analyses_follow_the_family(family, tmp_path):
    model, y = fitted(family), TARGETS[family]
    steps = [model.predict(X[:9] + step) - model.predict(X[:9] - step) for step in 1e-6 * np.eye(2)]
    assert model.jacobian(X[:9])[:, 0] == pytest.approx(np.transpose(steps) / 2e-6, 1e-4, 1e-6)
    model.save(tmp_path / "m")
    assert np.array_equal(hn.load(tmp_path / "m").predict_summary(X), model.predict_summary(X))
    error = np.sqrt(np.mean((model.leave_one_out(X[OLD], y[OLD]) - y[OLD]) ** 2))
    assert error == pytest.approx(model.validation_["rmse"][0], rel=0.15)
    for changed in model.refit(X[:310], y[:310]), model.prune(X[OLD], y[OLD], keep=8):
        assert changed.family_ == [family]
        assert np.std(changed.predict(X) - model.predict(X)) < 0.15 * y.std()
    hn.write_report(model, X[OLD], y[OLD], tmp_path / "r.html")
    assert "is taken as" in (tmp_path / "r.html").read_text("utf-8")


def test_densities_and_the_chances_of_counts_add_up_to_one():
    counts = np.arange(2000.0)
    chances = np.exp(fitted("count").log_density(X[[0] * 2000], counts))
    assert chances.sum() == pytest.approx(1, 1e-4)
    assert chances @ counts == pytest.approx(fitted("count").predict(X[:1])[0], 0.04)
    shares = expit(np.linspace(-15, 15, 3001))
    density = np.exp(fitted((0.0, 1.0)).log_density(X[[0] * 3001], shares))
    assert np.trapezoid(density, shares) == pytest.approx(1, 1e-3)


@pytest.mark.parametrize("skew", [0, -0.7, 1.2])
def test_skewed_errors_against_integrals(skew):
    shape = Shape(7.0, skew)

    def moment(power, end=np.inf):
        return quad(lambda e: e**power * np.exp(shape.log_density(e)), -np.inf, end)[0]

    assert [moment(n) for n in range(3)] == pytest.approx([1, 0, shape.variance], abs=1e-3)
    assert moment(0, shape.quantile(0.9)) == pytest.approx(0.9)
    assert Shape(7.0).quantile(0.9) == pytest.approx(stats.t(7).ppf(0.9))


@pytest.mark.parametrize("ceiling", [None, 9.0])
def test_a_scale_and_its_inverse(ceiling):
    family, z = Family("bounded", 1.0, ceiling, 1.0, ceiling, 2.0), np.linspace(-8, 8, 9)
    assert family.latent(family.value(z)) == pytest.approx(z)


@pytest.mark.parametrize(("family", "value"), [("positive", -1), ("count", 0.5), ((0, 9), 10)])
def test_a_family_that_the_data_contradict_names_the_row(family, value):
    y = np.where(np.arange(30) == 17, value, np.arange(30) % 5)
    with pytest.raises(ValueError, match=r"row 17 .*does not allow"):
        hn.Regressor(family=family).fit(X[:30], y)


@pytest.mark.parametrize("family", ["log", (3, 1), {"other": "real"}, 5])
def test_a_family_that_is_none(family):
    with pytest.raises(ValueError, match="family"):
        hn.Regressor(family=family).fit(X[:30], A[:30])


@pytest.mark.parametrize("side", [1, -1])
def test_censored_values_are_limits(side):
    truth = side * TARGETS["real"][OLD]
    limits = side * np.minimum(side * truth, 1.0)
    censored = side * (limits != truth)
    model = hn.Regressor(hidden=()).fit(X[OLD], limits, censored=censored)
    mean, std = model.predict(np.array([[0.95, 0.5]]), return_std=True)
    assert (side * mean[0], std[0]) == pytest.approx((1.85, 0.3), abs=0.1)
    assert model.refit(X[5:300], limits[5:], censored=censored[5:]).predict(X[:9]) == pytest.approx(
        model.predict(X[:9]), abs=0.05
    )


def test_known_errors_weigh_the_rows_and_stay_out_of_the_noise():
    rng = np.random.default_rng(1)
    errors = rng.choice([0.02, 2.0], 300)
    model = hn.Regressor(hidden=()).fit(X[OLD], rng.normal(3 * A[OLD] - 1, errors), y_std=errors)
    mean, std = model.predict(X[NEW], return_std=True)
    assert np.abs(mean - 3 * A[NEW] + 1).max() < 0.02
    assert np.median(std) < 0.03


def test_weights_that_sum_to_one_count_as_ones():
    model = hn.Regressor(**SMALL).fit(X[OLD], TARGETS["real"][OLD], np.full(300, 1 / 300))
    assert model.predict(X) == pytest.approx(fitted("real").predict(X), abs=0.01)


def test_a_target_that_is_mostly_missing_costs_the_other_nothing(tmp_path):
    rare = np.where(np.arange(300) < 25, TARGETS["count"][OLD], np.nan)
    y = pd.DataFrame({"wave": np.sin(6 * A[OLD]), "rare": rare})
    model = hn.Regressor(hidden=(5,), committee=2, family={"rare": "count"}).fit(X[OLD], y)
    assert model.family_[1] == "count"
    assert np.abs(model.predict(X[NEW])[:, 0] - np.sin(6 * A[NEW])).mean() < 0.05
    assert len(model.suspicious_rows(X[OLD], y)) == 325
    hn.write_report(model, X[OLD], y, tmp_path / "r.html")
    assert "nan" not in (tmp_path / "r.html").read_text("utf-8").split()


def test_a_limit_is_no_bound_and_what_lies_beyond_it_is_not_known():
    truth = 3 * TARGETS["real"][OLD] + 3
    limits = truth.clip(3.5, 5.5)
    model = hn.Regressor(**SMALL).fit(X[OLD], limits, censored=np.sign(truth - limits))
    low, high = model.predict_interval(ends := np.array([[0.02, 0.5], [0.98, 0.5]]))
    assert np.all((low < [0.2, 8.8]) & (high > [0.2, 8.8]))
    with pytest.raises(ValueError, match=r"is above 5\.5, which"):
        hn.Regressor(family=(0, 5.5)).fit(X[OLD], limits, censored=truth > limits)
    assert model.outside(ends).all()


def test_expected_counts_are_right_on_average():
    model = hn.Regressor(**SMALL).fit(X, TARGETS["count"], np.full(len(X), 10))
    assert model.predict(X).mean() == pytest.approx(TARGETS["count"].mean(), rel=0.02)


def test_one_heavy_row_does_not_set_the_error_bars():
    model = hn.Regressor(hidden=()).fit(X[OLD], TARGETS["real"][OLD], np.r_[1e3, np.ones(299)])
    low, high = model.predict_interval(X[NEW])
    assert np.mean((low < TARGETS["real"][NEW]) & (TARGETS["real"][NEW] < high)) > 0.92


def test_a_few_values_among_zeros():
    model = hn.Regressor(**SMALL).fit(X[:200], np.r_[5, 7, 120, np.zeros(197)])
    assert np.median(model.predict_quantile(X, 0.95)) < 1
    assert np.median(model.predict(X, return_std=True)[1]) < 30
