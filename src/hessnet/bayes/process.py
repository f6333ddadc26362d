"""A Gaussian process as a layer of fixed sine units, so that it keeps no rows.

With frequencies drawn from a kernel's spectrum, a Bayesian linear model on those units has about
that kernel. Student's t with 5 degrees of freedom is the spectrum of the Matérn 5/2 kernel.
"""

from typing import NamedTuple

import numpy as np
import scipy

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.network.projection import FixedLayer

_SWITCHED_OFF = 1e16  # the precision of a weight from another target's unit


class Process(NamedTuple):
    sines: FixedLayer
    precisions: np.ndarray
    """For each target, of its weights and then its bias."""
    noise: np.ndarray
    """For each target, its variance beyond the known errors."""


def fit_processes(X: np.ndarray, targets: np.ndarray, weights: np.ndarray, seed: int) -> Process:
    """A few targets each get units of their own, since one may wiggle where another is straight."""
    if not 1 < (count := targets.shape[1]) <= tuning.OWN_PROCESSES:
        return fit_process(X, targets, weights, seed)
    weights = np.broadcast_to(weights, targets.shape)
    each = [fit_process(X, targets[:, [k]], weights[:, [k]], seed) for k in range(count)]
    layers, precisions, noises = zip(*each, strict=True)
    frequencies, phases, names = zip(*layers, strict=True)
    own = np.concatenate(precisions)
    by_unit = np.where(np.eye(count, dtype=bool)[:, :, None], own[:, :-1], _SWITCHED_OFF)
    sines = FixedLayer(np.hstack(frequencies), np.hstack(phases), names[0])
    return Process(sines, np.c_[by_unit.reshape(count, -1), own[:, -1]], np.hstack(noises))


def fit_process(
    X: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    seed: int,
    errors: Array = 0.0,
    starts: int | None = None,
) -> Process:
    """The most probable length for each input, and signal and noise for each standardised target.

    `errors` are variances that are known to add to the noise.
    """
    (_, D), K, M = X.shape, targets.shape[1], tuning.FREQUENCIES
    rng = np.random.default_rng(seed)
    # High frequencies are rare but give the detail, so they are drawn more often and weigh less.
    steps, power = (np.arange(M) + 0.5) / M, tuning.DETAIL_POWER
    spectrum = rng.standard_normal((D, M)) / np.sqrt(
        2 * scipy.special.gammaincinv(2.5, steps**power) / 5
    )
    shares = np.tile(power * steps ** (power - 1) / M, 2)
    weights, errors = np.broadcast_arrays(weights, errors, targets)[:2]
    priors = [(tuning.USUAL_LENGTH * D**0.5, tuning.LENGTH_SPREAD)] * D
    usual, spreads = np.transpose(priors + [tuning.SIGNAL_PRIOR] * K + [tuning.NOISE_PRIOR] * K)

    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        lengths, signals, noises = np.split(np.exp(logs), [D, D + K])
        angles = X / lengths @ spectrum
        units = np.c_[np.sin(angles), np.cos(angles)]
        kernel, by_kernel = (units * shares) @ units.T + 1, np.zeros((len(X), len(X)))
        gradient = (logs - np.log(usual)) / spreads**2
        value = gradient @ (logs - np.log(usual)) / 2
        for k in range(K):
            pairs = np.ix_(own := np.flatnonzero(weights[:, k]), own)
            noise = noises[k] / weights[own, k]
            covariance = signals[k] * kernel[pairs] + np.diag(noise + errors[own, k])
            inverse = np.linalg.inv(covariance)
            pull = inverse @ targets[own, k]
            value += (pull @ targets[own, k] + np.linalg.slogdet(covariance)[1]) / 2
            by_covariance = (inverse - np.outer(pull, pull)) / 2
            by_kernel[pairs] += signals[k] * by_covariance
            gradient[D + k] += signals[k] * np.vdot(by_covariance, kernel[pairs])
            gradient[D + K + k] += by_covariance.diagonal() @ noise
        by_units = 2 * shares * (by_kernel @ units)
        by_angles = by_units[:, :M] * units[:, M:] - by_units[:, M:] * units[:, :M]
        gradient[:D] -= ((X.T @ by_angles) * spectrum).sum(1) / lengths
        return value, gradient

    bounds = np.log([(0.02, 1e3)] * D + [(1e-4, 1e3)] * K + [(1e-7, 1e2)] * K)
    options = {"maxiter": tuning.PROCESS_STEPS, "ftol": 1e-5}
    found = []
    for shorter, noise in tuning.PROCESS_STARTS[
        :starts
    ]:  # few rows can be read as a curve or as noise
        start = np.log(np.r_[usual[:D] / shorter, np.ones(K), np.full(K, noise)])
        found.append(
            scipy.optimize.minimize(surprise, start, jac=True, bounds=bounds, options=options)
        )
    lengths, signals, noises = np.split(np.exp(min(found, key=lambda f: f.fun).x), [D, D + K])
    sines = FixedLayer(
        np.tile(spectrum / lengths[:, None], 2), np.repeat([0, np.pi / 2], M), "sine"
    )
    return Process(sines, 1 / np.outer(signals, np.r_[shares, 1]), noises)
