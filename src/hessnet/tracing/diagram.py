"""Where a trace's units and weights stand in its picture."""

import math
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

from hessnet.tracing.notation import Graph, Unit, Weight

_ACROSS, _DOWN, _RADIUS = 225, 185, 33
_UPRIGHT_ACROSS, _UPRIGHT_DOWN = 206, 265
_MOST_LABELS = 20


class Edge(NamedTuple):
    weight: Weight
    path: str
    x: float
    y: float
    thickness: float


class Diagram:
    """Layers follow from left to right; on a `narrow` screen downwards, if they then fit."""

    def __init__(self, graph: Graph, weights: np.ndarray, narrow: bool = False) -> None:
        tallest, last = max(map(len, graph.layers)), len(graph.layers) - 1
        skips = any(w.source and w.to.layer > w.source.layer + 1 for w in graph.weights)
        self.upright, self.radius = narrow and tallest <= 2 and not skips, _RADIUS
        if self.upright:
            first, onward, apart, breadth, to_loss = 60, _UPRIGHT_DOWN, _UPRIGHT_ACROSS, 344, 150
        else:
            apart = _DOWN if tallest <= 2 else 160 if tallest <= 4 else 150
            first, onward, breadth, to_loss = 56, _ACROSS, max(tallest, 2) * apart + 10, 135

        def turned(along: float, aside: float) -> tuple[float, float]:
            return (aside, along) if self.upright else (along, aside)

        self.places = {
            unit: turned(first + n * onward, breadth / 2 + (j - (len(layer) - 1) / 2) * apart)
            for n, layer in enumerate(graph.layers)
            for j, unit in enumerate(layer)
        }
        self.loss = turned(first + last * onward + to_loss, breadth / 2)
        self.width, self.height = turned(first + last * onward + to_loss + 55, breadth)
        links = [w for w in graph.weights if w.source]
        self.labelled = len(links) <= _MOST_LABELS and tallest <= 4
        self.edges = [self._edge(w, weights[w.place], graph) for w in links]

    def _edge(self, weight: Weight, value: float, graph: Graph) -> Edge:
        assert weight.source
        (x0, y0), (x1, y1) = self.places[weight.source], self.places[weight.to]
        bow = 0 if weight.to.layer == weight.source.layer + 1 else math.copysign(170, y0 - y1)
        # Labels stand towards the end with more units, where the lines lie further apart.
        sources, units = (len(graph.layers[u.layer]) for u in (weight.source, weight.to))
        t = 0.5 if bow or min(sources, units) == 1 else 0.66 if units > sources else 0.34
        t = t if self.labelled else 0.5
        path = f"M{x0} {y0:g}Q{(x0 + x1) / 2:g} {(y0 + y1) / 2 + bow:g} {x1} {y1:g}"
        x, y = x0 + t * (x1 - x0), y0 + t * (y1 - y0) + bow / 2
        return Edge(weight, path, round(x), round(y), round(1 + 4 * math.tanh(abs(value)), 1))


def shortened(text: str, most: int) -> str:
    """A caption that fits beside a unit. Its end is kept, since that tells categories apart."""
    room = most // (2 if any(east_asian_width(c) in "WF" for c in text) else 1)
    return text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}"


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
