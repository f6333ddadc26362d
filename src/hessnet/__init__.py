"""Small neural networks that know their own curvature."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hessnet.bayes.evidence import maximize_evidence as maximize_evidence
    from hessnet.bayes.posterior import Posterior as Posterior
    from hessnet.bayes.posterior import laplace as laplace
    from hessnet.bayes.prior import Prior as Prior
    from hessnet.bayes.pruning import prune as prune
    from hessnet.bayes.size import choose_size as choose_size
    from hessnet.derivatives import approximate as approximate
    from hessnet.derivatives.checker import check_derivatives as check_derivatives
    from hessnet.derivatives.curvature import Curvature as Curvature
    from hessnet.derivatives.loss import Loss as Loss
    from hessnet.derivatives.network import Network as Network
    from hessnet.estimators.classifier import Classifier as Classifier
    from hessnet.estimators.regressor import Regressor as Regressor
    from hessnet.formats.export import export as export
    from hessnet.formats.foreign import from_sklearn as from_sklearn
    from hessnet.formats.foreign import from_torch as from_torch
    from hessnet.formats.model_file import load as load
    from hessnet.network.rescaling import rescale as rescale
    from hessnet.optimize.minimize import minimize as minimize
    from hessnet.report import plots as plots
    from hessnet.report.page import write_report as write_report
    from hessnet.tracing.example import trace as trace

__version__ = "0.1.0"

# Loaded on first use: the command's help needs no NumPy, and the core no scikit-learn.
_HOMES = {
    "Classifier": "estimators.classifier",
    "Curvature": "derivatives.curvature",
    "Loss": "derivatives.loss",
    "Network": "derivatives.network",
    "Posterior": "bayes.posterior",
    "Prior": "bayes.prior",
    "Regressor": "estimators.regressor",
    "approximate": "derivatives.approximate",
    "check_derivatives": "derivatives.checker",
    "choose_size": "bayes.size",
    "export": "formats.export",
    "from_sklearn": "formats.foreign",
    "from_torch": "formats.foreign",
    "laplace": "bayes.posterior",
    "load": "formats.model_file",
    "maximize_evidence": "bayes.evidence",
    "minimize": "optimize.minimize",
    "plots": "report.plots",
    "prune": "bayes.pruning",
    "rescale": "network.rescaling",
    "trace": "tracing.example",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hessnet' has no attribute {name!r}")
    home = import_module(f"hessnet.{_HOMES[name]}")
    globals()[name] = value = getattr(home, name, home)
    return value


def __dir__() -> list[str]:
    return __all__
