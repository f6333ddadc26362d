"""A network with fixed connections is the whole network, with some weights held where they are."""

import pickle

import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet.bayes.saliency import without

rng = np.random.default_rng(0)
WHOLE = hn.Network([2, 3, 3, 3, 2], activation=["gelu", "tanh", "elu"], skips=[(0, 3)])
ALL = rng.normal(size=WHOLE.n_weights)
FREE = rng.random(WHOLE.n_weights) < 0.7
FREE[WHOLE.layout.layers[2].span] = False
NET, W = WHOLE.with_settings(mask=FREE, fixed=ALL * ~FREE), ALL[FREE]
X, TARGETS = rng.normal(size=(2, 20, 2))
LOSS, WHOLE_LOSS = hn.Loss(NET, X, TARGETS), hn.Loss(WHOLE, X, TARGETS)


def test_derivatives_are_part_of_the_whole_networks():
    v = np.cos(np.arange(len(W)))
    assert_close(NET.jacobian(W, X), WHOLE.jacobian(ALL, X))
    assert_close(NET.weight_jacobian(W, X), WHOLE.weight_jacobian(ALL, X)[..., FREE])
    assert_close(LOSS.row_gradients(W), WHOLE_LOSS.row_gradients(ALL)[:, FREE])
    assert_close(
        LOSS.acceleration(W, v), WHOLE_LOSS.acceleration(ALL, NET.layout.unmasked(v))[FREE]
    )
    for name in ("hessian", "gauss_newton"):
        H, expected = getattr(LOSS, name)(W), getattr(WHOLE_LOSS, name)(ALL).dense()[FREE][:, FREE]
        assert_close(H.dense(), expected)
        assert_close(H.diagonal(), expected.diagonal())
        assert_close(H @ v, expected @ v)
        assert H.block(2, 1).shape == (0, FREE[:9].sum())


def test_error_bars_come_from_the_free_weights():
    J, G = NET.weight_jacobian(W, X), LOSS.gauss_newton(W).dense()
    expected = np.einsum("nki,ij,nkj->nk", J, np.linalg.inv(G + np.eye(len(W))), J)
    mean, variance = hn.laplace(LOSS, W, hn.Prior.weight_decay(NET)).predict(X)
    assert_close(mean, NET.predict(W, X))
    assert_close(variance, expected)


def test_pruning_keeps_what_fixed_connections_carry_on():
    smaller, w = without(NET, np.r_[0, W[1:]], np.array([0]))
    assert_close(smaller.predict(w, X), NET.predict(np.r_[0, W[1:]], X))
    with pytest.raises(ValueError, match="would still carry the units"):
        hn.prune(LOSS, W, remove="units")


def test_they_belong_to_the_network():
    assert pickle.loads(pickle.dumps(NET)) == NET != NET.with_settings(fixed=None)
    assert np.array_equal(WHOLE.pack(NET.unpack(W)), ALL)
    assert np.array_equal(NET.pack(NET.unpack(W)), W)
    with pytest.raises(ValueError, match="connection that is fixed"):
        hn.rescale(NET, W, inputs=(2.0, 1.0))
    with pytest.raises(ValueError, match="fixed must be 0 for each weight in w"):
        NET.with_settings(fixed=ALL)
