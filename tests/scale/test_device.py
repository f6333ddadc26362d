"""The GPU's path, on PyTorch's tensors in the processor, held to the rules of a card."""

import sys
from unittest.mock import Mock

import numpy as np
import pytest
from long_tables import SMALL, assert_good, long_table
from problems import assert_close, random_problem

import hessnet as hn
from hessnet.cli.process import run

torch = pytest.importorskip("torch")


@pytest.fixture
def fetched(monkeypatch):
    """Has the shape of each tensor that was taken to the host.

    As on a card, a tensor cannot turn into an array unasked, and one that was made without naming
    its device does not mix with the others.
    """
    shapes, to_numpy = [], torch.Tensor.numpy

    def numpy(self, *, force=False):
        assert force
        shapes.append(tuple(self.shape))
        return to_numpy(self, force=True)

    def refuse(*_, **__):
        raise AssertionError("a tensor on the device met a NumPy array")

    monkeypatch.setattr(torch.Tensor, "numpy", numpy)
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
    for module in ("arrays.rows", "derivatives.dense"):
        monkeypatch.setattr(f"hessnet.{module}.is_accelerated", torch.is_tensor)
    with torch.device("meta"):
        yield shapes


DEVICES = [torch.device("cpu"), *(["cuda"] if torch.cuda.is_available() else [])]
pytestmark = pytest.mark.parametrize("device", DEVICES, ids=str)


@pytest.mark.parametrize("seed", [*range(14), 101, 102])
def test_the_core_gives_what_numpy_does(seed, device, fetched):
    p = random_problem(seed, rows=40, custom=False)
    loss = hn.Loss(p.net, p.X, p.targets, p.weights, device=device)

    def vectors(loss):
        H = loss.hessian(p.w)
        found = [loss.gradient(p.w), H @ p.w, H.diagonal(), H.solve(p.w, 0.3), H.eigenvalues(1)]
        return [*found, H.spectral_density(steps=2, probes=2).nodes, loss.acceleration(p.w, p.w)]

    for found, expected in zip(vectors(loss), vectors(p.loss), strict=True):
        assert isinstance(found, np.ndarray)
        assert_close(found, expected, 1e-8)
    for name in ("hessian", "gauss_newton"):
        matrix = getattr(loss, name)(p.w).dense()
        assert matrix.device.type == torch.device(device).type
        assert_close(matrix.numpy(force=True), getattr(p.loss, name)(p.w).dense())


@pytest.mark.parametrize("form", ["dense", "rows", "kronecker"])
@pytest.mark.parametrize("seed", [3, 4, 5])
def test_only_vectors_leave_the_device_in_training(form, seed, device, fetched):
    p = random_problem(seed, rows=40, custom=False)
    prior = hn.Prior.weight_decay(p.net)

    def results(loss):
        w = hn.minimize(loss, p.w, prior=prior, form=form, max_steps=3).w
        posterior = hn.laplace(loss, w, prior, form=form)
        assert all(len(shape) == 1 for shape in fetched)
        found = [w, posterior.log_evidence, posterior.sample(1) * (form == "dense")]
        found += [*posterior.predict(p.X), posterior.on_host().predict(p.X)[1]]
        return found + ([posterior.moderated_jacobian(p.X)] if p.net.output != "linear" else [])

    expected = results(p.loss)
    loss = hn.Loss(p.net, p.X, p.targets, p.weights, device=device)
    for found, wanted in zip(results(loss), expected, strict=True):
        assert_close(found, wanted, 1e-6)
    assert fetched


def test_a_singular_matrix_is_refused(device):
    loss = hn.Loss(hn.Network([2, 1]), np.ones((5, 2)) * [0.1, 0.7], np.ones(5), device=device)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        loss.hessian(np.ones(3)).solve(np.ones(3))


@pytest.mark.parametrize("task", ["two numbers", "three classes"])
@pytest.mark.slow
def test_an_estimator_is_as_good_and_predicts_without_the_device(task, device, fetched, tmp_path):
    X, y, _ = long_table(400)
    kind, y = (
        (hn.Regressor, np.c_[y, X.load * y])
        if "numbers" in task
        else (hn.Classifier, np.digitize(y, [0, 1]))
    )
    model = kind(hidden=(4,), committee=1, device=device, n_jobs=1).fit(X[:100], y[:100])
    assert fetched
    model.refit(X[:102], y[:102]).save(tmp_path / "m")
    fetched.clear()
    usual = (
        kind(hidden=(4,), committee=1).fit(X[:100], y[:100]).log_density(X[102:], y[102:]).mean()
    )
    for each in (model, hn.load(tmp_path / "m")):
        assert each.log_density(X[102:], y[102:]).mean() > usual - 0.2
    assert not fetched


@pytest.mark.slow
def test_a_large_table(device, fetched, small_limits):
    X, y, _ = long_table(8000)
    assert_good(hn.Regressor(**SMALL, device=device, n_jobs=1).fit(X, y))
    assert fetched


def test_the_errors_say_what_to_install(device, monkeypatch, capsys):
    X, y, _ = long_table(30)
    with pytest.raises(ValueError, match="'cpu', 'cuda'"):
        hn.Regressor(device="gpu").fit(X, y)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    for built, cause in [(True, "driver installed"), (False, r"hessnet\[cuda\]")]:
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda built=built: built)
        with pytest.raises(ValueError, match=cause):
            hn.Regressor(device="cuda").fit(X, y)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert run(["fit", "t.csv", "--target", "y", "--device", "cuda"]) == 2
    assert "needs PyTorch" in capsys.readouterr().err


@pytest.mark.parametrize(
    "failure", [RuntimeError("The NVIDIA driver is too old"), TypeError("MPS has no float64")]
)
def test_a_device_that_cannot_compute_is_refused(failure, device, monkeypatch):
    monkeypatch.setattr(torch, "ones", Mock(side_effect=failure))
    with pytest.raises(ValueError, match=f"float64. PyTorch says: {failure}"):
        hn.Loss(hn.Network([1, 1]), np.ones((3, 1)), np.ones(3), device=device)


def test_a_failed_decomposition_is_numpys_error(device, monkeypatch):
    loss = hn.Loss(hn.Network([1, 1]), np.ones((3, 1)), np.ones(3), device=device)
    failing = Mock(side_effect=torch.linalg.LinAlgError("failed to converge"))
    monkeypatch.setattr("array_api_compat.torch.linalg.eigh", failing)
    for form in "rows", "kronecker":
        with pytest.raises(np.linalg.LinAlgError, match="converge"):
            hn.laplace(loss, np.ones(2), 1.0, form=form)
