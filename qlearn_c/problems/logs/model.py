"""The maximum-likelihood model of logged steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.grid import counted
from ..._support.native import Array
from ..arrays import arguments_of, terminal_states
from ..numbering import MISSING, Coded, numbers_in, refuse_other_spellings, space_of
from ..spaces import Space
from .evidence import FOLDS, Evidence, folds_of, gather
from .starts import Rows, find_starts
from .steps import Steps

FLATTERS = "Its values are estimates, which flatter a policy that was fitted to it."
THIN = 10
"""A pair that was seen fewer times than this is counted in the summary."""


def _some(space: Space, which: Array) -> str:
    shown = [repr(space.value(int(each))) for each in np.flatnonzero(which)[:4]]
    names = ", ".join(shown[:3] + ["…"] * (len(shown) > 3))
    return f"{counted(int(which.sum()), 'state')} ({names})"


def _lead_nowhere(state: Array, following: Array, goes_on: Array, stops: Array) -> Array:
    """Returns which rows lead only to the states in which the log `stops`, sooner or later."""
    rows_left, lost = np.bincount(state, minlength=len(stops)), np.zeros(len(state), bool)
    entering = np.flatnonzero(goes_on)
    entering = entering[np.argsort(following[entering], kind="stable")]
    first = np.searchsorted(following[entering], np.arange(len(stops) + 1))
    pending = np.flatnonzero(stops).tolist()
    while pending:
        stop = pending.pop()
        for row in entering[first[stop] : first[stop + 1]].tolist():
            lost[row] = True
            rows_left[source := state[row]] -= 1
            if not rows_left[source]:
                pending.append(source)
    return lost


class _Reader:
    def __init__(self, steps: Steps, states: Space, actions: Space, terminal: Array) -> None:
        self.steps, self.states, self.actions, self.terminal = steps, states, actions, terminal
        self.state, self.following = (numbers_in(states, c) for c in (steps.state, steps.following))
        self.used = steps.usable.copy()
        self.notes: list[str] = []
        self.episodes = 0
        """How many the starts were counted from."""
        if dropped := int((~self.used).sum()):
            self.notes.append(f"Dropped for a missing value: {counted(dropped, 'row')}.")

    def _rows(self, column: Array) -> Array:
        return column if self.used.all() else column[self.used]

    def settle_stops(self, ends_are_marked: bool) -> None:
        """Deals with the states that the log enters, but neither leaves nor marks as an end."""
        state, following = self._rows(self.state), self._rows(self.following)
        goes_on, size = ~self._rows(self.steps.terminated), self.states.size
        entered = np.bincount(following[goes_on], minlength=size)
        stops = (entered > 0) & (np.bincount(state, minlength=size) == 0) & ~self.terminal
        if not stops.any():
            return
        which = _some(self.states, stops)
        if ends_are_marked:
            lost = _lead_nowhere(state, following, goes_on, stops)
            if 2 * lost.sum() > len(lost):
                raise ValueError(
                    f"most of the log leads only to {which} in which it stops, though no episode "
                    "terminates there, so nothing is known of what follows: if episodes do end "
                    "there, mark those rows terminated, or name the states in terminal="
                )
            self.used[np.flatnonzero(self.used)[lost]] = False
            self.notes.append(
                f"The log stops in {which} where no episode terminates. Dropped, since what "
                f"follows is unknown: {counted(int(lost.sum()), 'row')} that can only lead there."
            )
        elif self._rows(self.steps.reward).min() < 0:
            raise ValueError(
                f"the log enters {which} that it never leaves, and marks no ends. As an end, such "
                "a state would be a way out of all costs: name those in which episodes do end, "
                "with terminal=[...], or give terminal=[] if the log merely stops there"
            )
        else:  # no state can be worth less than 0, so this draws no policy there
            self.terminal = self.terminal | stops
            self.notes.append(
                f"Seen only as a next state, and so taken as terminal with the value 0: {which}, "
                f"in {counted(int(entered[stops].sum()), 'row')}."
            )

    def start(self, possible: Array) -> Array | None:
        """Returns the distribution of the episodes' first states, among the `possible` ones."""
        steps, present = self.steps, self.steps.state.codes != MISSING
        if steps.first.any():
            firsts, doubt = self.state[steps.first], None
        else:
            over = steps.over | (self.terminal[self.following] & (self.following != MISSING))
            over |= self.terminal[self.state]
            rows: Any = slice(None) if present.all() else present
            places = (each and each.ranks(rows) for each in (steps.episode, steps.step))
            firsts, doubt = find_starts(
                Rows(self.state[rows], self.following[rows], over[rows], *places), self.states.size
            )
        self.notes += [doubt] if doubt else []
        counts = np.bincount(firsts[firsts != MISSING], minlength=self.states.size) * possible
        self.episodes = int(counts.sum())
        return counts / counts.sum() if counts.any() else None

    @cached_property
    def _episode_numbers(self) -> Array:
        """Returns a number for each row's episode: by its column, or else by the rows' order."""
        steps = self.steps
        if steps.episode is not None and (ranks := steps.episode.ranks(self.used)) is not None:
            return ranks
        begins = np.append(False, (steps.over | self.terminal[self.following])[:-1]) | steps.first
        if steps.step is not None and (ranks := steps.step.ranks(slice(None))) is not None:
            begins |= ranks == 0
        return self._rows(begins.cumsum())

    def spread(self) -> float:
        """Returns the variance of the episodes' returns, or 0 if the rows do not settle it."""
        numbers, state = self._episode_numbers, self._rows(self.state)
        breaks = (np.diff(numbers) == 0) & (self._rows(self.following)[:-1] != state[1:])
        returns = np.bincount(numbers, self._rows(self.steps.reward))[np.bincount(numbers) > 0]
        known = self.steps.episode is not None or not breaks.any()
        return float(returns.var(ddof=1)) if known and len(returns) == self.episodes >= 30 else 0.0

    def evidence(self) -> Evidence:
        states, actions = self.states.size, self.actions.size
        state, following = self._rows(self.state), self._rows(self.following)
        keys = state.astype(np.int64) * actions
        keys += self._rows(numbers_in(self.actions, self.steps.action))
        keys *= 2 * states
        keys += 2 * np.where(following == MISSING, state, following)
        keys += self._rows(self.steps.terminated)
        keys *= FOLDS
        keys += folds_of(self._episode_numbers)
        weight = None if self.steps.weight is None else self._rows(self.steps.weight)
        return gather(keys, states, self._rows(self.steps.reward), weight)


def _coverage_notes(counts: Array, mask: Array) -> Iterator[str]:
    open_states = mask.any(axis=1)
    if unseen := int((counts[open_states] == 0).sum()):
        yield f"Never seen, and so masked: {counted(unseen, 'state-action pair')}."
    if rare := int(((counts > 0) & ~mask)[open_states].sum()):
        yield f"Masked by min_count: {counted(rare, 'pair')}."
    if thin := int((mask & (counts < THIN)).sum()):
        yield (
            f"Seen fewer than {THIN} times: {thin:,} of {counted(int(mask.sum()), 'pair')}. Luck "
            "can make those look best; min_count masks them."
        )


def read_log(
    log: object,
    names: Mapping[str, object] | None,
    n_states: int | None,
    n_actions: int | None,
    terminal: object,
    start: object,
    min_count: int,
    exact_labels: bool,
) -> dict[str, Any]:
    """Returns `MDP`'s arguments."""
    min_count = checks.integer("min_count", min_count, 1)
    steps = Steps(log, names, terminal is not None, exact_labels)
    state, following, action = (
        Coded(each.codes[steps.usable], each.values)
        for each in (steps.state, steps.following, steps.action)
    )
    # Small whole numbers stand for themselves. Others, such as ids, would leave a table empty.
    states = space_of("state", [state, following], n_states, 1000 + 10 * len(state.values))
    actions = space_of("action", [action], n_actions, 32 + 2 * len(action.values))
    del state, following, action
    checks.problem_size(states.size, actions.size)
    if not exact_labels:
        refuse_other_spellings("state", states)
        refuse_other_spellings("action", actions)

    axes = states.axis("state"), actions.axis("action")
    reader = _Reader(steps, states, actions, terminal_states(terminal, axes, states.size))
    reader.settle_stops(terminal is not None or bool(steps.over.any()))
    evidence = reader.evidence()
    pairs, columns = evidence.outcomes(evidence.weight)
    counts = np.bincount(evidence.pair, evidence.times, states.size * actions.size)
    counts = counts.astype(np.int64).reshape(states.size, actions.size)
    idle = reader.terminal | ~counts.any(axis=1)
    # A state keeps its most seen action in any case.
    mask = (counts >= np.clip(counts.max(axis=1, keepdims=True), 1, min_count)) & ~idle[:, None]
    start = reader.start(~idle) if start is None else start

    used = counted(int(reader.used.sum()), "logged step")
    weighted = ", weighted by their propensities" * (steps.weight is not None)
    notes = [f"The model is from {used}{weighted}. {FLATTERS}", *reader.notes]
    notes += _coverage_notes(counts, mask)
    if steps.unused and not steps.has_end_column:
        notes.append(
            f"No column was taken for terminated. Not used: {str(steps.unused[:8])[1:-1]}."
        )
    acting = ~idle[evidence.pair // actions.size]
    evidence = evidence._replace(terminated=evidence.terminated | idle[evidence.next_state])
    evidence = Evidence(
        *(each[acting] for each in evidence[:-1]), np.array([reader.episodes, reader.spread()])
    )  # type: ignore[call-arg]
    arguments = arguments_of(pairs, columns, idle, axes, start, mask, None)
    return arguments | {
        "mask": arguments["mask"] & counts.any(axis=0),  # no policy gets an action that none took
        "spaces": (states, actions) if "label" in (states.kind, actions.kind) else None,
        "counts": counts,
        "evidence": evidence,
        "notes": tuple(notes),
    }
