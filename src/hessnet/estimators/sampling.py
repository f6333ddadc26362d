"""Which rows of a large table stand in for it, and which are held out."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from hessnet.arrays.parts import Parts, draw, lots, rows_of, total
from hessnet.estimators.encoding import CATEGORY, Encoder
from hessnet.estimators.intake import Piece
from hessnet.estimators.problem import has_copies, require_divisible

SAMPLE_ROWS = 4000, 30_000
_SAMPLE_CELLS = 6_000_000
_LEAST_HELD, _GROUPS_HELD = 0.05, 0.2  # shares of the rows
_TRIES = 8
_FOR_CLASSES, _FOR_CATEGORIES = 0.25, 0.1  # of a sample, at most, are added for rare ones


def sample_rows(width: int) -> int:
    """On how many rows the networks are first tried."""
    return int(np.clip(_SAMPLE_CELLS // width, *SAMPLE_ROWS))


def is_large(rows: int, width: int) -> bool:
    return rows > 2 * sample_rows(width)


@dataclass(frozen=True)
class Rarity:
    """How much likelier than others the rows of a rare class or category are to be drawn."""

    factors: dict[int, np.ndarray]
    """For each value of a column, by the column's number; −1 stands for the classes."""

    @classmethod
    def of(cls, parts: Parts, encoder: Encoder, classes: int) -> "Rarity":
        marks = encoder.kind == CATEGORY
        sizes = {d: len(encoder.categories[d] or ()) for d in set(encoder.column[marks].tolist())}
        sizes |= {-1: classes} if classes else {}
        factors = {}
        for d, counts in (total(parts.each(partial(_counts, sizes))) if sizes else {}).items():
            wanted = np.full(len(counts), _FOR_CLASSES / len(counts) if d < 0 else 0.0)
            if d >= 0:  # only those that have a feature; of two categories, one serves both
                own = encoder.parameters[marks & (encoder.column == d), 0].astype(int)
                wanted[own if len(counts) > 2 else slice(None)] = _FOR_CATEGORIES / marks.sum() / 2
            factor = np.maximum(wanted * counts.sum() / np.maximum(counts, 1), 1)
            if factor[counts > 0].max(initial=1) > 1:
                factors[d] = np.r_[factor, 1].astype(np.float32)
        return cls(factors)

    def __call__(self, piece: Piece) -> np.ndarray | None:
        each = [factor[_codes(piece, d)] for d, factor in self.factors.items()]
        return np.max(each, axis=0) if each else None

    def drawn(self, fraction: float, seed: int, piece: Piece) -> Piece:
        rows, shares = draw(piece.numbers, self(piece), fraction, seed)
        return rows_of(piece, rows)._replace(weights=piece.weights[rows] * shares)


@dataclass(frozen=True)
class Holding:
    """Rows are held out whose lot lies in a range. A group, or a row's copies, share one lot."""

    by_content: bool
    seed: int
    low: float = 0.0
    high: float = 1.0
    share: float = 1.0

    @classmethod
    def for_sample(cls, sample: Piece, least_share: float, seed: int) -> "Holding":
        """Of a few draws, the first that leaves half of each class to train on, or the best."""
        by_content = sample.groups is None and has_copies(sample.coded, sample.targets)
        classes = sample.targets if sample.targets.ndim == 1 else np.zeros(len(sample.targets), int)
        counts = np.maximum(np.bincount(classes), 1)

        def most_held(holding: Holding) -> float:
            return max(0.5, (np.bincount(classes, holding(sample)) / counts).max())

        tries = _TRIES if classes.any() else 1
        draws = [
            cls._drawn(sample, by_content, least_share, seed + (n << 32)) for n in range(tries)
        ]
        return min(draws, key=most_held)

    @classmethod
    def _drawn(cls, sample: Piece, by_content: bool, least_share: float, seed: int) -> "Holding":
        values, sizes = np.unique(cls(by_content, seed).lots(sample), return_counts=True)
        require_divisible(sizes)
        wanted = _GROUPS_HELD if len(sizes) < 0.9 * sizes.sum() else max(least_share, _LEAST_HELD)
        shares = np.cumsum(sizes) / sizes.sum()
        last = int(np.searchsorted(shares, wanted))
        if shares[last] <= 2 / 3:
            return cls(by_content, seed, 0.0, values[last], shares[last])
        return cls(by_content, seed, values[last], values[last], sizes[last] / sizes.sum())

    def lots(self, piece: Piece) -> np.ndarray:
        units = piece.numbers if piece.groups is None else piece.groups
        if self.by_content:
            rows = pd.DataFrame(np.c_[piece.coded, piece.targets], copy=False)
            units = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        return lots(units, self.seed)

    def __call__(self, piece: Piece) -> np.ndarray:
        own = self.lots(piece)
        return (self.low <= own) & (own <= self.high)


def _codes(piece: Piece, d: int) -> np.ndarray:
    return piece.targets if d < 0 else np.nan_to_num(piece.coded[:, d], nan=-1).astype(int)


def _counts(sizes: dict[int, int], piece: Piece) -> dict[int, np.ndarray]:
    return {d: np.bincount(_codes(piece, d) + 1, minlength=n + 1)[1:] for d, n in sizes.items()}
