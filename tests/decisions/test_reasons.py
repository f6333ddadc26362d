"""Contributions, Sobol indices and second derivatives."""

from itertools import permutations

import numpy as np
import pytest
from processes import fitted, runs

import hessnet as hn
from hessnet.analysis.contributions import average
from hessnet.model.background import Background

X, Y = runs()


@pytest.mark.parametrize("task", ["both", "classes"])
def test_contributions_are_the_shapley_values_and_add_up(task):
    model, rows = fitted(task).model_, X[:3].assign(heat=[120, np.nan, 170])
    found, coded, exact = fitted(task).contributions(rows), model.coded(rows), 0
    for order in permutations(range(4)):
        taken = [np.isin(range(4), order[:count]) for count in range(5)]
        values = [
            [model.expected(np.where(own, row, model.background.rows)).mean(0) for row in coded]
            for own in taken
        ]
        exact += np.diff(values, axis=0)[np.argsort(order)].transpose(1, 2, 0) / 24
    assert found.sum(2) + average(model) == pytest.approx(model.expected(coded), abs=1e-12)
    assert found == pytest.approx(exact, abs=0.025)


def test_contributions_of_a_sum_are_its_terms():
    found = fitted("both").contributions(X[:20])[:, 1]
    assert found[:, 0] == pytest.approx((X.heat - X.heat.mean())[:20] / 100, abs=0.02)
    assert np.abs(found[:, 2:]).max() < 0.02


def test_the_background_has_the_columns_shapes_and_none_of_the_rows():
    rng = np.random.default_rng(0)
    a = rng.normal(size=500)
    coded = np.c_[a, np.exp(a + 0.3 * rng.normal(size=500)), rng.integers(3, size=500), a[::-1]]
    coded[:125, 3] = np.nan
    found = Background.of(coded, np.ones((500, 1)), np.zeros(4, bool), lambda rows: rows[:, :1])
    assert found.whole.tolist() == [False, False, True, False]
    assert found.gaps.mean(0).tolist() == [0, 0, 0, 0.25]
    assert np.median(found.rows[:, :3], axis=0) == pytest.approx(
        np.median(coded[:, :3], 0), abs=0.02
    )
    assert np.corrcoef(found.rows[:, 0], np.log(found.rows[:, 1]))[0, 1] > 0.9
    assert not (found.rows[:, None, :2] == coded[:, :2]).all(2).any()


def test_sobol_indices_of_a_sum_follow_its_bounds():
    first, total = fitted("both").sobol(bounds={"dose (g)": (0.6, 1.4)})
    assert first[1] == pytest.approx([0.5, 0.5, 0, 0], abs=0.02)
    assert total[1] == pytest.approx(first[1], abs=0.01)


@pytest.mark.slow
def test_sobol_indices_of_the_ishigami_function():
    a, b, c = (X := np.random.default_rng(0).uniform(-np.pi, np.pi, (500, 3))).T
    first, total = hn.Regressor().fit(X, np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2).sobol()
    assert first[0] == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert total[0] == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)


def test_the_hessian_is_in_the_users_units():
    row = X[:1].assign(heat=145.0, **{"dose (g)": 1.0}, passes=4)
    found = fitted("both").hessian(row)
    assert found.shape == (1, 2, 4, 4)
    assert found[0, 0].diagonal() == pytest.approx([-2 / 900, -4, -0.25, 0], rel=0.2)
    assert not fitted("both").hessian(row.assign(heat=np.nan))[0, :, 0].any()


def test_the_hessian_is_that_of_the_network():
    model = hn.Regressor(hidden=(3,), committee=1, family="real").fit(X.iloc[:, :2], Y.gain)
    (member,), encoder, rows = model.members_, model.encoder_, X.iloc[:4, :2]
    (first, biases), (second, _) = member.network.unpack(member.w)
    z = np.tanh(member.inputs(encoder.features(rows.to_numpy())) @ first.T + biases)
    by_inputs = first / encoder.columns_scale.spread / encoder.features_scale.spread
    bends = -2 * z * (1 - z**2) * second * model.target_scale_.spread
    exact = np.einsum("nj,ja,jb->nab", bends, by_inputs, by_inputs)
    assert model.hessian(rows)[:, 0] == pytest.approx(exact, rel=1e-6, abs=1e-9)
