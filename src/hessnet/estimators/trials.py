"""One network, trained without one fold and stopped at several strengths of its prior.

The evidence alone overfits: as a network bends towards the noise, the noise level it infers falls,
which lets it bend further. So β is capped by the error on the held-out fold.
"""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior, connections
from hessnet.derivatives.forms import Kind, cheapest_form
from hessnet.derivatives.loss import Loss
from hessnet.estimators.effort import State
from hessnet.estimators.problem import Problem
from hessnet.estimators.recipes import Recipe
from hessnet.network.passes import compiling_once
from hessnet.optimize.deadline import has_time_for

# Steps: under the weak first prior; with one precision for all inputs; then with one each.
_FREE_STEPS, _SHARED_STEPS, _OWN_STEPS = 10, 12, 6
_STAGE_STEPS = 8
_MOST_STAGES = 15  # while a trial is still gaining
# The most steps on all rows, and the gain in nats below which they end. Leave-one-out and refitting
# need a true minimum, and need it most where a single row counts for much. Inexact steps cannot
# get so close.
_FINISHING_FEW, _FINISHING_MANY, _FEW_ROWS = (80, 0.001), (24, 0.02), 4000
MOST_BETA = 1e10  # for standardised targets
_RELIABLE_ROWS = 1500  # from which a fold's error shows changes of a percent


class Stage(NamedTuple):
    caution: float
    reach: float = np.inf
    """How far β may rise above one over the held-out squared error."""


_USUAL, _LOOSE = Stage(1, 4), Stage(1, 200)
_STRICTER_NUMBERS = Stage(1, 1.5), Stage(2, 1), Stage(4, 1)
_STRICTER_CLASSES = Stage(2), Stage(4), Stage(8)


@dataclass
class Trial:
    recipe: Recipe
    fold: int
    projection: np.ndarray | None
    held_out: Loss
    stops: list[Training] = field(default_factory=list)
    """States of the training, from the weakest prior to the strongest."""
    curve: list[tuple[float, float]] = field(default_factory=list)
    """The mean error on the training rows and on the held-out ones, at each update."""

    def run_linear(self, training: Training, by_input: np.ndarray | None) -> None:
        with compiling_once(len(training.loss.X)):
            self._advance(training, Stage(1), _STAGE_STEPS, every=1)
            if by_input is not None:
                _split_inputs(training, by_input)
                self._advance(training, Stage(2, 1.5), _STAGE_STEPS, every=1)
        self.stops = [training]

    def run(self, training: Training, by_input: np.ndarray | None) -> None:
        for _ in range(_FREE_STEPS):  # so that there are features for the evidence to judge
            training.step(update=False)
        self._advance(training, _USUAL, _SHARED_STEPS)
        if by_input is not None:
            _split_inputs(training, by_input)
        self._advance(training, _USUAL, _OWN_STEPS)
        if self.recipe.brief:
            self.stops = [training]
            return
        if training.loss.network.output != "linear":
            self.stops = [training, *self._stricter(training, _STRICTER_CLASSES)]
            return
        spare = self._advance_while_gaining(training, _USUAL, _MOST_STAGES)
        loose = replace(training)
        if np.any(training.beta > 0.8 * training.most_beta):
            self._advance_while_gaining(loose, _LOOSE, spare + 2)
        self.stops = [loose, training, *self._stricter(training, _STRICTER_NUMBERS)]

    def finished(self, stop: int, problem: Problem, known: State | None) -> Training:
        """From one of the stops to a minimum on all the rows, with the same α and β."""
        training = self.stops[stop].on(problem.loss(self.held_out.network, self.projection))
        training.kind, training.damping = form_for(training.loss), 10 * training.damping
        if known:
            return training.with_state(known)
        with nullcontext() if self.recipe.hidden else compiling_once(len(problem)):
            if not self.recipe.hidden and not self.recipe.relevance:  # it cannot bend to the noise
                training.most_beta = MOST_BETA
                for _ in range(4):
                    training.step(update=True)
            exact = len(problem) <= _FEW_ROWS and training.kind != "kronecker"
            training.settle(*(_FINISHING_FEW if exact else _FINISHING_MANY))
        return training

    def state(self) -> State:
        stops = enumerate(stop.state() for stop in self.stops)
        flat = {f"{n} {name}": value for n, state in stops for name, value in state.items()}
        return flat | {"stops": len(self.stops), "curve": np.array(self.curve)}

    def restore(self, training: Training, state: State) -> None:
        names, self.curve = list(training.state()), list(map(tuple, state["curve"]))
        self.stops = [
            training.with_state({name: state[f"{n} {name}"] for name in names})
            for n in range(state["stops"])
        ]

    def _stricter(self, training: Training, stages: tuple[Stage, ...]) -> list[Training]:
        """Once the error has clearly risen, or many rows show no gain, the last stop repeats."""
        rows, errors, stops = len(self.held_out.X), [self._error(training)], []
        margin = 1 + 3 / rows**0.5 if rows < _RELIABLE_ROWS else 0.997
        for stage in stages:
            if len(errors) == 1 or errors[-1] < margin * min(errors[:-1]):
                training = replace(training)
                self._advance(training, stage, _STAGE_STEPS)
                errors.append(self._error(training))
            stops.append(training)
        return stops

    def _advance(self, training: Training, stage: Stage, steps: int, every: int = 2) -> None:
        training.caution = stage.caution / self.recipe.leniency
        counts, held_counts = training.loss.counts(), self.held_out.counts()
        # Heavy row weights add no independent evidence against overfitting.
        heaviness = np.maximum(counts / len(training.loss.X), 1) if stage.reach < 100 else 1
        for number in range(steps):
            if update := number % every == 0:
                errors = self.held_out.by_output(training.w) / np.maximum(held_counts, 1e-300)
                self.curve.append((training.loss.value(training.w) / counts.mean(), errors.sum()))
                cap = stage.reach / (2 * errors + 1e-100) / heaviness
                training.most_beta = np.minimum(cap, MOST_BETA)
            if not has_time_for(training.step_seconds):
                return
            training.step(update=update)

    def _advance_while_gaining(self, training: Training, stage: Stage, stages: int) -> int:
        """Until the noise level stops falling, or the held-out error does. Returns what is left."""
        errors, rows = [self._error(training)], len(training.loss.X)
        while len(errors) <= stages:
            before = training.beta
            self._advance(training, stage, _STAGE_STEPS)
            errors.append(self._error(training))
            gaining = np.log(training.beta / before).mean() > min(0.08, 40 / rows)
            level = len(errors) > 2 and min(errors[-2:]) > 0.995 * min(errors[:-2])
            reliable = len(self.held_out.X) >= _RELIABLE_ROWS
            if not gaining or errors[-1] > 1.2 * min(errors) or (level and reliable):
                break
        return stages + 1 - len(errors)

    def _error(self, training: Training) -> float:
        return held_out_error(self.held_out, training.w)


def held_out_error(loss: Loss, w: np.ndarray) -> float:
    """For several numbers their geometric mean, since each has a noise level of its own."""
    if loss.network.output != "linear":
        return loss.value(w)
    return float(np.exp(np.log(loss.by_output(w) + 1e-300).mean()))


def run_trial(
    recipe: Recipe,
    problem: Problem,
    folds: np.ndarray,
    fold: int,
    groups: np.ndarray,
    seed: int,
    *,
    known: State | None,
) -> Trial:
    """`groups` says which features share a prior precision."""
    seen = problem.on_rows(folds != fold)
    projection, picked = recipe.projection(seen)
    inputs = problem.features.shape[1] if projection is None else projection.shape[1]
    network = recipe.network(inputs, problem)
    trial = Trial(
        recipe, fold, projection, problem.on_rows(folds == fold).loss(network, projection)
    )
    training = _start(recipe, seen.loss(network, projection), seed)
    if known:
        trial.restore(training, known)
    else:
        run = trial.run if recipe.hidden else trial.run_linear
        run(training, groups[picked] if recipe.relevance else None)
    return trial


def form_for(loss: Loss, rows: int = 0) -> Kind:
    """Exact forms are used for longer where they matter most: many rows, or no hidden layer.

    `rows` are given where the loss is a sample of them.
    """
    linear = len(loss.network.sizes) == 2
    work = 4e9 if linear else float(np.clip(1e5 * (rows or loss.n_rows), 4e8, 4e9))
    kind = cheapest_form(loss, work)
    return "kronecker" if rows and kind == "rows" else kind


def _start(recipe: Recipe, loss: Loss, seed: int) -> Training:
    network, count = loss.network, loss.counts().mean()
    w, (layer, source, _) = network.init(seed), connections(network)
    w[layer == 1] *= recipe.sharpness
    w[layer == len(network.sizes) - 1] *= 0.3 if recipe.hidden else 0
    groups = np.unique(layer * len(network.sizes) + source, return_inverse=True)[1]
    precision, beta = 0.3, 1.0
    if network.output == "linear":
        precision, beta = 1.0, (30.0 if recipe.hidden else 2.0) * len(loss.X) / count
    prior = Prior(groups, np.full(groups.max() + 1, precision))
    damping = count * (0.05 if recipe.hidden else 1e-4)
    return Training(loss, w, prior, np.full(network.sizes[-1], beta), form_for(loss), damping)


def _split_inputs(training: Training, by_input: np.ndarray) -> None:
    """Give each input's weights a precision of their own, from the one that they have shared."""
    layer, source, unit = connections(training.loss.network)
    prior, first = training.prior, (layer == 1) & (source == 0)
    labels = np.where(first, len(prior.precisions) + by_input[unit * first], prior.groups)
    _, member, groups = np.unique(labels, return_index=True, return_inverse=True)
    training.prior = Prior(groups, prior.per_weight[member])
    training.typical_squares = np.where(first[member], 1e-4, 1.0)  # lets an input go right off
