"""Where a trace's units and weights stand in its picture."""

import math
from typing import NamedTuple

import numpy as np

from hessnet.tracing.notation import Graph, Unit, Weight

_ACROSS, _DOWN, _RADIUS = 225, 185, 33
_MOST_LABELS = 20


class Edge(NamedTuple):
    weight: Weight
    path: str
    x: float
    y: float
    thickness: float


class Diagram:
    def __init__(self, graph: Graph, weights: np.ndarray) -> None:
        tallest = max(map(len, graph.layers))
        down = _DOWN if tallest <= 2 else 160 if tallest <= 4 else 135
        self.height = max(tallest, 2) * down
        self.places = {
            unit: (50 + n * _ACROSS, self.height / 2 + (j - (len(layer) - 1) / 2) * down)
            for n, layer in enumerate(graph.layers)
            for j, unit in enumerate(layer)
        }
        self.loss = 50 + (len(graph.layers) - 1) * _ACROSS + 125, self.height / 2
        self.width, self.radius = self.loss[0] + 55, _RADIUS
        self.edges = [self._edge(w, weights[w.place], graph) for w in graph.weights if w.source]
        self.labelled = len(self.edges) <= _MOST_LABELS and tallest <= 4

    def _edge(self, weight: Weight, value: float, graph: Graph) -> Edge:
        assert weight.source
        (x0, y0), (x1, y1) = self.places[weight.source], self.places[weight.to]
        bow = 0 if weight.to.layer == weight.source.layer + 1 else math.copysign(170, y0 - y1)
        # Labels stand towards the end with more units, where the lines lie further apart.
        sources, units = (len(graph.layers[u.layer]) for u in (weight.source, weight.to))
        t = 0.5 if bow or min(sources, units) == 1 else 0.66 if units > sources else 0.34
        path = f"M{x0} {y0:g}Q{(x0 + x1) / 2:g} {(y0 + y1) / 2 + bow:g} {x1} {y1:g}"
        x, y = x0 + t * (x1 - x0), y0 + t * (y1 - y0) + bow / 2
        return Edge(weight, path, round(x), round(y), round(1 + 4 * math.tanh(abs(value)), 1))


def feeding(graph: Graph, chosen: Unit | Weight) -> set[str]:
    """All on the paths that bring it a value from the inputs, or a derivative from the loss."""
    names = {chosen.name, "L"}
    low, high = (chosen, chosen) if isinstance(chosen, Unit) else (chosen.source, chosen.to)
    for start, links in ((low, graph.into), (high, graph.out_of)):
        front = {start} if start else set()
        while front:
            weights = [w for unit in front for w in links[unit]]
            names |= {unit.name for unit in front} | {w.name for w in weights}
            front = {u for w in weights for u in (w.source, w.to) if u and u.name not in names}
    return names
