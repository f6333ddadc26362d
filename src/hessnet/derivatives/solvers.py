"""Linear systems with a symmetric matrix that may be indefinite."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.sparse.linalg import LinearOperator, minres

from hessnet.arrays.namespace import Array, cast, namespace

_RESTARTS = 6


def factorised(matrix: Array, damping: float) -> Callable[[Array], Array]:
    """A solver for `matrix` + damping · I. Overwrites `matrix`."""
    xp = namespace(matrix)
    each = xp.arange(len(matrix), device=matrix.device)
    matrix[each, each] += damping
    # At a unit diagonal, weights on very different scales do not pass for a singular matrix.
    scale = xp.sqrt(xp.max(xp.abs(matrix), axis=1))
    scale[scale == 0] = 1
    matrix /= scale
    matrix /= scale[:, None]
    # Pivoted LU serves any signs, and runs faster than LAPACK's symmetric indefinite routine.
    solve, inverse_condition = (_lapack_lu if xp is np else _device_lu)(matrix)
    if not inverse_condition > xp.finfo(matrix.dtype).eps:
        raise np.linalg.LinAlgError(
            f"the matrix is singular to float{8 * matrix.itemsize} precision with "
            f"damping={damping:g}; give more damping"
        )
    scale = scale[:, None]
    return lambda b: (solve(cast(b, scale).reshape(len(b), -1) / scale) / scale).reshape(b.shape)


def _lapack_lu(matrix: np.ndarray) -> tuple[Callable[[Array], Array], float]:
    factor, condition, solve = get_lapack_funcs(("getrf", "gecon", "getrs"), (matrix,))
    norm = np.linalg.norm(matrix, 1)
    lu, pivots, zero_pivot = factor(matrix.T, overwrite_a=True)
    return lambda b: solve(lu, pivots, b)[0], 0.0 if zero_pivot else condition(lu, norm)[0]


def _device_lu(matrix: Array) -> tuple[Callable[[Array], Array], float]:
    """PyTorch estimates no condition, so it is taken from how much two solves stretch a vector."""
    linalg = namespace(matrix).linalg
    solve = partial(linalg.lu_solve, *linalg.lu_factor_ex(matrix)[:2])
    once = solve(cast(np.random.default_rng(0).normal(size=(len(matrix), 1)), matrix))
    stretch = abs(solve(once / abs(once).sum())).sum()
    return solve, float(1 / (stretch * abs(matrix).sum(0).max()))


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
