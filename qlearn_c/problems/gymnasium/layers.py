"""What an environment and its wrappers are known to do."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Collection
from typing import Any

from ..._support.extras import require

_WRAPPERS = "gymnasium.wrappers."
HARMLESS = {
    _WRAPPERS + "common.TimeLimit",
    _WRAPPERS + "common.OrderEnforcing",
    _WRAPPERS + "common.PassiveEnvChecker",
}
"""They need not run, once the time limit is known."""
OBSERVERS = {
    _WRAPPERS + "common.RecordEpisodeStatistics",
    _WRAPPERS + "rendering.RecordVideo",
    _WRAPPERS + "rendering.RenderCollection",
    _WRAPPERS + "rendering.HumanRendering",
}
"""They change nothing, but are there to see every step."""


_STEPPING = ("step", "reset", "_get_obs", "_get_ob", "_terminal", "_dsdt")
"""The methods that the known classes take their steps with."""


def is_environment(env: Any) -> bool:
    """Whoever made one has imported Gymnasium, so this need not."""
    return isinstance(env, getattr(sys.modules.get("gymnasium"), "Env", ()))


def class_name(layer: Any) -> str:
    return f"{type(layer).__module__}.{type(layer).__qualname__}"


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    wrapper, layers = require("gymnasium", "gymnasium").Wrapper, [env]
    while isinstance(layers[-1], wrapper):
        layers.append(layers[-1].env)
    return layers


def is_patched(layer: Any) -> bool:
    """Whether a method was replaced, on the object or on one of Gymnasium's classes."""
    for owner in type(layer).__mro__[:-1]:
        for name, method in vars(owner).items():
            if name in vars(layer) and callable(method) and name != "render":
                return True
            if owner.__module__.startswith("gymnasium.") and name in _STEPPING:
                home = method.__globals__["__name__"] if inspect.isfunction(method) else None
                if home != owner.__module__:
                    return True
    return False


def changes_observations(wrapper: Any) -> bool:
    """Whether it may, for all that is known."""
    gymnasium = require("gymnasium", "gymnasium")
    known = class_name(wrapper) in HARMLESS | OBSERVERS
    return not known and not isinstance(wrapper, gymnasium.RewardWrapper | gymnasium.ActionWrapper)


def doubt_about(env: Any, known_options: Collection[str], what: str) -> str | None:
    """Why an environment of a known class may not do `what` that class does, or None if it must."""
    *wrappers, core = layers = layers_of(env)
    name = type(core).__name__
    for wrapper in wrappers:
        if class_name(wrapper) not in HARMLESS | OBSERVERS:
            return f"the wrapper {type(wrapper).__name__} may change {what}"
    if any(map(is_patched, layers)):
        return f"{name} has had its step or reset replaced"
    options = core.spec.kwargs if core.spec else inspect.signature(type(core)).parameters
    if unknown := set(options) - set(known_options) - {"render_mode"}:
        return f"{name}'s option {min(unknown)} may change {what}"
    return None


def observer_of(env: Any) -> str | None:
    """The name of a wrapper that only watches."""
    return next((type(w).__name__ for w in layers_of(env) if class_name(w) in OBSERVERS), None)


def name_of(env: Any) -> str:
    spec = env.unwrapped.spec
    return str(spec.id) if spec else type(env.unwrapped).__name__


def time_limit_of(env: Any) -> int | None:
    limit = require("gymnasium", "gymnasium").wrappers.TimeLimit
    limits = [
        # Only an environment from gymnasium.make has a spec, and no other public way exists.
        layer.spec.max_episode_steps if layer.spec else layer._max_episode_steps
        for layer in layers_of(env)
        if isinstance(layer, limit)
    ]
    return min(limits, default=None)
