"""Rows that are less like the training rows than held-out ones were: new units, or later times."""

from dataclasses import dataclass

import numpy as np

from hessnet.arrays.namespace import Array

SCORES = {"units": "new_unit_rmse", "time": "later_rmse"}
"""For each kind, its key among a model's held-out figures."""


@dataclass(frozen=True)
class Structure:
    """A row's *key* is its features times `direction`.

    For repeated units, a row is new unless its key is one of the `keys`. For time, it is new beyond
    the last key; or always, if no input tells the time and the direction is zero.
    """

    kind: str
    """ "units" or "time"."""
    columns: np.ndarray
    """The inputs that vary within a unit, or the one that tells the time."""
    direction: np.ndarray
    keys: np.ndarray
    widening: np.ndarray
    """For each target, the least part by which a new row's squared scale is larger."""

    def is_new(self, features: Array) -> Array:
        """(N, 1)."""
        key = features @ self.direction[:, None]
        if self.kind == "time":
            return key > self.keys[-1]
        if type(key) is np.ndarray:
            after = np.searchsorted(self.keys, key).clip(1, len(self.keys) - 1)
            near = np.c_[self.keys[after - 1], self.keys[after]]
        else:  # a traced row cannot search
            near = self.keys
        # Rounding must not make a unit new, nor chance make a new one known.
        tolerance = np.clip(0.02 / len(self.keys), 1e-7, 1e-5)
        return -np.max(-np.abs(key - near), axis=1)[:, None] > tolerance
