"""A wide network, trained in minibatches and stopped at several points of its training.

As a member, its hidden layers are a fixed projection, and its last layer has the posterior.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from hessnet import tuning
from hessnet.arrays.namespace import as_float32_holds
from hessnet.bayes.posterior import Posterior, laplace
from hessnet.data.steps import with_steps
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.forms import cheapest_form
from hessnet.derivatives.network import Network
from hessnet.fit.recipes import Recipe
from hessnet.fit.runner import JobState
from hessnet.model.committee import Member, Minibatches
from hessnet.network.forward import Forward
from hessnet.network.projection import FixedLayer, Projection
from hessnet.optimize.minibatch import Descent, falling_rates
from hessnet.targets.problem import Problem

Matrices = list[np.ndarray]
"""Each layer's weights, with its biases as the last column."""


@dataclass(frozen=True)
class Wide:
    """The fixed units below a network, and how they are centred and scaled for its training."""

    units: Projection
    centres: np.ndarray
    scales: np.ndarray
    network: Network

    @classmethod
    def of(cls, units: Projection, scales: Any, hidden: tuple[int, ...], problem: Problem) -> Wide:
        centres = units(problem.features[:: 1 + len(problem) // tuning.SCREENING_ROWS]).mean(0)
        sizes = [len(centres), *hidden, problem.targets.shape[1]]
        return cls(units, centres, scales, Network(sizes, activation="silu", output=problem.output))

    def favouring(self, effects: np.ndarray) -> Wide:
        """With larger scales for the features that have larger `effects`."""
        shares = effects / (effects.max() + 1e-300)
        factors = (shares + tuning.LEAST_RELEVANCE) ** tuning.RELEVANCE_POWER
        feature = np.unique(np.asarray(self.units.picks), return_inverse=True)[1]
        return replace(self, scales=self.scales * (factors / np.sqrt((factors**2).mean()))[feature])

    def unscaled(self, matrices: Matrices) -> Matrices:
        """In float64, for the fixed units as they are."""
        first, *later = (matrix.astype(float) for matrix in matrices)
        first[:, :-1] *= self.scales
        first[:, -1] -= first[:, :-1] @ self.centres
        return [first, *later]

    def inputs(self, features: np.ndarray) -> np.ndarray:
        z = self.units(features.astype(np.float32))
        z -= self.centres.astype(np.float32)
        return np.multiply(z, self.scales.astype(np.float32), out=z)

    def forward(self, matrices: Matrices, X: np.ndarray) -> Forward:
        return Forward(self.network.layout, [None, *matrices], X)

    def outputs(self, matrices: Matrices, X: np.ndarray) -> np.ndarray:
        return self.forward(matrices, X).a[-1].T.astype(float)

    def start(self, problem: Problem, rng: np.random.Generator, **options: float) -> Descent:
        """It begins by predicting the mean."""
        each = pairwise(self.network.sizes)
        matrices = [np.c_[rng.normal(0, n**-0.5, (units, n)), np.zeros(units)] for n, units in each]
        matrices[-1] *= tuning.WIDE_LAST_SCALE
        if problem.likelihood.of_classes:
            shares = np.average(problem.targets, 0, problem.weights[:, 0]).clip(1e-4, 1 - 1e-4)
            matrices[-1][:, -1] = np.log(shares / (1 - shares if len(shares) == 1 else 1))
        return Descent(self.network, matrices, self.inputs(problem.features), rng, **options)

    def member(
        self, matrices: Matrices, problem: Problem, beta: Any
    ) -> tuple[Posterior, Projection]:
        """The last layer's prior is as wide as its weights are; for classes, narrower."""
        *hidden, last = map(as_float32_holds, self.unscaled(matrices))
        layers = (FixedLayer(m[:, :-1].T.copy(), m[:, -1].copy(), "silu") for m in hidden)
        projection = self.units.then(*layers)
        network = Network(self.network.sizes[-2:], output=problem.output)
        w, loss = network.pack([(last[:, :-1], last[:, -1])]), problem.loss(network, projection)
        form = cheapest_form(loss, tuning.LAST_LAYER_WORK)
        prior = len(w) / (w @ w + 1e-6)
        prior *= 1 if problem.likelihood.has_noise else tuning.CLASS_PRECISION
        return laplace(loss, w, prior, noise_precision=beta, form=form), projection

    @classmethod
    def behind(cls, member: Member, problem: Problem) -> Wide:
        """That of a `member`, from its training rows."""
        below, *hidden = member.projection.layers
        units = Projection(member.projection.picks, (below,))
        assert member.minibatches
        sizes = tuple(len(layer.biases) for layer in hidden)
        return cls.of(units, member.minibatches.scales, sizes, problem)


@dataclass
class WideTrial:
    recipe: Recipe
    fold: int
    wide: Wide
    seen: Problem
    held: Problem
    seed: int
    stops: list[Matrices] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    """How many it had taken at each stop."""
    curve: list[tuple[float, float]] = field(default_factory=list)

    def run(self, rng: np.random.Generator, *, to_the_end: bool) -> None:
        """Each stop has twice the steps of the last. Once it clearly overfits, the last repeats."""
        wide, seen = self.wide, self.seen
        held, descent = wide.inputs(self.held.features), wide.start(seen, rng)
        some = slice(None, None, 1 + len(seen) // len(held))
        rates = falling_rates(steps_for(len(seen), self.recipe.effort), tuning.WIDE_RATE)
        for end in (len(rates) >> n for n in reversed(range(tuning.WIDE_STOPS))):
            errors = [error for _, error in self.curve] or [1.0]
            if to_the_end or errors[-1] <= tuning.WIDE_WORSE * min(errors):
                train(descent, seen, rates[descent.steps : end])
                fitted, unseen = descent.fitted(some), wide.outputs(descent.average, held)
                self.curve.append((seen.on_rows(some).error(fitted), self.held.error(unseen)))
            self.stops.append(descent.average)
            self.steps.append(descent.steps)

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """Each stop's a: (stops, rows, K)."""
        X = self.wide.inputs(features)
        return np.stack([self.wide.outputs(stop, X) for stop in self.stops])

    def held_out_variance(self, stop: int) -> np.ndarray:
        posterior, projection = self._posterior(stop, self.stops[stop], self.seen)
        return posterior.predict(projection(self.held.features))[1]

    def member(
        self, stop: int, problem: Problem, known: JobState | None
    ) -> tuple[JobState, Member]:
        """From one of the stops, it goes on for a while with all the rows."""
        if known is None:
            rng = np.random.default_rng([self.seed, 1])
            known = _state([continued(self.wide, self.stops[stop], problem, self.steps[stop], rng)])
        posterior, projection = self._posterior(stop, _stops(known)[0], problem)
        training = Minibatches(self.steps[stop], self.wide.scales)
        return known, Member(self.recipe.name, 1.0, posterior.on_host(), projection, training)

    def _posterior(
        self, stop: int, matrices: Matrices, rows: Problem
    ) -> tuple[Posterior, Projection]:
        """The noise is what the held-out rows show at that stop."""
        held, beta = self.held, np.ones(self.held.targets.shape[1])
        if held.likelihood.has_noise:
            misses = held.misses(
                self.wide.outputs(self.stops[stop], self.wide.inputs(held.features))
            )
            weights = np.broadcast_to(held.weights, misses.shape) + 1e-300
            beta = 1 / np.average(misses**2 + 1 / tuning.MOST_BETA, 0, weights)
        return self.wide.member(matrices, rows, beta)


def run_wide_trial(
    recipe: Recipe,
    problem: Problem,
    folds: np.ndarray,
    fold: int,
    seed: int,
    to_the_end: bool,
    known: JobState | None,
) -> tuple[JobState, WideTrial]:
    """A job. With `to_the_end` it trains on even where the held-out error rises."""
    seen, rng = problem.on_rows(folds != fold), np.random.default_rng(seed)
    units, heights = with_steps(seen.features, recipe.picks(seen), stepped=recipe.stepped)
    wide = Wide.of(units, recipe.first_weight_scale * heights, recipe.hidden, seen)
    if recipe.relevance:
        wide = replace(wide, scales=known["scales"]) if known else _by_relevance(wide, seen, rng)
    trial = WideTrial(recipe, fold, wide, seen, problem.on_rows(folds == fold), seed)
    if known:
        trial.stops, trial.steps = _stops(known), known["steps"].tolist()
        trial.curve = list(map(tuple, known["curve"]))
    else:
        trial.run(rng, to_the_end=to_the_end)
    found = {"scales": wide.scales, "steps": np.array(trial.steps), "curve": np.array(trial.curve)}
    return found | _state(trial.stops), trial


def steps_for(rows: int, effort: float) -> int:
    return int(effort * tuning.WIDE_STEPS * (rows / 1000) ** 0.5) + tuning.LEAST_WIDE_STEPS


def train(descent: Descent, problem: Problem, rates: np.ndarray) -> None:
    """Censored values get new working targets a few times on the way."""
    for part in np.array_split(rates, tuning.WIDE_ROUNDS if problem.is_censored else 1):
        working = problem.around(descent.fitted() if problem.is_censored else problem.targets)
        descent.run(working.targets, working.weights, part)


def continued(
    wide: Wide, matrices: Matrices, problem: Problem, steps: int, rng: np.random.Generator
) -> Matrices:
    """A network that has taken so many steps on most of these rows, after it has met them all."""
    descent = Descent(wide.network, matrices, wide.inputs(problem.features), rng)
    rates = falling_rates(int(tuning.FINISHING_SHARE * steps), tuning.FINISHING_RATE)
    train(descent, problem, rates)
    return descent.average


def _by_relevance(wide: Wide, problem: Problem, rng: np.random.Generator) -> Wide:
    """Scaled by how much each feature moves a smaller network after a short training."""
    pilot = Wide.of(wide.units, wide.scales, tuning.PILOT_UNITS, problem)
    descent, steps = pilot.start(problem, rng), steps_for(len(problem), tuning.PILOT_EFFORT)
    train(descent, problem, falling_rates(steps, tuning.WIDE_RATE))
    X = pilot.inputs(problem.features[rng.permutation(len(problem))[: tuning.PILOT_ROWS]])
    forward = pilot.forward(descent.average, X)
    # With random signs, one backward pass serves all outputs.
    signs = rng.choice(np.array([-1, 1], np.float32), forward.a[-1].shape)
    changes = Backward(forward, signs).pull(forward.layout.layers[0]) * (X - np.roll(X, 1, 0)).T
    starts = np.unique(np.asarray(wide.units.picks), return_index=True)[1]
    return wide.favouring(np.sqrt((np.add.reduceat(changes.astype(float), starts) ** 2).mean(1)))


def _state(stops: list[Matrices]) -> JobState:
    each = {f"{s} {n}": matrix for s, stop in enumerate(stops) for n, matrix in enumerate(stop)}
    return each | {"stops": len(stops), "layers": len(stops[0])}


def _stops(state: JobState) -> list[Matrices]:
    layers = range(state["layers"])
    return [[state[f"{s} {n}"].astype(np.float32) for n in layers] for s in range(state["stops"])]
