"""A game's runs: a batch for each agent, which C takes through their steps together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._support.native import Array, ffi, padded, within
from ..problems.players import Player, players_of
from ..problems.problem import Problem
from .batch import Batch, Group, bytes_per_run, check_room
from .learner import Features
from .parts import Plan
from .players import own_start


class _Jobs(NamedTuple):
    c: Any
    kept: Any


def prefix_of(agent: int) -> str:
    return f"agent{agent}."


def _group_of(player: Player, group: Group) -> Group:
    settings, table = group.settings.agents[player.player], group.initial_q
    if settings.policy is not None or (settings.initial_q is None and table is None):
        return Group(settings, group.runs, own_start(player, settings))
    if settings.initial_q is not None:
        return Group(settings, group.runs)
    return Group(settings, group.runs, table[..., player.player, :, :] if table.ndim > 2 else table)


class GameBatch(Batch):
    """Its counts are the first agent's, and `q` is (runs, agents, S, A)."""

    def __init__(self, plan: Plan, agents: list[Batch]) -> None:
        self.plan, self._agents = plan, agents
        tables = padded((len(agents), *agents[0].q.shape), np.float32)
        for agent, own in zip(agents, tables, strict=True):
            agent.move_table(own)
        self.q, self.runs, self.edges = tables.swapaxes(0, 1), agents[0].runs, agents[0].edges

    @classmethod
    def start(
        cls,
        problem: Problem,
        groups: Sequence[Group],
        seed: int,
        bins: int,
        evaluating: bool = False,
    ) -> Batch:
        settings = [group.settings for group in groups]
        plan = Plan(problem, settings, min(bins, settings[0].budget), evaluating)
        count = sum(len(group.runs) for group in groups)
        check_room(count * (bytes_per_run(plan) + 4 * plan.cells))
        first, *others = agents = [
            Batch.start(
                player, [_group_of(player, each) for each in groups], seed, bins, evaluating
            )
            for player in players_of(problem)
        ]
        for other in others:
            other.runs["state"] = first.runs["state"]
            if (own := other.part(Features)) and (seen := first.part(Features)):
                own.observation[:] = seen.observation
        return cls(plan, agents)

    @classmethod
    def copy_of(cls, plan: Plan, edges: Array, arrays: Mapping[str, Array]) -> Batch:
        plans = enumerate(plan.learners)
        return cls(plan, [Batch.copy_of(p, edges, within(prefix_of(k), arrays)) for k, p in plans])

    @property
    def learners(self) -> list[Batch]:
        return self._agents

    def part(self, kind: Any) -> Any:
        return self._agents[0].part(kind)

    def arrays(self) -> dict[str, Array]:
        agents = enumerate(self._agents)
        return {prefix_of(k) + n: a for k, agent in agents for n, a in agent.arrays().items()}

    def adopt_problem(self, same: Problem) -> None:
        super().adopt_problem(same)
        for agent, player in zip(self._agents, players_of(same), strict=True):
            agent.adopt_problem(player)

    @property
    def curve(self) -> Array:
        return self._agents[0].curve

    def stacked(self, of: Callable[[Batch], Array]) -> Array:
        return np.stack([of(agent) for agent in self._agents], axis=1)

    @cached_property
    def job(self) -> Any:
        own = [agent.job for agent in self._agents]
        jobs = ffi.new("struct ql_job[]", [each.c[0] for each in own])
        jobs[0].agents, jobs[0].step_cost = len(own), sum(each.c.step_cost for each in own)
        return _Jobs(jobs + 0, (jobs, own))

    def make_room(self) -> bool:
        if grew := sum(agent.make_room() for agent in self._agents):
            self.__dict__.pop("job", None)
        return bool(grew)

    def extend(self, amount: int, bins: int) -> None:
        check_room(len(self) * bytes_per_run(replace(self.plan, bins=bins)))
        for agent in self._agents:
            agent.extend(amount, bins)
        self.__dict__.pop("job", None)
        self.edges = self._agents[0].edges
        self.plan = replace(self.plan, bins=len(self.edges) - 1)

    def values(self, *at: Any) -> Array:
        if at:
            raise ValueError(f"{self.problem.name} has several agents: say which, with agent=")
        return self.stacked(Batch.values)

    def policy(self) -> Array:
        return self.stacked(Batch.policy)

    def unsound_cell(self) -> str | None:
        cells = (agent.unsound_cell() for agent in self._agents)
        return next((f"agent {k}'s {cell}" for k, cell in enumerate(cells) if cell), None)

    def accept_edits(self) -> None:
        self.check_values()
        for agent in self._agents:
            agent.accept_edits()


def kind_of(problem: Problem) -> type[Batch]:
    return GameBatch if problem.n_agents > 1 else Batch
