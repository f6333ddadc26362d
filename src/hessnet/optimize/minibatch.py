"""Stochastic descent for a wide network, in which each layer's step allows for its inputs.

A layer's curvature is about mean(δδᵀ) ⊗ mean(zzᵀ). Dividing its gradient by the second factor costs
one product, and spares most of the steps that correlated inputs would take. The first layer's
inputs never change, so it is trained along their principal axes, where that factor is diagonal.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg.blas import saxpy, sdot, sscal

from hessnet import tuning
from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import Rows, Terms
from hessnet.arrays.threads import check_cancelled
from hessnet.arrays.triangular import cholesky, eigenpairs, invert_lower
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import Record
from hessnet.network.forward import Forward
from hessnet.network.passes import Pass
from hessnet.optimize.deadline import has_time_for

_WIDTH_STEP = 32  # inputs are padded to a multiple, so that the folds share one compiled pass
_AXES_ROWS = 4000
_TIDY_EVERY = 4  # steps, since decay and averaging are both far slower than that


class Descent:
    """On the rows X, in float32. Weights come and go as each layer's augmented matrix.

    The updates use SciPy's BLAS, which keeps the interpreter's lock: handing it to another thread
    takes longer than they do.
    """

    def __init__(
        self,
        network: Network,
        matrices: list[np.ndarray],
        X: np.ndarray,
        rng: np.random.Generator,
        decay: float = tuning.WIDE_DECAY,
    ) -> None:
        self.steps, self._rng, self._decay, self._whiten_at = 0, rng, decay, 0
        self._axes, variances = _principal_axes(X)
        self._X, self._sizes = X @ self._axes[:-1, :-1], [matrix.size for matrix in matrices]
        self._inverses = [1 / (variances + tuning.WHITEN_DAMPING)]
        self._covariances: list[np.ndarray] = []
        network = Network([self._X.shape[1], *network.sizes[1:]], **network.settings())
        self._layout = network.layout
        self._gradient = Pass(network, _gradient, network.cost(3), packed=False)
        turned = matrices[0] @ self._axes, *matrices[1:]
        self._w = np.concatenate([matrix.ravel() for matrix in turned], dtype=np.float32)
        self._average, self._momentum, self._step = self._w.copy(), 0 * self._w, 0 * self._w
        self._matrices, self._parts = self._by_layer(self._w), self._by_layer(self._step)

    @property
    def average(self) -> list[np.ndarray]:
        """The weights, smoothed over the last steps."""
        first, *later = self._by_layer(self._average.copy())
        return [first @ self._axes.T, *later]

    def fitted(self, rows: slice = slice(None)) -> np.ndarray:
        """The outputs' a under the `average`, for some of its own rows."""
        matrices = [None, *self._by_layer(self._average)]
        return Forward(self._layout, matrices, self._X[rows]).a[-1].T.astype(float)

    def run(self, targets: np.ndarray, weights: np.ndarray, rates: np.ndarray) -> None:
        """A step at each of the `rates`, for as long as there is time."""
        targets, weights = (each.astype(np.float32) for each in (targets, weights / weights.mean()))
        seconds, batches = 0.0, self._batches(self._X, targets, weights)
        for number, (rate, rows) in enumerate(zip(rates.tolist(), batches, strict=False), 1):
            check_cancelled()
            if not has_time_for(seconds):
                return
            if self.steps >= self._whiten_at:
                self._whiten(rows.columns[0])
            started, gradients = (
                time.perf_counter(),
                self._gradient.sum_at_once(rows, self._matrices),
            )
            self._move([gradients[n + 1] for n in range(len(self._sizes))], rate)
            self.steps += 1
            if number % _TIDY_EVERY == 0 or number == len(rates):
                self._tidy(rate, (number - 1) % _TIDY_EVERY + 1)
            seconds = time.perf_counter() - started

    def _by_layer(self, flat: np.ndarray) -> list[np.ndarray]:
        return [flat[each.span].reshape(each.units, -1) for each in self._layout.weighted]

    def _batches(self, *columns: np.ndarray) -> Iterator[Rows]:
        size, order = batch_rows(count := len(self._X)), np.zeros(0, int)
        while True:
            order = np.r_[order, self._rng.permutation(count)]
            used, order = np.split(order, [len(order) // size * size])
            shuffled = [column.take(used, 0) for column in columns]
            for start in range(0, len(used), size):
                yield Rows(*[column[start : start + size] for column in shuffled])

    def _whiten(self, X: np.ndarray) -> None:
        """Ever more seldom, since the layers' inputs settle."""
        fresh = [z @ z.T for z in Forward(self._layout, [None, *self._matrices], X).inputs[2:]]
        each = zip(self._covariances or fresh, fresh, strict=True)
        self._covariances = [tuning.WHITEN_MEMORY * (old - new) + new for old, new in each]
        self._inverses[1:], self._whiten_at = [], self.steps + tuning.WHITEN_EVERY + self.steps // 5
        for covariance in self._covariances:
            damping = tuning.WHITEN_DAMPING * np.eye(len(covariance), dtype=np.float32)
            root = invert_lower(cholesky(covariance / covariance.diagonal().mean() + damping))
            self._inverses.append(root.T @ root)

    def _move(self, gradients: list[np.ndarray], rate: float) -> None:
        """With Nesterov's momentum. Each layer moves by `rate`, in the root mean square."""
        for gradient, inverse, part in zip(gradients, self._inverses, self._parts, strict=True):
            (np.matmul if inverse.ndim == 2 else np.multiply)(gradient, inverse, out=part)
        saxpy(sscal(tuning.MOMENTUM, saxpy(self._step, self._momentum)), self._step)
        for matrix, part, size in zip(self._matrices, self._parts, self._sizes, strict=True):
            step = part.ravel()
            saxpy(step, matrix.ravel(), a=-rate * (size / (sdot(step, step) + 1e-24)) ** 0.5)

    def _tidy(self, rate: float, steps: int) -> None:
        """The decay and the averaging of so many steps."""
        for matrix in self._matrices:
            matrix[:, :-1] *= (1 - rate * self._decay) ** steps
        kept = (1 - max(1 / tuning.AVERAGED_STEPS, 4 / (self.steps + 4))) ** steps
        saxpy(self._w, sscal(kept, self._average), a=1 - kept)


def _gradient(network: Network, columns: Sequence[Array], *matrices: Array) -> Terms:
    return Record(network, [None, *matrices], columns).backward().summed_by_weights().items()


def _principal_axes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of centred inputs and the bias, as padded columns; and their variances over the mean one."""
    some, width = X[:: 1 + len(X) // _AXES_ROWS], -(-X.shape[1] // _WIDTH_STEP) * _WIDTH_STEP
    axes, variances = np.zeros((X.shape[1] + 1, width + 1), np.float32), np.zeros(width + 1)
    own = slice(X.shape[1])
    variances[own], axes[own, own] = eigenpairs(some.T @ some / len(some))
    variances[-1] = axes[-1, -1] = 1
    return axes, (variances * len(axes) / variances.sum()).astype(np.float32)


def batch_rows(rows: int) -> int:
    return min(rows, int(tuning.BATCH_ROWS * max(1, rows / 1000) ** 0.5))


def falling_rates(steps: int, highest: float) -> np.ndarray:
    """Half a cosine, after a short rise."""
    step = np.arange(1, steps + 1)
    rise = np.minimum(1, step / tuning.RISING_STEPS)
    return highest * rise * np.cos(np.pi / 2 * step / (steps + 1)) ** 2
