"""A given policy, in any of the forms that people have one in, as probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.labels import aligned, is_labelled
from .._support.native import Array
from .learned import best_allowed
from .outcomes import SUM_TOLERANCE
from .problem import Problem

_FORMS = (
    '"random"; an action or float probabilities, once or for each state; a dict by state; a '
    "function of the state; or a solution, result or agent"
)


class Observation(dict[str, Any]):
    """A simulator's observation for a policy, which may read `s["stock"]` or `s.stock`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the observation has no {name}, only {', '.join(self)}")
        return self[name]


def observation_at(problem: Problem, state: int) -> Any:
    value = problem.numbering[0].value(state)
    return Observation(value) if type(value) is dict else value


def _choice_of(choice: object, problem: Problem) -> int | Array:
    """Returns an action's number, or the probabilities that a dict or a list of them gives."""
    actions = problem.numbering[1]
    if isinstance(choice, Mapping) and actions.kind != "dict":
        row = np.zeros(problem.n_actions)
        for action, share in choice.items():
            row[actions.number(action, "the policy's action")] = checks.real("a probability", share)
    elif (
        isinstance(choice, list | np.ndarray)
        and np.ndim(choice)
        and np.asarray(choice).dtype.kind == "f"
    ):
        row = np.array(choice, np.float64)
    else:
        return actions.number(choice, "the policy's action")
    if row.shape != (problem.n_actions,):
        raise ValueError(f"the policy gave {choice!r}: give {problem.n_actions} probabilities")
    return row


def choice_of(choice: object, problem: Problem) -> int | Array:
    """Does the same, and checks the probabilities."""
    found = _choice_of(choice, problem)
    if isinstance(found, int) or (abs(found.sum() - 1) <= SUM_TOLERANCE and found.min() >= 0):
        return found
    raise ValueError(f"the policy's probabilities are {found}: they must be 0 or more and sum to 1")


def _row(choice: object, problem: Problem) -> Array:
    found = _choice_of(choice, problem)
    return (
        np.asarray(np.arange(problem.n_actions) == found, float)
        if isinstance(found, int)
        else found
    )


def _by_state(choices: Mapping[int, object], problem: Problem) -> Array:
    rows = np.zeros((problem.n_states, problem.n_actions))
    for state, choice in choices.items():
        rows[state] = _row(choice, problem)
    return rows


def unless_sparse(given: Any, problem: Problem) -> Any:
    """Returns a sparse learner's greedy actions by state, since its own `policy` goes by row."""
    sparse = getattr(getattr(given, "settings", None), "sparse", False)
    if not sparse or not problem.n_numbered or not hasattr(given, "greedy_policies"):
        return given
    learned = given.greedy_policies()[0].on(problem).by_state(problem.numbering[0])
    return best_allowed(learned.values, problem.mask)[slice(None) if learned.has_runs else 0]


def _as_rows(given: Any, problem: Problem, idle: Array) -> Array:
    (states, actions), count = problem.numbering, problem.n_numbered
    if hasattr(given := unless_sparse(given, problem), "policy"):
        source = (
            given.internals.batch.problem
            if hasattr(given, "internals")
            else getattr(given, "mdp", problem)
        )
        by_label = (source.labelled or problem.labelled) and source.spaces != problem.spaces
        given = given.act if by_label and np.ndim(given.policy) == 1 else given.policy
    if is_labelled(given) and np.ndim(given) == 1 and (problem.labelled or np.size(given) < count):
        given = given.to_dict()
    if isinstance(given, Mapping) or callable(given):
        if not count:
            raise ValueError(
                f"{problem.name}'s states are continuous or too many, so a policy must be the same "
                "in all: or write it into a Simulator that has one action"
            )
        if callable(given):
            choices = {s: given(observation_at(problem, s)) for s in np.flatnonzero(~idle).tolist()}
        else:
            choices = {states.number(s, "the policy's state"): a for s, a in given.items()}
        return _by_state(choices, problem)
    if actions.kind == "label" and np.isscalar(given):
        return _row(given, problem)[None]
    if isinstance(given, str):
        raise ValueError(f"unknown policy {given!r}: give {_FORMS}")

    values = checks.numeric("policy", aligned("policy", given, *problem.axes, fill=0))
    shapes = ((), (count,), tuple(each.count for each in states.variables))[: 3 if count else 1]
    if values.dtype.kind != "f" and values.shape in shapes:
        chosen = checks.indices("the policy's actions", values.reshape(-1), problem.n_actions)
        return np.asarray(chosen[:, None] == np.arange(problem.n_actions), np.float64)
    if values.dtype.kind == "f" and values.shape in [(*each, problem.n_actions) for each in shapes]:
        return values.reshape(-1, problem.n_actions).astype(np.float64)
    raise ValueError(
        f"policy has {values.dtype} of shape {values.shape}, for {count:,} states and "
        f"{problem.n_actions:,} actions: give {_FORMS}"
    )


def read_policy(given: object, problem: Problem) -> Array:
    """(states, actions), or (1, actions) if all states are alike. Rows sum to 1.

    Where an episode has nothing to decide, as in a terminal state, the policy may say anything.
    """
    model, mask = problem.model, problem.mask
    idle = np.zeros(problem.n_numbered, bool)
    if model is not None:
        by_problem = ~model.structure.reached | model.structure.terminal
        idle[:] = by_problem.reshape(problem.n_problems, -1).all(axis=0)
        masks = None if model.mask is None else model.mask.reshape(problem.n_problems, -1)
        if masks is not None and (masks != masks[0]).any():
            raise ValueError(
                "these problems allow different actions, so no one policy fits all: "
                "predict each alone"
            )
    allowed = np.ones((1, problem.n_actions), bool) if mask is None else mask
    uniform = allowed / allowed.sum(axis=1, keepdims=True)
    labels = problem.numbering[1].keys if problem.labelled else ()
    if isinstance(given, str) and given == "random" and given not in labels:
        return np.asarray(uniform)

    rows = _as_rows(given, problem, idle)
    if mask is not None:
        rows = np.broadcast_to(rows, mask.shape)
    if mask is not None and problem.trims_policies:
        kept = (rows * mask).sum(axis=1, keepdims=True)
        trimmed = np.where(kept > 0, rows * mask / np.where(kept > 0, kept, 1), uniform)
        rows = np.where(
            (rows < 0).any(axis=1, keepdims=True), rows, trimmed * rows.sum(1, keepdims=True)
        )
    sums, masked = rows.sum(axis=1), ((rows > 0) & ~allowed).any(axis=1)
    bad = ~(np.abs(sums - 1) <= SUM_TOLERANCE) | (rows < 0).any(axis=1) | masked
    if (at := checks.first_where(bad & ~idle if len(rows) == len(idle) else bad)) is not None:
        where = f" in state {problem.numbering[0].value(at[0])!r}" if len(rows) > 1 else ""
        if np.asarray(masked)[at]:
            raise ValueError(f"the policy takes a masked action{where}: take an allowed one")
        if not rows[at].any():
            raise ValueError(f"the policy has no action{where}: give it one")
        raise ValueError(
            f"the policy's probabilities{where} are {rows[at]}: they must be 0 or more and sum to "
            "1. For a table of values, pass its argmax"
        )
    return np.where(bad[:, None], uniform, rows / np.where(bad, 1, sums)[:, None])
