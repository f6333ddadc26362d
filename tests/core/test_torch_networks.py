"""The networks that people train, against PyTorch's own Hessian by their parameters."""

import numpy as np
import pytest
from problems import assert_close

import hessnet as hn
from hessnet.derivatives.products import _by_hessian

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
X = 2 * np.random.default_rng(0).normal(size=(9, 4))


class Model(nn.Module):
    """Its layers are given in the order of their calls."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        self.register_buffer("centre", torch.arange(4.0))
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.function(self, x)


def residual(*layers):
    return Model(lambda m, x: x + m.inner(x), inner=nn.Sequential(*layers))


def around(function):
    return Model(lambda m, x: m.b(function(m.a(x))), a=nn.Linear(4, 3), b=nn.Linear(3, 2))


def with_three(function):
    return Model(function, a=nn.Linear(4, 4), b=nn.Linear(4, 4), c=nn.Linear(4, 2))


def as_if_trained(model):
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.double().eval().state_dict().items():
        if tensor.is_floating_point():
            tensor.normal_(std=0.7, generator=generator)
        if name.endswith("running_var"):
            tensor.exp_()
    return model


def assert_same_hessian(model, rows=X, shape=(4,)):
    net, w = hn.from_torch(as_if_trained(model))
    parameters = dict(model.named_parameters())
    assert np.array_equal(w, nn.utils.parameters_to_vector(parameters.values()).detach())
    targets = np.ones((len(rows), net.sizes[-1]))

    def error(flat):
        parts = flat.split([p.numel() for p in parameters.values()])
        named = {n: f.view_as(p) for (n, p), f in zip(parameters.items(), parts, strict=True)}
        y = torch.func.functional_call(model, named, torch.tensor(rows).view(-1, *shape))
        return (y - 1).square().sum() / 2

    expected = torch.autograd.functional.hessian(error, torch.tensor(w), vectorize=True).numpy()
    H = hn.Loss(net, rows, targets).hessian(w)
    assert_close(H.dense(), expected)
    assert_close(H.diagonal(), expected.diagonal())
    assert_close(H @ w, expected @ w)
    return net


@pytest.mark.parametrize(
    ("name", "module", "function"),
    [
        ("gelu", nn.GELU(), F.gelu),
        ("gelu_tanh", nn.GELU("tanh"), lambda a: F.gelu(a, approximate="tanh")),
        ("silu", nn.SiLU(), F.silu),
        ("elu", nn.ELU(), F.elu),
        ("elu(0.4)", nn.ELU(0.4, inplace=True), lambda a: F.elu(a, 0.4)),
        ("leaky_relu", nn.LeakyReLU(), F.leaky_relu),
        ("leaky_relu(0.2)", nn.LeakyReLU(0.2), lambda a: F.leaky_relu_(a, 0.2)),
        ("softplus(1.5)", nn.Softplus(1.5), lambda a: F.softplus(a, 1.5)),
        ("softplus(0.5)", nn.Softplus(0.5, 30), lambda a: F.softplus(a, beta=0.5)),
    ],
)
def test_activations_as_modules_and_as_functions(name, module, function):
    net = assert_same_hessian(nn.Sequential(nn.Linear(4, 3), module, nn.Linear(3, 2)))
    assert net == hn.from_torch(around(function))[0] == hn.Network([4, 3, 2], activation=name)


@pytest.mark.parametrize("activation", [nn.ELU(0.4), nn.LeakyReLU(0.2)])
def test_a_corner_is_taken_as_pytorch_takes_it(activation):
    net, _ = hn.from_torch(nn.Sequential(nn.Linear(1, 1), activation, nn.Linear(1, 1)))
    w, zero = np.array([1.0, 0, 1, 0]), torch.zeros((), dtype=torch.float64)
    assert net.jacobian(w, [[0.0]]) == torch.autograd.functional.jacobian(activation, zero).item()
    assert (
        net.input_hessian(w, [[0.0]]) == torch.autograd.functional.hessian(activation, zero).item()
    )


def changed_in_place(m, x):
    h = m.a(x)
    branch = m.b(F.relu(h, inplace=True))
    branch += h
    return m.c(branch)


GRAPHS = {
    "blocks": lambda: nn.Sequential(
        nn.Linear(4, 3),
        *(residual(nn.Linear(3, 2), nn.GELU(), nn.Linear(2, 3)) for _ in range(2)),
        nn.Linear(3, 1),
    ),
    "activation first": lambda: nn.Sequential(
        residual(nn.BatchNorm1d(4), nn.SiLU(), nn.Dropout(), nn.Linear(4, 4)), nn.Linear(4, 2)
    ),
    "activation after the sum": lambda: with_three(lambda m, x: m.c(F.elu(m.b(m.a(x).tanh()) + x))),
    "activation before the sum": lambda: with_three(
        lambda m, x: m.c((h := m.a(x)) + F.gelu(m.b(h)))
    ),
    "weights beside the shortcut": lambda: with_three(lambda m, x: m.c(m.b(x + m.a(x)).sin())),
    "projected shortcut": lambda: with_three(lambda m, x: m.c(F.silu(m.a(x).tanh() + m.b(x)))),
    "scaled": lambda: with_three(
        lambda m, x: m.c(torch.sub(h := m.a(x).tanh(), 1 - 0.5 * m.b(h + h), alpha=3))
    ),
    "standardised": lambda: with_three(lambda m, x: m.c(m.b(m.a((x - m.centre) / 2).tanh()))),
    "in place": lambda: with_three(changed_in_place),
    "batch norms": lambda: nn.Sequential(
        nn.Linear(4, 3, bias=False),
        nn.BatchNorm1d(3, eps=0.1),
        nn.ELU(),
        nn.BatchNorm1d(3, affine=False),
        nn.Linear(3, 2),
        nn.BatchNorm1d(2),
    ),
    "activations at the end": lambda: nn.Sequential(nn.Linear(4, 2), nn.GELU(), nn.Tanh()),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_residual_sums_and_batch_normalisation(name):
    assert_same_hessian(GRAPHS[name]())


@pytest.mark.slow
def test_a_residual_network_in_compiled_code():
    net = assert_same_hessian(GRAPHS["blocks"](), np.tile(X, (8, 1)))
    assert net.sizes == (4, 3, 2, 3, 2, 3, 1)  # a shortcut needs no layer of its own
    assert [*map(bool, net._passes[_by_hessian]._bound.values())] == [True]


@pytest.mark.parametrize(
    "flat",
    [
        lambda m, x: m.flatten(x),
        lambda m, x: torch.flatten(x, 1),
        lambda m, x: x.view(-1, 4),
        lambda m, x: x.view(x.size(0), -1),
        lambda m, x: x.reshape((x.shape[0], -1)),
    ],
)
def test_images_are_flat_rows(flat):
    model = nn.Sequential(Model(flat, flatten=nn.Flatten()), around(torch.tanh))
    assert_same_hessian(model, shape=(1, 2, 2))


def test_weights_come_in_the_order_of_the_calls_and_only_if_used():
    model = with_three(lambda m, x: m.a(m.b(x).tanh()))
    model.b.requires_grad_(False)
    used = nn.utils.parameters_to_vector([*model.b.parameters(), *model.a.parameters()])
    assert np.array_equal(hn.from_torch(model)[1], used.detach())


def test_batch_normalisation_in_training_uses_and_keeps_its_running_statistics():
    model = as_if_trained(GRAPHS["batch norms"]()).float().train()
    mean = model[1].running_mean.clone()
    net, w = hn.from_torch(model)
    assert w.dtype == np.float32
    assert torch.equal(model[1].running_mean, mean)
    assert_close(net.predict(w, X), model.eval()(torch.tensor(X).float()).detach(), 1e-5)


def between(*layers):
    return nn.Sequential(nn.Linear(4, 4), *layers, nn.Linear(4, 1))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (between(nn.LayerNorm(4)), r"LayerNorm \(layer 1\): .* depend on the others"),
        (between(nn.BatchNorm1d(4, track_running_stats=False)), "depends on the other rows"),
        (between(nn.BatchNorm2d(4)), "only the module BatchNorm1d"),
        (between(nn.PReLU()), "slope is a parameter"),
        (between(nn.Mish()), r"Mish \(layer 1\): it is no"),
        (between(nn.Softplus(threshold=5)), "it jumps"),
        (between(nn.Softmax(1)), "only come last"),
        (between(nn.Flatten(0)), "one flat row"),
        (between(shared := nn.BatchNorm1d(4), shared), "shares its weights"),
        (nn.Sequential(nn.Conv1d(1, 1, 2)), "Conv1d.* in several places"),
        (nn.Sequential(nn.Linear(4, 4), nn.Softmax(dim=0)), "mixes the rows"),
        (nn.Sequential(nn.Linear(2, 3), nn.Flatten(), nn.Linear(6, 1)), "before a Flatten"),
        (nn.Sequential(nn.BatchNorm1d(4)), "no Linear layer"),
        (with_three(lambda m, x: m.a(x) * m.b(x)), "multiplies two tensors"),
        (with_three(lambda m, x: x / m.a(x)), "plain division"),
        (with_three(lambda m, x: x + m.c(x)), "adds 2 units to 4"),
        (with_three(lambda m, x: m.c(x) + m.centre), r"shape \(4,\) does not fit"),
        (with_three(lambda m, x: m.b(x + m.a.bias)), "a.bias: it is used outside"),
        (with_three(lambda m, x: m.c((h := m.a(x), h.clamp_(0))[0])), "clamp_"),
        (with_three(lambda m, x: m.c(x).view(1, -1)), "results differ"),
        (with_three(lambda m, x: (m.a(x), x)), "that alone"),
        (with_three(lambda m, x: m.a(x) if x.sum() > 0 else x), "no fixed chain"),
    ],
)
def test_what_cannot_be_exact_is_refused_with_the_reason(model, reason):
    with pytest.raises(ValueError, match=reason):
        hn.from_torch(model)
