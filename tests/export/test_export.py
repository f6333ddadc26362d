"""Each target, run, says what the model says."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import pandas as pd
import pytest
from keep_models import KEPT, made_up
from running import RUNNERS

import hessnet as hn
from hessnet.cli.process import run
from hessnet.data.schema import Column
from hessnet.formats.archive import VERSION
from hessnet.formats.export import dialect
from hessnet.model.committee import Committee, Member
from hessnet.network.projection import FixedLayer, Projection

NASTY = ["*/ a ??/", "b\\\nx", '%{\n\'"""', "größe\u202e\r\u2028", "日本", "a", "coding: rot13 {}"]


@cache
def table(rows=90):
    """A large offset, a skewed column, gaps, categories, a date and a constant."""
    rng = np.random.default_rng(0)
    year, skewed = rng.integers(2015, 2025, rows), np.exp(2 * rng.normal(size=rows)).round() / 4
    gappy, kind = rng.normal(size=rows).astype(np.float32), rng.integers(3, size=rows)
    signal = np.tanh(year - 2020) + np.log1p(skewed) / 2 + gappy + (kind == 1)
    columns = [
        year,
        skewed,
        np.where(rng.random(rows) < 0.15, np.nan, gappy),
        np.array(NASTY, object)[kind],
        pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(20, size=rows), "D"),
        np.full(rows, 7.0),
        rng.choice(["no", "yes"], rows),
    ]
    return pd.DataFrame(dict(zip(NASTY, columns, strict=True))), signal + rng.normal(0, 0.2, rows)


def new_rows():
    X = table()[0][:12].copy()
    for d in range(X.shape[1]):
        X[NASTY[d]] = X[NASTY[d]].mask(X.index == d)
    X.iloc[7, 3], X.iloc[8, 1], X.iloc[9, 2] = "unseen", 512.0, -200.0
    return X


@cache
def fitted(task):
    X, y = table()
    settings = {"hidden": (3,), "committee": 2, "n_jobs": 1}
    if task in ("one target", "two targets"):
        targets = pd.DataFrame({NASTY[0]: y, NASTY[1]: 10 - y**2}) if task[0] == "t" else y
        return hn.Regressor(**settings).fit(X, targets)
    codes = np.digitize(y, [0.5] if task == "two classes" else [0, 1.2])
    return hn.Classifier(**settings).fit(X, np.array(NASTY)[codes])


@cache
def varied(task):
    """With made-up members: every activation and form of covariance, skips, masks, projections."""
    model, rng = fitted(task).model_, np.random.default_rng(1)
    features, like = model.encoder.features(model.coded(table()[0])), model.members[0].network
    K, members = like.sizes[-1], []
    steps = FixedLayer(rng.normal(size=3), rng.normal(size=3), "tanh")
    wide = FixedLayer(rng.normal(size=(3, 4)), rng.normal(size=4), "silu")
    for form, activation, projection in [
        ("dense", ["sine", "relu"], Projection(np.array([2, 0, 1]))),
        ("rows", ["softplus", "identity"], Projection(np.array([1, 1, 0]), (steps, wide))),
        ("kronecker", ["sigmoid", "tanh"], Projection()),
    ]:
        inputs = projection(features)[:6]
        shape = {"activation": activation, "output": like.output, "skips": [(0, 3)]}
        net = hn.Network([inputs.shape[1], 3, 2, K], **shape)
        if form == "dense":
            net = hn.Network(net.sizes, **shape, mask=rng.random(net.n_weights) < 0.7)
        loss = hn.Loss(net, inputs, net.predict(net.init(1), inputs))
        posterior = hn.laplace(loss, net.init(0), hn.Prior.weight_decay(net, 1.0), form=form)
        members.append(Member(form, 1 / 3, posterior, projection))
    columns = list(model.schema.inputs)
    columns[2] = Column("number", missing=("-200", "n/a"))
    schema = replace(model.schema, inputs=tuple(columns))
    return fitted(task).holding(replace(model, members=Committee(members), schema=schema))


def check(model, X, path, error_bars=False):
    hn.export(model, path, error_bars=error_bars)
    if isinstance(model, hn.Classifier):
        expected = model.predict_proba(X)
    else:
        expected = np.column_stack(model.predict(X, True) if error_bars else [model.predict(X)])
    coded = model.model_.coded(X)
    if any(column.missing for column in model.model_.schema.inputs):
        coded = np.where(np.asarray(X == -200), -200, coded)  # the file must know the code too
    found = RUNNERS[path.suffix](path, coded, expected.shape[1])
    tolerance = 1e-5 if path.suffix == ".onnx" else 1e-9
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["families", "process", "units", "tail", "effects"])
@pytest.mark.parametrize("suffix", RUNNERS)
def test_every_part_of_an_error_bar_is_exported(name, suffix, tmp_path):
    model = hn.load((folder := KEPT / f"version-{VERSION}") / f"{name}.hessnet")
    known = made_up(15, 2)[:2]  # these are units that one of the models has seen
    X = pd.concat([pd.read_csv(folder / "rows.csv", parse_dates=["cast"]), known])
    check(model, X[model.feature_names_in_], tmp_path / f"model{suffix}", error_bars=True)


@pytest.mark.parametrize("task", ["one target", "two targets", "two classes", "three classes"])
@pytest.mark.parametrize("kind", [fitted, varied])
@pytest.mark.parametrize(
    ("suffix", "most"), [(s, 0) for s in RUNNERS] + [(s, 10**6) for s in (".c", ".py", ".m")]
)
def test_a_target_matches_as_tables_and_written_out(
    task, kind, suffix, most, tmp_path, monkeypatch
):
    monkeypatch.setattr(dialect, "_MOST_WRITTEN_OUT", most)
    check(kind(task), new_rows(), tmp_path / f"model{suffix}", "target" in task)


@pytest.mark.parametrize("most", [0, pytest.param(10**6, marks=pytest.mark.slow)])
@pytest.mark.parametrize("suffix", RUNNERS)
def test_rectifiers_and_their_slopes_are_exported(suffix, most, tmp_path, monkeypatch):
    monkeypatch.setattr(dialect, "_MOST_WRITTEN_OUT", most)
    model, names = (
        fitted("one target"),
        ["gelu", "gelu_tanh", "elu(2)", "leaky_relu", "softplus(3)"],
    )
    inputs = model.model_.encoder.features(model.model_.coded(table()[0]))
    net = hn.Network([inputs.shape[1], 2, 2, 2, 2, 2, 1], activation=names)
    loss = hn.Loss(net, inputs, net.predict(net.init(1), inputs))
    posterior = hn.laplace(loss, net.init(0), hn.Prior.weight_decay(net, 1.0))
    members = Committee([Member("deep", 1.0, posterior, Projection())])
    model = model.holding(replace(model.model_, members=members))
    check(model, new_rows(), tmp_path / f"model{suffix}", error_bars=True)


@cache
def pruned():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32))
    X.columns = ["air speed", "noise", "load"]
    y = pd.Series(np.tanh(2 * X["air speed"]) + X["load"] / 2, name="lift")
    y += np.random.default_rng(1).normal(0, 0.1, 80)
    return hn.Regressor(hidden=(3,), committee=1, n_jobs=1).fit(X, y).prune(X, y, tolerance=0.2), X


@pytest.mark.parametrize("suffix", RUNNERS)
def test_a_pruned_model_is_short_and_uses_the_columns_names(suffix, tmp_path):
    model, X = pruned()
    check(model, X, path := tmp_path / f"lift{suffix}")
    if suffix != ".onnx":
        lines = [line for line in path.read_text("utf-8").splitlines() if line[:1] not in "#%/"]
        assert len(lines) < 40
        assert "x_air_speed" in "".join(lines) and "x_noise" not in "".join(lines)


@pytest.mark.parametrize("suffix", RUNNERS)
def test_constant_inputs_and_a_constant_target(suffix, tmp_path):
    X = np.ones((12, 2))
    model = hn.Regressor(hidden=(), committee=1).fit(X, np.full(12, 3.0))
    check(model, X + 1, tmp_path / f"flat{suffix}", error_bars=True)


@pytest.mark.parametrize(
    ("start", "step", "given"),
    [(20_000, 1, 32), (20_000, 1 / 24, 64), (1.7e9, 1, 64), (1e7, 1 / 29, 64)],
)
def test_onnx_takes_float64_only_where_float32_cannot_hold_an_input(start, step, given, tmp_path):
    n = np.arange(30.0)
    X = start + step * n[:, None]
    check(hn.Regressor(hidden=(), committee=1).fit(X, n / 9 + n % 2), X, tmp_path / "m.onnx")
    assert onnx.load(tmp_path / "m.onnx").doc_string.startswith(f"x is float{given}")


@pytest.mark.parametrize("family", ["real", "positive"])
@pytest.mark.parametrize(("offset", "returned"), [(2000, np.float32), (1.7e9, np.float64)])
def test_onnx_returns_float64_only_where_float32_cannot_hold_a_target(
    offset, returned, family, tmp_path
):
    n = np.arange(30.0)
    model = hn.Regressor(hidden=(), committee=1, family=family).fit(n[:, None], offset + n + n % 2)
    hn.export(model, path := tmp_path / "m.onnx", error_bars=True)
    found = RUNNERS[".onnx"](path, n[:, None], 2)
    assert found.dtype == returned and onnx.load(path).doc_string.startswith("x is float32")
    np.testing.assert_allclose(found.T, model.predict(n[:, None], True), rtol=0, atol=2e-3)


def test_error_bars_whose_noise_depends_on_no_input(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 13)).astype(np.float32)
    model = hn.Regressor(hidden=(2,), committee=1).fit(X, X[:, 0] + rng.normal(0, 0.2, 100))
    assert not model.model_.target.noises[0].features.size
    for suffix in RUNNERS:
        check(model, X[:5], tmp_path / f"model{suffix}", error_bars=True)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-60, 1), (1e60, 1), (1, 1e60), (1, 1e-60)])
def test_onnx_refuses_units_beyond_float32(x_unit, y_unit, tmp_path):
    n = np.arange(30.0)
    model = hn.Regressor(hidden=(), committee=1).fit(x_unit * n[:, None], y_unit * (n + n % 2))
    with pytest.raises(ValueError, match="beyond the range"):
        hn.export(model, tmp_path / "m.onnx")


def test_the_file_states_its_inputs_in_printable_text(tmp_path):
    hn.export(fitted("three classes"), tmp_path / "m.c")
    text = (tmp_path / "m.c").read_bytes().decode()
    assert text.replace("\n", "").isprintable() and "??" not in text
    assert "//   1. x_a: '*/ a ?\\x3f/', a number\n" in text
    assert "//   5. x_5: '日本', a date, in days since 1970" in text
    assert "//        0 = 'no'\n//        1 = 'yes'\n" in text


def test_the_command(tmp_path, capsys):
    pruned()[0].save(saved := tmp_path / "m.hessnet")
    assert run(["export", str(saved), "--out", str(tmp_path / "m.py"), "--error-bars"]) == 0
    X = pruned()[1][:3]
    found = RUNNERS[".py"](tmp_path / "m.py", X.to_numpy(), 2)
    np.testing.assert_allclose(found.T, pruned()[0].predict(X, return_std=True), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "model.c"], "is an input"),
        (["--out", "m.cpp"], "must end in one of"),
        (["--out", "my-model.m"], "cannot be that name"),
        (["--out", "exp.m"], "cannot be that name"),
        (["--out", "nowhere/m.c"], "cannot be written"),
        (["--out", "m.c", "--error-bars"], "no error bars"),
        (["--out", "m.txt"], "prune it first"),
        (["--out", "m.onnx"], "hessnet[onnx]"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(
    options, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hessnet.formats.export.formula.MOST_TERMS", 10)
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "hessnet.formats.export.onnx_graph", raising=False)
    fitted("two classes").save(saved := tmp_path / "model.c")
    before = saved.read_bytes()
    assert run(["export", "model.c", *options]) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [saved] and saved.read_bytes() == before


@pytest.mark.parametrize("limit", ["MOST_NUMBERS", "c._MOST_ON_STACK"])
def test_a_model_past_a_limit_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(f"hessnet.formats.export.{limit}", 100)
    with pytest.raises(ValueError, match="at most 100; prune it first"):
        hn.export(fitted("two classes"), tmp_path / "m.c")
