"""`suggest`, and the belief that it sharpens."""

import numpy as np
import pandas as pd
import pytest
from processes import fitted, runs, truth
from scipy.integrate import quad
from scipy.stats import norm

import hessnet as hn
from hessnet.analysis.belief import Belief
from hessnet.analysis.suggestions import _log_excess

X, Y = runs()


@pytest.mark.parametrize("z", [-30, -5, -0.3, 0, 2, 40])
def test_expected_improvement_is_its_integral(z):
    scaled = quad(
        lambda t: t * np.exp(norm.logpdf(t - z) + min(z, 0) ** 2 / 2), 0, 60, points=[0.2, 5, 40]
    )[0]
    assert _log_excess(np.array(float(z))) == pytest.approx(
        np.log(scaled) - min(z, 0) ** 2 / 2, abs=1e-5
    )


def test_planning_runs_conditions_the_gaussian():
    model = fitted().model_
    belief, coded = Belief(model, np.arange(1)), model.coded(X[:5])
    rows = belief.at(coded)
    prior = rows.factors[0].astype(float) @ rows.factors[0].T
    variance = model.members.moments(rows.features)[1][:, 0]
    assert prior.diagonal() == pytest.approx(variance, rel=1e-4)
    belief.plan(belief.at(coded[:2]))
    gain = np.linalg.solve(prior[:2, :2] + np.diag(rows.noise[0, :2]), prior[:2])
    after = belief.factors(rows)[0]
    assert after @ after.T == pytest.approx(prior - prior[:, :2] @ gain, abs=1e-4 * prior.max())


def test_a_batch_is_different_legal_runs_near_the_goal():
    rules = [({"heat": 1, "passes": 10}, None, 185)]
    found = fitted().suggest(X, Y.gain, 4, goal="max", fixed={"salt": "Na"}, constraints=rules)
    assert len(found.iloc[:, :4].drop_duplicates()) == 4
    assert (found.salt == "Na").all() and found.passes.dtype.kind == "i"
    assert (found.heat + 10 * found.passes <= 185 + 1e-6).all()
    assert truth(found).gain[0] > 9.8


def test_limits_and_several_goals():
    found = fitted("both").suggest(X, Y, 2, goal={"gain": "max"}, limits={"cost": (None, 2)})
    assert truth(found).cost[0] < 2.05 and truth(found).gain[0] > 9.3
    both = fitted("both").suggest(X, Y, 3, goal={"gain": "max", "cost": "min"})
    assert np.ptp(both.cost_pred) > 0.5


def test_a_value_to_reach_and_a_class():
    assert fitted().suggest(X, Y.gain, 1, goal=8.123).gain_pred[0] == pytest.approx(8.123, abs=0.1)
    grades = fitted("classes").predict(X)
    assert truth(fitted("classes").suggest(X, grades, 1, goal="good")).gain[0] > 8
    doubtful = fitted("classes").suggest(X, grades, 2).filter(like="_prob_")
    assert doubtful.max(axis=1).max() < 0.9


def test_candidates_keep_their_index_and_runs_that_were_made_come_last():
    best = X.loc[[Y.gain.idxmax()]].assign(note="made")
    table = pd.concat([runs(3, 1)[0], best.assign(heat=150.0, passes=4, salt="K"), best]).set_axis(
        [*"abcde"]
    )
    found = fitted().suggest(X, Y.gain, 9, goal="max", candidates=table)
    assert (found.index[0], found.index[-1], len(found)) == ("d", "e", 5)
    assert found.heat.tolist() == table.heat[found.index].tolist()
    with pytest.raises(ValueError, match="no candidate meets"):
        fitted().suggest(X, Y.gain, 1, candidates=table, bounds={"heat": (0, 1)})


def test_a_candidate_with_a_gap_is_chosen_once():
    table = runs(2, 1)[0].assign(heat=[np.nan, 120])
    assert sorted(fitted().suggest(X, Y.gain, 4, goal="max", candidates=table).index) == [0, 1]


def test_five_rows_and_a_run_under_way():
    x = np.array([0.0, 0.1, 0.2, 0.9, 1.0, 0.55])[:, None]
    y = np.r_[np.sin(4 * x[:5, 0]), np.nan]
    model = hn.Regressor().fit(x[:5], y[:5])
    assert model.suggest(x[:5], y[:5], 1)[0][0] == pytest.approx(0.55, abs=0.12)
    assert abs(model.suggest(x, y, 1)[0][0] - 0.55) > 0.08


def test_new_results_count_without_a_new_fit():
    model = hn.Regressor(hidden=(), family="real").fit(X[:20], X.heat[:20] + Y.gain[:20])
    y = pd.Series(np.where(X.index < 20, 1, -1) * X.heat + Y.gain)
    assert model.suggest(X, y, 1, goal="max").iloc[0, 4] < 100
    assert model.n_rows_ == 20


@pytest.mark.slow
def test_a_campaign_finds_the_optimum():
    X, y = runs(10, 3)
    for _ in range(5):
        new = hn.Regressor().fit(X, y.gain).suggest(X, y.gain, 4, goal="max")[X.columns]
        X, y = pd.concat([X, new], ignore_index=True), pd.concat([y, truth(new)], ignore_index=True)
    assert y.gain.max() > 10.4
