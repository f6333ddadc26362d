"""Symmetric and triangular matrices, with the interpreter's lock released for the heavy parts.

SciPy's LAPACK wrappers keep the lock, which would make the members of a committee take turns.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.linalg.blas import dtrmv

from hessnet.arrays.namespace import Array, empty, identity, namespace
from hessnet.arrays.threads import parallel_map, single_blas

_SMALL = 48
_PANEL, _THIN = 96, 32
_FEW_COLUMNS = 6  # up to which a product with each is quicker than one with all


def gram(rows: Array) -> Array:
    """`rows @ rows.T`. In panels where NumPy would take long over mirroring the whole."""
    size, depth = rows.shape
    if size < 4 * min(max(depth, _PANEL), 4 * _PANEL) or type(rows) is not np.ndarray:
        return rows @ rows.T
    result, height = empty((size, size), rows), 2 * _PANEL

    def fill(start: int) -> None:
        own = slice(start, start + height)
        np.matmul(rows[own], rows[own].T, out=result[own, own])
        result[:start, own] = np.matmul(rows[own], rows[:start].T, out=result[own, :start]).T

    with single_blas:
        parallel_map(fill, range(0, size, height)[::-1])
    return result


def plus_diagonal(matrix: Array, diagonal: Array) -> Array:
    """A new matrix, in float64."""
    xp = namespace(matrix)
    result = xp.astype(matrix, xp.float64)
    each = xp.arange(len(matrix), device=matrix.device)
    result[each, each] += diagonal
    return result


def cholesky(matrix: Array) -> Array:
    """Lower L with L Lᵀ = `matrix`. Raises LinAlgError unless it is positive definite."""
    xp = namespace(matrix)
    if xp is np:  # the same matrix, in the order that LAPACK reads
        factor, failed = np.linalg.cholesky(matrix.T), False
    else:
        factor, failed = xp.linalg.cholesky_ex(matrix)
    if failed or not xp.isfinite(factor.diagonal()).all():
        raise np.linalg.LinAlgError("the matrix is not finite and positive definite")
    return factor


def eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Of a symmetric matrix, in rising order. A failure is NumPy's LinAlgError on any device."""
    linalg = namespace(matrix).linalg
    try:
        return linalg.eigh(matrix)
    except linalg.LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)) from None


def cholesky_solve(factor: Array, b: Array) -> Array:
    if type(factor) is not np.ndarray:
        return b[:, None].cholesky_solve(factor)[:, 0]
    (solve,) = get_lapack_funcs(("trtrs",), (factor,))
    upper = factor.T  # in Fortran's order, so nothing is copied
    return solve(upper, solve(upper, b, trans=1)[0])[0]


def invert_lower(factor: Array) -> Array:
    """L⁻¹ by halves, in matrix products that release the lock: a tenth of a mid-sized fit."""
    if type(factor) is not np.ndarray:
        unit = identity(len(factor), factor)
        return namespace(factor).linalg.solve_triangular(factor, unit, upper=False)
    inverse = np.zeros(factor.shape, factor.dtype)
    _invert_into(inverse, factor)
    return inverse


def _invert_into(inverse: np.ndarray, factor: np.ndarray) -> None:
    if len(factor) <= _SMALL:
        inverse[...] = get_lapack_funcs("trtri", (factor,))(factor, lower=1)[0]
        return
    top, bottom = slice(len(factor) // 2), slice(len(factor) // 2, None)
    _invert_into(inverse[top, top], factor[top, top])
    _invert_into(inverse[bottom, bottom], factor[bottom, bottom])
    inverse[bottom, top] = -inverse[bottom, bottom] @ (factor[bottom, top] @ inverse[top, top])


def lower_times(lower: Array, columns: Array) -> Array:
    """`lower @ columns` in panels, which skips most of the zeros."""
    if type(columns) is not np.ndarray:
        ends = range(height := max(_THIN, len(lower) // 16), len(lower) + height, height)
        panels = [lower[end - height : end, :end] @ columns[..., :end, :] for end in ends]
        return namespace(columns).concat(panels, axis=-2)
    if columns.ndim == 3 and columns.shape[-1] == 1:  # one row's column for each seed
        if len(columns) > _FEW_COLUMNS:
            return lower_times(lower, columns[..., 0].T).T[..., None]
        return np.array([dtrmv(lower.T, each, trans=1) for each in columns[..., 0]])[..., None]
    result = np.empty(columns.shape, np.result_type(lower, columns))
    for start in range(0, len(lower), _PANEL):
        rows, used = slice(start, start + _PANEL), slice(start + _PANEL)
        np.matmul(lower[rows, used], columns[..., used, :], out=result[..., rows, :])
    return result
