"""What a game's numbers mean to an economist: its benchmarks, and what its actions stand for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._support import checks
from ..._support.native import Array, frozen


class Benchmark(NamedTuple):
    """A way to play one round. Each field has an entry for each agent."""

    actions: Array
    """The actions' values, such as prices; NaN if they were not given."""
    payoffs: Array


def _benchmark(name: str, given: Any, agents: int) -> Benchmark | None:
    if given is None:
        return None
    parts = given if isinstance(given, tuple | list | np.ndarray) and np.iterable(given) else ()
    numbers = not any(map(np.iterable, parts))
    pair = len(parts) == 2 and (not numbers or (agents != 2 and isinstance(given, tuple)))
    if not pair and isinstance(given, tuple) and len(parts) == 2 and parts[0] != parts[1]:
        raise ValueError(
            f"{name} is {given}, which could be two players' payoffs, or an action's value and a "
            "payoff: give the former as a list, and the latter as ([a, a], [payoff, payoff])"
        )
    actions, payoffs = parts if pair else (np.nan, given)
    both = checks.numeric(name, actions), checks.finite(name, payoffs)
    if any(each.shape not in ((), (agents,)) for each in both):
        raise ValueError(
            f"{name} must be a payoff, a list with one for each of {agents:,} agents, or (action "
            f"values, payoffs), got {given!r}"
        )
    return Benchmark(*(frozen(np.broadcast_to(each, agents).astype(np.float64)) for each in both))


def _action_values(given: Any, counts: Sequence[int]) -> tuple[Array, ...]:
    if given is None:
        numbers = {count: frozen(np.arange(count, dtype=np.float64)) for count in set(counts)}
        return tuple(numbers[count] for count in counts)
    alike = np.iterable(given) and not any(map(np.iterable, given))
    if not hasattr(given, "__len__") or not (alike or len(given) == len(counts)):
        raise ValueError(f"action_values must be one list, or one for each of {len(counts)} agents")
    listed = [
        frozen(checks.finite("action_values", each).astype(np.float64))
        for each in ([given] if alike else given)
    ]
    for k, (each, count) in enumerate(
        zip(listed := listed * (len(counts) if alike else 1), counts, strict=True)
    ):
        if each.shape != (count,):
            raise ValueError(f"action_values[{k}] must have shape {(count,)}, got {each.shape}")
    return tuple(listed)


class Terms(NamedTuple):
    action_values: tuple[Array, ...]
    nash: Benchmark | None = None
    monopoly: Benchmark | None = None

    @classmethod
    def of(
        cls,
        counts: Sequence[int],
        action_values: object = None,
        nash: object = None,
        monopoly: object = None,
    ) -> Terms:
        """Checks what a user or a file gives. `counts` has each agent's number of actions."""
        return cls(
            _action_values(action_values, counts),
            _benchmark("nash", nash, len(counts)),
            _benchmark("monopoly", monopoly, len(counts)),
        )

    @property
    def has_gain(self) -> bool:
        return self.nash is not None and self.monopoly is not None

    def gain(self, payoffs: Array) -> Array:
        """Scales payoffs of shape (..., agents): 0 is Nash's mean payoff, and 1 the monopoly's."""
        low, high = (each.payoffs.mean() if each else np.nan for each in (self.nash, self.monopoly))
        return np.asarray((payoffs.mean(axis=-1) - low) / (high - low if high > low else np.nan))

    def plain(self) -> dict[str, Any]:
        """Returns the arguments of `of`, as lists."""
        first, values = self.action_values[0], self.action_values
        alike = len(values) > 2 and all(each is first for each in values)
        found = {"action_values": first.tolist() if alike else [each.tolist() for each in values]}
        for name, each in (("nash", self.nash), ("monopoly", self.monopoly)):
            bare = each and np.isnan(each.actions).any()
            found[name] = each and (each.payoffs if bare else np.array(each)).tolist()
        return found
