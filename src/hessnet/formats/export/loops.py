"""A long recording as tables of constants, and loops over one array of values."""

from typing import Any, NamedTuple

import numpy as np

from hessnet.formats.export.recording import Recording, are_ids


class Loop(NamedTuple):
    operation: str
    result: range
    operands: list[Any]
    """Each a float, a range of the values, or a table of constants or of the values' places."""


class StoredTable(NamedTuple):
    number: int
    entries: np.ndarray

    @property
    def holds_places(self) -> bool:
        return are_ids(self.entries)

    @property
    def fits_float32(self) -> bool:
        with np.errstate(over="ignore"):
            return not self.holds_places and np.all(self.entries.astype("f") == self.entries).item()

    def lines(self, separator: str, *, float32: bool = False) -> list[str]:
        """Row by row, in lines of a moderate length. In `float32`, with C's suffix for that."""
        values = self.entries.astype("f").ravel() if float32 else self.entries.ravel().tolist()
        texts = [f"{value!s}{'f' * float32}" if value else "0" for value in values]
        return [separator.join(texts[n : n + 16]) for n in range(0, len(texts), 16)]


class LoopProgram:
    """The values start with the inputs. A step's room is free again after its last use."""

    def __init__(self, recording: Recording) -> None:
        self._tables: dict[Any, StoredTable] = {}
        self.size, self.loops, steps = len(recording.inputs), list[Loop](), recording.steps
        self._places = np.arange(recording.recorder.size)
        last_use = np.zeros(len(self._places))
        for n, step in enumerate(steps):
            for ids in filter(are_ids, step.arguments):
                last_use[ids] = n
        last_use[list(recording.outputs.values())] = len(steps)
        rooms: dict[range, float] = {}  # each with the last step that reads it
        for n, step in enumerate(steps):
            free = (own for own, until in rooms.items() if until < n and len(own) == len(step.ids))
            room = next(free, range(self.size, self.size + len(step.ids)))
            operands = [self._operand(a, step.operation) for a in step.arguments]
            self.loops.append(Loop(step.operation, room, operands))
            self.size, self._places[step.ids] = max(self.size, room.stop), room
            rooms[room] = last_use[step.ids].max()
        self.outputs = self._operand(np.array(list(recording.outputs.values())), "")
        self.tables = list(self._tables.values())

    def _operand(self, argument: np.ndarray, operation: str) -> Any:
        if are_ids(argument):
            if (np.diff(argument := self._places[argument]) == 1).all():
                return range(argument[0], argument[-1] + 1)
        elif operation != "matmul" and (argument == argument[0]).all():
            return float(argument[0])
        key = argument.dtype.kind, argument.shape, argument.tobytes()
        return self._tables.setdefault(key, StoredTable(len(self._tables), argument))
