"""A function for each use of a fitted model."""
