"""Several games, among which a study's grid chooses by their own parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..problem import Problem

Arguments = dict[str, Any]


def maker_of(env: object) -> Callable[..., object] | None:
    """Returns the function that makes the game: the one given, or the catalogue's."""
    maker = env if callable(env) and not isinstance(env, type) else getattr(env, "recipe", None)
    return maker if callable(maker) else None


def arguments_of(env: object) -> list[str]:
    """Returns the names of that function's arguments."""
    maker = maker_of(env)
    return list(inspect.signature(maker).parameters) if maker else []


def made(env: object, arguments: Arguments) -> object:
    """Returns what `env` becomes with those arguments."""
    return maker(**arguments) if arguments and (maker := maker_of(env)) else env


@dataclass(eq=False, repr=False)
class Variants(Problem):
    """Settings name their game by its index. What the games differ in is the first one's here."""

    games: Sequence[Problem]
    arguments: Sequence[Arguments]
    """What each was made with."""
    choose: Callable[[Mapping[str, Any]], tuple[int, Arguments]] | None = field(default=None)
    """Gives the index for a call's options, and those that are left. Only a new study has it."""

    path, grid, mask = "variants", None, None

    def __post_init__(self) -> None:
        first = self.games[0]
        for name in ("name", "n_actions", "time_limit", "spaces", "environment", "has_payoffs"):
            setattr(self, name, getattr(first, name))
        self.never_ends = all(each.never_ends for each in self.games)
        if min(each.n_agents for each in self.games) < 2:
            raise ValueError(
                "a grid can vary a function's arguments only where that makes games: use a "
                "Simulator's parameters, or run a study for each"
            )
        if len({(each.movers, each.time_limit is None) for each in self.games}) > 1:
            raise ValueError(
                "these games differ in whether they take turns or have a time limit, so their "
                "scores have no common unit: run a study for each"
            )

    @property
    def variants(self) -> Sequence[Problem]:
        return self.games

    @property
    def movers(self) -> int:
        return self.games[0].movers

    @property
    def n_agents(self) -> int:
        return max(each.n_agents for each in self.games)

    @property
    def parameters(self) -> Mapping[str, float]:
        return self.games[0].parameters

    @cached_property
    def code(self) -> Any:
        return [each.code for each in self.games]

    @property
    def runnable(self) -> bool:
        return all(each.runnable for each in self.games)

    def with_code(self, code: Any) -> Variants:
        games = [each.with_code(own) for each, own in zip(self.games, code, strict=True)]
        return replace(self, games=games)

    def difference(self, other: object) -> str | None:
        if not isinstance(other, Variants) or list(self.arguments) != list(other.arguments):
            return "the values that the grid gives its parameters"
        pairs = zip(self.games, other.games, strict=True)
        return next(filter(None, (ours.difference(theirs) for ours, theirs in pairs)), None)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"choose": None}

    def remarks(self) -> list[str]:
        return list(dict.fromkeys(line for each in self.games for line in each.remarks()))
