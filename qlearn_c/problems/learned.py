"""A greedy policy, as results, agents and solutions all hand it over to be played or exported."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from .index import Index
from .keys import packer_of
from .problem import Problem
from .spaces import Space


def best_allowed(values: Array, allowed: Array | None) -> Array:
    """Returns the first best allowed action, even where all that are allowed are worth -inf."""
    if allowed is not None:
        values = np.where(allowed, np.maximum(values, -checks.MAX_FLOAT32), -np.inf)
    return np.asarray(values.argmax(axis=-1))


def _place(source: Space, target: Space, number: int) -> int:
    """Returns the number in `source` of the target's value, or -1 if it has none."""
    forms = [value := target.value(number)]
    if target.parts and (not source.parts or source.kind != "dict" != target.kind):
        variables = target.flatten(value)
        forms = [variables[0] if len(variables) == 1 else tuple(variables), value]
    for each in forms:
        try:
            return source.number(each)
        except (TypeError, ValueError):
            continue
    return -1


def _numbered_alike(source: Space, target: Space) -> bool:
    if "label" in (source.kind, target.kind) or source.kind == target.kind == "dict":
        return source == target
    ranges = [[(each.start, each.count) for each in space.variables] for space in (source, target)]
    plain = any(not space.parts and not space.start for space in (source, target))
    return ranges[0] == ranges[1] or (plain and source.size == target.size)


@dataclass(eq=False)
class Learned:
    problem: Problem
    """The one that it was learned on."""
    values: Array
    """(runs, slots, actions), with -inf for the actions that are never allowed."""
    has_runs: bool = False
    """Whether what is found of it gets an axis of runs."""
    coding: Any = None
    """Its tiles, if it has any."""
    excluded: Array | None = None
    """Where masks change, what the last one forbade. Overlapping tiles have only two rows."""
    actions: Array | None = None
    """A solution's own choices among ties: (1, states), or (horizon, states)."""
    horizon: int | None = None
    chances: Array | None = None
    """(states or 1, actions), for a player whose fixed strategy is random."""
    unknown: Array | None = None
    """The states of which it knows nothing."""
    parameters: Mapping[str, float] | None = None
    player: int = 0
    index: Index | None = None
    """Which state each slot stands for, under sparse features."""

    def of_runs(self, runs: slice) -> Learned:
        excluded = None if self.excluded is None else self.excluded[runs]
        index = self.index and self.index.of_runs(runs)
        return replace(self, values=self.values[runs], excluded=excluded, index=index)

    def as_last_seen(self) -> Learned:
        """Returns it with the masks that were last seen as fixed ones."""
        if self.excluded is None or self.excluded.shape != self.values.shape:
            return self
        return replace(self, values=np.where(self.excluded, -np.inf, self.values), excluded=None)

    def by_state(self, space: Space) -> Learned:
        """Returns its tiles' values, or its sparse ones, in each state of a numbered space."""
        checks.memory("these values", 8 * self.values[:, 0].size * space.size, "use fewer runs")
        if self.index is not None:
            index, keys = self.index.keyed(space), np.arange(space.size)[:, None]
            by_run = enumerate(self.as_last_seen().values)
            values = np.stack([own[index.look_up(run, keys)] for run, own in by_run])
            return replace(self, values=values, index=None, excluded=None)
        rows = self.coding.rows_of(packer_of(space).variables_of(np.arange(space.size)[:, None])).T
        values = self.values[:, rows[0]]
        for each in rows[1:]:
            values += self.values[:, each]
        return replace(self, values=values, coding=None, excluded=None)

    def on(self, target: Problem) -> Learned:
        """Returns it in another problem's numbering. States and actions go by their labels."""
        (states, actions), (theirs, their_actions) = self.problem.numbering, target.numbering
        same_actions = _numbered_alike(actions, their_actions)
        if self.index is not None:
            if same_actions and theirs.finite:
                return self
        elif self.coding is not None:
            named = states.kind == theirs.kind == "dict"
            alike = len(states.variables) == len(theirs.variables) and not target.labelled
            if same_actions and alike and (not named or states.keys == theirs.keys):
                return self
        elif same_actions and _numbered_alike(states, theirs):
            return self
        logged = getattr(self.problem, "counts", None) is not None
        by_value = logged or self.problem.labelled or target.labelled
        dense = self.coding is None and self.index is None
        if dense and theirs.numbered and (by_value or (same_actions and states.parts)):
            rows = np.array([_place(states, theirs, s) for s in range(theirs.size)])
            columns = np.array([_place(actions, their_actions, a) for a in range(target.n_actions)])
            if rows.max() >= 0 and len(set(columns.tolist()) - {-1}) == actions.size:
                return self._renumbered(rows, columns)
        raise ValueError(
            f"this policy is for other observations or actions than {target.name} has: give a "
            "function that translates them, and calls its act"
        )

    def _renumbered(self, rows: Array, columns: Array) -> Learned:
        """`rows` and `columns` have its own number of each state and action, or -1."""
        known = (rows >= 0)[:, None] & (columns >= 0)
        values = np.where(known, self.as_last_seen().values[:, rows][:, :, columns], -np.inf)
        actions = self.actions
        if actions is not None:
            theirs = np.zeros(self.values.shape[-1], np.intp)
            theirs[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
            actions = np.where(rows >= 0, theirs[actions[:, rows]], 0)
        unknown = (rows < 0) | (False if self.unknown is None else self.unknown[rows])
        return replace(self, values=values, actions=actions, unknown=unknown, excluded=None)
