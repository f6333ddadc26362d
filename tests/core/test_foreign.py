import numpy as np
import pandas as pd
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


def test_sklearn_with_named_columns_and_in_float32():
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcd"))
    mlp = MLPRegressor(max_iter=3).fit(frame, frame.a)
    net, w = hn.from_sklearn(mlp)
    assert_close(net.predict(w, frame)[:, 0], mlp.predict(frame), 1e-5)


def test_a_subclass_that_predicts_otherwise_is_refused():
    class Scaled(MLPRegressor):
        def predict(self, X):
            return 10 * super().predict(X)

    with pytest.raises(ValueError, match="Scaled: its results differ"):
        hn.from_sklearn(Scaled(max_iter=3).fit(X, X[:, 0]))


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


def two_layers(torch):
    return torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.Tanh(), torch.nn.Linear(5, 2))


def assert_converts_and_is_left_alone(torch, model):
    state = {name: value.clone() for name, value in model.state_dict().items()}
    random_state = torch.get_rng_state()
    net, w = hn.from_torch(model)
    assert all(module.training for module in model.modules())
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)
    assert_close(net.predict(w, X), model.eval()(torch.tensor(X).float()).detach().numpy(), 1e-5)


def test_torch_module_in_training_is_read_as_in_evaluation(torch):
    model = module_with(torch, lambda m, x: m.first(x) if m.training else m.second(x).softmax(1))
    assert_converts_and_is_left_alone(torch, model)


@pytest.mark.filterwarnings("ignore:.*weight_norm.* is deprecated")
@pytest.mark.parametrize("way", range(5))
def test_torch_weights_that_are_computed_are_read_up_to_date(way, torch):
    from torch.nn import utils
    from torch.nn.utils import parametrizations, prune

    ways = [utils.weight_norm, utils.spectral_norm, parametrizations.weight_norm]
    ways += [parametrizations.spectral_norm, lambda m: prune.l1_unstructured(m, "weight", 0.5)]
    ways[way]((model := two_layers(torch))[0])
    model(torch.tensor(X).float()).square().mean().backward()
    torch.optim.SGD(model.parameters(), lr=0.3).step()
    assert_converts_and_is_left_alone(torch, model)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_torch_modules_that_do_more_than_their_layers_are_refused(torch):
    from torch.ao import quantization

    scaled, clipped, quantised = (two_layers(torch) for _ in range(3))
    scaled[2].register_forward_hook(lambda _, inputs, output: 1.0001 * output)
    clipped[2].register_forward_pre_hook(lambda _, inputs: inputs[0].clamp(-0.99, 0.99))
    quantised.qconfig = quantization.get_default_qat_qconfig()
    noisy = module_with(torch, lambda m, x: torch.nn.functional.dropout(m.second(x)))
    for model in scaled, clipped, quantization.prepare_qat(quantised), noisy:
        random_state = torch.get_rng_state()
        with pytest.raises(ValueError, match=r"results differ|cannot be compared"):
            hn.from_torch(model)
        assert torch.equal(torch.get_rng_state(), random_state)
