"""The book's approximations, as `hessnet.approximate`. Each has an exact method beside it.

Differences are taken in float64. The default steps balance truncation against rounding for
weights and inputs of about unit size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from hessnet.arrays.memory import require_memory
from hessnet.derivatives.diagonal import uncoupled_diagonal_terms
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network

__all__ = [
    "OuterProductInverse",
    "diagonal_without_cross_terms",
    "gradient_by_differences",
    "hessian_by_error_differences",
    "hessian_by_gradient_differences",
    "jacobian_by_differences",
]

_VECTORS_AT_ONCE = 256


def gradient_by_differences(
    loss: Loss, w: Any, *, step: float | None = None, central: bool = True
) -> np.ndarray:
    """Central differences of the error (5.69), wrong by O(step²); or forward (5.68), O(step)."""
    w = _double(loss.network.checked_weights(w))
    return _differences(loss.value, w, step, central)


def jacobian_by_differences(
    network: Network, w: Any, X: Any, *, step: float | None = None
) -> np.ndarray:
    """∂y/∂x by central differences (5.77), shaped (N, K, D)."""
    X = _double(network.checked_inputs(X))
    return _differences(lambda X: network.predict(w, X), X, step)


def hessian_by_gradient_differences(loss: Loss, w: Any, *, step: float | None = None) -> np.ndarray:
    """Central differences of the gradient (5.91), made symmetric: O(W²) per row."""
    w = _double(loss.network.checked_weights(w))
    _require_square(len(w))
    columns = _differences(loss.gradient, w, step)
    return (columns + columns.T) / 2


def hessian_by_error_differences(loss: Loss, w: Any, *, step: float | None = None) -> np.ndarray:
    """Four values of the error for each pair of weights (5.90): O(W³) per row."""
    w = _double(loss.network.checked_weights(w))
    _require_square(len(w))
    step = 1e-4 if step is None else step
    return _differences(lambda w: _differences(loss.value, w, step), w, step)


def diagonal_without_cross_terms(loss: Loss, w: Any) -> np.ndarray:
    """The O(W) diagonal (5.81), which leaves out how two units of a later layer are coupled.

    It is exact for one hidden layer and a linear or sigmoid output.
    """
    sums = loss.hessian(w).sum_records(uncoupled_diagonal_terms, loss.network.cost(sweeps=4))
    return loss.network.layout.vector(sums)


class OuterProductInverse:
    """(Σ bbᵀ + αI)⁻¹, built up from I/α without inverting it (5.86 to 5.89).

    Σ bbᵀ is the Gauss-Newton matrix, which stands in for the Hessian. Rows enter a block at a
    time, which gives what the book's one-row updates give, at the speed of matrix products.
    """

    def __init__(self, n_weights: int, *, alpha: float) -> None:
        if not 0 < alpha < np.inf:
            raise ValueError(f"alpha must be positive, not {alpha}")
        _require_square(n_weights)
        self.matrix = np.eye(n_weights) / alpha

    def add(self, loss: Loss, w: Any) -> OuterProductInverse:
        """Take in the rows of `loss`, now or at any later time."""
        W, outputs = len(self.matrix), loss.network.sizes[-1]
        if loss.network.n_weights != W:
            raise ValueError(f"the network has {loss.network.n_weights} weights, the inverse {W}")
        curvature = loss.gauss_newton(_double(loss.network.checked_weights(w)))
        for block in loss.rows.in_order(max(1, min(W, _VECTORS_AT_ONCE) // outputs)):
            b = np.hstack(curvature.record(block).root_backward().by_weights())
            moved = self.matrix @ b
            root = cholesky(np.eye(b.shape[1]) + b.T @ moved, lower=True)
            half = solve_triangular(root, moved.T, lower=True)
            self.matrix = self.matrix - half.T @ half
        return self


def _differences(
    function: Callable[[np.ndarray], Any], at: np.ndarray, step: float | None, central: bool = True
) -> np.ndarray:
    """The slopes of `function` along the last axis of `at`, as the last axis of the result."""
    step = step if step is not None else 1e-5 if central else 1e-8
    if not 0 < step < np.inf:
        raise ValueError(f"step must be positive, not {step}")

    def moved(index: int, by: float) -> Any:
        point = at.copy()
        point[..., index] += by
        return function(point)

    indices = range(at.shape[-1])
    if central:
        return np.stack([moved(i, step) - moved(i, -step) for i in indices], -1) / (2 * step)
    here = function(at)
    return np.stack([moved(i, step) - here for i in indices], -1) / step


def _double(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=np.float64)


def _require_square(size: int) -> None:
    what = f"Building a dense {size:,} × {size:,} matrix"
    require_memory(24 * size * size, what, "Products and solve of loss.hessian(w) need none.")
