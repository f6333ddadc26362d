"""The 2-2-1 network that the docs work out by hand."""

import numpy as np
import pytest

import hessnet as hn

NET = hn.Network([2, 2, 1], activation="relu")
START = NET.pack([([[0.6, -0.2], [-0.3, 0.5]], [0.1, 0.2]), ([[1.0, -0.5]], [0.2])])
X = [[1.0, 2.0]]
LOSS = hn.Loss(NET, X, [1.0])


def digits(expected):
    return pytest.approx(np.array(expected), rel=0, abs=1e-15)


def test_forward():
    assert NET.predict(START, X) == digits([[0.05]])
    assert LOSS.value(START) == digits(0.45125)


def test_gradient():
    (W1, b1), (W2, b2) = NET.unpack(LOSS.gradient(START))
    assert digits([[-0.95, -1.9], [0.475, 0.95]]) == W1
    assert b1 == digits([-0.95, 0.475])
    assert digits([[-0.285, -0.855]]) == W2
    assert b2 == digits([-0.95])


def test_one_step():
    w = START - 0.1 * LOSS.gradient(START)
    after = [([[0.695, -0.01], [-0.3475, 0.405]], [0.195, 0.1525]), ([[1.0285, -0.4145]], [0.295])]
    assert w == digits(NET.pack(after))
    assert NET.predict(w, X) == digits([[0.9348775]])
    assert round(LOSS.value(w), 8) == 0.00212047


def test_nudge():
    w = START.copy()
    w[0] = 0.601
    assert LOSS.value(w) == digits(0.4503005)
    assert LOSS.value(w) - LOSS.value(START) == digits(-0.0009495)


def test_an_inactive_unit_gets_no_gradient():
    w = START.copy()
    w[0] = -0.8
    (W1, b1), (W2, _) = NET.unpack(LOSS.gradient(w))
    assert not np.r_[W1[0], b1[0], W2[0, 0]].any()
    assert np.r_[W1[1], b1[1], W2[0, 1]].all()


def test_second_derivatives():
    # ∂ŷ/∂W₁[1,1] = w₂[1] x₁ = 1 and ∂ŷ/∂w₂[1] = h₁ = 0.3; their mixed derivative is x₁ = 1.
    assert LOSS.gauss_newton(START).dense()[0, 6] == digits(0.3)
    assert LOSS.hessian(START).dense()[0, 6] == digits(0.3 - 0.95)
    assert NET.jacobian(START, X) == digits([[[0.75, -0.45]]])
