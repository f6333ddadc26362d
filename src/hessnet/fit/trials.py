"""One network, trained without one fold and stopped at several strengths of its prior.

The evidence alone overfits: as a network bends towards the noise, the noise level it infers falls,
which lets it bend further. So β is capped by the error on the held-out fold.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import to_host
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior, connections
from hessnet.bayes.process import fit_processes
from hessnet.derivatives.forms import Kind, cheapest_form
from hessnet.derivatives.loss import Loss
from hessnet.fit.recipes import Recipe
from hessnet.fit.runner import JobState
from hessnet.model.committee import Member
from hessnet.network.projection import Projection
from hessnet.optimize.deadline import has_time_for
from hessnet.targets.problem import Problem

Strength = tuple[float, float]
"""Of the prior: how often γ counts in α, and the cap on β times the held-out squared error."""


@dataclass
class Trial:
    recipe: Recipe
    fold: int
    projection: Projection
    held_out: Loss
    censored: tuple[Problem, Problem] | None
    """The training rows and the held-out ones, if their losses must follow the network."""
    stops: list[Training] = field(default_factory=list)
    """States of the training, from the weakest prior to the strongest."""
    curve: list[tuple[float, float]] = field(default_factory=list)
    """The mean error on the training rows and on the held-out ones, at each update."""

    def run(self, training: Training, by_input: np.ndarray | None, *, start_only: bool) -> None:
        """`by_input` gives each input's group of the prior, if inputs are to have their own."""
        if self.recipe.process:  # its α and β were found with its lengths
            self._settle(training, self.censored and self.censored[0], 1, 0)
            self.stops, self.curve = [training], []
            return
        if not self.recipe.hidden:
            self._advance(training, tuning.LINEAR, tuning.STAGE_STEPS, every=1)
            if by_input is not None:
                _split_inputs(training, by_input)
                self._advance(training, tuning.SPARSE_LINEAR, tuning.STAGE_STEPS, every=1)
            self.stops = [training]
            return
        for _ in range(tuning.FREE_STEPS):
            self.follow(training)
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

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """Each stop's moderated a: (stops, rows, K)."""
        X, network = self.projection(features), self.held_out.network
        if not network.likelihood.inverse_link:  # which spares the posteriors
            return np.stack([to_host(network.predict(stop.w, X)) for stop in self.stops])
        different = {stop.w.tobytes(): stop for stop in self.stops}
        found = {key: stop.posterior().moderated(X) for key, stop in different.items()}
        return np.stack([found[stop.w.tobytes()] for stop in self.stops])

    def held_out_variance(self, stop: int) -> np.ndarray:
        return self.stops[stop].posterior().predict(self.held_out.X)[1]

    def member(
        self, stop: int, problem: Problem, known: JobState | None
    ) -> tuple[JobState, Member]:
        training = self._finished(stop, problem, known)
        state, posterior = training.state(), training.posterior().on_host()
        return state, Member(self.recipe.name, 1.0, posterior, self.projection)

    def _finished(self, stop: int, problem: Problem, known: JobState | None) -> Training:
        """From one of the stops to a minimum on all the rows, with the same α and β."""
        training = self.stops[stop].on(problem.loss(self.held_out.network, self.projection))
        training.kind = form_for(training.loss)
        training.damping = tuning.FINISHING_DAMPING * training.damping
        censored = problem if problem.is_censored else None
        if known:
            return self._around(training.with_state(known), censored)
        if not self.recipe.hidden and not self.recipe.relevance and not self.recipe.process:
            training.most_beta = tuning.MOST_BETA
            for _ in range(tuning.LINEAR_UPDATES):
                self._around(training, censored).step(update=True)
        exact = len(problem) <= tuning.FEW_ROWS and training.kind != "kronecker"
        self._settle(
            training, censored, *(tuning.FINISHING_FEW if exact else tuning.FINISHING_MANY)
        )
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

    def _settle(self, training: Training, censored: Any, steps: int, gain: float) -> None:
        rounds = tuning.CHOICE_ROUNDS if censored else 1
        for _ in range(rounds):
            self._around(training, censored).settle(-(-steps // rounds), gain)
        self._around(training, censored)

    def _around(self, training: Training, censored: Problem | None) -> Training:
        """With the working targets that censored values have at its present weights."""
        if censored:
            network, X = training.loss.network, self.projection(censored.features)
            working = censored.around(network.predict(training.w, X), training.beta**-0.5)
            training.loss = working.loss(network, self.projection)
        return training

    def follow(self, training: Training) -> None:
        """Bring both losses up to date with the weights, where values are censored."""
        if self.censored:
            self._around(training, self.censored[0])
            self.held_out = self._around(replace(training), self.censored[1]).loss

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
        for number in range(steps):
            if update := number % every == 0:
                self.follow(training)
                counts, held_counts = training.loss.counts(), self.held_out.counts()
                # Heavy row weights add no independent evidence against overfitting.
                heaviness = (
                    1 if strength == tuning.LOOSE else np.maximum(counts / len(training.loss.X), 1)
                )
                errors = self.held_out.by_output(training.w) / np.maximum(held_counts, 1e-300)
                self.curve.append((training.loss.value(training.w) / counts.mean(), errors.sum()))
                cap = beta_cap / (2 * errors + 1e-100) / heaviness  # none, if a fold has only gaps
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
        self.follow(training)
        return held_out_error(self.held_out, training.w)


def held_out_error(loss: Loss, w: np.ndarray) -> float:
    """The loss; over targets with a noise level of their own, its geometric mean."""
    if not loss.network.likelihood.has_noise:
        return loss.value(w)
    errors = loss.by_output(w)
    return float(np.exp(np.log(errors[errors > 0]).mean())) if errors.any() else 1e-300


def run_trial(
    recipe: Recipe,
    problem: Problem,
    folds: np.ndarray,
    fold: int,
    groups: np.ndarray,
    seed: int,
    start_only: bool,
    known: JobState | None,
) -> tuple[JobState, Trial]:
    """A job. `groups` says which features share a prior precision."""
    seen = problem.on_rows(folds != fold)
    projection = recipe.projection(seen)
    if recipe.process:
        weights = seen.weights * seen.observed.precisions if seen.observed else seen.weights
        process = fit_processes(projection(seen.features), seen.targets, weights, seed)
        projection = projection.then(process.sines)
    network = recipe.network(projection(problem.features[:1]).shape[1], problem)
    held = problem.on_rows(folds == fold)
    censored = (seen, held) if problem.is_censored else None
    trial = Trial(recipe, fold, projection, held.loss(network, projection), censored)
    training = _start(recipe, seen.loss(network, projection), seed)
    if recipe.process:
        own = process.precisions
        training.prior = Prior(np.arange(network.n_weights), np.r_[own[:, :-1].ravel(), own[:, -1]])
        training.beta, training.damping = 1 / process.noise, 1e-12
    if known:
        trial.restore(training, known)
    else:
        by_input = groups if projection.picks is None else groups[projection.picks]
        trial.run(training, by_input if recipe.relevance else None, start_only=start_only)
    for stop in trial.stops:  # so that a trial from a checkpoint is the same
        trial.follow(stop)
    return trial.state(), trial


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
