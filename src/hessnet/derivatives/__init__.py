"""Backpropagation, Jacobians, the R-operator and curvature. Knows nothing of training."""
