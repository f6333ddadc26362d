"""The core's R-operator pass, read out: R{q} is how fast q changes as the weights move along v."""

import numpy as np

from hessnet.derivatives.r_operator import along_weights
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.tracing.notation import Graph, Unit, by, slope_of
from hessnet.tracing.quantities import Sheet


def rate_of(name: str) -> str:
    return f"R{{{name}}}"


class TangentWriter:
    """Each line is a line of the ordinary passes, differentiated by the product rule."""

    def __init__(self, sheet: Sheet, graph: Graph, record: Record, v: np.ndarray) -> None:
        self.sheet, self.graph, self.forward = sheet, graph, record.forward
        layout, backward = record.forward.layout, record.backward()
        directions = layout.matrices(v[None])
        self.curvature = CurvatureRecord(record, exact=True)
        self.tangent = along_weights(self.forward, directions)
        moved = {layer.number: backward.pull(layer, directions) for layer in layout.layers[1:-1]}
        self.response = self.curvature.respond(self.tangent, moved)
        sheet.values |= {rate_of(w.name): float(v[w.place]) for w in graph.weights}

    def write(self, product: np.ndarray) -> None:
        """`product` is H v, which the last lines arrive at."""
        for layer in self.graph.layers[1:]:
            for unit in layer:
                self._forward(unit)
        self._outputs()
        for layer in reversed(self.graph.layers[1:-1]):
            for unit in layer:
                self._backward(unit)
        for w in self.graph.weights:
            factors = [by(w.to.total), *([w.source.name] if w.source else [])]
            self._line(by(w.name), product[w.place], [factors], w.name)

    def _line(self, name: str, value: float, products: list[list[str]], owner: str) -> None:
        """The product rule: a term for each factor that moves."""
        terms = [
            [*factors[:i], rate_of(factor), *factors[i + 1 :]]
            for factors in products
            for i, factor in enumerate(factors)
            if rate_of(factor) in self.sheet.values
        ]
        self.sheet.sum(rate_of(name), value, terms, owner)

    def _forward(self, unit: Unit) -> None:
        at = 0, unit.place, 0
        products = [[w.name, *([w.source.name] if w.source else [])] for w in self.graph.into[unit]]
        self._line(unit.total, self.tangent.a[unit.layer][at], products, unit.name)
        if unit.layer in self.tangent.z:
            product = [slope_of(unit), rate_of(unit.total)]
            self.sheet.sum(rate_of(unit.name), self.tangent.z[unit.layer][at], [product], unit.name)

    def _outputs(self) -> None:
        units = self.graph.layers[-1]
        slopes = self.curvature.slope.times(np.eye(len(units))[:, :, None])[:, :, 0]
        for unit in units:
            products = []
            for other in units:
                slope, value = f"∂{unit.name}/∂{other.total}", slopes[other.place, unit.place]
                if value or other is unit:
                    self.sheet.values[slope] = float(value)
                    products.append([slope] * (unit.name != unit.total) + [rate_of(other.total)])
            value = self.response.delta[unit.layer][0, unit.place, 0]
            self.sheet.sum(rate_of(by(unit.total)), value, products, unit.name)

    def _backward(self, unit: Unit) -> None:
        sheet, layer, at = self.sheet, self.forward.layout.layers[unit.layer], (0, unit.place, 0)
        products = [[by(w.to.total), w.name] for w in self.graph.out_of[unit]]
        self._line(by(unit.name), self.response.by_z[unit.layer][at], products, unit.name)
        products = [[rate_of(by(unit.name)), slope_of(unit)]]
        if layer.activation.bends:
            bend = f"{layer.activation.name}″({unit.total})"
            sheet.values[bend] = float(self.forward.bend(layer)[at[1:]])
            products.append([by(unit.name), bend, rate_of(unit.total)])
        sheet.sum(rate_of(by(unit.total)), self.response.delta[unit.layer][at], products, unit.name)
