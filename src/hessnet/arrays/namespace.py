"""The array namespace that the maths is written against, and a few primitives on it."""

import weakref
from typing import Any

import numpy as np
import scipy
from array_api_compat import array_namespace, is_torch_array

type Array = Any
"""An array of NumPy, or of another library that `array-api-compat` knows."""

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_copies: dict[tuple[int, Any], Array] = {}


def namespace(array: Array) -> Any:
    # NumPy is its own namespace; the look-up would cost as much as a small layer.
    if type(array) is np.ndarray:
        return np
    own = getattr(array, "__array_namespace__", None)
    return own() if own else array_namespace(array)


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "to_delayed")


def as_float32_holds(array: np.ndarray) -> np.ndarray:
    """In float64, but rounded so that a file needs half the room. Huge values stay as they are."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = array.astype(np.float32).astype(float)
    return rounded if np.isfinite(rounded).all() else array


def to_host(array: Array) -> np.ndarray:
    if type(array) is np.ndarray:
        return array
    return array.numpy(force=True) if is_torch_array(array) else np.asarray(array)


def as_floats(values: Any, name: str) -> Array:
    """`values` as a float64 or float32 array, copied only if it has to be."""
    if type(values) is np.ndarray and values.dtype in _FLOATS:
        return values
    if is_torch_array(values):
        return values.detach() if values.is_floating_point() else values.double()
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; remove or fill them first")
    array = np.asarray(values)
    if array.dtype.kind in "biufO":
        try:
            single = array.dtype.char == "f"  # in either byte order
            return array.astype(np.float32 if single else np.float64, copy=False)
        except TypeError, ValueError:
            pass
    raise TypeError(f"{name} must hold real numbers only; it holds {array.dtype}")


def require_shape(array: Array, shape: tuple[int | str, ...], name: str) -> None:
    """Refuse any other shape. A letter in `shape` stands for any length."""
    found = tuple(array.shape)
    if found != shape and (
        len(found) != len(shape)
        or any(f != s and not isinstance(s, str) for f, s in zip(found, shape, strict=True))
    ):
        wanted = str(shape).replace("'", "")
        raise ValueError(f"{name} has shape {found}, but shape {wanted} is needed")


def one_each(values: Any, count: int, name: str) -> np.ndarray:
    """From one number for all, or `count` of them."""
    values = np.asarray(values, dtype=float)
    if values.ndim:
        require_shape(values, (count,), name)
    return np.broadcast_to(values, count)


def require_finite(array: Array, name: str) -> None:
    xp = namespace(array)
    # The extremes show any NaN or infinity, without a mask as large as the data.
    if 0 not in array.shape and not (xp.isfinite(xp.min(array)) and xp.isfinite(xp.max(array))):
        place = [int(axis[0]) for axis in xp.nonzero(~xp.isfinite(array))]
        raise ValueError(f"{name}{place} is {array[tuple(place)]}; every value must be finite")


def empty(shape: tuple[int, ...], like: Array) -> Array:
    if type(like) is np.ndarray:
        return np.empty(shape, like.dtype)
    return namespace(like).empty(shape, dtype=like.dtype, device=like.device)


def zeros(shape: tuple[int, ...], like: Array) -> Array:
    return namespace(like).zeros(shape, dtype=like.dtype, device=like.device)


def identity(size: int, like: Array) -> Array:
    return namespace(like).eye(size, dtype=like.dtype, device=like.device)


def cast(array: Array, like: Array) -> Array:
    """`array` in the library, precision and device of `like`."""
    if type(like) is np.ndarray:
        same = array.dtype is like.dtype or array.dtype == like.dtype
        return array if same else np.asarray(to_host(array), like.dtype)
    if array.dtype is like.dtype and array.device == like.device:
        return array
    if type(array) is np.ndarray and is_torch_array(like):
        array = array.copy()  # PyTorch takes neither a read-only array nor a reversed one
    return namespace(like).asarray(array, dtype=like.dtype, device=like.device)


def in_precision(array: Array, name: str) -> Array:
    """As "float32" or "float64", where it is. None stays None."""
    if array is None:
        return None
    xp = namespace(array)
    return xp.astype(array, getattr(xp, name), copy=False)


def take(array: Array, index: np.ndarray, axis: int) -> Array:
    """The entries along `axis` at `index`, which the caller knows to be in range."""
    if type(array) is np.ndarray:
        return array.take(index, axis, mode="wrap")  # twice as fast as the checked mode
    if is_torch_array(array):
        return array.index_select(axis, constant(index, array))
    return namespace(array).take(array, index, axis=axis)


def constant(values: Array, like: Array) -> Array:
    """Values that never change, beside `like`. They are sent once, since a copy stalls a GPU."""
    if type(values) is not np.ndarray or not is_torch_array(like):
        return values
    if (key := (id(values), like.device)) not in _copies:
        _copies[key] = namespace(like).asarray(values.copy(), device=like.device)
        weakref.finalize(values, _copies.pop, key, None)
    return _copies[key]


def has_any(flags: Array) -> bool:
    if type(flags) is np.ndarray:
        return bool(np.count_nonzero(flags))  # a fifth of the time of `any` on a small array
    return bool(namespace(flags).any(flags))


def squared_lengths(columns: Array) -> Array:
    """The sum of squares along the last axis but one."""
    if type(columns) is np.ndarray:
        return np.einsum("...wn,...wn->...n", columns, columns)  # with no array of the squares
    return namespace(columns).square(columns).sum(-2)


def erfc(array: Array) -> Array:
    """1 − erf, which NumPy and the array standard lack."""
    return array.erfc() if is_torch_array(array) else scipy.special.erfc(array)


def product(left: Array, right: Array) -> Array:
    """`left @ right`. NumPy multiplies a column by a row several times faster by broadcasting."""
    return left * right if left.shape[-1] == 1 else left @ right
