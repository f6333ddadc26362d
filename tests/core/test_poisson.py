"""The Poisson output against hand-worked numbers, closed forms and a generalised linear model."""

import numpy as np
import pytest
from problems import assert_close, compiling, random_problem
from scipy import stats
from sklearn.linear_model import PoissonRegressor

import hessnet as hn

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
COUNTS = RNG.poisson(np.exp(0.5 + X @ [0.8, -0.4]))
LINE = hn.Network([2, 1], output="poisson")


def test_by_hand():
    """a = ln 2 at x = 3, so y = 2; the count is 5."""
    net, w = hn.Network([1, 1], output="poisson"), [np.log(2) / 3, 0]
    loss = hn.Loss(net, [[3.0]], [5])
    assert loss.value(w) == pytest.approx(2 - 5 + 5 * np.log(5 / 2))
    assert_close(loss.gradient(w), [-9, -3])
    assert_close(loss.hessian(w).dense(), [[18, 6], [6, 2]])
    assert_close(net.jacobian(w, [[3.0]]), [[[2 * w[0]]]])
    assert hn.Loss(net, [[3.0]], [0]).value(w) == pytest.approx(2)
    assert repr(hn.trace(net, w, [3], 5)["dL/do"]) == "∂L/∂o = ŷ − y = 2 − 5 = −3"


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="must not be negative"):
        hn.Loss(LINE, X, -COUNTS)


def test_no_hidden_layer_is_poisson_regression():
    found = hn.minimize(hn.Loss(LINE, X, COUNTS), np.zeros(3)).w
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(X, COUNTS)
    assert_close(found, np.r_[peer.coef_, peer.intercept_], 1e-6)


def test_the_evidence_is_the_integral_and_the_prediction_its_mean():
    """One rate, whose log has a Gaussian prior."""
    net, rows = hn.Network([1, 1], output="poisson", mask=[0, 1]), np.zeros((40, 1))
    weights, prior = RNG.integers(1, 3, 40), hn.Prior.weight_decay(net, 0.5)
    loss = hn.Loss(net, rows, COUNTS[:40], weights)
    posterior = hn.laplace(loss, hn.minimize(loss, [0.0], prior=prior).w, prior)
    a = np.linspace(-2, 3, 5001)
    likelihood = stats.poisson.logpmf(COUNTS[:40], np.exp(a)[:, None]) @ weights
    joint = np.exp(likelihood + stats.norm.logpdf(a, scale=0.5**-0.5))
    assert posterior.log_evidence == pytest.approx(np.log(np.trapezoid(joint, a)), abs=0.005)
    mean, variance = posterior.predict(rows[:1])
    assert_close(posterior.expected(rows[:1]), stats.lognorm.mean(variance**0.5, 0, np.exp(mean)))
    with pytest.raises(ValueError, match="no classes"):
        posterior.probabilities(rows)


def test_the_evidence_trains_a_network_to_the_true_rate():
    x = RNG.uniform(-2, 2, (600, 1))
    rate, net = 20 * np.exp(np.sin(2 * x)), hn.Network([1, 6, 1], output="poisson")
    loss = hn.Loss(net, x, RNG.poisson(rate))
    posterior = hn.maximize_evidence(loss, net.init(0), hn.Prior.by_layer(net, biases=1.0))
    assert np.abs(posterior.expected(x) / rate - 1).mean() < 0.03
    slopes = (posterior.moderated(x[:5] + 1e-6) - posterior.moderated(x[:5] - 1e-6)) / 2e-6
    assert_close(posterior.moderated_jacobian(x[:5])[..., 0], slopes, 1e-6)


@pytest.mark.parametrize("lacking", ["log", "exp"])
def test_an_operation_that_the_compiler_lacks_runs_on_arrays(lacking, monkeypatch):
    from hessnet.compiler.vectors import ELEMENTWISE

    known = {name: each for name, each in ELEMENTWISE.items() if name != lacking}
    monkeypatch.setattr("hessnet.compiler.program.ELEMENTWISE", known)
    monkeypatch.setattr("hessnet.network.passes._programs", programs := {})
    p = random_problem(101, rows=100, custom=False)

    def results():
        H, V = p.loss.hessian(p.w), np.eye(len(p.w), 3)
        return p.net.predict(p.w, p.X), *p.loss.value_and_gradient(p.w), H @ V, H.dense()

    with compiling(False):
        expected = results()
    for found, wanted in zip(results(), expected, strict=True):
        assert_close(found, wanted)
    assert None in programs.values()
