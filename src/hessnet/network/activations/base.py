"""What every activation gives, and the two that need no formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hessnet.arrays.namespace import Array, namespace, zeros

type Function = Callable[[Array], Array]
type ActivationChoice = str | Sequence[Function]


class Activation:
    name: str
    bends = True
    """False where h″ is zero throughout, so that its terms can be skipped."""
    has_corner = False
    """True where h′ jumps at 0. There it must take its value from the left."""

    def value(self, a: Array) -> Array:
        raise NotImplementedError

    def slope(self, a: Array, z: Array) -> Array:
        raise NotImplementedError

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return zeros(a.shape, a)

    @property
    def choice(self) -> ActivationChoice:
        """What a user passes to get this activation."""
        return self.name


class Tunable(Activation):
    """It has one setting, which follows its name in brackets unless it is the usual one."""

    stem: str
    usual: float

    def __init__(self, setting: float | None = None) -> None:
        self.setting = self.usual if setting is None else setting
        written = repr(self.setting).removesuffix(".0")
        self.name = self.stem if self.setting == self.usual else f"{self.stem}({written})"


class Identity(Activation):
    name = "identity"
    bends = False

    def value(self, a: Array) -> Array:
        return a

    def slope(self, a: Array, z: Array) -> Array:
        return 1 + zeros(a.shape, a)


@dataclass(frozen=True)
class Custom(Activation):
    """A user's (h, h′, h″), each an elementwise function of a."""

    functions: tuple[Function, ...]
    name = "custom"

    def value(self, a: Array) -> Array:
        return self.derivative(0, a)

    def slope(self, a: Array, z: Array) -> Array:
        return self.derivative(1, a)

    def bend(self, a: Array, z: Array, slope: Array) -> Array:
        return self.derivative(2, a)

    @property
    def choice(self) -> ActivationChoice:
        return self.functions

    def derivative(self, order: int, a: Array) -> Array:
        xp = namespace(a)
        # A copy, since the function may work in place and the record still needs a.
        result = xp.asarray(self.functions[order](1 * a), dtype=a.dtype, device=a.device)
        if result.ndim == 0:
            return result + zeros(a.shape, a)
        if result.shape != a.shape:
            raise ValueError(
                f"the activation's {('h', 'h′', 'h″')[order]} must work elementwise, but it "
                f"turned shape {tuple(a.shape)} into shape {tuple(result.shape)}"
            )
        return result
