from functools import partial

import numpy as np
import pytest
from problems import assert_close, random_problem
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import BayesianRidge

import hessnet as hn

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(30, 3)), 2 * RNG.normal(size=(5, 3))
Y = X @ [1.0, -2.0, 0.5] + 0.3 * RNG.normal(size=30)
LINE = hn.Network([3, 1])


def design(X):
    return np.c_[X, np.ones(len(X))]


@pytest.mark.parametrize("form", ["dense", "rows", "kronecker"])
@pytest.mark.parametrize("rows", [2, 30])
def test_no_hidden_layer_is_bayesian_linear_regression(form, rows):
    prior, beta, Phi, t = hn.Prior.ard(LINE, [0.5, 1, 2], others=3), 9.0, design(X[:rows]), Y[:rows]
    covariance = np.linalg.inv(beta * Phi.T @ Phi + np.diag([0.5, 1, 2, 3]))
    w = beta * covariance @ Phi.T @ t
    posterior = hn.laplace(hn.Loss(LINE, X[:rows], t), w, prior, noise_precision=beta, form=form)
    mean, variance = posterior.predict(NEW)
    assert_close(mean[:, 0], design(NEW) @ w)
    assert_close(variance[:, 0], np.diag(design(NEW) @ covariance @ design(NEW).T))
    marginal = Phi / prior.per_weight @ Phi.T + np.eye(rows) / beta
    assert_close(posterior.log_evidence, stats.multivariate_normal(cov=marginal).logpdf(t))
    assert_close(posterior.effective_parameters, np.trace(beta * Phi @ covariance @ Phi.T))
    assert_close(np.cov(posterior.sample(40_000).T), covariance, 0.03)


def test_the_evidence_finds_bayesian_ridges_precisions():
    posterior = hn.maximize_evidence(hn.Loss(LINE, X, Y), np.zeros(4), hn.Prior.weight_decay(LINE))
    flat = {"alpha_1": 0, "alpha_2": 0, "lambda_1": 0.01, "lambda_2": 1e-4}  # hessnet's hyperprior
    ridge = BayesianRidge(fit_intercept=False, tol=1e-12, **flat).fit(design(X), Y)
    assert_close(posterior.w, ridge.coef_, 1e-7)
    assert_close(
        [*posterior.prior.precisions, *posterior.noise_precision],
        [ridge.lambda_, ridge.alpha_],
        1e-6,
    )


@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_the_exact_forms_agree_on_any_graph(seed):
    p = random_problem(seed)
    dense, rows = (hn.laplace(p.loss, p.w, hn.Prior.ard(p.net), form=f) for f in ("dense", "rows"))
    assert_close(rows.predict(p.X)[1], dense.predict(p.X)[1], 1e-7)
    assert_close(rows.log_evidence, dense.log_evidence, 1e-7)


def test_the_kronecker_form_is_exact_within_layers_for_one_row():
    net = hn.Network([3, 4, 1])
    G, prior = (
        (loss := hn.Loss(net, X[:1], Y[:1])).gauss_newton(w := net.init(0)),
        hn.Prior.ard(net, [1, 2, 3]),
    )
    blocks = np.zeros((21, 21))
    blocks[:16, :16], blocks[16:, 16:] = G.block(1, 1), G.block(2, 2)
    J = net.weight_jacobian(w, NEW)[:, 0]
    expected = np.diag(J @ np.linalg.solve(blocks + np.diag(prior.per_weight), J.T))
    assert_close(hn.laplace(loss, w, prior, form="kronecker").predict(NEW)[1][:, 0], expected)


def test_each_output_gets_its_own_noise_level_and_an_idle_input_is_switched_off():
    inputs, net = RNG.normal(size=(300, 3)), hn.Network([3, 6, 2])
    targets = np.sin(inputs[:, :2]) + [0.02, 0.4] * RNG.normal(size=(300, 2))
    posterior = hn.maximize_evidence(
        hn.Loss(net, inputs, targets), net.init(0), hn.Prior.ard(net), max_steps=80
    )
    assert posterior.noise_precision**-0.5 == pytest.approx([0.02, 0.4], rel=0.15)
    assert posterior.prior.precisions[2] > 50 * posterior.prior.precisions[:2].max()


@pytest.mark.parametrize("rows", [4, 30])
@pytest.mark.parametrize("targets", [Y, 0 * Y, 0 * Y + 3, X[:, 0]])
def test_fewer_rows_than_weights_and_exact_data_stay_finite(targets, rows):
    net = hn.Network([3, 8, 1])
    found = hn.maximize_evidence(
        hn.Loss(net, X[:rows], targets[:rows]), net.init(0), hn.Prior.ard(net), max_steps=60
    )
    assert np.isfinite([found.log_evidence, *found.prior.precisions, *found.noise_precision]).all()
    assert 0 <= found.effective_parameters <= rows + 1e-2


def test_two_softmax_classes_are_moderated_as_one_sigmoid_is():
    one, two, labels = (
        hn.Network([3, 1], output="sigmoid"),
        hn.Network([3, 2], output="softmax"),
        Y > 0,
    )
    found = []
    for net, precision in (
        (one, 0.5),
        (two, 1.0),
    ):  # a difference of two weights has twice the variance
        loss, prior = hn.Loss(net, X, labels), hn.Prior.weight_decay(net, precision)
        found.append(hn.laplace(loss, hn.minimize(loss, net.init(0), prior=prior).w, prior))
    mean, variance = found[0].predict(NEW)
    assert_close(found[0].probabilities(NEW), expit(mean / np.sqrt(1 + np.pi * variance / 8)))
    assert_close(found[1].probabilities(NEW)[:, 1:], found[0].probabilities(NEW), 1e-6)


def test_prior_groups_and_draws():
    net = hn.Network([2, 3, 1], skips=[(0, 2)])
    by_layer = hn.Prior.by_layer(net, [1, 100], biases=[4, 25])
    assert by_layer.per_weight.tolist() == [1] * 6 + [4] * 3 + [100] * 5 + [25]
    assert by_layer.sample(20_000).std(0) == pytest.approx(by_layer.per_weight**-0.5, rel=0.03)
    assert hn.Prior.ard(net).groups.tolist() == [0, 1] * 3 + [2] * 3 + [4, 4, 5, 5, 5, 3]


def test_an_improper_prior_has_neither_draws_nor_an_evidence():
    prior = hn.Prior.by_layer(LINE)
    with pytest.raises(ValueError, match="improper"):
        prior.sample()
    posterior = hn.laplace(hn.Loss(LINE, X, Y), np.zeros(4), prior)
    assert posterior.effective_parameters > 3.5
    with pytest.raises(ValueError, match="improper"):
        _ = posterior.log_evidence


@pytest.mark.parametrize("seed", [0, 3, 6, 9, 12])
def test_rescaling_is_absorbed_by_the_weights(seed):
    p = random_problem(seed)
    a, b = RNG.normal(size=(2, p.X.shape[1])) * [[1], [p.net.mask is None]]
    w = hn.rescale(p.net, p.w, inputs=(a, b), outputs=(-3, 0.0 if p.net.mask is not None else 7))
    assert_close(
        p.net.predict(w, a * p.X + b), -3 * p.net.predict(p.w, p.X) + 7 * (p.net.mask is None)
    )


@pytest.mark.slow
def test_the_consistent_prior_survives_rescaling_and_plain_decay_does_not():
    net, t, (a, b, c, d) = hn.Network([3, 4, 1]), np.sin(Y), (5.0, 2.0, 3.0, -4.0)

    def change_in_predictions(before, after):
        w = hn.minimize(hn.Loss(net, X, t), net.init(0), prior=before, tolerance=0).w
        loss = hn.Loss(net, a * X + b, c * t + d, np.full(30, c**-2))  # β becomes β / c²
        moved = hn.minimize(loss, hn.rescale(net, w, inputs=(a, b), outputs=(c, d)), prior=after).w
        return np.abs((net.predict(moved, a * X + b) - d) / c - net.predict(w, X)).max()

    consistent = (
        hn.Prior.by_layer(net, [0.1, 0.2]),
        hn.Prior.by_layer(net, [0.1 * a**2, 0.2 / c**2]),
    )
    assert change_in_predictions(*consistent) < 1e-6
    assert min(change_in_predictions(0.1, decay) for decay in (0.01, 0.1, 1.0)) > 0.05


@pytest.mark.parametrize("validation", [None, 0.4])
def test_a_search_over_sizes_returns_every_run(validation):
    x = np.linspace(-2, 2, 50)[:, None]
    t = np.sin(3 * x[:, 0]) + 0.1 * RNG.normal(size=50)
    networks = [hn.Network([1, units, 1]) for units in (1, 5)]
    search = hn.choose_size(networks, x, t, starts=3, validation=validation, max_steps=60)
    assert [(run.network.sizes[1], run.start) for run in search.runs] == [
        (u, s) for u in (1, 5) for s in range(3)
    ]
    assert search.best.network is networks[1]
    if validation is None:
        assert search.best.log_evidence == max(run.log_evidence for run in search.runs)
        assert 4 < search.best.effective_parameters < 16
    else:
        assert search.best.validation_error == min(run.validation_error for run in search.runs)


def test_a_row_of_no_weight_has_no_effect_on_the_evidence():
    losses = hn.Loss(LINE, X[1:], Y[1:]), hn.Loss(LINE, X, np.r_[1e9, Y[1:]], np.arange(30) > 0)
    found = [hn.maximize_evidence(loss, np.zeros(4), hn.Prior.ard(LINE)) for loss in losses]
    assert_close(found[0].log_evidence, found[1].log_evidence, 1e-6)


@pytest.mark.parametrize("rows", [1, 9])
def test_the_variance_of_many_outputs_follows_its_definition(rows):
    rng, net = np.random.default_rng(0), hn.Network([20, 6, 5, 12], skips=[(0, 3)])
    net = net.with_settings(mask=rng.random(net.n_weights) < 0.9)
    X, w = rng.normal(size=(80, 20)), net.init(0)
    loss = hn.Loss(net, X, rng.normal(size=(80, 12)))
    posterior = hn.laplace(loss, w, hn.Prior.weight_decay(net), form="dense")
    J = net.weight_jacobian(w, X[:rows])
    covariance = np.linalg.inv(loss.gauss_newton(w).dense() + np.eye(len(w)))
    np.testing.assert_allclose(posterior.predict(X[:rows])[1], np.vecdot(J @ covariance, J))


@pytest.mark.parametrize("use", ["minimize", "laplace", "evidence", "prune", "size", "validated"])
def test_a_prior_may_be_a_number_or_one_per_weight_everywhere(use):
    net, X = hn.Network([1, 2, 1]), np.linspace(-2, 2, 20)[:, None]
    loss, w, few = hn.Loss(net, X, np.sin(X)), net.init(0), {"max_steps": 8}
    search = partial(hn.choose_size, [net], X, np.sin(X), starts=1, **few)
    result = {
        "minimize": lambda prior: hn.minimize(loss, w, prior=prior, **few).w,
        "laplace": lambda prior: hn.laplace(loss, w, prior).log_evidence,
        "evidence": lambda prior: hn.maximize_evidence(loss, w, prior, **few).w,
        "prune": lambda prior: hn.prune(loss, w, keep=5, prior=prior).w,
        "size": lambda prior: search(prior=prior).best.w,
        "validated": lambda prior: search(prior=prior, validation=0.3).best.w,
    }[use]
    grouped = hn.Prior(np.arange(7) % 2, [0.5, 2.0])
    assert np.array_equal(result(0.5), result(hn.Prior.weight_decay(net, 0.5)))
    assert np.array_equal(result(grouped.per_weight), result(grouped))
    for wrong in -1.0, np.ones(3), hn.Prior.weight_decay(hn.Network([1, 1])):
        with pytest.raises(ValueError, match="prior"):
            result(wrong)
