"""Three forms of (Gauss-Newton + diagonal)⁻¹: a damped step's solver, and a posterior's covariance.

Each is held as a root R with A⁻¹ = RᵀR, or as a correction to the inverse of the diagonal.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from hessnet.arrays.devices import beside
from hessnet.arrays.namespace import Array, cast, namespace, squared_lengths, to_host
from hessnet.arrays.triangular import cholesky_solve, invert_lower, lower_times
from hessnet.derivatives.backward import Backward
from hessnet.network.layout import Layout

Kind = Literal["dense", "rows", "kronecker"]


class Inverse(Protocol):
    """It stays on the device where it was made. Vectors come back where they came from."""

    kind: ClassVar[Kind]

    @property
    def log_determinant(self) -> float:
        """Of A itself."""

    @property
    def like(self) -> Array:
        """An array on its device."""

    def times(self, b: Array) -> Array:
        """A⁻¹ b, for each vector along the last axis."""

    def diagonal(self) -> np.ndarray: ...

    def whiten(self, backward: Backward) -> Array:
        """Vectors (seeds, ..., rows) whose inner products are those of ∂/∂w under A⁻¹."""

    def variance(self, backward: Backward) -> Array:
        """The squared lengths of those vectors: (seeds, rows)."""

    def colour(self, noise: np.ndarray) -> np.ndarray:
        """Draws of covariance A⁻¹ from standard normal ones, each as long as an unmasked `w`."""

    def on_host(self) -> Inverse: ...


class Exact:
    """A form that works on the derivatives by all the weights, as columns."""

    def whiten_columns(self, columns: Array) -> Array:
        raise NotImplementedError

    def whiten(self, backward: Backward) -> Array:
        return self.whiten_columns(backward.by_weights())

    def variance(self, backward: Backward) -> Array:
        return squared_lengths(self.whiten(backward))


class DenseInverse(Exact):
    """From the Cholesky factor L of A, or from the root L⁻¹."""

    kind: ClassVar[Kind] = "dense"

    def __init__(self, factor: Array = None, root: Array = None) -> None:
        self._factor, self._root = factor, root
        self._by_inputs: list[np.ndarray] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return DenseInverse, (self._factor, self._root)

    @property
    def root(self) -> Array:
        if (factor := self._factor) is not None:
            self._root, self._factor = invert_lower(factor), None
        return self._root

    @property
    def like(self) -> Array:
        return self.root

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(to_host(self.root.diagonal())).sum())

    def times(self, b: Array) -> Array:
        if (factor := self._factor) is not None and b.ndim == 1:
            return beside(cholesky_solve(factor, cast(b, factor)), b)
        rows = cast(b, self.root).reshape(-1, b.shape[-1])
        return beside(rows @ self.root.T @ self.root, b).reshape(b.shape)

    def diagonal(self) -> np.ndarray:
        return to_host(namespace(self.root).einsum("ij,ij->j", self.root, self.root))

    def whiten_columns(self, columns: Array) -> Array:
        return lower_times(self.root, columns)

    def whiten(self, backward: Backward) -> Array:
        """For many seeds, R meets each unit's inputs once, and the seeds' δ come after."""
        forward, W = backward.forward, len(self.root)
        layers, seeds, rows = forward.layout.weighted, len(backward.delta[1]), forward.ones.shape[1]
        units = np.cumsum([0, *(layer.units for layer in layers)])
        if type(forward.z[0]) is not np.ndarray or 2 * (W + seeds * units[-1]) > seeds * W - 2 * W:
            return super().whiten(backward)
        self._by_inputs = self._by_inputs or [
            matrix.T.reshape(matrix.shape[-1], -1)
            for matrix in forward.layout.matrices(self.root)[1:]
        ]
        by_unit = np.empty((rows, units[-1] * W))
        each = zip(layers, self._by_inputs, pairwise(units), strict=True)
        for layer, root, (start, stop) in each:
            np.matmul(forward.inputs[layer.number].T, root, out=by_unit[:, start * W : stop * W])
        deltas = np.concatenate([backward.delta[each.number] * forward.ones for each in layers], 1)
        whitened = deltas.transpose(2, 0, 1).copy() @ by_unit.reshape(rows, -1, W)
        return whitened.transpose(1, 2, 0)

    def colour(self, noise: np.ndarray) -> np.ndarray:
        return to_host(cast(noise[:, : len(self.root)], self.root) @ self.root)

    def on_host(self) -> DenseInverse:
        return DenseInverse(root=to_host(self.root))


@dataclass(frozen=True)
class LowRankInverse(Exact):
    """A = S⁻¹ (I + V diag(λ) Vᵀ) S⁻¹, with S = diag(`scales`) and V's columns orthonormal."""

    kind: ClassVar[Kind] = "rows"
    scales: Array
    eigenvalues: Array
    directions: Array

    @property
    def like(self) -> Array:
        return self.scales

    @property
    def log_determinant(self) -> float:
        scales, eigenvalues = to_host(self.scales), to_host(self.eigenvalues)
        return float(np.log1p(eigenvalues).sum() - 2 * np.log(scales).sum())

    def times(self, b: Array) -> Array:
        columns = (self.scales * cast(b, self.scales)).reshape(-1, b.shape[-1]).T
        return beside(self.scales * self._shrunk(columns, 1).T.reshape(b.shape), b)

    def diagonal(self) -> np.ndarray:
        pinned = self.directions**2 @ (self.eigenvalues / (1 + self.eigenvalues))
        return to_host(self.scales**2 * (1 - pinned).clip(0))

    def whiten_columns(self, columns: Array) -> Array:
        return self._shrunk(self.scales[:, None] * columns, 0.5)

    def colour(self, noise: np.ndarray) -> np.ndarray:
        columns = cast(noise[:, : len(self.scales)], self.scales).T
        return to_host(self.scales * self._shrunk(columns, 0.5).T)

    def on_host(self) -> LowRankInverse:
        return LowRankInverse(*map(to_host, (self.scales, self.eigenvalues, self.directions)))

    def _shrunk(self, columns: Array, power: float) -> Array:
        lost = 1 - (1 + self.eigenvalues) ** -power
        return columns - self.directions @ (lost[:, None] * (self.directions.T @ columns))


@dataclass(frozen=True)
class KroneckerInverse:
    """Layers taken as independent, each with A⁻¹ = (U ⊗ V) diag(variances) (U ⊗ V)ᵀ."""

    kind: ClassVar[Kind] = "kronecker"
    layout: Layout
    by_units: list[Array]
    by_inputs: list[Array]
    variances: list[Array]
    log_determinant: float

    @property
    def like(self) -> Array:
        return self.variances[0]

    def times(self, b: Array) -> Array:
        parts = zip(self._layers(), self.layout.matrices(cast(b, self.like))[1:], strict=True)
        return beside(self._packed([U @ (U.T @ B @ V * S) @ V.T for (U, V, S), B in parts]), b)

    def diagonal(self) -> np.ndarray:
        return to_host(self._packed([U**2 @ S @ (V**2).T for U, V, S in self._layers()]))

    def whiten(self, backward: Backward) -> Array:
        forward, parts = backward.forward, []
        for n, (U, V, S) in enumerate(self._layers(), 1):
            deltas = (U.T @ backward.delta[n])[:, :, None]
            part = deltas * (S[:, :, None] ** 0.5 * (V.T @ forward.inputs[n]))
            parts.append(part.reshape(len(part), len(U) * len(V), -1))
        return namespace(self.like).concat(parts, axis=1)

    def variance(self, backward: Backward) -> Array:
        """It needs no value for each weight."""
        inputs, square = backward.forward.inputs, namespace(self.like).square
        return sum(
            (square(U.T @ backward.delta[n]) * (S @ square(V.T @ inputs[n]))).sum(-2)
            for n, (U, V, S) in enumerate(self._layers(), 1)
        )

    def colour(self, noise: np.ndarray) -> np.ndarray:
        parts = zip(self._layers(), self.layout.split(cast(noise, self.like))[1:], strict=True)
        return to_host(self._packed([U @ (Z * S**0.5) @ V.T for (U, V, S), Z in parts]))

    def on_host(self) -> KroneckerInverse:
        U, V, S = ([*map(to_host, each)] for each in zip(*self._layers(), strict=True))
        return replace(self, by_units=U, by_inputs=V, variances=S)

    def _layers(self) -> list[tuple[Array, Array, Array]]:
        return list(zip(self.by_units, self.by_inputs, self.variances, strict=True))

    def _packed(self, matrices: list[Array]) -> Array:
        return self.layout.vector([None, *matrices])
