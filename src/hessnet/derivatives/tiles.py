"""How the units of a layer are cut up, and how the pairs among them are numbered."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hessnet.network.layout import Layer, Layout

_TILE_VALUES = 1024  # per row, so that a tile of a block stays in the cache


def unit_tiles(layout: Layout, layer: Layer) -> list[slice]:
    """Runs of a layer's units, few enough for their tangents to be held together."""
    widest = max(later.units for later in layout.layers[layer.number :])
    count = -(-layer.units // max(1, _TILE_VALUES // widest))
    return [slice(layer.units * i // count, layer.units * (i + 1) // count) for i in range(count)]


class Triangle(NamedTuple):
    """The entries of a rectangle on or above the diagonal from its top left corner, row by row."""

    rows: np.ndarray
    columns: np.ndarray
    flat: np.ndarray
    """Their places in the flattened rectangle."""
    diagonal: np.ndarray
    """The numbers of those on the diagonal."""


@lru_cache(maxsize=256)
def triangle(height: int, width: int) -> Triangle:
    rows, columns = np.triu_indices(height, m=width)
    return Triangle(rows, columns, rows * width + columns, np.flatnonzero(rows == columns))


def symmetric_numbers(size: int) -> np.ndarray:
    """For each entry of a symmetric matrix, its or its mirror image's number in the triangle."""
    entries, numbers = triangle(size, size), np.empty((size, size), np.intp)
    numbers[entries.rows, entries.columns] = np.arange(len(entries.rows))
    numbers[entries.columns, entries.rows] = np.arange(len(entries.rows))
    return numbers
