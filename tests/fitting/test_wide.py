"""Wide networks, the heat, and the shapes of table that they and the screening must cope with."""

from dataclasses import replace

import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet import tuning
from hessnet.data.screening import screened
from hessnet.data.steps import with_steps
from hessnet.fit.folds import likely_again
from hessnet.fit.judging import after_heat
from hessnet.fit.recipes import Recipe
from hessnet.fit.search import Candidate
from hessnet.fit.wide import Wide, train
from hessnet.model.committee import Committee
from hessnet.network import passes
from hessnet.network.projection import FixedLayer, Projection
from hessnet.optimize.minibatch import falling_rates
from hessnet.targets.numbers import Numbers
from hessnet.targets.problem import Problem


def stairs(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, X[:, 0] * 7 // 1 % 3 + X[:, 1] * 5 // 1 % 2 + 0.1 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def stepped():
    return hn.Regressor(family="real").fit(*stairs(500, 0))


def problem_of(X, y):
    return Problem(X, y[:, None], np.ones((len(X), 1)), "linear")


def test_many_rows_go_through_a_projection_as_single_ones_do(stepped):
    model = stepped.model_
    projection = next(member.projection for member in model.members if member.minibatches)
    features = model.encoder.features(stairs(100, 1)[0])
    assert_close(projection(features), np.concatenate([projection(row[None]) for row in features]))
    assert any(key[0] == projection.graph and passes._programs[key] for key in passes._programs)


def test_a_projection_by_hand_and_by_differences():
    steps = FixedLayer(np.array([2.0, -1, 1]), np.array([0.0, 1, 0]), "tanh")
    mixed = FixedLayer(np.array([[1.0], [1], [-2]]), np.array([0.5]), "silu")
    projection, x = Projection(np.array([2, 2, 0]), (steps, mixed)), np.array([[0.3, 9, 0.4]])
    a = np.tanh(0.8) + np.tanh(0.6) - 2 * np.tanh(0.3) + 0.5
    assert projection(x).item() == pytest.approx(a / (1 + np.exp(-a)))
    nudges = 1e-6 * np.eye(3)
    differences = (projection(x + nudges) - projection(x - nudges)).T / 2e-6
    assert projection.pulled_back(x, np.ones((1, 1, 1)))[0] == pytest.approx(differences, abs=1e-8)


def test_steps_lie_between_the_values_of_a_column_and_a_mark_gets_none():
    X = np.c_[np.tile([0.0, 1, 5], 4), np.tile([0.0, 1], 6)]
    units, _ = with_steps(X, np.arange(2), stepped=True)
    (layer,) = units.layers
    assert units.picks.tolist() == [0, 0, 0, 1]
    assert -layer.biases[1:3] / layer.weights[1:3] == pytest.approx([0.5, 3])


def test_a_member_is_the_network_that_was_trained():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    problem = problem_of(X, np.sin(2 * X[:, 0]) * X[:, 1])
    wide = Wide.of(*with_steps(X, np.arange(2), stepped=True), (16, 16), problem)
    descent = wide.start(problem, rng)
    inputs = wide.inputs(X)
    train(descent, problem, falling_rates(400, 1e-2))
    outputs = wide.outputs(descent.average, inputs)
    assert np.std(outputs - problem.targets) < 0.1 * problem.targets.std()
    posterior, projection = wide.member(descent.average, problem, np.ones(1))
    assert posterior.predict(projection(X))[0] == pytest.approx(outputs, abs=1e-4)


def test_steps_are_learnt_with_honest_bars(stepped):
    X, y = stairs(2000, 1)
    low, high = stepped.predict_interval(X)
    assert "stepped" in {member.recipe for member in stepped.members_}
    assert np.median(np.abs(stepped.predict(X) - y)) < 0.15 * y.std()
    assert 0.92 < np.mean((low <= y) & (y <= high)) < 0.99


def test_wide_members_have_exact_slopes_and_survive_a_file(stepped, tmp_path):
    X, nudges = stairs(4, 2)[0], 1e-7 * np.eye(3)
    differences = [(stepped.predict(X + h) - stepped.predict(X - h)) / 2e-7 for h in nudges]
    assert stepped.jacobian(X)[:, 0] == pytest.approx(np.transpose(differences), abs=1e-5)
    stepped.save(tmp_path / "m.hessnet")
    assert_close(hn.load(tmp_path / "m.hessnet").predict_summary(X), stepped.predict_summary(X))


def test_leaving_out_and_refitting_reach_the_hidden_layers(stepped):
    (X, y), (new_X, new_y) = stairs(500, 0), stairs(2000, 1)
    wide = [member for member in stepped.members_ if member.recipe == "stepped"][:2]
    members = Committee(replace(member, share=0.5) for member in wide)
    model = stepped.holding(replace(stepped.model_, members=members))
    unseen = np.std(model.predict(new_X) - new_y)
    assert np.std(model.predict(X) - y) < 0.8 * unseen < np.std(model.leave_one_out(X, y) - y)
    refit = stepped.refit(np.r_[X, new_X[:20]], np.r_[y, new_y[:20]])
    before, after = (np.std(m.predict(new_X[:20]) - new_y[:20]) for m in (stepped, refit))
    assert not hasattr(refit, "held_out_")
    assert after < 0.9 * before


def test_a_refit_forgets_the_rows_that_have_gone(stepped):
    X, y = stairs(500, 0)
    refit = stepped.refit(X[40:], y[40:])
    seen, gone = (np.median(np.abs(m.predict(X[:40]) - y[:40])) for m in (stepped, refit))
    assert not hasattr(refit, "held_out_")
    assert gone > 2 * seen


@pytest.mark.slow
def test_a_pruned_model_keeps_its_promise_on_new_rows(stepped):
    small, (X, y) = stepped.prune(*stairs(500, 0)), stairs(20_000, 1)
    assert small.n_weights_ < stepped.n_weights_ / 4
    assert np.std(small.predict(X) - y) < 1.03 * np.std(stepped.predict(X) - y)


def test_the_heat_drops_what_adds_nothing_and_enlarges_the_leader():
    rng = np.random.default_rng(0)
    y, large = rng.normal(size=400), Recipe("deep", np.arange(1), (9,))
    recipes = [replace(large, hidden=(3,), larger=large), replace(large, name="wide", effort=1.0)]
    recipes += [replace(large, name="sine"), Recipe("linear", np.arange(1))]
    first, second = rng.normal(size=(2, 400))
    errors = dict(enumerate([0.2 * first, 0.3 * second, 0.9 * first, -y]))
    outputs = {c: (y + own)[None, :, None] for c, own in errors.items()}
    candidates = {c: Candidate(recipe, 4, 4) for c, recipe in enumerate(recipes)}
    left = after_heat(Numbers.of([], y[:0]), candidates, outputs, problem_of(y[:, None], y))
    assert [(own.recipe.name, own.recipe.hidden) for own in left.values()] == [
        ("wide", (9,)),
        ("linear", ()),
        ("deep", (9,)),
    ]


def test_rows_that_came_again_will_come_again_unless_the_table_was_written_twice():
    X = np.arange(100.0)[:, None]
    some = np.r_[X, X[:25]]
    # 50 of the 125 rows have a copy: two new copies for every three new rows.
    assert likely_again(problem_of(some, some[:, 0])).sum() == pytest.approx(125 * 2 / 3)
    assert not likely_again(problem_of(np.r_[X, X], np.r_[X, X][:, 0])).any()


@pytest.mark.parametrize("seed", range(10))
def test_screening_keeps_a_pair_that_acts_only_together(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (400, 150))
    y = X[:, 7] * X[:, 13] + 0.6 * X[:, 0] + 0.1 * rng.normal(size=400)
    kept = screened(X, y[:, None], np.ones((400, 1)), tuning.LEAST_INPUTS)
    assert {0, 7, 13} <= set(kept.tolist())
