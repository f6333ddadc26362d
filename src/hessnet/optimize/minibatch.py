"""Stochastic descent for a wide network, in which each layer's step allows for its inputs.

A layer's curvature is about mean(δδᵀ) ⊗ mean(zzᵀ). Dividing its gradient by the second factor costs
one product, and spares most of the steps that correlated inputs would take.
"""

import time
from collections.abc import Iterator

import numpy as np

from hessnet import tuning
from hessnet.arrays.threads import check_cancelled
from hessnet.derivatives.backward import Backward
from hessnet.derivatives.network import Network
from hessnet.network.forward import Forward
from hessnet.optimize.deadline import has_time_for


class Descent:
    """In float32. `average` holds the augmented matrices, smoothed over the last steps."""

    def __init__(
        self,
        network: Network,
        matrices: list[np.ndarray],
        rng: np.random.Generator,
        decay: float = tuning.WIDE_DECAY,
    ) -> None:
        self.network, self.steps, self._rng, self._decay = network, 0, rng, decay
        self._matrices = [matrix.astype(np.float32) for matrix in matrices]
        self.average = [matrix.copy() for matrix in self._matrices]
        self._momenta = [np.zeros_like(matrix) for matrix in self._matrices]
        self._covariances: list[np.ndarray] = []
        self._inverses: list[np.ndarray] = []
        self._whiten_at = 0

    def run(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, rates: np.ndarray
    ) -> None:
        """A step at each of the `rates`, for as long as there is time."""
        targets, weights = (each.astype(np.float32) for each in (targets, weights / weights.mean()))
        layout, likelihood, seconds = self.network.layout, self.network.likelihood, 0.0
        for rate, rows in zip(rates.tolist(), self._batches(len(X)), strict=False):
            check_cancelled()
            if not has_time_for(seconds):
                return
            started = time.perf_counter()
            forward = Forward(layout, [None, *self._matrices], X[rows])
            if self.steps >= self._whiten_at:
                self._whiten(forward.inputs[1:])
            seed = likelihood.delta(forward.a[-1], targets[rows].T) * weights[rows].T
            gradients = Backward(forward, seed).summed_by_weights()
            self.steps += 1
            for n in range(len(self._matrices)):
                self._step(n, gradients[n + 1], rate)
            seconds = time.perf_counter() - started

    def _batches(self, count: int) -> Iterator[np.ndarray]:
        size, order = batch_rows(count), np.zeros(0, int)
        while True:
            if len(order) < size:
                order = np.r_[order, self._rng.permutation(count)]
            yield order[:size]
            order = order[size:]

    def _whiten(self, inputs: list[np.ndarray]) -> None:
        """Ever more seldom, since the layers' inputs settle."""
        fresh = [z @ z.T for z in inputs]
        each = zip(self._covariances or fresh, fresh, strict=True)
        self._covariances = [tuning.WHITEN_MEMORY * (old - new) + new for old, new in each]
        self._inverses, self._whiten_at = [], self.steps + tuning.WHITEN_EVERY + self.steps // 5
        for covariance in self._covariances:
            damping = tuning.WHITEN_DAMPING * np.eye(len(covariance), dtype=np.float32)
            self._inverses.append(
                np.linalg.inv(covariance / covariance.diagonal().mean() + damping)
            )

    def _step(self, n: int, gradient: np.ndarray, rate: float) -> None:
        """With Nesterov's momentum. The weights move by `rate`, in the root mean square."""
        matrix, momentum, average = self._matrices[n], self._momenta[n], self.average[n]
        momentum += gradient
        momentum *= tuning.MOMENTUM
        gradient += momentum
        step = gradient @ self._inverses[n]
        step *= rate * step.size**0.5 / (float(np.linalg.norm(step)) + 1e-12)
        matrix[:, :-1] *= 1 - rate * self._decay
        matrix -= step
        np.subtract(matrix, average, out=step)
        step *= max(1 / tuning.AVERAGED_STEPS, 4 / (self.steps + 4))
        average += step


def batch_rows(rows: int) -> int:
    return min(rows, int(tuning.BATCH_ROWS * max(1, rows / 1000) ** 0.5))


def falling_rates(steps: int, highest: float) -> np.ndarray:
    """Half a cosine, after a short rise."""
    step = np.arange(1, steps + 1)
    rise = np.minimum(1, step / tuning.RISING_STEPS)
    return highest * rise * np.cos(np.pi / 2 * step / (steps + 1)) ** 2
