"""Deciding how to learn what the user hands in: from a model, compiled, or by stepping it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..article.game import Game
from .games.repeated import RepeatedGame
from .games.variants import Variants, made
from .gymnasium import layers, model
from .gymnasium.stepped import Stepped
from .models.listed import ProblemList
from .models.mdp import MDP
from .parameters import checked_parameters
from .pettingzoo import zoo
from .problem import Problem
from .simulators import built_in
from .simulators.compiled import Compiled
from .simulators.simulator import Simulator
from .simulators.tables import exact_model
from .spaces import Space


def _advice(env: object) -> str:
    modules = {each.__module__.partition(".")[0] for each in type(env).__mro__}
    if hasattr(env, "num_envs"):
        return "make one environment with gymnasium.make(id), and use runs= for many at once"
    if "gym" in modules and not callable(env):
        return (
            "this is from the old gym package. Use gymnasium.make(id), or derive your class from "
            "gymnasium.Env, with reset(self, *, seed=None, options=None) returning (observation, "
            "info), step returning (observation, reward, terminated, truncated, info), and "
            "spaces from gymnasium.spaces"
        )
    if isinstance(env, ProblemList | list) and len(env) and isinstance(env[0], MDP):
        return "hand in one problem of the list"
    if hasattr(env, "columns"):
        return "use MDP.from_log or MDP.from_transitions"
    if hasattr(env, "raw_env"):
        return "this is a module of PettingZoo's: call its env() or parallel_env()"
    if callable(env):
        return "call it first"
    if hasattr(env, "step"):
        return "make it a subclass of gymnasium.Env"
    return "use gymnasium.make(id), MDP.from_map(text) or MDP.read_map(path)"


def as_mdp(env: object, action_mask: bool = False) -> MDP:
    """The model of an MDP, a Game, a Simulator or a Gymnasium environment."""
    if layers.is_environment(env):
        return MDP.from_gymnasium(env, action_mask=action_mask)
    if isinstance(env, Simulator):
        problem = env.problem()
        return exact_model(problem, checked_parameters(problem, None), whole_rewards=False)
    if isinstance(env, Compiled):
        raise ValueError(
            f"{env.name} is a simulator in C, so it has no exact answers: train can learn it"
        )
    if isinstance(env, RepeatedGame) or zoo.is_pettingzoo(env):
        raise ValueError(
            f"{getattr(env, 'name', env)} has several agents, so no one optimum: train can learn it"
        )
    if not isinstance(env, MDP | Game):
        raise TypeError(
            f"expected an MDP, a Game, a Simulator, a RepeatedGame or a single Gymnasium "
            f"environment, "
            f"got {type(env).__name__}: " + _advice(env)
        )
    mdp = env if isinstance(env, MDP) else MDP.from_game(env)
    if action_mask and mdp.mask is None:
        raise ValueError(f"{mdp.name} has no mask: build it with one, or leave action_mask out")
    return mdp


def _in_c(env: object, action_mask: bool) -> tuple[Problem | None, str | None]:
    """What C can take in the environment's place, or why nothing."""
    if not built_in.is_original(env):
        doubt = model.doubt_about(env)
        return None if doubt else as_mdp(env, action_mask), doubt
    if action_mask:
        raise ValueError(f"{layers.name_of(env)} has no action_mask: leave the option out")
    doubt = built_in.doubt_about(env)
    return None if doubt else built_in.read_original(env), doubt


def as_problem(
    env: Any, action_mask: bool = False, reset_options: object = None, stepped: bool = False
) -> Problem:
    """With `stepped`, a Gymnasium environment is stepped even if it need not be."""
    if np.ndim(action_mask):
        raise TypeError(
            'action_mask is True or False: put the mask itself in info["action_mask"], '
            "or build the MDP with mask="
        )
    if not layers.is_environment(env):
        if reset_options is not None:
            raise ValueError("reset_options is for a Gymnasium environment: leave it out")
        if isinstance(env, ProblemList):
            return env
        if zoo.is_pettingzoo(env):
            return zoo.problem_of(env)
        if isinstance(env, list | tuple) and not all(isinstance(each, str) for each in env):
            return ProblemList.of(
                [
                    MDP.from_simulator(each)
                    if isinstance(each, Simulator)
                    else as_mdp(each, action_mask and not isinstance(each, MDP))
                    for each in env
                ]
            )
        if not isinstance(env, Simulator | Compiled | RepeatedGame):
            return as_mdp(env, action_mask)
        problem = env.problem() if isinstance(env, Simulator) else env
        if action_mask and not problem.changing_masks:
            raise ValueError(f"{env.name} has no mask: give it one, or leave action_mask out")
        return problem

    fast, reason = None, "reset_options may change where episodes start"
    if reset_options is None:
        fast, doubt = _in_c(env, action_mask)
        reason = doubt or "it was begun that way"
    if fast is not None and (observer := layers.observer_of(env)):
        other = " or train on MDP.from_gymnasium(env)" * (fast.model is not None)
        reason = f"{observer} has to see every step: for C speed, leave it out{other}"
    elif fast is not None and not stepped:
        return fast
    return Stepped(
        layers.name_of(env),
        (built_in.observations_of(env), Space.of(env.action_space, "action")),
        bool(action_mask),
        layers.time_limit_of(env),
        reason,
        model.grid_of(env),
        fast.model if fast else None,
        reset_options,
        env,
    )


def with_environment(problem: Problem, env: object) -> Problem:
    """The problem, ready to run: on the environment given, if it is the same, or on its own."""
    if isinstance(problem, Variants) and env is not None:
        pairs = zip(problem.games, problem.arguments, strict=True)
        return replace(problem, games=[with_environment(g, made(env, own)) for g, own in pairs])
    if env is None:
        if not problem.runnable:
            raise ValueError(f"{problem.name}'s code was not saved: hand it in as env=")
        env = problem.code
    # The object that it was trained on may have had its time limit changed since.
    if env is problem.code and (
        problem.runs_in_c or layers.time_limit_of(env) == problem.time_limit
    ):
        return problem
    masked = problem.changing_masks or problem.mask is not None
    given = as_problem(env, masked, getattr(problem, "reset_options", None), not problem.runs_in_c)
    if difference := problem.difference(given):
        raise ValueError(
            f"env is not the {problem.name} that was trained on, for it differs in {difference}: "
            "make it as before, with the same code, options, wrappers and time limit. To play a "
            "policy on another problem, use ql.simulate"
        )
    ready: Problem = problem.run_by(given)
    return ready
