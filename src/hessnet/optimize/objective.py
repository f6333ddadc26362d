"""What a minimiser works on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hessnet.derivatives.loss import Loss

type Report = Callable[[np.ndarray, float], None]
"""Takes the weights and the value after each step. It raises when the run is to end."""


class Objective:
    """E(w) + ½ Σ αᵢ wᵢ²: a loss, and a Gaussian prior with the given `precisions` α."""

    def __init__(self, loss: Loss, precisions: Any = 0.0) -> None:
        self.loss = loss
        self.precisions = np.broadcast_to(precisions, loss.network.n_weights).astype(float)

    def value(self, w: np.ndarray) -> float:
        return self.loss.value(w) + 0.5 * float(w @ (self.precisions * w))

    def gradient(self, w: np.ndarray) -> np.ndarray:
        return self.loss.gradient(w) + self.precisions * w

    def value_and_gradient(self, w: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.loss.value_and_gradient(w)
        pull = self.precisions * w
        return value + 0.5 * float(w @ pull), gradient + pull

    def hessian_times(self, w: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        hessian = self.loss.hessian(w)
        return lambda v: hessian @ v + self.precisions * v

    def on_rows(self, rows: np.ndarray) -> Objective:
        """Some of the rows with their share of the prior, so that the parts add up to the whole."""
        return Objective(self.loss.on_rows(rows), self.precisions * (len(rows) / self.loss.n_rows))
