"""Three forms of (Gauss-Newton + diagonal)⁻¹: a damped step's solver, and a posterior's covariance.

Each is held as a root R with A⁻¹ = RᵀR, or as a correction to the inverse of the diagonal.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

import numpy as np

from hessnet.arrays.triangular import cholesky_solve, invert_lower, lower_times
from hessnet.derivatives.backward import Backward
from hessnet.network.layout import Layout

Kind = Literal["dense", "rows", "kronecker"]


class Inverse(Protocol):
    kind: ClassVar[Kind]

    @property
    def log_determinant(self) -> float:
        """Of A itself."""

    def times(self, b: np.ndarray) -> np.ndarray:
        """A⁻¹ b, for each vector along the last axis."""

    def diagonal(self) -> np.ndarray: ...

    def whiten(self, backward: Backward) -> np.ndarray:
        """Vectors (seeds, ..., rows) whose inner products are those of ∂/∂w under A⁻¹."""

    def colour(self, noise: np.ndarray) -> np.ndarray:
        """Draws of covariance A⁻¹ from standard normal ones, each as long as an unmasked `w`."""


class DenseInverse:
    """From the Cholesky factor L of A, or from the root L⁻¹."""

    kind: ClassVar[Kind] = "dense"

    def __init__(self, factor: np.ndarray | None = None, root: np.ndarray | None = None) -> None:
        self._factor, self._root = factor, root

    @property
    def root(self) -> np.ndarray:
        if self._root is None:
            assert self._factor is not None
            self._root, self._factor = invert_lower(self._factor), None
        return self._root

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.root.diagonal()).sum())

    def times(self, b: np.ndarray) -> np.ndarray:
        if self._factor is not None and b.ndim == 1:
            return cholesky_solve(self._factor, b)
        return (b.reshape(-1, b.shape[-1]) @ self.root.T @ self.root).reshape(b.shape)

    def diagonal(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.root, self.root)

    def whiten(self, backward: Backward) -> np.ndarray:
        return lower_times(self.root, backward.by_weights())

    def colour(self, noise: np.ndarray) -> np.ndarray:
        return noise[:, : len(self.root)] @ self.root


@dataclass(frozen=True)
class LowRankInverse:
    """A = S⁻¹ (I + V diag(λ) Vᵀ) S⁻¹, with S = diag(`scales`) and V's columns orthonormal."""

    kind: ClassVar[Kind] = "rows"
    scales: np.ndarray
    eigenvalues: np.ndarray
    directions: np.ndarray

    @property
    def log_determinant(self) -> float:
        return float(np.log1p(self.eigenvalues).sum() - 2 * np.log(self.scales).sum())

    def times(self, b: np.ndarray) -> np.ndarray:
        return self.scales * self._shrunk(
            (self.scales * b).reshape(-1, b.shape[-1]).T, 1
        ).T.reshape(b.shape)

    def diagonal(self) -> np.ndarray:
        pinned = self.directions**2 @ (self.eigenvalues / (1 + self.eigenvalues))
        return self.scales**2 * np.maximum(1 - pinned, 0)

    def whiten(self, backward: Backward) -> np.ndarray:
        return self._shrunk(self.scales[:, None] * backward.by_weights(), 0.5)

    def colour(self, noise: np.ndarray) -> np.ndarray:
        return self.scales * self._shrunk(noise[:, : len(self.scales)].T, 0.5).T

    def _shrunk(self, columns: np.ndarray, power: float) -> np.ndarray:
        lost = 1 - (1 + self.eigenvalues) ** -power
        return columns - self.directions @ (lost[:, None] * (self.directions.T @ columns))


@dataclass(frozen=True)
class KroneckerInverse:
    """Layers taken as independent, each with A⁻¹ = (U ⊗ V) diag(variances) (U ⊗ V)ᵀ."""

    kind: ClassVar[Kind] = "kronecker"
    layout: Layout
    by_units: list[np.ndarray]
    by_inputs: list[np.ndarray]
    variances: list[np.ndarray]
    log_determinant: float

    def times(self, b: np.ndarray) -> np.ndarray:
        parts = zip(self._layers(), self.layout.matrices(b)[1:], strict=True)
        return self._packed([U @ (U.T @ B @ V * S) @ V.T for (U, V, S), B in parts])

    def diagonal(self) -> np.ndarray:
        return self._packed([U**2 @ S @ (V**2).T for U, V, S in self._layers()])

    def whiten(self, backward: Backward) -> np.ndarray:
        forward, parts = backward.forward, []
        for n, (U, V, S) in enumerate(self._layers(), 1):
            deltas = (U.T @ backward.delta[n])[:, :, None]
            part = deltas * (np.sqrt(S)[:, :, None] * (V.T @ forward.inputs[n]))
            parts.append(part.reshape(len(part), S.size, -1))
        return np.concatenate(parts, axis=1)

    def colour(self, noise: np.ndarray) -> np.ndarray:
        parts = zip(self._layers(), self.layout.split(noise)[1:], strict=True)
        return self._packed([U @ (Z * np.sqrt(S)) @ V.T for (U, V, S), Z in parts])

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return list(zip(self.by_units, self.by_inputs, self.variances, strict=True))

    def _packed(self, matrices: list[np.ndarray]) -> np.ndarray:
        return self.layout.vector([None, *matrices])
