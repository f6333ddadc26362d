import autograd
import numpy as np
import pytest
from problems import assert_close, random_problem
from sklearn.linear_model import LogisticRegression

import hessnet as hn
from hessnet.optimize.minimize import METHODS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X @ [1.0, -2.0, 0.5] + 0.3 * RNG.normal(size=40)
LINE = hn.Network([3, 1])
DESIGN = np.c_[X, np.ones(40)]
RIDGE = np.linalg.solve(DESIGN.T @ DESIGN + 2 * np.eye(4), DESIGN.T @ Y)
CURVE = hn.Loss(hn.Network([1, 8, 1]), X[:, :1], np.sin(2 * X[:, 0]))
START = CURVE.network.init(0)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        *(
            ({"method": name}, 1e-4 if name == "gradient_descent" else 1e-6)
            for name in METHODS
            if name != "adam"
        ),
        *(({"form": form}, 1e-6) for form in ("dense", "rows", "kronecker")),
        ({"method": "adam", "rate": 0.05}, 1e-3),
        ({"method": "gradient_descent", "momentum": 0.8}, 1e-4),
        ({"method": "gradient_descent", "batch_size": 8, "rate": 0.002, "max_steps": 150}, 1e-2),
        ({"method": "gradient_descent", "batch_size": 1, "rate": 0.002, "max_steps": 150}, 1e-2),
    ],
)
def test_every_method_finds_the_ridge_solution(options, tolerance):
    result = hn.minimize(hn.Loss(LINE, X, Y), np.zeros(4), prior=2.0, **options)
    assert_close(result.w, RIDGE, tolerance)
    assert result.value == result.history.min() == result.history[result.best_step]
    assert result.message


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_a_hidden_layer(method):
    result = hn.minimize(CURVE, START, method=method, max_steps=400)
    assert CURVE.value(result.w) == result.value < CURVE.value(START) / 4


def test_online_descent_in_order_is_the_books_rule():
    w = np.zeros(4)
    for x, t in zip(DESIGN, Y, strict=True):
        w -= 0.05 * (x @ w - t) * x
    options = {"method": "gradient_descent", "batch_size": 1, "order": "sequential", "rate": 0.05}
    assert_close(hn.minimize(hn.Loss(LINE, X, Y), np.zeros(4), max_steps=1, **options).w, w)


@pytest.mark.parametrize("classes", [2, 3])
def test_levenberg_marquardt_matches_logistic_regression(classes):
    labels = np.digitize(Y + RNG.normal(size=40), [0] if classes == 2 else [-1, 1])
    net = (
        hn.Network([3, 1], output="sigmoid")
        if classes == 2
        else hn.Network([3, 3], output="softmax")
    )
    result = hn.minimize(hn.Loss(net, X, labels), net.init(0), prior=hn.Prior.by_layer(net, 1.0))
    expected = LogisticRegression(tol=1e-12).fit(X, labels).predict_proba(X)
    assert result.steps < 25
    assert_close(net.predict(result.w, X), expected[:, -net.sizes[-1] :], 1e-6)


@pytest.mark.parametrize("seed", range(1, 7))
def test_the_form_by_rows_takes_the_dense_forms_steps(seed):
    p = random_problem(seed)
    dense, rows = (hn.minimize(p.loss, p.w, max_steps=4, form=f) for f in ("dense", "rows"))
    assert_close(rows.w, dense.w, 1e-7)


@pytest.mark.parametrize("seed", range(1, 7))
def test_the_acceleration_is_the_outputs_second_derivative_pulled_back(seed):
    p = random_problem(seed)
    v, step = p.net.init(seed), 1e-4
    second = (
        p.logits(p.w + step * v, p.X) - 2 * p.logits(p.w, p.X) + p.logits(p.w - step * v, p.X)
    ) / step**2
    a = p.logits(p.w, p.X)
    pushed = autograd.hessian_vector_product(lambda a: p.row_errors(a).sum())(a, second)
    expected = autograd.grad(lambda w: (p.logits(w, p.X) * pushed).sum())(p.w)
    assert p.loss.acceleration(p.w, v) == pytest.approx(expected, abs=1e-5)


def test_geodesic_acceleration_saves_steps():
    steps = [hn.minimize(CURVE, START, target=1e-6, geodesic=g).steps for g in (True, False)]
    assert steps[0] < steps[1] / 1.5


@pytest.mark.parametrize(
    ("options", "stop"),
    [
        ({"max_steps": 3}, "max_steps"),
        ({"max_seconds": 0}, "max_seconds"),
        ({"target": 0.1}, "target"),
        ({"callback": lambda step: step.number == 2}, "callback"),
        ({"prior": 1.0, "tolerance": 1e-4}, "converged"),
        ({"prior": 1.0, "tolerance": 0}, "stalled"),
        ({"method": "gradient_descent", "rate": 10.0}, "diverged"),
    ],
)
def test_a_run_says_why_it_stopped_and_keeps_its_best_weights(options, stop):
    result = hn.minimize(CURVE, START, **options)
    assert result.stop == stop
    assert CURVE.value(result.w) <= CURVE.value(START)


@pytest.mark.parametrize("method", METHODS)
def test_an_activation_that_turns_to_nan_ends_the_run(method):
    cliff = (
        lambda a: np.where(np.abs(a) < 3, np.tanh(a), np.nan),
        lambda a: np.cosh(a) ** -2,
        np.zeros_like,
    )
    loss = hn.Loss(hn.Network([1, 2, 1], activation=cliff), X[:, :1], 5 * np.sign(X[:, 0]))
    result = hn.minimize(loss, loss.network.init(0) / 4, method=method, max_steps=200)
    assert np.isfinite(result.w).all()
    assert result.value < result.history[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_start_at_an_exact_solution_ends_at_once(method):
    result = hn.minimize(hn.Loss(LINE, X, np.zeros(40)), np.zeros(4), method=method)
    assert (result.value, result.steps <= 5) == (0, True)


def test_early_stopping_keeps_both_curves_and_restores_the_best_weights():
    noisy = hn.Loss(hn.Network([3, 20, 1]), X, Y + RNG.normal(size=40))
    training, held_out = noisy.split(0.4)
    given = hn.minimize(training, noisy.network.init(0), validation=held_out, patience=5)
    assert given.stop == "early"
    assert given.steps == given.best_step + 5 == len(given.validation_history) - 1
    assert held_out.value(given.w) == given.validation_history.min()
    assert given.history[-1] < given.value
    assert np.array_equal(
        hn.minimize(noisy, noisy.network.init(0), validation=0.4, patience=5).w, given.w
    )


def test_unknown_methods_and_options_are_named():
    with pytest.raises(ValueError, match=r"unknown method 'sgd'.*adam"):
        hn.minimize(CURVE, START, method="sgd")
    with pytest.raises(TypeError, match="lbfgs has no option 'rate'"):
        hn.minimize(CURVE, START, method="lbfgs", rate=0.1)
