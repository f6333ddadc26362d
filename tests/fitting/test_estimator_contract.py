"""What scikit-learn, and anyone who calls the estimators, may rely on."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hessnet as hn

SMALL = {"hidden": (3,), "committee": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3))
Y = np.sin(X[:, 0]) + X[:, 1] + 0.1 * RNG.normal(size=80)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@parametrize_with_checks(
    [hn.Regressor(**SMALL), hn.Classifier(**SMALL)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows fall into other folds"
    },
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle():
    pipeline = make_pipeline(StandardScaler(), hn.Regressor(committee=1))
    search = GridSearchCV(pipeline, {"regressor__hidden": [(), (3,)]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"regressor__hidden": (3,)}
    copy = pickle.loads(pickle.dumps(search))
    assert np.array_equal(copy.predict(X), search.predict(X))


@pytest.mark.parametrize("committee", [1, "auto"])
@pytest.mark.slow
def test_the_model_follows_its_seed_and_not_its_threads(committee):
    inputs = RNG.normal(size=(1600, 3))
    targets = np.tanh(inputs).sum(1) + 0.1 * RNG.normal(size=1600)

    def fitted(**options):
        model = hn.Regressor(hidden=(4,), committee=committee, **options)
        return np.array(model.fit(inputs, targets).predict(X, return_std=True))

    assert np.array_equal(fitted(n_jobs=1), fitted(n_jobs=3))
    assert not np.array_equal(fitted(), fitted(random_state=1))


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "fit.py"
    script.write_text(
        "import numpy as np, hessnet as hn\n"
        "X = np.random.default_rng(0).normal(size=(1000, 4))\n"
        "print(len(hn.Regressor(hidden=(2,), committee=3, n_jobs=2).fit(X, X[:, 0]).members_))\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "3\n"


def test_one_plain_network():
    model = hn.Regressor(hidden=(10,), committee=1).fit(X, Y)
    (member,) = model.members_
    assert member.network == hn.Network([3, 10, 1])
    assert model.n_weights_ == len(member.w) == 51


@pytest.mark.parametrize("shape", [(80,), (80, 1), (80, 2)])
def test_results_are_shaped_like_y(shape):
    y = np.c_[Y, -Y][:, : shape[-1] if shape[1:] else 1].reshape(shape)
    model = hn.Regressor(**SMALL).fit(X, y)
    results = [*model.predict_summary(X), *model.predict_uncertainty(X), model.log_density(X, y)]
    assert {r.shape for r in [*results, model.predict(X), model.leave_one_out(X, y)]} == {shape}
    assert model.jacobian(X).shape == (80, y.size // 80, 3)


@pytest.mark.parametrize("scale", [1e-150, 3.0, 1e150])
def test_units_change_only_the_units(scale):
    skewed = np.c_[X, np.exp(2 * X[:, 1])]
    mean, std = hn.Regressor(committee=2).fit(skewed, Y).predict(skewed, return_std=True)
    moved = (skewed + 1000) * [scale, 1, 1 / scale, scale]
    other = hn.Regressor(committee=2).fit(moved, scale * (Y - 7)).predict(moved, return_std=True)
    assert other[0] / scale + 7 == pytest.approx(mean, abs=2e-3)
    assert other[1] / scale == pytest.approx(std, rel=0.02)


def test_a_weight_of_two_counts_a_row_twice():
    weights, Y = np.where(X[:, 0] > 0, 5, 1), np.abs(X[:, 0]) + X[:, 1]
    weighted = hn.Regressor(hidden=()).fit(X, Y, weights).predict(X)
    repeated = hn.Regressor(hidden=()).fit(X.repeat(weights, 0), Y.repeat(weights)).predict(X)
    assert weighted == pytest.approx(repeated, abs=1e-3)
    assert weighted != pytest.approx(hn.Regressor(hidden=()).fit(X, Y).predict(X), abs=1e-2)


def test_frames_with_categories_and_gaps():
    colours = RNG.choice(["red", "green", "blue"], 80)
    frame = pd.DataFrame(
        {"x": np.where(X[:, 2] > 1, np.nan, X[:, 0]), "colour": colours, "on": X[:, 1] > 0}
    )
    y = np.nan_to_num(frame.x, nan=3) + 2 * (colours == "red") - frame.on
    model = hn.Regressor(**SMALL).fit(frame, y)
    assert model.predict(frame) == pytest.approx(y, abs=0.05)
    unseen = frame.assign(colour="pink")
    assert np.isfinite(model.predict(unseen, return_std=True)).all()
    assert model.outside(unseen).all()


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [0.5, 2.5], ["a", "b", "c"], [7, -1, 3]]
)
def test_any_labels(labels):
    y = np.array(labels)[np.digitize(X[:, 0], [-0.4, 0.4][: len(labels) - 1])]
    model = hn.Classifier(**SMALL).fit(X, y)
    assert np.mean(model.predict(X) == y) > 0.95
    assert model.predict_proba(X).sum(1) == pytest.approx(1)
    assert np.exp(model.log_density(X, y)).mean() > 0.85


def test_groups_keep_replicates_from_flattering_the_error():
    group = np.arange(25).repeat(6)
    inputs = RNG.normal(size=(25, 4))[group] + 1e-3 * RNG.normal(size=(150, 4))
    y = RNG.normal(size=25)[group] + 0.01 * RNG.normal(size=150)
    model = hn.Regressor(hidden=(12,), committee=1)
    assert model.fit(inputs, y).validation_["rmse"][0] < 0.2 * y.std()
    assert model.fit(inputs, y, groups=group).validation_["rmse"][0] > 0.8 * y.std()


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = hn.Regressor(**SMALL).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], Y * np.nan)
    assert np.array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": (0,)},
        {"hidden": "big"},
        {"hidden": (5000, 5000)},
        {"committee": 0},
        {"n_jobs": 0},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        hn.Regressor(**settings).fit(X, Y)


class Line(hn.Regressor):
    def __init__(self, *, note="x"):
        super().__init__(hidden=(), committee=1)
        self.note = note


def test_a_subclass_keeps_its_own_settings():
    X = np.random.default_rng(0).normal(size=(30, 1))
    y = X[:, 0] + np.cos(np.arange(30))
    refitted = Line(note="kept").fit(X, y).refit(X[:15], y[:15])
    assert (refitted.note, refitted.n_weights_) == ("kept", 2)
    with pytest.raises(ValueError, match="Complex"):
        refitted.refit(X, y + 1j)
