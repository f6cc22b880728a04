"""Checks of users' arguments, and the library's limits."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Collection, Sized
from typing import Any

import numpy as np

from . import machine
from .native import Array

MAX_STATES = 2**26
MAX_ACTIONS = 2**16
MAX_PAIRS = 2**28
MAX_OUTCOMES = 2**28
MAX_RUNS = 10**7
MAX_COUNT = 2**62
"""The most steps or episodes that a run can have."""
MAX_FLOAT32 = float(np.finfo(np.float32).max)


def integer(name: str, value: object, low: int, high: int = MAX_COUNT) -> int:
    """The value as an int. A whole float such as 1e6 passes."""
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a whole number, got {value!r}")
        if not isinstance(value, numbers.Integral) and not float(value).is_integer():
            raise ValueError(f"{name} must be a whole number, got {value}")
        value = int(value)  # type: ignore[call-overload]
    if not low <= value <= high:
        bound = f"at least {low:,}" if high == MAX_COUNT > value else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be {bound}, got {value:,}")
    return int(value)


def real(name: str, value: object, low: float = -MAX_FLOAT32, high: float = MAX_FLOAT32) -> float:
    if type(value) is float and low <= value <= high:
        return value + 0.0
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not low <= (value if isinstance(value, int) else float(value)) <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, got {value}")
    return float(value) + 0.0  # -0.0 becomes 0.0


def single(name: str, value: object) -> None:
    """Refuses a vector in the place of one number."""
    if (
        isinstance(value, Sized)
        and not isinstance(value, str)
        and np.asarray(value, object).size != 1
    ):
        raise ValueError(
            f"{name} must be a single value, got {value!r}: combine its parts into one, such as "
            "a weighted sum of several objectives"
        )


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    close = difflib.get_close_matches(str(value).lower(), choices, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    raise ValueError(f"unknown {name} {value!r}{hint}: choose from {', '.join(choices)}")


def numeric(name: str, values: object) -> Array:
    """The values as an array of real numbers, without a copy where they already are one."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length: make them all the same") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, got {type(values).__name__} of {array.dtype}")
    return array


def first_where(bad: Any) -> tuple[int, ...] | None:
    """The index of the first true entry."""
    return tuple(map(int, np.unravel_index(bad.argmax(), bad.shape))) if bad.any() else None


def fits_float32(values: Array) -> Array:
    limit = np.float32(MAX_FLOAT32)
    return (values >= -limit) & (values <= limit)


def finite(name: str, values: object) -> Array:
    """The values as an array, if float32 can hold each."""
    array = numeric(name, values)
    if (at := first_where(~fits_float32(array))) is not None:
        raise ValueError(
            f"{name}{list(at) if at else ''} is {array[at]}: use finite numbers that float32 "
            f"can hold, up to {MAX_FLOAT32:.1e}"
        )
    return array


def indices(name: str, values: object, count: int) -> Array:
    """The values as int32, if each is a whole number from 0 to count - 1."""
    array = numeric(name, values)
    good = (array >= 0) & (array < count)
    if array.dtype.kind == "f":
        good &= array == np.floor(array)
    if (at := first_where(~good)) is not None:
        raise ValueError(f"{name} must be whole numbers from 0 to {count - 1}, got {array[at]}")
    return array.astype(np.int32, order="C", copy=False)


def flags(name: str, values: object, shape: tuple[int, ...]) -> Array:
    array = numeric(name, values)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    result: Array = np.ascontiguousarray(array != 0)
    if array.dtype.kind != "b" and (at := first_where(result & (array != 1))) is not None:
        raise ValueError(f"{name} must hold only true and false, or 1 and 0, got {array[at]}")
    return result


def flag(name: str, value: object) -> bool:
    return bool(flags(name, [value], (1,))[0])


def problem_size(states: int, actions: int, outcomes: int = 0) -> None:
    integer("the number of states", states, 1, MAX_STATES)
    integer("the number of actions", actions, 1, MAX_ACTIONS)
    integer("states × actions", states * actions, 1, MAX_PAIRS)
    integer("the number of outcomes", outcomes, 0, MAX_OUTCOMES)


def memory(what: str, size: int, mend: str) -> None:
    """Refuses what cannot fit. The system would grant it, and kill the process later."""
    if size > (usable := machine.memory()):
        raise MemoryError(
            f"{what} would need {size / 2**30:,.1f} GiB and this process may use "
            f"{usable / 2**30:,.1f}: {mend}"
        )


def seed_or_entropy(seed: object) -> int:
    if seed is None:
        return int.from_bytes(os.urandom(6), "little")  # exact in JSON and in spreadsheets
    if isinstance(seed, numbers.Integral) and not 0 <= int(seed) < 2**128:
        raise ValueError(f"seed must be from 0 to 2**128 - 1, got {seed}")
    return integer("seed", seed, 0, 2**128)
