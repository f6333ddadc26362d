"""The parts of a model file. Every name here is part of the format, as docs/model-file.md has it.

A part lists its keys with their types. A key is also the name of an attribute, so that renaming
the attribute makes saving fail, and cannot change the format unnoticed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hessnet.bayes.prior import Prior
from hessnet.data.effects import Effects, LabelEffects
from hessnet.data.encoding import Encoder
from hessnet.data.scale import Scale
from hessnet.data.schema import Column
from hessnet.derivatives.network import Network
from hessnet.model.background import Background
from hessnet.model.committee import Minibatches
from hessnet.model.region import Cover, Region
from hessnet.model.structure import Structure
from hessnet.network.projection import FixedLayer, Projection
from hessnet.targets.families import Family
from hessnet.targets.noise import Noise
from hessnet.targets.tails import Tail

MOST_LAYERS = 100


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Type:
    """`read` refuses a value of another type."""

    read: Callable[[Any], Any]
    write: Callable[[Any], Any] = _same


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def plain(*kinds: type) -> Type:
    def read(value: Any) -> Any:
        require(type(value) in kinds, f"a {type(value).__name__} stands for a {kinds[0].__name__}")
        return value

    return Type(read)


def array(kind: str, dimensions: int) -> Type:
    def read(value: Any) -> np.ndarray:
        fits = isinstance(value, np.ndarray) and value.dtype.kind == kind
        require(fits and value.ndim == dimensions, "an array has the wrong type or shape")
        return value

    return Type(read, np.asarray)


def optional(inner: Type) -> Type:
    return Type(
        lambda value: None if value is None else inner.read(value),
        lambda value: None if value is None else inner.write(value),
    )


def many(inner: Type, collect: Callable[..., Any] = list) -> Type:
    return Type(
        lambda values: collect(map(inner.read, plain(list).read(values))),
        lambda values: list(map(inner.write, values)),
    )


def part(build: Callable[..., Any], /, **keys: Type) -> Type:
    def read(node: Any) -> Any:
        require(node.keys() == keys.keys(), f"a part should have {', '.join(keys)}")
        return build(**{key: each.read(node[key]) for key, each in keys.items()})

    return Type(read, lambda value: {k: each.write(getattr(value, k)) for k, each in keys.items()})


TEXT, WHOLE, FLAG = plain(str), plain(int), plain(bool)
NUMBER = Type(lambda value: float(plain(float, int).read(value)), float)
VECTOR, MATRIX, PLACES = array("f", 1), array("f", 2), array("i", 1)

SCALE = part(Scale, centre=VECTOR, spread=VECTOR)
LABELS = part(LabelEffects, column=WHOLE, sums=MATRIX, counts=MATRIX, ratios=VECTOR)
EFFECTS = part(Effects, labels=many(LABELS), scale=SCALE, coefficients=MATRIX)
ENCODER = part(
    Encoder,
    categories=many(optional(many(TEXT))),
    column=PLACES,
    kind=PLACES,
    parameters=MATRIX,
    columns_scale=SCALE,
    features_scale=SCALE,
    lowest=VECTOR,
    highest=VECTOR,
    effects=optional(EFFECTS),
)
COLUMN = part(
    Column,
    kind=TEXT,
    missing=many(TEXT, tuple),
    unit=TEXT,
    decimal=optional(TEXT),
    date_order=optional(TEXT),
    percent=FLAG,
    largest=optional(NUMBER),
)
READING = part(
    dict,
    inputs=many(COLUMN, tuple),
    targets=many(COLUMN, tuple),
    file_columns=many(TEXT, tuple),
    group=optional(TEXT),
    measures=many(many(TEXT, tuple), tuple),
)
_FIXED_WEIGHTS = Type(lambda value: (VECTOR if np.ndim(value) == 1 else MATRIX).read(value))
_FIXED_LAYER = part(FixedLayer, weights=_FIXED_WEIGHTS, biases=VECTOR, activation=TEXT)
PROJECTION = part(Projection, picks=optional(PLACES), layers=many(_FIXED_LAYER, tuple))
MINIBATCHES = optional(part(Minibatches, steps=WHOLE, scales=VECTOR))
BACKGROUND = part(
    Background, values=MATRIX, gaps=array("b", 2), whole=array("b", 1), extremes=MATRIX, sums=MATRIX
)
COVER = part(Cover, features=PLACES, slopes=VECTOR, centres=MATRIX, radii=VECTOR)
REGION = part(Region, features=PLACES, whitening=MATRIX, cover=COVER)
STRUCTURE = part(
    Structure, kind=TEXT, columns=PLACES, direction=VECTOR, keys=VECTOR, widening=VECTOR
)
_END = optional(NUMBER)
FAMILY = part(Family, name=TEXT, low=_END, high=_END, floor=NUMBER, ceiling=_END, knee=NUMBER)
NETWORK = part(
    Network,
    sizes=many(WHOLE),
    activation=plain(str, list),
    output=TEXT,
    skips=many(many(WHOLE)),
    mask=optional(array("b", 1)),
)
PRIOR = part(Prior, groups=PLACES, precisions=VECTOR)
NOISE = part(
    Noise,
    features=PLACES,
    network=NETWORK,
    weights=MATRIX,
    level=NUMBER,
    limits=many(NUMBER, tuple),
    factor=NUMBER,
    degrees=NUMBER,
    skew=NUMBER,
    shift=NUMBER,
    usual_model=NUMBER,
    centring=NUMBER,
    if_missing=VECTOR,
    if_unseen=VECTOR,
)
TAIL = part(Tail, features=PLACES, network=NETWORK, weights=VECTOR, offset=NUMBER, deviation=NUMBER)
LOW_RANK = {"scales": VECTOR, "eigenvalues": VECTOR, "directions": MATRIX}
KRONECKER = {
    "by_units": many(MATRIX),
    "by_inputs": many(MATRIX),
    "variances": many(MATRIX),
    "log_determinant": NUMBER,
}


def unmasked_weights(node: dict[str, Any]) -> int:
    """What building this network would allocate, known before it is built."""
    sizes, skips = many(WHOLE).read(node["sizes"]), many(many(WHOLE)).read(node["skips"])
    require(len(sizes) <= MOST_LAYERS and min(sizes) > 0, "a network has impossible layers")
    pairs = [*skips, *((n, n + 1) for n in range(len(sizes) - 1))]
    return sum((sizes[source] + 1) * sizes[layer] for source, layer in pairs)
