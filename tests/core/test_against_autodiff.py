"""Every exact method against autograd, over seeded random graphs."""

import itertools

import autograd
import numpy as np
import pytest
from problems import POISSON, assert_close, random_problem

import hessnet as hn
from hessnet.derivatives import dense, tiles
from hessnet.derivatives.layer_pairs import plan_pair

pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")


@pytest.fixture(params=[*range(42), *POISSON], scope="module")
def problem(request):
    return random_problem(request.param)


@pytest.fixture(scope="module", params=["hessian", "gauss_newton"])
def curvatures(request, problem):
    """One of hessnet's curvatures, and the matrix that it should be."""
    p = problem
    if request.param == "hessian":
        return p.loss.hessian(p.w), autograd.hessian(p.value)(p.w)
    J = autograd.jacobian(p.logits)(p.w, p.X)
    M = autograd.hessian(lambda a: p.row_errors(a).sum())(p.logits(p.w, p.X))
    return p.loss.gauss_newton(p.w), np.einsum("nkv,nkml,mlw->vw", J, M, J, optimize=True)


def input_jacobian(p):
    return lambda X: autograd.jacobian(lambda X: p.predict(p.w, X).sum(axis=0))(X)


def test_prediction_value_and_gradient(problem):
    p = problem
    assert_close(p.net.predict(p.w, p.X), p.predict(p.w, p.X))
    assert_close(p.loss.value(p.w), p.value(p.w))
    assert_close(p.loss.gradient(p.w), autograd.grad(p.value)(p.w))
    value, gradient = p.loss.value_and_gradient(p.w)
    assert value == p.loss.value(p.w)
    assert np.array_equal(gradient, p.loss.gradient(p.w))


def test_row_gradients(problem):
    p = problem
    expected = autograd.jacobian(lambda w: p.row_errors(p.logits(w, p.X)))(p.w)
    assert_close(p.loss.row_gradients(p.w), expected)


@pytest.mark.parametrize("mode", ["auto", "backward", "forward"])
def test_input_jacobian(problem, mode):
    p = problem
    assert_close(p.net.jacobian(p.w, p.X, mode=mode), input_jacobian(p)(p.X).transpose(1, 0, 2))


def test_weight_jacobian(problem):
    p = problem
    assert_close(p.net.weight_jacobian(p.w, p.X), autograd.jacobian(p.predict)(p.w, p.X))


def test_input_hessian(problem):
    p, last = problem, problem.net.sizes[-1] - 1
    expected = [autograd.hessian(lambda x: p.predict(p.w, x[None])[0, last])(x) for x in p.X]
    assert_close(p.net.input_hessian(p.w, p.X, output=last), expected)


def test_vector_jacobian_products(problem):
    p = problem
    cotangent = np.random.default_rng(0).normal(size=p.targets.shape)
    expected = autograd.grad(lambda w, X: (p.predict(w, X) * cotangent).sum(), (0, 1))(p.w, p.X)
    for found, wanted in zip(p.net.vjp(p.w, p.X, cotangent), expected, strict=True):
        assert_close(found, wanted)


def test_output_covariance(problem):
    p, (N, D) = problem, problem.X.shape
    roots = np.random.default_rng(0).normal(size=(N, D, D))
    J, each = input_jacobian(p)(p.X).transpose(1, 0, 2), roots @ roots.mT
    assert_close(p.net.output_covariance(p.w, p.X, each), J @ each @ J.mT)
    assert_close(p.net.output_covariance(p.w, p.X, each[0]), J @ each[0] @ J.mT)


def test_products(curvatures):
    H, expected = curvatures
    V = np.random.default_rng(0).normal(size=(len(expected), 3))
    for _ in range(3):  # the last round runs on the kept record
        assert_close(H @ V[:, 0], expected @ V[:, 0])
    assert_close(H @ V, expected @ V)


def test_dense_diagonal_and_trace(curvatures):
    H, expected = curvatures
    assert_close(H.dense(), expected)
    assert_close(H.diagonal(), np.diag(expected))
    assert_close(H.trace(), np.trace(expected))


@pytest.mark.parametrize("inputs_first", [True, False])
@pytest.mark.parametrize("tile_values", [1, 8, 1000])
def test_every_way_to_sum_layer_pairs(curvatures, inputs_first, tile_values, monkeypatch):
    H, expected = curvatures
    monkeypatch.setattr(tiles, "_TILE_VALUES", tile_values)
    monkeypatch.setattr(
        dense, "plan_pair", lambda *args: plan_pair(*args)._replace(inputs_first=inputs_first)
    )
    monkeypatch.setattr(dense, "plan", dense.plan.__wrapped__)
    monkeypatch.setattr(dense.Plan, "cost_for", lambda *_: 0)
    found = H.dense()
    assert_close(found, expected)
    assert np.array_equal(found, found.T)
    assert_close(H.diagonal(), np.diag(expected))


def test_blocks_of_two_layers(curvatures):
    H, expected = curvatures
    layers = range(1, len(H.network.sizes))
    rows = [np.hstack([H.block(first, second) for second in layers]) for first in layers]
    assert_close(np.vstack(rows), expected)


def test_float32_stays_float32(problem, curvatures):
    p, (H, expected) = problem, curvatures
    w, X = p.w.astype(np.float32), p.X.astype(np.float32)
    loss = hn.Loss(p.net, X, p.targets, p.weights)
    single = loss.hessian(w) if H.exact else loss.gauss_newton(w)
    for found, wanted in [
        (single.dense(), expected),
        (single.diagonal(), np.diag(expected)),
        (single @ p.w, expected @ p.w),
        (loss.gradient(w), p.loss.gradient(p.w)),
        *((method(w, X), method(p.w, p.X)) for method in (p.net.predict, p.net.jacobian)),
    ]:
        assert found.dtype == np.float32
        assert_close(found, wanted, 2e-4)


def test_gradient_matches_central_differences():
    for seed, step in itertools.product(range(6), [1e-6]):
        p = random_problem(seed)
        steps = step * np.eye(len(p.w))
        differences = [(p.loss.value(p.w + s) - p.loss.value(p.w - s)) / (2 * step) for s in steps]
        assert_close(p.loss.gradient(p.w), differences, 1e-7)
