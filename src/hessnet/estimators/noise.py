"""The error bar: noise that may vary with the inputs, and the committee's own uncertainty.

A target is Student's t around the prediction, with squared scale noise(x) + factor · variance(x).
All of it is fitted to the errors on held-out rows.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from hessnet.arrays.threads import parallel_map
from hessnet.bayes.evidence import Training
from hessnet.bayes.prior import Prior
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.estimators.encoding import MISSING, Encoder
from hessnet.estimators.inputs import screened
from hessnet.estimators.merging import Merged
from hessnet.estimators.problem import Problem
from hessnet.network.passes import compiling, compiling_once

_FITS, _STEPS, _CAUTION = 3, 24, 1.5
_FIRST_DEGREES, _FIRST_FACTOR = 6.0, 0.5  # assumed while the noise's shape is fitted
_AVERAGED_AWAY = 0.8  # of a single network's chance, by the others of its kind
_MOST_INPUTS = 12
_MANY_GAPS = 12
_MOST_ROWS, _FEW_ROWS = 20_000, 32
_CHOICES = 10  # about how many rows' worth of luck the choices made on the same errors take up
_FLOOR = 1e-20  # of a squared scale, for standardised targets
_DEGREES = 3.0, 100.0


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
        labelled = np.array([bool(labels) for labels in encoder.categories])
        return replace(
            self, if_missing=added / (1 + (gaps / _MANY_GAPS) ** 2), if_unseen=added * labelled
        )

    def squared_scales(
        self, features: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The noise's part and the model's."""
        X = _inputs(features[:, self.features], mean)
        if len(X) <= _FEW_ROWS:
            shape = self._merged.outputs(self._merged.forward(X)).mean(0)[0]
        else:
            shape = np.mean([self.network.predict(w, X)[:, 0] for w in self.weights], axis=0)
        return self.level * np.exp(shape.clip(*self.limits)), self.factor * variance

    @cached_property
    def _merged(self) -> Merged:
        count = len(self.weights)
        return Merged([self.network] * count, list(self.weights), [None] * count)


def squared_scales(
    noises: list[Noise], features: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """The noise's part and the model's for all targets: (2, N, K)."""
    each = zip(noises, mean.T, variance.T, strict=True)
    with compiling_once(len(features)):
        return np.stack([noise.squared_scales(features, *parts) for noise, *parts in each], -1)


def fit_noises(problem: Problem, mean: np.ndarray, variance: np.ndarray, seed: int) -> list[Noise]:
    """From the held-out `mean` and `variance` of each row and target."""
    with compiling(False):
        targets = range(mean.shape[1])
        return parallel_map(
            lambda k: _fit_noise(problem, k, mean[:, k], variance[:, k], seed), targets
        )


def for_whole_committee(noises: list[Noise], avoidable: np.ndarray) -> list[Noise]:
    """Each row was held out by a few trials only; all the members together err less by chance.

    `avoidable` is that chance as a part of each row's squared scale.
    """
    factors = 1 - _AVERAGED_AWAY * np.minimum(np.minimum(avoidable, 4).mean(0), 0.5)
    each = zip(noises, factors.tolist(), strict=True)
    return [replace(noise, level=noise.level * f, factor=noise.factor * f) for noise, f in each]


def _fit_noise(
    problem: Problem, k: int, mean: np.ndarray, variance: np.ndarray, seed: int
) -> Noise:
    weights = np.broadcast_to(problem.weights, problem.targets.shape)[:, k]
    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    features, mean, weights = (
        problem.features[rows],
        mean[rows],
        weights[rows] / weights[rows].mean(),
    )
    squares = (problem.targets[rows, k] - mean) ** 2 + _FLOOR
    level = float(np.median(squares) + 0.2 * squares.mean())
    squares, variance = squares / level, variance[rows] / level

    chosen = np.arange(features.shape[1])
    if len(chosen) > _MOST_INPUTS:
        chosen = _telling(features, np.log(squares + 0.1), weights)
    X = _inputs(features[:, chosen], mean)
    units = int(np.clip(len(X) ** 0.3, 2, 24))
    network = Network([X.shape[1], units, 1])
    fits = [_fit_shape(network, X, squares, variance, weights, seed + i) for i in range(_FITS)]
    shape = np.mean([network.predict(w, X)[:, 0] for w, _ in fits], axis=0)
    unseen = np.mean([left_out for _, left_out in fits], axis=0)
    scale, factor, degrees = _calibrate(np.exp(unseen), variance, squares, weights)
    limits = float(shape.min()), float(shape.max())
    return Noise(
        chosen, network, np.stack([w for w, _ in fits]), level * scale, limits, factor, degrees
    )


def t_log_density(squares: np.ndarray, squared_scale: np.ndarray, degrees: object) -> np.ndarray:
    nu = np.asarray(degrees)
    constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * squared_scale) / 2
    return constant - (nu + 1) / 2 * np.log1p(squares / (nu * squared_scale))


def _inputs(features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.concatenate([features, mean[:, None]], axis=1)


def _telling(features: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of many features, those that explain the errors' sizes better than the best would by luck."""
    chosen = screened(features, sizes[:, None], weights[:, None], _MOST_INPUTS)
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
    nu, w = _FIRST_DEGREES, network.init(seed)
    w[-network.sizes[1] - 1 :] *= 0.1

    def working(w: np.ndarray) -> Loss:
        output = network.predict(w, X)[:, 0]
        noise = np.exp(output.clip(-30, 30))
        total = noise + _FIRST_FACTOR * variance
        share = np.maximum(noise / total, 0.1)
        score = noise / total * ((nu + 1) * squares / (nu * total + squares) - 1) / 2
        information = share**2 * nu / (2 * nu + 6)
        return Loss(network, X, output + score / information, weights * information)

    training = Training(working(w), w, Prior.ard(network), np.ones(1), "dense", 0.05 * len(X))
    training.caution, training.fixed_noise = _CAUTION, True
    training.typical_squares = np.where(
        np.arange(len(training.prior.precisions)) < X.shape[1], 0.01, 1
    )
    for number in range(_STEPS):
        training.step(update=number >= 4 and number % 2 == 0)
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

    def surprise(logs: np.ndarray) -> float:
        scale, factor, degrees = np.exp(logs)
        likelihood = weights @ t_log_density(squares, scale * noise + factor * variance, degrees)
        belief = (
            logs[0] ** 2 / 8
            + (logs[1] - np.log(_FIRST_FACTOR)) ** 2
            + (logs[2] - np.log(10)) ** 2 / 2
        )
        return float(belief - likelihood) / len(weights)

    bounds = np.log([(1e-4, 1e4), (0.1, 10), _DEGREES])
    found = minimize(surprise, np.log([1, _FIRST_FACTOR, 10]), method="L-BFGS-B", bounds=bounds)
    scale, factor, degrees = np.exp(found.x).tolist()
    luck = 1 + _CHOICES / len(weights)
    return scale * luck, factor * luck, degrees
