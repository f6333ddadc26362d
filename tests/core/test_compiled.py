"""Compiled passes against the same lines on NumPy."""

import math

import numpy as np
import pytest
from problems import assert_close, compiling, random_problem
from scipy.special import expit

import hessnet as hn
from hessnet.arrays.namespace import erfc
from hessnet.compiler import machine, program
from hessnet.compiler.emitter import Registers
from hessnet.network import passes


def results(net, loss, w, X):
    V = np.random.default_rng(0).normal(size=(len(w), 5))
    return [
        net.predict(w, X),
        net.jacobian(w, X, mode="backward"),
        net.jacobian(w, X, mode="forward"),
        *loss.value_and_gradient(w),
        loss.hessian(w) @ V[:, 0],
        loss.gauss_newton(w) @ V,
        loss.hessian(w).dense() if len(w) < 500 else loss.hessian(w).block(2, 2),
    ]


def assert_same_both_ways(net, loss, w, X):
    with compiling(False):
        expected = results(net, loss, w, X)
    assert not any(each._bound for each in net._passes.values())
    for found, wanted in zip(results(net, loss, w, X), expected, strict=True):
        assert np.asarray(found).dtype == np.asarray(wanted).dtype
        assert_close(found, wanted, 1e-12 if w.itemsize == 8 else 1e-4)
    assert all(each._bound and all(each._bound.values()) for each in net._passes.values())
    assert all(passes._programs.values())


def test_networks_of_other_sizes_share_their_kernels():
    rng, compiled = np.random.default_rng(0), []
    for sizes in [20, 24, 1], [33, 48, 1]:
        net, X = hn.Network(sizes), rng.normal(size=(100, sizes[0]))
        loss, w = hn.Loss(net, X, X[:, 0]), net.init(0)
        assert_close(loss.gradient(w), loss.row_gradients(w).sum(0))
        compiled.append(len(machine._addresses))
    assert compiled[0] == compiled[1] > 0


@pytest.mark.parametrize("seed", [*range(14), 100, 101])
def test_random_graphs(seed):
    p = random_problem(seed, rows=64 + 41 * (seed % 50), custom=False)
    dtype = np.float32 if seed % 4 == 3 else np.float64
    w, X = p.w.astype(dtype), p.X.astype(dtype)
    assert_same_both_ways(p.net, hn.Loss(p.net, X, p.targets, p.weights), w, X)


@pytest.mark.parametrize(
    ("registers", "dtype"),
    [((64, 32), "float32"), ((64, 32), "float64"), ((32, 16), "float32"), ((16, 16), "float64")],
)
def test_wide_layers_and_labels_on_each_kind_of_processor(registers, dtype, monkeypatch):
    processor = program.host()[1]
    monkeypatch.setattr(program, "host", lambda: (Registers(*registers), processor))
    monkeypatch.setattr(passes, "_programs", {})
    rng = np.random.default_rng(0)
    net = hn.Network([19, 301, 13], activation="softplus", output="softmax", skips=[(0, 2)])
    X = np.asfortranarray(rng.normal(size=(333, 19)), dtype)
    loss = hn.Loss(net, X, rng.integers(13, size=333))
    assert_same_both_ways(net, loss, net.init(0).astype(dtype), X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ["exp", "expm1", "tanh", "log", "log1p"])
def test_elementary_functions_to_the_last_bits(name, dtype):
    sizes = np.r_[0, np.geomspace(1e-30, 2000, 20_001), np.nan]
    sizes = sizes[1:] if name == "log" else sizes
    x = (sizes if "log" in name else np.r_[sizes, -sizes, np.inf, -np.inf]).astype(dtype)[:, None]
    compiled = program.Program(
        lambda columns: getattr(columns[0].tape, name)(columns[0]), np.dtype(dtype), [1], []
    )
    found, limits = np.empty_like(x), np.finfo(dtype)
    compiled(len(x), [], [x], found)
    with np.errstate(over="ignore"):
        expected = getattr(np, name)(x.astype(float)).astype(dtype)
    np.testing.assert_allclose(found, expected, rtol=4 * limits.eps, atol=limits.smallest_subnormal)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_sigmoid_is_right_far_into_its_tail(dtype):
    sizes = np.r_[0, np.geomspace(1e-30, 1e30, 2001), np.linspace(0, 800, 20_001), np.inf, np.nan]
    x = np.r_[sizes, -sizes].astype(dtype)[:, None]
    found, limits = np.empty_like(x), np.finfo(dtype)
    program.Program(lambda columns: columns[0].sigmoid(), x.dtype, [1], [])(len(x), [], [x], found)
    np.testing.assert_allclose(found, expit(x.astype(float)), rtol=4 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_erfc_loses_no_more_than_squaring_its_argument_does(dtype):
    x = (np.arange(-6 * 64, 28 * 64) / 64).astype(dtype)[:, None]  # their squares are exact
    found, limits = np.empty_like(x), np.finfo(dtype)
    program.Program(lambda columns: erfc(columns[0]), x.dtype, [1], [])(len(x), [], [x], found)
    expected = [[math.erfc(each)] for each in x.ravel().tolist()]
    np.testing.assert_allclose(found, expected, rtol=16 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sine_units(dtype):
    net, w = hn.Network([1, 1, 1], activation="sine"), np.array([1, 0, 1, 0], dtype)
    sizes = np.r_[np.linspace(0, 300, 5001), np.geomspace(1, np.finfo(dtype).max / 2, 5001)]
    x = np.r_[sizes, -sizes].astype(dtype)[:, None]
    for found, expected in [(net.predict(w, x), np.sin), (net.jacobian(w, x)[:, 0], np.cos)]:
        assert_close(found, expected(x.astype(float)), 4 * np.finfo(dtype).eps)


def test_nothing_is_written_past_the_result():
    for rows in (64, 65, 127, 129):
        X, result = np.ones((rows, 3)), np.full((rows + 40, 3), 7.0)
        program.Program(lambda columns: 2 * columns[0], X.dtype, [3], [])(rows, [], [X], result)
        assert (result[:rows] == 2).all()
        assert (result[rows:] == 7).all()
