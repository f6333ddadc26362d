import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import assert_close, random_problem

import hessnet as hn

NET = hn.Network([3, 4, 2])
W, X, T = NET.init(0), np.ones((5, 3)), np.ones((5, 2))


@given(st.integers(0, 10_000))
def test_unpack_and_pack_are_inverse(seed):
    p = random_problem(seed)
    assert np.array_equal(p.net.pack(p.net.unpack(p.w)), p.w)


def test_weights_are_packed_matrix_by_matrix_then_biases():
    net = hn.Network([2, 2, 1], skips=[(0, 2)])
    (W1, b1), (W2, b2) = net.unpack(np.arange(11.0))
    assert [W1.tolist(), b1.tolist()] == [[[0, 1], [2, 3]], [4, 5]]
    assert [W2.tolist(), b2.tolist()] == [[[6, 7, 8, 9]], [10]]


def test_absent_connections_unpack_as_zeros():
    net = hn.Network([2, 1], mask=[True, False, True])
    assert net.n_weights == 2
    assert [part.tolist() for part in net.unpack([3.0, 4.0])[0]] == [[[3, 0]], [4]]


def test_a_network_is_an_immutable_value():
    mask = np.arange(NET.n_weights) % 3 > 0
    net = hn.Network([3, 4, 2], activation="relu", mask=mask)
    mask[:] = True
    assert net.n_weights == 17
    assert pickle.loads(pickle.dumps(net)) == copy.deepcopy(net) == net != NET
    assert len({net, copy.deepcopy(net), NET}) == 2
    with pytest.raises(AttributeError):
        net.output = "softmax"


def test_init_follows_its_seed():
    assert np.array_equal(NET.init(3), NET.init(3))
    assert not np.array_equal(NET.init(3), NET.init(4))


@given(st.integers(0, 10_000))
def test_a_weight_of_two_is_the_row_twice(seed):
    p = random_problem(seed)
    counts = np.random.default_rng(seed).integers(0, 3, len(p.X)) + (np.arange(len(p.X)) == 0)
    weighted = hn.Loss(p.net, p.X, p.targets, counts)
    repeated = hn.Loss(p.net, p.X.repeat(counts, 0), p.targets.repeat(counts, 0))
    assert_close(weighted.value(p.w), repeated.value(p.w))
    assert_close(weighted.hessian(p.w).dense(), repeated.hessian(p.w).dense())


def test_forms_of_targets_mean_the_same():
    single, classes = hn.Network([3, 1]), hn.Network([3, 3], output="softmax")
    t = np.array([0, 2, 1, 2, 0])
    values = [hn.Loss(single, X, form).value(single.init(0)) for form in (t, t[:, None])]
    assert values[0] == values[1]
    values = [hn.Loss(classes, X, f).value(classes.init(0)) for f in (t, t[:, None], np.eye(3)[t])]
    assert values[0] == values[1] == values[2]


def test_no_rows_give_empty_results_and_zero_sums():
    loss = hn.Loss(NET, X[:0], T[:0])
    assert NET.predict(W, X[:0]).shape == (0, 2)
    assert loss.value(W) == 0
    assert not loss.gradient(W).any()
    assert not loss.hessian(W).dense().any()


@pytest.mark.parametrize(
    ("call", "shapes"),
    [
        (lambda: NET.predict(W[:-1], X), ["(25,)", "(26,)"]),
        (lambda: NET.predict(W, X.T), ["(3, 5)", "(N, 3)"]),
        (lambda: NET.predict(W, X[0]), ["(3,)", "(N, 3)"]),
        (lambda: NET.vjp(W, X, T[:, :1]), ["(5, 1)", "(5, 2)"]),
        (lambda: NET.output_covariance(W, X, np.ones(3)), ["(3,)", "(3, 3)"]),
        (lambda: NET.pack([(np.ones((3, 4)), np.ones(4)), NET.unpack(W)[1]]), ["(3, 4)", "(4, 3)"]),
        (lambda: hn.Loss(NET, X, T[:, 0]), ["(5,)", "(5, 2)"]),
        (lambda: hn.Loss(NET, X, T[:1]), ["(1, 2)", "(5, 2)"]),
        (lambda: hn.Loss(NET, X, T, np.ones(2)), ["(2,)", "(5,)"]),
        (lambda: hn.Loss(hn.Network([3, 2], output="softmax"), X, T / 2, T), ["(5, 2)", "(5,)"]),
        (lambda: hn.Loss(NET, X, T).hessian(W) @ np.ones(3), ["(3,)", "(26,)"]),
        (lambda: hn.Loss(NET, X, T).hessian(W).solve(np.ones((2, 26))), ["(2, 26)", "(26, k)"]),
        (lambda: hn.Network([3, 1], mask=[True]), ["(1,)", "(4,)"]),
    ],
)
def test_a_wrong_shape_names_both_shapes(call, shapes):
    with pytest.raises(ValueError, match="shape") as error:
        call()
    assert all(shape in str(error.value) for shape in shapes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hn.Network([3]), "sizes"),
        (lambda: hn.Network([3, 0, 1]), "sizes"),
        (lambda: hn.Network([3, 2, 1], activation="mish"), "unknown activation 'mish'"),
        (lambda: hn.Network([3, 2, 1], activation=["tanh", "relu"]), "2 activations"),
        (lambda: hn.Network([3, 1], output="softmax"), "two or more"),
        (lambda: hn.Network([3, 2, 1], skips=[(2, 0)]), "skip"),
        (lambda: hn.Loss(NET, X * np.nan, T), r"X\[0, 0\] is nan"),
        (lambda: hn.Loss(NET, X, T, -np.ones(5)), "negative"),
        (lambda: hn.Loss(hn.Network([3, 2], output="sigmoid"), X, 2 * T), "between 0 and 1"),
        (lambda: hn.Loss(hn.Network([3, 2], output="softmax"), X, T), "sum to 1"),
        (lambda: hn.Loss(hn.Network([3, 2], output="softmax"), X, [0, 1, 2, 0, 0]), "0 to 1"),
        (lambda: NET.predict(W, [["a", "b", "c"]]), "real numbers"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("kind", [">f8", "<f8", ">f4", ">i4"])
def test_any_byte_order_gives_the_same_numbers(kind):
    many = np.arange(300).reshape(100, 3) % 7
    assert_close(NET.predict(W.astype(">f8"), many.astype(kind)), NET.predict(W, many))


def test_masked_and_complex_values_are_refused():
    with pytest.raises(ValueError, match="masked"):
        hn.Loss(NET, X, np.ma.masked_equal(T, 1))
    with pytest.raises(TypeError, match="real"):
        hn.Loss(NET, X, T).hessian(W).matvec(1j * W)
