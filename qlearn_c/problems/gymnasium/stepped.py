"""A Gymnasium environment that must be stepped from Python."""

from __future__ import annotations

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks, plain
from ..._support.grid import Grid
from ..._support.native import Array
from ..interface import PILOT_STEPS
from ..models.mdp import MDP
from ..problem import Problem
from ..spaces import Space
from .fingerprint import Fingerprint, fingerprint_of
from .playing import Resetter, check_answer, quiet_copy


@dataclass(eq=False, repr=False)
class Stepped(Problem):
    name: str
    spaces: tuple[Space, Space]
    masked: bool
    time_limit: int | None
    reason: str
    """Why C cannot take its steps."""
    grid: Grid | None
    mdp: MDP | None
    """Its model, where it is stepped only so that a wrapper can watch."""
    reset_options: object
    env: object = None
    known: Fingerprint | None = None
    """Taken when first needed, since that plays a copy of the environment."""

    path = "stepped"
    mask = None

    def __post_init__(self) -> None:
        self.n_actions = self.spaces[1].size
        checks.integer("the number of actions", self.n_actions, 1, checks.MAX_ACTIONS)
        if self.time_limit is not None:
            checks.integer("time_limit", self.time_limit, 1)
        if self.grid is not None:
            self.grid.check_fits(self.n_states, self.n_actions)
        if self.mdp is not None and self.mdp.spaces != self.spaces:
            raise ValueError("the model must have the environment's spaces")
        self.reset_options = plain.decode(plain.encode(self.reset_options))

    @property
    def n_states(self) -> int:
        return self.spaces[0].size

    @property
    def model(self) -> MDP | None:
        return self.mdp

    models = model

    @property
    def changing_masks(self) -> bool:
        return self.masked

    @property
    def code(self) -> object:
        return self.env

    @property
    def runnable(self) -> bool:
        return self.env is not None

    @property
    def fingerprint(self) -> Fingerprint:
        if self.known is None:
            self.known = fingerprint_of(self.env, self.reset_options)
        return self.known

    @cached_property
    def _piloted(self) -> Array | None:
        if self.env is None or (env := quiet_copy(self.env)) is None:
            return None
        reset, choices = Resetter(env, self.name, self.reset_options), random.Random(0)
        seen, over, (states, actions) = list[list[float]](), True, self.spaces
        for seed in range(PILOT_STEPS):
            if over:
                observation, info = reset(seed)
            seen.append(states.flatten(observation))
            allowed: Any = range(self.n_actions)
            if self.masked and "action_mask" in info:
                allowed = actions.allowed(info["action_mask"], "action_mask").nonzero()[0].tolist()
            answer = env.step(actions.value(choices.choice(allowed or [0])))
            check_answer(self.name, "step", answer)
            observation, over, info = answer[0], bool(np.any(answer[2:4])), answer[4]
        return np.array(seen)

    def pilot(self, parameters: Mapping[str, float]) -> Array | None:
        return self._piloted

    def with_code(self, code: object) -> Stepped:
        return replace(self, env=code)

    def apart(self) -> Stepped:
        duplicate = quiet_copy(self.env)
        return self if duplicate is None else self.with_code(duplicate)

    def difference(self, other: object) -> str | None:
        if not isinstance(other, Stepped):
            return "its wrappers or options"
        for name in ("name", "spaces", "masked", "time_limit"):
            if getattr(self, name) != getattr(other, name):
                return f"its {name}"
        if plain.encode(self.reset_options) != plain.encode(other.reset_options):
            return "its reset_options"
        ours, theirs = self.fingerprint.traits, other.fingerprint.traits
        if changed := [name for name in ours if theirs.get(name, ours[name]) != ours[name]]:
            return "the " + min(changed, key=lambda name: name.startswith("behaviour"))
        return None

    def remarks(self) -> list[str]:
        lines = [
            f"It was stepped from Python, at the environment's own pace, because {self.reason}."
        ]
        if caveat := self.fingerprint.caveat:
            lines.append(f"The seed does not reproduce this result: {caveat}.")
        return lines

    def __copy__(self) -> Stepped:
        return self

    def __deepcopy__(self, memo: object) -> Stepped:
        return self

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"known": self.fingerprint, "env": None}

    def __repr__(self) -> str:
        size = f"{self.spaces[0].size_in_words()}, {self.n_actions:,} actions"
        return f"{self.name}: {size}; stepped from Python, because {self.reason}"
