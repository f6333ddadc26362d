"""The settings that a user allows: bounds, categories, whole numbers and linear constraints."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from hessnet.analysis.naming import by_name, coded_value, place_of
from hessnet.model.model import Model

_PROJECTIONS = 40
_SLACK = 1e-9  # of the sizes in a constraint, for rounding
_FLOAT32 = 1e-7  # by which a table's numbers may have been rounded
_SOLVED_ROWS = 8


@dataclass(frozen=True)
class Space:
    """Arrays have an entry for each input, and rows are coded."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray
    labels: dict[int, np.ndarray]
    """For each column of categories, those that are allowed."""
    stated: np.ndarray
    """(2, D): which lower and upper ends the user gave. The others are those of the data."""
    sums: np.ndarray
    """(constraints, D): their coefficients."""
    ends: np.ndarray
    """(2, constraints): the least and the greatest that each sum may be."""

    @classmethod
    def of(
        cls, model: Model, bounds: Any = None, fixed: Any = None, constraints: Any = None
    ) -> Space:
        schema, encoder = model.schema, model.encoder
        box = np.array([encoder.lowest, encoder.highest])
        stated, whole = np.zeros(box.shape, bool), model.background.whole.copy()
        labels = {d: np.arange(len(own)) for d, own in enumerate(schema.categories) if own}
        both = {"bounds": by_name(bounds, "bounds"), "fixed": by_name(fixed, "fixed")}
        for option, name, given in ((o, *item) for o, own in both.items() for item in own.items()):
            d = place_of(name, schema.keys, option, "inputs")
            if given is None and option == "fixed":
                raise ValueError(f"fixed gives no value for {name!r}")
            given = [given] * 2 if option == "fixed" else given
            if d in labels:
                given = [given] if np.ndim(given) == 0 and not isinstance(given, set) else given
                asked = [int(coded_value(schema, d, own, option)) for own in given]
                labels[d], stated[:, d] = np.intersect1d(labels[d], asked), True
                if not len(labels[d]):
                    raise ValueError(f"{option} leaves no category of {name!r}")
                continue
            if np.shape(np.array(given, object)) != (2,):
                raise ValueError(f"bounds for {name!r} must be (low, high), not {given!r}")
            before = np.where(stated[:, d], box[:, d], [-np.inf, np.inf])
            for side, value in enumerate(given):
                if value is not None and not (isinstance(value, Real) and np.isinf(float(value))):
                    box[side, d], stated[side, d] = coded_value(schema, d, value, option), True
            if box[0, d] < before[0] or box[1, d] > before[1]:
                raise ValueError(f"{name!r} is fixed at {box[0, d]:g}, which its bounds rule out")
            if box[0, d] > box[1, d]:
                if stated[:, d].all():
                    raise ValueError(f"{name!r} would run from {box[0, d]:g} to {box[1, d]:g}")
                box[:, d] = box[stated[:, d].argmax(), d]  # the one end lies beyond the data
            whole[d] &= not (box[:, d] % 1).any()
        for d, codes in labels.items():
            box[:, d] = codes[[0, -1]]
        sums, ends = _linear(model, constraints)
        return cls(box[0], box[1], whole, labels, stated, sums, ends)

    @property
    def span(self) -> np.ndarray:
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    @property
    def numeric(self) -> np.ndarray:
        """True for each input that is a number, and free to move."""
        return (self.high > self.low) & ~np.isin(np.arange(len(self.low)), list(self.labels))

    def at(self, points: np.ndarray) -> np.ndarray:
        """Rows for points of the unit cube, without regard to the constraints."""
        rows = self.low + points * (self.high - self.low + self.whole)
        rows = np.minimum(np.where(self.whole, np.floor(rows), rows), self.high)
        for d, codes in self.labels.items():
            rows[:, d] = codes[(points[:, d] * len(codes)).astype(int).clip(0, len(codes) - 1)]
        return rows

    def legal(self, rows: np.ndarray) -> np.ndarray:
        """Near each row one that is allowed, where one is found. None has an entry twice."""
        rows = np.where(np.isnan(rows), self.low, rows).clip(self.low, self.high)
        for d, codes in self.labels.items():
            rows[:, d] = np.where(np.isin(rows[:, d], codes), rows[:, d], codes[0])
        free = self.numeric
        rows = self._projected(rows, free)
        for d in np.flatnonzero(self.whole & free & self.sums.any(0)).tolist():
            rows[:, d], free[d] = np.rint(rows[:, d]), False
            rows = self._projected(rows, free)
        rows = np.where(self.whole, np.rint(rows), rows)
        if not (met := self._meets(rows)).any():
            found = [own for row in rows[:_SOLVED_ROWS] if (own := self._nearest(row)) is not None]
            rows, met = np.reshape(found, (-1, len(self.low))), np.ones(len(found), bool)
        return np.unique(rows[met] + 0.0, axis=0)

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """True for each row that meets all that the user has stated."""
        slack = _FLOAT32 * np.abs(rows) * ~self.whole
        within = ((rows + slack >= self.low) | ~self.stated[0]) & (
            (rows - slack <= self.high) | ~self.stated[1]
        )
        for d, codes in self.labels.items():
            within[:, d] &= np.isin(rows[:, d], codes) | ~self.stated[0, d]
        return within.all(1) & self._meets(rows)

    def offsets(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(rows, others, D), in spans; 1 between different categories, or to a gap."""
        offsets = np.nan_to_num(np.abs(rows[:, None] - others) / self.span, nan=1)
        offsets *= ~(np.isnan(rows)[:, None] & np.isnan(others))
        offsets[:, :, list(self.labels)] = offsets[:, :, list(self.labels)] > 0
        return offsets

    def keeping(self, sums: np.ndarray) -> Space:
        """With those `Background.sums` that the user has neither given anew nor ruled out."""
        space = self
        for *signs, total in sums:
            wider = replace(
                space, sums=np.r_[space.sums, [signs]], ends=np.c_[space.ends, [total] * 2]
            )
            given = np.all((self.sums != 0) == np.not_equal(signs, 0), axis=1).any()
            space = space if given or wider._solved(0 * self.low) is None else wider
        return space

    def require_room(self, names: Any) -> None:
        """Refuse constraints that no setting meets, by the first that the earlier ones rule out."""
        for n, (own, (low, high)) in enumerate(zip(self.sums, self.ends.T, strict=True)):
            earlier = replace(self, sums=self.sums[:n], ends=self.ends[:, :n])
            with_it = replace(self, sums=self.sums[: n + 1], ends=self.ends[:, : n + 1])
            if with_it._solved(0 * own) is not None:
                continue
            least, most = (own @ earlier._solved(side * own) for side in (1, -1))
            others = [
                _as_text(*each, names) for each in zip(earlier.sums, earlier.ends.T, strict=True)
            ]
            raise ValueError(
                f"no setting has {_as_text(own, (low, high), names)}: "
                f"{' and '.join(['within the bounds', *(f'with {text}' for text in others)])}, "
                f"that sum runs from {least:g} to {most:g}"
                + ", with whole numbers where the data had them"
                * bool(least <= high and low <= most)
            )

    def _misses(self, rows: np.ndarray) -> np.ndarray:
        used = self.sums.any(0)  # a gap elsewhere is no matter
        totals = rows[:, used] @ self.sums[:, used].T
        return totals.clip(*self.ends) - totals

    def _meets(self, rows: np.ndarray) -> np.ndarray:
        sizes = np.abs(self.sums) @ np.maximum(np.abs(self.low), np.abs(self.high))
        return (np.abs(self._misses(rows)) <= _SLACK * sizes).all(1)

    def _projected(self, rows: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Onto each constraint in turn, by the `free` inputs that no bound stops."""
        for _ in range(_PROJECTIONS):
            if not len(wrong := np.flatnonzero(~self._meets(rows))):
                break
            own = rows[wrong]
            for n, weights in enumerate(self.sums):
                miss = self._misses(own)[:, [n]]
                movable = np.where(miss * weights > 0, own < self.high, own > self.low) & free
                way = movable * weights * self.span**2
                own = (own + miss * way / (way @ weights + 1e-300)[:, None]).clip(
                    self.low, self.high
                )
            if np.array_equal(own, rows[wrong]):
                break
            rows[wrong] = own
        return rows

    def _solved(self, costs: np.ndarray) -> Any:
        limits = [LinearConstraint(self.sums, *self.ends)] if len(self.sums) else []
        box = Bounds(self.low, self.high)
        return milp(costs, integrality=self.whole, bounds=box, constraints=limits).x

    def _nearest(self, row: np.ndarray) -> np.ndarray | None:
        """By a mixed-integer program in how far each input goes up, and how far down."""
        moves = LinearConstraint(np.c_[self.sums, -self.sums], *(self.ends - self.sums @ row))
        box, whole = Bounds(0, np.r_[self.high - row, row - self.low]), np.tile(self.whole, 2)
        found = milp(np.tile(1 / self.span, 2), integrality=whole, bounds=box, constraints=moves).x
        if found is None:
            return None
        row = (row + np.subtract(*found.reshape(2, -1))).clip(self.low, self.high)
        return np.where(self.whole, np.rint(row), row)


def even_points(count: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """At least so many points that fill the unit cube evenly."""
    from scipy.stats import qmc  # slow to load

    return qmc.Sobol(columns, rng=rng).random_base2(int(np.ceil(np.log2(count))))


def interval(given: Any, what: str) -> tuple[float, float]:
    """(low, high), where None leaves an end open."""
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low, high = (
            side * np.inf if e is None else float(e) for side, e in zip((-1, 1), ends, strict=True)
        )
        if low <= high:
            return low, high
    raise ValueError(f"{what} must be (low, high), with None for an open end, not {given!r}")


def in_words(subject: str, low: float, high: float) -> str:
    if low == high or np.isinf([low, high]).any():
        sign, end = ("=", low) if low == high else ("≤", high) if np.isinf(low) else ("≥", low)
        return f"{subject} {sign} {end:g}"
    return f"{low:g} ≤ {subject} ≤ {high:g}"


def _as_text(weights: np.ndarray, ends: Any, names: Any) -> str:
    terms = [
        f"{'−' if weight < 0 else '+'} {f'{abs(weight):g} ' * bool(abs(weight) != 1)}{name}"
        for weight, name in zip(weights, names, strict=True)
        if weight
    ]
    return in_words(" ".join(terms).removeprefix("+ "), *ends)


def _linear(model: Model, constraints: Any) -> tuple[np.ndarray, np.ndarray]:
    keys, constraints = model.schema.keys, list(constraints or ())
    sums, ends = np.zeros((len(constraints), len(keys))), np.zeros((2, len(constraints)))
    for n, given in enumerate(constraints):
        if not (isinstance(given, tuple | list) and len(given) == 3):
            example = "[({'a': 1, 'b': 1}, None, 400)]"
            raise ValueError(f"constraints must be a list such as {example}; it holds {given!r}")
        ends[:, n] = interval(given[1:], "a constraint's ends")
        for name, weight in by_name(given[0], "a constraint's sum").items():
            d = place_of(name, keys, "a constraint", "inputs")
            if model.encoder.labelled[d] or not (
                isinstance(weight, Real) and np.isfinite(float(weight))
            ):
                raise ValueError(f"a constraint cannot add up {weight!r} times {name!r}")
            sums[n, d] += float(weight)
    return sums, ends
