"""Several problems of one shape, of which each run has its own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._support import checks
from ..._support.grid import Grid, counted
from ..._support.native import Array, Struct, frozen, lib
from ..interface import Interface
from ..outcomes import SUM_TOLERANCE, Outcomes
from ..spaces import Space
from . import sampler
from .mdp import MDP


class ProblemList(Interface[MDP, "ProblemList"], Sequence[MDP]):
    """Run i takes problem i, counting round. Its `model` has all their states, side by side."""

    path, environment, can_start_anywhere = "model", lib.QL_TABLE, True
    grid = None

    def __init__(
        self,
        union: MDP,
        starts: Array,
        grids: Sequence[Grid | None] | None = None,
        spaces: tuple[Space, Space] | None = None,
    ) -> None:
        """`starts` has each problem's distribution, as (problems, states)."""
        self._union, self.starts, self.spaces = union, frozen(starts), spaces
        self.grids = list(grids or [None] * len(starts))
        self.name, self.n_actions, self.time_limit = union.name, union.n_actions, union.time_limit
        if starts.size != union.n_states or len(self.grids) != len(starts):
            raise ValueError("each problem must have its states, its starts and its board")
        if not ((starts >= 0).all() and (np.abs(starts.sum(axis=1) - 1) <= SUM_TOLERANCE).all()):
            raise ValueError("each problem's start must be a distribution")
        self._first = union.outcomes.first[:: self.n_states * self.n_actions].astype(np.int64)
        owner = np.repeat(np.arange(len(starts)), np.diff(self._first))
        if (union.outcomes.next_state // self.n_states != owner).any():
            raise ValueError("no problem may lead into another")
        self[0]  # checks the spaces
        for grid in filter(None, self.grids):
            grid.check_fits(self.n_states, self.n_actions)
        self.masks = None if union.mask is None else union.mask.reshape(*starts.shape, -1)
        self.mask = None if self.masks is None else np.asarray(self.masks.any(axis=0))

    @classmethod
    def of(cls, mdps: Sequence[MDP]) -> ProblemList:
        checks.integer("the number of problems", len(mdps), 1, checks.MAX_RUNS)
        first = mdps[0]
        for k, each in enumerate(mdps):
            for name in ("n_states", "n_actions", "time_limit", "spaces"):
                if getattr(each, name) != getattr(first, name):
                    what = "its labels or spaces" if name == "spaces" else name
                    raise ValueError(
                        f"problem {k} differs from problem 0 in {what}: make them alike, or train "
                        "them apart"
                    )
        sizes = np.array([len(each.outcomes.reward) for each in mdps])
        checks.problem_size(len(mdps) * first.n_states, first.n_actions, int(sizes.sum()))
        _, probability, following, *rest = map(
            np.concatenate, zip(*(each.outcomes for each in mdps), strict=True)
        )
        counts = np.diff([each.outcomes.first for each in mdps]).ravel()
        following = following + np.repeat(np.arange(len(mdps)) * first.n_states, sizes)

        def joined(name: str, otherwise: object) -> Array | None:
            parts = [getattr(each, name) for each in mdps]
            if all(part is None for part in parts):
                return None
            filler = np.full((first.n_states, first.n_actions), otherwise)
            return np.concatenate([filler if part is None else part for part in parts])

        starts = np.array([each.start for each in mdps])
        union = MDP(
            Outcomes(np.append(0, counts.cumsum()), probability, following, *rest),
            first.n_actions,
            starts.ravel() / len(mdps),
            joined("mask", True),
            joined("reward_noise", 0.0),
            first.time_limit,
            counted(len(mdps), "problem"),
        )
        facts = union.structure
        if first.time_limit is None and not facts.continuing:
            ending = facts.can_end.reshape(starts.shape).any(axis=1)
            if not ending.all():
                raise ValueError(
                    f"problem {ending.argmin()} never ends and problem {ending.argmax()} can, "
                    "so their scores have no common unit: set a time limit, or train them apart"
                )
        return cls(union, starts, [each.grid for each in mdps], first.spaces)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(k := range(len(self))[index], range):
            return [self[each] for each in k]
        union, states = self._union, slice(k * self.n_states, (k + 1) * self.n_states)
        first, *columns = union.outcomes
        first = first[states.start * self.n_actions : states.stop * self.n_actions + 1]
        probability, following, *rest = (each[first[0] : first[-1]] for each in columns)
        return MDP(
            Outcomes(first - first[0], probability, following - states.start, *rest),
            self.n_actions,
            self.starts[k],
            None if union.mask is None else union.mask[states],
            None if union.reward_noise is None else union.reward_noise[states],
            self.time_limit,
            f"problem {k} of {self.name}",
            self.grids[k],
            self.spaces,
        )

    @property
    def n_states(self) -> int:
        return int(self.starts.shape[1])

    @property
    def n_problems(self) -> int:
        return len(self)

    @property
    def model(self) -> MDP:
        return self._union

    @property
    def models(self) -> ProblemList:
        return self

    def grid_of(self, run: int) -> Grid | None:
        return self.grids[run % len(self)]

    @cached_property
    def goals(self) -> Array | None:
        if not all(self.grids):
            return None
        return np.concatenate([grid.goals for grid in self.grids if grid])

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        return {"table": self._table_from_anywhere if exploring_starts else self._table}

    @cached_property
    def _table(self) -> Struct:
        return sampler.lay_out(self._union.outcomes, self.starts, self._union.reward_noise)

    @cached_property
    def _table_from_anywhere(self) -> Struct:
        starts = self._union.structure.exploring_starts.reshape(self.starts.shape)
        shares = starts / starts.sum(axis=1, keepdims=True)
        return sampler.lay_out(self._union.outcomes, shares, self._union.reward_noise)

    def difference(self, other: object) -> str | None:
        return None if self == other else "its models or time limit"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, ProblemList)
            and self._union == other._union
            and len(self) == len(other)
        )

    def __hash__(self) -> int:
        return hash(self._union)

    def __reduce__(self) -> tuple[Any, ...]:
        return ProblemList, (self._union, self.starts, self.grids, self.spaces)

    def __repr__(self) -> str:
        size = f"{counted(self.n_states, 'state')} and {counted(self.n_actions, 'action')}"
        return f"{self.name}: a list of {counted(len(self), 'MDP')}, each of {size}"
