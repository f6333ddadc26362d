"""What a curvature offers beyond its entries."""

import pickle

import numpy as np
import pytest
from problems import assert_close, compiling
from scipy import optimize
from scipy.sparse.linalg import cg, eigsh

import hessnet as hn
from hessnet.derivatives import curvature, products

RNG = np.random.default_rng(0)
NET = hn.Network([4, 7, 5, 2])
X = RNG.normal(size=(60, 4))
LOSS, W = hn.Loss(NET, X, np.sin(X[:, :2])), NET.init(0)
B = RNG.normal(size=(len(W), 2))


@pytest.fixture(params=["direct", "matrix-free"])
def either_way(request, monkeypatch):
    if request.param == "matrix-free":
        monkeypatch.setattr(curvature, "fits_in_memory", lambda *_: False)


def test_it_keeps_its_own_weights():
    w = W.copy()
    H = LOSS.hessian(w)
    w[:] = 0
    assert np.array_equal(H.dense(), LOSS.hessian(W).dense())


@pytest.mark.usefixtures("either_way")
def test_solve_with_an_indefinite_matrix():
    H = LOSS.hessian(W)
    damped = H.dense() + 0.3 * np.eye(len(W))
    assert np.linalg.eigvalsh(damped)[0] < 0
    assert_close(H.solve(B, damping=0.3), np.linalg.solve(damped, B), 1e-7)
    assert_close(
        H.solve(B[:, 0], damping=2), np.linalg.solve(damped + 1.7 * np.eye(87), B[:, 0]), 1e-7
    )


@pytest.mark.usefixtures("either_way")
def test_a_singular_matrix_asks_for_damping():
    with pytest.raises(np.linalg.LinAlgError, match="damping"):
        LOSS.on_rows(slice(3)).gauss_newton(W).solve(B[:, 0])


@pytest.mark.usefixtures("either_way")
def test_eigenvalues_come_with_the_asked_end_first():
    H = LOSS.hessian(W)
    spectrum = np.linalg.eigvalsh(H.dense())
    assert_close(H.eigenvalues(3), spectrum[:-4:-1], 1e-9)
    assert_close(H.eigenvalues(3, which="smallest"), spectrum[:3], 1e-8)
    assert_close(H.eigenvalues(len(W)), spectrum[::-1])
    values, vectors = H.eigenpairs(2)
    assert_close(H @ vectors, vectors * values, 1e-8)


@pytest.mark.usefixtures("either_way")
def test_repeated_and_zero_eigenvalues_are_all_found():
    net = hn.Network([30, 4])  # each output has the same block
    inputs = RNG.normal(size=(10, 30))
    G = hn.Loss(net, inputs, np.zeros((10, 4))).gauss_newton(net.init(0))
    assert_close(G.eigenvalues(5), np.linalg.eigvalsh(G.dense())[:-6:-1], 1e-9)
    assert np.abs(G.eigenvalues(3, which="smallest")).max() < 1e-6


def test_spectral_density_has_the_spectrums_moments():
    H = LOSS.hessian(W)
    spectrum, density = np.linalg.eigvalsh(H.dense()), H.spectral_density(probes=100, steps=40)
    for power in range(3):
        standard_error = np.sqrt(2 * (spectrum ** (2 * power)).mean() / (100 * len(W)))
        found = density.weights @ density.nodes**power
        assert found == pytest.approx((spectrum**power).mean(), abs=4 * standard_error)
    assert density.nodes[[0, -1]] == pytest.approx(spectrum[[0, -1]])
    grid = np.linspace(spectrum[0] - 30, spectrum[-1] + 30, 2000)
    assert np.trapezoid(density(grid), grid) == pytest.approx(1, 1e-3)


def test_scipys_solvers_take_it_as_it_is():
    G = LOSS.gauss_newton(W)
    assert eigsh(G, 1)[0] == pytest.approx(G.eigenvalues(1))
    b = G @ B[:, 0]
    assert_close(G @ cg(G, b, rtol=1e-6)[0], b, 1e-5)
    assert_close(B[:, 0] @ G, b)
    assert_close((2 * G + G.T) @ B[:, 0], 3 * b)


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr"])
def test_scipys_minimisers_take_it_as_it_is(method):
    arguments = {"jac": LOSS.gradient, "hess": LOSS.hessian, "options": {"maxiter": 15}}
    assert optimize.minimize(LOSS.value, W, method=method, **arguments).fun < LOSS.value(W) / 10


def test_a_matrix_too_large_for_memory_is_refused_at_once():
    net = hn.Network([1000, 1000, 1])
    H = hn.Loss(net, np.ones((2, 1000)), np.ones(2)).hessian(net.init(0))
    with pytest.raises(MemoryError, match=r"1,002,001 × 1,002,001 matrix of 8,032.0 GB.*H @ v"):
        H.dense()
    assert H.block(2, 2).shape == (1001, 1001)


@pytest.mark.parametrize(("cap", "forward_passes"), [(1 << 20, 2), (100, 5)])
def test_repeated_products_reuse_the_record_up_to_a_cap(cap, forward_passes, monkeypatch):
    monkeypatch.setattr(products, "RECORD_BYTES", cap)
    calls = []
    counted = (lambda a: calls.append(a) or np.sin(a), np.cos, lambda a: -np.sin(a))
    net = hn.Network([4, 3, 2], activation=counted)
    H = hn.Loss(net, X, X[:, :2]).hessian(net.init(0))
    for _ in range(5):
        H @ np.ones(net.n_weights)
    assert len(calls) == forward_passes


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("sizes", "output"), [([20, 40, 1], "sigmoid"), ([30, 25, 4], "linear")])
def test_large_dense_matrices_agree_with_products(sizes, output, compiled):
    net = hn.Network(sizes, output=output)
    for rows in (70, 1500):
        loss = hn.Loss(net, RNG.normal(size=(rows, sizes[0])), RNG.random((rows, sizes[-1])))
        v = net.init(1)
        with compiling(compiled):
            for H in (loss.hessian(net.init(0)), loss.gauss_newton(net.init(0))):
                matrix = H.dense()
                assert np.array_equal(matrix, matrix.T)
                assert_close(matrix @ v, H @ v)


def test_a_very_sparse_mask_needs_no_unmasked_matrix():
    full = hn.Network([300, 400, 1]).n_weights
    mask = np.isin(np.arange(full), [0, 301, full - 401, full - 400, full - 1])
    net = hn.Network([300, 400, 1], mask=mask)
    loss = hn.Loss(net, RNG.normal(size=(9, 300)), np.ones(9))
    for H in (loss.hessian(np.ones(5)), loss.gauss_newton(np.ones(5))):
        assert_close(H.dense(), H @ np.eye(5))


@pytest.mark.usefixtures("either_way")
def test_one_huge_eigenvalue_hides_none_of_the_next():
    inputs = np.random.default_rng(1).normal(size=(200, 150)) * np.r_[1e5, np.ones(149)]
    H = hn.Loss(net := hn.Network([150, 1]), inputs, np.zeros(200)).hessian(net.init(0))
    assert H.eigenvalues(8) == pytest.approx(np.linalg.eigvalsh(H.dense())[:-9:-1], rel=1e-4)


def test_a_used_curvature_can_be_pickled():
    H = hn.Loss(NET, np.r_[X, X], np.r_[X, X][:, :2]).hessian(W)
    H.solve(H @ W, damping=1)
    assert np.array_equal(pickle.loads(pickle.dumps(H)) @ W, H @ W)
