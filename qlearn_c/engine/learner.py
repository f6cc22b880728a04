"""One agent's arrays, for all runs of a batch."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .._support import checks, machine
from .._support.native import Array, Struct, lib, padded, pointer
from ..problems.index import Index
from ..problems.keys import packer_of
from ..problems.learned import Learned
from ..problems.problem import Problem
from ..settings.options import Settings
from .arrays import OF_INDEX, Declarations
from .curve import per_episode
from .known import Known
from .shapes import Shapes

ENDLESS = 2**32 - 1
"""Monte Carlo's n."""
_PLAUSIBLE = 1e6
_BYTES_FOR_ONE_CORE = 2**27
AGAINST_DIVERGENCE = "lower alpha, or use sarsa, since off-policy methods can diverge on tiles"


def grown(array: Array, room: int) -> Array:
    """Returns a copy of a ragged array, with that much room for each run."""
    size = len(array) * (room + array.shape[1]) * array.itemsize
    checks.memory("what these runs remember", size, "use fewer runs, or shorter episodes")
    larger = padded((len(array), room), array.dtype)
    larger[:, : array.shape[1]] = array
    return larger


def _all_finite(q: Array) -> bool:
    """Gigabytes of tables are read on several cores."""
    if q.nbytes <= _BYTES_FOR_ONE_CORE or len(q) == 1:
        return bool(lib.ql_all_finite(pointer("float", q), q.size))
    parts = np.array_split(q, min(len(q), 2 * q.nbytes // _BYTES_FOR_ONE_CORE + 1))
    with ThreadPoolExecutor(machine.cores()) as threads:
        return all(threads.map(_all_finite, parts))


def chances_of(settings: Settings, problem: Problem) -> Array | None:
    """Returns (states or 1, actions) for an agent whose fixed strategy is mixed, or explores, or
    may be masked, in which case it takes an allowed action at random."""
    if not settings.policy or settings.kind.predicts:
        return None
    shares, slip = settings.policy.shares, 0 if settings.policy.mixed else settings.exploration.end
    shares = np.pad(
        (1 - slip) * shares + slip / shares.shape[1],
        ((0, 0), (0, problem.n_actions - shares.shape[1])),
    )
    masked = problem.changing_masks or (problem.mask is not None and (shares * ~problem.mask).any())
    return shares if masked or settings.exploration.extremes[1] > 0 else None


class Learner:
    def __init__(self, shapes: Shapes, declared: Declarations, arrays: dict[str, Array]) -> None:
        self.shapes, self.declared, self.arrays = shapes, declared, arrays
        self.settings, self.q, self.runs = shapes.settings, arrays["q"], arrays["runs"]
        self.known: dict[int, Known] = {}
        """For the runs that have needed one."""

    @property
    def index(self) -> Index | None:
        """Which state each row stands for, if the table is sparse."""
        if not self.shapes.sparse:
            return None
        arrays = {name: self.arrays[name] for name in OF_INDEX if name in self.arrays}
        return Index(self.shapes.problem.numbering[0], self.q.shape[1], **arrays)

    def known_by(self, run: int) -> Known:
        if run not in self.known:
            self.known.setdefault(run, Known(self.shapes.problem.numbering[0], self.arrays, run))
        return self.known[run]

    def rows_of(self, observations: Sequence[object], run: int) -> Array:
        """Returns (observations, tilings): the rows of `q` that add up to each one's values."""
        space, coding, index = self.shapes.problem.numbering[0], self.shapes.coding, self.index
        if coding is not None:
            return coding.rows_of(space.flatten_all(observations, "an observation"))
        if index is not None and index.buckets is not None:
            keys = np.array(list(map(packer_of(space).key_of, observations)))
            return index.look_up(run, keys)[:, None]
        row_of = space.number if index is None else self.known_by(run).find
        return np.array([[row_of(each)] for each in observations], np.intp)

    def state_of(self, observation: object, run: int) -> int:
        self.values(0, 0)  # It refuses overlapping tiles.
        if self.is_unmet(row := int(self.rows_of([observation], run)[0, 0])):
            raise ValueError(
                f"the state {observation!r} was never met, so it has no row: values() gives the "
                "values that it would start with"
            )
        return row

    def is_unmet(self, row: int) -> bool:
        return self.shapes.sparse and row == self.q.shape[1] - 1

    def states(self, run: int) -> list[Any]:
        """Returns the observation that each of the run's rows stands for."""
        if index := self.index:
            return index.states(run)
        if self.shapes.coding:
            raise ValueError("tiles are no states, so there are no rows: ask about an observation")
        return list(map(self.shapes.problem.numbering[0].value, range(self.q.shape[1])))

    def problem_index(self, runs: slice = slice(None)) -> Array | int:
        """Returns which of a list of problems those runs have."""
        return self.arrays["problem_index"][runs] if "problem_index" in self.arrays else 0

    @functools.cached_property
    def mask(self) -> Array | None:
        """The problem's fixed mask, shaped like `q`."""
        problem = self.shapes.problem
        if problem.mask is None or self.shapes.predicts:
            return None
        masks = problem.masks[self.problem_index()] if hasattr(problem, "masks") else problem.mask
        return np.broadcast_to(masks, self.q.shape)

    def values(self, *at: int | slice | Array) -> Array:
        """Returns the tables, or those at (run) or (run, state), with -inf for masked actions."""
        if self.shapes.tilings > 1:
            raise ValueError(
                "overlapping tiles have no separate states: ask about an observation, with act or "
                "values, or use ql.Tiles(tilings=1)"
            )
        q: Array = self.q[at]
        if "excluded" in self.arrays:
            return np.where(self.arrays["excluded"][at], -np.inf, q)
        return q if self.mask is None else np.where(self.mask[at], q, -np.inf)

    def sums_at(self, run: int | slice, rows: Array) -> Array:
        """Returns (observations, actions) of values with no mask, added up in C's order."""
        return np.asarray(functools.reduce(np.add, (self.q[run, each] for each in rows.T)))

    def values_at(self, run: int, rows: Array, masks: Array | None = None) -> Array:
        """Returns those sums with -inf for masked actions: by default, as at the last visit."""
        if masks is not None:
            return np.where(masks, self.sums_at(run, rows), -np.inf)
        return self.values(run, rows[:, 0]) if self.shapes.tilings == 1 else self.sums_at(run, rows)

    def learned(self, has_runs: bool, group: int = 0) -> Learned:
        """Returns its greedy policies, with the fixed strategy and parameters of that group."""
        problem, settings = self.shapes.problem, self.shapes.by_group[group]
        game = getattr(problem, "game", problem)
        return Learned(
            game,
            self.q,
            has_runs,
            self.shapes.coding,
            self.arrays.get("excluded"),
            chances=chances_of(settings, problem),
            unknown=game.model.unknown if game.model and game.n_problems == 1 else None,
            parameters=settings.parameters,
            player=problem.player,
            index=self.index,
        )

    def accept_edits(self) -> None:
        """Makes the arrays behind `q` agree with it, since the user may have written to it."""
        arrays, q = self.arrays, self.q
        if self.mask is not None:  # A masked action is worth -inf, so that C needs no mask.
            np.copyto(q, -np.inf, where=~self.mask)
            np.copyto(arrays.get("novelty", q), -np.inf, where=~self.mask)
        if (pair := arrays.get("table_pair")) is not None:
            edited = q != np.float32(0.5) * (pair[:, :, 0] + pair[:, :, 1])
            np.copyto(pair, q[:, :, None], where=edited[:, :, None])
        if (residue := arrays.get("residue")) is not None:  # A large one is an older value's.
            residue[np.abs(residue) > np.abs(q if pair is None else pair) * np.float32(2**-23)] = 0
        # Where masks change, a state's greedy action is found only at its updates.
        if "best_actions" in arrays and not self.shapes.problem.changing_masks:
            self.find_greedy(arrays["best_actions"], arrays["stable_since"])

    def find_greedy(self, best_actions: Array, stable_since: Array) -> None:
        slots, actions = self.shapes.table
        job = Struct("ql_job", q=self.q, runs=self.runs, slots=slots, actions=actions)
        job.set(best_actions=best_actions, stable_since=stable_since)
        lib.ql_find_greedy(job.c, len(self.q))

    def make_room(self) -> bool:
        """Replaces any array that has filled up by a larger one, and returns whether it did."""
        arrays, tilings = self.arrays, self.shapes.tilings
        if "pending" in arrays:
            room = arrays["pending"].shape[1] // tilings
            most = max(each.n_step or ENDLESS for each in self.shapes.by_group)
            if room < most and arrays["pending_steps"].max() >= room:
                arrays["pending"] = grown(arrays["pending"], tilings * min(max(64, 2 * room), most))
                return True
        # Links grow ahead of need, since a run that is nearly full has to look at every step.
        if (
            "links" in arrays
            and 4 * int(arrays["link_count"].max()) >= 3 * arrays["links"].shape[1]
        ):
            room = checks.integer(
                "the model's size", max(256, 2 * arrays["links"].shape[1]), 1, 2**31
            )
            arrays["links"] = grown(arrays["links"], room)
            return True
        return False

    def _failed_run(self, records: str) -> int | None:
        failed = self.arrays[records][:, lib.QL_FAILURE] if records in self.arrays else None
        return int(failed.argmax()) if failed is not None and failed.any() else None

    @property
    def failed(self) -> bool:
        return any(self._failed_run(each) is not None for each in ("records", "rule_records"))

    def failure(self) -> BaseException:
        """Returns why a call of the user's code has failed."""
        arrays, problem, rule = self.arrays, self.shapes.problem, self.settings.rule
        if (run := self._failed_run("records")) is not None:
            error: BaseException = problem.code.failure(arrays["records"][run])
            return error
        run = self._failed_run("rule_records")
        assert rule is not None and run is not None
        tables = np.concatenate([self.q[run, None], arrays["more_tables"][run]])
        excluded = arrays["excluded"][run] if "excluded" in arrays else None
        error = rule.program.failure(
            rule.name, arrays["rule_records"][run].copy(), tables, excluded
        )
        if not problem.has_environment:  # An agent may go on, with other transitions.
            arrays["rule_records"][run, lib.QL_FAILURE] = 0
        return error

    def check_schedules(self, **more: int) -> None:
        """Refuses runs that have gone past a schedule's end, or would with `more` of a unit."""
        for index, settings in enumerate(self.shapes.by_group):
            for schedule in (settings.alpha, settings.exploration):
                if schedule.known and (unit := schedule.unit):
                    counts = self.runs[unit][self.runs["setting"] == index]
                    schedule.check_covers(int(counts.max(initial=0)) + more.get(unit, 0))

    def must_continue(self) -> str:
        return (
            f"{self.settings.algorithm} is for problems that never end, and an episode of "
            f"{self.shapes.problem.name} terminated: use q_learning, or go on from a start in its "
            "place"
        )

    def verify(self) -> None:
        """Raises if the training so far has shown that it cannot give a right answer."""
        self.check_schedules()
        if (
            "average_reward" in self.arrays
            and "records" in self.arrays
            and self.runs["ended"].any()
        ):
            raise ValueError(self.must_continue())
        if not self.settings.rule or self.mask is None:
            return
        if at := checks.first_where(~self.mask & (self.q != -np.inf)):
            raise ValueError(
                f"the rule {self.settings.algorithm} wrote {self.q[at]} to Q{at[1:]}, whose action "
                "is masked: leave values of -inf as they are"
            )

    def _plausible(self) -> Array:
        """Returns a size for each run that no weight reaches unless it diverges.

        That is a million times the largest return, or starting value. A table cannot diverge for
        long before it overflows, but weights that are shared can.
        """
        curve = self.arrays["curve"]
        returns = np.abs(per_episode(curve["returns"], curve["episodes"]))
        largest = np.fmax(np.fmax.reduce(returns, axis=1), np.abs(self.runs["episode_return"]))
        initial = [each.initial_q for each in self.shapes.by_group]
        start = np.abs([np.inf if each is None else each for each in initial])[self.runs["setting"]]
        return np.asarray(
            np.minimum(_PLAUSIBLE * np.maximum(largest + start, 1), checks.MAX_FLOAT32)
        )

    def non_finite(self) -> Array:
        """Returns where `q` has diverged, or is NaN or infinite though its action is allowed."""
        if self.shapes.tilings > 1:
            return np.asarray(~(np.abs(self.q) <= self._plausible()[:, None, None]))
        return np.asarray(~np.isfinite(self.q) & (True if self.mask is None else self.mask))

    def non_finite_cell(self) -> str | None:
        plain = self.mask is None and self.shapes.tilings == 1
        if plain and _all_finite(self.q):
            return None
        if self.shapes.tilings > 1 and self.q.max() <= _PLAUSIBLE and self.q.min() >= -_PLAUSIBLE:
            return None
        if (at := checks.first_where(self.non_finite())) is None:
            return None
        noun = "Q" if self.shapes.tilings == 1 else "the weight "
        run, agent = divmod(at[0], self.shapes.problem.members)
        whose = f"agent {agent}'s " * (self.shapes.crowd is not None)
        return f"{whose}{noun}({at[1]}, {at[2]}) of run {run} is {self.q[at]}"
