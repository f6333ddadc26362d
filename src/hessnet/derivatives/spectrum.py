"""Eigenvalues of a symmetric operator: those at the ends, and the density of them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from hessnet.arrays.namespace import Array, to_host
from hessnet.arrays.triangular import eigenpairs

Eigenpairs = tuple[np.ndarray, np.ndarray]


def dense_eigenpairs(matrix: Array, k: int, which: str) -> Eigenpairs:
    first = 0 if which == "smallest" else len(matrix) - k
    if type(matrix) is np.ndarray:
        values, vectors = eigh(matrix, subset_by_index=(first, first + k - 1), overwrite_a=True)
    else:
        values, vectors = (to_host(each[..., first : first + k]) for each in eigenpairs(matrix))
    return (values, vectors) if which == "smallest" else (values[::-1], vectors[:, ::-1])


def lanczos_eigenpairs(operator: LinearOperator, k: int, which: str) -> Eigenpairs:
    sign = 1 if which == "largest" else -1
    W, rng = operator.shape[0], np.random.default_rng(0)
    width = 2 * np.abs(_quadrature(operator, 16, 1, rng)[0]).max()
    if width == 0:
        return np.zeros(k), np.eye(W, k)
    # ARPACK's tolerance is relative to the eigenvalue, so one at zero would never converge.
    shift, tolerance = (1e-6 * width, 1e-10) if which == "largest" else (width, 1e-7)

    def top_beside(found: np.ndarray, count: int) -> Eigenpairs:
        def times(v: np.ndarray) -> np.ndarray:
            return sign * (operator @ v) + shift * v - 2 * width * (found @ (found.T @ v))

        shifted = LinearOperator((W, W), times, dtype=np.float64)
        basis = min(W, 2 * count + 30)
        try:
            return eigsh(
                shifted, count, which="LA", v0=rng.normal(size=W), ncv=basis, tol=tolerance,
                maxiter=300,
            )  # fmt: skip
        except ArpackNoConvergence:
            raise np.linalg.LinAlgError(
                f"the {which} eigenvalues lie too close together for Lanczos to part them; "
                "spectral_density shows such a cluster"
            ) from None

    values, vectors = top_beside(np.empty((W, 0)), k)
    # Lanczos can miss copies of a repeated eigenvalue, which networks with several outputs have.
    for _ in range(k - 1):
        (value,), vector = top_beside(vectors, 1)
        weakest = values.argmin()
        if value <= values[weakest] + tolerance * abs(values[weakest]):
            break
        values[weakest], vectors[:, weakest] = value, vector[:, 0]
    order = np.argsort(-values)
    values = sign * (values[order] - shift)
    return values, vectors[:, order]


@dataclass(frozen=True)
class SpectralDensity:
    """Sorted `nodes` with `weights` that sum to 1.

    Σ weights · f(nodes) estimates the mean of f over the eigenvalues.
    """

    nodes: np.ndarray
    weights: np.ndarray

    def __call__(self, points: Any, *, width: float | None = None) -> np.ndarray:
        """The density at `points`, smoothed by a Gaussian: by default 1% of the range wide."""
        width = width or float(np.ptp(self.nodes)) / 100 or 1.0
        distances = (np.asarray(points, dtype=float)[..., None] - self.nodes) / width
        return np.exp(-0.5 * distances**2) @ self.weights / (width * np.sqrt(2 * np.pi))


def spectral_density(
    operator: LinearOperator, steps: int, probes: int, rng: np.random.Generator
) -> SpectralDensity:
    if steps < 1 or probes < 1:
        raise ValueError(f"steps and probes must be at least 1, not {steps} and {probes}")
    nodes, weights = _quadrature(operator, steps, probes, rng)
    order = np.argsort(nodes)
    return SpectralDensity(nodes[order], weights[order])


def _quadrature(
    operator: LinearOperator, steps: int, probes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Stochastic Lanczos quadrature, with all the probes in one block of products.

    Lost orthogonality splits a node into copies that share its weight, so no basis is kept.
    """
    W = operator.shape[0]
    v = rng.choice([-1.0, 1.0], (W, probes)) / np.sqrt(W)
    before, beta = np.zeros_like(v), np.zeros(probes)
    alphas, betas = [], []
    for _ in range(min(steps, W)):
        u = operator @ v - beta * before
        alphas.append((u * v).sum(0))
        u -= alphas[-1] * v
        betas.append(beta := np.linalg.norm(u, axis=0))
        before, v = v, u / np.where(beta > 0, beta, 1)
    solved = [
        eigh_tridiagonal(alpha, beta[:-1], lapack_driver="stev")
        for alpha, beta in zip(np.transpose(alphas), np.transpose(betas), strict=True)
    ]
    nodes = np.concatenate([values for values, _ in solved])
    return nodes, np.concatenate([vectors[0] ** 2 for _, vectors in solved]) / probes
