import numpy as np
import pytest
from problems import random_problem

import hessnet as hn

RNG = np.random.default_rng(0)
X, T = RNG.normal(size=(2, 12, 2))


def loss_with(activation="tanh", hidden=3):
    net = hn.Network([2, hidden, 2], activation=activation)
    return hn.Loss(net, X, T), net.init(0)


@pytest.mark.parametrize("seed", range(14))
def test_right_derivatives_pass(seed):
    p = random_problem(seed)
    report = hn.check_derivatives(p.loss, p.w)
    assert report, report
    assert report["gradient"].compared > 0


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_step_follows_the_scale_of_the_data(scale):
    loss, w = loss_with()
    w[:6] /= scale
    loss = hn.Loss(loss.network, scale * X, T)
    assert hn.check_derivatives(loss, w)
    assert not hn.check_derivatives(loss, w, gradient=loss.gradient(w) * np.r_[1.001, np.ones(16)])


def test_a_minimum_passes_though_its_gradient_is_all_rounding():
    loss, w = loss_with()
    assert hn.check_derivatives(loss, hn.minimize(loss, w, prior=1e-9, max_steps=300).w)


@pytest.mark.parametrize("index", range(0, 17, 4))
def test_a_planted_error_of_a_thousandth_is_found(index):
    loss, w = loss_with()
    gradient, hessian = loss.gradient(w), loss.hessian(w).dense()
    gradient[index] *= 1.001
    hessian[index, 1] *= 1.001
    report = hn.check_derivatives(loss, w, gradient=gradient, hessian=hessian)
    assert [check.passed for check in report.checks] == [False, False, True]
    assert report["gradient"].where == f"w[{index}]"
    assert report["Hessian"].where == f"w[{index}] and w[1]"


def test_an_error_outside_the_sampled_weights_is_found():
    loss, w = loss_with(hidden=150)
    gradient = loss.gradient(w)
    for index in np.argsort(-np.abs(gradient))[:2]:
        wrong = gradient * np.where(np.arange(len(w)) == index, 1.001, 1)
        assert not hn.check_derivatives(loss, w, gradient=wrong)["gradient"].passed


@pytest.mark.parametrize(("slope", "bend", "culprit"), [(1.001, 1.001, "h′"), (1, 1.001, "h″")])
def test_a_users_activation_is_checked_by_name(slope, bend, culprit):
    wrong = (np.sin, lambda a: slope * np.cos(a), lambda a: -bend * np.sin(a))
    report = hn.check_derivatives(*loss_with(wrong))
    assert not report["Hessian"].passed
    assert [c.name for c in report.checks[3:] if not c.passed] == [f"{culprit} of layer 1"]


@pytest.mark.parametrize("misprinted", [False, True])
def test_the_misprint_in_the_mixed_block_is_found(misprinted):
    loss, w = loss_with()
    (W1, b1), (W2, _) = loss.network.unpack(w)
    z, delta = np.tanh(X @ W1.T + b1), loss.network.predict(w, X) - T
    slope = 1 - z**2
    mixed = np.einsum("ni,nj,nk,jl->jikl", X, slope, delta, np.eye(3))
    mixed += np.einsum("ni,nl,nj,kl->jikl" if misprinted else "ni,nj,nl,kj->jikl", X, slope, z, W2)
    hessian = loss.hessian(w).dense()
    hessian[:6, 9:15] = mixed.reshape(6, 6)
    assert hn.check_derivatives(loss, w, hessian=hessian).passed is not misprinted


@pytest.mark.parametrize("distance", [0, 1e-13, 1e-10, 1e-8, 1e-6, 1e-4])
@pytest.mark.parametrize("leaky", [False, True])
def test_a_corner_is_no_failure(distance, leaky):
    own = (lambda a: np.maximum(a, 0.1 * a), lambda a: np.where(a > 0, 1, 0.1), lambda a: 0)
    loss, w = loss_with(own if leaky else "relu")
    w[6] = distance - X[0] @ w[:2]
    report = hn.check_derivatives(loss, w)
    assert report, report
    if distance == 0:
        assert report["gradient"].corners == 3  # the unit's two weights and its bias
    if distance >= 1e-6:
        assert report["gradient"].corners == 0
    assert not hn.check_derivatives(loss, w, gradient=1.001 * loss.gradient(w))
