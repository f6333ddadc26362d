"""Which rows of a long table stand in for it, and which are held out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hessnet import tuning
from hessnet.arrays.parts import Parts, drawn, lots, rows_of, total
from hessnet.data.encoding import CATEGORY, Encoder
from hessnet.fit.folds import has_copies, require_divisible
from hessnet.targets.base import Target
from hessnet.targets.problem import CodedRows, row_hashes

_CLASSES = -1  # stands for the target among the columns


def sample_rows(width: int) -> int:
    """On how many rows the networks are first tried."""
    return int(np.clip(tuning.SAMPLE_CELLS // width, *tuning.SAMPLE_ROWS))


def is_long(rows: int, width: int) -> bool:
    return rows > 2 * sample_rows(width)


@dataclass(frozen=True)
class Oversampling:
    """How much likelier than others the rows of a rare class or category are to be drawn."""

    factors: dict[int, np.ndarray]
    """For each value of a column, by the column's number."""

    @classmethod
    def of(cls, parts: Parts, encoder: Encoder, target: Target) -> Oversampling:
        marks = encoder.kind == CATEGORY
        sizes = {d: len(encoder.categories[d] or ()) for d in set(encoder.column[marks].tolist())}
        sizes |= {_CLASSES: len(target.classes)} if len(target.classes) else {}
        factors = {}
        for d, counts in (total(parts.each(partial(_counts, sizes))) if sizes else {}).items():
            wanted = np.full(len(counts), tuning.RARE_CLASS_SHARE / len(counts) * (d == _CLASSES))
            if d != _CLASSES:  # only those that have a feature; of two categories, one serves both
                own = encoder.parameters[marks & (encoder.column == d), 0].astype(int)
                share = tuning.RARE_CATEGORY_SHARE / marks.sum() / 2
                wanted[own if len(counts) > 2 else slice(None)] = share
            factor = np.maximum(wanted * counts.sum() / np.maximum(counts, 1), 1)
            if factor[counts > 0].max(initial=1) > 1:
                factors[d] = np.r_[factor, 1].astype(np.float32)
        return cls(factors)

    def __call__(self, rows: CodedRows) -> np.ndarray | None:
        each = [factor[_codes(rows, d)] for d, factor in self.factors.items()]
        return np.max(each, axis=0) if each else None

    def drawn(self, fraction: float, seed: int, rows: CodedRows) -> CodedRows:
        return drawn(rows._replace(rarity=self(rows)), fraction, seed)


@dataclass(frozen=True)
class Split:
    """Rows are held out whose lot lies in a range. A group, or a row's copies, share one lot."""

    by_content: bool
    seed: int
    low: float = 0.0
    high: float = 1.0
    share: float = 1.0

    @classmethod
    def for_sample(cls, sample: CodedRows, strata: np.ndarray, least: float, seed: int) -> Split:
        """Of a few draws, the first that leaves half of each stratum to train on, or the best."""
        by_content = sample.groups is None and has_copies(sample.coded, sample.values)
        counts = np.maximum(np.bincount(strata), 1)

        def most_held(split: Split) -> float:
            return max(0.5, (np.bincount(strata, split(sample)) / counts).max())

        tries = range(tuning.SPLIT_TRIES if strata.any() else 1)
        draws = [cls(by_content, seed + (n << 32)).holding(least, sample) for n in tries]
        return min(draws, key=most_held)

    def holding(self, least: float, sample: CodedRows) -> Split:
        """With a range that holds out at least this share of the sample."""
        values, sizes = np.unique(self._lots(sample), return_counts=True)
        require_divisible(sizes)
        grouped, shares = len(sizes) < 0.9 * sizes.sum(), np.cumsum(sizes) / sizes.sum()
        wanted = tuning.HELD_GROUPS_SHARE if grouped else max(least, tuning.HELD_SHARE)
        last = int(np.searchsorted(shares, wanted))
        if shares[last] <= tuning.MOST_GROUP_SHARE:
            return Split(self.by_content, self.seed, 0.0, values[last], shares[last])
        alone = values[last], values[last], sizes[last] / sizes.sum()
        return Split(self.by_content, self.seed, *alone)

    def __call__(self, rows: CodedRows) -> np.ndarray:
        own = self._lots(rows)
        return (self.low <= own) & (own <= self.high)

    def held(self, rows: CodedRows) -> CodedRows:
        return rows_of(rows, self(rows))

    def _lots(self, rows: CodedRows) -> np.ndarray:
        units = rows.numbers if rows.groups is None else rows.groups
        return lots(row_hashes(rows.coded, rows.values) if self.by_content else units, self.seed)


def _codes(rows: CodedRows, d: int) -> np.ndarray:
    return rows.values if d == _CLASSES else np.nan_to_num(rows.coded[:, d], nan=-1).astype(int)


def _counts(sizes: dict[int, int], rows: CodedRows) -> dict[int, np.ndarray]:
    return {d: np.bincount(_codes(rows, d) + 1, minlength=n + 1)[1:] for d, n in sizes.items()}
