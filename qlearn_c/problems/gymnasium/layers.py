"""What an environment and its wrappers are known to do."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Collection
from typing import Any

from ..._support.extras import require
from ...compiling.bytecode import reads_of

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


_STEPPING = ("step", "reset")


def is_environment(env: object) -> bool:
    """Whoever made one has imported Gymnasium, so this need not."""
    return isinstance(env, getattr(sys.modules.get("gymnasium"), "Env", ()))


def class_name(layer: object) -> str:
    return f"{type(layer).__module__}.{type(layer).__qualname__}"


def layers_of(env: object) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    wrapper, layers = require("gymnasium", "gymnasium").Wrapper, [env]
    while isinstance(layers[-1], wrapper):
        layers.append(layers[-1].env)
    return layers


def _is_original(function: object, name: str, scope: dict[str, Any], owner: type) -> bool:
    """Returns whether a function is Gymnasium's own of that name, and so are all that it calls."""
    pending, seen = [(name, function)], {name, "render"}
    while pending:
        name, function = pending.pop()
        if not inspect.isfunction(function):
            if callable(function) and not _is_libraries(getattr(function, "__module__", None)):
                return False
            continue
        home = function.__globals__.get("__name__")
        if not _is_libraries(home) or function.__name__ != name:
            return False
        if function.__globals__ is scope:
            reads = reads_of(function.__code__)
            called = {n: scope.get(n) for n in reads.globals} | {
                n: vars(owner)[n] for n in reads.attributes if n in vars(owner)
            }
            pending += [(n, each) for n, each in called.items() if n not in seen]
            seen |= called.keys()
    return True


def _is_libraries(module: object) -> bool:
    return str(module).partition(".")[0] in ("gymnasium", "numpy", "builtins", "copy")


def is_patched(layer: object) -> bool:
    """Returns whether code that takes its steps was replaced: on the object, on one of Gymnasium's
    classes, or in such a class's module."""
    for owner in type(layer).__mro__[:-1]:
        for name, method in vars(owner).items():
            if name in vars(layer) and callable(method) and name != "render":
                return True
            if owner.__module__.startswith("gymnasium.") and name in _STEPPING:
                scope = vars(sys.modules[owner.__module__])
                if getattr(method, "__globals__", None) is not scope:
                    return True
                if not _is_original(method, name, scope, owner):
                    return True
    return False


def changes_observations(wrapper: object) -> bool:
    """Whether it may, for all that is known."""
    gymnasium = require("gymnasium", "gymnasium")
    known = class_name(wrapper) in HARMLESS | OBSERVERS
    return not known and not isinstance(wrapper, gymnasium.RewardWrapper | gymnasium.ActionWrapper)


def doubt_about(env: object, known_options: Collection[str], what: str) -> str | None:
    """Why an environment of a known class may not do `what` that class does, or None if it must."""
    *wrappers, core = layers = layers_of(env)
    name = type(core).__name__
    for wrapper in wrappers:
        if class_name(wrapper) not in HARMLESS | OBSERVERS:
            return f"the wrapper {type(wrapper).__name__} may change {what}"
    if any(map(is_patched, layers)):
        return f"{name} has had its step, its reset or one of their helpers replaced"
    options = core.spec.kwargs if core.spec else inspect.signature(type(core)).parameters
    if unknown := set(options) - set(known_options) - {"render_mode"}:
        return f"{name}'s option {min(unknown)} may change {what}"
    return None


def observer_of(env: object) -> str | None:
    """The name of a wrapper that only watches."""
    return next((type(w).__name__ for w in layers_of(env) if class_name(w) in OBSERVERS), None)


def name_of(env: Any) -> str:
    spec = env.unwrapped.spec
    return str(spec.id) if spec else type(env.unwrapped).__name__


def time_limit_of(env: object) -> int | None:
    limit = require("gymnasium", "gymnasium").wrappers.TimeLimit
    limits = [
        layer._max_episode_steps  # its spec is cached, and so misses a later change
        for layer in layers_of(env)
        if isinstance(layer, limit)
    ]
    return min(limits, default=None)
