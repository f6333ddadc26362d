"""A fit drawn over its data: a curve with its band, or a map of the classes."""

import numpy as np
from contourpy import contour_generator

from hessnet.bayes.posterior import Posterior
from hessnet.explorer.charts import Axis, Chart
from hessnet.explorer.datasets import Dataset

_GRID = 41


def fit_chart(data: Dataset, posterior: Posterior | None) -> Chart:
    if data.X.shape[1] > 1 and not data.classes:
        return _against_targets(data, posterior)
    across, up = data.X[:, 0], data.X[:, 1] if data.classes else data.y
    x, y = (
        Axis(name, -1, 1) if data.clicked else Axis.around(name, values, pad=0.2)
        for name, values in zip(data.names, (across, up), strict=False)
    )
    chart = Chart("The decision boundary" if data.classes else "The fit and its error band", x, y)
    if posterior:
        (_regions if data.classes else _curve)(chart, data, posterior)
    _points(chart, data, across, up)
    return chart


def _points(chart: Chart, data: Dataset, across: np.ndarray, up: np.ndarray) -> None:
    for k, name in enumerate(data.classes or ["training"]):
        own, style = (data.y == k, f"s{k}") if data.classes else (True, "ink")
        rows = own & ~data.held_out
        chart.dots(across[rows], up[rows], style, name, shape=k)
        rows, label = own & data.held_out, "" if k else "validation (hollow)"
        chart.dots(across[rows], up[rows], f"{style} hollow", label, shape=k)


def _curve(chart: Chart, data: Dataset, posterior: Posterior) -> None:
    x = np.linspace(chart.x.low, chart.x.high, 141)
    mean, variance = (each[:, 0] for each in posterior.predict(data.standard(x[:, None])))
    reach = 2 * np.sqrt(variance + 1 / posterior.noise_precision[0])
    chart.band(
        x, data.in_units(mean - reach), data.in_units(mean + reach), "± 2 standard deviations"
    )
    chart.line(x, data.in_units(mean), "s0", "network")


def _regions(chart: Chart, data: Dataset, posterior: Posterior) -> None:
    x, y = np.meshgrid(*(np.linspace(axis.low, axis.high, _GRID) for axis in (chart.x, chart.y)))
    p = posterior.probabilities(data.standard(np.c_[x.ravel(), y.ravel()]))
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


def _against_targets(data: Dataset, posterior: Posterior | None) -> Chart:
    means = posterior.predict(data.standard(data.X))[0][:, 0] if posterior else 0 * data.y
    predicted = data.in_units(means)
    x, y = (Axis.around(name, data.y, predicted) for name in (data.names[-1], "predicted"))
    chart = Chart("Predictions against targets", x, y)
    chart.line([x.low, x.high], [y.low, y.high], "rule")
    _points(chart, data, data.y, predicted)
    return chart
