import math
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy

import hessnet as hn
from hessnet.tracing.diagram import feeding
from hessnet.tracing.notation import by, latex
from hessnet.tracing.nudges import first_corner
from hessnet.tracing.setups import example_for, worked_example

NETWORKS = [
    hn.Network([1, 1]),
    hn.Network([2, 3, 2], activation="softplus"),
    hn.Network([2, 2, 3, 3], activation=["relu", "sine"], output="softmax"),
    hn.Network([1, 2, 1, 2], activation="sigmoid", output="sigmoid", skips=[(0, 2), (1, 3)]),
    hn.Network([2, 2, 2], output="poisson"),
    hn.Network([2, 2, 1], skips=[(0, 2)], mask=[0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 0]),
]
FUNCTIONS = {
    "relu": lambda a: max(a, 0),
    "softplus": lambda a: np.logaddexp(0, a),
    "sigmoid": expit,
    "sine": math.sin,
    "tanh": math.tanh,
    "exp": math.exp,
    "ln": math.log,
    "xlnx": lambda x: xlogy(x, x),
}
FUNCTIONS |= {
    f"{name}_slope": lambda a, f=f: (f(a + 1e-6) - f(a - 1e-6)) / 2e-6
    for name, f in FUNCTIONS.items()
}


def by_hand(text):
    """What a reader with a calculator gets from the printed numbers."""
    signs = {"−": "-", "×": "*", "½": "0.5*", "²": "**2", "′": "_slope"}
    return eval(text.translate(str.maketrans(signs)), dict(FUNCTIONS))


@pytest.fixture(params=NETWORKS, ids=repr)
def trace(request):
    network, rng = request.param, np.random.default_rng(4)
    w, x = rng.standard_normal(network.n_weights), rng.standard_normal(network.sizes[0])
    return hn.trace(network, w, x, np.eye(network.sizes[-1])[-1])


def test_every_printed_line_adds_up(trace):
    v = np.random.default_rng(0).standard_normal(len(trace.w))
    quantities = [*trace, *trace.along(v)]
    assert len({q.name for q in quantities}) == len(quantities)
    for q in quantities:
        assert by_hand(q.numbers) == pytest.approx(q.value, rel=1e-5, abs=1e-5), q
        assert sum(term.value for term in q.terms) == pytest.approx(q.value, abs=1e-12), q


def test_it_agrees_with_differences(trace):
    loss, w = trace.loss, trace.w
    assert_allclose(trace.gradient, hn.approximate.gradient_by_differences(loss, w), atol=1e-8)
    v = np.random.default_rng(0).standard_normal(len(w))
    product = [q.value for q in trace.along(v)[-len(w) :]]
    assert_allclose(product, hn.approximate.hessian_by_gradient_differences(loss, w) @ v, atol=1e-7)


def test_paths_add_up_to_the_derivative(trace):
    for each in (*trace.graph.weights, *trace.graph.layers[0]):
        total = sum(path.value for path in trace.paths(by(each.name)))
        assert total == pytest.approx(trace[by(each.name)].value, abs=1e-12)


def test_a_weights_name_is_its_place_in_the_matrix(trace):
    matrices = trace.network.unpack(trace.w)
    for weight in trace.graph.weights:
        matrix, biases = matrices[weight.to.layer - 1]
        index = [int(i) - 1 for i in re.findall("[0-9]+", weight.name)]
        block = biases if weight.source is None else matrix
        assert block[*[0] * (block.ndim - len(index)), *index] == trace.w[weight.place]


def test_a_shared_value_shows_each_contribution():
    assert worked_example()["dL/dx1"].working[-2:] == ["(−0.57) + (−0.1425)", "−0.7125"]


def test_the_paths_that_feed_a_weight():
    trace = worked_example()
    lit = feeding(trace.graph, trace.weight("W1[1,2]"))
    assert lit == {"x₂", "W₁[1,2]", "h₁", "w₂[1]", "ŷ", "L"}


def test_corners():
    trace = worked_example()
    corner = first_corner(trace, trace.weight("W1[1,2]"), -10)
    assert (corner.step, corner.unit.name) == (-0.15, "h₁")
    assert first_corner(trace, trace.weight("W1[1,2]"), 10) is None
    assert first_corner(trace, trace.weight("W1[1,2]"), -0.15) == corner
    assert first_corner(trace, trace.weight("b2"), 10) is None
    on = hn.trace(hn.Network([1, 1, 1], activation="relu"), [1, -1, 1, 0], [1], 1)
    assert first_corner(on, on.weight("w1"), 10).step == 0


@given(st.lists(st.integers(-9999, 9999), min_size=4, max_size=4), st.sampled_from([0, 1e-9]))
def test_typed_decimals_meet_a_corner_as_on_paper(hundredths, beyond):
    x, w1, w2, b1 = (Decimal(each) / 100 for each in hundredths)
    b2 = float(-w2 * max(w1 * x + b1, 0))
    network = hn.Network([1, 1, 1, 1], activation="relu")
    w = [float(w1), float(b1), float(w2), b2 + beyond, 1, 0]
    t = hn.trace(network, w, [float(x)], 5)
    assert (t["z2[1]"].value > 0) == (t["dh2[1]/dz2[1]"].value == 1) == bool(beyond)
    assert t["z2[1]"].value == pytest.approx(beyond, rel=0.5, abs=0)
    assert_allclose(t.loss.gradient(t.point), t.gradient, rtol=1e-9, atol=1e-8)


def test_other_sums_that_cancel_on_paper_are_zero():
    t = worked_example()
    solved = hn.trace(t.network, t.w, t.x, 0.05)
    assert solved["L"].value == 0 and not solved.gradient.any()
    shared = t.with_weight("W1[2,1]", 0.2).with_weight("w2[2]", -3)  # 1 × 0.6 − 3 × 0.2
    assert shared["dL/dx1"].value == 0
    assert hn.trace(hn.Network([1, 1]), [0.3, 0], [1], -2.7).updated(0.1).w[0] == 0


def test_new_layers_start_with_derivatives_that_reach_the_inputs():
    assert example_for(hn.Network([2, 3, 2, 2], activation="relu"))["dL/dx1"].value != 0


def test_latex():
    assert latex("∂L/∂W₁[1,2] = 5e−07") == (
        r"\frac{\partial L}{\partial W_{1}[1,2]} = 5 \times 10^{-7}"
    )


def test_a_notebook_gets_the_table_and_the_diagram():
    html = worked_example()._repr_html_()
    assert html.count("<circle") == 5 and html.count('class="result"') == 24 and "0.45125" in html


@pytest.mark.parametrize(
    ("w", "x", "message"),
    [([1e200, 0], [1e200], "overflows"), ([1, 0], [1, 2], "input"), ([np.nan, 0], [1], "finite")],
)
def test_bad_examples(w, x, message):
    with pytest.raises(ValueError, match=message):
        hn.trace(hn.Network([1, 1]), w, x, 0)


@pytest.mark.parametrize(
    ("activation", "slope"),
    [("relu", 0), ("leaky_relu", 0.01), ("elu(0.5)", 0.5), ("elu", None), ("gelu_tanh", None)],
)
def test_each_activation_says_whether_it_has_a_corner(activation, slope):
    """In floats the sum is 5.6e−17, which lies on the other side."""
    net = hn.Network([2, 1, 1], activation=activation)
    t = hn.trace(net, net.pack([([[-1.2, 0.5]], [0.2]), ([[1.0]], [0.0])]), [1.0, 2.0], 1.0)
    corner = first_corner(t, t.graph.weights[0], 0.001)
    assert (corner is not None) == ("corner" in t["dh/dz"].note) == (slope is not None)
    if corner:
        assert corner.step == 0 and t["dh/dz"].value == slope
        assert net.jacobian(t.point, [t.x])[0, 0] == pytest.approx([-1.2 * slope, 0.5 * slope])


def test_an_underscore_in_a_name_is_no_subscript():
    assert latex("leaky_relu(0.2)′(z₁)") == r"\operatorname{leaky\_relu}(0.2)'(z_{1})"
    assert latex("gelu_tanh(z)") == r"\operatorname{gelu\_tanh}(z)"
