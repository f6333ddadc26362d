"""Saturated units and huge logits, on NumPy (one row) and in compiled code (many)."""

import numpy as np
import pytest

import hessnet as hn

pytestmark = pytest.mark.parametrize("rows", [1, 64])


def exactly(expected):
    return pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("a", [-300.0, -30.0, 30.0, 300.0])
@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "softplus"])
def test_slopes_and_bends_do_not_cancel(activation, a, rows):
    e, sign = np.exp(-abs(a)), np.sign(a)
    slope, bend = {
        "tanh": (4 * e * e, -8 * sign * e * e),
        "sigmoid": (e, -sign * e),
        "softplus": (1 if a > 0 else e, e),
    }[activation]
    net, w = hn.Network([1, 1, 1], activation=activation), np.array([1.0, 0, 1, 0])
    X = np.full((rows, 1), a)
    assert net.jacobian(w, X)[0, 0, 0] == exactly(slope)
    assert net.input_hessian(w, X)[0, 0, 0] == exactly(bend)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_logits_of_a_thousand(output, dtype, rows):
    net = hn.Network([1, 2], output=output)
    w, X = np.array([1000, -1000, 0, 0], dtype), np.ones((rows, 1), dtype)
    right, wrong = (hn.Loss(net, X, np.tile(t, (rows, 1))) for t in ([1, 0], [0, 1]))
    assert net.predict(w, X)[0].tolist() == [1, 0]
    assert (right.value(w), wrong.value(w)) == (0, 2000 * rows)
    assert not right.gradient(w).any()
    assert wrong.gradient(w).tolist() == [rows, -rows, rows, -rows]
    assert not wrong.hessian(w).dense().any()


@pytest.mark.parametrize(("output", "outputs"), [("sigmoid", 1), ("softmax", 2)])
def test_a_confident_right_answer_keeps_its_small_derivatives(output, outputs, rows):
    net = hn.Network([1, outputs], output=output)
    w = np.r_[60.0, np.zeros(2 * outputs - 1)]
    loss = hn.Loss(net, np.ones((rows, 1)), np.tile(np.eye(outputs)[0], (rows, 1)))
    small = rows * np.exp(-60)
    assert loss.value(w) == exactly(small)
    assert loss.gradient(w)[0] == exactly(-small)
    H = loss.hessian(w)
    assert [H.dense()[0, 0], H.diagonal()[0], (H @ np.eye(len(w))[0])[0]] == exactly([small] * 3)
