"""The container of a model file: a zip of one JSON document and the arrays that it refers to."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hessnet.formats.atomic import replacing

FORMAT, VERSION = "hessnet model", 1
_DOCUMENT = "model.json"
_KINDS = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}


class ModelFileError(ValueError):
    """The file is no whole hessnet model that this version can read."""


def write_archive(document: dict[str, Any], path: str | Path) -> None:
    """NumPy arrays anywhere in `document` go to entries of their own, as raw numbers."""
    arrays: dict[bytes, str] = {}

    def reference(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        kind = _KINDS[value.dtype.kind]
        name = arrays.setdefault(value.astype(kind).tobytes(), f"arrays/{len(arrays)}")
        return {"array": name, "dtype": kind, "shape": value.shape}

    whole = {"format": FORMAT, "version": VERSION, **document}
    text = json.dumps(whole, default=reference, allow_nan=False, indent=1)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        for content, name in {text.encode(): _DOCUMENT, **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def read_archive(path: str | Path) -> dict[str, Any]:
    """Entries are not compressed and are read once each, so memory stays within the file's size."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, Path(path).stat().st_size)
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        except Exception as error:  # zipfile and json fail in many ways on a damaged file
            raise ModelFileError(
                f"{path} is not a hessnet model, or is damaged ({error})"
            ) from None


def _read(archive: zipfile.ZipFile, size: int) -> dict[str, Any]:
    entries = archive.infolist()
    if any(e.compress_type for e in entries) or sum(e.file_size for e in entries) > size:
        raise ModelFileError("is not a hessnet model: its entries are compressed or overlap")
    contents = {entry.filename: archive.read(entry) for entry in entries}

    def resolve(node: dict[str, Any]) -> Any:
        if node.keys() != {"array", "dtype", "shape"}:
            return node
        if node["dtype"] not in _KINDS.values():
            raise ValueError(f"an array has the type {node['dtype']!r}")
        array = np.frombuffer(contents[node["array"]], node["dtype"])
        if array.size != math.prod(node["shape"]) or not np.isfinite(array).all():
            raise ValueError(f"{node['array']} has the wrong size, or values that are not finite")
        return array.reshape(node["shape"])

    head = json.loads(contents[_DOCUMENT])
    if head["format"] != FORMAT:
        raise ModelFileError("is not a hessnet model")
    if head["version"] > VERSION:
        raise ModelFileError(
            f"has format version {head['version']}, and this hessnet reads up to {VERSION}: upgrade it"
        )
    return json.loads(contents[_DOCUMENT], object_hook=resolve)
