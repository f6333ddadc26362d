"""One interface for the exact Hessian and the Gauss-Newton matrix."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy.sparse.linalg import LinearOperator

from hessnet.arrays.devices import beside
from hessnet.arrays.memory import fits_in_memory, require_memory
from hessnet.arrays.namespace import Array, as_floats, cast, identity, require_shape, to_host
from hessnet.arrays.rows import Cost, Rows, Terms
from hessnet.derivatives import dense, solvers, spectrum
from hessnet.derivatives.dense import Plan
from hessnet.derivatives.diagonal import diagonal_terms
from hessnet.derivatives.products import Products
from hessnet.derivatives.record import CurvatureRecord
from hessnet.network.architecture import Architecture

DIRECT_WEIGHTS = 8000
"""Up to this many weights, `solve` factorises the dense matrix."""

_DENSE_SPECTRUM = 600
_DTYPES: dict[int, np.dtype] = {8: np.dtype(np.float64), 4: np.dtype(np.float32)}
_MATRIX_FREE = "Products (H @ v), solve, eigenvalues and diagonal work without the dense matrix."


class Curvature(LinearOperator):
    """A symmetric W × W matrix of second derivatives, summed over rows and computed on demand.

    Made by `Loss.hessian` and `Loss.gauss_newton`. It keeps its own copy of the weights, but
    not of the data, which must not change while it is in use. A matrix stays on the data's
    device; a vector comes back where the one that was given is.
    """

    shape: tuple[int, int]

    def __init__(self, network: Architecture, rows: Rows, w: Any, *, exact: bool) -> None:
        self._describe(network, w, rows.columns[0], rows.count, exact)
        self.rows = rows
        self._times = Products(network, rows, self._weights, exact=exact)
        self.record = self._times.record

    def _describe(self, network: Architecture, w: Any, X: Array, rows: int, exact: bool) -> None:
        self.network, self.n_rows, self.exact = network, rows, exact
        self._w = 1 * network.checked_weights(w)
        self._weights = network.pass_weights(self._w, X)
        super().__init__(_DTYPES[self._weights.itemsize], (network.n_weights, network.n_weights))
        self._direct: tuple[float, Callable[[Array], Array]] | None = None

    def dense(self) -> Array:
        """The whole matrix. One that cannot fit in memory raises MemoryError at once."""
        network, rows, (W, _) = self.network, self.rows.count, self.shape
        spans = {n: network.layout.weights_of([n]) for n in range(1, len(network.sizes))}
        layers = tuple(n for n, span in spans.items() if span.start < span.stop)
        plan = self._plan(layers, layers)
        if self.exact:  # products win only where a mask has removed most of the weights
            other_cost = rows * W * network.cost(sweeps=10).products
        else:
            other_cost = dense.cost_of_outer_products(network, rows)
        if plan.cost_for(self.rows, self._weights) < other_cost:
            return self._by_pairs(plan)
        self._require_memory(W, W, W * W)
        if not self.exact:
            return dense.by_outer_products(network, self.sum_records)
        columns = self @ identity(W, self._weights)
        return (columns + columns.T) / 2

    def block(self, first: int, second: int) -> Array:
        """The rows of layer `first`'s weights and the columns of layer `second`'s, from 1."""
        last = len(self.network.sizes) - 1
        for number in (first, second):
            if not isinstance(number, Integral) or not 1 <= number <= last:
                raise ValueError(f"layers with weights are numbered 1 to {last}, not {number}")
        return self._by_pairs(self._plan((first,), (second,)))

    def diagonal(self) -> Array:
        """The exact diagonal, without the rest of the matrix."""
        cost = self.network.cost(sweeps=2 + self.network.sizes[-1])
        if self.exact and len(self.network.sizes) > 4:
            cost = self.network.cost(sweeps=2 + max(self.network.sizes[1:]))._replace(least_rows=48)
        return beside(self.network.layout.vector(self.sum_records(diagonal_terms, cost)), self._w)

    def trace(self) -> float:
        return float(self.diagonal().sum())

    def solve(self, b: Any, damping: float = 0.0) -> Array:
        """x with (H + damping · I) x = b, for a vector or the columns of a matrix.

        Direct up to 8,000 weights and by MINRES beyond; both allow an indefinite matrix.
        A singular one raises `numpy.linalg.LinAlgError`.
        """
        given = self._checked_vectors(b, "b")
        b = np.asarray(to_host(given), dtype=self.dtype)
        if not (np.isfinite(b).all() and np.isfinite(damping)):
            raise ValueError("b and damping must be finite")
        if self.shape[0] > DIRECT_WEIGHTS or not self._dense_fits():
            try:
                return beside(solvers.solve_iteratively(self, b, damping), given)
            except np.linalg.LinAlgError:
                if not self._dense_fits():
                    raise
        if self._direct is None or self._direct[0] != damping:
            self._direct = damping, solvers.factorised(self.dense(), damping)
        return beside(self._direct[1](b), given)

    def eigenvalues(self, k: int, which: Literal["largest", "smallest"] = "largest") -> np.ndarray:
        """The k eigenvalues at one end of the spectrum, by signed value, the asked end first."""
        return self.eigenpairs(k, which)[0]

    def eigenpairs(
        self, k: int, which: Literal["largest", "smallest"] = "largest"
    ) -> tuple[np.ndarray, np.ndarray]:
        """`eigenvalues`, and their eigenvectors as the columns of a (W, k) matrix."""
        W = self.shape[0]
        if which not in ("largest", "smallest"):
            raise ValueError(f"which must be 'largest' or 'smallest', not {which!r}")
        if not isinstance(k, Integral) or not 1 <= k <= W:
            raise ValueError(f"k must be a whole number from 1 to {W}, not {k!r}")
        # Lanczos pays for a few at the top. At the bottom, eigenvalues crowd around zero.
        most_dense = DIRECT_WEIGHTS if which == "smallest" else max(_DENSE_SPECTRUM, 40 * k)
        if 2 * k >= W or (most_dense >= W and self._dense_fits()):
            return spectrum.dense_eigenpairs(self.dense(), k, which)
        precise = self._at(np.asarray(to_host(self._w), float))
        values, vectors = spectrum.lanczos_eigenpairs(precise, k, which)
        return values.astype(self.dtype), vectors.astype(self.dtype)

    def spectral_density(
        self, *, steps: int = 64, probes: int = 16, seed: int = 0
    ) -> spectrum.SpectralDensity:
        """An estimate of how all W eigenvalues are spread, from `steps` × `probes` products."""
        return spectrum.spectral_density(self, steps, probes, np.random.default_rng(seed))

    def sum_records(self, term: Callable[[CurvatureRecord], Terms], cost: Cost) -> dict[Any, Array]:
        """The parts of `term`, summed over the record of each block of rows."""
        return self.rows.sum(lambda block: term(self.record(block)), cost)

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, LinearOperator):
            return super().__matmul__(other)
        return self._matmat(self._checked_vectors(other, "the vector"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_host(self.dense()), dtype=dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what has been compiled, kept or factorised."""
        return partial(Curvature, exact=self.exact), (self.network, self.rows, self._w)

    def _at(self, w: Array) -> Curvature:
        return Curvature(self.network, self.rows, w, exact=self.exact)

    def __repr__(self) -> str:
        kind = "Hessian" if self.exact else "Gauss-Newton matrix"
        return f"<{self.shape[0]} × {self.shape[0]} {kind} over {self.n_rows} rows>"

    def _matmat(self, vectors: Any) -> Array:
        vectors = as_floats(vectors, "the vectors")
        return beside(self._times(cast(vectors, self._weights)), vectors)

    def _matvec(self, vector: Any) -> Array:
        return self @ np.asarray(vector).reshape(-1)

    def _adjoint(self) -> Curvature:
        return self

    _transpose = _adjoint

    def _checked_vectors(self, vectors: Any, name: str) -> Array:
        vectors = as_floats(vectors, name)
        W = self.shape[0]
        require_shape(vectors, (W, "k") if vectors.ndim > 1 else (W,), name)
        return vectors

    def _plan(self, down: tuple[int, ...], across: tuple[int, ...]) -> Plan:
        alike = self.network.likelihood.has_noise and self.rows.widths[2] in (None, 1)
        return dense.plan(self.network, down, across, self.exact, alike)

    def _by_pairs(self, plan: Plan) -> Array:
        self._require_memory(*plan.shape, 3 * plan.cost.total)
        return plan.matrix(self.rows, self._weights)

    def _dense_fits(self) -> bool:
        W = self.shape[0]
        return fits_in_memory(3 * W * W * self.dtype.itemsize, self._weights)

    def _require_memory(self, height: int, width: int, working: int) -> None:
        size = height * width * self.dtype.itemsize
        what = f"Building a dense {height:,} × {width:,} matrix of {size / 1e9:,.1f} GB"
        require_memory(size + working * self.dtype.itemsize, what, _MATRIX_FREE, self._weights)
