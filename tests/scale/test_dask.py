"""Dask collections, without a cluster and on a real one of two processes."""

import json
import os
import socket
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from long_tables import SMALL, assert_good, long_table
from problems import assert_close, random_problem

import hessnet as hn
from hessnet.bayes.evidence import Training
from hessnet.cli.process import run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def chunked(array, seed):
    """Unevenly, along both axes, and with an empty chunk."""
    if array is None:
        return None
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(array), 3))
    rows = tuple(np.diff([0, 0, *cuts, len(array)]).tolist())
    return da.from_array(array, (rows, 2)[: array.ndim])


def sums(loss, w):
    H, G = loss.hessian(w), loss.gauss_newton(w)
    by_H = H.dense(), H @ w, H @ np.c_[w, -w], H.diagonal(), H.block(1, 1), H.eigenvalues(1)
    return (
        loss.value(w),
        loss.gradient(w),
        *by_H,
        G.dense(),
        G.solve(w, 1.0),
        loss.acceleration(w, w),
    )


def assert_sums_equal(seed):
    p = random_problem(seed, rows=50)
    columns = [chunked(column, n) for n, column in enumerate([p.X, p.targets, p.weights])]
    for found, expected in zip(sums(hn.Loss(p.net, *columns), p.w), sums(p.loss, p.w), strict=True):
        assert_close(found, expected, 1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_sums_without_a_cluster(seed):
    assert_sums_equal(seed)


@pytest.mark.parametrize("seed", range(4, 8))
def test_sums_on_a_cluster(client, seed):
    assert_sums_equal(seed)


def test_training_on_frames_of_unknown_length(client):
    X, y, _ = long_table(600)
    whole = X[["load", "heat"]].assign(wear=y)
    parts = dd.from_pandas(whole, npartitions=5)
    net, (whole, parts) = hn.Network([2, 3, 1]), (t[t.load > -1] for t in (whole, parts))
    targets = parts.wear.repartition(npartitions=2).values
    local, spread = (
        hn.Loss(net, whole.iloc[:, :2], whole.wear),
        hn.Loss(net, parts.iloc[:, :2], targets),
    )
    prior, w = hn.Prior.weight_decay(net), net.init(0)
    for train in (
        lambda loss: hn.minimize(loss, w, max_steps=3).w,
        lambda loss: hn.minimize(loss, w, method="lbfgs", max_steps=3).w,
        lambda loss: hn.laplace(loss, w, prior, form="kronecker").log_evidence,
        lambda loss: (
            hn.maximize_evidence(
                loss.for_network(hn.Network([2, 1])),
                np.ones(3),
                hn.Prior(np.zeros(3, int), [1.0]),
                max_steps=2,
            ).w
        ),
    ):
        assert_close(train(spread), train(local), 1e-5)


def test_faults_are_named():
    X, net = da.ones((30, 2), chunks=7), hn.Network([2, 1])
    with pytest.raises(ValueError, match="targets has 29 rows, but X has 30"):
        hn.Loss(net, X, da.ones(29))
    with pytest.raises(ValueError, match=r"from row 14: targets\[2, 0\] is nan"):
        hn.Loss(net, X, np.where(np.arange(30) == 16, np.nan, 1))
    with pytest.raises(TypeError, match="compute"):
        hn.Loss(net, X, np.ones(30)).row_gradients(np.ones(3))


@pytest.mark.parametrize("kind", [hn.Regressor, hn.Classifier])
def test_a_small_table_gives_the_local_model_and_lazy_predictions(client, kind):
    X, y, _ = long_table(80)
    X = X.sort_values("alloy", ignore_index=True)  # so that no partition has all the categories
    y = y if kind is hn.Regressor else (y > 0).map({True: "high", False: "low"})
    parts, targets = dd.from_pandas(X, npartitions=4), dd.from_pandas(y, npartitions=3)
    local, spread = kind(**SMALL).fit(X, y), kind(**SMALL).fit(parts, targets)
    assert spread.target_names_ == ["wear"]
    assert not hasattr(spread, "held_out_")
    lazy = spread.log_density(parts, targets)
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), local.log_density(X, y), atol=1e-6)
    if kind is hn.Regressor:
        np.testing.assert_allclose(
            da.compute(*local.predict_interval(parts)), local.predict_interval(X)
        )
    else:
        assert list(local.predict(parts).compute()) == list(local.predict(X))


def test_predictions_never_give_the_scheduler_one_task_in_two_forms(client, monkeypatch):
    X, y, _ = long_table(80)
    model, parts = hn.Regressor(hidden=()).fit(X, y), dd.from_pandas(X, npartitions=4)
    monkeypatch.setattr("distributed.scheduler.logger.warning", warn := Mock())
    for _ in range(3):
        assert_close(model.predict(parts[parts.load > 0]).compute(), model.predict(X[X.load > 0]))
    assert not warn.called


def test_a_large_table_without_a_cluster(small_limits):
    X, y, _ = long_table(8000)
    assert_good(hn.Regressor(**SMALL).fit(dd.from_pandas(X, npartitions=3), y.to_numpy()))


def test_a_column_of_ids_is_refused(monkeypatch):
    monkeypatch.setattr("hessnet.data.labels.MOST_LABELS", 50)
    X, y, _ = long_table(80)
    parts = dd.from_pandas(X.assign(serial=[f"s{n}" for n in range(80)]), npartitions=2)
    with pytest.raises(ValueError, match="'serial' has over 50 labels"):
        hn.Regressor().fit(parts, y)


def test_only_sums_travel(client):
    X = da.random.default_rng(0).normal(size=(200_000, 5), chunks=(25_000, 5))
    net = hn.Network([5, 4, 1])
    loss, w = hn.Loss(net, X, X[:, 0]), net.init(0)

    def sent():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    before = sent()
    loss.gradient(w), loss.hessian(w).dense()
    assert 0 < sent() - before < 4 * 8 * net.n_weights**2  # the rows have 10 MB
    assert len({worker for workers in client.who_has().values() for worker in workers}) == 2


@pytest.fixture
def killing(cluster, monkeypatch):
    """Kills a worker at the third step that this process takes, which is in mid-growth."""
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victims = [min(client.run(os.getpid).values())]
    taken, step = [], Training.step

    def step_and_kill(self, **options):
        taken.append(1)
        if len(taken) >= 3 and victims:
            psutil.Process(victims.pop()).kill()
        return step(self, **options)

    monkeypatch.setattr(Training, "step", step_and_kill)
    yield
    assert not victims


def test_a_worker_dies_in_a_fit(client, killing, small_limits, monkeypatch):
    monkeypatch.setattr("hessnet.arrays.cluster._PART_BYTES", 60_000)  # so partitions are cut
    X, y, _ = long_table(8000)
    parts = dd.from_pandas(X.assign(wear=y), npartitions=6)
    assert_good(hn.Regressor(**SMALL).fit(parts[list(X)], parts.wear))


def test_a_worker_dies_with_rows_that_the_command_has_sent(
    cluster, killing, small_limits, tmp_path, capsys
):
    X, y, _ = long_table(8000)
    X.assign(wear=y).to_csv(tmp_path / "t.csv", index=False)
    options = ["--hidden", "8", "--committee", "2", "--out", str(tmp_path / "m"), "--json"]
    options += ["--scheduler", cluster.scheduler_address]
    assert run(["fit", str(tmp_path / "t.csv"), "--target", "wear", *options]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 8000
    assert_good(hn.load(tmp_path / "m"))
    assert dask.config.get("scheduler", None) is None


def test_members_through_joblib(client):
    X, y, _ = long_table(60)
    with joblib.parallel_config(backend="dask"):
        spread = hn.Regressor(**SMALL).fit(X, y)
    np.testing.assert_array_equal(spread.predict(X), hn.Regressor(**SMALL).fit(X, y).predict(X))


def test_a_scheduler_that_does_not_answer(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("hessnet.cli.cluster._CONNECTING_SECONDS", 0.2)
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert run(["fit", "t.csv", "--target", "wear", "--scheduler", address]) == 2
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err
