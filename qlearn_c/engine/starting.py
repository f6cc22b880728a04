"""Untrained runs: their starting values, and their random numbers."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._support import checks
from .._support.labels import aligned
from .._support.native import Array, frozen, lib, pointer, succeeded
from ..article.table import QTable
from ..problems.games.players import Player
from ..problems.problem import Problem
from ..settings.options import Settings
from ..settings.resolving import resolve
from . import curve
from .arrays import OF_INDEX
from .batch import Batch
from .crowd import Crowd
from .learner import Learner
from .shapes import Shapes

_PLAIN = frozenset([int, float, str, type(None)])


class Group(NamedTuple):
    """Runs that have the same settings."""

    settings: Settings
    runs: range
    """The runs' numbers, which choose their random numbers."""
    initial_q: Array | None = None
    """A table of starting values, as `starting_values` returns it."""


def starting_values(shapes: Shapes, given: object, runs: int | None = None) -> Array | None:
    """Returns `initial_q` as float32 if it is a table, or a table for each run; else None."""
    if given is None or isinstance(given, int | float | np.number):
        return None
    problem, table = shapes.problem, shapes.table
    allowed = list(dict.fromkeys([(), table, shapes.q, *([(runs, *shapes.q)] if runs else [])]))
    given = given.values if isinstance(given, QTable) else given
    values = checks.numeric("initial_q", aligned("initial_q", given, *shapes.axes))
    if shapes.predicts and values.shape[-1:] == table[:1] and values.shape[-2:] != table:
        values = values[..., None]
    if values.shape not in allowed:
        listed = " or ".join(map(str, allowed[1:]))
        raise ValueError(f"initial_q must be a number or have shape {listed}, got {values.shape}")
    values = values if values.ndim else values / shapes.tilings
    if problem.mask is not None and values.ndim and not shapes.predicts:
        values = np.where(problem.mask, values, 0)
    return checks.finite("initial_q", values).astype(np.float32, order="C") + np.float32(0)


def _resolved(problem: Problem, options: Mapping[str, object]) -> Settings:
    """A loop over seeds repeats its call, and a short run takes less time than settling it."""
    kinds, model = tuple(map(type, options.values())), problem.model
    if model is None or model is not problem or not _PLAIN.issuperset(kinds):
        return resolve(problem, options)
    key, last = (kinds, *options.items()), model.answers.get("settings")
    if last is None or last[0] != key:
        last = model.answers["settings"] = key, resolve(problem, options)
    settings: Settings = last[1]
    return settings


def group_of(problem: Problem, options: Mapping[str, object], runs: int | None = None) -> Group:
    """Returns the runs that a call's options ask for."""
    settings = _resolved(problem, options)
    given = options.get("initial_q")
    table = None if given is None else starting_values(Shapes(problem, [settings]), given, runs)
    return Group(settings, range(runs or 1), table)


def _against_random_rivals(player: Player, gamma: float) -> Array:
    """Returns each action's mean payoff against uniformly random rivals, earned for ever."""
    assert player.rules is not None
    means = player.rules.payoffs_against_chance(player.player, player.n_states)
    values = np.pad(means / (1 - gamma), ((0, 0), (0, player.n_actions - means.shape[1])))
    return checks.finite("the starting values", values).astype(np.float32) + np.float32(0)


def _initial_q(
    learner: Learner, settings: Settings, table: Array | None, runs: slice, agents: int | Array
) -> Array:
    shapes, problem = learner.shapes, learner.shapes.problem
    if isinstance(problem, Player):
        if settings.policy is not None:
            return settings.policy.table(problem.n_actions)
        if settings.initial_q is None and table is None:
            return _against_random_rivals(problem, settings.gamma)
        if table is not None and (settings.initial_q is None or shapes.sparse):
            return table[..., agents, :, :] if table.ndim > 2 else table
    elif table is not None:
        return table
    value, model = np.float32((settings.initial_q or 0) / shapes.tilings), problem.model
    if value and model is not None and (shapes.predicts or "initial_q" in settings.defaults):
        # Only the states in which there is something to learn get the value.
        facts = model.structure
        learns = ~facts.terminal if shapes.predicts else facts.reached & ~facts.absorbing
        learns = learns.reshape(-1, shapes.table[0], 1)[learner.problem_index(runs)]
        return np.where(learns, value, np.float32(0))
    return np.asarray(value)


def _seat_crowd(
    learner: Learner, crowd: Crowd, group: int, table: Array | None, runs: slice
) -> None:
    numbers = crowd.numbers[group]
    learner.runs.reshape(-1, len(numbers))["setting"][runs] = numbers
    q, order = (
        learner.q.reshape(-1, len(numbers), *learner.shapes.table),
        numbers.argsort(kind="stable"),
    )
    for alike in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        initial = _initial_q(learner, crowd.settings[numbers[alike[0]]], table, runs, alike)
        if initial.ndim or initial:
            q[runs, alike] = initial


def _fill_in(learner: Learner, groups: Sequence[Group], numbers: Array) -> None:
    arrays, problem, end = learner.arrays, learner.shapes.problem, 0
    if "problem_index" in arrays:
        arrays["problem_index"][:] = numbers % np.uint64(problem.n_problems)
    for index, group in enumerate(groups):
        runs = slice(end, end := end + len(group.runs))
        if learner.shapes.crowd is None:
            learner.runs["setting"][runs], own = index, group.settings.learners[problem.player]
            if (
                initial := _initial_q(learner, own, group.initial_q, runs, problem.player)
            ).ndim or initial:
                learner.q[runs] = initial
        elif problem.player == 0:  # The teams share these arrays.
            _seat_crowd(learner, learner.shapes.crowd, index, group.initial_q, runs)
        if "records" in arrays:
            arrays["records"][runs] = problem.code.record(group.settings.parameters or {})
    for name, declared in learner.declared.items():
        if declared.merge == "last":
            arrays[name][:] = np.nan
    learner.accept_edits()
    if rule := learner.settings.rule:
        arrays["rule_records"][:] = np.frombuffer(rule.start, np.uint64)
        arrays["more_tables"][:] = learner.q[:, None]


@functools.lru_cache(maxsize=1)
def keys_of(seed: int, evaluating: bool, agents: int) -> Array:
    """Returns 8 words for each agent: 4 of its own, and 4 that all share for the environment."""
    purpose = (1,) if evaluating else ()
    first = np.random.SeedSequence(seed, spawn_key=purpose).generate_state(8, np.uint64)
    keys = first[None].repeat(agents, axis=0)
    for agent in range(1, agents):
        own = np.random.SeedSequence(seed, spawn_key=(*purpose, 2, agent))
        keys[agent, :4] = own.generate_state(4, np.uint64)
    return frozen(keys)


def _take_states(batch: Batch, source: Batch) -> None:
    for own, other in zip(batch.owners, source.learners, strict=False):
        for name in own.arrays.keys() & OF_INDEX:
            own.arrays[name][:] = other.arrays[name][: len(own.q)]
    batch.make_slots()


def start_batch(
    problem: Problem, groups: Sequence[Group], seed: int, bins: int, source: Batch | None = None
) -> Batch:
    """Returns untrained runs.

    Those that evaluate a `source` have other random numbers than any training, and its rows.
    """
    edges = curve.edges_for(groups[0].settings, bins)
    shapes = Shapes(problem, [group.settings for group in groups], len(edges) - 1)
    shapes = shapes if source is None else replace(shapes, slots=source.shapes.slots)
    batch = Batch(shapes, edges, sum([len(group.runs) for group in groups]))
    by_group = [np.arange(each.runs.start, each.runs.stop, dtype=np.uint64) for each in groups]
    numbers = np.concatenate(by_group) if by_group[1:] else by_group[0]
    for learner in batch.learners:
        _fill_in(learner, groups, numbers)
    if source is not None and shapes.sparse:
        _take_states(batch, source)
    keys = keys_of(seed, source is not None, problem.n_agents)
    succeeded(
        lib.ql_seed(
            batch.job.c, pointer("uint64_t", keys), pointer("uint64_t", numbers), len(numbers)
        )
    )
    if batch.failed:
        raise batch.failure()
    return batch
