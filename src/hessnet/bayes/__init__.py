"""Priors, the evidence, the Laplace posterior and what follows from it. Knows nothing of files."""
