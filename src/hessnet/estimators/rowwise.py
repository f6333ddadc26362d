"""Methods that answer for each row do so for each partition of a Dask collection."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from hessnet.arrays.dask_rows import by_partition
from hessnet.arrays.namespace import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])


def rowwise(method: Method) -> Method:
    """For a method of X, or of X and y, whose further arguments hold for all rows."""
    takes_y = method.__code__.co_varnames[2:3] == ("y",)

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *arguments, **options)
        own = getattr(self, method.__name__)
        if takes_y:
            return by_partition(own, X, y=arguments[0] if arguments else options["y"])
        return by_partition(lambda part: own(part, *arguments, **options), X)

    return cast(Method, wrapper)
