"""The letters of introductory texts: z, h, ŷ, y and L. Indices count from 1."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hessnet.bayes.prior import connections
from hessnet.derivatives.network import Network

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_LATEX = {
    "∂": r"\partial ", "ŷ": r"\hat{y}", "×": r"\times", "−": "-", "½": r"\tfrac{1}{2}", "²": "^2",
    "′": "'", "″": "''", "η": r"\eta", "ε": r"\varepsilon", "Δ": r"\Delta ",
}  # fmt: skip


class Unit(NamedTuple):
    layer: int
    place: int
    name: str
    """Of what it sends on: x, h or ŷ."""
    total: str
    """Of its weighted sum: z, or at the top o, which for a linear output is ŷ itself."""


class Weight(NamedTuple):
    place: int
    """In the flat vector."""
    name: str
    source: Unit | None
    """None for a bias."""
    to: Unit


class Graph:
    """A network's units and weights, by name."""

    def __init__(self, network: Network) -> None:
        self.layers = [
            [_unit(network, n, j) for j in range(size)] for n, size in enumerate(network.sizes)
        ]
        self.units = [unit for layer in self.layers for unit in layer]
        self.targets = [_numbered("y", k, network.sizes[-1]) for k in range(network.sizes[-1])]
        self.weights: list[Weight] = []
        self.into: dict[Unit, list[Weight]] = {unit: [] for unit in self.units}
        self.out_of: dict[Unit, list[Weight]] = {unit: [] for unit in self.units}
        _, layers, places = connections(network)
        for i, (n, j, fed) in enumerate(zip(layers, places, network.layout.unit_of, strict=True)):
            source = None if n < 0 else self.layers[n][j]
            to = self.units[network.sizes[0] + fed]
            weight = Weight(i, _weight_name(network, source, to), source, to)
            self.weights.append(weight)
            self.into[to].append(weight)
            if source:
                self.out_of[source].append(weight)


@lru_cache(maxsize=32)
def graph_of(network: Network) -> Graph:
    return Graph(network)


def by(name: str) -> str:
    return f"∂L/∂{name}"


def slope_of(unit: Unit) -> str:
    return f"∂{unit.name}/∂{unit.total}"


def number(value: float, digits: int = 7) -> str:
    return f"{value + 0.0:.{digits}g}".replace("-", "−")


def brief(value: float, most: int = 7) -> str:
    """With as many digits, up to four, as fit in a box of `most` characters."""
    texts = [re.sub(r"e\+?(−?)0*", r"e\1", number(value, digits)) for digits in (4, 3, 2, 1)]
    return next((text for text in texts if len(text) <= most), min(texts, key=len))


def typed(name: str) -> str:
    """A name as a keyboard spells it: ∂L/∂ŷ₁ is dL/dyhat1."""
    return unicodedata.normalize("NFKC", name).replace("∂", "d").replace("ŷ", "yhat")


def latex(text: str) -> str:
    text = re.sub(r"[{}]", r"\\\g<0>", text)
    text = re.sub(r"e([-+−])0*(\d+)", lambda m: f" × 10^{{{m[1].strip('+')}{m[2]}}}", text)
    text = re.sub(r"[a-z]{2,}(_[a-z]+)*", r"\\operatorname{\g<0>}", text).replace("_", r"\_")
    text = re.sub(r"(∂²?[^\s/∂]+)/((?:∂[^\s\\)]+))", r"\\frac{\1}{\2}", text)
    text = re.sub(r"[₀-₉]+", lambda m: f"_{{{typed(m[0])}}}", text)
    return text.translate(str.maketrans(_LATEX))


def _subscript(count: int) -> str:
    return str(count).translate(_SUBSCRIPTS)


def _numbered(letter: str, place: int, size: int) -> str:
    return letter + _subscript(place + 1) * (size > 1)


def _unit(network: Network, layer: int, place: int) -> Unit:
    def named(letter: str) -> str:
        if letter in "hz" and len(network.sizes) > 3:
            return f"{letter}{_subscript(layer)}[{place + 1}]"
        return _numbered(letter, place, network.sizes[layer])

    if layer == 0:
        return Unit(layer, place, named("x"), named("x"))
    if layer < len(network.sizes) - 1:
        return Unit(layer, place, named("h"), named("z"))
    return Unit(layer, place, named("ŷ"), named("o" if network.likelihood.inverse_link else "ŷ"))


def _weight_name(network: Network, source: Unit | None, to: Unit) -> str:
    layer = network.layout.layers[to.layer]
    indices = [to.place + 1] * (layer.units > 1)
    if source and (layer.width > 2 or layer.units > 1):
        indices.append(dict(layer.sources)[source.layer].start + source.place + 1)
    letter = "b" if source is None else "W" if layer.units > 1 else "w"
    stem = letter + _subscript(to.layer) * (len(network.sizes) > 2)
    return f"{stem}[{','.join(map(str, indices))}]" if indices else stem
