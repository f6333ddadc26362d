"""Where the arrays live: in NumPy, or on a GPU as PyTorch tensors."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from hessnet.arrays.namespace import Array, to_host

_INSTALL = "Install a build with CUDA: pip install 'hessnet[cuda]', or see pytorch.org/get-started"


def checked_device(device: Any) -> Any:
    """None for "cpu", which is NumPy; else a `torch.device` that is there to be used."""
    if isinstance(device, str) and device == "cpu":
        return None
    if type(device).__module__ != "torch" and not re.fullmatch(r"cuda(:\d+)?", str(device)):
        raise ValueError(
            f"device must be 'cpu', 'cuda', 'cuda:N' or a torch.device, not {device!r}"
        )
    try:
        import torch
    except ImportError:
        raise ValueError(f"the device {device} needs PyTorch. {_INSTALL}") from None
    device = torch.device(device)
    if device.type == "cuda" and not torch.backends.cuda.is_built():
        raise ValueError(f"PyTorch {torch.__version__} was built without CUDA. {_INSTALL}")
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise ValueError(
            f"there is no device {device}: PyTorch finds {count} CUDA devices. "
            "It needs an NVIDIA card, and NVIDIA's driver installed"
        )
    # This also loads PyTorch's solvers, which is not safe from several threads at once.
    try:
        float(torch.linalg.cholesky(torch.ones(1, 1, dtype=torch.float64, device=device)))
    except (RuntimeError, TypeError, AssertionError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"the device {device} cannot do linear algebra in float64. PyTorch says: {cause}"
        ) from None
    return device


@contextmanager
def plain_memory_errors(device: Any) -> Iterator[None]:
    full = () if device is None else sys.modules["torch"].cuda.OutOfMemoryError
    try:
        yield
    except full:
        raise MemoryError(f"the device {device} has too little memory for this fit") from None


def device_of(array: Array) -> Any:
    return array.device if is_torch_array(array) else None


def beside(array: Array, like: Array) -> Array:
    """In the library and on the device of `like`, in its own precision."""
    same = type(array) is np.ndarray and type(like) is np.ndarray
    return array if same else on_device(array, device_of(like))


def on_device(array: Array, device: Any) -> Array:
    """In the same precision. None stays None."""
    if array is None or device is None:
        return array if array is None else to_host(array)
    import torch

    if is_torch_array(array):
        return array.to(device)
    return torch.tensor(np.ascontiguousarray(array), device=device)


def is_accelerated(array: Array) -> bool:
    return type(array) is not np.ndarray and is_torch_array(array) and array.device.type != "cpu"
