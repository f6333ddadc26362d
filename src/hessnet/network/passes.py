"""Run a pass over all the rows: as compiled code where that pays, else on the array library.

A pass is a function (network, columns of a block, augmented matrices...) that returns the
block's rows of a result, or named parts of a sum: a matrix for each layer's number, and the
error as "E". Which way it runs depends on its arguments alone, so results repeat exactly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Block, Cost, Rows, Terms
from hessnet.arrays.threads import compiler_lock

if TYPE_CHECKING:
    from hessnet.compiler.program import Program
    from hessnet.network.architecture import Architecture

LEAST_COMPILED_ROWS = 64
_MOST_COMPILED_VALUES = (
    60_000  # per row; wider passes are all matrix products, which BLAS does well
)
_MOST_COMPILED_TOTAL = 12_000_000
_LEAST_TRAINING_ROWS = 500
_LEAST_SINGLE_ROWS = 100_000
_MOST_PROGRAMS = 256


_compiling = ContextVar("compiling", default=True)
_programs: dict[Any, "Program"] = {}


@contextmanager
def compiling(allowed: bool) -> Iterator[None]:
    token = _compiling.set(allowed)
    try:
        yield
    finally:
        _compiling.reset(token)


def may_compile() -> bool:
    return _compiling.get()


def compiling_for(rows: int) -> AbstractContextManager[None]:
    """For a whole training on so many rows. One that is over in a second does not repay it."""
    return compiling(rows >= _LEAST_TRAINING_ROWS and _compiling.get())


def compiling_once(rows: int) -> AbstractContextManager[None]:
    """For passes that go over so many rows only a few times."""
    return compiling(rows >= _LEAST_SINGLE_ROWS and _compiling.get())


class Pass:
    def __init__(self, network: "Architecture", function: Callable[..., Any], cost: Cost) -> None:
        self.network, self.function, self.cost = network, function, cost
        self._bound: dict[Any, _Compiled] = {}
        small = cost.values <= _MOST_COMPILED_VALUES and cost.total <= _MOST_COMPILED_TOTAL
        self._traceable = small and all(isinstance(choice, str) for choice in network.activation)

    def compiles(self, rows: Rows, like: Array) -> bool:
        enough = rows.count >= LEAST_COMPILED_ROWS and _compiling.get()
        return enough and self._traceable and type(like) is np.ndarray

    def map(self, rows: Rows, vectors: list[Array], shape: tuple[int, ...]) -> Array:
        """`vectors` are weights as `Architecture.pass_weights` gives them, or stacks of such."""
        if not self.compiles(rows, vectors[0]):
            return rows.map(self._on_arrays(vectors), self.cost, shape, vectors[0])
        compiled = self._compiled(rows, vectors)
        result = np.empty((rows.count, *shape), vectors[0].dtype)

        def fill(block: Block) -> Terms:
            compiled.run(block, vectors, result[block.start :])
            return ()

        rows.sum(fill, compiled.cost)
        return result

    def sum(self, rows: Rows, vectors: list[Array]) -> dict[Any, Array]:
        if not self.compiles(rows, vectors[0]):
            return rows.sum(self._on_arrays(vectors), self.cost)
        compiled = self._compiled(rows, vectors)
        return compiled.program.sums(compiled.totals(rows, vectors))

    def by_weights(self, rows: Rows, vectors: list[Array]) -> tuple[Array, float]:
        """The layers' sums as one packed vector, and the error if the pass gives it."""
        if not self.compiles(rows, vectors[0]):
            sums = self.sum(rows, vectors)
            return self.network.layout.vector(sums), float(sums["E"].sum()) if "E" in sums else 0.0
        compiled = self._compiled(rows, vectors)
        totals = compiled.totals(rows, vectors)
        if compiled.places is None:
            places = compiled.program.sums(np.arange(len(totals)))
            compiled.places = self.network.layout.vector(places), places.get("E")
        weights, errors = compiled.places
        return totals.take(weights, mode="wrap"), 0.0 if errors is None else float(
            totals[errors].sum()
        )

    def _on_arrays(self, vectors: list[Array]) -> Callable[[Block], Any]:
        matrices = [self.network.layout.split(vector) for vector in vectors]
        return lambda block: self.function(self.network, block.columns, *matrices)

    def _compiled(self, rows: Rows, vectors: list[Array]) -> "_Compiled":
        form = vectors[0].dtype, rows.widths, vectors[-1].shape
        if form not in self._bound:
            program = self._program(vectors[0].dtype, rows.widths, [v.shape for v in vectors])
            products = self.cost.products + PRODUCTS_PER_VALUE * self.cost.values // 4
            copied = sum(filter(None, rows.widths))
            cost = Cost(copied, products, 48, total=program.n_totals or 1, compiled=True)
            self._bound[form] = _Compiled(program, cost)
        return self._bound[form]

    def _program(self, dtype: np.dtype, widths: Any, shapes: list[tuple[int, ...]]) -> "Program":
        from hessnet.compiler.program import Program  # LLVM loads only when it is needed

        def traced(columns: Sequence[Array], *vectors: Array) -> Any:
            return self._on_arrays(list(vectors))(Block(0, tuple(columns)))

        # A mask acts outside the pass, so all the masks of one graph share a program.
        key = self.network.graph, self.function, dtype, widths, *shapes
        if program := _programs.get(key):
            return program
        with compiler_lock:
            if key not in _programs:
                if len(_programs) >= _MOST_PROGRAMS:
                    del _programs[next(iter(_programs))]
                _programs[key] = Program(traced, dtype, widths, shapes)
            return _programs[key]


@dataclass(slots=True)
class _Compiled:
    program: "Program"
    cost: Cost
    places: tuple[np.ndarray, np.ndarray | None] | None = None
    """Where the totals hold each weight's sum, and the error's."""

    def totals(self, rows: Rows, vectors: list[np.ndarray]) -> np.ndarray:
        def add(block: Block) -> Terms:
            totals = np.zeros(self.program.n_totals, vectors[0].dtype)
            self.run(block, vectors, totals)
            return (("totals", totals),)

        return rows.sum(add, self.cost)["totals"]

    def run(self, block: Block, vectors: list[np.ndarray], result: np.ndarray) -> None:
        dtype = result.dtype
        columns = [np.ascontiguousarray(c, dtype) for c in block.columns if c is not None]
        self.program(len(columns[0]), list(map(np.ascontiguousarray, vectors)), columns, result)
