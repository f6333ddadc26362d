"""What a long fit has found so far, in a NumPy archive that holds no code and no rows."""

import time
from pathlib import Path

import numpy as np

from hessnet.fit.runner import JobState
from hessnet.formats.atomic import replacing, try_writing

QUIET_SECONDS = 3.0
"""A fit that is over so soon writes none."""

_MARK = "hessnet checkpoint of"
_REST = 20  # times as long as the last writing took


class Checkpoint:
    """One from another table or other settings is replaced. Any other file is refused."""

    def __init__(self, path: str | Path) -> None:
        self._path, self._due = Path(path), 0.0
        self._found = self._read() if self._path.exists() else {}
        self._fingerprint = ""
        try_writing(path)

    def states_for(self, fingerprint: str) -> dict[str, JobState]:
        self._due = time.monotonic() + QUIET_SECONDS
        self._fingerprint, states = fingerprint, dict[str, JobState]()
        if self._found.pop(_MARK, None) == fingerprint:
            for key, value in self._found.items():
                job, name = key.split(":")
                states.setdefault(job, {})[name] = value
        return states

    def save(self, states: dict[str, JobState]) -> None:
        if (start := time.monotonic()) < self._due:
            return
        arrays = {f"{job}:{name}": v for job, state in states.items() for name, v in state.items()}
        arrays[_MARK] = self._fingerprint
        with replacing(self._path) as file:
            np.savez(file, **arrays)
        self._due = start + _REST * (time.monotonic() - start)

    def _read(self) -> JobState:
        with self._path.open("rb") as file:
            try:
                with np.load(file) as archive:
                    return {key: archive[key][()] for key in (_MARK, *archive)}
            except Exception:  # NumPy and zipfile fail in many ways on another kind of file
                raise ValueError(
                    f"{self._path} is not a checkpoint of hessnet, or is damaged; remove it"
                ) from None
