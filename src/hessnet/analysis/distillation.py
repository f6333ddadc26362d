"""One small network that says what a committee says.

A single network trained on the rows is less accurate than the committee. So the committee labels
many made-up rows near the real ones, and a student is fitted to those and pruned for as long as it
stays close to the committee on other such rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hessnet.analysis.students import DECAY, MOST_WEIGHTS, TEST_ROWS, Student, smallest_student
from hessnet.analysis.training_rows import training_sample
from hessnet.arrays.parts import Parts
from hessnet.bayes.posterior import laplace
from hessnet.bayes.prior import Prior
from hessnet.bayes.pruning import check_pruning
from hessnet.data.encoding import Encoder
from hessnet.fit.runner import Progress
from hessnet.fit.table import at_full_weight
from hessnet.model.committee import PRUNED, Committee, Member
from hessnet.model.model import Model
from hessnet.network.passes import job
from hessnet.targets.base import SoftLabels, Unseen
from hessnet.targets.problem import Problem
from hessnet.targets.stacking import least_cross_entropy

MADE_UP_ROWS, _MADE_UP_CELLS = (8000, 24_000), 2_000_000

_EXACT_SHARE = 0.25  # are real rows, where a committee is at its most particular
_ON_NEW_ROWS = 1.5  # times the excess on made-up rows, since some real ones lie further out
_NEIGHBOURS = 12
_REAL_ROWS = 4000  # that the made-up ones start from
_MOST_ROWS = 50_000  # that stand in for a longer table
_DISTANCE_AXES = 24


def pruned(
    model: Model,
    parts: Parts,
    progress: Progress,
    tolerance: float = 0.02,
    keep: float | None = None,
    remove: str = "weights",
    method: str = "surgeon",
) -> Model:
    """`parts` are the training table. The settings are those of `Regressor.prune`."""
    options: dict[str, Any] = {"keep": keep, "remove": remove, "method": method}
    check_pruning(tolerance=tolerance, **options)
    rows = training_sample(model, parts, _MOST_ROWS)
    target, real = model.target, model.problem(at_full_weight(rows))
    features = model.encoder.features(nearby_rows(rows.coded, model.encoder))
    with job(model.settings.threads(features)):
        teacher, on_real = (
            target.distribution(each, *model.members.moments(each))
            for each in (features, real.features[: len(features)])
        )
        labels = target.soft_labels(features, teacher, on_real, tolerance, model.validation)
        labels = labels._replace(allowed=labels.allowed / _ON_NEW_ROWS)
        student = smallest_student(labels, model, real, progress, options)
        members, some = _committee_of(student, labels, real, model.n_rows), slice(TEST_ROWS)
        unseen = Unseen(labels.problem.on_rows(some), *members.moments(features[some]))
        target = target.for_student(teacher.on_rows(some), unseen)
        validation = target.with_excess(model.validation, _ON_NEW_ROWS * student.excess)
        changes = {"members": members, "target": target, "validation": validation}
        return Model.around(real.features, rows, **vars(model) | changes | {"held_out": None})


def nearby_rows(coded: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Coded rows like new ones: each column moves towards, or away from, two near rows'."""
    rng = np.random.default_rng(0)
    real = coded[rng.permutation(len(coded))[:_REAL_ROWS]]
    places = encoder.features(real)
    if places.shape[1] > _DISTANCE_AXES:
        places = places @ rng.normal(size=(places.shape[1], _DISTANCE_AXES))
    near = KDTree(places).query(places, range(1, min(_NEIGHBOURS, len(real)) + 1))[1]
    own = rng.integers(len(real), size=np.clip(_MADE_UP_CELLS // coded.shape[1], *MADE_UP_ROWS))
    made, moves = real[own], rng.random((len(own), 1)) > _EXACT_SHARE
    for _ in range(2):
        towards = real[near[own, rng.integers(near.shape[1], size=len(own))]]
        steps = moves * (rng.uniform(-0.3, 0.7, moves.shape) + rng.uniform(-0.5, 0.5, made.shape))
        between = (made + steps * np.nan_to_num(towards - made)).clip(
            encoder.lowest, encoder.highest
        )
        made = np.where(encoder.labelled, np.where(steps > 0.5, towards, made), between)
    return made


def _committee_of(student: Student, labels: SoftLabels, real: Problem, n_rows: int) -> Committee:
    """Where targets have noise, the real rows and that noise say how certain the weights are.

    Probabilities of classes are moderated already, so there the made-up rows give the posterior,
    and the share takes back what little that moderates them again.
    """
    (network, w, projection, _), problem = student, labels.problem.on_rows(slice(MADE_UP_ROWS[0]))
    form: Any = "kronecker" if len(w) > MOST_WEIGHTS else None
    if not problem.likelihood.has_noise:
        prior = Prior.weight_decay(network, DECAY * labels.allowed)
        posterior = laplace(problem.loss(network, projection), w, prior, form=form)
        member = Member(PRUNED, 1.0, posterior, projection)
        (share,) = least_cross_entropy(member.outputs(problem.features)[None], problem)
        return Committee([replace(member, share=float(share))])
    loss, prior = real.loss(network, projection), Prior.weight_decay(network, len(w) / (1 + w @ w))
    beta = np.median(problem.weights, axis=0)
    loss = loss.scaled(np.array([n_rows / len(real)]))
    posterior = laplace(loss, w, prior, noise_precision=beta, form=form)
    return Committee([Member(PRUNED, 1.0, posterior, projection)])
