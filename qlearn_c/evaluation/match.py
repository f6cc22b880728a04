"""Policies on a problem, as C plays them: `struct ql_match`. All sampled scores come from here."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from .._support.native import SLICE, Array, Struct, ffi, lib, padded, pointer
from .._support.progress import Tick
from .._support.signals import uninterrupted
from ..compiling.interrupts import current_halt
from ..problems.games.players import players_of
from ..problems.gymnasium.stepped import Stepped
from ..problems.keys import packer_of
from ..problems.parameters import checked_parameters
from ..problems.policies import choice_of
from ..problems.problem import Problem
from .callbacks import Callbacks, SteppedCode, code_of, layout_of, observer
from .policies import Policy
from .traces import Trace

_FIRST_SLICE = 0.001
"""Work that takes longer than this is worth starting threads for."""
_RUN_STRIDE = np.uint64(0xA0761D6478BD642F)
_COMPILED_COST, _PYTHON_COST = 256, 2**14
"""What one step counts for, so that C looks at the clock often enough."""


class Plays(NamedTuple):
    returns: Array
    """(runs, episodes, players)"""
    lengths: Array
    """(runs, episodes), as is `last`."""
    last: Array
    """The last state, plus QL_TERMINATED if the episode terminated."""
    unknown_steps: int

    @property
    def terminated(self) -> Array:
        return np.asarray(self.last >= lib.QL_TERMINATED)

    def followed_by(self, later: Plays) -> Plays:
        joined = (np.concatenate(pair, axis=1) for pair in zip(self[:3], later[:3], strict=True))
        returns, lengths, last = joined
        return Plays(returns, lengths, last, self.unknown_steps + later.unknown_steps)


def keys_for(seed: int, numbers: Sequence[int] | Array) -> Array:
    """Returns the key of each of those runs' episodes."""
    first = np.random.SeedSequence(seed, spawn_key=(3,)).generate_state(1, np.uint64)
    return first + np.asarray(numbers, np.uint64) * _RUN_STRIDE


def _is_plain(problem: Problem, policy: Policy) -> bool:
    """Returns whether C can take the policy's action in any state that it meets, unchecked."""
    actions, model = policy.actions, problem.model
    if actions is None or policy.horizon or actions.shape[1] != problem.n_states:
        return False
    bad = actions < 0 if policy.unknown is None else (actions < 0) | policy.unknown
    if model is None:
        return not (problem.changing_masks or bad.any())
    if model.mask is not None and problem.n_problems == 1:
        bad = bad | ~model.mask[np.arange(problem.n_states), actions]
    if problem.n_problems > 1:
        return model.mask is None and model.reward_noise is None and not bad.any()
    return model.reward_noise is None and not (bad.any() and (bad & model.structure.reached).any())


class Match:
    def __init__(
        self,
        problem: Problem,
        policies: Sequence[Policy],
        seed: int,
        numbers: Sequence[int] | Array,
        cap: int,
        parameters: Mapping[str, float] | None = None,
        **fields: object,
    ) -> None:
        """Each run's number chooses its random numbers. `fields` are more of the struct's."""
        self.problem, self._policies, self._runs = problem, policies, len(numbers)
        self._players, alike = problem.n_agents, all(each is policies[0] for each in policies)
        if problem.members > 1 and alike:
            self._policies = policies = policies[:1]
        self._seats: Sequence[Problem] = players_of(problem) if policies[1:] else [problem]
        self._callbacks, self._lanes = Callbacks(), list[Struct]()
        known = policies[0].numbers
        stepped = (
            SteppedCode(problem, self._callbacks, known) if isinstance(problem, Stepped) else None
        )
        self._in_python = stepped or (problem.code if problem.steps_in_python else None)
        self._observe, self._carries_over = observer(problem, stepped), False
        self._struct = match = Struct(
            "ql_match",
            kind=lib.QL_COMPILED if stepped or problem.words else problem.environment,
            together=problem.movers == lib.QL_TOGETHER,
            policy_stride=len(policies) > 1,
            states=problem.n_numbered if known is None else len(known) + 1,
            choices=problem.n_actions,
            players=self._players,
            cap=cap,
            keys=keys_for(seed, numbers),
        )
        own = stepped.fields if stepped else problem.fields_for_c(False)
        match.set(**own)
        if problem.words and not stepped:
            record = problem.code.record(checked_parameters(problem, parameters or None))
            self._carries_over = problem.code.carries_over(record)
            match.set(first_record=record)
        if problem.environment == lib.QL_TABLE and problem.model:
            owners = np.arange(self._runs, dtype=np.uint32) % np.uint32(problem.n_problems)
            match.set(mask=problem.model.mask, problem_index=owners)
        if problem.rules is not None:
            match.set(mask=problem.rules.masks)
            games = [Struct("ql_environment", **each.fields_for_c(False)) for each in self._seats]
            match.kept["each game"] = games
            match.set(games=ffi.new("struct ql_game[]", [each.c.game for each in games]))
        self._seat_policies(stepped is not None)
        match.set(**fields)

    def _seat_policies(self, stepped: bool) -> None:
        problem, policies, match = self.problem, self._policies, self._struct
        laid_out = ffi.new("struct ql_policy[]", len(policies))
        fields: dict[int, dict[str, object]] = {}
        for each, seat in zip(policies, self._seats, strict=True):
            fields[id(each)] = fields.get(id(each)) or self._fields_of(each, seat)
        match.kept["each policy"] = structs = [
            Struct("ql_policy", laid_out + k, members=each.members, **fields[id(each)])
            for k, each in enumerate(policies)
        ]
        space, indexed = problem.numbering[0], any(each.index for each in policies)
        unnumbered = not match.c.states and layout_of(problem) is None and not indexed
        variables = (unnumbered and space.numeric) or any(each.coding for each in policies)
        by_state = (s.c.slots > 1 and not p.coding for s, p in zip(structs, policies, strict=True))
        if variables and any(by_state):
            raise ValueError(
                "a policy under tiles cannot meet a table here: give both as functions"
            )
        dimensions = len(space.variables) * variables
        if dimensions > lib.QL_MAX_DIMENSIONS:  # Only a function can act on so many.
            dimensions = 0
        cost = problem.n_actions * max(
            each.coding.tilings if each.coding else 1 for each in policies
        )
        match.set(
            policies=laid_out,
            dimensions=dimensions,
            key_words=packer_of(space).words if indexed and not match.c.states else 0,
            plain=not stepped and self._players == 1 and _is_plain(problem, policies[0]),
            step_cost=cost * self._players
            + _COMPILED_COST * (bool(problem.words) or any(each.by_function for each in policies))
            + _PYTHON_COST * self.calls_python,
        )

    def _fields_of(self, policy: Policy, seat: Problem) -> dict[str, object]:
        if policy.by_function and policy.function:
            return {"code": code_of(policy.function, seat, self._observe, self._callbacks)}
        given = {"actions": (policy.actions, "i4"), "chances": (policy.chances, "f4")}
        arrays = {n: np.array(a, t, order="C") for n, (a, t) in given.items() if a is not None}
        if policy.values is not None:
            with np.errstate(over="ignore"):  # It is a copy, since training may go on.
                arrays["values"] = np.array(policy.values, "f4", order="C")
        first = next(iter(arrays.values()))
        return arrays | {
            "slots": first.shape[1],
            "by_run": len(first) > policy.members and not policy.horizon,
            "horizon": policy.horizon,
            "tiles": policy.coding and policy.coding.struct,
            "index": policy.index and policy.index.copy().struct,
            "unknown": policy.unknown,
        }

    @property
    def calls_python(self) -> bool:
        """If it does, a second play need not repeat the first."""
        return bool(self._callbacks.made or self._in_python)

    def _new_lanes(self, width: int) -> Struct:
        words = self._struct.c.environment.record_words
        lanes = Struct("ql_lanes", width=width, scratch=np.empty(self.problem.n_actions, "f4"))
        columns = max(width, self._players)  # Each thread's arrays have cache lines of their own.
        kinds = {"actions": "u4", "seen": "u4", "rewards": "f4", "totals": "f8"}
        lanes.set(columns=columns, **{n: np.zeros(columns + 32, t)[16:] for n, t in kinds.items()})
        floats = self._struct.c.dimensions + 2 * self._struct.c.key_words
        lanes.set(variables=np.zeros(columns * floats + 32, "f4")[16:])
        lanes.kept["memory"] = records = padded((width, words + 8), np.uint64)
        for lane in range(width if words else 0):
            ffi.memmove(
                own := pointer("uint64_t", records[lane]), self._struct.c.first_record, 8 * words
            )
            lanes.c.records[lane] = own
        return lanes

    def _failure(self, lanes: Any, status: int) -> BaseException:
        if self._callbacks.error is not None:
            return self._callbacks.error
        lane, problem = lanes.failed_lane, self.problem
        if status == lib.QL_ENVIRONMENT_FAILED:
            record = np.frombuffer(ffi.buffer(lanes.records[lane], 8 * problem.words), np.uint64)
            error: BaseException = problem.code.failure(record.copy())
            return error
        episode, player, match = lanes.episodes[lane], lanes.failed_player, self._struct.c
        policy, column = (
            self._policies[player * match.policy_stride],
            lane + player * match.together,
        )
        own = [lanes.variables[d * lanes.columns + column] for d in range(match.dimensions)]
        seen = self._observe(
            lanes.records[lane], lanes.seen[column], ffi.new("float[]", own), player
        )
        who = f"player {player}'s policy" if self._players > 1 else "the policy"
        if interruption := current_halt().interruption(f"{who} was stopped in the state {seen!r}"):
            return interruption
        if policy.horizon and episode.step >= policy.horizon:
            return ValueError(
                f"{who} was solved for {policy.horizon:,} steps, and an episode lasts longer: give "
                f"time_limit={policy.horizon}"
            )
        if lanes.refused_action >= 0:
            action = problem.numbering[1].value(lanes.refused_action)
            return ValueError(
                f"{who} takes the masked action {action!r} in the state {seen!r}: take an "
                "allowed one"
            )
        try:
            if policy.function:
                choice_of(policy.function(seen), self._seats[player * match.policy_stride])
        except Exception as cause:
            error = ValueError(
                f"{who} failed in the state {seen!r}. {type(cause).__name__}: {cause}"
            )
            error.__cause__ = cause
            return error
        return ValueError(f"{who} has no action in the state {seen!r}: give it one")

    def _slice(self, team: Sequence[Struct], seconds: float, pool: Any) -> bool:
        """Returns whether all is played."""
        match, halt = self._struct.c, current_halt()

        def assist(lanes: Struct) -> int:
            with halt.applied():
                return int(lib.ql_play(match, lanes.c, seconds))

        try:
            with uninterrupted(halt.request) if team[1:] else contextlib.nullcontext():
                futures = [pool.submit(assist, each) for each in team[1:]]
                found = [lib.ql_play(match, team[0].c, seconds), *(f.result() for f in futures)]
                if (worst := min(found)) < lib.QL_GO_ON:
                    raise self._failure(team[found.index(worst)].c, worst)
        finally:
            halt.clear()
        return bool(worst == lib.QL_ALL_PLAYED)

    def play(
        self, episodes: range, tick: Tick, threads: int = 1, trace: Trace | None = None
    ) -> Plays:
        """Plays those episodes of each run. They start at 0, or follow on from the last call's."""
        match, shape, players = self._struct, (self._runs, len(episodes)), self._players
        total = shape[0] * shape[1]
        checks.memory("these episodes", (28 + 16 * players) * total, "use fewer episodes")
        returns, lengths, last = (
            np.empty((*shape, players)),
            np.empty(shape, "u8"),
            np.empty(shape, "u4"),
        )
        in_order = self._carries_over or self.calls_python or trace is not None
        width = 1 if in_order or players > 1 else lib.QL_LANES
        threads = 1 if in_order else min(threads, -(-total // width))
        match.set(returns=returns, lengths=lengths, last=last, next=0, end=total)
        match.set(episodes=len(episodes), first_episode=episodes.start)
        match.set(claim=min(max(1, total // (64 * threads)), 512))
        if episodes.start == 0:
            self._lanes = [self._new_lanes(width)]
        team, seconds = self._lanes[:1], _FIRST_SLICE
        team[0].c.unknown_steps = 0
        if trace is not None:
            trace.attach(match.c, team[0])
        if self._in_python:
            numbered = match.c.states and self._policies[0].numbers is None
            keeps = trace is not None and not (numbered or match.c.dimensions)
            self._in_python.history = trace.observations if trace and keeps else None
        with ThreadPoolExecutor(max(1, threads - 1), "qlearn_c") as pool:
            done = False
            while not done:
                done, seconds = self._slice(team, seconds, pool), SLICE
                if trace is not None:
                    trace.collect(team[0])
                team += [self._new_lanes(width) for _ in range(0 if done else threads - len(team))]
                tick(min(1, match.c.next / total), 0)
        return Plays(
            returns, lengths.view(np.int64), last, sum(each.c.unknown_steps for each in team)
        )
