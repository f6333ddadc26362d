import numpy as np
import pytest
from problems import assert_close
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

import hessnet as hn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(size=(30, 4))


@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu", "identity"])
def test_sklearn_regressor(activation):
    mlp = MLPRegressor(hidden_layer_sizes=(5, 3), activation=activation, max_iter=3).fit(
        X, X[:, :2]
    )
    net, w = hn.from_sklearn(mlp)
    assert_close(net.predict(w, X), mlp.predict(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_sklearn_classifier(classes):
    mlp = MLPClassifier(max_iter=3).fit(X, np.arange(30) % classes)
    net, w = hn.from_sklearn(mlp)
    assert_close(net.predict(w, X), mlp.predict_proba(X)[:, -net.sizes[-1] :])


def test_other_models_are_refused_by_name():
    with pytest.raises(TypeError, match="Ridge"):
        hn.from_sklearn(Ridge())
    with pytest.raises(TypeError, match="Ridge"):
        hn.from_torch(Ridge())


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_torch_sequence_and_its_hessian(torch):
    nn = torch.nn
    inner = nn.Sequential(nn.Linear(5, 3, bias=False), nn.Dropout(), nn.Softplus())
    model = nn.Sequential(nn.Flatten(), nn.Linear(4, 5), nn.Tanh(), inner, nn.Linear(3, 3))
    model, labels = model.double().eval(), np.arange(30) % 3
    net, w = hn.from_torch(model, output="softmax")
    assert np.array_equal(w, nn.utils.parameters_to_vector(model.parameters()).detach())

    def loss(flat):
        parts = flat.split([p.numel() for p in model.parameters()])
        named = {n: f.view_as(p) for (n, p), f in zip(model.named_parameters(), parts, strict=True)}
        logits = torch.func.functional_call(model, named, torch.tensor(X))
        return nn.functional.cross_entropy(logits, torch.tensor(labels), reduction="sum")

    expected = torch.autograd.functional.hessian(loss, torch.tensor(w))
    assert_close(hn.Loss(net, X, labels).hessian(w).dense(), expected.numpy())


def module_with(torch, forward):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 2)

    Model.forward = forward
    return Model()


def test_torch_module_with_its_own_forward(torch):
    model = module_with(torch, lambda m, x: m.second(torch.relu(m.first(x))).softmax(-1))
    net, w = hn.from_torch(model)
    assert (net.output, w.dtype) == ("softmax", np.float32)
    assert_close(net.predict(w, X), model(torch.tensor(X).float()).detach().numpy(), 1e-6)


def test_torch_layers_that_cannot_be_expressed_are_named(torch):
    nn = torch.nn
    shared = nn.Linear(4, 4)
    for model, name in [
        (
            nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 1)),
            r"LayerNorm \(layer 1\)",
        ),
        (nn.Sequential(nn.Conv1d(1, 1, 2)), "Conv1d"),
        (nn.Sequential(nn.Linear(4, 4), nn.Softplus(beta=2), nn.Linear(4, 1)), "Softplus"),
        (nn.Sequential(nn.Linear(4, 4), nn.Softmax(dim=0)), "Softmax"),
        (nn.Sequential(nn.Linear(4, 4), nn.Tanh()), "Tanh"),
        (nn.Sequential(shared, nn.Tanh(), shared), "shares"),
        (module_with(torch, lambda m, x: m.second(x + m.first(x))), "add"),
        (module_with(torch, lambda m, x: m.first(x) if x.sum() > 0 else x), "no fixed chain"),
    ]:
        with pytest.raises(ValueError, match=name):
            hn.from_torch(model)
