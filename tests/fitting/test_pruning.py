import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet.bayes.saliency import parts_of

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 400, 5))
TRUE = hn.Network([2, 2, 1])
TRUE_W = TRUE.pack([([[1.5, -1.0], [0.7, 1.2]], [0.3, -0.5]), ([[1.0, -1.5]], [0.2])])
Y, NEW_Y = (TRUE.predict(TRUE_W, x[:, :2])[:, 0] + 0.05 * RNG.normal(size=400) for x in (X, NEW))


@pytest.fixture(scope="module")
def trained():
    loss = hn.Loss(hn.Network([5, 5, 1]), X, Y)
    return loss, hn.minimize(loss, loss.network.init(0), prior=1e-3, max_steps=100).w


def test_the_surgeon_is_exact_on_a_quadratic_error():
    inputs = X @ RNG.normal(size=(5, 5))
    design, loss = np.c_[inputs, np.ones(400)], hn.Loss(hn.Network([5, 1]), inputs, Y)
    w = np.linalg.lstsq(design, Y)[0]
    fits = [np.linalg.lstsq(np.delete(design, q, 1), Y)[:2] for q in range(6)]
    best = np.argmin([squares for _, squares in fits])
    pruned = hn.prune(loss, w, keep=5, retrain=0)
    assert np.flatnonzero(~pruned.network.mask).tolist() == [best]
    assert_close(pruned.w, fits[best][0], 1e-5)
    for method, saliency in [("damage", w**2 * (design**2).sum(0)), ("magnitude", w**2)]:
        other = hn.prune(loss, w, keep=5, retrain=0, method=method)
        assert np.array_equal(other.w, np.delete(w, saliency.argmin()))
        assert other.error >= pruned.error


@pytest.mark.parametrize(("remove", "left"), [("weights", 9), ("units", 2), ("inputs", 2)])
def test_a_tolerance_comes_near_the_true_network(trained, remove, left):
    pruned = hn.prune(*trained, remove=remove, tolerance=0.15, prior=1e-3)
    assert left <= len(parts_of(pruned.network, remove)) <= 1.5 * left
    assert pruned.error == pytest.approx(hn.Loss(pruned.network, X, Y).value(pruned.w))
    assert pruned.error <= 1.15 * pruned.path[0].error


@pytest.mark.parametrize("method", ["surgeon", "damage", "magnitude"])
@pytest.mark.parametrize(("keep", "weights"), [(20, 20), (0.5, 18), (100, 36)])
def test_to_a_count_or_a_fraction(trained, method, keep, weights):
    assert hn.prune(*trained, keep=keep, method=method, prior=1e-3).network.n_weights == weights


@pytest.fixture(scope="module")
def committee():
    return hn.Regressor().fit(X, Y)


def test_the_default_is_one_small_network_as_good_as_the_committee(committee):
    before = committee.predict(NEW)
    small = committee.prune(X, Y)
    assert len(small.members_) == 1
    assert small.n_weights_ <= 4 * TRUE.n_weights
    errors = [np.sqrt(np.mean((model.predict(NEW) - NEW_Y) ** 2)) for model in (small, committee)]
    assert errors[0] < 1.05 * errors[1]
    low, high = small.predict_interval(NEW)
    assert 0.92 <= np.mean((low <= NEW_Y) & (high >= NEW_Y)) <= 0.98
    assert np.array_equal(committee.predict(NEW), before)
    with pytest.raises(ValueError, match="pruned from"):
        small.leave_one_out(X, Y)


def test_an_estimator_can_be_pruned_to_so_many_inputs(committee):
    assert np.flatnonzero(committee.prune(X, Y, keep=2, remove="inputs").relevance_).tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("edges", [[0], [-0.5, 0.5]])
def test_a_pruned_classifier_keeps_its_log_loss(edges):
    labels, new_labels = (np.digitize(y + 0.3 * RNG.normal(size=400), edges) for y in (Y, NEW_Y))
    model = hn.Classifier().fit(X, labels)
    small = model.prune(X, labels)
    losses = [-m.log_density(NEW, new_labels).mean() for m in (small, model)]
    assert small.n_weights_ < 30
    assert losses[0] < 1.08 * losses[1]


@pytest.mark.parametrize(
    "options", [{"keep": 0}, {"keep": 2.5}, {"tolerance": -1}, {"remove": "all"}]
)
def test_bad_options_are_named(trained, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hn.prune(*trained, **options)
