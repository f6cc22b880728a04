"""A simulator with several players, as a table by world and joint action."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._support import checks
from ..._support.native import Array, lib
from ..games.table import GameTable
from ..games.terms import Terms
from ..outcomes import Outcomes
from .compiled import Compiled
from .enumerated import Enumerated
from .enumeration import Request, searched
from .layout import Layout
from .obstacles import NoModel


def _views_and_turn(layout: Layout, worlds: int) -> tuple[Array, Array | None]:
    views, turn, below = np.zeros((layout.players, worlds), np.int64), None, worlds
    for field in layout.world:
        count = math.prod(map(len, field.item_bounds))
        owners = range(layout.players if field.stride else 1)
        digits = [np.arange(worlds) // (below := below // count) % count for _ in owners]
        if field.role != "hidden":
            views = views * count + digits
        if field.word == layout.player_word:
            turn = digits[0]
    return views, turn


def _masks(
    problem: Compiled, allowed: Array, reached: Array, views: Array, turn: Array | None
) -> Array:
    """Returns each player's by observation, from the movers' by world."""
    own = np.arange(problem.n_actions) < np.array(problem.action_counts)[:, None]
    masks = np.repeat(own[:, None], problem.n_states, axis=1)
    allowed = allowed.reshape(len(reached), -1, problem.n_actions)
    for k, view in enumerate(views):
        acts = reached if turn is None else reached & (turn == k)
        masks[k, view[acts]] = given = allowed[acts, k if turn is None else 0]
        if (masks[k, view[acts]] != given).any():
            raise NoModel(f"player {k}'s mask depends on what that player does not see")
    return masks


def _of_one_world(outcomes: Outcomes, reached: Array) -> Outcomes | None:
    """Returns those of the first world that is reached, if all the others have the same."""
    counts = np.diff(outcomes.first).reshape(len(reached), -1)
    if (counts[reached] != (own := counts[reached.argmax()])).any():
        return None
    kept = np.repeat(reached, counts.sum(axis=1))
    columns = [each[kept].reshape(-1, own.sum(), *each.shape[1:]) for each in outcomes[1:]]
    if any((each != each[0]).any() for each in columns):
        return None
    return Outcomes(np.append(0, own.cumsum()), *(each[0] for each in columns))


def enumerate_game(problem: Compiled, values: dict[str, float], request: Request) -> GameTable:
    search = searched(problem, values, request)
    outcomes, reached = search.outcomes(), search.arrays["places"] > 0
    views, turn = _views_and_turn(problem.code.layout, len(reached))
    allowed = search.arrays["allowed"]
    return GameTable(
        problem.name,
        problem.action_counts,
        problem.n_states,
        problem.time_limit is not None,
        _of_one_world(outcomes, reached) or outcomes,
        search.start(),
        reached,
        views,
        turn,
        _masks(problem, allowed, reached, views, turn) if problem.masked else None,
    )


@dataclass(eq=False, repr=False)
class TabulatedGame(Enumerated):
    """A simulator that is trained on its table, at one set of values of its parameters."""

    table: GameTable

    path, environment, grid, mask = "tabulated game", lib.QL_STAGED, None, None

    def __post_init__(self) -> None:
        for name in ("name", "n_actions", "time_limit", "spaces"):
            setattr(self, name, getattr(self.simulator, name))
        self.never_ends = self.table.never_ends
        self.has_payoffs = self.never_ends and self.simulator.simultaneous

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        return self.table.fields_for_c[player]

    @property
    def rules(self) -> GameTable:
        return self.table

    @property
    def terms(self) -> Terms:
        return self.simulator.terms

    @property
    def movers(self) -> int:
        return self.simulator.movers

    @property
    def n_agents(self) -> int:
        return self.simulator.n_agents

    @property
    def action_counts(self) -> tuple[int, ...]:
        return self.simulator.action_counts

    @property
    def n_states(self) -> int:
        return self.simulator.n_states

    @property
    def episode_cap(self) -> int:
        return checks.MAX_COUNT if self.never_ends else self.simulator.episode_cap

    def remarks(self) -> list[str]:
        return ["The simulator was enumerated, so it was trained on its table."]

    def __repr__(self) -> str:
        return repr(self.simulator).replace("compiled", "enumerated")
