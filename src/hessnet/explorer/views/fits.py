"""A fit drawn over its data: a curve with its band, or a map of the classes."""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from hessnet.bayes.posterior import Posterior
from hessnet.derivatives.network import Network
from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.datasets import Dataset

_GRID = 41


class Learnt(NamedTuple):
    """Weights that have diverged have no `posterior`, and so no error band."""

    network: Network
    w: np.ndarray
    posterior: Posterior | None

    def expected(self, X: np.ndarray) -> np.ndarray:
        return self.posterior.expected(X) if self.posterior else self.network.predict(self.w, X)


def fit_chart(data: Dataset, learnt: Learnt | None) -> Chart:
    if data.X.shape[1] > 1 and not data.classes:
        return _against_targets(data, learnt)
    across, up = data.X[:, 0], data.X[:, 1] if data.classes else data.y
    x, y = (
        Axis(name, -1, 1) if data.clicked else Axis.around(name, values, pad=0.2, kind=kind)
        for name, kind, values in zip(data.names, data.kinds, (across, up), strict=False)
    )
    banded = " and its error band" if learnt and learnt.posterior else ""
    title = "The decision boundary" if data.classes else f"The fit{banded}"
    chart = Chart(title if learnt else "The points", x, y)
    if learnt:
        (_regions if data.classes else _curve)(chart, data, learnt)
    _points(chart, data, across, up)
    return chart


def _points(chart: Chart, data: Dataset, across: np.ndarray, up: np.ndarray) -> None:
    for k, name in enumerate(data.classes or ["training"]):
        own, style = (data.y == k, f"s{k}") if data.classes else (True, "ink")
        rows = own & ~data.held_out
        chart.dots(across[rows], up[rows], style, name, shape=k)
        rows, label = own & data.held_out, "" if k else "validation (hollow)"
        chart.dots(across[rows], up[rows], f"{style} hollow", label, shape=k)


def _curve(chart: Chart, data: Dataset, learnt: Learnt) -> None:
    x = np.linspace(chart.x.low, chart.x.high, 141)
    mean = learnt.expected(X := data.standard(x[:, None]))[:, 0]
    if posterior := learnt.posterior:
        reach = 2 * np.sqrt(posterior.predict(X)[1][:, 0] + 1 / posterior.noise_precision[0])
        low, high = data.in_units(mean - reach), data.in_units(mean + reach)
        chart.band(x, low, high, "± 2 standard deviations")
    chart.line(x, data.in_units(mean), "s0", "network")


def _regions(chart: Chart, data: Dataset, learnt: Learnt) -> None:
    x, y = np.meshgrid(*(np.linspace(axis.low, axis.high, _GRID) for axis in (chart.x, chart.y)))
    p = learnt.expected(data.standard(np.c_[x.ravel(), y.ravel()]))
    p = (np.c_[1 - p, p] if p.shape[1] == 1 else p).T.reshape(-1, _GRID, _GRID)
    for k, own in enumerate(p):
        shades = contour_generator(x, y, own, fill_type="OuterOffset")
        for level in (0.5, 0.7, 0.9):
            polygons = zip(*shades.filled(level, 2), strict=False)
            rings = [ring for points, ends in polygons for ring in np.split(points, ends[1:-1])]
            chart.outlines(rings, f"area s{k}")
    for k, own in enumerate(p[:-1]):
        lead = contour_generator(x, y, own - np.delete(p, k, 0).max(0), line_type="Separate")
        chart.outlines(map(np.asarray, lead.lines(0)), "line ink", "" if k else "boundary")


def _against_targets(data: Dataset, learnt: Learnt | None) -> Chart:
    predicted = data.in_units(
        learnt.expected(data.standard(data.X))[:, 0] if learnt else 0 * data.y
    )
    x, y = (
        Axis.around(name, data.y, predicted, kind=data.kinds[-1])
        for name in (data.names[-1], "predicted")
    )
    chart = Chart("Predictions against targets", x, y)
    chart.line([x.low, x.high], [y.low, y.high], "rule")
    _points(chart, data, data.y, predicted)
    return chart
