"""Linear systems with a symmetric matrix that may be indefinite."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse.linalg import LinearOperator, minres

_RESTARTS = 6


def factorised(matrix: np.ndarray, damping: float) -> Callable[[np.ndarray], np.ndarray]:
    """A solver for `matrix` + damping · I. Overwrites `matrix`."""
    # Pivoted LU serves any signs, and runs faster than LAPACK's symmetric indefinite routine.
    factor, condition, solve = get_lapack_funcs(("getrf", "gecon", "getrs"), (matrix,))
    matrix[np.diag_indices_from(matrix)] += damping
    # At a unit diagonal, weights on very different scales do not pass for a singular matrix.
    scale = np.sqrt(np.abs(matrix).max(axis=1))
    scale[scale == 0] = 1
    matrix /= scale
    matrix /= scale[:, None]
    norm = np.linalg.norm(matrix, 1)
    lu, pivots, zero_pivot = factor(matrix.T, overwrite_a=True)
    if zero_pivot or not condition(lu, norm)[0] > np.finfo(matrix.dtype).eps:
        raise np.linalg.LinAlgError(
            f"the matrix is singular to {matrix.dtype} precision with damping={damping:g}; "
            "give more damping"
        )
    return lambda b: (solve(lu, pivots, (b.T / scale).T)[0].T / scale).T


def solve_iteratively(operator: LinearOperator, b: np.ndarray, damping: float) -> np.ndarray:
    """MINRES, restarted on the true residual, since its own estimate of that drifts."""
    if b.ndim == 2:
        return np.stack([solve_iteratively(operator, column, damping) for column in b.T], axis=1)
    eps = np.finfo(b.dtype).eps
    size = np.linalg.norm(b)
    x, residual, left = np.zeros_like(b), b, size
    for _ in range(_RESTARTS):
        if left <= eps**0.7 * size:
            break
        step, _ = minres(operator, residual / left, shift=-damping, rtol=eps**0.8, maxiter=2000)
        trial = (x + left * step).astype(b.dtype)
        residual, before = b - operator @ trial - damping * trial, left
        if (after := np.linalg.norm(residual)) < before:
            x, left = trial, after
        if not after < before / 2:
            break
    if left > max(1e-6, eps**0.4) * size:
        raise np.linalg.LinAlgError(
            f"the iterative solver stopped at a relative residual of {left / size:.1e}: the matrix "
            f"is close to singular with damping={damping:g}; give more damping"
        )
    return x
