"""The smallest network that learns a committee's labels well enough."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from hessnet import tuning
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior
from hessnet.bayes.pruning import prune
from hessnet.bayes.saliency import parts_of
from hessnet.data.steps import with_steps
from hessnet.derivatives.network import Network
from hessnet.fit.runner import Progress
from hessnet.fit.wide import Wide, train
from hessnet.model.model import Model
from hessnet.network.projection import Projection
from hessnet.optimize.minibatch import falling_rates
from hessnet.targets.base import SoftLabels
from hessnet.targets.problem import Problem

TEST_ROWS = 3000
DECAY = 10  # times the allowed excess: it costs little of that, and smooths between the rows
MOST_WEIGHTS = 1500

_TEACHING = "Teaching one network"
_MOST_INPUTS = 64
_SHAPES = (), (2,), (4,), (8,), (8, 6), (12, 8), (18, 12), (26, 16), (36, 22)
_QUICK_WEIGHTS = 700  # beyond, the surgeon takes longer than a fit, and a wide student is tried
_ROWS_PER_WEIGHT, _LEAST_ROWS = 8, 2000
_STEPS, _STEPS_BY_WEIGHTS = (40, 150), 12_000  # a small student's steps cost little
_LEAST_GAIN = 1e-5  # of the allowed excess, times the weights, for a further step
_ROOM = 0.8  # of the allowed excess, so that pruning has some left
_WIDE_STUDENTS = (16, 1500), (32, 2500), (64, 4000)  # units in a layer, and steps
_WIDE_RATE = 6e-3  # labels without noise bear larger steps than a fit's


class Student(NamedTuple):
    network: Network
    w: np.ndarray
    projection: Projection
    excess: float
    """Its mean loss on the test rows, beyond the committee's own."""


def smallest_student(
    labels: SoftLabels, model: Model, real: Problem, progress: Progress, options: dict[str, Any]
) -> Student:
    """Try ever larger networks until one has learnt the labels, then prune it.

    If none does and no size was asked for, the student is a wide network, which is not pruned.
    """
    keep, students = options["keep"], list[Student]()
    least = keep if isinstance(keep, Integral) else 0
    for network, projection in _candidates(labels.problem, model):
        if keep is None and _out_of_reach(network, students, labels.allowed):
            break
        progress(_TEACHING, len(students), len(_SHAPES))
        students.append(last := _taught(labels, network, projection))
        large_enough = len(parts_of(network, options["remove"])) >= least
        if last.excess < _ROOM * labels.allowed and large_enough:
            return _operated(labels, last, progress, options)
    best = min(students, key=_excess)
    if keep is not None or best.excess <= labels.allowed:
        return _operated(labels, best, progress, options)
    for units, steps in _WIDE_STUDENTS:
        progress(_TEACHING, len(_SHAPES) - 1, len(_SHAPES))
        students.append(_wide_student(labels, model, real, units, steps))
        if students[-1].excess <= labels.allowed:
            break
    return min(students, key=_excess)


def _excess(student: Student) -> float:
    return student.excess


def _out_of_reach(network: Network, students: list[Student], allowed: float) -> bool:
    """The excess falls at best as one over the number of weights, once there are two layers."""
    if not students:
        return False
    last = students[-1]
    hopeless = last.network.n_weights * last.excess > 2 * _QUICK_WEIGHTS * allowed
    return network.n_weights > _QUICK_WEIGHTS or (len(last.network.sizes) > 3 and hopeless)


def _training(labels: SoftLabels, network: Network) -> Problem:
    count = max(_LEAST_ROWS, _ROWS_PER_WEIGHT * network.n_weights)
    return labels.problem.on_rows(slice(TEST_ROWS, TEST_ROWS + count))


def _judged(labels: SoftLabels, network: Network, w: np.ndarray, projection: Projection) -> Student:
    loss = labels.problem.on_rows(slice(TEST_ROWS)).loss(network, projection).value(w)
    own = np.broadcast_to(labels.own_losses, len(labels.problem))[:TEST_ROWS].sum()
    return Student(network, w, projection, max(0.0, float(loss - own)) / TEST_ROWS)


def _taught(labels: SoftLabels, network: Network, projection: Projection) -> Student:
    loss = _training(labels, network).loss(network, projection)
    prior, beta = Prior.weight_decay(network, DECAY * labels.allowed), np.ones(network.sizes[-1])
    damping = tuning.FIRST_DAMPING * loss.counts().mean()
    training = Training(loss, network.init(0), prior, beta, "dense", damping)
    steps = int(np.clip(_STEPS_BY_WEIGHTS // network.n_weights, *_STEPS))
    training.settle(steps, _LEAST_GAIN * network.n_weights * labels.allowed * loss.n_rows)
    return _judged(labels, network, training.w, projection)


def _operated(
    labels: SoftLabels, start: Student, progress: Progress, options: dict[str, Any]
) -> Student:
    size, projection = start.network.n_weights, start.projection

    def accept(smaller: Network, w: np.ndarray) -> bool:
        progress("Pruning", size - smaller.n_weights, size)
        asked = options["keep"] is not None
        return asked or _judged(labels, smaller, w, projection).excess <= labels.allowed

    progress("Pruning", 0, size)
    loss = _training(labels, start.network).loss(start.network, projection)
    steps = int(np.clip(_STEPS_BY_WEIGHTS // size, *_STEPS)) // 6
    found = prune(
        loss, start.w, accept=accept, prior=DECAY * labels.allowed, retrain=steps, **options
    )
    return _judged(labels, found.network, found.w, projection)


def _wide_student(
    labels: SoftLabels, model: Model, real: Problem, units: int, steps: int
) -> Student:
    picks = _relevant(model, tuning.MOST_WIDE_INPUTS, warp=True)
    problem = labels.problem.on_rows(slice(TEST_ROWS, None))
    below, heights = with_steps(real.features, picks, stepped=True)
    wide = Wide.of(below, tuning.STEPPED_SCALE * heights, (units, units), problem)
    wide = wide.favouring(model.relevance[model.encoder.column[picks]])
    descent = wide.start(problem, np.random.default_rng(0), decay=0.0)
    train(descent, problem, falling_rates(steps, _WIDE_RATE))
    w = wide.network.layout.vector([None, *wide.unscaled(descent.average)])
    return _judged(labels, wide.network, w, below)


def _relevant(model: Model, most: int, *, warp: bool) -> np.ndarray:
    view = model.encoder.view(warp=warp)
    scores = model.relevance[model.encoder.column[view]]
    count = np.clip(np.count_nonzero(scores > 1e-3 * scores.max()), 1, max(1, most))
    return np.sort(view[np.argsort(-scores, kind="stable")[:count]])


def _candidates(problem: Problem, model: Model) -> Iterator[tuple[Network, Projection]]:
    """From small to large. Shallow ones take the plain inputs, for a formula that can be read."""
    outputs = problem.targets.shape[1]
    for hidden in _SHAPES:
        most = _MOST_INPUTS if hidden else MOST_WEIGHTS // outputs
        picked = _relevant(model, most, warp=len(hidden) > 1)
        network = Network([len(picked), *hidden, outputs], output=problem.output)
        if network.n_weights <= MOST_WEIGHTS or len(hidden) < 2:
            yield network, Projection(picked)
