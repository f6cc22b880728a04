"""Seeding, resetting and reading an environment that Python steps."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._support.native import ffi, lib
from .layers import HARMLESS, OBSERVERS, class_name, is_patched, layers_of

_ANSWERS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}
_SIMPLY_SEEDED = ("gymnasium.envs.toy_text.", "gymnasium.envs.classic_control.")
"""They use their seed for `np_random` alone, and never sample a space."""


def check_answer(name: str, method: str, answer: Any) -> None:
    if not isinstance(answer, tuple | list) or len(answer) != len(_ANSWERS[method]):
        raise TypeError(
            f"{name}.{method} returned {answer!r}: make it return ({', '.join(_ANSWERS[method])})"
        )


def quiet_copy(env: Any) -> Any:
    """A copy that draws and records nothing, or None if the environment cannot be copied."""
    inner: Any = None
    skipped: dict[int, Any] = {}
    for layer in reversed(layers_of(env)):
        if class_name(layer) in OBSERVERS:
            skipped[id(layer)] = inner
            continue
        try:
            inner = copy.deepcopy(layer, skipped)
        except Exception:  # it may hold anything, such as a socket
            return None
    if inner.unwrapped.render_mode == "human":
        inner.unwrapped.render_mode = None
    return inner


def _leaves(space: Any) -> Iterator[Any]:
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield space
    else:
        for part in parts.values() if hasattr(parts, "values") else parts:
            yield from _leaves(part)


class Resetter:
    """Starts episodes as `action_space.seed(...)` and `reset(seed=seed)` would, but sooner."""

    def __init__(self, env: Any, name: str, options: Any) -> None:
        *wrappers, self._core = layers = layers_of(env)
        self._env, self._name = env, name
        self._options = {} if options is None else {"options": options}
        self._known = (
            class_name(self._core).startswith(_SIMPLY_SEEDED)
            and all(class_name(each).startswith("gymnasium.wrappers.") for each in wrappers)
            and not any(map(is_patched, layers))
        )
        plain = self._known and set(map(class_name, wrappers)) <= HARMLESS | OBSERVERS
        leaves = {id(leaf): leaf for each in layers for leaf in _leaves(each.action_space)}
        self._spaces = [] if plain else list(leaves.values())
        self._words = ffi.new("uint64_t[4]")
        self._generator: Any = None

    def _set(self, generator: Any, seed: int) -> None:
        lib.ql_pcg64_state(seed, self._words)
        a, b, c, d = self._words
        generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": a << 64 | b, "inc": c << 64 | d},
            "has_uint32": 0,
            "uinteger": 0,
        }

    def __call__(self, seed: int) -> Any:
        for offset, space in enumerate(self._spaces, 1):
            if type(generator := space.np_random.bit_generator) is np.random.PCG64:
                self._set(generator, (seed + offset) & 0xFFFFFFFF)
            else:
                space.seed((seed + offset) & 0xFFFFFFFF)
        options = copy.deepcopy(self._options) if self._options else {}  # reset may change them
        if self._generator is not None and self._core.np_random is self._generator:
            self._set(self._generator.bit_generator, seed)
            return self._env.reset(**options)
        answer = self._env.reset(seed=seed, **options)
        check_answer(self._name, "reset", answer)
        if self._known:
            self._generator = self._core.np_random
        return answer
