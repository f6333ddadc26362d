"""The layout of weights, activations, outputs and the forward pass."""
