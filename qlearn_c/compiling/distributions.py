"""A simulator's `rng`. The same functions run as they are and compiled, and give the same bits.

They draw through `rng.random()` alone, and use no libm function whose last bit varies by platform.
"""

from __future__ import annotations

import functools
import inspect
import math
from typing import Any

from .._support.native import Array

_LN2_HIGH, _LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
_BY_INVERSION = 30.0
"""Up to this mean, a count is found by adding up its probabilities."""
_TINY_SHAPES = 1e-4
"""Below this sum of a beta's shapes, both of its gamma variates mostly underflow to 0."""
FOR_ARRAYS = ("size", "out", "axis")
"""NumPy's arguments that `rng` refuses. They are in the signatures so that no other moves up."""
GOLDEN_GAMMA, MIX_1, MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def exp(x: float) -> float:
    """Returns exp(x) for x from -40 to 0, by a short series at x / 256, squared eight times."""
    y = x / 256
    rest = 1 / 120 + y * (
        1 / 720 + y * (1 / 5040 + y * (1 / 40320 + y * (1 / 362880 + y / 3628800)))
    )
    less_one = y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * rest))))
    for _ in range(4):
        less_one *= 2 + less_one
    result = 1 + less_one
    for _ in range(4):
        result *= result
    return result


def split(x: float) -> tuple[float, int]:
    """Compiled, this reads the bits, which is quicker than a call of frexp."""
    return math.frexp(x)


def log(x: float) -> float:
    """Returns log(x) for x > 0, by the series of 2 atanh((m - 1) / (m + 1)) on a mantissa m."""
    m, twos = split(x)
    small = int(m < 0.7071)  # A branch would be mispredicted.
    m, twos = m * (1 + small), twos - small
    z, total = (m - 1) / (m + 1), 0.0
    for n in range(21, 0, -2):
        total = total * (z * z) + 1 / n
    return twos * _LN2_HIGH + (twos * _LN2_LOW + 2 * z * total)


def log_of_rest(p: float) -> float:
    """log(1 - p), which keeps its digits where p is tiny."""
    rest = 1.0 - p
    return -p if rest == 1 else log(rest) * p / (1 - rest)


def integers(
    rng: Generator,
    low: int,
    high: int | None = None,
    size: None = None,
    dtype: None = None,
    endpoint: bool = False,
) -> int:
    if high is None:
        first, count = 0, low + bool(endpoint)
    else:
        first, count = low, high - low + bool(endpoint)
    if not (1 <= count <= 2**53 and first == int(first) and count == int(count)):
        raise ValueError("rng.integers needs whole numbers, with high above low")
    return int(first) + int(rng.draw_below(int(count)))


def draw_below(rng: Generator, count: int) -> int:
    return int(rng.random() * count)


def uniform(rng: Generator, low: float = 0.0, high: float = 1.0, size: None = None) -> Any:
    return low + (high - low) * rng.random()


def standard_normal(
    rng: Generator, size: None = None, dtype: None = None, out: None = None
) -> float:
    """Marsaglia's polar method."""
    while True:
        x, y = 2 * rng.random() - 1, 2 * rng.random() - 1
        square = x * x + y * y
        if 0 < square < 1:
            return float(x * math.sqrt(-2 * log(square) / square))


def normal(rng: Generator, loc: float = 0.0, scale: float = 1.0, size: None = None) -> float:
    if not scale >= 0:
        raise ValueError("rng.normal needs a scale of 0 or more")
    return float(loc + scale * rng.standard_normal())


def exponential(rng: Generator, scale: float = 1.0, size: None = None) -> float:
    if not scale >= 0:
        raise ValueError("rng.exponential needs a scale of 0 or more")
    return float(scale * (0.0 - log(1 - rng.random())))


def gamma(rng: Generator, shape: float, scale: float = 1.0, size: None = None) -> float:
    if not (0 <= shape < math.inf and scale >= 0):
        raise ValueError("rng.gamma needs a finite shape and a scale, each 0 or more")
    return draw_gamma(rng, 1.0 * shape, 1.0 * scale)


def draw_gamma(rng: Generator, shape: float, scale: float) -> float:
    """Marsaglia and Tsang's method."""
    if shape == 0:
        return 0.0
    factor, d = 1.0, shape - 1 / 3
    if shape < 1:
        power, d = log(1 - rng.random()) / shape, d + 1
        while power < -32 and factor > 0:
            power, factor = power + 32, factor * exp(-32.0)
        factor *= exp(max(power, -32.0))
    while True:
        x = rng.standard_normal()
        root = 1 + x / math.sqrt(9 * d)
        v = root * root * root
        if root > 0 and log(1 - rng.random()) < x * x / 2 + d * (1 - v + log(v)):
            return float(scale * factor * d * v)


def tiny_beta(rng: Generator, a: float, b: float) -> float:
    """Works with the logarithm of the ratio of two gamma variates, each Gamma(a + 1) U^(1 / a)."""
    share = b / (a + b)
    scaled = log(1 - rng.random()) * share - log(1 - rng.random()) * (a / (a + b))
    if abs(scaled) >= 1000 * a * share:
        return 1.0 if scaled > 0 else 0.0
    log_odds = scaled / (a * share) + log(draw_gamma(rng, a + 1, 1.0) / draw_gamma(rng, b + 1, 1.0))
    odds = exp(-abs(log_odds)) if abs(log_odds) < 40 else 0.0
    return (1.0 if log_odds > 0 else odds) / (1 + odds)


def beta(rng: Generator, a: float, b: float, size: None = None) -> float:
    if not (0 < a <= 1e300 and 0 < b <= 1e300):
        raise ValueError("rng.beta needs an a and a b above 0, and at most 1e300")
    if a + b < _TINY_SHAPES:
        return tiny_beta(rng, 1.0 * a, 1.0 * b)
    return draw_beta(rng, 1.0 * a, 1.0 * b)


def draw_beta(rng: Generator, a: float, b: float) -> float:
    while True:
        x = draw_gamma(rng, a, 1.0)
        total = x + draw_gamma(rng, b, 1.0)
        if total > 0:
            return float(x / total)


def binomial(rng: Generator, n: int, p: float, size: None = None) -> int:
    if not (0 <= n <= 2**53 and n == int(n) and 0 <= p <= 1):
        raise ValueError("rng.binomial needs a whole n of 0 or more, and a p from 0 to 1")
    return int(rng.draw_binomial(int(n), float(p)))


def draw_binomial(rng: Generator, n: int, p: float) -> int:
    """While the mean is large, the middle one of n uniform numbers halves the question."""
    left, chance, count = n, p, 0
    while left * min(chance, 1 - chance) > _BY_INVERSION / 2:
        rank = (left + 1) // 2
        middle = draw_beta(rng, 1.0 * rank, 1.0 * (left + 1 - rank))
        if middle <= chance:
            count, left, chance = count + rank, left - rank, (chance - middle) / (1 - middle)
        else:
            left, chance = rank - 1, chance / middle
    rare = min(chance, 1 - chance)
    rest, k, term = rng.random(), 0, exp(left * log_of_rest(rare))
    while rest >= term > 0 and k < left:
        rest, k = rest - term, k + 1
        term *= (left - k + 1) / k * (rare / (1 - rare))
    return count + (k if chance <= 0.5 else left - k)


def large_poisson(rng: Generator, mean: float) -> int:
    """A gamma variate jumps over most of the arrivals at once."""
    count = 0
    while mean > _BY_INVERSION:
        arrivals = int(0.875 * mean)
        time = draw_gamma(rng, 1.0 * arrivals, 1.0)
        if time > mean:
            return int(count + rng.draw_binomial(arrivals - 1, mean / time))
        mean, count = mean - time, count + arrivals
    return count + small_poisson(rng, mean)


def small_poisson(rng: Generator, mean: float) -> int:
    """The likely counts take no branch. Once `rest` is below a term, it stays below all others."""
    rest, k, term = rng.random(), 0, exp(-mean)
    for count in range(1, int(mean + 2 * math.sqrt(mean)) + 2):
        k += (rest >= term) & (term > 0)
        rest, term = rest - term, term * (mean / count)
    while rest >= term > 0:
        rest, k = rest - term, k + 1
        term *= mean / k
    return k


def poisson(rng: Generator, lam: float = 1.0, size: None = None) -> int:
    if not 0 <= lam <= 1e15:
        raise ValueError("rng.poisson needs a lam from 0 to 1e15")
    return int(rng.draw_poisson(1.0 * lam))


def draw_poisson(rng: Generator, mean: float) -> int:
    return small_poisson(rng, mean) if mean <= _BY_INVERSION else large_poisson(rng, mean)


def geometric(rng: Generator, p: float, size: None = None) -> int:
    if not 1e-15 <= p <= 1:
        raise ValueError("rng.geometric needs a p from 1e-15 to 1")
    return int(rng.draw_geometric(1.0 * p))


def draw_geometric(rng: Generator, p: float) -> int:
    return 1 if p == 1 else 1 + int(log(1 - rng.random()) / log_of_rest(p))


def choose_index(rng: Generator, count: int, p: Any = None) -> int:
    if p is None:
        return int(rng.integers(count))
    total, least = 0.0, 0.0
    for k in range(len(p)):
        total, least = total + p[k], min(least, p[k])
    if len(p) != count or least < 0 or not abs(total - 1) < 1e-6:
        raise ValueError("rng.choice needs a p for each choice, 0 or more and summing to 1")
    rest, chosen = rng.random() * total, 0
    for k in range(len(p)):
        if rest >= 0 and p[k] > 0:
            rest, chosen = rest - p[k], k
    return chosen


def choose_number(
    rng: Generator,
    a: Any,
    size: None = None,
    replace: bool = True,
    p: object = None,
    axis: None = None,
    shuffle: bool = True,
) -> object:
    return choose_index(rng, a, p)


def choose_item(
    rng: Generator,
    a: Any,
    size: None = None,
    replace: bool = True,
    p: object = None,
    axis: None = None,
    shuffle: bool = True,
) -> object:
    return a[choose_index(rng, len(a), p)]


METHODS = (
    *(integers, uniform, standard_normal, normal, exponential, gamma, beta),
    *(binomial, poisson, geometric),
)
DRAWS = (draw_below, draw_binomial, draw_poisson, draw_geometric)
"""The methods that draw once their arguments are checked. A walk has others in their place."""
HELPERS = (exp, log, log_of_rest, choose_index, small_poisson)
RARE_HELPERS = (draw_gamma, draw_beta, large_poisson, tiny_beta)


def one_number(method: str, argument: str) -> str:
    """Returns the refusal of an argument that is for arrays."""
    return (
        f"rng.{method} draws one number a call, and was given NumPy's {argument}: leave that out, "
        "and give the arguments after it by name"
    )


def _for_one_number(name: str, function: Any) -> object:
    """Returns the function as a method that refuses the arguments for arrays."""
    names = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def method(*arguments: Any, **named: object) -> object:
        given = dict(zip(names, arguments, strict=False), **named)
        for each in FOR_ARRAYS:
            if given.get(each) is not None:
                raise TypeError(one_number(name, each))
        return function(*arguments, **named)

    return method


def _random(rng: Generator, size: None = None, dtype: None = None, out: None = None) -> float:
    z = (rng.record.item(0) + GOLDEN_GAMMA) % 2**64
    rng.record[0] = z
    z = (z ^ z >> 30) * MIX_1 % 2**64
    z = (z ^ z >> 27) * MIX_2 % 2**64
    return float(((z ^ z >> 31) >> 11) * 2.0**-53)


@functools.wraps(choose_item)
def _choice(rng: Generator, a: object, *arguments: Any, **named: Any) -> object:
    return (choose_item if hasattr(a, "__len__") else choose_number)(rng, a, *arguments, **named)


_UNCOMPILED = {"random": _random, "choice": _choice} | {each.__name__: each for each in METHODS}


class Generator:
    """SplitMix64 on the first word of a record, with the methods of NumPy's Generator."""

    def __init__(self, record: Array) -> None:
        self.record = record

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"rng has no {name}: it has {', '.join(_UNCOMPILED)}")


for _name, _function in _UNCOMPILED.items():
    setattr(Generator, _name, _for_one_number(_name, _function))
for _function in DRAWS:
    setattr(Generator, _function.__name__, _function)
