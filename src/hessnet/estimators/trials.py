"""One network, trained without one fold and stopped at several strengths of its prior.

The evidence alone overfits: as a network bends towards the noise, the noise level it infers falls,
which lets it bend further. So β is capped by the error on the held-out fold.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hessnet.bayes.evidence import Training
from hessnet.bayes.posterior import row_counts
from hessnet.bayes.prior import Prior, connections
from hessnet.derivatives.forms import Kind, cheapest_form
from hessnet.derivatives.loss import Loss
from hessnet.estimators.problem import Problem
from hessnet.estimators.recipes import Recipe

K_ = dict(
    burn=10,
    shared=22,
    main=28,
    most=120,
    stage=8,
    beta=30.0,
    final=24,
    gain=0.02,
    chunk=8,
    rise=0.08,
    work=4e8,
)

_MOST_BETA = 1e10  # for standardised targets


class Stage(NamedTuple):
    caution: float
    reach: float
    """How far β may rise above one over the held-out squared error."""


_USUAL, _LOOSE = Stage(1, 4), Stage(1, 200)
_STRICTER = Stage(1, 1.5), Stage(2, 1), Stage(4, 1)
_CLASSES = Stage(1, 0), Stage(2, 0), Stage(4, 0), Stage(8, 0)


@dataclass
class Trial:
    """`stops` are states of the training, from the weakest prior to the strongest."""

    recipe: Recipe
    fold: int
    projection: np.ndarray | None
    held_out: Loss
    stops: list[Training]
    curve: list[tuple[float, float]]
    """The mean error on the training rows and on the held-out ones, at each update."""


def run_trial(
    recipe: Recipe, problem: Problem, folds: np.ndarray, fold: int, groups: np.ndarray, seed: int
) -> Trial:
    """`groups` says which features share a prior precision."""
    seen = problem.on_rows(folds != fold)
    projection, picked = recipe.projection(seen)
    inputs = problem.features.shape[1] if projection is None else projection.shape[1]
    network = recipe.network(inputs, problem)
    held_out = problem.on_rows(folds == fold).loss(network, projection)
    trial = Trial(recipe, fold, projection, held_out, [], [])
    training = _start(recipe, seen.loss(network, projection), seed)
    by_input = groups[picked] if recipe.relevance else None
    if not recipe.hidden:
        _advance(trial, training, Stage(1, np.inf), 8, every=1)
        if by_input is not None:
            _split_inputs(training, by_input)
            _advance(trial, training, Stage(2, 1.5), 8, every=1)
        trial.stops = [training]
        return trial

    first = _USUAL if problem.output == "linear" else _CLASSES[0]
    for _ in range(K_["burn"]):  # with a weak prior, so that there are features to judge
        training.step(update=False)
    _advance(trial, training, first, K_["shared"] - K_["burn"])
    if by_input is not None:
        _split_inputs(training, by_input)
    _advance(trial, training, first, K_["main"] - K_["shared"])
    if problem.output == "linear":
        spare = _advance_while_gaining(trial, training, _USUAL, K_["most"])
        loose = replace(training)
        if np.any(training.beta > 0.8 * training.most_beta):
            _advance_while_gaining(trial, loose, _LOOSE, spare + 2 * K_["chunk"])
        trial.stops.append(loose)
    trial.stops.append(training)
    errors = [_held_out_error(trial, training)]
    for stage in _STRICTER if problem.output == "linear" else _CLASSES[1:]:
        if errors[-1] < min(errors) * (1 + 3 / len(held_out.X) ** 0.5):  # else it only gets worse
            training = replace(training)
            _advance(trial, training, stage, K_["stage"])
            errors.append(_held_out_error(trial, training))
        trial.stops.append(training)
    return trial


def finish(trial: Trial, stop: int, problem: Problem) -> Training:
    """From one of the trial's stops to a minimum on all the rows, with the same α and β."""
    training = trial.stops[stop]
    training = training.on(problem.loss(training.loss.network, trial.projection))
    training.kind, training.damping = form_for(training.loss), 10 * training.damping
    if not trial.recipe.hidden:  # nothing here can bend towards the noise
        training.most_beta = _MOST_BETA
        for _ in range(4):
            training.step(update=not trial.recipe.relevance)
    training.settle(K_["final"], K_["gain"])
    return training


def form_for(loss: Loss) -> Kind:
    """Exact forms are used for longer where they matter most: many rows, or no hidden layer."""
    if len(loss.network.sizes) == 2:
        return cheapest_form(loss, 4e9)
    return cheapest_form(loss, max(K_["work"], min(4e9, 1e5 * len(loss.X))))


def _start(recipe: Recipe, loss: Loss, seed: int) -> Training:
    network = loss.network
    w, (layer, source, _) = network.init(seed), connections(network)
    w[layer == 1] *= recipe.sharpness
    w[layer == len(network.sizes) - 1] *= 0.3 * bool(recipe.hidden)
    groups = np.unique(layer * len(network.sizes) + source, return_inverse=True)[1]
    regression = network.output == "linear"
    prior = Prior(groups, np.full(groups.max() + 1, 1.0 if regression else 0.3))
    count = row_counts(loss).mean()
    beta = (K_["beta"] if recipe.hidden else 2.0) * len(loss.X) / count if regression else 1.0
    damping = 0.05 * count if recipe.hidden else 1e-4 * count
    return Training(loss, w, prior, np.full(network.sizes[-1], beta), form_for(loss), damping)


def _split_inputs(training: Training, by_input: np.ndarray) -> None:
    """Give each input's weights a precision of their own, from the one that they have shared."""
    layer, source, unit = connections(training.loss.network)
    prior, first = training.prior, (layer == 1) & (source == 0)
    labels = np.where(first, len(prior.precisions) + by_input[unit * first], prior.groups)
    _, member, groups = np.unique(labels, return_index=True, return_inverse=True)
    training.prior = Prior(groups, prior.per_weight[member])
    training.typical_squares = np.where(first[member], 0.01, 1.0)


def _advance(trial: Trial, training: Training, stage: Stage, steps: int, every: int = 2) -> None:
    training.caution = stage.caution
    counts, held_counts = row_counts(training.loss), row_counts(trial.held_out)
    for number in range(steps):
        if number % every == 0:
            errors = trial.held_out.by_output(training.w) / np.maximum(held_counts, 1e-300)
            trial.curve.append((training.loss.value(training.w) / counts.mean(), errors.sum()))
            # Heavy row weights add no independent evidence against overfitting.
            heaviness = np.maximum(counts / len(training.loss.X), 1) if stage.reach < 100 else 1
            training.most_beta = np.minimum(
                stage.reach / (2 * errors + 1e-100) / heaviness, _MOST_BETA
            )
        training.step(update=number % every == 0)


def _advance_while_gaining(trial: Trial, training: Training, stage: Stage, steps: int) -> int:
    """Until the noise level stops falling or the held-out error rises. Returns the steps left."""
    rows, least = len(training.loss.X), _held_out_error(trial, training)
    while steps > 0:
        before = training.beta
        _advance(trial, training, stage, K_["chunk"])
        steps -= K_["chunk"]
        error = _held_out_error(trial, training)
        least = min(least, error)
        if (
            np.log(training.beta / before).mean() < min(K_["rise"], 40 / rows)
            or error > 1.2 * least
        ):
            break
    return steps


def _held_out_error(trial: Trial, training: Training) -> float:
    return (
        float(np.exp(np.log(trial.held_out.by_output(training.w) + 1e-300).mean()))
        if (training.loss.network.output == "linear")
        else trial.held_out.value(training.w)
    )
