"""Vectors of LLVM with Python's operators, and the elementary functions on them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy
from llvmlite import ir

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06  # the first has few bits set
_PI_PARTS = 3.140625, 0.0009675025939941406, 1.5099580252808664e-07, -3.4302490200117637e-15
_PI_PARTS_REACH = {32: 8e3, 64: 1e6}  # by bits: the arguments that they reduce to the last digit
_ONE_IS_LOST = 40  # exp of this swallows a 1 that is added to it
_ERFC_MIDDLE, _ERFC_REACH = 3.75, 28  # where its series is centred, and where it has underflowed


def _arithmetic(instruction: str, *, swapped: bool = False) -> Callable[..., Vector]:
    def method(self: Vector, other: Any) -> Vector:
        operands = [self.value, self.like(other).value][:: -1 if swapped else 1]
        return self.wrap(getattr(self.builder, instruction)(*operands, flags=["contract"]))

    return method


class Vector:
    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.double = isinstance(value.type.element, ir.DoubleType)
        self.limits = np.finfo(np.float64 if self.double else np.float32)

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", swapped=True)
    __truediv__ = _arithmetic("fdiv")

    def wrap(self, value: Any) -> Vector:
        return Vector(self.builder, value)

    def like(self, other: Any) -> Vector:
        return other if isinstance(other, Vector) else self.wrap(filled(self.value.type, other))

    def compare(self, relation: str, other: Any) -> Any:
        return self.builder.fcmp_ordered(relation, self.value, self.like(other).value)

    def choose(self, condition: Any, if_true: Any, if_false: Any) -> Vector:
        return self.wrap(
            self.builder.select(condition, *(self.like(v).value for v in (if_true, if_false)))
        )

    def except_where(self, condition: Any, rare: Callable[[], Vector]) -> Vector:
        """The code of `rare` runs only if some lane needs it."""
        builder, skipped = self.builder, self.builder.block
        flags = builder.bitcast(condition, ir.IntType(self.value.type.count))
        with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
            mixed, taken = self.choose(condition, rare(), self), builder.block
        result = builder.phi(self.value.type)
        result.add_incoming(self.value, skipped)
        result.add_incoming(mixed.value, taken)
        return self.wrap(result)

    def by_lane(self, name: str) -> Vector:
        """A function of the C library, in a loop: LLVM is slow to compile a call for each lane."""
        builder, kind, index = self.builder, self.value.type, ir.IntType(32)
        function = builder.module.declare_intrinsic(f"llvm.{name}", [kind.element])
        before = builder.block
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        lane, values = builder.phi(index), builder.phi(kind)
        value = builder.call(function, [builder.extract_element(values, lane)])
        result, following = builder.insert_element(values, value, lane), builder.add(lane, index(1))
        for phi, first, later in (lane, index(0), following), (values, self.value, result):
            phi.add_incoming(first, before)
            phi.add_incoming(later, body)
        builder.cbranch(builder.icmp_signed("<", following, index(kind.count)), body, after)
        builder.position_at_end(after)
        return self.wrap(result)

    def at_least(self, floor: Any) -> Vector:
        """A NaN stays one."""
        return self.choose(self.compare("<", floor), floor, self)

    def at_most(self, ceiling: Any) -> Vector:
        return self.choose(self.compare(">", ceiling), ceiling, self)

    def intrinsic(self, name: str, *others: Vector) -> Vector:
        values = [vector.value for vector in (self, *others)]
        return self.wrap(call(self.builder, name, self.value.type, self.value.type, values))

    def on_bits(self, *steps: tuple[str, int]) -> Vector:
        """Integer instructions, each with a constant, on the bits of the numbers."""
        whole = ir.VectorType(ir.IntType(self.limits.bits), self.value.type.count)
        bits = self.builder.bitcast(self.value, whole)
        for instruction, constant in steps:
            bits = getattr(self.builder, instruction)(bits, filled(whole, constant))
        return self.wrap(self.builder.bitcast(bits, self.value.type))

    def bits_of(self, number: float) -> int:
        return int(np.array(number, self.limits.dtype).view(f"i{self.limits.bits // 8}"))


class _Splat(ir.Constant):
    """Written once instead of for each lane, which is most of the text that LLVM has to read."""

    def get_reference(self) -> str:
        return f"splat ({self.constant[0]})"

    def __str__(self) -> str:
        return f"{self.type} {self.get_reference()}"


@cache
def filled(kind: Any, number: float) -> Any:
    return _Splat(kind, [number] * kind.count)


def call(builder: Any, name: str, vector_type: Any, returns: Any, values: list[Any]) -> Any:
    """One of LLVM's intrinsics, in its form for `vector_type`."""
    name = f"llvm.{name}.v{vector_type.count}{vector_type.element.intrinsic_name}"
    name += ".p0" * any(value.type.is_pointer for value in values)
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(returns, [value.type for value in values]), name
    )
    return builder.call(function, values)


def exp(x: Vector) -> Vector:
    reach = (x.limits.maxexp + x.limits.nmant + 2) * math.log(2)
    k, rest = _by_powers_of_two(x.at_least(-reach).at_most(reach))
    half = _rounded(0.5 * k)  # two factors, so that the ends overflow and underflow as they should
    return (1 + rest) * _power_of_two(half) * _power_of_two(k - half)


def expm1(x: Vector) -> Vector:
    k, rest = _by_powers_of_two(x.at_least(-_ONE_IS_LOST))
    near = (scale := _power_of_two(k)) * rest + (scale - 1)
    return near.except_where(x.compare(">", _ONE_IS_LOST), lambda: exp(x))


def tanh(x: Vector) -> Vector:
    """By adding angles: |x| = k ln 2 / 2 + r. Of the first, tanh is (2ᵏ − 1) / (2ᵏ + 1)."""
    size = x.intrinsic("fabs").at_most(_ONE_IS_LOST / 2)
    shifted = size * (2 / math.log(2)) + _biased_shifter(x)
    odd, even = _tanh_fraction(size - (shifted - _biased_shifter(x)) * (math.log(2) / 2))
    scale = shifted.on_bits(("shl", x.limits.nmant))
    less, more = scale - 1, scale + 1
    return ((less * even + more * odd) / (more * even + less * odd)).intrinsic("copysign", x)


def sigmoid(x: Vector) -> Vector:
    """With −x = k ln 2 + r, and exp r = (1 + tanh(r / 2)) / (1 − tanh(r / 2))."""
    half = (-0.5 * x).at_least(-_ONE_IS_LOST / 2).at_most(x.limits.maxexp * math.log(2) / 2)
    shifted = half * (2 / math.log(2)) + _biased_shifter(x)
    k = shifted - _biased_shifter(x)
    odd, even = _tanh_fraction(half - k * (_LN2_HIGH / 2) - k * (_LN2_LOW / 2))
    less = even - odd
    return less / (shifted.on_bits(("shl", x.limits.nmant)) * (even + odd) + less)


def _tanh_fraction(r: Vector) -> tuple[Vector, Vector]:
    """Lambert's continued fraction for tanh r, as one quotient. It serves for |r| ≤ ln 2 / 4."""
    odd, even = (
        ([4 / 33, 1 / 495], [1, 5 / 11, 2 / 99, 1 / 10395]) if r.double else ([1 / 15], [1, 2 / 5])
    )
    return r + r * (r * r) * _polynomial(r * r, odd), _polynomial(r * r, even)


def erfc(x: Vector) -> Vector:
    """For s = |x|, (1 + 2s) exp(s²) erfc(s) is nearly flat (Shepherd and Laframboise's form)."""
    size = x.intrinsic("fabs").at_most(_ERFC_REACH)
    flat = _polynomial((size - _ERFC_MIDDLE) / (size + _ERFC_MIDDLE), _erfc_series(x.double))
    tail = exp(-1 * size * size) * (flat / (1 + 2 * size))
    return x.choose(x.compare("<", 0), 2 - tail, tail)


@cache
def _erfc_series(double: bool) -> list[float]:
    def flat(t: np.ndarray) -> np.ndarray:
        size = _ERFC_MIDDLE * (1 + t) / (1 - t)
        return (1 + 2 * size) * scipy.special.erfcx(size)

    # Least squares on many points average out the rounding errors of the single values.
    nodes = np.polynomial.chebyshev.chebpts1(1000)
    series = np.polynomial.chebyshev.chebfit(nodes, flat(nodes), 22 if double else 10)
    return np.polynomial.chebyshev.cheb2poly(series).tolist()


def log1p(x: Vector) -> Vector:
    whole = 1 + x
    return log(whole, (x - (whole - 1)) / whole)


def log(x: Vector, lost: Any = 0) -> Vector:
    """For normal x > 0: x = 2ᵏ m with m near 1, and log m = 2 atanh((m − 1) / (m + 1))."""
    mantissa, shifter = x.limits.nmant, _shifter(x)
    k = x.on_bits(("sub", x.bits_of(0.5**0.5)), ("ashr", mantissa), ("add", x.bits_of(shifter)))
    k = k - shifter
    m = x * _power_of_two(0 - k)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / (2 * n + 1) for n in range(11 if x.double else 5)])
    return k * math.log(2) + (s * series + lost)


def sine(x: Vector, quarter_turns: int = 0) -> Vector:
    """sin(x + quarter_turns · π/2) = ± sin r, where r is what whole half turns leave over."""
    k = _rounded(x * (1 / math.pi) + quarter_turns / 2)
    turned, r = k - quarter_turns / 2, x
    for part in _PI_PARTS:
        r = r - turned * part
    taylor = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 11 if x.double else 7)]
    odd = (k - 2 * _rounded(0.5 * k)).intrinsic("fabs")
    near = (1 - 2 * odd) * (r + r * (r * r) * _polynomial(r * r, taylor))
    far = x.intrinsic("fabs").compare(">", _PI_PARTS_REACH[x.limits.bits])
    return near.except_where(far, lambda: x.by_lane("cos" if quarter_turns else "sin"))


def _by_powers_of_two(x: Vector) -> tuple[Vector, Vector]:
    """A whole k and a small rest with exp(x) = 2ᵏ (1 + rest)."""
    k = _rounded(x * (1 / math.log(2)))
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    taylor = [1 / math.factorial(n) for n in range(2, 14 if x.double else 8)]
    return k, r + (r * r) * _polynomial(r, taylor)


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    if len(coefficients) > 5:  # the odd and the even terms need not wait for each other
        return _polynomial(x * x, coefficients[::2]) + x * _polynomial(x * x, coefficients[1::2])
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _shifter(x: Vector) -> float:
    """Adding this leaves a small number's whole part in the lowest bits."""
    return 1.5 * 2.0**x.limits.nmant


def _biased_shifter(x: Vector) -> float:
    """With this one, those bits are the exponent of 2 to that power."""
    return _shifter(x) + x.limits.maxexp - 1


def _rounded(x: Vector) -> Vector:
    return (x + _shifter(x)) - _shifter(x)


def _power_of_two(k: Vector) -> Vector:
    return (k + _biased_shifter(k)).on_bits(("shl", k.limits.nmant))


ELEMENTWISE: dict[str, Callable[..., Vector]] = {
    "copy": lambda x: x,
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "maximum": Vector.at_least,
    "clip": lambda x, low, high: x.at_least(low).at_most(high),
    "negative": lambda x: -1 * x,
    "greater": lambda x, y: x.choose(x.compare(">", y), 1, 0),
    "equal": lambda x, y: x.choose(x.compare("==", y), 1, 0),
    "absolute": lambda x: x.intrinsic("fabs"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "exp": exp,
    "expm1": expm1,
    "erfc": erfc,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "sigmoid": sigmoid,
    "sin": sine,
    "cos": lambda x: sine(x, 1),
}
