"""The five kinds of loop over a block: read, elementwise, matrix product, sum over rows, write.

A kernel takes its sizes and places from a table, so one serves many networks. Only what decides
the use of the registers is fixed in its code. A line is padded to whole vectors with copies of the
block's last row.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hessnet.compiler.emitter import Emitter
from hessnet.compiler.vectors import ELEMENTWISE, Vector


class Constant(NamedTuple):
    value: float


type Step = tuple[str, tuple[int | Constant, ...]]
"""An operation and its arguments, which are numbered through the leaves and then the steps."""


def read(code: Emitter, side: int) -> None:
    """Turn rows of a C-ordered array into lines, `side` columns at a time."""
    for lines, rows, row, mask in _squares(code, side):
        square = _transposed(code, [code.load(pointer, code.lanes, mask) for pointer in rows])
        for line, vector in zip(lines, square, strict=False):
            code.store(vector, code.at(line, row))


def write(code: Emitter, side: int) -> None:
    for lines, rows, row, mask in _squares(code, side):
        square = [code.load(code.at(line, row), code.lanes) for line in lines]
        square += square[:1] * (code.lanes - len(square))
        for pointer, vector in zip(rows, _transposed(code, square), strict=True):
            code.store(vector, pointer, mask)


def elementwise(code: Emitter, shared: tuple[bool, ...], steps: tuple[Step, ...]) -> None:
    """The last of the `steps`, from leaves that are lines or `shared` numbers."""

    def value(argument: int | Constant, known: dict[int, Vector]) -> Vector:
        if isinstance(argument, Constant):
            return code.constant(argument.value, code.wide)
        if argument not in known:
            known[argument] = evaluated(*steps[argument - len(shared)], known)
        return known[argument]

    def evaluated(operation: str, arguments: tuple[Any, ...], known: dict[int, Vector]) -> Vector:
        if operation != "where":
            return ELEMENTWISE[operation](*(value(each, known) for each in arguments))
        condition, rare, usual = arguments
        chosen = value(condition, known).compare("!=", 0)
        return value(usual, known).except_where(chosen, lambda: value(rare, dict(known)))

    count, places, *slots = code.header(2 + len(shared))
    table = code.table(places, 1 + len(shared))
    bases = [code.array(slot) if shared[i] else code.scratch for i, slot in enumerate(slots)]
    with code.loop(count) as entry:
        result = code.at(code.scratch, table(entry, 0))
        leaves = [code.at(base, table(entry, i)) for i, base in enumerate(bases, 1)]
        with code.loop(code.rows, code.wide) as row:
            known = {
                i: code.broadcast(leaf, code.wide)
                if shared[i]
                else code.load(code.at(leaf, row), code.wide)
                for i, leaf in enumerate(leaves)
            }
            code.store(evaluated(*steps[-1], known), code.at(result, row))


def matmul(code: Emitter, height: int) -> None:
    """Weights times lines, for `height` units at a time. The weights come in evenly spaced runs."""
    slot, n_jobs, n_runs, jobs, runs, inputs = code.header(6)
    weights, job_table = code.array(slot), code.table(jobs, code.offset(1 + height, n_runs))
    run_table, input_table = code.table(runs, 4), code.table(inputs, 1)
    with code.loop(n_jobs) as job, code.loop(code.rows, code.wide) as row:
        strip, sums = code.at(code.scratch, row), [code.constant(0, code.wide)] * height
        with code.loop(n_runs, carried=sums) as run:
            start, length, by_unit, by_input = (run_table(run, k) for k in range(4))
            corner = code.at(weights, job_table(job, code.offset(1 + height, run)))
            units = [code.at(corner, code.offset(0, by_unit, j)) for j in range(height)]
            first = code.offset(start, job_table(job, 0))
            with code.loop(length, carried=sums) as i:
                z = code.load(code.at(strip, input_table(first, i)), code.wide)
                column = code.offset(0, i, by_input)
                for j, unit in enumerate(units):
                    sums[j] += code.broadcast(code.at(unit, column), code.wide) * z
        for j, total in enumerate(sums):
            code.store(total, code.at(strip, job_table(job, 1 + j)))


def row_sum(code: Emitter, height: int, width: int) -> None:
    """Add left @ right.T to the totals, by tiles of `height` left and `width` right lines."""
    slot, start, stride, n_jobs, n_lines, jobs, lefts, rights, lines = code.header(9)
    totals, job_table = code.at(code.array(slot), start), code.table(jobs, 4)
    left_table, right_table = code.table(lefts, height), code.table(rights, width)
    _clear_padding(code, code.table(lines, 1), n_lines)
    with code.loop(n_jobs) as job, code.loop(job_table(job, 2)) as step:
        left_tile, right_tile = job_table(job, 0), code.offset(job_table(job, 1), step)
        own = [left_table(left_tile, j) for j in range(height)]
        own += [right_table(right_tile, k) for k in range(width)]
        sums = _tile_sums(code, [code.at(code.scratch, line) for line in own], height)
        corner = code.at(totals, code.offset(job_table(job, 3), step, width))
        piece = min(width, code.lanes)
        for k in range(0, height * width, piece):
            vector, lane = sums[k // code.lanes], k % code.lanes
            part = code.at(corner, code.offset(k % width, stride, k // width))
            added = code.shuffle(vector, vector, range(lane, lane + piece))
            code.store(code.load(part, piece) + added, part)


def _clear_padding(code: Emitter, lines: Any, count: Any) -> None:
    """So that it adds nothing to a sum. Only the last block has any."""
    builder = code.builder
    rest = builder.and_(code.rows, code.rows.type(code.lanes - 1))
    with builder.if_then(builder.icmp_unsigned("!=", rest, rest.type(0))):
        real, last = code.first_lanes(rest), code.at(code.scratch, builder.sub(code.rows, rest))
        with code.loop(count) as entry:
            vector = code.load(end := code.at(last, lines(entry, 0)), code.lanes)
            code.store(vector.choose(real, vector, 0), end)


def _tile_sums(code: Emitter, lines: list[Any], height: int) -> list[Vector]:
    """The dot products of the first `height` lines with the others, packed into vectors."""
    width = len(lines) - height
    sums = [code.constant(0, code.lanes)] * (height * width)
    with code.loop(code.rows, code.lanes, carried=sums) as row:
        # The shorter side waits in the registers, which leaves just enough for the sums.
        held, passing = sorted([range(height), range(height, len(lines))], key=len)
        vectors = {a: code.load(code.at(lines[a], row), code.lanes) for a in held}
        for b in passing:
            vector = code.load(code.at(lines[b], row), code.lanes)
            for a in held:
                sums[min(a, b) * width + max(a, b) - height] += vectors[a] * vector
    even, odd = range(0, 2 * code.lanes, 2), range(1, 2 * code.lanes, 2)
    for _ in range(code.lanes.bit_length() - 1):
        pairs = zip(sums[::2], [*sums[1::2], sums[-1]], strict=False)
        sums = [code.shuffle(a, b, even) + code.shuffle(a, b, odd) for a, b in pairs]
    return sums


def _squares(code: Emitter, side: int) -> Iterator[tuple[list[Any], list[Any], Any, Any]]:
    """Opens the loops over squares of an array, and yields their pointers once."""
    slot, count, places = code.header(3)
    count, mask = (count, None) if side == code.lanes else (side, code.first_lanes(side))
    first_row = code.at(code.array(slot), code.offset(0, code.first, count))
    padded = code.builder.and_(code.offset(code.wide - 1, code.rows), code.rows.type(-code.wide))
    table, last = code.table(places, 1), code.offset(-1, code.rows)
    with code.loop(padded, code.lanes) as row:
        starts = [code.least(code.offset(i, row), last) for i in range(code.lanes)]
        starts = [code.at(first_row, code.offset(0, start, count)) for start in starts]
        with code.loop(count, side) as column:
            column = code.least(column, code.offset(-side, count))  # the last square overlaps
            lines = [code.at(code.scratch, table(column, i)) for i in range(side)]
            yield lines, [code.at(start, column) for start in starts], row, mask


def _transposed(code: Emitter, square: list[Vector]) -> list[Vector]:
    """Interleaving the two halves, once for each bit of an index, swaps rows and columns."""
    n = len(square)
    low = [lane // 2 + lane % 2 * n for lane in range(n)]
    for _ in range(n.bit_length() - 1):
        square = [
            code.shuffle(a, b, [lane + shift for lane in low])
            for a, b in zip(square[: n // 2], square[n // 2 :], strict=True)
            for shift in (0, n // 2)
        ]
    return square
