"""Variances from a few directions, and roots in half precision."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet.bayes.sketch import draw_directions
from hessnet.derivatives.inverses import DenseInverse
from hessnet.model.committee import Committee, Member
from hessnet.model.compaction import in_half_precision
from hessnet.network.projection import Projection

RNG = np.random.default_rng(0)
X, FAR = RNG.normal(size=(300, 3)), 4 * RNG.normal(size=(70, 3))


def posterior_of(output="linear", outputs=2, noise_precision=1.0, **settings):
    network = hn.Network([3, 6, 4, outputs], output=output, skips=[(0, 3)], **settings)
    loss = hn.Loss(network, X, network.predict(w := network.init(0), X))
    return hn.laplace(loss, w, 1.0, noise_precision=noise_precision)


def member_of(posterior, directions):
    return Member("deep", 1.0, posterior, Projection(), directions=directions)


@pytest.mark.parametrize("output", ["linear", "sigmoid", "softmax"])
@pytest.mark.parametrize("masked", [False, True])
def test_the_whole_root_as_directions_gives_the_exact_variances_and_slopes(output, masked):
    posterior = posterior_of(output, mask=np.arange(68) % 5 > 0 if masked else None)
    exact, sketched = member_of(posterior, None), member_of(posterior, posterior.covariance.root)
    for rows in FAR, FAR[:3]:  # compiled, and not
        assert_close(sketched.moments(rows), exact.moments(rows))
        assert_close(sketched.slopes(rows), exact.slopes(rows))
    pair = Committee([sketched, sketched, exact])
    assert_close(pair.moments(FAR[:3]), Committee([exact] * 3).moments(FAR[:3]))
    assert_close(pickle.loads(pickle.dumps(sketched)).moments(FAR), exact.moments(FAR))


@pytest.mark.parametrize("leading", [0, 4])
def test_on_average_a_sketch_is_right_also_far_from_the_rows(leading):
    posterior = posterior_of()
    each = [draw_directions(posterior, X, 8, leading=leading, seed=seed) for seed in range(400)]
    found = member_of(posterior, np.concatenate(each) / 20).moments(FAR)[1]
    assert np.abs(found / posterior.moments(FAR)[1] - 1).max() < 0.12  # 3.4 standard errors


def test_leading_directions_leave_no_luck_where_the_rows_span_few():
    posterior = posterior_of(outputs=1)
    directions = draw_directions(posterior, X[:3], 10, leading=5)
    assert_close(member_of(posterior, directions).moments(X[:3]), posterior.moments(X[:3]), 1e-6)


def test_half_precision_keeps_the_variances_that_plain_rounding_loses():
    posterior = posterior_of(noise_precision=1e3)
    root = posterior.covariance.root

    def error(rounded):
        variances = replace(posterior, covariance=DenseInverse(root=rounded)).predict(X)[1]
        return np.abs(variances / posterior.predict(X)[1] - 1).max()

    rounded = in_half_precision(root)
    assert (rounded.astype(np.float16) == rounded).all()
    assert (np.tril(rounded) == rounded).all()
    assert error(rounded) < min(0.01, error(root.astype(np.float16).astype(float)) / 4)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_a_root_beyond_half_precision_is_not_rounded(factor):
    assert in_half_precision(factor * posterior_of().covariance.root) is None


@pytest.mark.parametrize("kind", [hn.Regressor, hn.Classifier])
def test_a_sketched_model_is_close_to_the_exact_one_and_is_saved_whole(kind, tmp_path):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(500, 3))
    y = np.sin(rows[:, 0]) + rows[:, 1] * rows[:, 2] + 0.3 * rng.normal(size=500)
    model = kind(hidden=(12, 8), committee=6).fit(rows, y if kind is hn.Regressor else y > 0)
    assert {len(member.directions) for member in model.members_} == {16}
    members = Committee(replace(member, directions=None) for member in model.members_)
    exact = model.holding(replace(model.model_, members=members))
    model.save(path := tmp_path / "model")

    def found(own):
        return own.predict_uncertainty(X) if kind is hn.Regressor else own.predict_proba(X)

    if kind is hn.Regressor:
        ratios = np.hypot(*found(model)) / np.hypot(*found(exact))
        assert np.sqrt(np.mean((ratios - 1) ** 2)) < 0.025
    else:
        assert np.abs(found(model) - found(exact)).mean() < 0.003
    assert np.array_equal(found(hn.load(path)), found(model))
    assert path.stat().st_size < 0.8 * 6 * 4 * len(members[0].w) ** 2 / 2 + 50_000
