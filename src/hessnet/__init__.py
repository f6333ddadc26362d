"""Small neural networks that know their own curvature."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hessnet.derivatives.curvature import Curvature as Curvature
    from hessnet.derivatives.loss import Loss as Loss
    from hessnet.derivatives.network import Network as Network

__version__ = "0.1.0"

# Loaded on first use: the command's help needs no NumPy, and the core no scikit-learn.
_HOMES = {
    "Curvature": "derivatives.curvature",
    "Loss": "derivatives.loss",
    "Network": "derivatives.network",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hessnet' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"hessnet.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
