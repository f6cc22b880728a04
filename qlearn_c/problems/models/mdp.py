"""The one type that every finite problem becomes."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._support import checks
from ..._support.console import printable
from ..._support.extras import require
from ..._support.files import PathLike
from ..._support.grid import KING, ROOK, Grid, counted
from ..._support.native import Array, Struct, frozen, lib
from ...article.game import Game
from .. import arrays
from ..gymnasium import model
from ..interface import Interface
from ..logs.evidence import Evidence
from ..logs.model import read_log
from ..outcomes import Outcomes, checked, start_distribution
from ..spaces import Space
from ..transitions import read_transitions
from . import boards, maps, sampler
from .graph import Graph
from .structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class MDP(Interface["MDP", "MDP"]):
    """A finite Markov decision process: sparse, checked once, and immutable.

    Make one with a `from_` method or `read_map`, or take one from `qlearn_c.envs`.
    """

    outcomes: Outcomes
    """Flat arrays: `first` by pair, then `probability`, `next_state`, `reward` and `terminated`."""
    n_actions: int
    """The number of actions."""
    start: Array
    """The probability of starting in each state."""
    mask: Array | None = None
    """(states, actions), true where allowed; None if all are."""
    reward_noise: Array | None = None
    """(states, actions), the standard deviation of Gaussian noise on the reward; or None."""
    time_limit: int | None = None
    """The steps after which an episode is truncated, if there is a limit."""
    name: str = "MDP"
    """What summaries and messages call it."""
    grid: Grid | None = None
    """Its board, if it has one."""
    spaces: tuple[Space, Space] | None = None
    """The labels, or the spaces of the Gymnasium environment that this was read from."""
    counts: Array | None = None
    """(states, actions), how often the log that this was read from has each pair."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading that log, or in enumerating a simulator."""
    enumerated: bool = False
    """Whether it comes from a simulator, and so says nothing of states that are never reached."""
    evidence: Evidence | None = None
    """For the library's own use: the log that this was read from, in brief."""

    path, environment, can_start_anywhere = "model", lib.QL_TABLE, True

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        settle("n_actions", checks.integer("n_actions", self.n_actions, 1, checks.MAX_ACTIONS))
        if not isinstance(self.outcomes, Outcomes):
            raise TypeError("make an MDP with MDP.from_arrays, from_transitions or from_map")
        settle("outcomes", checked(self.outcomes, self.n_actions, self.spaces))
        settle("start", start_distribution(self.start, self.n_states))
        settle("name", str(self.name))
        shape = (self.n_states, self.n_actions)
        if self.time_limit is not None:
            settle("time_limit", checks.integer("time_limit", self.time_limit, 1))
        if self.mask is not None:
            mask = checks.flags("mask", self.mask, shape)
            if (at := checks.first_where(~mask.any(axis=1))) is not None:
                raise ValueError(
                    f"the mask allows no action in state {self.states[at[0]]!r}: allow one, or "
                    "make it terminal"
                )
            settle("mask", None if mask.all() else frozen(mask))
        if self.reward_noise is not None:
            noise = checks.finite("reward_noise", self.reward_noise).astype(np.float64)
            if noise.shape not in ((), shape) or noise.min() < 0:
                raise ValueError(f"reward_noise must be 0 or more: one number, or shape {shape}")
            settle("reward_noise", frozen(np.broadcast_to(noise, shape)) if noise.any() else None)
        if self.grid is not None:
            self.grid.check_fits(*shape)
        if self.counts is not None:
            if np.shape(self.counts) != shape:
                raise ValueError(f"counts must have shape {shape}")
            settle("counts", frozen(checks.numeric("counts", self.counts).astype(np.int64)))
        if self.evidence is not None:
            if self.counts is None:
                raise ValueError("a log's model must have its counts")
            settle("evidence", self.evidence.checked(*shape))
        settle("notes", tuple(map(str, self.notes)))

    @classmethod
    def from_arrays(
        cls,
        P: object,
        R: object,
        *,
        terminal: ArrayLike | None = None,
        start: ArrayLike | None = None,
        time_limit: int | None = None,
        mask: ArrayLike | None = None,
        reward_noise: object = None,
        name: str = "MDP",
    ) -> MDP:
        """Makes an MDP from arrays, by pymdptoolbox's conventions.

        P is (A, S, S), or a list of A sparse matrices. R is (S,), (S, A), or shaped like P.
        Entering a `terminal` state ends the episode. `start` is a state or a distribution, by
        default uniform over the states that are not terminal. A DataFrame or Series is read
        by its labels.
        """
        given = arrays.read_arrays(P, R, terminal, start, mask, reward_noise)
        return cls(**given, time_limit=time_limit, name=name)

    @classmethod
    def from_transitions(
        cls,
        transitions: object,
        *,
        n_states: int | None = None,
        n_actions: int | None = None,
        terminal: object = None,
        start: object = None,
        time_limit: int | None = None,
        mask: ArrayLike | None = None,
        reward_noise: object = None,
        exact_labels: bool = False,
        name: str = "MDP",
    ) -> MDP:
        """Makes an MDP from rows of (state, action, probability, next_state, reward[, terminated]).

        A DataFrame, a dict of columns and rows with named fields are read by those names.
        States and actions are numbers from 0, or any hashable labels. With labels, a pair that has
        no row is masked. Labels that differ only in case or spaces are refused, unless
        `exact_labels` says that they do differ.
        """
        given = read_transitions(
            transitions, n_states, n_actions, terminal, start, mask, reward_noise, exact_labels
        )
        return cls(**given, time_limit=time_limit, name=name)

    @classmethod
    def from_log(
        cls,
        log: object,
        *,
        columns: Mapping[str, object] | None = None,
        min_count: int = 1,
        terminal: object = None,
        start: object = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        time_limit: int | None = None,
        exact_labels: bool = False,
        name: str = "log",
    ) -> MDP:
        """The maximum-likelihood model of logged steps. Its `notes` say what was assumed.

        Args:
            log: A DataFrame, a dict of columns, or rows of (state, action, reward, next_state
                [, terminated]). States and actions are any hashable labels.
            columns: Your own names by meaning, such as {"reward": "profit"}. None says that no
                column has that meaning, and a list that its columns make up a tuple.
            min_count: Masks the pairs seen fewer times, but for each state's most seen.
            terminal: States in which an episode ends.
            start: A state, or probabilities by state. By default, where the log's episodes begin.
            exact_labels: Takes labels that differ only in case or spaces for different ones.
        """
        given = read_log(
            log, columns, n_states, n_actions, terminal, start, min_count, exact_labels
        )
        return cls(**given, time_limit=time_limit, name=name)

    @classmethod
    def from_simulator(
        cls,
        simulator: Any,
        *,
        parameters: Mapping[str, object] | None = None,
        samples: int | None = None,
        seed: int | None = 0,
    ) -> MDP:
        """The exact model of a `Simulator` that draws only discrete numbers.

        Every outcome of every draw is followed, from the states that `reset` can reach. Where a
        continuous draw or a hidden variable prevents that, the error names its line.

        Args:
            parameters: Values in place of the simulator's own.
            samples: Estimates a model instead, from so many steps of each state and action.
            seed: For those samples.
        """
        if not hasattr(simulator, "to_model"):
            raise TypeError(
                f"from_simulator takes a ql.Simulator, got {type(simulator).__name__}: write the "
                "problem's reset and step as one"
            )
        mdp: MDP = simulator.to_model(parameters, samples, seed)
        return mdp

    @classmethod
    def from_map(
        cls,
        text: str | Sequence[str],
        *,
        step_reward: float = -0.1,
        goal_reward: float = 1,
        hole_reward: float | None = None,
        slip: float = 0,
        wind: Sequence[int] | None = None,
        king_moves: bool = False,
        time_limit: int | None = None,
        name: str = "map",
    ) -> MDP:
        """Makes an MDP from a board: `S` start, `.` or `F` floor, `H` hole, `G` goal, `#` wall.

        Actions are left, up, right, down, and with `king_moves` then the diagonals, clockwise
        from up-left. `slip` is the probability of veering, half to each side. `wind` is each
        column's push upward. By default a hole costs as much as 200 steps, or more on a large
        map, so that it is never the best way out.
        """
        grid = Grid.of(maps.parse(text), KING if king_moves else ROOK)
        board = boards.read_cells(
            grid,
            checks.real("step_reward", step_reward),
            checks.real("goal_reward", goal_reward),
            None if hole_reward is None else checks.real("hole_reward", hole_reward),
            slip,
            wind,
        )
        mdp = cls(**board, time_limit=time_limit, name=name)

        reached = mdp.graph.reachable(mdp.start > 0, exits=True).reshape(grid.shape)
        if (goal := checks.first_where((grid.cells == b"G") & ~reached)) is not None:
            raise ValueError(
                f"no start can reach the goal in row {goal[0] + 1}, column {goal[1] + 1} of the "
                "map (counting from 1): open a way to it, or remove it"
            )
        if time_limit is None and not (reached & ~grid.floor).any():
            raise ValueError(
                "no episode on this map can end, since no start can reach a G or an H: mark the "
                "goal with G (F is floor), or give the map a time_limit"
            )
        return mdp

    @classmethod
    def read_map(cls, path: PathLike, **options: Any) -> MDP:
        """`from_map` for a UTF-8 file, with the same options."""
        try:
            return cls.from_map(maps.read_text(path), **{"name": Path(path).name, **options})
        except ValueError as error:
            kind = maps.NotAMap if isinstance(error, maps.NotAMap) else ValueError
            raise kind(f"{path}: {error}") from None

    @classmethod
    def from_game(cls, game: Game, *, name: str = "game") -> MDP:
        """Makes an MDP from the article's `Game`, whose `max_moves` becomes the time limit."""
        return cls(
            **boards.read_board(game.grid, game.rewards), time_limit=game.max_moves, name=name
        )

    @classmethod
    def from_gymnasium(
        cls,
        env: object,
        *,
        trust: bool = False,
        start: ArrayLike | None = None,
        action_mask: bool = False,
    ) -> MDP:
        """Makes an MDP from an environment's `P`, time limit and start distribution.

        Refuses one that may do more than `P` says, unless you `trust` it not to.
        """
        return cls(**model.read_environment(env, trust, start, action_mask))

    def to_gymnasium(self) -> Any:
        """A Gymnasium environment that plays this problem."""
        return require("qlearn_c.problems.gymnasium.env", "gymnasium").MDPEnv(self)

    def with_time_limit(self, time_limit: int | None) -> MDP:
        """A copy with another time limit, or with none."""
        return replace(self, time_limit=time_limit)

    @property
    def n_states(self) -> int:
        """The number of states."""
        return (self.outcomes.first.size - 1) // self.n_actions

    @property
    def model(self) -> MDP:
        return self

    models = model

    @cached_property
    def _names(self) -> tuple[Space, Space]:
        plain = Space("number", self.n_states), Space("number", self.n_actions)
        return self.numbering if self.labelled or self.enumerated else plain

    @property
    def states(self) -> Sequence[Any]:
        """The states' labels, in the order of a table's rows; or else their numbers."""
        space = self._names[0]
        return space.keys if space.kind == "label" and space.keys else range(self.n_states)

    @property
    def actions(self) -> Sequence[Any]:
        """The actions' labels, in the order of a table's columns; or else their numbers."""
        return self._names[1].keys or range(self.n_actions)

    def transitions(self, state: object, action: object) -> list[tuple[float, Any, float, bool]]:
        """The pair's outcomes, each (probability, next_state, reward, terminated)."""
        states, actions = self._names
        pair = states.number(state, "state") * self.n_actions + actions.number(action, "action")
        first, *columns = self.outcomes
        found = zip(*(c[first[pair] : first[pair + 1]].tolist() for c in columns), strict=True)
        return [(p, states.value(following), r, ends) for p, following, r, ends in found]

    @cached_property
    def unknown(self) -> Array | None:
        if self.counts is None:
            return ~self.structure.reached if self.enumerated else None
        logged = np.asarray(self.counts.any(axis=1))
        from_logged = np.repeat(self.counts.ravel() > 0, np.diff(self.outcomes.first))
        logged[self.outcomes.next_state[from_logged]] = True
        return np.asarray(~logged)

    def check_known(self, state: int) -> None:
        if self.unknown is None or not self.unknown[state]:
            return
        if self.enumerated:
            raise ValueError(
                f"no episode of {self.name} acts in the state {self.numbering[0].value(state)}, so "
                "its model has no action there: make reset lead to it, or choose one yourself"
            )
        raise ValueError(
            f"the log has no step from the state {self.states[state]!r}, so no action is known "
            "to be good there: log some, or choose one yourself"
        )

    @property
    def starts(self) -> Array:
        """The start distribution with an axis of problems, as a list of problems has it."""
        return self.start[None]

    @property
    def goals(self) -> Array | None:
        return None if self.grid is None else self.grid.goals

    @cached_property
    def answers(self) -> dict[Any, Any]:
        """For the library's own use: what has been worked out, and is needed again and again."""
        return {}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.outcomes, self.n_actions)

    @cached_property
    def structure(self) -> Structure:
        return Structure(self.outcomes, self.graph, self.start, self.mask)

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        return {"table": self._table_from_anywhere if exploring_starts else self._table}

    @cached_property
    def _table(self) -> Struct:
        """The problem as the engine samples it."""
        return sampler.lay_out(self.outcomes, self.starts, self.reward_noise)

    @cached_property
    def _table_from_anywhere(self) -> Struct:
        """The problem as the engine samples it with exploring starts."""
        starts = self.structure.exploring_starts[None]
        return sampler.lay_out(self.outcomes, starts / starts.sum(), self.reward_noise)

    @cached_property
    def _digest(self) -> str:
        """A digest of all that learning depends on."""
        digest = hashlib.sha256(repr((self.n_actions, self.time_limit)).encode())
        for array in (*self.outcomes, self.start, self.mask, self.reward_noise):
            digest.update(b"-" if array is None else array.data)
        return digest.hexdigest()

    def difference(self, other: object) -> str | None:
        return None if self == other else "its model or time limit"

    def remarks(self) -> list[str]:
        cells = "".join(self.grid.rows) if self.grid else ""
        aimless = "H" in cells and "G" not in cells
        return [*self.notes, *["The map has no goal: mark one with G, for F is floor."] * aimless]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MDP) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, memo: object) -> MDP:
        return self

    @printable
    def __repr__(self) -> str:
        facts = [
            counted(self.n_states, "state"),
            counted(self.n_actions, "action"),
            counted(len(self.outcomes.reward), "outcome"),
            f"time limit {self.time_limit:,}" if self.time_limit else "no time limit",
            *(["masked actions"] if self.mask is not None else []),
            *(["noisy rewards"] if self.reward_noise is not None else []),
        ]
        board = f"\n{self.grid.draw(whole=False)}" if self.grid else ""
        return "\n".join([f"{self.name}: {', '.join(facts)}{board}", *self.notes])
