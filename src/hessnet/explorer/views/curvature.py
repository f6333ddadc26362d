"""Curvature: second derivatives of the example's loss, and the R-operator that finds them."""

from typing import Any

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.explorer.charts import Axis, Chart, HeatMap, rows_on_show, window
from hessnet.explorer.state import State
from hessnet.explorer.views.check import chosen_weight
from hessnet.tracing.example import Trace
from hessnet.tracing.nudges import axis_of, losses_along

_CELLS = 30
DIRECTIONS = {
    "descent": "Steepest descent",
    "largest": "Eigenvector of the largest eigenvalue",
    "smallest": "Eigenvector of the smallest eigenvalue",
    "random": "A random direction",
}


def context(state: State) -> dict[str, Any]:
    trace = state.trace
    hessian, outer = trace.loss.hessian(trace.point), trace.loss.gauss_newton(trace.point)
    H, G = hessian.dense(), outer.dense()
    (values, vectors), outer_values = np.linalg.eigh(H), np.linalg.eigvalsh(G)
    noise = 1e-12 * np.abs(H).max()
    v = _direction(state, vectors)
    slope, bend = float(trace.gradient @ v), float(v @ (hessian @ v))
    span = window(len(H), chosen_weight(state).place, _CELLS)
    passes = trace.along(v)
    step = min(state["r_step"], len(passes))
    return {
        "directions": DIRECTIONS,
        "by_inputs": trace.network.jacobian(trace.point, trace.x[None])[0],
        "by_weights": trace.network.weight_jacobian(trace.point, trace.x[None])[0],
        "span": span,
        "cells": _CELLS,
        "maps": _maps(H, G, span, noise),
        "eigenvalues": _cleaned(values[::-1], noise),
        "spectrum": _spectrum(values[::-1], outer_values[::-1]),
        "v": v,
        "slope": slope,
        "bend": bend,
        "profile": _profile(trace, v, state["reach"], slope, bend, float(v @ G @ v)),
        "passes": passes,
        "step": step,
        "rows": rows_on_show(len(passes), step, state["row"]),
        "gap": float(np.abs(H @ v - [q.value for q in passes[-len(v) :]]).max()),
    }


def _cleaned(values: Array, noise: float) -> Array:
    """What is only rounding shows as 0."""
    return np.where(np.abs(values) > noise, values, 0)


def _direction(state: State, eigenvectors: Array) -> Array:
    trace, name = state.trace, state["direction"]
    if name in ("largest", "smallest"):
        v = _cleaned(eigenvectors[:, -1 if name == "largest" else 0], 1e-14)
        return v * np.sign(v[np.abs(v).argmax()])
    if weight := next((w for w in trace.graph.weights if w.name == name), None):
        return axis_of(trace, weight)
    v = -trace.gradient
    if name == "random" or not v.any():
        v = np.random.default_rng(0).standard_normal(len(v))
    v = v / np.abs(v).max()
    return v / np.linalg.norm(v)


def _maps(H: Array, G: Array, span: range, noise: float) -> list[HeatMap]:
    diagonal, part = np.diag(np.diag(H)), slice(span.start, span.stop)
    matrices = {
        "Exact Hessian H": H,
        "Outer product G": G,
        "Diagonal of H": diagonal,
        "H − G: what G leaves out": H - G,
        "H − diagonal: the interactions": H - diagonal,
    }
    shown = {title: _cleaned(matrix[part, part], noise) for title, matrix in matrices.items()}
    scale = max(np.abs(matrix).max() for matrix in shown.values())
    return [HeatMap(title, matrix, scale) for title, matrix in shown.items()]


def _spectrum(exact: Array, outer: Array) -> Chart:
    ranks = np.arange(1, len(exact) + 1)
    chart = Chart(
        "Eigenvalues", Axis.around("rank", ranks), Axis.around("eigenvalue", exact, outer, 0)
    )
    chart.x.kind = "whole"
    chart.line([0, len(exact) + 1], [0, 0], "rule")
    chart.dots(ranks, exact, "s0", "exact Hessian")
    chart.dots(ranks, outer, "s1 hollow", "outer product", shape=1)
    return chart


def _profile(
    trace: Trace, v: Array, reach: float, slope: float, bend: float, outer: float
) -> Chart:
    s, here = np.linspace(-reach, reach, 61), trace.values["L"]
    losses = losses_along(trace, v, s)
    chart = Chart(
        "The loss along v", Axis("distance s", -reach, reach), Axis.around("L", losses, pad=0.15)
    )
    chart.line(s, losses, "s0", "true loss")
    chart.line(s, here + slope * s + bend * s**2 / 2, "s1", "quadratic model, H")
    chart.line(s, here + slope * s + outer * s**2 / 2, "s2", "quadratic model, G")
    chart.dots([0], [here], "ink")
    return chart
