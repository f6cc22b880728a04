"""The values of a problem's own parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import checks
from .interface import Interface


class Parameters(dict[str, float]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


def checked_parameters(problem: Interface[Any, Any], given: object) -> Parameters:
    """Returns all of the problem's parameters, with those given in place of its own."""
    values = Parameters(problem.parameters)
    if given is None:
        return values
    if not isinstance(given, Mapping) or (given and not values):
        raise TypeError(f"parameters must be a dict of {problem.name}'s: {list(values)}")
    for key, value in given.items():
        if isinstance(old := values[checks.one_of("parameter", key, values)], float):
            values[key] = checks.real(key, value, -np.inf, np.inf)
            continue
        try:
            whole = int(value) if isinstance(value, bool | np.bool_) else value
            values[key] = checks.integer(key, whole, -(2**63), 2**63 - 1)
        except ValueError as error:
            raise ValueError(f"{error}: for fractions, declare it as {old:.1f}") from None
    return values
