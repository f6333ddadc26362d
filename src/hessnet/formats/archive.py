"""The container of a model file: a zip of one JSON document and the arrays that it refers to."""

import hashlib
import json
import math
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hessnet.arrays.memory import require_memory
from hessnet.formats.atomic import replacing

FORMAT, VERSION = "hessnet model", 2
DOCUMENT, CHECKSUM = "model.json", "sha256"
MOST_BYTES, MOST_DOCUMENT_BYTES = 1 << 32, 1 << 25
_KINDS = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
_SHORT = "<f4", "<f2"  # for floats that lose nothing by it


class ModelFileError(ValueError):
    """The file is no whole hessnet model that this version can read."""


def write_archive(document: dict[str, Any], path: str | Path) -> None:
    """NumPy arrays anywhere in `document` go to entries of their own, as raw numbers."""
    arrays: dict[str, bytes] = {}

    def reference(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a {type(value).__name__} cannot be saved in a model file")
        kind, name = _KINDS[value.dtype.kind], f"arrays/{len(arrays)}"
        if not np.isfinite(value).all():
            raise ValueError("the model holds numbers that are not finite, and cannot be saved")
        with np.errstate(over="ignore", under="ignore"):
            for short in _SHORT if kind == "<f8" else ():
                kind = short if np.array_equal(value.astype(short), value) else kind
        arrays[name] = value.astype(kind).tobytes()
        return {"array": name, "dtype": kind, "shape": value.shape}

    whole = {"format": FORMAT, "version": VERSION, **document}
    text = json.dumps(whole, default=reference, allow_nan=False, separators=(",", ":")).encode()
    if len(text) > MOST_DOCUMENT_BYTES or sum(map(len, arrays.values())) > 0.99 * MOST_BYTES:
        raise ValueError("the model is larger than a model file may be")
    with replacing(path) as file:
        write_entries({DOCUMENT: text, **arrays}, file)


def write_entries(entries: dict[str, bytes], file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        for name, content in (entries | {CHECKSUM: _checksum(entries)}).items():
            archive.writestr(zipfile.ZipInfo(name), content)


def _checksum(entries: dict[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(entries):
        digest.update(f"{name} {len(entries[name])}\n".encode())
        digest.update(entries[name])
    return digest.hexdigest().encode()


def read_archive(path: str | Path) -> dict[str, Any]:
    """Entries are not compressed and are used once each, so memory follows the file's size."""
    with Path(path).open("rb") as file:
        if (size := Path(path).stat().st_size) > MOST_BYTES:
            raise ModelFileError(
                f"{path} is not a hessnet model: it has over {MOST_BYTES >> 30} GB"
            )
        if file.read(2) != b"PK":
            raise ModelFileError(f"{path} is not a hessnet model")
        require_memory(4 * size, f"Reading {path}", "Close other programs.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _document(_entries(archive, size))
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        except Exception as error:  # zipfile and json fail in many ways on a damaged file
            raise ModelFileError(f"{path} is cut short or damaged ({error!s:.200})") from None


def _entries(archive: zipfile.ZipFile, size: int) -> dict[str, bytes]:
    entries = archive.infolist()
    if DOCUMENT not in archive.namelist():
        raise ModelFileError("is not a hessnet model")
    stored = sum(max(entry.file_size, entry.compress_size) for entry in entries)
    if any(entry.compress_type for entry in entries) or stored > size:
        raise ModelFileError("has been altered: its entries are compressed or overlap")
    if archive.getinfo(DOCUMENT).file_size > MOST_DOCUMENT_BYTES:
        raise ModelFileError(f"has a {DOCUMENT} of over {MOST_DOCUMENT_BYTES >> 20} MB, the limit")
    return {entry.filename: archive.read(entry) for entry in entries}


def _document(entries: dict[str, bytes]) -> dict[str, Any]:
    head = json.loads(entries[DOCUMENT])
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise ModelFileError("is not a hessnet model")
    if (version := int(head["version"])) > VERSION:
        raise ModelFileError(
            f"has format version {version}, and this hessnet reads up to {VERSION}: upgrade it"
        )
    del head
    if entries.pop(CHECKSUM, None) != _checksum(entries):
        raise ModelFileError("has been altered since it was saved: its checksum is wrong")

    def resolve(node: dict[str, Any]) -> Any:
        if node.keys() != {"array", "dtype", "shape"}:
            return node
        if node["dtype"] not in (*_KINDS.values(), *_SHORT):
            raise ValueError(f"an array has the type {node['dtype']!r}")
        array = np.frombuffer(entries.pop(node["array"]), node["dtype"]).reshape(node["shape"])
        # An empty array could claim any length along its other axes.
        if not np.isfinite(array).all() or (array.size == 0 and max(array.shape) > 1 << 24):
            raise ValueError(f"{node['array']} has values that are not finite, or a wrong shape")
        return array.astype(float) if node["dtype"] in _SHORT else array

    return json.loads(
        entries[DOCUMENT], object_hook=resolve, parse_float=_finite, parse_constant=_finite
    )


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"it holds {text}")
    return number
