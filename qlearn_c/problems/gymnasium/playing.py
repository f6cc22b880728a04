"""Seeding, resetting and reading an environment that Python steps."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from .layers import HARMLESS, OBSERVERS, class_name, is_patched, layers_of

_ANSWERS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}
_SIMPLY_SEEDED = ("gymnasium.envs.toy_text.", "gymnasium.envs.classic_control.")
"""They use their seed for `np_random` alone, and never sample a space."""
_LEAVE_SPACES_ALONE = {*HARMLESS, *OBSERVERS, "gymnasium.core.Wrapper"}


def check_answer(name: str, method: str, answer: object) -> None:
    if not isinstance(answer, tuple | list) or len(answer) != len(_ANSWERS[method]):
        raise TypeError(
            f"{name}.{method} returned {answer!r}: make it return ({', '.join(_ANSWERS[method])})"
        )


def quiet_copy(env: object) -> Any:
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


def _leaves(space: object) -> Iterator[Any]:
    parts = getattr(space, "spaces", None)
    if parts is None:
        yield space
    else:
        for part in parts.values() if hasattr(parts, "values") else parts:
            yield from _leaves(part)


class Resetter:
    """Starts episodes from a seed. It seeds the action spaces too, if a layer may sample them."""

    def __init__(self, env: Any, name: str, options: object) -> None:
        *wrappers, self._core = layers = layers_of(env)
        self._env, self._name = env, name
        self._options = {} if options is None else {"options": options}
        self.known = (
            options is None
            and class_name(self._core).startswith(_SIMPLY_SEEDED)
            and all(class_name(each).startswith("gymnasium.") for each in wrappers)
            and not any(map(is_patched, layers))
        )
        """Whether all layers are Gymnasium's own."""
        plain = self.known and set(map(class_name, wrappers)) <= _LEAVE_SPACES_ALONE
        leaves = {id(leaf): leaf for each in layers for leaf in _leaves(each.action_space)}
        self._spaces = [] if plain else list(leaves.values())

    def __call__(self, seed: int) -> Any:
        for offset, space in enumerate(self._spaces, 1):
            space.seed((seed + offset) & 0xFFFFFFFF)
        options = copy.deepcopy(self._options) if self._options else {}  # It may change them.
        answer = self._env.reset(seed=seed, **options)
        if not self.known:
            check_answer(self._name, "reset", answer)
        return answer
