"""Reading a Gymnasium environment's `P`, where that tells the whole story."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._support import checks
from ..._support.extras import require
from ..._support.grid import DOWN, LEFT, RIGHT, UP, Grid
from ..spaces import Space
from ..transitions import read_transitions
from . import layers
from .layers import (
    HARMLESS,
    OBSERVERS,
    class_name,
    is_environment,
    layers_of,
    name_of,
    time_limit_of,
)

_TOYS = "gymnasium.envs.toy_text."
_LAKE, _CLIFF = _TOYS + "frozen_lake.FrozenLakeEnv", _TOYS + "cliffwalking.CliffWalkingEnv"
_TAXI = _TOYS + "taxi.TaxiEnv"

_KNOWN_OPTIONS = {
    _LAKE: {"desc", "map_name", "is_slippery", "success_rate", "reward_schedule"},
    _CLIFF: {"is_slippery"},
    _TAXI: {"is_rainy", "rainy_probability", "fickle_passenger", "fickle_probability"},
}


def doubt_about(env: object) -> str | None:
    """Why `step` and `reset` may do more than `P` says, or None if they cannot."""
    *wrappers, core = layers_of(env)
    name = type(core).__name__
    if not hasattr(core, "P"):
        return f"{name} has no table P"
    if class_name(core) not in _KNOWN_OPTIONS:
        return f"{name} is not a class known to follow its P"
    if doubt := layers.doubt_about(env, _KNOWN_OPTIONS[class_name(core)], "what P says"):
        return doubt
    if any("P" in vars(wrapper) for wrapper in wrappers):
        return f"a wrapper has a P of its own, which {name} does not follow"
    if getattr(core, "fickle_passenger", False):
        return f"{name}'s fickle_passenger changes what P says"
    return None


def _lake_cells(core: Any, P: Any) -> Any:
    """Its `desc`, unless that was edited after P was made from it."""
    letters = np.asarray(core.desc, "c")
    cells = np.where(np.isin(letters, [b"S", b"H", b"G"]), letters, b".")
    if cells.shape != (core.nrow, core.ncol) or cells.size != len(P):
        return None
    paid: dict[bytes, set[float]] = {b"H": set(), b"G": set()}
    for state, cell in enumerate(cells.flat):
        if (cell == b"S") != (core.initial_state_distrib[state] > 0):
            return None
        for _, following, reward, terminated in (o for each in P[state].values() for o in each):
            if terminated != (cells.flat[following] in paid):
                return None
            if terminated and cell not in paid:
                paid[cells.flat[following]].add(reward)
    holes, goals = paid.values()
    custom = core.spec and "reward_schedule" in core.spec.kwargs
    if max(len(holes), len(goals)) > 1 or (
        not custom and (max(holes, default=0) > 0 or 0 in goals)
    ):
        return None
    return cells


def grid_of(env: Any) -> Grid | None:
    """The board of a lake or a cliff, unless a wrapper may have renumbered it."""
    gymnasium, (*wrappers, core) = require("gymnasium", "gymnasium"), layers_of(env)
    for wrapper in wrappers:
        known = class_name(wrapper) in HARMLESS | OBSERVERS
        if not known and not isinstance(wrapper, gymnasium.RewardWrapper):
            return None
    if class_name(core) == _LAKE:
        try:
            cells = _lake_cells(core, env.get_wrapper_attr("P"))
        except (AttributeError, LookupError, TypeError, ValueError):  # P or desc was replaced
            return None
        return None if cells is None else Grid.of(cells, (LEFT, DOWN, RIGHT, UP))
    if class_name(core) == _CLIFF and core.shape == (4, 12):
        return Grid(("." * 12,) * 3 + ("S" + "H" * 10 + "G",), (UP, RIGHT, DOWN, LEFT))
    return None


def read_environment(env: Any, trust: bool, start: object, action_mask: bool) -> dict[str, Any]:
    """`MDP`'s arguments."""
    if not is_environment(env):
        raise TypeError(f"expected an environment from gymnasium.make, got {type(env).__name__}")
    name = name_of(env)
    P, starts, mask_of = (
        env.get_wrapper_attr(each) if env.has_wrapper_attr(each) else None
        for each in ("P", "initial_state_distrib", "action_mask")
    )
    spaces = Space.of(env.observation_space, "observation"), Space.of(env.action_space, "action")
    if P is None or {space.kind for space in spaces} != {"number"}:
        raise ValueError(
            f"{name} has no table P over Discrete spaces, so it has no exact answers: "
            "train can still learn it"
        )
    if not trust and (doubt := doubt_about(env)):
        raise ValueError(
            f"{doubt}: train can learn it by stepping, or vouch for P with "
            "MDP.from_gymnasium(env, trust=True)"
        )
    if start is None and (start := starts) is None:
        raise ValueError(f"{name} has no initial_state_distrib: give start=")
    if action_mask and mask_of is None:
        raise ValueError(f"{name} has no action_mask(state): leave action_mask out")

    states, actions = spaces
    checks.problem_size(states.size, actions.size)
    observations = range(states.start, states.start + states.size)
    try:
        transitions = [
            (s, a, probability, following - states.start, 1 * reward, terminated)
            for s, observation in enumerate(observations)
            for a in range(actions.size)
            for probability, following, reward, terminated in P[observation][actions.value(a)]
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"{name}'s P[state][action] must list (probability, next_state, reward, terminated) "
            f"for every state and action: {error!r}"
        ) from error
    mask = (
        [mask_of(observation) for observation in observations] if action_mask and mask_of else None
    )
    return {
        **read_transitions(transitions, states.size, actions.size, None, start, mask),
        "time_limit": time_limit_of(env),
        "name": name,
        "grid": grid_of(env),
        "spaces": spaces,
    }
