"""Stacking, warps and screening, each on inputs whose answer is known."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import skew

from hessnet.data.screening import components, screened
from hessnet.data.warps import choose_warp, warped
from hessnet.fit.recipes import Recipe
from hessnet.fit.search import Candidate
from hessnet.fit.selection import Stack
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import Problem
from hessnet.targets.stacking import least_cross_entropy, least_squares

N = 20_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def problem_of(targets, output="linear", weights=None):
    weights = np.ones((len(targets), 1)) if weights is None else weights
    return Problem(np.zeros((len(targets), 1)), targets, weights, output)


def test_independent_errors_are_weighed_by_their_precision(rng):
    errors = rng.normal(size=(3, N, 1)) * np.array([1, 2, 2])[:, None, None]
    weights = least_squares(errors, problem_of(np.zeros((N, 1))))
    assert weights == pytest.approx([4 / 6, 1 / 6, 1 / 6], abs=0.015)


def test_no_weight_is_negative_even_where_that_would_cancel_an_error(rng):
    error = rng.normal(size=(N, 1))
    weights = least_squares(np.array([error, 2 * error]), problem_of(np.zeros((N, 1))))
    assert weights == pytest.approx([1, 0], abs=1e-6)


def test_one_far_miss_and_rows_without_weight_do_not_decide(rng):
    outputs = rng.normal(size=(2, 200, 1)) * np.array([0.1, 1])[:, None, None]
    outputs[:, 0], outputs[0, 1:20] = [[1e4], [9e3]], 50
    weights = np.r_[1, np.zeros(19), np.ones(180)][:, None]
    assert least_squares(outputs, problem_of(np.zeros((200, 1)), weights=weights))[0] > 0.9


def test_the_sum_of_the_weights_calibrates_logits(rng):
    logits = 2 * rng.normal(size=(N, 1))
    problem = problem_of(1.0 * (rng.random((N, 1)) < expit(logits)), "sigmoid")
    weights = least_cross_entropy(np.array([2 * logits, rng.normal(size=(N, 1))]), problem)
    assert weights == pytest.approx([0.5, 0], abs=0.06)  # three standard errors


def test_classes_that_are_parted_without_error_do_not_make_it_certain():
    logits = np.tile([[-1.0], [1.0]], (10, 1))
    (weight,) = least_cross_entropy(logits[None], problem_of(1.0 * (logits > 0), "sigmoid"))
    assert 1 < weight < 3


def test_a_slight_candidate_is_dropped_and_a_yardstick_gets_no_share(rng):
    sizes, names = [1, 1, 5, 0.5], ["deep", "sine", "slight", "linear"]
    each = [size * rng.normal(size=(1, N, 1)) for size in sizes]
    candidates = [Candidate(Recipe(name, np.zeros(0)), 1, name != "linear") for name in names]
    target, problem = Numbers.of(["y"], np.zeros(0)), problem_of(np.zeros((N, 1)))
    stack = Stack.of(target, candidates, each, problem)
    assert np.ravel(stack.weights)[:2] == pytest.approx(0.5, abs=0.02)
    assert not np.any(stack.weights[2:])
    np.testing.assert_array_equal(stack.linear, each[3][0])


@pytest.mark.parametrize("kind", ["normal", "uniform", "two values"])
def test_a_plain_column_gets_no_warp(kind, rng):
    values = {"normal": rng.normal(size=2000), "uniform": rng.random(2000)}
    assert choose_warp(values.get(kind, 1.0 * (rng.random(2000) < 0.02))) is None


@pytest.mark.parametrize("side", [1, -1])
def test_a_warp_evens_a_long_tail_and_follows_the_units(side, rng):
    values = side * rng.lognormal(0, 1.5, 2000)
    centre, width = choose_warp(values)
    assert abs(skew(warped(values, centre, width))) < 0.5 < 4 < abs(skew(values))
    assert choose_warp(7 * values - 3) == pytest.approx((7 * centre - 3, 7 * width))


def test_a_typo_does_not_squash_the_other_values(rng):
    values = np.r_[rng.normal(size=500), 1e6]
    even = warped(values, *choose_warp(values))
    assert np.corrcoef(even[:-1], values[:-1])[0, 1] > 0.99
    assert even[:-1].std() > 0.4 * even.std()


def test_screening_finds_lines_and_curves_and_passes_over_a_copy(rng):
    X = rng.normal(size=(400, 100))
    X[:, 50] = X[:, 3] + 0.01 * rng.normal(size=400)
    y = 2 * X[:, 3] + X[:, 20] ** 2 - 0.5 * X[:, 77] + 0.1 * rng.normal(size=400)
    assert set(screened(X, y[:, None], np.ones((400, 1)), 3)) in ({3, 20, 77}, {20, 50, 77})


def test_screening_ignores_rows_without_weight(rng):
    X, counted = rng.normal(size=(400, 30)), np.arange(400) < 200
    y = np.where(counted, X[:, 4], 100 * X[:, 9])
    assert screened(X, y[:, None], 1.0 * counted[:, None], 1).tolist() == [4]


def test_components_span_the_data_with_a_mean_variance_of_one(rng):
    axes = np.linalg.qr(rng.normal(size=(40, 3)))[0]
    X = rng.normal(size=(500, 3)) * [5, 2, 1] @ axes.T
    projection = components(X, 3)
    np.testing.assert_allclose(axes @ axes.T @ projection, projection, atol=1e-10)
    assert ((X @ projection) ** 2).mean() == pytest.approx(1)
