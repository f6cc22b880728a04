"""Deciding how to learn what the user hands in: from a model, or by stepping it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support import checks
from .._support.grid import Grid
from ..article.game import Game
from .gymnasium import model
from .gymnasium.spaces import Space
from .mdp import DEFAULT_CAP, MDP


@dataclass(frozen=True)
class Stepped:
    """What is known of an environment that must be stepped from Python."""

    name: str
    spaces: tuple[Space, Space]
    masked: bool
    time_limit: int | None
    reason: str
    """Why its model cannot be used."""
    recipe: str
    """How it was made, as far as that can be told."""
    grid: Grid | None = None

    def __post_init__(self) -> None:
        checks.problem_size(self.n_states, self.n_actions)
        if self.time_limit is not None:
            checks.integer("time_limit", self.time_limit, 1)
        if self.grid is not None:
            self.grid.check_fits(self.n_states, self.n_actions)

    @property
    def n_states(self) -> int:
        return self.spaces[0].size

    @property
    def n_actions(self) -> int:
        return self.spaces[1].size

    @property
    def episode_cap(self) -> int:
        return self.time_limit or DEFAULT_CAP


Problem = MDP | Stepped


def as_mdp(env: Any, action_mask: bool = False) -> MDP:
    """The model of an MDP, a Game or a Gymnasium environment."""
    if model.is_environment(env):
        return MDP.from_gymnasium(env, action_mask=action_mask)
    if not isinstance(env, MDP | Game):
        mend = "use gymnasium.make(id), MDP.from_map(text) or MDP.read_map(path)"
        if callable(env):
            mend = "call it first"
        elif hasattr(env, "step"):
            mend = "make it a subclass of gymnasium.Env"
        raise TypeError(
            f"expected an MDP, a Game or a single Gymnasium environment, got {type(env).__name__}: "
            + mend
        )
    mdp = env if isinstance(env, MDP) else MDP.from_game(env)
    if action_mask and mdp.mask is None:
        raise ValueError(f"{mdp.name} has no mask: build it with one, or leave action_mask out")
    return mdp


def as_problem(env: Any, action_mask: bool = False) -> Problem:
    if np.ndim(action_mask):
        raise TypeError(
            'action_mask is True or False: put the mask itself in info["action_mask"], '
            "or build the MDP with mask="
        )
    if not model.is_environment(env) or not (doubt := model.doubt_about(env)):
        return as_mdp(env, action_mask)
    return Stepped(
        model.name_of(env),
        (Space.of(env.observation_space, "observation"), Space.of(env.action_space, "action")),
        bool(action_mask),
        model.time_limit_of(env),
        doubt,
        model.recipe_of(env),
        model.grid_of(env),
    )


def same_environment(problem: Problem, kept: Any, given: Any) -> Any:
    """The environment to go on stepping: the one given, if it fits the problem, or the one kept."""
    if given is None:
        if isinstance(problem, Stepped) and kept is None:
            raise ValueError(f"{problem.name} is stepped and was not saved: hand it in as env=")
        return kept
    masked = problem.masked if isinstance(problem, Stepped) else problem.mask is not None
    if as_problem(given, masked) != problem:
        raise ValueError(
            f"env is not the {problem.name} that was trained on: make it as before, with the "
            "same options, wrappers and time limit"
        )
    return given if isinstance(problem, Stepped) else None
