"""Which layer feeds which, and where each weight sits in the flat vector.

The vector holds each layer's matrix row by row, then its biases: PyTorch's order. The passes
work on *augmented* matrices instead, with the bias as a last column that meets a row of ones.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.namespace import (
    Array,
    as_floats,
    cast,
    namespace,
    require_finite,
    require_shape,
    take,
    to_host,
    zeros,
)
from hessnet.network.activations import ACTIVATIONS, Activation


class Link(NamedTuple):
    """The layer at the other end, and the columns of the later layer's matrix between the two."""

    layer: int
    columns: slice


@dataclass(frozen=True, slots=True)
class Layer:
    number: int
    units: int
    width: int
    """Columns of the augmented matrix: the units of all sources, and the bias."""
    span: slice
    """Its weights in the vector of the unmasked network."""
    sources: tuple[Link, ...]
    consumers: tuple[Link, ...]
    activation: Activation

    @property
    def size(self) -> int:
        return self.units * self.width


class Layout:
    """`layers[0]` stands for the inputs and has no weights."""

    def __init__(
        self,
        sizes: Sequence[int],
        activations: Sequence[Activation],
        skips: Iterable[tuple[int, int]],
        mask: Any,
        fixed: Any,
    ) -> None:
        self.layers = _layers(sizes, activations, skips)
        self.weighted = self.layers[1:]
        self.full_size: int = self.layers[-1].span.stop
        self.mask = _checked_mask(mask, self.full_size)
        self.kept = np.arange(self.full_size) if self.mask is None else np.flatnonzero(self.mask)
        self.fixed = _checked_fixed(fixed, self.full_size, self.kept)
        self.size = len(self.kept)
        self.units = sum(sizes)

        packed = np.concatenate([_augmented_places(layer) for layer in self.weighted])
        self._augmented_place = packed[self.kept]
        self._packed_place = np.argsort(packed)

        # For each weight, the unit that it feeds and the input that it multiplies, numbered
        # through all layers.
        widths = np.repeat([layer.width for layer in self.weighted], sizes[1:])
        starts = accumulate((layer.width for layer in self.weighted), initial=0)
        inputs = [
            np.tile(start + np.arange(layer.width), layer.units)
            for start, layer in zip(starts, self.weighted, strict=False)
        ]
        self.unit_of = np.repeat(np.arange(len(widths)), widths)[self._augmented_place]
        self.input_of = np.concatenate(inputs)[self._augmented_place]

    def unmasked(self, w: Array) -> Array:
        """`w`, which may have further axes in front, with zeros for the absent weights."""
        if self.mask is None:
            return w
        full = zeros((*w.shape[:-1], self.full_size), w)
        full[..., self.kept] = w
        return full

    def completed(self, w: Array) -> Array:
        """`unmasked`, with the fixed connections. It is for weights: a direction moves none."""
        full = self.unmasked(w)
        return full if self.fixed is None else full + cast(self.fixed, full)

    def split(self, unmasked: Array) -> list[Array]:
        """The augmented matrices, by layer number."""
        flat, front = take(unmasked, self._packed_place, -1), unmasked.shape[:-1]
        return [None] + [
            flat[..., layer.span].reshape(*front, layer.units, layer.width)
            for layer in self.weighted
        ]

    def matrices(self, w: Array) -> list[Array]:
        """Of anything with a number for each weight. `Forward` takes `weight_matrices`."""
        return self.split(self.unmasked(w))

    def weight_matrices(self, w: Array) -> list[Array]:
        return self.split(self.completed(w))

    def vector(self, matrices: Any) -> Array:
        """The inverse of `matrices`, for anything indexed by layer number."""
        front = matrices[1].shape[:-2]
        flat = [matrices[layer.number].reshape(*front, layer.size) for layer in self.weighted]
        return take(namespace(flat[0]).concat(flat, axis=-1), self._augmented_place, -1)

    def weights_of(self, numbers: Sequence[int]) -> slice:
        """Where the weights of a run of layers lie in `w`."""
        ends = self.layers[numbers[0]].span.start, self.layers[numbers[-1]].span.stop
        return slice(*np.searchsorted(self.kept, ends).tolist())


def _layers(
    sizes: Sequence[int], activations: Sequence[Activation], skips: Iterable[tuple[int, int]]
) -> tuple[Layer, ...]:
    edges = sorted({*skips, *((n, n + 1) for n in range(len(sizes) - 1))})
    columns = {}
    widths = [0] + [1] * (len(sizes) - 1)
    for source, to in edges:
        columns[source, to] = slice(widths[to] - 1, widths[to] - 1 + sizes[source])
        widths[to] += sizes[source]
    ends = [0, *accumulate(units * width for units, width in zip(sizes, widths, strict=True))]
    plain = ACTIVATIONS["identity"]
    return tuple(
        Layer(
            number=n,
            units=sizes[n],
            width=widths[n],
            span=slice(ends[n], ends[n + 1]),
            sources=tuple(Link(source, columns[source, to]) for source, to in edges if to == n),
            consumers=tuple(Link(to, columns[source, to]) for source, to in edges if source == n),
            activation=activation,
        )
        for n, activation in enumerate([plain, *activations, plain])
    )


def _augmented_places(layer: Layer) -> np.ndarray:
    places = np.arange(layer.span.start, layer.span.stop).reshape(layer.units, layer.width)
    return np.concatenate([places[:, :-1].ravel(), places[:, -1]])


def _checked_mask(mask: Any, size: int) -> np.ndarray | None:
    if mask is None:
        return None
    given = np.asarray(mask)
    require_shape(given, (size,), "mask")
    if not np.isin(given, (0, 1)).all():
        raise ValueError("mask must hold only True and False")
    if not given.any():
        raise ValueError("mask leaves no weight")
    checked = given.astype(bool)
    checked.flags.writeable = False
    return checked


def _checked_fixed(fixed: Any, size: int, kept: np.ndarray) -> np.ndarray | None:
    if fixed is None:
        return None
    checked = to_host(as_floats(fixed, "fixed")).astype(float) + 0.0  # −0 would compare unequal
    require_shape(checked, (size,), "fixed")
    require_finite(checked, "fixed")
    if checked[kept].any():
        raise ValueError("fixed must be 0 for each weight in w; a mask takes a weight out of w")
    checked.flags.writeable = False
    return checked if checked.any() else None
