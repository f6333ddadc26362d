"""The choice of a target's family, by how well a quick model predicts left-out rows on each scale.

A density on one scale and a pile on another compare fairly only as the chance of the value as it
was recorded: of all that rounds to it.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import scipy

from hessnet import tuning
from hessnet.bayes.process import fit_process
from hessnet.data.screening import screened
from hessnet.targets.errors import QUADRATURE, Shape
from hessnet.targets.families import Family
from hessnet.targets.problem import imputed

_SHAPE = Shape(tuning.FIRST_DEGREES)
_PLAIN = 0.2  # with all values five knees above its floor, a scale is as good as straight
_RIDGES = np.geomspace(1e-6, 1e3, 10)


def chosen_family(
    asked: Family | None, X: np.ndarray, y: np.ndarray, censored: np.ndarray, seen: np.ndarray
) -> Family:
    """From the features X and the values y. It must also allow the exact values `seen`."""
    likely = (each for each in _likely_ends(seen) if not each.impossible(y, censored).any())
    ends = [asked] if asked else [Family(), *likely]
    candidates = [family for each in ends for family in _scales(each, y, np.r_[seen, y])]
    if len(candidates) == 1 or not np.ptp(y):
        return candidates[0]
    rows = np.random.default_rng(0).permutation(len(y))[: tuning.CHOICE_ROWS]
    referee = _Referee(X[rows], y[rows], censored[rows], np.diff(np.unique(y)).min())
    scores, squares = map(np.array, zip(*map(referee.of, candidates), strict=True))
    scores -= tuning.FAMILY_ODDS * np.isfinite([family.ends for family in candidates]).sum(1)
    plain = [
        each.name == "real" or each.knee < _PLAIN * (y.min() - each.floor) for each in candidates
    ]
    scores -= tuning.CURVE_GAIN * len(rows) * (curved := ~np.array(plain))
    # A scale that suits the errors must not cost the expected value its accuracy.
    excess = squares - squares[0]
    allowed = tuning.FAMILY_ERROR * excess.std(1) / len(rows) ** 0.5
    scores[curved & ~(excess.mean(1) <= allowed)] = -np.inf
    return candidates[np.argmax(scores)]


def _likely_ends(seen: np.ndarray) -> Iterator[Family]:
    """Zero, the end of a share or a percentage, and a least or greatest value that rows pile on."""
    values, counts = np.unique(seen, return_counts=True)
    if len(values) < 2:
        return
    ties = tuning.PILE_RATIO * int(counts[1:-1].max(initial=0))
    pile = max(tuning.PILE_SHARE * len(seen), ties, tuning.LEAST_PILE)
    lows = {0.0 if values[0] >= 0 else None, values[0] if counts[0] >= pile else None}
    whole = not (values % 1).any() and values[-1] < 2**53 and 2 * len(values) <= len(seen)
    natural = next((e for e in (1.0, 100.0) if tuning.NEAR_END * e <= values[-1] <= e), None)
    natural = natural if values[0] >= 0 else None
    highs = {None, values[-1] if counts[-1] >= pile else natural}
    for low, high in product(
        sorted(end for end in lows if end is not None) or [None], sorted(highs, key=bool)
    ):
        if low == 0 and high is None:
            yield Family("count" if whole else "positive", 0.0)
        elif (low, high) != (None, None):
            yield Family("bounded", low and float(low), high and float(high))


def _scales(ends: Family, y: np.ndarray, seen: np.ndarray) -> Iterator[Family]:
    """From a nearly plain scale that is only cut off at the ends, to a logarithmic one."""
    if ends.name == "real":
        yield ends
        return
    (low, high), size = ends.ends, float(np.ptp(y)) or float(abs(y[0])) or 1.0
    low = low if np.isfinite(low) else min(float(seen.min()), high) - tuning.OPEN_END * size
    span = (high - low if np.isfinite(high) else float(y.max()) - low) or size

    def margins(end: float) -> list[float]:
        """How far the curve may go on beyond an end. Only then can values lie on that end."""
        if not np.isfinite(end) or end not in ends.ends:
            return [0.0]
        usual = float(np.median(np.abs(y - end)[y != end])) if (y != end).any() else span
        return [0.0] * (end not in seen) + [usual * share for share in tuning.MARGINS]

    def scale(knee: float, below: float, above: float) -> Family:
        ceiling = high + above if np.isfinite(high) else None
        return replace(ends, floor=low - below, ceiling=ceiling, knee=knee)

    yield scale(0.01 * span, 0.2 * span, 0.2 * span)
    if low not in seen and high not in seen:
        yield from (scale(share * span, 0, 0) for share in tuning.KNEES)
    yield from (
        scale(tuning.LOG_KNEE * span, *pair) for pair in product(margins(low), margins(high))
    )


class _Referee:
    """A Gaussian process, whose leave-one-out predictions cost little for each further scale."""

    def __init__(self, X: np.ndarray, y: np.ndarray, censored: np.ndarray, step: float) -> None:
        self.y, self.censored, self.half = y, censored, max(step, 1e-9 * np.ptp(y)) / 2
        # The lengths come from the ranks, which are the same on every scale.
        ranks = (np.sort(y).searchsorted(y) + np.sort(y).searchsorted(y, "right")) / (2 * len(y))
        scores, ones = scipy.special.ndtri(ranks)[:, None], np.ones((len(y), 1))
        if X.shape[1] > tuning.PROCESS_INPUTS:
            X = X[:, screened(X, scores, ones, tuning.NOISE_INPUTS)]
        few = slice(tuning.PROCESS_VALUES)
        units = np.sin(fit_process(X[few], scores[few], ones[few], 0, starts=1).sines.a(X))
        values, self.axes = np.linalg.eigh(units @ units.T / tuning.FREQUENCIES + 1)
        self.inverses = 1 / (values.clip(0) + _RIDGES[:, None])
        self.diagonals = self.inverses @ (self.axes**2).T

    def of(self, family: Family) -> tuple[float, np.ndarray]:
        """The log chance of the rows, and the squared errors of their expected values."""
        z = family.latent(self.y)
        centre, spread = z.mean(), np.hypot.reduce(z - z.mean()) / len(z) ** 0.5 or 1.0
        cells = family.cells(self.y, self.censored, self.half)
        lower, upper = ((end - centre) / spread for end in cells)
        sides = 1 * np.isinf(upper) - np.isinf(lower)
        limits = np.where(sides > 0, lower, np.where(sides < 0, upper, (z - centre) / spread))
        targets, noise = limits, 1.0
        for _ in range(tuning.CHOICE_ROUNDS if sides.any() else 1):
            misses = (self.inverses * (targets @ self.axes)) @ self.axes.T / self.diagonals
            mean = targets - misses[np.abs(misses).mean(1).argmin()]
            working, weights = imputed(limits, sides, mean, noise)
            noise = np.sqrt(weights @ (working - mean) ** 2 / weights.sum()) + 1e-9
            targets = mean + weights * (working - mean)
        level = np.tanh((mean - mean.mean()) / (2 * mean.std() + 1e-9))

        def scales(logs: np.ndarray) -> np.ndarray:
            return noise * np.exp(logs[0] + logs[1] * level)

        def surprise(logs: np.ndarray) -> float:
            ends = ((end - mean) / scales(logs) for end in (lower, upper))
            return float(logs[1] ** 2 / 8 - _SHAPE.log_chance(*ends).sum())

        found = scipy.optimize.minimize(
            surprise, np.zeros(2), bounds=[(-9, 9)] * 2, options={"ftol": 1e-4}
        )
        nodes = mean[:, None] + scales(found.x)[:, None] * _SHAPE.nodes
        misses = (family.value(centre + spread * nodes) @ QUADRATURE - self.y) / np.ptp(self.y)
        # That no value is negative speaks for a bound at 0, by as many as would have passed it.
        unmet = [0.0] * (family.low == 0 and 0 not in self.y)
        gaps = np.abs((family.latent(np.array(unmet))[:, None] - centre) / spread - mean)
        return (
            _SHAPE.above(gaps / scales(found.x)) * (self.censored >= 0)
        ).sum() - found.fun, np.square(misses * (self.censored * misses <= 0))
