"""Backpropagation, Jacobians, the R-operator and curvature. Knows nothing of training."""

from hessnet.derivatives import approximate as approximate
from hessnet.derivatives import spread as spread  # so that `Loss` finds its subclass for Dask
