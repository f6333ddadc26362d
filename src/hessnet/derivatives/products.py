"""Curvature times vectors by the R-operator (5.110, 5.111), in O(W) per row and vector."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from hessnet.arrays.namespace import Array, namespace, zeros
from hessnet.arrays.rows import BLOCK_BYTES, Block, Rows, Terms
from hessnet.derivatives.r_operator import along_weights
from hessnet.derivatives.record import CurvatureRecord, Record
from hessnet.network.architecture import Architecture

RECORD_BYTES = 256 << 20
"""The most that a curvature keeps of its record, to speed up repeated products."""

_COMPILED_STACK = 4  # vectors that share a block's record in compiled code
_WIDE = 200  # weights per unit from which reading a kept record is quicker than making it again


def product_terms(record: CurvatureRecord, directions: list[Array]) -> Iterator[tuple[int, Array]]:
    """R{∂E/∂w} = R{δ} z + δ R{z}, as augmented matrices shaped like `directions`."""
    forward, backward = record.forward, record.backward
    tangent = along_weights(forward, directions)
    if backward is None:
        yield from record.respond(tangent).summed_by_weights().items()
        return
    hidden = forward.layout.layers[1:-1]
    moved_weights = {layer.number: backward.pull(layer, directions) for layer in hidden}
    yield from record.respond(tangent, moved_weights).summed_by_weights().items()
    for layer in forward.layout.layers[2:]:
        yield layer.number, backward.delta[layer.number] @ tangent.inputs(forward, layer).mT


class Products:
    """Multiplies one curvature with a vector, or with the columns of a matrix."""

    def __init__(self, network: Architecture, rows: Rows, weights: Array, *, exact: bool) -> None:
        self.network, self.rows, self.weights, self.exact = network, rows, weights, exact
        self._pass = network.prepared(_by_hessian if exact else _by_gauss_newton, 8)
        self._records: dict[int, CurvatureRecord] = {}
        self._matrices: list[Array] = []
        self._calls = 0

    def __call__(self, vectors: Array) -> Array:
        layout = self.network.layout
        self._calls += 1
        reread = self._calls > 1 and layout.full_size > _WIDE * layout.units and self._rows_kept()
        compiled = self._pass.compiles(self.rows, self.weights) and not reread
        if vectors.ndim == 1:
            return self._compiled(vectors) if compiled else self._from_records([vectors])[0]
        xp, (W, count) = namespace(vectors), vectors.shape
        if compiled and count:
            size = min(count, _COMPILED_STACK)
            padded = xp.concat([vectors.T, zeros((-count % size, W), vectors)])
            return xp.concat([self._compiled(s) for s in padded.reshape(-1, size, W)])[:count].T
        # Few rows leave room in the cache for many vectors at once.
        size = max(1, BLOCK_BYTES // (8 * self._pass.cost.values * (self.rows.count or 1)))
        stacks = [vectors.T[start : start + size] for start in range(0, count or 1, size)]
        return xp.concat(self._from_records(stacks)).T

    def record(self, block: Block) -> CurvatureRecord:
        matrices = self._matrices = self._matrices or self.network.layout.split(self.weights)
        return CurvatureRecord(Record(self.network, matrices, block.columns), exact=self.exact)

    def _compiled(self, stack: Array) -> Array:
        vectors = [self.weights, self.network.layout.unmasked(stack)]
        return self._pass.by_weights(self.rows, vectors)[0]

    def _from_records(self, stacks: list[Array]) -> list[Array]:
        """A first product may be the only one, so records are kept from the second on."""
        layout, rows_kept = self.network.layout, self._rows_kept() if self._calls > 1 else 0
        directions = [layout.matrices(stack) for stack in stacks]

        def terms(block: Block) -> Terms:
            record = self._records.get(block.start) or self.record(block)
            if block.start + len(block.columns[0]) <= rows_kept:
                self._records[block.start] = record
            for i, matrices in enumerate(directions):
                yield from (((i, n), part) for n, part in product_terms(record, matrices))

        sums = self.rows.sum(terms, self._pass.cost)
        layers = [layer.number for layer in layout.weighted]
        return [layout.vector({n: sums[i, n] for n in layers}) for i in range(len(stacks))]

    def _rows_kept(self) -> int:
        """All of them, or none if they would pass the cap."""
        row_bytes = 8 * self.network.layout.units * self.weights.itemsize
        return self.rows.count if self.rows.count * row_bytes <= RECORD_BYTES else 0


def _product(exact: bool, network: Architecture, columns: Any, matrices: Any, along: Any) -> Terms:
    return product_terms(CurvatureRecord(Record(network, matrices, columns), exact=exact), along)


_by_hessian, _by_gauss_newton = partial(_product, True), partial(_product, False)
