"""One network, trained without one fold and stopped at several strengths of its prior.

The evidence alone overfits: as a network bends towards the noise, the noise level it infers falls,
which lets it bend further. So β is capped by the error on the held-out fold.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import to_host
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior, connections
from hessnet.derivatives.forms import Kind, cheapest_form
from hessnet.derivatives.loss import Loss
from hessnet.fit.recipes import Recipe
from hessnet.fit.runner import JobState
from hessnet.optimize.deadline import has_time_for
from hessnet.targets.problem import Problem

Strength = tuple[float, float]
"""Of the prior: how often γ counts in α, and the cap on β times the held-out squared error."""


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

    def run(self, training: Training, by_input: np.ndarray | None, *, start_only: bool) -> None:
        """`by_input` gives each input's group of the prior, if inputs are to have their own."""
        if not self.recipe.hidden:
            self._advance(training, tuning.LINEAR, tuning.STAGE_STEPS, every=1)
            if by_input is not None:
                _split_inputs(training, by_input)
                self._advance(training, tuning.SPARSE_LINEAR, tuning.STAGE_STEPS, every=1)
            self.stops = [training]
            return
        for _ in range(tuning.FREE_STEPS):
            training.step(update=False)
        self._advance(training, tuning.USUAL, tuning.SHARED_STEPS)
        if by_input is not None:
            _split_inputs(training, by_input)
        self._advance(training, tuning.USUAL, tuning.OWN_STEPS)
        if start_only:
            self.stops = [training]
        elif not training.loss.network.likelihood.has_noise:
            self.stops = [training, *self._stricter(training, tuning.STRICTER_WITHOUT_NOISE)]
        else:
            spare = self._advance_while_gaining(training, tuning.USUAL, tuning.MOST_STAGES)
            loose = replace(training)
            if np.any(training.beta > tuning.CAP_BINDS * training.most_beta):
                self._advance_while_gaining(loose, tuning.LOOSE, spare + 2)
            self.stops = [loose, training, *self._stricter(training, tuning.STRICTER_WITH_NOISE)]

    def held_out_outputs(self) -> np.ndarray:
        """Each stop's moderated a for the rows of the fold: (stops, rows, K)."""
        X, network = self.held_out.X, self.held_out.network
        if not network.likelihood.inverse_link:  # which spares the posteriors
            return np.stack([to_host(network.predict(stop.w, X)) for stop in self.stops])
        return np.stack([stop.posterior().moderated(X) for stop in self.stops])

    def finished(self, stop: int, problem: Problem, known: JobState | None) -> Training:
        """From one of the stops to a minimum on all the rows, with the same α and β."""
        training = self.stops[stop].on(problem.loss(self.held_out.network, self.projection))
        training.kind = form_for(training.loss)
        training.damping = tuning.FINISHING_DAMPING * training.damping
        if known:
            return training.with_state(known)
        if not self.recipe.hidden and not self.recipe.relevance:
            training.most_beta = tuning.MOST_BETA
            for _ in range(tuning.LINEAR_UPDATES):
                training.step(update=True)
        exact = len(problem) <= tuning.FEW_ROWS and training.kind != "kronecker"
        training.settle(*(tuning.FINISHING_FEW if exact else tuning.FINISHING_MANY))
        return training

    def state(self) -> JobState:
        stops = enumerate(stop.state() for stop in self.stops)
        flat = {f"{n} {name}": value for n, state in stops for name, value in state.items()}
        return flat | {"stops": len(self.stops), "curve": np.array(self.curve)}

    def restore(self, training: Training, state: JobState) -> None:
        names, self.curve = list(training.state()), list(map(tuple, state["curve"]))
        self.stops = [
            training.with_state({name: state[f"{n} {name}"] for name in names})
            for n in range(state["stops"])
        ]

    def _stricter(self, training: Training, strengths: tuple[Strength, ...]) -> list[Training]:
        """Once the error has clearly risen, or many rows show no gain, the last stop repeats."""
        rows, errors, stops = len(self.held_out.X), [self._error(training)], []
        reliable = rows >= tuning.RELIABLE_ROWS
        margin = tuning.LEAST_GAIN if reliable else 1 + tuning.CHANCE_RISE / rows**0.5
        for strength in strengths:
            if len(errors) == 1 or errors[-1] < margin * min(errors[:-1]):
                training = replace(training)
                self._advance(training, strength, tuning.STAGE_STEPS)
                errors.append(self._error(training))
            stops.append(training)
        return stops

    def _advance(self, training: Training, strength: Strength, steps: int, every: int = 2) -> None:
        multiplier, beta_cap = strength
        training.gamma_multiplier = multiplier * self.recipe.prior_scale
        counts, held_counts = training.loss.counts(), self.held_out.counts()
        # Heavy row weights add no independent evidence against overfitting.
        heaviness = 1 if strength == tuning.LOOSE else np.maximum(counts / len(training.loss.X), 1)
        for number in range(steps):
            if update := number % every == 0:
                errors = self.held_out.by_output(training.w) / np.maximum(held_counts, 1e-300)
                self.curve.append((training.loss.value(training.w) / counts.mean(), errors.sum()))
                cap = beta_cap / (2 * errors + 1e-100) / heaviness
                training.most_beta = np.minimum(cap, tuning.MOST_BETA)
            if not has_time_for(training.step_seconds):
                return
            training.step(update=update)

    def _advance_while_gaining(self, training: Training, strength: Strength, stages: int) -> int:
        """Until the noise level or the held-out error stops falling. Returns the stages left."""
        errors, rows = [self._error(training)], len(training.loss.X)
        while len(errors) <= stages:
            before = training.beta
            self._advance(training, strength, tuning.STAGE_STEPS)
            errors.append(self._error(training))
            least = min(tuning.NOISE_FALL, tuning.NOISE_FALL_ROWS / rows)
            gaining = np.log(training.beta / before).mean() > least
            level = len(errors) > 2 and min(errors[-2:]) > tuning.LEVEL * min(errors[:-2])
            level &= len(self.held_out.X) >= tuning.RELIABLE_ROWS
            if not gaining or level or errors[-1] > tuning.CLEARLY_WORSE * min(errors):
                break
        return stages + 1 - len(errors)

    def _error(self, training: Training) -> float:
        return held_out_error(self.held_out, training.w)


def held_out_error(loss: Loss, w: np.ndarray) -> float:
    """The loss; over targets with a noise level of their own, its geometric mean."""
    if not loss.network.likelihood.has_noise:
        return loss.value(w)
    return float(np.exp(np.log(loss.by_output(w) + 1e-300).mean()))


def run_trial(
    recipe: Recipe,
    problem: Problem,
    folds: np.ndarray,
    fold: int,
    groups: np.ndarray,
    seed: int,
    start_only: bool,
    known: JobState | None,
) -> tuple[JobState, tuple[Trial, np.ndarray]]:
    """A job. `groups` says which features share a prior precision."""
    seen = problem.on_rows(folds != fold)
    projection, picked = recipe.projection(seen)
    inputs = problem.features.shape[1] if projection is None else projection.shape[1]
    network = recipe.network(inputs, problem)
    held_out = problem.on_rows(folds == fold).loss(network, projection)
    trial = Trial(recipe, fold, projection, held_out)
    training = _start(recipe, seen.loss(network, projection), seed)
    if known:
        trial.restore(training, known)
    else:
        trial.run(training, groups[picked] if recipe.relevance else None, start_only=start_only)
    return trial.state(), (trial, trial.held_out_outputs())


def form_for(loss: Loss, rows: int = 0) -> Kind:
    """Exact forms are used for longer where they matter most: many rows, or no hidden layer.

    `rows` are given where the loss is a sample of them.
    """
    work = np.clip(tuning.EXACT_WORK_PER_ROW * (rows or loss.n_rows), *tuning.EXACT_WORK)
    kind = cheapest_form(loss, work if loss.network.activation else max(tuning.EXACT_WORK))
    return "kronecker" if rows and kind == "rows" else kind


def _start(recipe: Recipe, loss: Loss, seed: int) -> Training:
    network, count = loss.network, loss.counts().mean()
    w, (layer, source, _) = network.init(seed), connections(network)
    w[layer == 1] *= recipe.first_weight_scale
    w[layer == len(network.sizes) - 1] *= tuning.LAST_LAYER_SCALE if recipe.hidden else 0
    groups = np.unique(layer * len(network.sizes) + source, return_inverse=True)[1]
    precision, beta = tuning.FIRST_PRECISION, 1.0
    if network.likelihood.has_noise:
        beta = tuning.FIRST_BETA if recipe.hidden else tuning.FIRST_LINEAR_BETA
        precision, beta = tuning.FIRST_PRECISION_WITH_NOISE, beta * len(loss.X) / count
    prior = Prior(groups, np.full(groups.max() + 1, precision))
    damping = count * (tuning.FIRST_DAMPING if recipe.hidden else tuning.FIRST_LINEAR_DAMPING)
    return Training(loss, w, prior, np.full(network.sizes[-1], beta), form_for(loss), damping)


def _split_inputs(training: Training, by_input: np.ndarray) -> None:
    """Give each input's weights a precision of their own, from the one that they have shared."""
    layer, source, unit = connections(training.loss.network)
    prior, first = training.prior, (layer == 1) & (source == 0)
    labels = np.where(first, len(prior.precisions) + by_input[unit * first], prior.groups)
    _, member, groups = np.unique(labels, return_index=True, return_inverse=True)
    training.prior = Prior(groups, prior.per_weight[member])
    training.typical_squares = np.where(first[member], tuning.IDLE_INPUT_SQUARES, 1.0)
