"""Each rectifier's h, h′ and h″ against many digits: on NumPy, compiled, and on tensors."""

import pickle
from functools import cache

import mpmath as mp
import numpy as np
import pytest

import hessnet as hn
from hessnet.arrays.namespace import namespace
from hessnet.compiler.program import Program
from hessnet.network.activations import activations_for

FORMULAS = {
    "gelu": lambda a: a * mp.ncdf(a),
    "gelu_tanh": lambda a: a * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (a + 0.044715 * a**3))) / 2,
    "silu": lambda a: a / (1 + mp.exp(-a)),
    "elu": lambda a: a if a > 0 else mp.expm1(a),
    "elu(0.3)": lambda a: a if a > 0 else 0.3 * mp.expm1(a),
    "leaky_relu": lambda a: a if a > 0 else 0.01 * a,
    "leaky_relu(-2)": lambda a: a if a > 0 else -2 * a,
    "softplus(2.5)": lambda a: mp.log1p(mp.exp(2.5 * a)) / 2.5,
    "softplus(-0.5)": lambda a: mp.log1p(mp.exp(-0.5 * a)) / -0.5,
}
SIZES = np.array([2.0**-30, 0.125, 1, 3, 6, 9, 12, 20, 36])
POINTS = np.r_[-SIZES, SIZES]


@cache
def many_digits():
    """By differences, so that no formula of a derivative is shared. Shaped (points, 3 each)."""
    with mp.workdps(420):
        step, rows = mp.mpf(2) ** -100, []
        for a in map(mp.mpf, POINTS):
            for h in FORMULAS.values():
                below, here, above = h(a - step), h(a), h(a + step)
                rows += [here, (above - below) / (2 * step), (above - 2 * here + below) / step**2]
    return np.array(rows, float).reshape(len(POINTS), -1)


def all_three(a):
    columns = []
    for activation in activations_for(list(FORMULAS), len(FORMULAS)):
        slope = activation.slope(a, z := activation.value(a))
        columns += [z, slope, activation.bend(a, z, slope)]
    return namespace(a).concat(columns, axis=1)


@cache
def program(dtype):
    return Program(lambda columns: all_three(columns[0]), dtype, [1], [])


def compiled(a):
    found = np.empty((len(a), 3 * len(FORMULAS)), a.dtype)
    program(a.dtype)(len(a), [], [a], found)
    return found


def on_tensors(a):
    return all_three(pytest.importorskip("torch").tensor(a)).numpy()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("way", [all_three, compiled, on_tensors])
def test_relative_accuracy_far_into_both_tails(way, dtype):
    found, limits = way(POINTS.astype(dtype)[:, None]), np.finfo(dtype)
    assert found.dtype == dtype
    # Rounding an exponent x costs x eps, and the largest exponents are those near underflow.
    tolerance = 3 * -np.log(limits.tiny) * limits.eps
    np.testing.assert_allclose(found, many_digits(), rtol=tolerance, atol=1e4 * limits.tiny)

    huge = way(np.array([[-1], [1]], dtype) * (limits.max / 10))
    assert np.isfinite(huge).all()
    np.testing.assert_allclose(huge[:, 1::3], [[0, 0, 0, 0, 0, 0.01, -2, 0, 1], [*[1] * 8, 0]])
    assert not huge[:, 2::3].any()


def test_a_setting_has_one_spelling():
    net = hn.Network([1, 1, 1, 1, 1], activation=["softplus(1)", "elu(.50)", "leaky_relu(2.0)"])
    assert net.activation == ("softplus", "elu(0.5)", "leaky_relu(2)")
    assert pickle.loads(pickle.dumps(net)) == net != net.with_settings(activation="elu")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("softplus(0)", "cannot be 0"),
        ("elu(nan)", "finite number"),
        ("elu(alpha=2)", "finite number"),
        ("gelu(2)", "takes no setting"),
        ("mish(2)", "unknown activation"),
    ],
)
def test_a_bad_setting_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        hn.Network([1, 1, 1], activation=name)
