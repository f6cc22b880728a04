"""What an environment and its wrappers are known to do."""

from __future__ import annotations

import inspect
import sys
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
    """Whether `step` or `reset` was replaced, on the object or on one of Gymnasium's classes."""
    for name in ("step", "reset"):
        owner = next(each for each in type(layer).__mro__ if name in vars(each))
        method = vars(owner)[name]
        home = method.__globals__["__name__"] if inspect.isfunction(method) else None
        theirs = owner.__module__.startswith("gymnasium.")
        if name in vars(layer) or (theirs and home != owner.__module__):
            return True
    return False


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
