"""Listing a simulator's outcomes, by csrc/solver/enumerate.c."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._support import checks
from ..._support.native import SLICE, Array, Struct, lib
from ..._support.progress import ProgressBar
from ...compiling.interrupts import current_halt
from ...compiling.records import Field
from ..models.mdp import MDP
from ..outcomes import Outcomes
from . import obstacles
from .compiled import Compiled
from .layout import Layout
from .obstacles import NoModel, TooLarge, TooManyOutcomes
from .program import SimulatorProgram

_KEPT_ARRIVALS = 32
"""A sampled step starts from the hidden variables of one of so many arrivals in its state."""
_FEWEST_RESETS = 100_000
_HIDDEN_WORDS = 2**25
_SMALLER = "narrow its variables' ranges, or use train, which needs no model"


class Limits(NamedTuple):
    pairs: int
    """Of the declared states and actions."""
    calls: int
    outcomes: int


class Request(NamedTuple):
    limits: Limits
    time_limit: int | None
    """The longest that the model is to serve for."""
    mean_rewards: bool = False
    """Whether outcomes that differ only in their reward become one, with the mean reward."""
    samples: int = 0
    seed: int = 0


def _digits(layout: Layout) -> list[range]:
    """Returns the range of each word that numbers the table's rows."""
    return [
        each for f in layout.world for each in f.item_bounds * (layout.players if f.stride else 1)
    ]


def _size(layout: Layout) -> tuple[int, int]:
    """Returns the table's rows and columns: for a game, its worlds and joint actions."""
    columns = math.prod(layout.counts) if layout.simultaneous else layout.actions
    return math.prod(map(len, _digits(layout))), columns


def _check_declarations(layout: Layout, limits: Limits) -> None:
    if layout.players > lib.QL_MAX_AGENTS:
        raise TooLarge(f"it has over {lib.QL_MAX_AGENTS} players", "train can learn it")
    if real := [each.name for each in layout.state if not each.integer]:
        raise NoModel(
            f"its variable {real[0]} is continuous", "declare it as a range, or train under tiles"
        )
    states, actions = _size(layout)
    if states * actions > limits.pairs or states > checks.MAX_STATES:
        count = f"{states:,}" if states < 10**15 else f"10^{int(math.log10(states))} or more"
        size = f"{count} states × {actions:,} {'joint ' * layout.simultaneous}actions"
        raise TooLarge(f"its {size} are over {limits.pairs:,}", _SMALLER)
    if len(_digits(layout)) > lib.QL_MAX_OBSERVED:
        raise TooLarge(f"its state has over {lib.QL_MAX_OBSERVED} variables", _SMALLER)


def _walking_code(program: SimulatorProgram, record: Array) -> int:
    obstacles.look_ahead(program, record)
    try:
        return program.addresses(True)[0]
    except TypeError as error:
        program.address()  # It raises if the simulator does not compile for training either.
        raise obstacles.uncompilable(program, error) from None


class Search:
    def __init__(
        self,
        problem: Compiled,
        record: Array,
        code: int,
        request: Request,
        only_reset: bool = False,
    ) -> None:
        self.problem, self.request, self.record = problem, request, record.copy()
        layout, digits = problem.code.layout, _digits(problem.code.layout)
        self.states, self.actions = states, actions = _size(layout)
        self.fields: list[Field] = [
            each for each in layout.fields if each.role != "parameters" for _ in each.initial.flat
        ]
        """By word."""
        self.walk, observed = obstacles.new_walk(self.record), len(digits)
        if request.samples:
            self.record[lib.QL_GENERATOR] = request.seed
        read, kept = obstacles.lines_read(problem.code), _KEPT_ARRIVALS if request.samples else 1
        hidden, room = len(self.fields) - observed, request.limits.outcomes
        most_found = min(states, max(1, _HIDDEN_WORDS // (kept * hidden))) if hidden else states
        self.arrays = {
            "matters": np.array(
                [k < observed or each.name in read for k, each in enumerate(self.fields)], bool
            ),
            "varies": np.zeros(len(self.fields), bool),
            "places": np.zeros(states, np.uint32),
            "allowed": np.ones((states, layout.movers * layout.actions * layout.masked), bool),
            "states": np.empty(most_found, np.uint32),
            "depths": np.empty(most_found, np.uint32),
            "arrivals": np.zeros(most_found * bool(hidden), np.uint64),
            "hidden": np.empty((most_found, kept * hidden), np.uint64),
            "first": np.zeros(most_found * actions + 2, np.uint32),
            "probability": np.empty(room),
            "next": np.empty(room, np.int32),
            "reward": np.empty((room, layout.players) if layout.players > 1 else room),
            "terminated": np.empty(room, bool),
        }
        self.work = Struct(
            "ql_enumeration",
            **self.arrays,
            code=code,
            samples=request.samples,
            resets=request.samples and max(request.samples, _FEWEST_RESETS),
            record=self.record,
            initial=record[layout.first : layout.first + layout.changing].copy(),
            first_word=layout.first,
            observed=observed,
            variables=layout.changing,
            starts=np.array([each.start for each in digits], np.int64),
            counts=np.array(list(map(len, digits)), np.int64),
            actions=actions,
            players=layout.players,
            movers=layout.movers,
            width=layout.actions,
            action_counts=np.array(layout.counts if layout.simultaneous else [actions], np.uint32),
            masked=layout.masked,
            mean_rewards=request.mean_rewards,
            only_reset=only_reset,
            time_limit=request.time_limit or checks.MAX_COUNT,
            most_effort=request.limits.calls,
            walk=self.walk,
            most_found=most_found,
            kept=kept,
            most_outcomes=room,
            index=np.zeros(max(256, min(4 * room, 2 * lib.QL_MAX_PATHS)), np.uint32),
        )

    def _refusal(self, status: int) -> BaseException:
        program, limits = self.problem.code, self.request.limits
        if status == lib.QL_CALL_FAILED and self.request.samples:
            error: BaseException = program.failure(self.record)
            return error
        if status == lib.QL_CALL_FAILED:
            return obstacles.failed_call(program, self.record, self.walk)
        if status == lib.QL_HIDDEN_VARIES:
            return obstacles.hidden_variable(program, self.fields[self.work.c.culprit])
        if status == lib.QL_TOO_MANY_DRAWS:
            return NoModel(
                f"one {'step' if self.work.c.pair else 'reset'} can draw in too many ways",
                "draw a sum at once with rng.binomial, and replace a loop that draws again by one "
                f"rng.choice. Otherwise {obstacles.ESTIMATE}",
            )
        if status == lib.QL_TOO_MANY_OUTCOMES:
            return TooManyOutcomes(f"it has over {limits.outcomes:,} outcomes", _SMALLER)
        return TooLarge(f"its table takes over {limits.calls:,} calls of step", _SMALLER)

    def run(self) -> Search:
        work, halt = self.work.c, current_halt()
        with ProgressBar(None, "enumerating") as bar:
            try:
                while (status := lib.ql_enumerate(work, SLICE)) == lib.QL_GOING_ON:
                    bar.tick(work.pair / max(1, work.found * work.actions))
                    if stopped := halt.interruption(f"a call of {self.problem.name} was ended"):
                        raise stopped
                if status != lib.QL_DONE:
                    raise self._refusal(status)
            finally:
                halt.clear()
        return self

    def start(self) -> Array:
        end, arrays = self.arrays["first"][1], self.arrays
        return np.bincount(arrays["next"][:end], arrays["probability"][:end], self.states)

    def after_reset(self) -> tuple[bytes, bytes]:
        """Returns all that a reset leaves and that matters: the start, and the hidden variables."""
        matter = self.arrays["matters"][self.work.c.observed :]
        hidden = self.arrays["hidden"][: self.arrays["first"][1], matter]
        return self.start().tobytes(), hidden.tobytes()

    def outcomes(self) -> Outcomes:
        """Returns them in the order of the states. One that was never reached is terminal."""
        arrays, work, actions = self.arrays, self.work.c, self.actions
        found, own = arrays["states"][: work.found], arrays["first"][1 : work.pair + 1]
        counts = np.ones((self.states, actions), np.int32)
        source = np.zeros_like(counts)
        counts[found], source[found] = (x.reshape(-1, actions) for x in (np.diff(own), own[:-1]))
        first = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
        order = np.repeat(source.ravel() - first[:-1], counts.ravel())
        order += np.arange(len(order), dtype=np.int32)
        columns = [
            arrays[n].take(order, 0) for n in ("probability", "next", "reward", "terminated")
        ]
        idle = np.flatnonzero(arrays["places"] == 0)
        at = first[:-1].reshape(-1, actions)[idle]
        for column, filler in zip(columns, (1, idle[:, None], 0, True), strict=True):
            column[at] = filler
        return Outcomes(first, *columns)


def _check_reset(search: Search, record: Array, code: int) -> None:
    """Refuses a reset whose outcome depends on how the last episode ended."""
    program, arrays = search.problem.code, search.arrays
    words = np.flatnonzero(arrays["varies"] & arrays["matters"])
    varying = {search.fields[k].name: search.fields[k] for k in words.tolist()}
    obstacles.watch_reset(program, record, varying.values())
    request = search.request._replace(
        limits=search.request.limits._replace(outcomes=2 * int(arrays["first"][1]))
    )

    def depends_on(changed: Array) -> bool:
        other = record.copy()
        other[program.layout.first + changed] += np.uint64(1)
        try:
            again = Search(search.problem, other, code, request, only_reset=True).run()
        except NoModel:
            return True
        return again.after_reset() != search.after_reset()

    if depends_on(words):
        each = (
            name
            for name in varying
            if depends_on(words[[search.fields[k].name == name for k in words]])
        )
        raise obstacles.carried_over(program, next(each, next(iter(varying))))


def _notes(problem: Compiled, search: Search, values: dict[str, float]) -> list[str]:
    request, work = search.request, search.work.c
    how = "exact model"
    if request.samples:
        how = f"estimate of the model, from {request.samples:,} samples of each state and action,"
    at = f" at {', '.join(f'{name} {value:g}' for name, value in values.items())}" * bool(values)
    notes = [f"It is {'an' if request.samples else 'the'} {how} of the simulator{at}."]
    if request.samples:
        notes.append("Its optimum is an estimate too, and on average too high.")
    if (
        request.samples
        and (search.arrays["matters"] & search.arrays["varies"])[work.observed :].any()
    ):
        notes.append("Hidden variables were taken as they happened to be when a state was reached.")
    if request.mean_rewards:
        notes.append("Each next state has the mean of the rewards that come with it.")
    if work.stranded:
        notes.append("States that take the whole time limit to reach, and cannot go on, are ends.")
    return notes


def searched(problem: Compiled, values: dict[str, float], request: Request) -> Search:
    program: SimulatorProgram = problem.code
    _check_declarations(program.layout, request.limits)
    record = program.record(values)
    code = program.address() if request.samples else _walking_code(program, record)
    search = Search(problem, record, code, request).run()
    resets_again = request.time_limit or search.arrays["terminated"][: search.work.c.outcomes].any()
    if resets_again and not request.samples:
        _check_reset(search, record, code)
    return search


def enumerate_model(problem: Compiled, values: dict[str, float], request: Request) -> MDP:
    if problem.players > 1:
        raise NoModel("it has several players", "train can learn it")
    search = searched(problem, values, request)
    outcomes, start, notes = search.outcomes(), search.start(), _notes(problem, search, values)
    mask = search.arrays["allowed"] if problem.masked else None
    del search  # Its arrays are as large as the model's.
    return MDP(
        outcomes,
        problem.n_actions,
        start,
        mask,
        time_limit=problem.time_limit,
        name=problem.name,
        spaces=problem.spaces,
        notes=tuple(notes),
        enumerated=True,
    )
