"""A model as a file that needs no hessnet: one traced program, which each target only prints."""

from importlib import import_module
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from hessnet.estimators.base import Estimator
from hessnet.formats.atomic import replacing
from hessnet.formats.export.prediction import program_of

MOST_NUMBERS = 5_000_000

_TARGETS = {".c": "c", ".py": "python", ".m": "matlab", ".onnx": "onnx_graph", ".txt": "formula"}


def export(model: Estimator, path: str | Path, *, error_bars: bool = False) -> None:
    """Write a fitted `Regressor` or `Classifier` in the form that the suffix of `path` names.

    That is .c (C99), .py, .m (MATLAB or Octave), .onnx, or .txt (a formula). With `error_bars`, a
    regressor's standard deviations follow its predictions. The file states its inputs and outputs.
    """
    path = Path(path)
    if path.suffix not in _TARGETS:
        raise ValueError(f"{path} must end in one of {', '.join(_TARGETS)}, which names the format")
    if not isinstance(model, Estimator):
        raise TypeError(f"export takes a Regressor or a Classifier, not a {type(model).__name__}")
    check_is_fitted(model)
    try:
        target = import_module(f"{__name__}.{_TARGETS[path.suffix]}")
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise ValueError("ONNX export needs a package: pip install 'hessnet[onnx]'") from None
    program = program_of(model, error_bars=error_bars)
    program.require_at_most(MOST_NUMBERS, program.stored, "an exported file")
    content = target.render(program, path.stem)
    with replacing(path) as file:
        file.write(content)
