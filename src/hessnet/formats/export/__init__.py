"""A model as a file that needs no hessnet: one traced recording, which each target only prints."""

from importlib import import_module
from pathlib import Path
from typing import Any

from hessnet.formats.atomic import replacing
from hessnet.formats.export.prediction import recording_of
from hessnet.formats.export.recording import require_at_most
from hessnet.model.model import model_of

MOST_NUMBERS = 5_000_000

_TARGETS = {".c": "c", ".py": "python", ".m": "matlab", ".onnx": "onnx_graph", ".txt": "formula"}


def export(model: Any, path: str | Path, *, error_bars: bool = False) -> None:
    """Write a fitted `Regressor` or `Classifier` in the form that the suffix of `path` names.

    That is .c (C99), .py, .m (MATLAB or Octave), .onnx, or .txt (a formula). With `error_bars`, a
    regressor's standard deviations follow its predictions. The file states its inputs and outputs.
    """
    path = Path(path)
    if path.suffix not in _TARGETS:
        raise ValueError(f"{path} must end in one of {', '.join(_TARGETS)}, which names the format")
    if len((model := model_of(model)).target.classes) and error_bars:
        raise ValueError("a classifier has no error bars: its probabilities hold its uncertainty")
    try:
        target = import_module(f"{__name__}.{_TARGETS[path.suffix]}")
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise ValueError("ONNX export needs a package: pip install 'hessnet[onnx]'") from None
    recording = recording_of(model, error_bars=error_bars)
    require_at_most(MOST_NUMBERS, recording.stored, "an exported file")
    content = target.render(recording, path.stem)
    with replacing(path) as file:
        file.write(content)
