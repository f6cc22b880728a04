"""Telling one stepped environment from another: by how it was made, and how it behaves."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import json
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._support import plain
from ...compiling.outline import outline_of
from ...compiling.snapshot import Snapshot
from ..spaces import Space
from .layers import HARMLESS, OBSERVERS, class_name, layers_of
from .playing import Resetter, quiet_copy

_STEPS, _EPISODE = 600, 200


class Fingerprint(NamedTuple):
    traits: dict[str, str]
    """Two environments differ if a trait that both have differs."""
    caveat: str | None
    """Why the seed does not settle what it does, if that was seen."""


def _text(value: object) -> str | None:
    try:
        text = json.dumps(plain.encode(value))
    except (TypeError, ValueError, RecursionError):
        return None
    return text if len(text) <= 60 else hashlib.sha256(text.encode()).hexdigest()


def _of_spec(env: Any) -> Iterator[tuple[str, object]]:
    if env.unwrapped.spec:
        yield from ((f"option {name}", v) for name, v in env.unwrapped.spec.kwargs.items())
    for depth, wrapper in enumerate(env.spec.additional_wrappers if env.spec else ()):
        if wrapper.entry_point.replace(":", ".") not in HARMLESS | OBSERVERS:
            for name, value in (wrapper.kwargs or {}).items():
                yield f"{name} of wrapper {depth + 1}, {wrapper.name}", value


def _named_after_arguments(constructor: Callable[..., None]) -> set[str]:
    parameters = list(inspect.signature(constructor).parameters)[1:]
    return {prefix + name for name in parameters for prefix in ("", "_")}


def _of_attributes(env: object) -> Iterator[tuple[str, object]]:
    """Yields the layers' attributes that are named after their constructors' arguments."""
    for layer in (each for each in layers_of(env) if class_name(each) not in HARMLESS):
        for owner in type(layer).__mro__:
            if inspect.isfunction(start := vars(owner).get("__init__")):
                for name in vars(layer).keys() & _named_after_arguments(start):
                    label, value = f"{type(layer).__name__}.{name}", vars(layer)[name]
                    if inspect.isfunction(value):  # its bytecode is this Python's own
                        label += " (Python {}.{})".format(*sys.version_info)
                        with contextlib.suppress(ValueError):
                            yield f"code of {label}", repr(Snapshot(value).describe())
                            value = repr(outline_of(value))
                    yield label, value


def _traits(named: Iterator[tuple[str, object]]) -> dict[str, str]:
    texts = {name: _text(value) for name, value in named if not name.endswith("render_mode")}
    return {name: text for name, text in texts.items() if text is not None}


def _global_state() -> object:
    return random.getstate(), plain.encode(np.random.get_state())


@contextlib.contextmanager
def _seeded_globals() -> Iterator[object]:
    before = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield _global_state()
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def _play(env: Any, options: object) -> tuple[dict[str, str], bool]:
    """The traits after a fixed random walk, and whether it drew from a global generator."""
    actions, choices = Space.of(env.action_space, "action"), random.Random(0)
    reset, trace, age = Resetter(env, "", options), hashlib.sha256(), _EPISODE
    with _seeded_globals() as untouched:
        for step in range(_STEPS):
            if age >= _EPISODE:
                (observation, info), age = reset(step), 0
                trace.update(str(_text(observation)).encode())
            mask = info.get("action_mask", ())
            by_parts = isinstance(mask, tuple | dict) and len(mask) and actions.parts
            mask = actions.allowed(mask, "action_mask") if by_parts else np.asarray(mask)
            allowed = np.flatnonzero(mask) if mask.shape == (actions.size,) else range(actions.size)
            action = actions.value(int(allowed[int(choices.random() * len(allowed))]))
            observation, reward, terminated, truncated, info = env.step(action)
            seen = observation, np.asarray(reward, np.float32).item(), bool(terminated)
            trace.update(str(_text((*seen, bool(truncated), mask))).encode())
            age = _EPISODE if terminated or truncated else age + 1
        traits = _traits(_of_attributes(env))
        name = f"behaviour of {type(env.unwrapped).__name__}"
        name += " alone" if env is env.unwrapped else ""
        return traits | {name: trace.hexdigest()}, _global_state() != untouched


def fingerprint_of(env: object, options: object) -> Fingerprint:
    """Plays a copy twice, and keeps what both plays agree on."""
    classes = [type(each).__name__ for each in layers_of(env) if class_name(each) not in HARMLESS]
    caveat = None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # training gives the same ones
        traits = {"classes": json.dumps(classes)} | _traits(_of_spec(env))
        if (duplicate := quiet_copy(env)) is None:
            return Fingerprint(traits | _traits(_of_attributes(env)), None)
        for layer in (duplicate, duplicate.unwrapped):
            try:
                (first, drew), (second, _) = _play(layer, options), _play(layer, options)
            except Exception:  # training will show it, where it matters
                continue
            traits |= dict(first.items() & second.items())
            if drew:
                caveat = "it draws from np.random or random, and not from self.np_random"
            if first.popitem() == second.popitem():
                break
            caveat = "it keeps state between episodes, or has a generator that reset does not seed"
    return Fingerprint(dict(sorted(traits.items())), caveat)
