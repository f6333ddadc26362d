"""The trace of one example through a small network."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hessnet.arrays.namespace import require_finite, require_shape
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import Record
from hessnet.tracing.notation import Weight, by, graph_of, typed
from hessnet.tracing.paper import cancels, clear_remainders, off_corners
from hessnet.tracing.passes import write_backward, write_forward
from hessnet.tracing.quantities import Quantity, Sheet, Term
from hessnet.tracing.tangent import TangentWriter

MOST_WEIGHTS, _MOST_OUTPUTS = 20_000, 500


def trace(network: Network, w: Any, x: Any, target: Any) -> Trace:
    """Every forward and backward quantity of one example, with its formula and its numbers.

    >>> t = trace(Network([1, 1]), [2.0, 1.0], [3.0], 5.0)
    >>> t["yhat"]
    ŷ = w × x + b = 2 × 3 + 1 = 6 + 1 = 7
    >>> t["dL/dw"].value
    6.0
    """
    return Trace(network, w, x, target)


class Trace:
    """`forward` and `backward` list the quantities in the order in which they are computed.

    Index it by a name as printed or as typed: "∂L/∂W₁[1,1]" or "dL/dW1[1,1]". A sum that cancels
    on paper is 0. Give the core's passes `point` for `w`, and they agree at a ReLU's corner.
    """

    def __init__(self, network: Network, w: Any, x: Any, target: Any) -> None:
        require_traceable(network)
        self.network, self.graph = network, graph_of(network)
        self.w, self.x = np.array(network.checked_weights(w), float), np.array(x, float).ravel()
        require_finite(self.w, "w")
        require_shape(self.x, network.sizes[:1], "the input")
        self.loss = Loss(network, self.x[None], np.reshape(target, (1, -1)))
        with np.errstate(all="ignore"):
            self.record = self.record_at(self.w)
            bounds = clear_remainders(self.record)
            self.point = off_corners(self.graph, self.record, self.w, bounds)
            self.target = self.record.targets[:, 0]
            sheet = Sheet(self._given())
            write_forward(sheet, self.graph, self.record)
            count = len(sheet.quantities)
            write_backward(sheet, self.graph, self.record)
        self.quantities, self.values = sheet.quantities, sheet.values
        self.forward, self.backward = self.quantities[:count], self.quantities[count:]
        self._named = {quantity.name: quantity for quantity in self.quantities}
        if wild := next((q for q in self.quantities if not math.isfinite(q.value)), None):
            raise ValueError(f"{wild.name} overflows: use smaller weights, inputs or rate")

    @property
    def gradient(self) -> np.ndarray:
        return np.array([self.values[by(w.name)] for w in self.graph.weights])

    def __getitem__(self, name: str) -> Quantity:
        found = self._named.get(name) or next((q for q in self if typed(q.name) == name), None)
        if found is None:
            raise KeyError(f"no quantity is named {name!r}; the first is {self.forward[0].name}")
        return found

    def __iter__(self) -> Iterator[Quantity]:
        return iter(self.quantities)

    def weight(self, name: str) -> Weight:
        weights = self.graph.weights
        for weight in weights:
            if name in (weight.name, typed(weight.name)):
                return weight
        span = f"{typed(weights[0].name)} to {typed(weights[-1].name)}"
        raise ValueError(f"no weight is named {name!r}; the names run from {span}")

    def record_at(self, w: np.ndarray) -> Record:
        return Record(self.network, self.network.layout.matrices(w), self.loss.rows.columns)

    def with_weight(self, name: str, value: float) -> Trace:
        w = self.w.copy()
        w[self.weight(name).place] = value
        return Trace(self.network, w, self.x, self.target)

    def updated(self, rate: float) -> Trace:
        """The same example after one step of gradient descent."""
        if not 0 < rate < math.inf:
            raise ValueError(f"the rate must be a positive number, not {rate}")
        w = [self.descended(weight, rate) for weight in self.graph.weights]
        return Trace(self.network, w, self.x, self.target)

    def descended(self, weight: Weight, rate: float) -> float:
        """One weight after that step."""
        terms = self.values[weight.name], -rate * self.values[by(weight.name)]
        return 0.0 if cancels(terms) else sum(terms)

    def paths(self, name: str) -> Iterator[Term]:
        """A derivative of L multiplied out: one product for each path from the loss down."""
        sheet, tops = Sheet(self.values), {by(unit.total) for unit in self.graph.layers[-1]}

        def factors(name: str) -> Iterator[tuple[str, ...]]:
            if name in tops:
                yield (name,)
                return
            for above, *local in (term.names for term in self[name].terms):
                yield from ((*path, *local) for path in factors(above))

        if not (name := self[name].name).startswith(by("")):
            raise ValueError(f"{name} is not a derivative of L")
        return map(sheet.product, factors(name))

    def along(self, v: Any) -> list[Quantity]:
        """The R-operator's pass in the direction `v`. Its last W quantities are H v."""
        v, sheet = self.network.checked_weights(v, "v"), Sheet(self.values)
        TangentWriter(sheet, self.graph, self.record, v).write(self.loss.hessian(self.point) @ v)
        return sheet.quantities

    def _given(self) -> dict[str, float]:
        names = [w.name for w in self.graph.weights] + [x.name for x in self.graph.layers[0]]
        values = np.r_[self.w, self.x, self.target].tolist()
        return dict(zip(names + self.graph.targets, values, strict=True))

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        from hessnet.tracing.markup import environment  # it loads Jinja

        return environment().get_template("notebook.html").render(trace=self)


def require_traceable(network: Network, most: int = MOST_WEIGHTS) -> None:
    if network.fixed is not None:
        raise ValueError("a network with fixed connections cannot be traced")
    if network.n_weights > most:
        raise ValueError(f"this network has {network.n_weights:,} weights; the limit is {most:,}")
    if network.sizes[-1] > _MOST_OUTPUTS:  # each line of a softmax names them all
        raise ValueError(
            f"this network has {network.sizes[-1]:,} outputs; the limit is {_MOST_OUTPUTS}"
        )
