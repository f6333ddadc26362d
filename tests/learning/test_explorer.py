"""The explorer's answers and its guards, without a browser."""

import re
import subprocess
import sys

import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hessnet as hn
from hessnet.explorer import datasets, training
from hessnet.explorer.edits import PRESETS
from hessnet.explorer.pages import Pages
from hessnet.explorer.server import listener
from hessnet.explorer.state import SETTINGS, VIEWS, State
from hessnet.explorer.views import check, curvature, train
from hessnet.explorer.views.questions import questions
from hessnet.explorer.views.scalar import ScalarGraph
from hessnet.tracing.setups import example_for, two_parameters, worked_example

PAGES = Pages(worked_example())
SCREENS = [{"view": view} for view in VIEWS[:3]] + [{"mode": "scalar"}, {"mode": "questions"}]


def shown(state, name="", value=""):
    reply = PAGES.answer({"view": "calculate"} | state, name, value)
    assert not re.search(r"\b(nan|inf)\b|&lt;span", reply["html"])
    return reply


@pytest.mark.parametrize("preset", PRESETS)
def test_every_example_shows_in_every_view(preset):
    state = shown({}, "preset", preset)["state"]
    for screen in SCREENS:
        assert f'value="{preset}" selected' in shown(state | screen)["html"]


def test_a_large_pruned_network_with_skips_shows_in_every_view():
    mask = np.random.default_rng(0).random(hn.Network([3, 9, 6, 1], skips=[(0, 3)]).n_weights) < 0.7
    first = example_for(hn.Network([3, 9, 6, 1], skips=[(0, 3)], mask=mask))
    state = Pages(first).answer({})["state"]
    assert State(state).trace.values == first.values
    assert all("3,9,6,1" in shown(state | screen)["html"] for screen in SCREENS)


@settings(max_examples=60)
@given(
    st.sampled_from(SCREENS),
    st.lists(
        st.tuples(
            st.sampled_from(
                [*SETTINGS, *["value:x₁", "value:y", "value:b₂", "layers", "update"] * 6]
            ),
            st.sampled_from(["0", "1", "-1", "1e6", "1e-300", "0.5", "", "<b>", "1,1", "2,1,2"]),
        ),
        max_size=4,
    ),
)
def test_any_edit_is_shown_or_refused_in_words(state, edits):
    for name, value in edits:
        try:
            state = shown(state, name, value)["state"]
        except ValueError as refusal:
            assert re.search("use a|not |no |layers are|diverges|need", str(refusal))


def test_difference_errors_fall_as_the_step_and_its_square():
    state = State(shown({}, "preset", "smooth")["state"])
    chart = check.context(state)["errors"]
    for mark, order in zip(chart.marks, (1, 2), strict=False):
        x, y = np.array([point.split() for point in mark.path[1:].split("L")], float).T
        x = chart.x.low + x / chart.width * (chart.x.high - chart.x.low)
        y = chart.y.high - y / chart.height * (chart.y.high - chart.y.low)
        between = (x > -4) & (x < -2)
        assert np.polyfit(x[between], y[between], 1)[0] == pytest.approx(order, abs=0.05)
        assert y[0] > y.min() + 3  # rounding


def test_curvature_along_the_top_eigenvector_is_its_eigenvalue():
    view = curvature.context(State({"direction": "largest"}))
    H, G, diagonal, rest, off = (each.matrix for each in view["maps"])
    assert view["bend"] == pytest.approx(view["eigenvalues"][0])
    assert (H[0, 6], G[0, 6], rest[0, 6]) == pytest.approx((-0.65, 0.3, -0.95))
    np.testing.assert_allclose(diagonal + off, H)


def test_the_scalar_graph_of_two_parameters():
    trace = two_parameters()
    nodes = {n.label: (n.value, trace.values.get(n.derivative)) for n in ScalarGraph(trace).nodes}
    assert nodes["w"] == pytest.approx((0.5, -1.6)) and nodes["×"] == pytest.approx((1, -0.8))


def test_questions_follow_the_numbers():
    first, signs, *_ = questions(worked_example(), 0.1)
    assert first.accepts(-0.285) and not first.accepts(0.285) and not first.accepts(-0.29)
    assert "times the other factor" in signs.choices[signs.answer]
    assert "−0.285" not in shown({"mode": "questions"})["html"]
    asked = questions(worked_example().with_weight("W1[1,1]", -0.8), 0.1)
    assert asked[0].accepts(0) and any("every weight into h₁" in q.text for q in asked)


def test_an_answer_needs_three_right_digits():
    asked = {q.text.split(".")[0]: q for q in questions(worked_example(), 0.1)}
    assert [asked["Compute ∂L/∂ŷ"].accepts(x) for x in (-0.95, -0.9504, -0.949, -0.945)] == [
        1,
        1,
        0,
        0,
    ]
    tie = asked["Compute ∂L/∂x₂"]  # 0.4275
    assert [tie.accepts(x) for x in (0.426, 0.427, 0.428, 0.429)] == [0, 1, 1, 0]


@pytest.mark.parametrize("rate", [0.1, 0.001, 1e-12])
def test_an_update_that_is_wrong_fails_at_any_rate(rate):
    (update,) = [q for q in questions(worked_example(), rate) if "update" in q.text]
    assert update.accepts(0.95 * rate)
    assert not any(map(update.accepts, (-0.95 * rate, 0, 0.6, 0.6 - 0.95 * rate)))
    assert "new weight" in update.judged(str(0.6 + 0.95 * rate))[1]


def test_every_view_takes_the_slope_on_a_typed_corner_as_zero():
    state = shown({}, "value:W₁[2,1]", "-1.2")["state"] | {"selected": "W₁[2,1]"}
    assert "on the corner of the ReLU" in shown(state)["html"]
    view = curvature.context(State(state))
    assert not view["maps"][0].matrix[2].any() and view["by_weights"][0, 2] == 0
    assert view["gap"] < 1e-12
    assert "Only the nudge by +ε switches on h₂" in shown(state, "view", "check")["html"]


def test_check_names_each_corner_and_its_side():
    near = shown({"view": "check"}, "preset", "corner")
    assert "Only the nudge by −ε meets the corner of h₁, 0.0004 away" in near["html"]
    up, down = check.context(State(near["state"]))["nudges"]
    assert up.change == pytest.approx(up.predicted, rel=0.01) and down.change < down.predicted / 2
    far = shown({"view": "check"}, "value:W₁[1,1]", "50")
    assert "h₁, 49.7 below" in far["html"]
    assert "corner of h₁, 49.7 away" in shown(far["state"], "nudge", "100")["html"]


def test_typed_numbers_outlast_a_new_output_or_new_layers():
    state = shown(shown({}, "value:y", "0.3")["state"], "value:x₁", "7")["state"]
    for edit in (("output", "sigmoid"), ("layers", "2,5,1")):
        trace = State(shown(state, *edit)["state"]).trace
        assert (trace.x[0], trace.target[0]) == (7, 0.3)
    reply = shown(state | {"y": "5"}, "output", "sigmoid")
    assert "cannot take the target 5, so it is now 1" in reply["html"]


def test_a_rate_that_raises_the_loss_is_marked():
    assert "raises L" in shown({"rate": "1"})["html"] and "raises L" not in shown({})["html"]


@pytest.mark.parametrize("data", ["sine", "arms"])
def test_the_end_of_a_diverging_run_is_its_last_step(data):
    state = {"view": "train", "data": data, "method": "gradient_descent", "descent_rate": "1000"}
    view = train.context(State(state | {"decay": "0"}))
    assert view["kept"] == view["runs"]["gradient_descent"].result.steps
    assert view["errors"][0] > 1000 and view["learnt"].posterior is None
    assert "The run diverged" in shown(state | {"decay": "0"})["html"]


def test_the_evidence_cures_the_fit_and_its_curves_alike():
    state = {"decay": "-6", "hidden": "12"}
    last, cured = (train.context(State(state | {"keep": k})) for k in ("last", "evidence"))
    assert cured["errors"][1] < last["errors"][1] / 1.5
    run = cured["runs"]["levenberg_marquardt"]
    assert run.weights[-1] is cured["learnt"].w and cured["curves"].title != last["curves"].title


@pytest.mark.slow
def test_the_text_admits_where_mackays_updates_miss_the_peak():
    html = shown({"view": "train", "panel": "complexity", "data": "moons"})["html"]
    assert "The curve is higher at" in html and "climb" not in html


@pytest.mark.parametrize("name", datasets.BUILT_IN)
def test_built_in_data_is_learnt(name):
    view = train.context(State({"data": name}))
    runs = {method: run.result for method, run in view["runs"].items()}
    assert runs["levenberg_marquardt"].value < runs["gradient_descent"].value
    assert view["errors"][0] < 0.1 and view["fit"].marks


def test_the_band_covers_new_targets_and_widens_in_a_gap():
    data = datasets.BUILT_IN["gap"][1]
    posterior = training.by_evidence(training.Setup(data, 6, 1, 0))
    mean, variance = posterior.predict(data.standard(data.X))
    reach = 2 * np.sqrt(variance + 1 / posterior.noise_precision)
    assert (np.abs(mean - data.targets[:, None]) < reach)[data.held_out].mean() > 0.8
    assert posterior.predict([[0.0]])[1] > 2 * np.median(variance)


def test_early_stopping_keeps_the_lowest_validation_error():
    state = {"decay": "-6", "hidden": "12"}
    last, early = (train.context(State(state | {"keep": k}))["errors"] for k in ("last", "early"))
    assert early[1] < last[1] and early[0] > last[0]


def test_a_run_stops_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(training, "MOST_SECONDS", 0)
    assert "time limit" in shown({"view": "train", "seed": "999"})["html"]


def table(header, rows, separator=","):
    return "\n".join(separator.join(map(str, row)) for row in [header, *rows])


@pytest.mark.parametrize("panel", ["race", "complexity"])
@pytest.mark.parametrize(
    "data",
    [
        {"data": "clicked_curve", "clicked_curve": ";".join(f"0.{i},0.{i},0" for i in range(7))},
        {"data": "clicked_curve", "clicked_curve": ";".join(f"0.5,0.{i},0" for i in range(7))},
        {"data": "clicked_classes", "clicked_classes": "0.1,0.1,1;" * 7},
        {"data": "pasted", "csv": table("xy", [(f"{i}e200", f"{i * i}e-200") for i in range(9)])},
    ],
    ids=["exact", "upright", "one place", "extreme"],
)
def test_degenerate_data_is_drawn(panel, data):
    state = {"view": "train", "panel": panel, "keep": "evidence", "hidden": "2"}
    assert "The data fixes" in shown(state | data)["html"]


def test_level_points_are_shown_but_not_fitted():
    points = ";".join(f"0.{i},0.5,0" for i in range(7))
    state = {"view": "train", "data": "clicked_curve", "panel": "complexity"}
    assert "not all level" in shown(state, "clicked_curve", points)["html"]


def test_a_long_table_has_pages_and_follows_the_steps():
    state = shown({}, "layers", "4,8,6,1")["state"]
    assert "Quantities 61 to 120" in shown(state, "row", "60")["html"]
    assert "Quantities 121 to 178" in shown(state, "step", "121")["html"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("layers", "50,50,1", "the limit is 1,000"),
        ("layers", "1,1,1,1,1,1,1,1", "7 layers"),
        ("hidden", "500", "from 1 to 20"),
        ("csv", "x" * 50_001, "the limit is 50,000"),
    ],
    ids=lambda text: text[:12],
)
def test_limits(name, value, message):
    with pytest.raises(ValueError, match=message):
        shown({"view": "train", "data": "pasted"}, name, value)


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False) as opened:
        yield opened


def test_the_command_prints_its_address_and_serves_the_page():
    command = [sys.executable, "-m", "hessnet", "explore", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = httpx.get(process.stdout.readline().strip(), trust_env=False, timeout=30)
        finally:
            process.terminate()
    assert "<title>hessnet explorer" in page.text


def test_it_listens_on_loopback_only_and_names_a_busy_port():
    with listener(0) as sock:
        host, port = sock.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(ValueError, match=f"port {port} cannot be used"):
            listener(port)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Host": "localhost.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
    ],
)
def test_foreign_headers_are_refused(client, headers):
    request = {"state": {}, "name": "", "value": ""}
    assert client.post("view", json=request).status_code == 200
    assert client.post("view", json=request, headers=headers).status_code == 403
    assert client.get("", headers=headers).status_code == 403


def test_only_its_own_files_are_served(client):
    assert "default-src 'self'" in client.get("").headers["content-security-policy"]
    for path in ("server.py", "static/explorer.js", "templates/base.html"):
        assert client.get(path).status_code == 404


def test_malformed_and_oversized_requests(client):
    for body in (b"", b"[]", b"\xff", b'{"state": {"w": 1}, "name": "", "value": ""}'):
        assert client.post("view", content=body).status_code == 422
    assert client.post("view", content=b" " * 600_000).status_code == 413
