"""A PettingZoo environment as a `ql_advance`, which C calls back for each step.

The environment stands in one episode at a time. So a record keeps its own episode's seed and
actions, and these are played again whenever another run, or the user, has come in between.
"""

from __future__ import annotations

import copy
import hashlib
import random
import threading
import zlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.native import Array, ffi, lib
from ..games.terms import Terms
from ..gymnasium.layers import class_name
from ..interface import without_mask
from ..keys import WORD_LIMIT, Packer, packer_of
from ..simulators.compiled import RESET, Compiled, Step, mask_words
from ..spaces import Space
from .players import AtOnce, InTurn, Turn, is_a

_KEPT_ACTIONS = 2**14
_TRIAL_STEPS = 200
_NEXT_SEED = 0x9E3779B97F4A7C15


def is_pettingzoo(env: object) -> bool:
    return is_a(env, "AECEnv") or is_a(env, "ParallelEnv")


def _common(spaces: list[Space], role: str, names: list[str]) -> Space:
    """Discrete spaces from 0 may differ in size."""
    if all(each.kind == "number" and each.start == 0 for each in spaces):
        return max(spaces, key=lambda each: each.count)
    for name, each in zip(names, spaces, strict=True):
        if each != spaces[0]:
            raise ValueError(f"{name}'s {role} space differs from {names[0]}'s: make them alike")
    return spaces[0]


class Zoo:
    """It is a problem's `Program`."""

    def __init__(self, env: Any) -> None:
        if not getattr(env, "possible_agents", None):
            raise ValueError("this environment has no possible_agents: list them there")
        self._game = game = AtOnce(env) if is_a(env, "ParallelEnv") else InTurn(env)
        self.name = str(getattr(env, "metadata", {}).get("name", type(env.unwrapped).__name__))
        self.names, players = list(map(str, game.names)), len(game.names)
        self.simultaneous = isinstance(game, AtOnce) and players > 1
        if not self.simultaneous and players > lib.QL_MAX_AGENTS:
            raise ValueError(
                f"{self.name} has {players:,} agents, and up to {lib.QL_MAX_AGENTS} can take "
                "turns: give its parallel version"
            )

        seen = (without_mask(env.observation_space(name))[0] for name in game.names)
        self._choices = [Space.of(env.action_space(name), "action") for name in game.names]
        states = _common(
            [Space.of(each, "observation") for each in seen], "observation", self.names
        )
        self.spaces = states, _common(self._choices, "action", self.names)
        if not states.numeric or any(each.count > WORD_LIMIT for each in states.variables):
            raise ValueError(
                f"{self.name} observes text or unbounded integers: give bounded numbers"
            )
        self.counts = [each.size for each in self._choices]
        first = game.reset(0)
        masks = map(self._given_mask, first.observations, first.infos)
        self.masked = any(each is not None for each in masks) or len(set(self.counts)) > 1

        self._movers = players if self.simultaneous else 1
        self.player_word = lib.QL_HEADER_WORDS + mask_words(self._movers * max(self.counts))
        self._episode_word = self.player_word + 2
        """The episode's seed, its number of actions, and a checksum of all that it has shown."""
        self.words = self._episode_word + 3 + _KEPT_ACTIONS // 4

        self.observations: dict[int, object] = {}
        """Each player's latest, as the environment gave it."""
        self.history: list[object] | None = None
        """If it is a list, it gets a copy of the movers' observations at every call."""
        self._at: list[int] | None = None
        self._error: BaseException = RuntimeError(f"a step of {self.name} has failed")
        self._lock = threading.Lock()
        self._callback = ffi.callback("ql_advance", self._advance)

    @cached_property
    def _packer(self) -> Packer:
        """It is kept, since looking it up hashes the whole space."""
        return packer_of(self.spaces[0])

    @staticmethod
    def _given_mask(observation: object, info: Any) -> Any:
        mask = without_mask(observation)[1]
        return info.get("action_mask") if mask is None and isinstance(info, Mapping) else mask

    def _flags(self, turn: Turn) -> Array:
        """Returns each mover's mask. After a truncation an empty one is taken as full."""
        flags = np.zeros((len(turn.movers), max(self.counts)), bool)
        for row, k, *given in zip(flags, turn.movers, turn.observations, turn.infos, strict=True):
            mask, own = self._given_mask(*given), row[: self.counts[k]]
            plain = isinstance(mask, np.ndarray) and mask.shape == own.shape
            own[:] = (
                mask if plain else mask is None or self._choices[k].allowed(mask, "action_mask")
            )
            if not own.any():
                if not turn.truncated:
                    raise ValueError(
                        f"{self.names[k]}'s action_mask allows nothing: allow an action"
                    )
                own[:] = True
        return flags

    def _shown(self, turn: Turn) -> Array:
        """Returns each mover's key; or where they are continuous, its variables."""
        space, rows = self.spaces[0], []
        for k, each in zip(turn.movers, turn.observations, strict=True):
            try:
                state = without_mask(each)[0]
                rows.append(self._packer.key_of(state) if space.finite else space.flatten(state))
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"{self.name} gave {self.names[k]} {each!r}, outside its observation_space: "
                    f"{error}"
                ) from None
        return np.array(rows)

    def _play(self, at: list[int], actions: list[int] | None) -> tuple[Turn, Array]:
        """Takes a step in the episode that `at` describes, or begins it. It updates `at`."""
        if actions is None:
            turn = self._game.reset(at[0])
        else:
            turn = self._game.step(list(map(self.spaces[1].value, actions)))
        shown = self._shown(turn)
        at[1] += len(actions or ())
        at[2] = zlib.crc32(shown.tobytes(), zlib.crc32(repr(actions).encode(), at[2]))
        return turn, shown

    def _return_to(self, at: list[int], kept: Any) -> None:
        if at[1] > _KEPT_ACTIONS:
            raise ValueError(
                f"{self.name} was left in an episode of over {_KEPT_ACTIONS:,} actions, which "
                "cannot be played again: train with a time_limit"
            )
        again, actions = [at[0], 0, 0], ffi.unpack(kept, at[1])
        turn, _ = self._play(again, None)
        while again[1] < at[1] and not (turn.terminated or turn.truncated):
            own = actions[again[1] : again[1] + self._movers]
            if not self._flags(turn)[range(self._movers), own].all():
                break
            turn, _ = self._play(again, own)
        if again != at:
            raise ValueError(
                f"{self.name} does not repeat an episode from its seed and actions, so that cannot "
                "be taken up again: make reset(seed=...) seed all of its random numbers"
            )

    def _step(self, record: Any, given: Any) -> tuple[Turn, Array]:
        word = self._episode_word
        at, kept = ffi.unpack(record + word, 3), ffi.cast("uint16_t *", record + word + 3)
        known, self._at, actions = self._at, None, None
        if given[0] == RESET:
            at = [record[lib.QL_GENERATOR] >> 32, 0, 0]
            record[lib.QL_GENERATOR] = (record[lib.QL_GENERATOR] + _NEXT_SEED) % 2**64
        else:
            actions = ffi.unpack(given, self._movers)
            if at != known:
                self._return_to(at, kept)
            if at[1] + self._movers <= _KEPT_ACTIONS:
                kept[at[1] : at[1] + self._movers] = actions
        found = self._play(at, actions)
        record[word : word + 3] = self._at = at
        return found

    def _answer(
        self, record: Any, stride: int, actions: Any, rewards: Any, to: Any, seen: Any
    ) -> None:
        turn, shown = self._step(record, actions)
        for k, each in enumerate(turn.rewards):
            rewards[k] = checks.real(f"{self.names[k]}'s reward", np.asarray(each, float).item())
        if self.history is not None:
            self.history.append(
                copy.deepcopy(
                    turn.observations if self.simultaneous else next(iter(turn.observations), None)
                )
            )
        if turn.terminated:
            to[0 : self._movers] = [lib.QL_TERMINATED] * self._movers
            return
        self.observations.update(zip(turn.movers, turn.observations, strict=True))
        record[self.player_word], space = turn.movers[0], self.spaces[0]
        if self.masked:
            ffi.memmove(record + lib.QL_HEADER_WORDS, flags := self._flags(turn), flags.size)
        numbers = shown[:, 0].tolist() if space.numbered and not stride else [0] * self._movers
        to[0 : self._movers] = [each + lib.QL_TRUNCATED * turn.truncated for each in numbers]
        if self.simultaneous:
            for k in turn.out:
                to[k] = lib.QL_TERMINATED
        else:
            record[self.player_word + 1] = sum(1 << k for k in turn.out)
        if stride == lib.QL_KEYS:
            ffi.memmove(seen, shown, shown.nbytes)
        elif stride:
            variables = self._packer.variables_of(shown) if space.finite else shown
            for d, column in enumerate(variables.T.tolist()):
                seen[d * stride : d * stride + self._movers] = column

    def _advance(
        self, _: int, stride: int, records: Any, actions: Any, rewards: Any, to: Any, seen: Any
    ) -> None:
        """C gives it one record at a time."""
        try:
            with self._lock:
                self._answer(records[0], stride, actions, rewards, to, seen)
        except BaseException as error:  # C cannot pass it on.
            self._error, records[0][lib.QL_FAILURE] = error, 1
            to[0 : self._movers] = [lib.QL_TERMINATED] * self._movers
            if actions[0] != RESET:
                rewards[0 : len(self.names)] = [0] * len(self.names)

    def look_away(self, longest: int) -> None:
        if self._at is not None and self._at[1] <= min(longest, _KEPT_ACTIONS):
            self._at = None

    def traits(self) -> dict[str, str]:
        """Its class, and what a seeded random walk shows."""
        choices, digest, turn = random.Random(0), hashlib.sha256(), None
        for seed in range(_TRIAL_STEPS):
            if turn is None or turn.terminated or turn.truncated:
                turn = self._game.reset(seed)
            allowed = (np.flatnonzero(each).tolist() for each in self._flags(turn))
            actions = [each[int(choices.random() * len(each))] for each in allowed]
            turn, shown = self._play([0, 0, 0], actions)
            digest.update(np.array(turn.rewards, np.float32).tobytes() + shown.tobytes())
            digest.update(bytes([turn.terminated, turn.truncated]))
        return {"class": class_name(self._game.env.unwrapped), "behaviour": digest.hexdigest()}

    def address(self) -> int:
        return int(ffi.cast("uintptr_t", self._callback))

    def record(self, parameters: Mapping[str, object]) -> Array:
        return np.zeros(self.words, np.uint64)

    def step(self, record: Array, action: Any) -> Step:
        raise TypeError(f"{self.name} is a PettingZoo environment already: step that")

    def carries_over(self, record: Array) -> bool:
        return False

    def failure(self, record: Array) -> BaseException:
        return self._error

    def pilot(self, parameters: Mapping[str, object], limit: int) -> None:
        """There is none, so tiles cover the bounds that its spaces declare."""

    def masks_at(self, *_: object) -> None:
        """A mask comes only with an observation."""

    def __reduce__(self) -> tuple[object, ...]:
        return Zoo, (self._game.env,)


def problem_of(env: object) -> Compiled:
    zoo = Zoo(env)
    return Compiled(
        zoo.name,
        zoo.spaces,
        None,
        zoo.masked,
        zoo.words,
        {},
        zoo.traits(),
        zoo,
        len(zoo.names),
        simultaneous=zoo.simultaneous,
        own_terms=Terms.of(zoo.counts),
        names=tuple(zoo.names),
    )
