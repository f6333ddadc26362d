"""One small network that says what a committee says.

A single network trained on the rows is less accurate than the committee. So the committee labels
many made-up rows near the real ones, and a student is fitted to those and pruned for as long as it
stays close to the committee on other such rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hessnet.analysis.training_rows import require_training_rows
from hessnet.bayes.posterior import laplace
from hessnet.bayes.prior import Prior
from hessnet.bayes.pruning import check_pruning, prune
from hessnet.bayes.saliency import parts_of
from hessnet.data.encoding import Encoder
from hessnet.derivatives.network import Network
from hessnet.fit.runner import Progress
from hessnet.fit.table import at_full_weight, counted
from hessnet.model.committee import PRUNED, Committee, Member
from hessnet.model.model import Model
from hessnet.network.passes import job
from hessnet.network.projection import Projection
from hessnet.optimize.minimize import minimize
from hessnet.targets.base import SoftLabels, Unseen
from hessnet.targets.problem import CodedRows, Problem
from hessnet.targets.stacking import least_cross_entropy

MADE_UP_ROWS = 8000

_TEST_ROWS = 3000
_EXACT_SHARE = 0.25  # are real rows, where a committee is at its most particular
_NEIGHBOURS = 12
_REAL_ROWS = 4000  # that the made-up ones start from
_DISTANCE_AXES = 24
_MOST_INPUTS = 64
_MOST_WEIGHTS = 1500
_SHAPES = (), (2,), (4,), (8,), (8, 6), (12, 8), (18, 12), (26, 16), (36, 22)
_DECAY = 10  # times the allowed excess: it costs little of that, and smooths between the rows


class Student(NamedTuple):
    network: Network
    w: np.ndarray
    projection: Projection
    excess: float
    """Its mean loss on the test rows, beyond the committee's own."""


def pruned(
    model: Model,
    rows: CodedRows,
    progress: Progress,
    tolerance: float = 0.02,
    keep: float | None = None,
    remove: str = "weights",
    method: str = "surgeon",
) -> Model:
    """`rows` are the training table. The settings are those of `Regressor.prune`."""
    options: dict[str, Any] = {"keep": keep, "remove": remove, "method": method}
    check_pruning(tolerance=tolerance, **options)
    require_training_rows(model, rows := counted(rows))
    target, real = model.target, model.problem(at_full_weight(rows))
    features = model.encoder.features(nearby_rows(rows.coded, model.encoder))
    with job(model.settings.threads(features)):
        teacher, on_real = (
            target.distribution(each, *model.members.moments(each))
            for each in (features, real.features[: len(features)])
        )
        labels = target.soft_labels(features, teacher, on_real, tolerance, model.validation)
        student = _smallest_student(labels, model, progress, options)
        members = _committee_of(student, labels, real)
        target = target.for_student(teacher, Unseen(labels.problem, *members.moments(features)))
        validation = target.with_excess(model.validation, student.excess)
        changes = {"members": members, "target": target, "validation": validation}
        return Model.around(real.features, rows, **vars(model) | changes | {"held_out": None})


def nearby_rows(coded: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Coded rows like the real ones: each column moves towards, or away from, a near row's."""
    rng = np.random.default_rng(0)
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
    return np.where(encoder.labelled, np.where(steps > 0.5, second, first), between)


def _judged(labels: SoftLabels, network: Network, w: np.ndarray, projection: Projection) -> Student:
    loss = labels.problem.on_rows(slice(_TEST_ROWS)).loss(network, projection).value(w)
    own = np.broadcast_to(labels.own_losses, len(labels.problem))[:_TEST_ROWS].sum()
    return Student(network, w, projection, max(0.0, float(loss - own)) / _TEST_ROWS)


def _committee_of(student: Student, labels: SoftLabels, real: Problem) -> Committee:
    """Where targets have noise, the real rows and that noise say how certain the weights are.

    Probabilities of classes are moderated already, so there the made-up rows give the posterior,
    and the share takes back what little that moderates them again.
    """
    (network, w, projection, _), problem = student, labels.problem
    if not problem.likelihood.has_noise:
        prior = Prior.weight_decay(network, _DECAY * labels.allowed)
        posterior = laplace(problem.loss(network, projection), w, prior)
        member = Member(PRUNED, 1.0, posterior, projection)
        (share,) = least_cross_entropy(member.outputs(problem.features)[None], problem)
        return Committee([replace(member, share=float(share))])
    loss, prior = real.loss(network, projection), Prior.weight_decay(network, len(w) / (1 + w @ w))
    posterior = laplace(loss.sampled(50_000, 0), w, prior, noise_precision=problem.weights.max(0))
    return Committee([Member(PRUNED, 1.0, posterior, projection)])


def _smallest_student(
    labels: SoftLabels, model: Model, progress: Progress, options: dict[str, Any]
) -> Student:
    """Try ever larger networks until one has learnt the labels, then prune it."""
    training, decay = labels.problem.on_rows(slice(_TEST_ROWS, None)), _DECAY * labels.allowed
    keep, students = options["keep"], list[Student]()
    for network, projection in _candidates(training, model.encoder, model.relevance):
        progress("Teaching one network", len(students), len(_SHAPES))
        loss = training.loss(network, projection)
        w = minimize(loss, network.init(0), prior=decay, max_steps=60, tolerance=5e-3).w
        students.append(start := _judged(labels, network, w, projection))
        least = keep if isinstance(keep, Integral) else 0
        large_enough = len(parts_of(network, options["remove"])) >= least
        if start.excess < 0.8 * labels.allowed and large_enough:
            break
    else:
        start = min(students, key=lambda student: student.excess)
    allowed = max(labels.allowed, 1.1 * start.excess)

    def accept(smaller: Network, w: np.ndarray) -> bool:
        progress("Pruning", start.network.n_weights - smaller.n_weights, start.network.n_weights)
        return keep is not None or _judged(labels, smaller, w, start.projection).excess <= allowed

    progress("Pruning", 0, start.network.n_weights)
    loss = training.loss(start.network, start.projection)
    found = prune(loss, start.w, accept=accept, prior=decay, retrain=10, **options)
    return _judged(labels, found.network, found.w, start.projection)


def _candidates(
    problem: Problem, encoder: Encoder, relevance: np.ndarray
) -> Iterator[tuple[Network, Projection]]:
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
            yield network, Projection(picked)
