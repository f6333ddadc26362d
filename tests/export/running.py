"""Run an exported file on coded rows, by the program that a user would use."""

import ctypes
import math
import re
import runpy
import subprocess

import numpy as np
import onnx
import pytest
from tools import require_tool


def in_c(path, X, outputs):
    flags = "-std=c99", "-pedantic", "-Wall", "-Werror", "-shared", "-fPIC"
    subprocess.run(
        [require_tool("cc"), *flags, path, "-o", path.with_suffix(".so"), "-lm"], check=True
    )
    predict, Y = ctypes.CDLL(path.with_suffix(".so")).predict, np.zeros((len(X), outputs))
    for x, y in zip(np.ascontiguousarray(X), Y, strict=True):
        predict(np.ctypeslib.as_ctypes(x.copy()), np.ctypeslib.as_ctypes(y))
    return Y


def in_python(path, X, _outputs):
    predict = runpy.run_path(str(path))["predict"]
    return np.array([predict([None if math.isnan(value) else value for value in x]) for x in X])


def in_octave(path, X, _outputs):
    np.savetxt(path.parent / "x.dat", X)
    script = f"Y = {path.stem}(load('x.dat')); dlmwrite('y.dat', Y, 'precision', 17);"
    command = [require_tool("octave-cli"), "--norc", "--no-history", "--eval", script]
    subprocess.run(command, cwd=path.parent, check=True)
    return np.loadtxt(path.parent / "y.dat", delimiter=",", ndmin=2)


def in_onnx(path, X, _outputs):
    onnx.checker.check_model(path, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime")  # its wheels lag behind Python
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    single = session.get_inputs()[0].type == "tensor(float)"
    return session.run(None, {"x": X.astype(np.float32 if single else np.float64)})[0]


def as_formula(path, X, _outputs):
    """Only the text is used: the names come from its lists of inputs and outputs."""
    text = path.read_text("utf-8")
    names = re.findall(r"^#   \d+\. (\w+):", text, re.MULTILINE)
    functions = vars(math) | {
        "exp": lambda a: math.exp(min(a, 700)),
        "where": lambda c, a, b: a if c else b,
        "clip": lambda a, low, high: min(max(a, low), high),
        "standard": lambda x, c, s: 0 if math.isnan(x) else min(max((x - c) / s, -1e6), 1e6),
        "square": lambda a: a * a,
    }
    code, rows = compile(text, path.name, "exec"), []
    for x in X.tolist():
        exec(code, known := functions | dict(zip(names, x, strict=False)))
        rows.append([known[name] for name in names[len(x) :]])
    return np.array(rows)


RUNNERS = {".c": in_c, ".py": in_python, ".m": in_octave, ".onnx": in_onnx, ".txt": as_formula}
