from .analysis.optimum import GoalError as GoalError
from .bayes.evidence import maximize_evidence as maximize_evidence
from .bayes.posterior import Posterior as Posterior
from .bayes.posterior import laplace as laplace
from .bayes.prior import Prior as Prior
from .bayes.pruning import prune as prune
from .bayes.size import choose_size as choose_size
from .derivatives import approximate as approximate
from .derivatives.checker import check_derivatives as check_derivatives
from .derivatives.curvature import Curvature as Curvature
from .derivatives.loss import Loss as Loss
from .derivatives.network import Network as Network
from .estimators.base import OutlierWarning as OutlierWarning
from .estimators.classifier import Classifier as Classifier
from .estimators.loading import load as load
from .estimators.regressor import Regressor as Regressor
from .formats.export import export as export
from .formats.foreign import from_sklearn as from_sklearn
from .formats.foreign import from_torch as from_torch
from .network.rescaling import rescale as rescale
from .optimize.minimize import minimize as minimize
from .report import plots as plots
from .report.page import write_report as write_report
from .tracing.example import trace as trace

__version__: str
