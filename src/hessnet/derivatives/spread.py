"""A loss whose rows lie in parts. Each sum is that of an ordinary `Loss` on each part, added up."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from hessnet.arrays.dask_rows import Partition, located, partitions
from hessnet.arrays.devices import checked_device, on_device
from hessnet.arrays.namespace import Array, as_floats, in_precision, is_dask
from hessnet.arrays.parts import Parts, coalesced, drawn, total
from hessnet.arrays.rows import Cost, Terms
from hessnet.derivatives.curvature import Curvature
from hessnet.derivatives.loss import Loss
from hessnet.derivatives.network import Network
from hessnet.derivatives.record import CurvatureRecord
from hessnet.network.projection import Projection

_ELSEWHERE = (
    "this needs the rows in memory, and they are in a Dask collection: call its compute() first. "
    "Sums over all the rows, such as gradients and curvature, work as they are"
)


class Data(NamedTuple):
    """A part of the rows, as `Loss` holds them."""

    X: Array
    targets: Array
    weights: Array
    numbers: np.ndarray
    """The rows' places in the whole table."""
    rarity: np.ndarray | None = None
    """How many times likelier than usual a row is to be drawn for a sample."""


@dataclass(frozen=True)
class _PartLosses:
    """How parts become ordinary losses, where they lie."""

    network: Network
    projection: Projection = field(default_factory=Projection)
    factor: np.ndarray | None = None
    sample: tuple[float, int] | None = None
    float32: bool = False

    def summed(self, term: Callable[[Loss], Any], lane: Iterable[Data]) -> Any:
        if sample := self.sample:  # in large parts, since each adds a whole matrix to the sum
            lane = coalesced((drawn(part, *sample) for part in lane), times=8)
        return total(term(self._loss(part)) for part in coalesced(lane))

    def _loss(self, part: Data) -> Loss:
        X = self.projection(part.X)
        loss = Loss.unchecked(self.network, X, part.targets, part.weights)
        loss = loss if self.factor is None else loss.scaled(self.factor)
        return loss.in_float32() if self.float32 else loss


class SpreadLoss(Loss):
    """What `Loss` gives for Dask collections."""

    def __init__(
        self,
        network: Network,
        X: Any,
        targets: Any,
        sample_weight: Any = None,
        *,
        device: Any = None,
    ) -> None:
        parts = partitions(X, targets=targets, sample_weight=sample_weight)
        device = None if device is None else checked_device(device)
        refuse_remote_device(parts, device)
        parts = parts.mapped(partial(located, partial(_checked, network, device)))
        self._spread(network, parts.kept(in_memory=True) if parts.remote or device else parts)

    @staticmethod
    def is_for(X: Any) -> bool:
        return is_dask(X)

    @classmethod
    def of_parts(cls, network: Network, parts: Parts) -> SpreadLoss:
        """Of parts that are checked `Data`. It takes a pass over them, to count their rows."""
        loss = object.__new__(cls)
        loss._spread(network, parts)
        return loss

    def through(self, projection: Projection, network: Network) -> SpreadLoss:
        """The same rows under a network whose inputs are this `projection` of X."""
        other = self._made(projection=projection)
        other.network = network
        return other

    def _spread(self, network: Network, parts: Parts) -> None:
        self.network, self._parts = network, parts
        self._losses, self._rounded = _PartLosses(network), False
        rows, counts, examples = zip(*parts.lanes(partial(_survey, network)), strict=True)
        self.n_rows, self._counts = sum(rows), total(counts)
        self.example = max(examples, key=lambda X: X.itemsize)
        """No rows, in the precision and on the device of X."""

    def total(self, term: Callable[[Loss], Any]) -> Any:
        losses = replace(self._losses, network=self.network)
        return total(self._parts.lanes(partial(losses.summed, term)))

    def by_output(self, w: Any) -> Array:
        return self._of_weights("by_output", w)

    def gradient(self, w: Any) -> Array:
        return self._of_weights("gradient", w)

    def value_and_gradient(self, w: Any) -> tuple[float, Array]:
        return self._of_weights("value_and_gradient", w)

    def acceleration(self, w: Any, v: Any) -> Array:
        return self._of_weights("acceleration", w, v)

    def hessian(self, w: Any) -> Curvature:
        return SpreadCurvature(self, w, exact=True)

    def gauss_newton(self, w: Any) -> Curvature:
        return SpreadCurvature(self, w, exact=False)

    def counts(self) -> np.ndarray:
        return self._counts

    def scaled(self, factor: np.ndarray) -> SpreadLoss:
        own = self._losses.factor
        other = self._made(factor=factor if own is None else own * factor)
        other._counts = self._counts * factor
        return other

    def sampled(self, count: int, seed: int) -> SpreadLoss:
        if self.n_rows <= 1.5 * count or self._losses.sample:
            return self
        other = self.scaled(np.array([self.n_rows / count]))
        other = other._made(sample=(count / self.n_rows, seed))
        other.n_rows, other._counts = count, self._counts
        return other

    def in_float32(self) -> SpreadLoss:
        other = self._made(float32=True)
        other.example = in_precision(self.example, "float32")
        return other

    def rounded(self) -> SpreadLoss:
        """Values and gradients are worked out in float32 within a part, and added in float64."""
        other = self._made()
        other._rounded = True
        return other

    def __getattr__(self, name: str) -> Any:
        if name in ("X", "targets", "sample_weight", "rows"):
            raise TypeError(_ELSEWHERE)
        raise AttributeError(name)

    def _made(self, **changes: Any) -> SpreadLoss:
        other = copy.copy(self)
        other._losses = replace(self._losses, **changes)
        return other

    def _of_weights(self, method: str, *vectors: Any) -> Any:
        vectors = tuple(map(self.network.checked_weights, vectors))
        if not self._rounded:
            return self.total(methodcaller(method, *vectors))
        rounded = methodcaller(method, *(in_precision(v, "float32") for v in vectors))
        return self.total(partial(_widened, rounded))


class SpreadCurvature(Curvature):
    def __init__(self, loss: SpreadLoss, w: Any, *, exact: bool) -> None:
        self._describe(loss.network, w, loss.example, loss.n_rows, exact)
        self._loss = loss

    def dense(self) -> Array:
        self._require_memory(*self.shape, self.shape[0] ** 2)
        return self._summed("dense")

    def block(self, first: int, second: int) -> Array:
        return self._summed("block", first, second)

    def diagonal(self) -> Array:
        return self._summed("diagonal")

    def sum_records(self, term: Callable[[CurvatureRecord], Terms], cost: Cost) -> dict[Any, Array]:
        return self._summed("sum_records", term, cost)

    def __getattr__(self, name: str) -> Any:
        if name in ("rows", "record"):
            raise TypeError(_ELSEWHERE)
        raise AttributeError(name)

    def _matmat(self, vectors: Any) -> Array:
        return self._summed("_matmat", as_floats(vectors, "the vectors"))

    def _at(self, w: Array) -> Curvature:
        return SpreadCurvature(self._loss, w, exact=self.exact)

    def _summed(self, method: str, *arguments: Any) -> Any:
        w = in_precision(self._w, self.dtype.name)  # one precision, whatever each part holds
        curvature = methodcaller("hessian" if self.exact else "gauss_newton", w)
        return self._loss.total(partial(_of_curvature, curvature, methodcaller(method, *arguments)))


def refuse_remote_device(parts: Parts, device: Any) -> None:
    if parts.remote and device is not None:
        raise ValueError("a Dask cluster and a device cannot be used together; choose one")


def _checked(network: Network, device: Any, partition: Partition) -> Data:
    loss = Loss(network, partition.X, *partition.others)
    numbers = partition.start + np.arange(loss.n_rows)
    return Data._make([*(on_device(column, device) for column in loss.rows.columns), numbers, None])


def _survey(network: Network, lane: Iterable[Data]) -> tuple[int, np.ndarray, Array]:
    rows, counts = 0, np.zeros(network.sizes[-1])
    for part in lane:
        rows, counts = rows + len(part.X), counts + Loss.unchecked(network, *part[:3]).counts()
    return rows, counts, 1 * part.X[:0]


def _widened(term: Callable[[Loss], Any], loss: Loss) -> Any:
    found = term(loss)
    if isinstance(found, tuple):
        return found[0], in_precision(found[1], "float64")
    return in_precision(found, "float64")


def _of_curvature(curvature: Callable[..., Any], term: Callable[..., Any], loss: Loss) -> Any:
    return term(curvature(loss))
