"""The function being written: its loops, tables and memory, in terms of this processor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from hessnet.compiler.vectors import Vector, call, filled

INDEX, ENTRY, POINTER = ir.IntType(64), ir.IntType(32), ir.PointerType()
LINE_BYTES, ALIGNMENT = 1024, 64
LINE_STRIDE = LINE_BYTES + 64  # the gap spreads the lines over the cache's sets
_OBJECT_HEAD = object.__basicsize__ // np.dtype(np.intp).itemsize


class Registers(NamedTuple):
    n_bytes: int
    number: int


class Emitter:
    """Sizes and offsets count numbers, not bytes. The block has `rows` from row `first` on."""

    def __init__(self, builder: Any, dtype: np.dtype, registers: Registers) -> None:
        self.builder, self.registers, self.itemsize = builder, registers, dtype.itemsize
        self.scalar = ir.DoubleType() if dtype.itemsize == 8 else ir.FloatType()
        self.lanes = registers.n_bytes // dtype.itemsize
        self.wide = 2 * self.lanes  # two registers at a time hide the latency of each
        self.rows: Any = None
        self.first: Any = None
        self.tables: Any = None
        self.arrays: Any = None
        self.scratch: Any = None

    def header(self, count: int) -> list[Any]:
        """The first numbers of the kernel's table."""
        return [self.entry(self.tables, i) for i in range(count)]

    def table(self, start: Any, width: Any) -> Callable[[Any, Any], Any]:
        """A 2-D part of the kernel's table. The result loads the entry at a row and a column."""
        corner = self.builder.gep(self.tables, [start], source_etype=ENTRY)
        return lambda row, column: self.entry(corner, self.offset(column, row, width))

    def array(self, slot: Any) -> Any:
        """Its data, from the first field of NumPy's array object: asking Python takes 1 µs each."""
        return self.pointer(self.pointer(self.arrays, slot), _OBJECT_HEAD)

    def aligned(self, pointer: Any) -> Any:
        address = self.offset(ALIGNMENT - 1, self.builder.ptrtoint(pointer, INDEX))
        return self.builder.inttoptr(self.builder.and_(address, INDEX(-ALIGNMENT)), POINTER)

    def pointer(self, pointers: Any, index: Any, kind: Any = POINTER) -> Any:
        address = self.builder.gep(pointers, [_index(index)], source_etype=POINTER)
        return self.builder.load(address, typ=kind)

    def entry(self, table: Any, index: Any) -> Any:
        address = self.builder.gep(table, [_index(index)], source_etype=ENTRY)
        return self.builder.sext(self.builder.load(address, typ=ENTRY), INDEX)

    def offset(self, start: Any, index: Any, stride: Any = 1) -> Any:
        """start + index · stride. What is known now is worked out now, which compiles faster."""
        if not _varies(index) and not _varies(stride):
            index = index * stride
        elif _varies(stride) or stride != 1:
            index = self.builder.mul(_index(index), _index(stride))
        if not _varies(start) and not _varies(index):
            return start + index
        if not _varies(start) and start == 0:
            return index
        return self.builder.add(_index(start), _index(index))

    def least(self, first: Any, second: Any) -> Any:
        first, second = _index(first), _index(second)
        return self.builder.select(self.builder.icmp_signed("<", first, second), first, second)

    def at(self, pointer: Any, offset: Any) -> Any:
        return self.builder.gep(pointer, [_index(offset)], source_etype=self.scalar)

    def constant(self, number: float, lanes: int) -> Vector:
        return Vector(self.builder, filled(ir.VectorType(self.scalar, lanes), number))

    def load(self, pointer: Any, lanes: int, mask: Any = None) -> Vector:
        """Lanes outside the `mask` are not read, and become zero."""
        zero = self.constant(0, lanes).value
        if mask is None:
            return Vector(self.builder, self.builder.load(pointer, typ=zero.type, align=1))
        values = [pointer, ENTRY(1), mask, zero]
        return Vector(self.builder, call(self.builder, "masked.load", zero.type, zero.type, values))

    def store(self, vector: Vector, pointer: Any, mask: Any = None) -> None:
        if mask is None:
            self.builder.store(vector.value, pointer, align=1)
        else:
            values = [vector.value, pointer, ENTRY(1), mask]
            call(self.builder, "masked.store", vector.value.type, ir.VoidType(), values)

    def broadcast(self, pointer: Any, lanes: int) -> Vector:
        return Vector(
            self.builder, self._spread(self.builder.load(pointer, typ=self.scalar), lanes)
        )

    def first_lanes(self, count: Any) -> Any:
        """A mask of the first `count` lanes of one register."""
        whole = ir.IntType(8 * self.itemsize)
        numbers = ir.Constant(ir.VectorType(whole, self.lanes), list(range(self.lanes)))
        limit = self._spread(self.builder.trunc(_index(count), whole), self.lanes)
        return self.builder.icmp_signed("<", numbers, limit)

    def shuffle(self, first: Vector, second: Vector, order: Sequence[int]) -> Vector:
        return first.wrap(self.builder.shuffle_vector(first.value, second.value, _lanes(*order)))

    @contextmanager
    def loop(self, stop: Any, step: Any = 1, carried: list[Vector] | None = None) -> Iterator[Any]:
        """`for i in range(0, stop, step)`, which runs at least once.

        The body may replace the items of `carried`, and finds the new ones in its next round.
        """
        builder, carried = self.builder, carried or []
        before, body, after = (
            builder.block,
            builder.append_basic_block(),
            builder.append_basic_block(),
        )
        builder.branch(body)
        builder.position_at_end(body)
        starts = [INDEX(0), *(vector.value for vector in carried)]
        phis = [builder.phi(start.type) for start in starts]
        carried[:] = [Vector(builder, phi) for phi in phis[1:]]
        yield phis[0]
        ends = [builder.add(phis[0], _index(step)), *(vector.value for vector in carried)]
        for phi, start, end in zip(phis, starts, ends, strict=True):
            phi.add_incoming(start, before)
            phi.add_incoming(end, builder.block)
        builder.cbranch(builder.icmp_signed("<", ends[0], _index(stop)), body, after)
        builder.position_at_end(after)

    def _spread(self, scalar: Any, lanes: int) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
        first = self.builder.insert_element(blank, scalar, ENTRY(0))
        return self.builder.shuffle_vector(
            first, blank, ir.Constant(ir.VectorType(ENTRY, lanes), None)
        )


@cache
def _lanes(*order: int) -> Any:
    return ir.Constant(ir.VectorType(ENTRY, len(order)), list(order))


def _varies(value: Any) -> bool:
    return isinstance(value, ir.Value)


def _index(value: Any) -> Any:
    return value if _varies(value) else INDEX(int(value))
