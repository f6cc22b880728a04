"""Any form of a policy, made ready to be played on a problem."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support import checks
from .._support.labels import is_labelled
from .._support.native import Array, lib
from ..problems.games.players import Player, players_of
from ..problems.index import Index
from ..problems.keys import hasher_of
from ..problems.learned import Learned, best_allowed
from ..problems.policies import choice_of, observation_at, read_policy
from ..problems.problem import Problem
from ..problems.spaces import Space

_FEW_STATES = 2**17
"""Up to here, a function is asked about every state ahead of play, and so are tiles."""
_PROBES = 20_000
"""The fewest calls that must agree before a function is taken to depend on the state alone."""


@dataclass(eq=False)
class Policy:
    """The fields are those of `struct ql_policy`. A state without a choice has -1."""

    runs: int | None = None
    actions: Array | None = None
    values: Array | None = None
    chances: Array | None = None
    coding: Any = None
    horizon: int | None = None
    unknown: Array | None = None
    function: Callable[[Any], object] | None = None
    """It chooses if no array is given. Otherwise it only explains a state without a choice."""
    index: Index | None = None
    numbers: dict[Any, int] | None = None
    """For sparse values on a stepped environment: the key in `index` of each state met."""
    members: int = 1
    """It is more where the arrays have a row for each of a crowd's agents, in place of each run."""

    @property
    def by_function(self) -> bool:
        return self.actions is None and self.values is None and self.chances is None


def _of_sparse(learned: Learned, index: Index, problem: Problem) -> Policy:
    policy = Policy(len(learned.values) if learned.has_runs else None, values=learned.values)
    if problem.runs_in_c:
        return replace(policy, index=index.keyed(problem.numbering[0]))
    numbers, key_of = dict[Any, int](), hasher_of(problem.numbering[0]).key_of
    space = Space("number", checks.MAX_STATES)
    keyed = index.keyed(space, lambda each: numbers.setdefault(key_of(each), len(numbers)))
    return replace(policy, index=keyed, numbers=numbers)


def of_learned(given: Learned, problem: Problem) -> Policy:
    own = given.on(problem)
    own = own if problem.changing_masks else own.as_last_seen()
    if own.index is not None and problem.rules is not None:  # Its analysis goes by state.
        own = own.by_state(problem.numbering[0])
    if own.index is not None and own.chances is None:
        return _of_sparse(own, own.index, problem)
    gives_variables = problem.environment in (lib.QL_COMPILED, lib.QL_CALLER, lib.QL_CROWD)
    if own.coding and (0 < problem.n_states <= _FEW_STATES or not gives_variables):
        own = own.by_state(problem.numbering[0])
    runs, unknown = len(own.values) if own.has_runs else None, own.unknown
    if own.chances is not None:
        return Policy(runs, chances=own.chances[None])
    policy = Policy(runs, own.actions, own.values, None, own.coding, own.horizon, unknown)
    several_masks = problem.n_problems > 1 and problem.mask is not None
    if own.coding or problem.changing_masks or several_masks:
        return policy
    if own.actions is None:
        policy.actions = best_allowed(own.values, problem.mask)
    elif problem.mask is not None:
        allowed = problem.mask[np.arange(problem.n_states), own.actions]
        policy.actions = np.where(allowed, own.actions, best_allowed(own.values, problem.mask))
    policy.values = None
    return policy


def _of_choices(choices: list[Any], actions: int) -> Policy:
    """Each state's choice is an action's number, probabilities, or -1."""
    if all(type(each) is int for each in choices):
        return Policy(actions=np.array([choices]))
    rows = np.zeros((len(choices), actions))
    for row, each in zip(rows, choices, strict=True):
        if type(each) is not int:
            row[:] = each
        else:
            row[max(each, 0)] = 1 if each >= 0 else -1
    return Policy(chances=rows[None])


def _tabulated(function: Callable[[Any], object], problem: Problem) -> Policy | None:
    """Returns None if its answers vary, as those of one that is random or has a memory do."""

    def ask(state: int) -> Any:
        with contextlib.suppress(Exception):  # It is raised again if an episode comes here.
            return choice_of(function(observation_at(problem, state)), problem)
        return -1

    choices, order = list(map(ask, range(problem.n_states))), list(range(problem.n_states))
    random.Random(0).shuffle(order)
    for k in range(_PROBES):
        first, again = choices[state := order[k % len(order)]], ask(state)
        if type(first) is not type(again) or (first is not again and np.any(first != again)):
            return None
    return _of_choices(choices, problem.n_actions)


def _of_mapping(given: Mapping[Any, object], problem: Problem) -> Policy:
    if not problem.n_numbered:
        raise ValueError(
            f"{problem.name}'s states are continuous or too many: give a function, not a dict"
        )
    checks.memory("this policy", 16 * problem.n_states, "give a function in place of the dict")
    choices: list[Any] = [-1] * problem.n_states
    for state, choice in given.items():
        choices[problem.numbering[0].number(state, "the policy's state")] = choice_of(
            choice, problem
        )
    return _of_choices(choices, problem.n_actions)


def _of_array(given: Any, problem: Problem) -> Policy:
    if (
        problem.n_states > problem.n_numbered
        and np.ndim(given)
        and np.asarray(given).dtype.kind in "iu"
    ):
        raise ValueError(
            f"{problem.name}'s states are too many for an array of actions, and a sparse table's "
            "policy goes by its own rows: give the result itself, or a function"
        )
    states, counts = (
        problem.n_numbered,
        tuple(each.count for each in problem.numbering[0].variables),
    )
    if states and not is_labelled(given) and np.ndim(given) > 1:
        table = checks.numeric("policy", given)
        if table.dtype.kind != "f" and table.shape[1:] == (states,) and table.shape != counts:
            return Policy(
                len(table), checks.indices("a policy's actions", table, problem.n_actions)
            )
        by_run = table.shape[1:] == (states, problem.n_actions) and table.shape[:-1] != counts
        if table.dtype.kind == "f" and by_run:
            return Policy(len(table), chances=np.array([read_policy(p, problem) for p in table]))
    if isinstance(problem, Player) and not isinstance(given, str) and not is_labelled(given):
        given = checks.numeric("policy", given)
        if given.dtype.kind != "f" and given.shape in ((), (states,)):
            actions = checks.indices("a policy's actions", given, problem.own_actions)
            return Policy(actions=actions.reshape(1, -1))
        if given.dtype.kind == "f" and given.shape[-1:] == (problem.own_actions,):
            spare = np.zeros((*given.shape[:-1], problem.n_actions - problem.own_actions))
            given = np.concatenate([given, spare], axis=-1)
    rows = read_policy(given, problem)
    if (rows.max(axis=1) == 1).all():
        return Policy(actions=rows.argmax(axis=1)[None])
    return Policy(chances=rows[None])


def _is_learned(given: object) -> bool:
    return isinstance(given, list) and bool(given) and isinstance(given[0], Learned)


def _of_one(given: Any, problem: Problem) -> Policy:
    if _is_learned(given):
        return of_learned(given[min(problem.player, len(given) - 1)], problem)
    if isinstance(given, Mapping):
        return _of_mapping(given, problem)
    if not callable(given):
        return _of_array(given, problem)
    few = not problem.steps_in_python and 0 < problem.n_states <= _FEW_STATES
    policy = (_tabulated(given, problem) if few else None) or Policy()
    policy.function = given
    return policy


def policies_for(given: Any, problem: Problem) -> list[Policy]:
    """Returns each player's policy."""
    players, names = problem.n_agents, problem.agent_names
    if names and isinstance(given, Mapping) and given.keys() == set(names):
        given = [given[name] for name in names] if players > 1 else given[names[0]]
    own: list[Learned] = getattr(given, "greedy_policies", list)()
    if own and len(own) != players:
        raise ValueError(
            f"{problem.name} has {players} and this policy has {len(own)} players: give a list "
            "with a policy for each player, such as result.to_agent(agent=0)"
        )
    if players == 1:
        return [_of_one(own or given, problem)]
    if not isinstance(given, list | tuple):
        given = [given] * players
    if len(given) != players:
        raise ValueError(f"{problem.name} has {players} players: give a policy for each")
    found: dict[object, Any] = {id(given[0]): own} if own else {}
    policies = []
    for each, player in zip(given, players_of(problem), strict=True):
        if hasattr(each, "greedy_policies"):
            each = found.get(id(each)) or found.setdefault(id(each), each.greedy_policies())
        # A policy that is the same for many of a crowd is read once.
        alike = problem.members > 1 and not (_is_learned(each))
        if (key := (id(each), player.own_actions if alike else ~player.player)) not in found:
            found[key] = _of_one(each, player)
        policies.append(found[key])
    return policies
