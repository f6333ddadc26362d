"""A trace as a graph of single operations: reverse-mode automatic differentiation."""

from typing import NamedTuple

from hessnet.tracing.example import Trace
from hessnet.tracing.notation import Unit, by

MOST_SCALAR_WEIGHTS = 60
_ACROSS, _DOWN = 128, 74


class Box(NamedTuple):
    x: float
    y: float
    label: str
    kind: str
    value: float
    value_after: str
    """The quantity with which the value becomes known."""
    derivative: str
    """The quantity that is ∂L by this node, if the trace holds one."""


class ScalarGraph:
    """An addition hands its derivative on unchanged, so a product shares that of its sum."""

    def __init__(self, trace: Trace) -> None:
        self.trace, graph = trace, trace.graph
        self.nodes: list[Box] = []
        self.wires: list[str] = []
        self._sent: dict[Unit, Box] = {}
        rows = [sum(max(1, len(graph.into[unit])) for unit in layer) for layer in graph.layers]
        self.height = (max(rows) + 0.6) * _DOWN
        for j, unit in enumerate(graph.layers[0]):
            y = self.height * (j + 0.5) / rows[0]
            self._sent[unit] = self._node(0, y, unit.name, "given", unit.name)
        for n, layer in enumerate(graph.layers[1:], 1):
            y = (self.height - (rows[n] - 1.4) * _DOWN) / 2
            for unit in layer:
                self._unit(unit, 3.7 * n - 2.6, y)
                y += max(1, len(graph.into[unit])) * _DOWN
        tops = [self._sent[unit] for unit in graph.layers[-1]]
        label = f"{trace.network.likelihood.inverse_link or 'error'} → L"
        loss = self._node(
            3.7 * len(rows) - 3.6, sum(top.y for top in tops) / len(tops), label, "loss", "L", *tops
        )
        self.width = loss.x + 56

    def _unit(self, unit: Unit, column: float, top: float) -> None:
        trace, addends = self.trace, []
        weights, terms = trace.graph.into[unit], trace[unit.total].terms
        for row, (w, term) in enumerate(zip(weights, terms, strict=True)):
            y = top + row * _DOWN
            if w.source is None:
                addends.append(self._node(column + 0.85, y, w.name, "weight", w.name))
                continue
            factors = (
                self._node(column, y - 0.45 * _DOWN, w.name, "weight", w.name),
                self._sent[w.source],
            )
            node = Box(
                _x(column + 0.85), y, "×", "operation", term.value, unit.total, by(unit.total)
            )
            addends.append(self._add(node, *factors))
        y = top + (len(weights) - 1) * _DOWN / 2
        sent = self._node(column + 1.75, y, f"+ → {unit.total}", "operation", unit.total, *addends)
        if unit.layer < len(trace.graph.layers) - 1:
            label = f"{trace.network.layout.layers[unit.layer].activation.name} → {unit.name}"
            sent = self._node(column + 2.6, y, label, "operation", unit.name, sent)
        self._sent[unit] = sent

    def _node(
        self, column: float, y: float, label: str, kind: str, name: str, *sources: Box
    ) -> Box:
        node = Box(_x(column), y, label, kind, self.trace.values[name], name, by(name))
        return self._add(node, *sources)

    def _add(self, node: Box, *sources: Box) -> Box:
        self.nodes.append(node)
        for source in sources:
            start, end = source.x + 42, node.x - 42
            level = min(start + 52, end)  # from here it runs on below the weight's box
            bend = (start + level) / 2
            self.wires.append(
                f"M{start:g} {source.y:g}C{bend:g} {source.y:g} {bend:g} {node.y:g} "
                f"{level:g} {node.y:g}H{end:g}"
            )
        return node


def _x(column: float) -> float:
    return round(46 + column * _ACROSS)
