"""Time budgets, checkpoints, progress, and jobs that joblib runs elsewhere."""

import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pytest
from long_tables import SMALL, long_table

import hessnet as hn
from hessnet.bayes.evidence import Training
from hessnet.cli import progress as shown
from hessnet.cli.process import run


class Killed(Exception):
    pass


@pytest.fixture
def steps(monkeypatch):
    """Has an entry for each step that a network with hidden units takes on the table."""
    monkeypatch.setattr("hessnet.formats.checkpoint.QUIET_SECONDS", 0)
    monkeypatch.setattr("hessnet.formats.checkpoint._REST", 0)
    taken, step = [], Training.step

    def counted(self, **options):
        taken.extend([1] * (self.loss.network.sizes[1:] == (8, 1)))
        return step(self, **options)

    monkeypatch.setattr(Training, "step", counted)
    return taken


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("stage", ["Trying", "Training"])
@pytest.mark.slow
def test_a_killed_fit_goes_on_to_the_same_model(rows, stage, steps, tmp_path, small_limits):
    X, y, _ = long_table(rows)
    whole, all_steps = hn.Regressor(**SMALL).fit(X, y), len(steps)

    def kill(title, done, total):
        if title.startswith(stage) and done > 0.3 * total:
            raise Killed

    with pytest.raises(Killed):
        hn.Regressor(**SMALL).fit(X, y, progress=kill, checkpoint=tmp_path / "c")
    steps.clear()
    resumed = hn.Regressor(**SMALL).fit(X, y, checkpoint=tmp_path / "c")
    assert len(steps) < 0.9 * all_steps
    np.testing.assert_array_equal(resumed.predict(X, True), whole.predict(X, True))


@pytest.mark.slow
def test_the_checkpoint_of_another_budget_or_seed_is_not_used(steps, tmp_path):
    X, y, _ = long_table(60)
    hn.Regressor(**SMALL, max_seconds=1e-6).fit(X, y, checkpoint=tmp_path / "c")
    for model in (hn.Regressor(**SMALL, max_seconds=1e6), hn.Regressor(**SMALL, random_state=1)):
        found = model.fit(X, y, checkpoint=tmp_path / "c").predict(X)
        np.testing.assert_array_equal(found, model.fit(X, y).predict(X))


@pytest.mark.slow
def test_the_checkpoint_of_other_values_or_kinds_of_column_is_not_used(steps, tmp_path):
    X, y, _ = long_table(60)
    X["alloy"] = np.arange(60) % 3
    for table in (X, X.astype({"alloy": "category"}), X.assign(load=-X.load)):
        model = hn.Regressor(hidden=(8,), committee=1)
        found = model.fit(table, y, checkpoint=tmp_path / "c").predict(table)
        np.testing.assert_array_equal(found, model.fit(table, y).predict(table))


@pytest.mark.parametrize("content", [b"my notes", b"", b"PK\x03\x04"])
def test_another_file_is_not_taken_for_a_checkpoint(content, tmp_path):
    (tmp_path / "c").write_bytes(content)
    with pytest.raises(ValueError, match="not a checkpoint"):
        hn.Regressor().fit(*long_table(60)[:2], checkpoint=tmp_path / "c")
    assert (tmp_path / "c").read_bytes() == content


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.slow
def test_the_command_resumes_after_sigkill(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = long_table(400)
    X.assign(wear=y).to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--target", "wear", "--hidden", "8", "--committee", "8", "--no-report"]
    start = (
        "import hessnet.cli as c, hessnet.formats.checkpoint as k; k.QUIET_SECONDS = 0; c.main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", start, *fit], stderr=subprocess.DEVNULL
    ) as process:
        while not (tmp_path / "t.hessnet.checkpoint").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert run(fit) == 0
    assert "Going on from the checkpoint" in capsys.readouterr().err
    assert not (tmp_path / "t.hessnet.checkpoint").exists()
    resumed = (tmp_path / "t.hessnet").read_bytes()
    assert run(fit) == 0
    assert (tmp_path / "t.hessnet").read_bytes() == resumed


@pytest.mark.parametrize("rows", [600, 5000])
def test_without_time_the_model_is_linear_and_honest(rows, small_limits):
    X, y, _ = long_table(rows)
    model = hn.Regressor(max_seconds=1e-6).fit(X, y)
    assert model.stopped_early_
    X, y, _ = long_table(3000, seed=1)
    mean, _, low, high = model.predict_summary(X)
    assert np.std(mean - y) < 0.8 < np.std(y)
    assert np.mean((low <= y) & (y <= high)) > 0.9


def test_a_budget_that_is_not_used_up_changes_nothing():
    X, y, _ = long_table(60)
    free, bound = (hn.Regressor(**SMALL, max_seconds=s).fit(X, y) for s in (None, 1e6))
    assert not bound.stopped_early_
    np.testing.assert_array_equal(free.predict(X), bound.predict(X))


@pytest.mark.parametrize("seconds", [0, -1, np.nan, "1"])
def test_a_budget_must_be_positive(seconds):
    with pytest.raises(ValueError, match="max_seconds"):
        hn.Regressor(max_seconds=seconds).fit(*long_table(60)[:2])


def test_time_left_follows_the_pace(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(shown.time, "monotonic", lambda: clock[0])
    with shown.progress_bar() as progress:
        for clock[0], done in [(0, 0), (5, 1), (30, 25), (31, 26), (120, 100)]:
            progress("Reading", done, 100)
    assert capsys.readouterr().err == "Reading\nReading: 25%, about 1:30 left\n"


@pytest.mark.slow
def test_members_and_restarts_in_other_processes_give_the_same(steps):
    X, y, _ = long_table(60)
    numbers, networks = X[["load", "heat"]].to_numpy(), [hn.Network([2, 8, 1])]

    def results():
        search = hn.choose_size(networks, numbers, y, starts=2, max_steps=20)
        return hn.Regressor(**SMALL).fit(X, y).predict(X), search.best.w

    with joblib.parallel_config(backend="loky", n_jobs=2):
        elsewhere = results()
        assert os.getpid() not in joblib.Parallel()([joblib.delayed(os.getpid)()])
    assert not steps
    for found, expected in zip(elsewhere, results(), strict=True):
        np.testing.assert_array_equal(found, expected)
