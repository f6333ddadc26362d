"""The five kinds of loop over a block: read, elementwise, matrix product, sum over rows, write.

A line is padded to whole vectors with copies of the block's last row.
"""

from typing import Any, NamedTuple

import numpy as np

from hessnet.compiler.emitter import Emitter
from hessnet.compiler.schedule import Schedule
from hessnet.compiler.symbols import Node, Tape
from hessnet.compiler.vectors import ELEMENTWISE, Vector

_PANEL = 256  # lines that a sum over rows keeps in the cache at a time


class Loops:
    """`sources` point at the shared numbers: the literals, then each vector of weights."""

    def __init__(self, code: Emitter, tape: Tape, plan: Schedule, sources: list[Any]) -> None:
        self.code, self.tape, self.plan, self.sources = code, tape, plan, sources
        self.wide = 2 * code.lanes  # two registers at a time hide the latency of each

    def read(self, node: Node, first_row: Any) -> None:
        """Turn rows of a C-ordered array into lines."""
        code = self.code
        for lines, rows, row, mask in self._squares(node.ids, first_row):
            square = self._transposed([code.load(pointer, code.lanes, mask) for pointer in rows])
            for line, vector in zip(lines, square, strict=False):
                code.store(vector, code.at(line, row))

    def write(self, node: Node, first_row: Any) -> None:
        code = self.code
        for lines, rows, row, mask in self._squares(node.arguments[0], first_row):
            square = [code.load(code.at(line, row), code.lanes) for line in lines]
            square += square[:1] * (code.lanes - len(square))
            for pointer, vector in zip(rows, self._transposed(square), strict=True):
                code.store(vector, pointer, mask)

    def elementwise(self, root: Node) -> None:
        code = self.code
        leaves = list({ids.tobytes(): ids for ids in self._leaves(root)}.values())
        table = code.table(np.stack([self._offsets(ids) for ids in [root.ids, *leaves]], axis=1))
        with code.loop(len(root.ids)) as entry:
            result = code.at(code.scratch, table(entry, 0))
            pointers = [
                code.at(self._base(ids), table(entry, i)) for i, ids in enumerate(leaves, 1)
            ]
            with code.loop(code.rows, self.wide) as row:
                known = {
                    ids.tobytes(): code.broadcast(pointer, self.wide)
                    if self._maker(ids).shared
                    else code.load(code.at(pointer, row), self.wide)
                    for ids, pointer in zip(leaves, pointers, strict=True)
                }
                code.store(self._evaluate(root, known), code.at(result, row))

    def matmul(self, node: Node) -> None:
        """Weights times lines, with as many units in the registers as they hold."""
        code, (left, right) = self.code, node.arguments
        units, depth = left.shape[-2:]
        front = np.broadcast_shapes(left.shape[:-2], right.shape[:-1])
        weights = np.broadcast_to(self._offsets(left), (*front, units, depth)).reshape(
            -1, units, depth
        )
        inputs = np.broadcast_to(self._offsets(right), (*front, depth)).reshape(-1, depth)
        results = self._offsets(node.ids).reshape(-1, units)
        tiles = _tiles(units, code.registers.number * 3 // 8)
        runs = _even_runs(weights[0])
        jobs = [
            [b, *results[b, tile], *(weights[b, tile[0], run.start] for run in runs)]
            for b in range(len(inputs))
            for tile in tiles
        ]
        job_table, input_table = code.table(np.array(jobs)), code.table(inputs)
        with code.loop(len(jobs)) as job, code.loop(code.rows, self.wide) as row:
            strip, batch = code.at(code.scratch, row), job_table(job, 0)
            sums = [code.constant(0, self.wide)] * tiles.shape[1]
            for entry, run in enumerate(runs, 1 + len(sums)):
                corner = code.at(self._base(left), job_table(job, entry))
                with code.loop(run.length, carried=sums) as i:
                    line = input_table(batch, code.offset(run.start, i))
                    z = code.load(code.at(strip, line), self.wide)
                    column = code.at(corner, code.offset(0, i, run.by_input))
                    for j in range(len(sums)):
                        sums[j] += code.broadcast(code.at(column, j * run.by_unit), self.wide) * z
            for j, total in enumerate(sums):
                code.store(total, code.at(strip, job_table(job, 1 + j)))

    def sum(self, node: Node, totals: Any) -> tuple[int, ...]:
        """Add left @ right.T to `totals`. Returns the shape that it has there, with padding."""
        code, (left, right) = self.code, node.arguments
        front = np.broadcast_shapes(left.shape[:-1], right.shape[:-1])
        tall = left.shape[-1] > 2
        width = min(4 if tall else 8, 1 << (right.shape[-1] - 1).bit_length())
        if code.registers.number < 32:
            width = min(width, 4)
        lefts = self._padded_tiles(left, front, code.registers.number * 3 // 16)
        rights = self._padded_tiles(right, front, width, exact=True)
        (batches, down, height), across = lefts.shape, rights.shape[1]
        left_table, right_table = (code.table(t.reshape(-1, t.shape[2])) for t in (lefts, rights))
        self._clear_padding(np.union1d(lefts, rights))
        # Each job takes one tile of the left lines through a panel of the right ones.
        jobs = [
            [b * down + d, b * across + a, min(_PANEL // width, across - a), a * width]
            for b in range(batches)
            for a in range(0, across, _PANEL // width)
            for d in range(down)
        ]
        job_table, stride = code.table(np.array(jobs)), across * width
        with code.loop(len(jobs)) as job, code.loop(job_table(job, 2)) as step:
            left_tile, right_tile = job_table(job, 0), code.offset(job_table(job, 1), step)
            lines = [left_table(left_tile, j) for j in range(height)]
            lines += [right_table(right_tile, k) for k in range(width)]
            sums = self._tile_sums([code.at(code.scratch, line) for line in lines], height)
            column = code.offset(job_table(job, 3), step, width)
            corner = code.at(totals, code.offset(column, left_tile, height * stride))
            piece = min(width, code.lanes)
            for k in range(0, height * width, piece):
                vector, lane = sums[k // code.lanes], k % code.lanes
                part = code.at(corner, k // width * stride + k % width)
                added = code.shuffle(vector, vector, range(lane, lane + piece))
                code.store(code.load(part, piece) + added, part)
        return (*front, down * height, stride)

    def _clear_padding(self, lines: np.ndarray) -> None:
        """So that it adds nothing to a sum. Only the last block has any."""
        code, builder, table = self.code, self.code.builder, self.code.table(lines[None])
        rest = builder.and_(code.rows, code.rows.type(code.lanes - 1))
        with builder.if_then(builder.icmp_unsigned("!=", rest, rest.type(0))):
            real, last = code.first_lanes(rest), code.at(code.scratch, builder.sub(code.rows, rest))
            with code.loop(len(lines)) as entry:
                vector = code.load(end := code.at(last, table(0, entry)), code.lanes)
                code.store(vector.choose(real, vector, 0), end)

    def _padded_tiles(
        self, ids: np.ndarray, front: tuple[int, ...], most: int, *, exact: bool = False
    ) -> np.ndarray:
        """(batches, tiles, lines of a tile). The last line fills up the last tile."""
        count = ids.shape[-1]
        tiles = -(-count // most)
        length = most if exact else -(-count // tiles)
        offsets = np.broadcast_to(self._offsets(ids), (*front, count))
        return offsets.take(np.arange(tiles * length), -1, mode="clip").reshape(-1, tiles, length)

    def _tile_sums(self, lines: list[Any], height: int) -> list[Vector]:
        """The dot products of the first `height` lines with the others, packed into vectors."""
        code, width = self.code, len(lines) - height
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

    def _squares(self, ids: np.ndarray, first_row: Any) -> Any:
        """Opens the loops over squares of an array, and yields their pointers once."""
        code, count = self.code, len(ids)
        side = min(count, code.lanes)
        table = code.table(self._offsets(ids)[None])
        mask = None if side == code.lanes else code.first_lanes(side)
        padded = code.builder.and_(
            code.offset(self.wide - 1, code.rows), code.rows.type(-self.wide)
        )
        last = code.offset(-1, code.rows)
        with code.loop(padded, code.lanes) as row:
            starts = [code.least(code.offset(i, row), last) for i in range(code.lanes)]
            with code.loop(count, side) as column:
                column = code.least(column, count - side)  # the last square overlaps its neighbour
                lines = [
                    code.at(code.scratch, table(0, code.offset(i, column))) for i in range(side)
                ]
                rows = [code.at(first_row, code.offset(column, start, count)) for start in starts]
                yield lines, rows, row, mask

    def _transposed(self, square: list[Vector]) -> list[Vector]:
        """Interleaving the two halves, once for each bit of an index, swaps rows and columns."""
        n = len(square)
        low = [lane // 2 + lane % 2 * n for lane in range(n)]
        for _ in range(n.bit_length() - 1):
            square = [
                self.code.shuffle(a, b, [lane + shift for lane in low])
                for a, b in zip(square[: n // 2], square[n // 2 :], strict=True)
                for shift in (0, n // 2)
            ]
        return square

    def _leaves(self, node: Node) -> list[np.ndarray]:
        leaves: list[np.ndarray] = []
        for ids in node.arguments:
            if isinstance(ids, np.ndarray):
                maker = self._maker(ids)
                leaves += self._leaves(maker) if maker in self.plan.fused else [ids]
        return leaves

    def _evaluate(self, node: Node, known: dict[bytes, Vector]) -> Vector:
        def value(argument: Any, known: dict[bytes, Vector] = known) -> Vector:
            if not isinstance(argument, np.ndarray):
                return self.code.constant(argument, self.wide)
            if (key := argument.tobytes()) not in known:
                known[key] = self._evaluate(self._maker(argument), known)
            return known[key]

        if node.operation != "where":
            return ELEMENTWISE[node.operation](*map(value, node.arguments))
        condition, rare, usual = node.arguments
        chosen = value(condition).compare("!=", 0)
        return value(usual).except_where(chosen, lambda: value(rare, dict(known)))

    def _maker(self, ids: np.ndarray) -> Node:
        return self.tape.makers(ids.flat[0])[0]

    def _base(self, ids: np.ndarray) -> Any:
        maker = self._maker(ids)
        return self.sources[maker.arguments[0]] if maker.shared else self.code.scratch

    def _offsets(self, ids: np.ndarray) -> np.ndarray:
        places = self.plan.place[ids]
        return places if self._maker(ids).shared else self.code.line_offsets(places)


class _Span(NamedTuple):
    start: int
    length: int
    by_unit: int
    by_input: int


def _even_runs(offsets: np.ndarray) -> list[_Span]:
    """Runs of columns that are evenly spaced in memory: a layer's weights, then its biases."""
    by_unit = offsets[1 % len(offsets)] - offsets[0]
    runs: list[_Span] = []
    for i, stride in enumerate(by_unit):
        step = offsets[0, i] - offsets[0, i - 1]
        if (
            runs
            and stride == runs[-1].by_unit
            and (runs[-1].length == 1 or step == runs[-1].by_input)
        ):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + 1, by_input=step)
        else:
            runs.append(_Span(i, 1, stride, 0))
    return runs


def _tiles(count: int, most: int) -> np.ndarray:
    """Runs of equal length that cover `range(count)`. The last may overlap the one before."""
    tiles = -(-count // most)
    length = -(-count // tiles)
    return np.minimum(length * np.arange(tiles), count - length)[:, None] + np.arange(length)
