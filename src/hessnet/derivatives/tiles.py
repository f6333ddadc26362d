"""How the dense calculation is cut up, and what each way of doing a piece costs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hessnet.arrays.rows import PRODUCTS_PER_VALUE
from hessnet.network.layout import Layer, Layout

_TILE_VALUES = 640  # per row, so that a tile of a block stays in the cache


def unit_tiles(layout: Layout, layer: Layer) -> list[slice]:
    """Runs of a layer's units, few enough for their tangents to be held together."""
    widest = max(later.units for later in layout.layers[layer.number :])
    count = -(-layer.units // max(1, _TILE_VALUES // widest))
    return [slice(layer.units * i // count, layer.units * (i + 1) // count) for i in range(count)]


class Triangle(NamedTuple):
    """The entries of a rectangle that lie on or above its diagonal, which starts at a corner."""

    rows: np.ndarray
    columns: np.ndarray
    flat: np.ndarray
    """Their places in the flattened rectangle."""
    unfold: np.ndarray
    """For each place in the flattened rectangle, its entry or that of its mirror image."""
    diagonal: np.ndarray
    """The entries on the diagonal."""


@lru_cache(maxsize=256)
def triangle(height: int, width: int) -> Triangle:
    rows, columns = np.triu_indices(height, m=width)
    entries = np.zeros((width, width) if width == height else (height, width), np.intp)
    entries[rows, columns] = np.arange(len(rows))
    entries[:, :height] = np.maximum(entries[:, :height], entries[:, :height].T)
    diagonal = np.flatnonzero(rows == columns)
    return Triangle(rows, columns, rows * width + columns, entries.ravel(), diagonal)


class Contraction(NamedTuple):
    """A way to sum C[j,l] zᵢ zₘ over the rows, and its cost per row in multiply-adds."""

    cost: int
    inputs_first: bool
    """Whether the zᵢ zₘ are formed first, or C times the narrower of the two."""


def contraction(low: Layer, high: Layer, unit_pairs: int) -> Contraction:
    both = low.width * high.width
    input_pairs = low.width * (low.width + 1) // 2 if low is high else both
    inputs_first = unit_pairs * input_pairs + PRODUCTS_PER_VALUE * (input_pairs + unit_pairs)
    scaled_first = unit_pairs * (both + PRODUCTS_PER_VALUE * (min(low.width, high.width) + 1))
    return min(Contraction(inputs_first, True), Contraction(scaled_first, False))
