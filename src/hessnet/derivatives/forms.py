"""The Gauss-Newton matrix G in a form from which G + diag(d) can be inverted for many d.

Dense is exact and best for few weights. By rows is exact too, and smaller when rows × outputs
are fewer than weights. Kronecker factors are approximate, and need memory only for pairs of units.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from hessnet.arrays.devices import beside
from hessnet.arrays.namespace import Array, cast, in_precision, namespace, to_host
from hessnet.arrays.rows import Terms
from hessnet.arrays.triangular import cholesky, cholesky_solve, eigenpairs, plus_diagonal
from hessnet.derivatives.curvature import Curvature
from hessnet.derivatives.inverses import (
    DenseInverse,
    Inverse,
    Kind,
    KroneckerInverse,
    LowRankInverse,
)
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.record import CurvatureRecord

type Solver = Callable[[np.ndarray], np.ndarray]

EXACT_WORK = 2e10
"""Multiply-adds for a factorisation, beyond which the Kronecker form is the default."""


class Form(Protocol):
    def solver(self, diagonal: np.ndarray) -> Solver:
        """b → (G + diag)⁻¹ b. May raise LinAlgError, as may `inverse`."""

    def inverse(self, diagonal: np.ndarray) -> Inverse: ...


class DenseForm:
    def __init__(self, curvature: Curvature) -> None:
        self.matrix = curvature.dense()

    def solver(self, diagonal: np.ndarray) -> Solver:
        return self.inverse(diagonal).times

    def inverse(self, diagonal: np.ndarray) -> Inverse:
        return DenseInverse(cholesky(plus_diagonal(self.matrix, beside(diagonal, self.matrix))))


class RowForm:
    """G = BBᵀ, with a column of B for each row and output."""

    def __init__(self, curvature: Curvature) -> None:
        blocks = map(curvature.record, curvature.rows.in_order(256))
        parts = [part for record in blocks for part in record.root_backward().by_weights()]
        self.columns = in_precision(namespace(parts[0]).concat(parts, axis=1), "float64")

    def solver(self, diagonal: np.ndarray) -> Solver:
        scales, scaled, kernel = self._kernel(diagonal)
        factor = cholesky(plus_diagonal(kernel, 1))

        def solve(b: np.ndarray) -> np.ndarray:
            b = scales * cast(b, scales)
            return to_host(scales * (b - scaled @ cholesky_solve(factor, b @ scaled)))

        return solve

    def inverse(self, diagonal: np.ndarray) -> Inverse:
        scales, scaled, kernel = self._kernel(diagonal)
        values, vectors = eigenpairs(kernel)
        felt = values > max(1e-8, 1e-14 * float(values[-1]))
        directions = scaled @ (vectors[:, felt] / values[felt] ** 0.5)
        return LowRankInverse(scales, values[felt], directions)

    def _kernel(self, diagonal: np.ndarray) -> tuple[Array, Array, Array]:
        scales = cast(diagonal**-0.5, self.columns)
        scaled = scales[:, None] * self.columns
        return scales, scaled, scaled.T @ scaled


class KroneckerForm:
    """Each layer's block as mean(δδᵀ) ⊗ Σ zzᵀ. Its solver is exact CG, preconditioned by that."""

    def __init__(self, curvature: Curvature, *, most_products: int = 30) -> None:
        self.curvature, self.most_products = curvature, most_products
        network, rows = curvature.network, curvature.n_rows

        def factors(record: CurvatureRecord) -> Terms:
            for n, deltas in record.root_backward().delta.items():
                deltas, inputs = deltas * record.forward.ones, record.forward.inputs[n]
                yield ("units", n), (deltas @ deltas.mT).sum(0) / rows
                yield ("inputs", n), inputs @ inputs.T

        self._factors = curvature.sum_records(factors, network.cost(2 + network.sizes[-1]))
        self._near: tuple[np.ndarray, Inverse] | None = None

    def solver(self, diagonal: np.ndarray) -> Solver:
        # A preconditioner need only be near, and its eigenvectors cost many products.
        if self._near is None or np.abs(np.log(diagonal / self._near[0])).max() > 3:
            self.inverse(diagonal)
        assert self._near is not None
        shape = self.curvature.shape
        damped = LinearOperator(shape, lambda v: self.curvature @ v + diagonal * v, dtype=float)
        guide = LinearOperator(shape, self._near[1].times, dtype=float)
        return lambda b: cg(damped, b, rtol=0.03, maxiter=self.most_products, M=guide)[0]

    def inverse(self, diagonal: np.ndarray) -> Inverse:
        """The diagonal is averaged over the weights that leave one unit, to fit the form."""
        layout = self.curvature.network.layout
        totals, counts = layout.matrices(diagonal), layout.matrices(np.ones(len(diagonal)))
        by_units, by_inputs, variances, log_determinant = [], [], [], 0.0
        for layer in layout.weighted:
            n = layer.number
            present = counts[n].sum(0)
            column = np.where(present > 0, totals[n].sum(0) / np.maximum(present, 1), 1.0)
            units = in_precision(self._factors["units", n], "float64")
            xp, scales = namespace(units), cast((present > 0) * column**-0.5, units)
            q, U = eigenpairs(units)
            a, V = eigenpairs(scales[:, None] * self._factors["inputs", n] * scales)
            stiffness = 1 + q.clip(0)[:, None] * a.clip(0)
            by_units.append(U)
            by_inputs.append(scales[:, None] * V)
            variances.append(1 / stiffness)
            log_determinant += float(xp.log(stiffness).sum()) + float(present @ np.log(column))
        inverse = KroneckerInverse(layout, by_units, by_inputs, variances, log_determinant)
        self._near = diagonal, inverse
        return inverse


FORMS: dict[str, Callable[[Curvature], Form]] = {
    "dense": DenseForm,
    "rows": RowForm,
    "kronecker": KroneckerForm,
}


def cheapest_form(loss: Loss, most_work: float = EXACT_WORK) -> Kind:
    W, M = loss.network.n_weights, loss.n_rows * loss.network.sizes[-1]
    dense, rows = W**3 / 2 + loss.n_rows * W * W / 2, 1.5 * M * M * W + 4 * M**3
    if rows < min(dense, most_work) and type(loss) is Loss:  # that form gathers the rows
        return "rows"
    return "dense" if most_work > W**3 / 2 else "kronecker"


def form_of(curvature: Curvature, kind: str) -> Form:
    if kind not in FORMS:
        raise ValueError(f"unknown form {kind!r}: use one of {', '.join(FORMS)}")
    return FORMS[kind](curvature)
