"""The `rng` that walks through each outcome of each draw, by csrc/solver/walk.c.

The same functions run as they are and compiled. A uniform number stays unknown, as a `Uniform`, and
each comparison with it is a branch of the walk.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

from .._support.native import lib
from . import distributions
from .snapshot import calling_line

_INTEGERS, _BINOMIAL = lib.QL_INTEGERS, lib.QL_BINOMIAL
_POISSON, _GEOMETRIC = lib.QL_POISSON, lib.QL_GEOMETRIC


class Continuous(ValueError):
    """A draw has no finite list of outcomes."""


class Uniform:
    """shift + scale × u, where u is the walk's uniform number in that slot."""

    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to this class

    def __init__(self, walk: int, slot: int, scale: float, shift: float) -> None:
        self.walk, self.slot, self.scale, self.shift = walk, slot, scale, shift


def _count(walk: int, kind: int, a: float, b: float) -> Any:
    return lib.ql_walk_count(walk, kind, a, b)


def _uniform(walk: int) -> Any:
    return lib.ql_walk_uniform(walk)


def _below(walk: int, slot: int, threshold: float) -> Any:
    return lib.ql_walk_below(walk, slot, threshold)


IN_C = _count, _uniform, _below


def answered(answer: int) -> int:
    if answer < 0:
        raise ArithmeticError("the walk has stopped")
    return answer


def is_below(x: Uniform, bound: float, or_equal: bool) -> bool:
    if x.scale == 0 or bound != bound:
        return x.shift <= bound if or_equal else x.shift < bound
    return (answered(_below(x.walk, x.slot, (bound - x.shift) / x.scale)) == 1) == (x.scale > 0)


def is_above(x: Uniform, bound: float, or_equal: bool) -> bool:
    return is_below(times(x, -1), -1.0 * bound, or_equal)


def times(x: Uniform, factor: float) -> Uniform:
    return Uniform(x.walk, x.slot, x.scale * factor, x.shift * factor)


def plus(x: Uniform, term: float) -> Uniform:
    return Uniform(x.walk, x.slot, x.scale, x.shift + term)


def floor(x: Uniform) -> int:
    low, high = min(x.shift, x.shift + x.scale), max(x.shift, x.shift + x.scale)
    if not -(2.0**53) < low <= high < 2.0**53:
        raise OverflowError("a random number is too large to be made an integer")
    least, most = math.floor(low), math.floor(high)
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (least, middle - 1) if is_below(x, middle, False) else (middle, most)
    return least


BINARY: dict[Any, tuple[Callable[..., object], Callable[..., object] | None]] = {
    operator.lt: (lambda x, c: is_below(x, c, False), lambda c, x: is_above(x, c, False)),
    operator.le: (lambda x, c: is_below(x, c, True), lambda c, x: is_above(x, c, True)),
    operator.gt: (lambda x, c: is_above(x, c, False), lambda c, x: is_below(x, c, False)),
    operator.ge: (lambda x, c: is_above(x, c, True), lambda c, x: is_below(x, c, True)),
    operator.add: (lambda x, c: plus(x, c), lambda c, x: plus(x, c)),
    operator.sub: (lambda x, c: plus(x, -1.0 * c), lambda c, x: plus(times(x, -1), c)),
    operator.mul: (lambda x, c: times(x, c), lambda c, x: times(x, c)),
    operator.truediv: (lambda x, c: Uniform(x.walk, x.slot, x.scale / c, x.shift / c), None),
}  # fmt: skip
"""For each operator, what it does with a `Uniform` and a number, and with a number and one."""

UNARY: dict[Any, Callable[..., object]] = {
    operator.neg: lambda x: times(x, -1),
    math.floor: lambda x: floor(x),
    math.ceil: lambda x: -floor(times(x, -1)),
    round: lambda x: floor(plus(x, 0.5)),
    int: lambda x: -floor(times(x, -1)) if is_below(x, 0, False) else floor(x),
}
HELPERS = (answered, is_below, is_above, times, plus, floor)


def _with_number(function: Callable[..., object], reflected: bool) -> Callable[..., object]:
    def method(x: Uniform, other: Any) -> object:
        if not isinstance(other, numbers.Real) and getattr(other, "shape", None) != ():
            return NotImplemented
        return function(float(other), x) if reflected else function(x, float(other))

    return method


for _operator, (_forward, _reflected) in BINARY.items():
    setattr(Uniform, f"__{_operator.__name__}__", _with_number(_forward, False))
    if _reflected and _operator in (operator.add, operator.sub, operator.mul):
        setattr(Uniform, f"__r{_operator.__name__}__", _with_number(_reflected, True))
for _operator, _function in UNARY.items():
    setattr(Uniform, f"__{_operator.__name__}__", _function)


def random(rng: Any, size: None = None, dtype: None = None, out: None = None) -> Uniform:
    walk = int(rng.record[0])
    return Uniform(walk, answered(_uniform(walk)), 1.0, 0.0)


def draw_below(rng: Any, count: int) -> int:
    return answered(_count(int(rng.record[0]), _INTEGERS, 1.0 * count, 0.0))


def draw_binomial(rng: Any, n: int, p: float) -> int:
    return answered(_count(int(rng.record[0]), _BINOMIAL, 1.0 * n, p))


def draw_poisson(rng: Any, mean: float) -> int:
    return answered(_count(int(rng.record[0]), _POISSON, mean, 0.0))


def draw_geometric(rng: Any, p: float) -> int:
    return 1 + answered(_count(int(rng.record[0]), _GEOMETRIC, p, 0.0))


def normal(rng: Any, loc: float = 0.0, scale: float = 1.0, size: None = None) -> float:
    if scale != 0:
        raise Continuous
    return float(loc)


def standard_normal(rng: Any, size: None = None, dtype: None = None, out: None = None) -> float:
    return normal(rng)


def exponential(rng: Any, scale: float = 1.0, size: None = None) -> float:
    return normal(rng, 0.0, scale)


def gamma(rng: Any, shape: float, scale: float = 1.0, size: None = None) -> float:
    return normal(rng, 0.0, shape * scale)


def beta(rng: Any, a: float, b: float, size: None = None) -> float:
    return normal(rng)


METHODS = (
    *(random, draw_below, draw_binomial, draw_poisson, draw_geometric),
    *(normal, standard_normal, exponential, gamma, beta),
)
"""They take the place of the ordinary methods of the same names."""


class Walker(distributions.Generator):
    """The uncompiled `rng` of a walk. The first word of its record is the walk's address."""

    uniform_at: tuple[str, int] | None = None
    """The file and the line that last drew a uniform number."""

    def random(self, *arguments: Any, **named: Any) -> Uniform:
        self.uniform_at = calling_line()
        return random(self, *arguments, **named)


for _method in METHODS[1:]:
    setattr(Walker, _method.__name__, _method)
