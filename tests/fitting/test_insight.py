"""Sensitivities, leave-one-out, influence and refitting."""

import numpy as np
import pandas as pd
import pytest
from problems import assert_close

import hessnet as hn

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
N = 200
FRAME = pd.DataFrame(
    {
        "length": RNG.normal(50, 10, N),
        "dose": RNG.lognormal(0, 1.2, N),
        "alloy": RNG.choice(["a", "b", "c"], N),
        "idle": RNG.normal(size=N),
    }
)
TRUTH = np.sin(FRAME.length / 8) + 0.5 * np.log(FRAME.dose) + (FRAME.alloy == "b")
Y = (100 * (TRUTH + 0.1 * RNG.normal(size=N))).to_numpy()
NOISY = TRUTH + 0.3 * RNG.normal(size=N)
TARGETS = {
    "numbers": Y,
    "two numbers": np.c_[Y, FRAME.length**2 + 30 * RNG.normal(size=N)],
    "two classes": np.where(NOISY > 0.3, "high", "low"),
    "three classes": np.digitize(NOISY, [-0.2, 0.8]),
}


@pytest.fixture(scope="module", params=TARGETS)
def fitted(request):
    """A model, its targets, and its method that gives numbers as (N, K)."""
    y = TARGETS[request.param]
    model = (hn.Regressor if "numbers" in request.param else hn.Classifier)().fit(FRAME, y)
    return model, y


@pytest.fixture(scope="module")
def regressor():
    return hn.Regressor().fit(FRAME, Y)


def numbers(model, X):
    return getattr(model, "predict_proba", model.predict)(X).reshape(len(X), -1)


def test_the_jacobian_is_in_the_users_units(fitted):
    model, rows = fitted[0], FRAME[:20]
    J = model.jacobian(rows)
    for d, name in [(0, "length"), (1, "dose"), (3, "idle")]:
        up, down = (numbers(model, rows.assign(**{name: rows[name] + s})) for s in (1e-5, -1e-5))
        assert J[:, :, d] == pytest.approx((up - down) / 2e-5, abs=1e-6 * np.abs(J).max())
    assert not J[:, :, 2].any()
    assert not model.jacobian(rows.assign(dose=np.nan))[:, :, 1].any()


def test_relevance_has_a_figure_for_each_column(fitted):
    relevance = fitted[0].relevance_
    assert relevance.shape == (4,)
    assert (
        0
        <= relevance[3]
        < (0.1 if isinstance(fitted[0], hn.Regressor) else 0.35) * relevance[:3].min()
    )


def test_relevance_is_the_spread_of_a_columns_own_effect(regressor):
    effects = [np.sin(FRAME.length / 8), 0.5 * np.log(FRAME.dose), FRAME.alloy == "b"]
    assert regressor.relevance_[:3] == pytest.approx(
        [100 * e.std() / Y.std() for e in effects], 0.12
    )


def test_input_errors_widen_the_error_bar(regressor):
    rows = FRAME[:10]
    _, std = regressor.predict(rows, return_std=True)
    _, wider = regressor.predict(rows, return_std=True, input_std={"length": 2.0})
    assert wider == pytest.approx(np.hypot(std, 2 * regressor.jacobian(rows)[:, 0, 0]), 0.1)
    assert_close(regressor.predict(rows, True, input_std=[2, 0, 0, 0])[1], wider)
    with pytest.raises(ValueError, match=r"'width'.*length"):
        regressor.predict_interval(rows, input_std={"width": 1})


def test_input_errors_draw_probabilities_towards_even():
    model = hn.Classifier(hidden=()).fit(FRAME, TARGETS["two classes"])
    sure, unsure = (model.predict_proba(FRAME, input_std=[0, s, 0, 0])[:, 0] for s in (0, 5))
    assert np.all(np.abs(unsure - 0.5) < np.abs(sure - 0.5))


def test_leave_one_out_and_influence_track_warm_refits(fitted):
    model, y = fitted
    usual, rows = numbers(model, FRAME), np.arange(25)
    left_out = getattr(model, "leave_one_out_proba", model.leave_one_out)(FRAME, y).reshape(N, -1)
    influence = model.influence(FRAME, y, FRAME[:25]).reshape(25, N, -1)
    assert_close(influence[rows, rows], (usual - left_out)[rows], 1e-8)
    refits = [model.refit(FRAME.drop(index=n), np.delete(y, n, 0)) for n in rows]
    true = np.array([numbers(refit, FRAME[n : n + 1])[0] for n, refit in enumerate(refits)])
    for k in range(usual.shape[1]):
        assert np.corrcoef((true - usual[rows])[:, k], (left_out - usual)[rows, k])[0, 1] > 0.95


def test_leave_one_out_is_exact_without_a_hidden_layer():
    model = hn.Regressor(hidden=()).fit(FRAME, Y)
    true = [model.refit(FRAME.drop(index=n), np.delete(Y, n)).predict(FRAME)[n] for n in range(5)]
    assert_close(model.leave_one_out(FRAME, Y)[:5], true, 1e-5)


def test_leave_one_out_needs_the_training_table(regressor):
    with pytest.raises(ValueError, match="200 rows, not 50"):
        regressor.leave_one_out(FRAME[:50], Y[:50])


def test_a_planted_typo_ranks_first():
    y = Y.copy()
    y[17] += 70
    worst = hn.Regressor().fit(FRAME, y).suspicious_rows(FRAME, y).iloc[0]
    assert (worst.row, worst.value) == (17, y[17])
    assert worst.expected == pytest.approx(Y[17], abs=30)


def test_a_wrong_label_ranks_first():
    labels = np.array(TRUTH > 0.3)
    labels[TRUTH.argmax()] = False
    worst = hn.Classifier().fit(FRAME, labels).suspicious_rows(FRAME, labels).iloc[0]
    assert (worst.row, worst.value, worst.expected) == (TRUTH.argmax(), False, True)


def test_new_combinations_of_usual_values_are_outside():
    x = RNG.normal(size=300)
    X = np.c_[x, x + 0.1 * RNG.normal(size=300)]
    model = hn.Regressor(hidden=()).fit(X[:200], x[:200])
    assert model.outside(X[200:]).mean() <= 0.03
    assert model.outside([[1, 1], [1, -1], [np.nan, 1]]).tolist() == [False, True, True]


def is_warm(refit):
    return not hasattr(refit, "held_out_")


def test_a_small_change_is_a_warm_refit_that_leaves_the_old_model_whole(fitted):
    model, y = fitted
    before = numbers(model, FRAME)
    refit = model.refit(FRAME[6:], y[6:])
    assert is_warm(refit)
    assert refit.n_rows_ == N - 6
    assert 0 < np.abs(numbers(refit, FRAME) - before).mean() < 0.03 * before.std()
    assert np.array_equal(numbers(model, FRAME), before)


@pytest.mark.filterwarnings("ignore::hessnet.OutlierWarning")
@pytest.mark.parametrize("change", ["category", "gaps", "shift", "quieter", "typo", "half"])
def test_a_large_change_gets_a_whole_fit(regressor, change):
    new = np.arange(N) < 12
    X, y = {
        "category": (FRAME.assign(alloy=np.where(new, "d", FRAME.alloy)), Y + 300 * new),
        "gaps": (FRAME.assign(idle=FRAME.idle.mask(new)), Y + 300 * new),
        "shift": (FRAME, 5000 - 3 * Y),
        "quieter": (FRAME, 100 * TRUTH.to_numpy()),
        "typo": (FRAME, Y + 1e4 * (np.arange(N) == N - 1)),
        "half": (FRAME[:100], Y[:100]),
    }[change]
    refit = regressor.refit(X, y)
    assert not is_warm(refit)
    assert np.abs(refit.predict(X) - y)[:50].mean() < 0.1 * y[:50].std()


def test_a_new_class_gets_a_whole_fit():
    model = hn.Classifier(hidden=()).fit(FRAME, TARGETS["two classes"])
    labels = np.where(FRAME.idle > 1.5, "odd", TARGETS["two classes"])
    assert model.refit(FRAME, labels).classes_.tolist() == ["high", "low", "odd"]


def test_effects_that_merely_cancel_are_not_relevant():
    year, day, size = RNG.integers(3, size=300), RNG.random(300), RNG.normal(size=300)
    X, y = np.c_[year, year + 0.02 * day, size], size + 0.3 * day + 0.05 * RNG.normal(size=300)
    assert hn.Regressor(hidden=()).fit(X, y).relevance_ == pytest.approx([0.08, 0.08, 1], abs=0.08)


def test_a_row_that_alone_settles_a_weight_gets_a_sane_left_out_prediction():
    X = FRAME.assign(idle=FRAME.idle.mask(FRAME.index == 0))
    assert np.abs(hn.Regressor().fit(X, Y).leave_one_out(X, Y) - Y).max() < Y.std()


@pytest.mark.parametrize("option", ["y_std", "censored"])
@pytest.mark.parametrize("method", ["refit", "prune", "influence", "suspicious_rows"])
def test_a_classifier_refuses_what_only_a_number_can_have(method, option):
    X, y = np.linspace(-1, 1, 20)[:, None], np.arange(20) // 10
    model = hn.Classifier(hidden=(), committee=1).fit(X, y)
    arguments = (X, y, X[:1]) if method == "influence" else (X, y)
    with pytest.raises(ValueError, match=f"{option} is only for a target that is a number"):
        getattr(model, method)(*arguments, **{option: np.zeros(20)})
