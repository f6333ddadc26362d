"""Fuse a tape's elementwise steps into loops, and give each line that is kept a place."""

from dataclasses import dataclass

import numpy as np

from hessnet.compiler.symbols import Node, Tape

NOT_ELEMENTWISE = ("shared", "read", "matmul", "write", "sum")


@dataclass
class Schedule:
    loops: list[Node]
    fused: set[Node]
    """Steps that live in the registers of the one loop that uses them."""
    place: np.ndarray
    """By id: a line's place in the scratch memory, or a shared number's in its source."""
    lines: int


def schedule(tape: Tape, results: list[Node]) -> Schedule:
    loop_of, reads = _fuse(tape, results)
    loops = [node for node in [*tape.nodes, *results] if loop_of.get(node) is node]
    last_reader = {maker: loop for loop in loops for maker in reads[loop]}
    place = np.zeros(tape.size, np.int64)
    for node in tape.nodes:
        if node.shared:
            place[node.ids] = node.arguments[1] + np.arange(len(node.ids))
    free: list[int] = []
    lines = 0
    for loop in loops:
        # The lines freed last are the likeliest to be in the cache still.
        reused = [free.pop() for _ in range(min(len(free), len(loop.ids)))]
        fresh = range(lines, lines := lines + len(loop.ids) - len(reused))
        place[loop.ids] = [*reused, *fresh]
        for maker in reads[loop]:
            if last_reader[maker] is loop:
                free += place[maker.ids][::-1].tolist()
    fused = {node for node, loop in loop_of.items() if loop is not node}
    return Schedule(loops, fused, place, lines)


def _fuse(tape: Tape, results: list[Node]) -> tuple[dict[Node, Node], dict[Node, list[Node]]]:
    """The loop of each step that is needed, and the kept steps that each loop reads."""
    loop_of: dict[Node, Node] = {}
    reads: dict[Node, list[Node]] = {}
    readers: dict[Node, list[tuple[Node, np.ndarray]]] = {result: [] for result in results}
    for node in reversed([*tape.nodes, *results]):
        if node not in readers or node.shared:
            continue
        loops = list(dict.fromkeys(loop_of[reader] for reader, _ in readers[node]))
        fusable = node.operation not in NOT_ELEMENTWISE and all(
            reader.operation not in NOT_ELEMENTWISE and np.array_equal(ids, node.ids)
            for reader, ids in readers[node]
        )
        if fusable and len(loops) == 1:
            loop_of[node] = loops[0]
        else:
            loop_of[node], reads[node] = node, []
            for loop in loops:
                reads[loop].append(node)
        for ids in node.arguments:
            for maker in tape.makers(ids) if isinstance(ids, np.ndarray) else ():
                readers.setdefault(maker, []).append((node, ids))
    return loop_of, reads
