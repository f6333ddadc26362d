"""Thin adapters that give a `Model` the interface of scikit-learn."""
