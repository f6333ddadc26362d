"""The error bar: noise that may vary with the inputs, and the committee's own uncertainty.

On its latent scale, a target's errors have the squared scale noise(x) + factor · variance(x).
All of it is fitted to the errors on held-out rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
import scipy

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior
from hessnet.data.encoding import MISSING, Encoder
from hessnet.data.screening import screened
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.merging import FEW_ROWS, Merged, outputs_of
from hessnet.derivatives.network import Network
from hessnet.network.passes import job
from hessnet.network.projection import Projection
from hessnet.targets.base import Unseen
from hessnet.targets.errors import Shape

_FLOOR = 1e-20  # of a squared scale, for standardised targets
_MERGED_TARGETS = 10  # the zeros between their networks grow as the square of this


@dataclass(frozen=True)
class Noise:
    """For one target. `network` gives the log noise from some features and the prediction."""

    features: np.ndarray
    network: Network
    weights: np.ndarray
    """A row for each of a few fits, whose outputs are averaged."""
    level: float
    limits: tuple[float, float]
    """The network's range in training, beyond which it is not believed."""
    factor: float
    degrees: float
    skew: float = 0.0
    shift: float = 0.0
    """Of the errors' mean, which least squares can miss where values are cut off."""
    usual_model: float = 0.0
    """The model's usual part of the squared scale."""
    centring: float = 0.0
    """A further shift for the expected value alone, which hangs on tails that quantiles do not."""
    if_missing: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """For each column, what a gap adds to the squared scale; likewise for an unseen category."""
    if_unseen: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def with_effects(self, effects: np.ndarray, encoder: Encoder, rows: int) -> Noise:
        """A value that is not known adds the variance of its column's effect.

        Where training had many gaps in a column, the errors that they cause are in the noise.
        """
        marks, gaps = encoder.kind == MISSING, np.zeros(len(effects))
        gaps[encoder.column[marks]] = rows * encoder.features_scale.centre[marks]
        added = effects**2 / self.shape.variance
        if_missing = added / (1 + (gaps / tuning.MANY_GAPS) ** 2)
        return replace(self, if_missing=if_missing, if_unseen=added * encoder.labelled)

    def for_committee(self, chance: np.ndarray) -> Noise:
        """Each row was held out by a few trials only; all the members together err less by chance.

        `chance` is that of the trials, as a part of each row's squared scale.
        """
        usual = min(float(np.minimum(chance, 4).mean()), tuning.MOST_AVERAGED)
        left = 1 - tuning.AVERAGED_AWAY * usual
        return replace(self, level=self.level * left, factor=self.factor * left)

    def adjusted(self, step: float, variance: float) -> Noise:
        """To the members, whose usual `variance` cannot count for more than the trials' did."""
        factor = (
            min(self.factor, self.usual_model / (variance + _FLOOR))
            if self.usual_model
            else self.factor
        )
        return replace(self, centring=float(self.centring + step), factor=float(factor))

    def at(self, features: Array, mean: Array) -> Array:
        """The noise's part of the squared scale. It and the prediction `mean` are (N, 1)."""
        X = np.concatenate([features[:, self.features], mean], axis=1)
        logs = np.concatenate([outputs_of(self.network, w, X) for w in self.weights], axis=1)
        return _from_logs(logs.mean(1, keepdims=True), self.level, self.limits)

    def slopes(self, features: np.ndarray, mean: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Of `at` by the features, given the (N, features) `slopes` of the `mean`."""
        X, noise = np.c_[features[:, self.features], mean], self.at(features, mean)
        logs = np.mean([self.network.predict(w, X) for w in self.weights], axis=0)
        own = np.mean([self.network.jacobian(w, X)[:, 0] for w in self.weights], axis=0)
        own *= noise * (logs == logs.clip(*self.limits))
        total = own[:, -1:] * slopes
        total[:, self.features] += own[:, :-1]
        return total

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.degrees, self.skew)


class Noises:
    """The noise of all targets. For a few rows, their networks go through one merged network."""

    def __init__(self, noises: Sequence[Noise]) -> None:
        def of_all(name: str) -> np.ndarray:
            return np.array([getattr(noise, name) for noise in noises])

        self.factor, self.usual_model = of_all("factor"), of_all("usual_model")
        self.if_missing, self.if_unseen = of_all("if_missing"), of_all("if_unseen")
        self._noises, self._levels, self._limits = noises, of_all("level"), of_all("limits").T

    def __reduce__(self) -> tuple[Any, ...]:
        return Noises, (self._noises,)

    def at(self, features: Array, outputs: Array) -> Array:
        """`Noise.at` of each target, (N, K)."""
        if type(features) is not np.ndarray or len(features) > FEW_ROWS:
            each = [
                noise.at(features, outputs[:, k : k + 1]) for k, noise in enumerate(self._noises)
            ]
            return np.concatenate(each, axis=1)
        X = np.concatenate([outputs, features], axis=1)
        logs = [averaging @ merged.forward(X).a[-1] for merged, averaging in self._merged]
        return _from_logs(np.concatenate(logs).T, self._levels, self._limits)

    @cached_property
    def _merged(self) -> list[tuple[Merged, np.ndarray]]:
        """For some targets at a time: their networks, and the matrix that averages each one's."""
        found = []
        for some in batched(enumerate(self._noises), _MERGED_TARGETS, strict=False):
            fits = [
                (noise.network, w, Projection(np.r_[len(self._noises) + noise.features, k]))
                for k, noise in some
                for w in noise.weights
            ]
            counts = np.array([len(noise.weights) for _, noise in some])
            averaging = np.diag(1 / counts).repeat(counts, axis=1)
            found.append((Merged(*zip(*fits, strict=True)), averaging))
        return found


def _from_logs(logs: Array, level: Any, limits: Any) -> Array:
    return level * np.exp(logs.clip(*limits))


def fit_noises(unseen: Unseen, shifted: list[bool], seed: int) -> list[Noise]:
    """One for each target. `shifted` says whose errors need not have a mean of 0."""
    with job(steps=tuning.NOISE_STEPS):
        return parallel_map(lambda k: _fit_noise(unseen, k, shifted[k], seed), range(len(shifted)))


def _fit_noise(unseen: Unseen, k: int, shifted: bool, seed: int) -> Noise:
    rows = np.flatnonzero(np.broadcast_to(unseen.problem.weights, unseen.outputs.shape)[:, k])
    rows = rows[:: 1 + len(rows) // tuning.NOISE_ROWS]
    problem, mean = unseen.problem.on_rows(rows), unseen.outputs[rows, k]
    weights = np.broadcast_to(problem.weights, problem.targets.shape)[:, k]
    weights = np.minimum(weights, tuning.HEAVIEST * np.quantile(weights, 0.9))
    weights, working = weights / weights.mean(), problem.around(unseen.outputs[rows])
    lower = upper = problem.targets[:, k]
    errors, shares = np.zeros(len(rows)), np.ones(len(rows))
    if observed := problem.observed:
        lower, upper, errors = observed.lower[:, k], observed.upper[:, k], observed.errors[:, k]
        shares = working.weights[:, k] / (problem.weights * observed.precisions)[:, k]
    squares = shares * (working.targets[:, k] - mean) ** 2 + _FLOOR
    level = float(np.median(squares[shares > 0.5 * shares.max()]) + 0.2 * squares.mean())
    squares, variance, errors = squares / level, unseen.variance[rows, k] / level, errors / level

    chosen = np.arange(problem.features.shape[1])
    if len(chosen) > tuning.NOISE_INPUTS:
        chosen = _telling(problem.features, np.log(squares + 0.1), weights * shares)
    X = np.c_[problem.features[:, chosen], mean]
    units = int(np.clip(len(X) ** tuning.NOISE_UNITS_POWER, *tuning.NOISE_UNITS))
    network, seeds = Network([X.shape[1], units, 1]), range(seed, seed + tuning.NOISE_FITS)
    others = tuning.FIRST_FACTOR * variance + errors
    found = [_fit_logs(network, X, squares, others, weights * shares, each) for each in seeds]
    fits, left_out = zip(*found, strict=True)
    logs, noise = np.mean([network.predict(w, X)[:, 0] for w in fits], 0), np.mean(left_out, 0)

    cells = [(end - mean) / level**0.5 for end in (lower, upper)]
    scale, factor, shape, shift = _calibrate(
        np.exp(noise), variance, errors, cells, weights, shifted
    )
    luck = (
        1
        + tuning.LUCK_ROWS / len(rows)
        + (tuning.LUCK_GROUPS / unseen.groups if unseen.groups else 0)
    )
    return Noise(
        chosen,
        network,
        np.stack(fits),
        level * scale * luck,
        (float(logs.min()), float(logs.max())),
        factor * luck,
        shape.degrees,
        shape.skew,
        shift * level**0.5,
        factor * luck * level * float(np.median(variance)),
    )


def _telling(features: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of many features, those that explain the errors' sizes better than the best would by luck."""
    chosen = screened(features, sizes[:, None], weights[:, None], tuning.NOISE_INPUTS)
    squashed, sizes = np.tanh(features[:, chosen].T / 2), sizes - sizes.mean()
    bases = np.linalg.qr(squashed[:, :, None] ** np.arange(3))[0]
    explained = ((sizes @ bases) ** 2).sum(1)
    return chosen[explained > (2 * np.log(features.shape[1]) + 4) * sizes.var()]


def _fit_logs(
    network: Network,
    X: np.ndarray,
    squares: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fisher scoring: each step fits a working target by least squares, under the evidence.

    `others` is the rest of each row's squared scale. Returns the weights, and
    what each row's output would be had that row been left out.
    """
    nu, w = tuning.FIRST_DEGREES, network.init(seed)
    w[-network.sizes[1] - 1 :] *= 0.1

    def working(w: np.ndarray) -> Loss:
        output = network.predict(w, X)[:, 0]
        noise = np.exp(output.clip(-30, 30))
        total = noise + others
        share = np.maximum(noise / total, 0.1)
        score = noise / total * ((nu + 1) * squares / (nu * total + squares) - 1) / 2
        information = share**2 * nu / (2 * nu + 6)
        return Loss(network, X, output + score / information, weights * information)

    damping = tuning.FIRST_DAMPING * len(X)
    training = Training(working(w), w, Prior.ard(network), np.ones(1), "dense", damping)
    training.gamma_multiplier, training.fixed_noise = tuning.NOISE_GAMMA_MULTIPLIER, True
    of_inputs = np.arange(len(training.prior.precisions)) < X.shape[1]
    training.typical_squares = np.where(of_inputs, 0.01, 1)
    for number in range(tuning.NOISE_STEPS):
        training.step(update=number >= tuning.NOISE_FREE_STEPS and number % 2 == 0)
        training = training.on(working(training.w))
        training.damping = max(training.damping, 1.0)
    loss = training.loss
    output, uncertainty = (part[:, 0] for part in training.posterior().predict(X))
    leverage = np.minimum(uncertainty * np.ravel(loss.rows.columns[2]), 0.5)
    return training.w, output - (loss.targets[:, 0] - output) * leverage / (1 - leverage)


def _calibrate(
    noise: np.ndarray,
    variance: np.ndarray,
    errors: np.ndarray,
    cells: list[np.ndarray],
    weights: np.ndarray,
    shifted: bool,
) -> tuple[float, float, Shape, float]:
    """The most probable factors on the two parts, shape and shift, for errors in `cells`."""
    usual = np.r_[np.log([1, tuning.FIRST_FACTOR, tuning.USUAL_DEGREES]), 0, 0]
    spreads = np.array([2, 0.5**0.5, 1, tuning.SKEW_SPREAD, tuning.SHIFT_SPREAD])

    def surprise(found: np.ndarray) -> float:
        (scale, factor, degrees), (skew, shift) = np.exp(found[:3]), found[3:]
        shape = Shape(degrees, skew)
        scales = np.sqrt(scale * noise + factor * variance + errors / shape.variance)
        logs = shape.log_chance(*((end - shift) / scales for end in cells))
        likelihood = weights @ (logs - np.log(scales) * (cells[0] == cells[1]))
        return float(np.sum(((found - usual) / spreads) ** 2) / 2 - likelihood) / len(weights)

    bounds = [
        *np.log([(1e-4, 1e4), tuning.FACTORS, tuning.DEGREES]),
        tuning.SKEWS,
        (-3 * shifted, 3 * shifted),
    ]
    *logs, skew, shift = scipy.optimize.minimize(
        surprise, usual, method="L-BFGS-B", bounds=bounds
    ).x.tolist()
    scale, factor, degrees = np.exp(logs).tolist()
    return scale, factor, Shape(degrees, skew), shift
