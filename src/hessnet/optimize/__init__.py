"""Minimisers over a value, a gradient and a curvature. Knows nothing of layers."""
