"""Run a pass over all the rows: as compiled code where that pays, else on the array library.

A pass is a function (network, columns of a block, augmented matrices...) that returns the
block's rows of a result, or named parts of a sum: a matrix for each layer's number, and the
error as "E". On one machine its arguments alone decide the way, so results repeat exactly.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from math import inf
from operator import iadd
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from hessnet.arrays.namespace import Array
from hessnet.arrays.rows import PRODUCTS_PER_VALUE, Block, Cost, Rows, Terms
from hessnet.arrays.threads import compiler_lock, limited_threads
from hessnet.compiler.availability import can_compile

if TYPE_CHECKING:
    from hessnet.compiler.program import Program

LEAST_ROWS = 64
_MOST_VALUES, _MOST_TOTAL = 60_000, 12_000_000  # wider passes are all products, which suit BLAS
_LEAST_JOB_WORK, _LEAST_TRAINING_WORK = 1e9, 3e7  # below, a job ends before compiling has paid
_CALLING = 30_000  # multiply-adds that take as long as the calls of NumPy in a pass, on any rows
_MOST_PROGRAMS = 256


class _Job(NamedTuple):
    steps: int
    networks: int


_job = ContextVar[_Job | None]("job", default=None)
_programs: dict[Any, Program | None] = {}


@contextmanager
def job(threads: int = 0, *, steps: int = 400, networks: int = 1) -> Iterator[None]:
    """Work of a known length, such as a fit or a model's prediction, under `limited_threads`.

    `steps` is about how many steps it trains any one shape of network for, and `networks`
    how many its rows go through, which share their compiled code.
    """
    token = _job.set(_Job(steps, networks))
    try:
        with limited_threads(threads):
            yield
    finally:
        _job.reset(token)


class _Network(Protocol):
    @property
    def activation(self) -> tuple[Any, ...]: ...

    @property
    def graph(self) -> tuple[Any, ...]: ...


class Pass:
    """Unless its weights come `packed`, the function gets each array of them as it is."""

    def __init__(
        self, network: _Network, function: Callable[..., Any], cost: Cost, *, packed: bool = True
    ) -> None:
        self.network: Any = network
        self.function, self.cost, self._packed = function, cost, packed
        self._bound: dict[Any, _Compiled | None] = {}
        small = cost.values <= _MOST_VALUES and cost.total <= _MOST_TOTAL
        self._traceable = small and all(isinstance(choice, str) for choice in network.activation)

    def compiles(self, rows: Rows, like: Array, *, summed: bool = True) -> bool:
        """The one rule for whether compiling, which takes 10 to 100 ms, will pay.

        A user's own call is taken to be one of many. In a `job`, only the sums over a network
        with hidden layers are repeated: those are its training, which gains more as its calls
        are short.
        """
        if not rows.count or not self._traceable or type(like) is not np.ndarray:
            return False
        (values, products, *_), running = self.cost, _job.get()
        if running and summed and self.network.activation:
            training = running.steps * (rows.count * products + _CALLING)
            return training >= _LEAST_TRAINING_WORK and can_compile()
        work = running.networks if running else inf
        work *= rows.count * (products + PRODUCTS_PER_VALUE * values)
        return rows.count >= LEAST_ROWS and work >= _LEAST_JOB_WORK and can_compile()

    def map(self, rows: Rows, vectors: list[Array], shape: tuple[int, ...]) -> Array:
        """`vectors` are weights as `Architecture.pass_weights` gives them, or stacks of such."""
        if not (compiled := self._compiled(rows, vectors, summed=False)):
            return rows.map(self._on_arrays(vectors), self.cost, shape, vectors[0])
        result = np.empty((rows.count, *shape), vectors[0].dtype)
        compiled.fill(rows, vectors, result)
        return result

    def sum(self, rows: Rows, vectors: list[Array]) -> dict[Any, Array]:
        if not (compiled := self._compiled(rows, vectors)):
            return rows.sum(self._on_arrays(vectors), self.cost)
        return compiled.program.sums(compiled.totals(rows, vectors))

    def sum_at_once(self, rows: Rows, vectors: list[Array]) -> dict[Any, Array]:
        """The same for a few rows, as one block on this thread. No name may come twice."""
        block = Block(0, rows.columns)
        if not (compiled := self._compiled(rows, vectors)):
            return dict(self._on_arrays(vectors)(block))
        return compiled.program.sums(compiled.block_totals(rows.columns, vectors))

    def by_weights(self, rows: Rows, vectors: list[Array]) -> tuple[Array, float]:
        """The layers' sums as one packed vector, and the error if the pass gives it."""
        if not (compiled := self._compiled(rows, vectors)):
            sums = self.sum(rows, vectors)
            return self.network.layout.vector(sums), float(sums["E"].sum()) if "E" in sums else 0.0
        totals = compiled.totals(rows, vectors)
        if compiled.places is None:
            places = compiled.program.sums(np.arange(len(totals)))
            compiled.places = self.network.layout.vector(places), places.get("E")
        weights, errors = compiled.places
        error = 0.0 if errors is None else float(totals[errors].sum())
        return totals.take(weights, mode="wrap"), error

    def _on_arrays(self, vectors: list[Array]) -> Callable[[Block], Any]:
        matrices = list(map(self.network.layout.split, vectors)) if self._packed else vectors
        return lambda block: self.function(self.network, block.columns, *matrices)

    def _compiled(self, rows: Rows, vectors: list[Array], summed: bool = True) -> _Compiled | None:
        if not self.compiles(rows, vectors[0], summed=summed):
            return None
        form = vectors[0].dtype, rows.widths, vectors[-1].shape
        if form not in self._bound:
            program = self._program(vectors[0].dtype, rows.widths, [v.shape for v in vectors])
            products = self.cost.products + PRODUCTS_PER_VALUE * self.cost.values // 4
            cost = Cost(sum(filter(None, rows.widths)), products, 48, compiled=True)
            total = (program.n_totals if program else 0) or 1
            self._bound[form] = _Compiled(program, cost._replace(total=total)) if program else None
        return self._bound[form]

    def _program(self, dtype: np.dtype, widths: Any, shapes: list[Any]) -> Program | None:
        """None if the pass uses an operation that the compiler lacks."""
        from hessnet.compiler.program import Program, Untraceable  # these need llvmlite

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
                program = None
                with suppress(Untraceable):
                    program = Program(traced, dtype, widths, shapes)
                _programs[key] = program
            return _programs[key]


@dataclass(slots=True)
class _Compiled:
    program: Program
    cost: Cost
    places: tuple[np.ndarray, np.ndarray | None] | None = None
    """Where the totals hold each weight's sum, and the error's."""

    def totals(self, rows: Rows, vectors: list[np.ndarray]) -> np.ndarray:
        if not (edges := rows.single_blocks(self.cost)):
            return rows.sum(
                lambda block: [(0, self.block_totals(block.columns, vectors))], self.cost
            )[0]
        if len(edges) == 2:
            return self.block_totals(rows.columns, vectors)
        each = [np.zeros(self.program.n_totals, vectors[0].dtype) for _ in edges[1:]]
        self.program.in_lanes(edges, *_packed(vectors, rows.columns), each)
        return reduce(iadd, each)

    def block_totals(self, columns: Sequence[Array], vectors: list[np.ndarray]) -> np.ndarray:
        totals = np.zeros(self.program.n_totals, vectors[0].dtype)
        self.program(len(columns[0]), *_packed(vectors, columns), totals)
        return totals

    def fill(self, rows: Rows, vectors: list[np.ndarray], result: np.ndarray) -> None:
        def of_block(block: Block) -> Terms:
            count = len(block.columns[0])
            self.program(count, *_packed(vectors, block.columns), result[block.start :])
            return ()

        if not (edges := rows.single_blocks(self.cost)):
            rows.sum(of_block, self.cost)
        elif len(edges) == 2:
            self.program(rows.count, *_packed(vectors, rows.columns), result)
        else:
            self.program.in_lanes(edges, *_packed(vectors, rows.columns), [result] * len(edges[1:]))


def _packed(vectors: list[np.ndarray], columns: Sequence[Array]) -> tuple[list[Any], list[Any]]:
    """As a program takes them."""
    dtype = vectors[0].dtype
    present = [np.ascontiguousarray(c, dtype) for c in columns if c is not None]
    return list(map(np.ascontiguousarray, vectors)), present
