"""The strongest pair of interacting inputs: the response to one, at a few values of the other."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes

from hessnet.analysis.sensitivity import strongest_pair
from hessnet.model.model import Model
from hessnet.model.remarks import as_written
from hessnet.report import drawing, labels
from hessnet.report.findings import Findings
from hessnet.report.opening import has_learnt
from hessnet.report.responses import MOST_LINES, draw_curve, mark_values, places_of
from hessnet.report.sweeps import Sweep, sweep_of, usual_rows

_TRIED_ROWS = 15


@dataclass(frozen=True)
class PairPlot:
    """`across` is drawn along the axis, with a line for each value of `between`."""

    model: Model
    across: Sweep
    between: Sweep
    output: int
    share: float
    table: np.ndarray
    """(lines, points, D): the coded rows that are drawn."""

    @classmethod
    def of(cls, found: Findings) -> PairPlot | None:
        model = found.model
        if not has_learnt(found) or not (pair := strongest_pair(model)):
            return None
        k = 0 if found.of_classes else pair.output
        if found.scores[k].useless:
            return None
        # Of two classes the report always draws the second.
        output = 1 if len(model.target.classes) == 2 else pair.output
        coded = usual_rows(found.rows.coded)
        across, between = sorted(
            (sweep_of(model, coded, d, k) for d in pair[:2]),
            key=lambda s: (bool(s.names), -len(s.values), -model.relevance[s.column]),
        )
        if not between.names:
            between = _levels(model, between, coded[:, between.column])
        tables = between.of_rows(across.of_rows(coded[:_TRIED_ROWS]))
        tables = tables.reshape(len(between.values), len(across.values), -1, coded.shape[1])
        heights = model.expected(tables.reshape(-1, coded.shape[1]))[:, output]
        lines, row = _telling(heights.reshape(tables.shape[:3]))
        between = replace(
            between,
            values=between.values[lines],
            names=[(between.names or [])[n] for n in lines],
            omitted=between.omitted + len(between.values) - len(lines),
        )
        return cls(model, across, between, output, pair.share, tables[lines, :, row])

    def draw(self, ax: Axes) -> Axes:
        """Without titles."""
        model, sweep, lines = self.model, self.across, []
        kind = model.schema.inputs[sweep.column].kind
        x = np.arange(len(sweep.values)) if sweep.names else places_of(sweep.values, kind)
        for n, rows in enumerate(self.table):
            # Markers tell the lines apart on grey paper.
            look = drawing.look_of(n) | {"marker": "s^vD"[n]}
            at = x + 0.18 * (n - (len(self.table) - 1) / 2) if sweep.names else x
            mean = model.expected(rows)[:, self.output]
            lines.append(draw_curve(ax, sweep, at, mean, [], look, model.outside(rows)))
        mark_values(ax, sweep, x, kind)
        names = labels.apart(self.between.names or [], 0.8 * drawing.room(ax.xaxis))
        drawing.legend(ax, lines, names)
        return ax


def _levels(model: Model, sweep: Sweep, values: np.ndarray) -> Sweep:
    """A low, a middle and a high value of a number, and a gap if it has any."""
    present = values[~np.isnan(values)]
    levels = np.unique(np.quantile(present, [0.1, 0.5, 0.9], method="nearest"))
    if len(levels) == 1:  # most rows have one value
        levels = np.unique([np.nanmin(sweep.values), levels[0], np.nanmax(sweep.values)])
    column = model.schema.inputs[sweep.column]
    if column.kind == "number" and len(levels) > 1 and (levels % 1).any():
        levels = levels.round(1 - int(np.floor(np.log10(np.diff(levels).min()))))
    names = [as_written(value, column).replace("-", "−", int(value < 0)) for value in levels]
    gap = len(present) < len(values)
    return Sweep(sweep.column, np.r_[levels, [np.nan] * gap], names + ["missing"] * gap)


def _telling(heights: np.ndarray) -> tuple[list[int], int]:
    """From (lines, points, rows): the lines least parallel, and the row where that is middling."""
    joint = heights - heights.mean(1, keepdims=True)
    joint = np.abs(joint - joint.mean(0))
    row = np.argsort(joint.mean((0, 1)))[heights.shape[2] // 2]
    return sorted(np.argsort(-joint[:, :, row].mean(1))[:MOST_LINES].tolist()), int(row)
