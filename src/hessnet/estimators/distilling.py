"""One small network that says what a committee says.

A single network trained on the rows is less accurate than the committee. So the committee labels
many made-up rows near the real ones, and a student is fitted to those and pruned for as long as it
stays close to the committee on other such rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hessnet.bayes.pruning import prune
from hessnet.bayes.saliency import parts_of
from hessnet.derivatives.network import Network
from hessnet.estimators.effort import Progress
from hessnet.estimators.encoding import Encoder
from hessnet.estimators.problem import Problem, picking
from hessnet.optimize.minimize import minimize

MADE_UP_ROWS = 8000

_TEST_ROWS = 3000
_EXACT_SHARE = 0.25  # are real rows, where a committee is at its most particular
_NEIGHBOURS = 12
_REAL_ROWS = 4000  # that the made-up ones start from
_DISTANCE_AXES = 24
_MOST_INPUTS = 64
_MOST_WEIGHTS = 1500
_SHAPES = (), (2,), (4,), (8,), (8, 6), (12, 8), (18, 12), (26, 16), (36, 22)


def nearby_rows(coded: np.ndarray, encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
    """Coded rows like the real ones: each column moves towards, or away from, a near row's."""
    real = coded[rng.permutation(len(coded))[:_REAL_ROWS]]
    places = encoder.features(real)
    if places.shape[1] > _DISTANCE_AXES:
        places = places @ rng.normal(size=(places.shape[1], _DISTANCE_AXES))
    near = KDTree(places).query(places, range(1, min(_NEIGHBOURS, len(real)) + 1))[1]
    own = rng.integers(len(real), size=MADE_UP_ROWS)
    first, second = real[own], real[near[own, rng.integers(near.shape[1], size=len(own))]]
    steps = rng.uniform(-0.3, 0.7, (len(own), 1)) + rng.uniform(-0.4, 0.4, first.shape)
    steps *= rng.random((len(own), 1)) > _EXACT_SHARE
    between = (first + steps * np.nan_to_num(second - first)).clip(encoder.lowest, encoder.highest)
    labelled = np.array([bool(labels) for labels in encoder.categories])
    return np.where(labelled, np.where(steps > 0.5, second, first), between)


class Student(NamedTuple):
    network: Network
    w: np.ndarray
    projection: np.ndarray
    excess: float
    """Its mean loss on the test rows, beyond the committee's own."""


@dataclass
class Lesson:
    """The committee's answers for the made-up rows, and the excess that a student may have."""

    rows: Problem
    allowed: float
    own_losses: Any = 0.0
    """Of the committee, by row: for classes, the entropy of its answer."""

    @property
    def decay(self) -> float:
        """A prior that costs little of what is allowed, and keeps it smooth between the rows."""
        return 10 * self.allowed

    def training(self) -> Problem:
        return self.rows.on_rows(slice(_TEST_ROWS, None))

    def judged(self, network: Network, w: np.ndarray, projection: np.ndarray) -> Student:
        loss = self.rows.on_rows(slice(_TEST_ROWS)).loss(network, projection).value(w)
        own = np.broadcast_to(self.own_losses, len(self.rows))[:_TEST_ROWS].sum()
        return Student(network, w, projection, max(0.0, float(loss - own)) / _TEST_ROWS)


def smallest_student(
    lesson: Lesson, encoder: Encoder, relevance: np.ndarray, progress: Progress, **options: Any
) -> Student:
    """Grow a network until it has learnt the lesson, then prune it. `options` go to `prune`."""
    training, keep, students = lesson.training(), options["keep"], list[Student]()
    for network, projection in _candidates(training, encoder, relevance):
        progress("Teaching one network", len(students), len(_SHAPES))
        loss = training.loss(network, projection)
        w = minimize(loss, network.init(0), prior=lesson.decay, max_steps=60, tolerance=5e-3).w
        students.append(start := lesson.judged(network, w, projection))
        large_enough = len(parts_of(network, options["remove"])) >= (
            keep if isinstance(keep, Integral) else 0
        )
        if start.excess < 0.8 * lesson.allowed and large_enough:
            break
    else:
        start = min(students, key=lambda student: student.excess)
    allowed = max(lesson.allowed, 1.1 * start.excess)

    def accept(smaller: Network, w: np.ndarray) -> bool:
        progress("Pruning", start.network.n_weights - smaller.n_weights, start.network.n_weights)
        return keep is not None or lesson.judged(smaller, w, start.projection).excess <= allowed

    progress("Pruning", 0, start.network.n_weights)
    loss = training.loss(start.network, start.projection)
    pruned = prune(loss, start.w, accept=accept, prior=lesson.decay, retrain=10, **options)
    return lesson.judged(pruned.network, pruned.w, start.projection)


def _candidates(
    problem: Problem, encoder: Encoder, relevance: np.ndarray
) -> Iterator[tuple[Network, np.ndarray]]:
    """From small to large. Shallow ones take the plain inputs, for a formula that can be read."""
    outputs = problem.targets.shape[1]
    for hidden in _SHAPES:
        view = encoder.view(warp=len(hidden) > 1)
        scores = relevance[encoder.column[view]]
        most = _MOST_INPUTS if hidden else _MOST_WEIGHTS // outputs
        count = np.clip(np.count_nonzero(scores > 1e-3 * scores.max()), 1, max(1, most))
        picked = np.sort(view[np.argsort(-scores, kind="stable")[:count]])
        network = Network([len(picked), *hidden, outputs], output=problem.output)
        if network.n_weights <= _MOST_WEIGHTS or len(hidden) < 2:
            yield network, picking(picked, len(encoder.column))
