"""The error bar: noise that may vary with the inputs, and the committee's own uncertainty.

A target is Student's t around the prediction, with squared scale noise(x) + factor · variance(x).
All of it is fitted to the errors on held-out rows.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior
from hessnet.data.encoding import MISSING, Encoder
from hessnet.data.screening import screened
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.merging import FEW_ROWS, Merged
from hessnet.derivatives.network import Network
from hessnet.network.passes import job
from hessnet.targets.problem import Problem

_FLOOR = 1e-20  # of a squared scale, for standardised targets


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
    if_missing: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """For each column, what a gap adds to the squared scale; likewise for an unseen category."""
    if_unseen: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def with_effects(self, effects: np.ndarray, encoder: Encoder, rows: int) -> "Noise":
        """A value that is not known adds the variance of its column's effect.

        Where training had many gaps in a column, the errors that they cause are in the noise.
        """
        marks, gaps = encoder.kind == MISSING, np.zeros(len(effects))
        gaps[encoder.column[marks]] = rows * encoder.features_scale.centre[marks]
        added = effects**2 * (self.degrees - 2) / self.degrees
        if_missing = added / (1 + (gaps / tuning.MANY_GAPS) ** 2)
        return replace(self, if_missing=if_missing, if_unseen=added * encoder.labelled)

    def for_committee(self, chance: np.ndarray) -> "Noise":
        """Each row was held out by a few trials only; all the members together err less by chance.

        `chance` is that of the trials, as a part of each row's squared scale.
        """
        usual = min(float(np.minimum(chance, 4).mean()), tuning.MOST_AVERAGED)
        left = 1 - tuning.AVERAGED_AWAY * usual
        return replace(self, level=self.level * left, factor=self.factor * left)

    def at(self, features: Array, mean: Array) -> Array:
        """The noise's part of the squared scale. It and the prediction `mean` are (N, 1)."""
        X = np.concatenate([features[:, self.features], mean], axis=1)
        if len(X) <= FEW_ROWS:
            logs = self._merged.forward(X).a[-1].T
        else:
            logs = np.concatenate([self.network.predict(w, X) for w in self.weights], axis=1)
        return self.level * np.exp(logs.mean(1, keepdims=True).clip(*self.limits))

    @cached_property
    def _merged(self) -> Merged:
        count = len(self.weights)
        return Merged([self.network] * count, list(self.weights), [None] * count)


def fit_noises(problem: Problem, mean: np.ndarray, variance: np.ndarray, seed: int) -> list[Noise]:
    """From the held-out `mean` and `variance` of each row and target."""
    with job(steps=tuning.NOISE_STEPS):
        fit = partial(_fit_noise, problem, mean, variance, seed)
        return parallel_map(fit, range(mean.shape[1]))


def _fit_noise(
    problem: Problem, means: np.ndarray, variances: np.ndarray, seed: int, k: int
) -> Noise:
    weights = np.broadcast_to(problem.weights, problem.targets.shape)[:, k]
    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // tuning.NOISE_ROWS]
    features, mean = problem.features[rows], means[rows, k]
    weights = weights[rows] / weights[rows].mean()
    squares = (problem.targets[rows, k] - mean) ** 2 + _FLOOR
    level = float(np.median(squares) + 0.2 * squares.mean())
    squares, variance = squares / level, variances[rows, k] / level

    chosen = np.arange(features.shape[1])
    if len(chosen) > tuning.NOISE_INPUTS:
        chosen = _telling(features, np.log(squares + 0.1), weights)
    X = np.c_[features[:, chosen], mean]
    units = int(np.clip(len(X) ** tuning.NOISE_UNITS_POWER, *tuning.NOISE_UNITS))
    network = Network([X.shape[1], units, 1])
    seeds = range(seed, seed + tuning.NOISE_FITS)
    found = [_fit_shape(network, X, squares, variance, weights, each) for each in seeds]
    fits, left_out = zip(*found, strict=True)
    shape, unseen = np.mean([network.predict(w, X)[:, 0] for w in fits], 0), np.mean(left_out, 0)
    scale, factor, degrees = _calibrate(np.exp(unseen), variance, squares, weights)
    limits = float(shape.min()), float(shape.max())
    return Noise(chosen, network, np.stack(fits), level * scale, limits, factor, degrees)


def t_log_density(squares: np.ndarray, squared_scale: np.ndarray, degrees: object) -> np.ndarray:
    nu = np.asarray(degrees)
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * squared_scale) / 2
    return constant - (nu + 1) / 2 * np.log1p(squares / (nu * squared_scale))


def _telling(features: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of many features, those that explain the errors' sizes better than the best would by luck."""
    chosen = screened(features, sizes[:, None], weights[:, None], tuning.NOISE_INPUTS)
    squashed, sizes = np.tanh(features[:, chosen].T / 2), sizes - sizes.mean()
    bases = np.linalg.qr(squashed[:, :, None] ** np.arange(3))[0]
    explained = ((sizes @ bases) ** 2).sum(1)
    return chosen[explained > (2 * np.log(features.shape[1]) + 4) * sizes.var()]


def _fit_shape(
    network: Network,
    X: np.ndarray,
    squares: np.ndarray,
    variance: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fisher scoring: each step fits a working target by least squares, under the evidence.

    Returns the weights, and what each row's output would be had that row been left out.
    """
    nu, w = tuning.FIRST_DEGREES, network.init(seed)
    w[-network.sizes[1] - 1 :] *= 0.1

    def working(w: np.ndarray) -> Loss:
        output = network.predict(w, X)[:, 0]
        noise = np.exp(output.clip(-30, 30))
        total = noise + tuning.FIRST_FACTOR * variance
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
    noise: np.ndarray, variance: np.ndarray, squares: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """The most probable factors on the two parts, and degrees of freedom."""
    usual = np.log([1, tuning.FIRST_FACTOR, tuning.USUAL_DEGREES])

    def surprise(logs: np.ndarray) -> float:
        scale, factor, degrees = np.exp(logs)
        likelihood = weights @ t_log_density(squares, scale * noise + factor * variance, degrees)
        belief = sum((logs - usual) ** 2 / (8, 1, 2))  # log-normal priors, the first one weak
        return float(belief - likelihood) / len(weights)

    bounds = np.log([(1e-4, 1e4), tuning.FACTORS, tuning.DEGREES])
    found = minimize(surprise, usual, method="L-BFGS-B", bounds=bounds)
    scale, factor, degrees = np.exp(found.x).tolist()
    luck = 1 + tuning.LUCK_ROWS / len(weights)
    return scale * luck, factor * luck, degrees
