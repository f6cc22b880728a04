"""Reading a Gymnasium environment's `P`, where that tells the whole story."""

from __future__ import annotations

import inspect
import json
import sys
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.extras import require
from ..._support.grid import DOWN, LEFT, RIGHT, UP, Grid
from ..arrays import read_transitions
from .spaces import Space

_TOYS = "gymnasium.envs.toy_text."
_LAKE, _CLIFF = _TOYS + "frozen_lake.FrozenLakeEnv", _TOYS + "cliffwalking.CliffWalkingEnv"
_TAXI = _TOYS + "taxi.TaxiEnv"

_KNOWN_OPTIONS = {
    _LAKE: {"desc", "map_name", "is_slippery", "success_rate", "reward_schedule"},
    _CLIFF: {"is_slippery"},
    _TAXI: {"is_rainy", "rainy_probability", "fickle_passenger", "fickle_probability"},
}
_TIME_LIMIT = "gymnasium.wrappers.common.TimeLimit"
_HARMLESS = {
    _TIME_LIMIT,
    "gymnasium.wrappers.common.OrderEnforcing",
    "gymnasium.wrappers.common.PassiveEnvChecker",
}


def is_environment(env: Any) -> bool:
    """Whoever made one has imported Gymnasium, so this need not."""
    return isinstance(env, getattr(sys.modules.get("gymnasium"), "Env", ()))


def _class_name(layer: Any) -> str:
    return f"{type(layer).__module__}.{type(layer).__qualname__}"


def _layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    wrapper, layers = require("gymnasium", "gymnasium").Wrapper, [env]
    while isinstance(layers[-1], wrapper):
        layers.append(layers[-1].env)
    return layers


def name_of(env: Any) -> str:
    spec = env.unwrapped.spec
    return str(spec.id) if spec else type(env.unwrapped).__name__


def recipe_of(env: Any) -> str:
    """The layers' classes and the plain options of `make`, to tell one environment from another."""
    spec = env.unwrapped.spec
    options = {
        name: value
        for name, value in sorted((spec.kwargs if spec else {}).items())
        if name != "render_mode"
    }
    classes = [
        type(layer).__name__ for layer in _layers(env) if _class_name(layer) not in _HARMLESS
    ]
    return json.dumps([classes, options], skipkeys=True, default=lambda value: None)


def time_limit_of(env: Any) -> int | None:
    limit = require("gymnasium", "gymnasium").wrappers.TimeLimit
    limits = [layer._max_episode_steps for layer in _layers(env) if isinstance(layer, limit)]
    return min(limits, default=None)


def doubt_about(env: Any) -> str | None:
    """Why `step` and `reset` may do more than `P` says, or None if they cannot."""
    *wrappers, core = layers = _layers(env)
    name = type(core).__name__
    if not hasattr(core, "P"):
        return f"{name} has no table P"
    if _class_name(core) not in _KNOWN_OPTIONS:
        return f"{name} is not a class known to follow its P"
    for wrapper in wrappers:
        if _class_name(wrapper) not in _HARMLESS:
            return f"the wrapper {type(wrapper).__name__} may change what P says"
    if any({"step", "reset"} & vars(layer).keys() for layer in layers):
        return f"{name} has had its step or reset replaced"
    options = core.spec.kwargs if core.spec else inspect.signature(type(core)).parameters
    if unknown := set(options) - _KNOWN_OPTIONS[_class_name(core)] - {"render_mode"}:
        return f"{name}'s option {min(unknown)} may change what P says"
    if getattr(core, "fickle_passenger", False):
        return f"{name}'s fickle_passenger changes what P says"
    return None


def grid_of(env: Any) -> Grid | None:
    """The board of a lake or a cliff, unless a wrapper may have renumbered it."""
    gymnasium, core = require("gymnasium", "gymnasium"), env.unwrapped
    for wrapper in _layers(env)[:-1]:
        if _class_name(wrapper) not in _HARMLESS and not isinstance(
            wrapper, gymnasium.RewardWrapper | gymnasium.wrappers.RecordEpisodeStatistics
        ):
            return None
    if _class_name(core) == _LAKE:
        cells = np.where(np.isin(core.desc, [b"S", b"H", b"G"]), core.desc, b".")
        return Grid.of(cells, (LEFT, DOWN, RIGHT, UP))
    if _class_name(core) == _CLIFF:
        cells = np.where(core._cliff, b"H", b".")
        cells.flat[core.start_state_index], cells[-1, -1] = b"S", b"G"
        return Grid.of(cells, (UP, RIGHT, DOWN, LEFT))
    return None


def read_environment(env: Any, trust: bool, start: Any, action_mask: bool) -> dict[str, Any]:
    """`MDP`'s arguments."""
    if not is_environment(env):
        raise TypeError(f"expected an environment from gymnasium.make, got {type(env).__name__}")
    core, name = env.unwrapped, name_of(env)
    spaces = Space.of(env.observation_space, "observation"), Space.of(env.action_space, "action")
    if not hasattr(core, "P") or {space.kind for space in spaces} != {"number"}:
        raise ValueError(
            f"{name} has no table P over Discrete spaces, so it has no exact answers: "
            "train can still learn it by stepping"
        )
    if not trust and (doubt := doubt_about(env)):
        raise ValueError(
            f"{doubt}: train can learn it by stepping, or vouch for P with "
            "MDP.from_gymnasium(env, trust=True)"
        )
    if start is None and (start := getattr(core, "initial_state_distrib", None)) is None:
        raise ValueError(f"{name} has no initial_state_distrib: give start=")
    if action_mask and not hasattr(core, "action_mask"):
        raise ValueError(f"{name} has no action_mask(state): leave action_mask out")

    states, actions = spaces
    checks.problem_size(states.size, actions.size)
    observations = range(states.start, states.start + states.size)
    try:
        transitions = [
            (s, a, probability, following - states.start, reward, terminated)
            for s, observation in enumerate(observations)
            for a in range(actions.size)
            for probability, following, reward, terminated in core.P[observation][actions.value(a)]
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name}'s P[state][action] must list (probability, next_state, reward, terminated) "
            f"for every state and action: {error!r}"
        ) from error
    mask = [core.action_mask(observation) for observation in observations] if action_mask else None
    return {
        **read_transitions(transitions, states.size, actions.size, None, start, mask),
        "time_limit": time_limit_of(env),
        "name": name,
        "grid": grid_of(env),
        "spaces": spaces,
    }
