"""Each approximation against its own definition and its order of error."""

import numpy as np
import pytest
from problems import assert_close, random_problem

import hessnet as hn

approximate = hn.approximate
RNG = np.random.default_rng(0)
NET = hn.Network([2, 3, 2, 2])
X, T = RNG.normal(size=(2, 9, 2))
LOSS, W = hn.Loss(NET, X, T), NET.init(0)

DIFFERENCES = {
    "forward": (
        lambda step: approximate.gradient_by_differences(LOSS, W, step=step, central=False),
        LOSS.gradient(W),
        1,
    ),
    "central": (
        lambda step: approximate.gradient_by_differences(LOSS, W, step=step),
        LOSS.gradient(W),
        2,
    ),
    "jacobian": (
        lambda step: approximate.jacobian_by_differences(NET, W, X, step=step),
        NET.jacobian(W, X),
        2,
    ),
    "errors": (
        lambda step: approximate.hessian_by_error_differences(LOSS, W, step=step),
        LOSS.hessian(W).dense(),
        2,
    ),
    "gradients": (
        lambda step: approximate.hessian_by_gradient_differences(LOSS, W, step=step),
        LOSS.hessian(W).dense(),
        2,
    ),
}


@pytest.mark.parametrize("name", DIFFERENCES)
def test_order_of_error(name):
    method, exact, order = DIFFERENCES[name]
    coarse, fine = (np.abs(method(step) - exact).max() for step in (1e-2, 1e-3))
    assert np.log10(coarse / fine) == pytest.approx(order, abs=0.05)
    assert_close(method(None), exact, 1e-6)


def test_differences_follow_their_definitions():
    E, (e, f) = LOSS.value, 0.1 * np.eye(len(W))[:2]
    assert DIFFERENCES["forward"][0](0.1)[0] == pytest.approx((E(W + e) - E(W)) / 0.1)
    assert DIFFERENCES["central"][0](0.1)[0] == pytest.approx((E(W + e) - E(W - e)) / 0.2)
    four = E(W + e + f) - E(W + e - f) - E(W - e + f) + E(W - e - f)
    assert DIFFERENCES["errors"][0](0.1)[0, 1] == pytest.approx(four / 0.04)


def test_the_quick_diagonal_follows_its_recursion():
    layers, z = NET.unpack(W), [X]
    for matrix, biases in layers[:-1]:
        z.append(np.tanh(z[-1] @ matrix.T + biases))
    first, second, expected = NET.predict(W, X) - T, np.ones_like(T), []
    for (matrix, _), inputs in zip(layers[::-1], z[::-1], strict=True):
        expected.insert(0, (second.T @ inputs**2, second.sum(0)))
        slope = 1 - inputs**2
        second = slope**2 * (second @ matrix**2) - 2 * inputs * slope * (first @ matrix)
        first = slope * (first @ matrix)
    found = approximate.diagonal_without_cross_terms(LOSS, W)
    assert_close(found, NET.pack(expected))
    exact = LOSS.hessian(W).diagonal()
    assert_close(found[9:], exact[9:])  # only the first layer has cross terms to lose
    assert np.abs(found - exact)[:9].max() > 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_the_inverse_built_from_rows_can_take_more_later(seed):
    p = random_problem(seed, rows=50)
    inverse = approximate.OuterProductInverse(len(p.w), alpha=0.01)
    for rows in (slice(1), slice(1, 20), slice(20, None)):
        inverse.add(p.loss.on_rows(rows), p.w)
    expected = np.linalg.inv(p.loss.gauss_newton(p.w).dense() + 0.01 * np.eye(len(p.w)))
    assert_close(inverse.matrix, expected, 1e-9)
