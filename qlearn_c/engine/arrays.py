"""The arrays that one learner needs. Allocating, saving, loading and C's job follow from these."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .._support.native import dtype_of, lib
from ..problems.index import buckets_for
from ..problems.keys import WORD_LIMIT, packer_of
from ..problems.problem import Problem
from ..settings.options import Settings
from .shapes import Shapes


class Declared(NamedTuple):
    """An array that starts as zeros. Its name is that of its field in `struct ql_job`, if any."""

    ctype: str
    shape: tuple[int, ...] = ()
    """Without the first axis, which is of runs."""
    below: Mapping[str, int] = {}
    """What a file's indices must be below: by column for a struct, and otherwise as `values`."""
    option: int = 0
    """The option of C's configuration that comes with it."""
    ragged: bool = False
    """Whether the last axis is mere room, of which a file may have more or less."""
    merge: str | None = None
    """Where the first axis is of bins, what merged bins keep: the "sum" or the "last"."""
    rows: int = 1
    """How many each run has. In a crowd that is one for each agent, or 0 for the first team's."""


Declarations = dict[str, Declared]

OF_INDEX = "met", "keys", "buckets", "observations"
_OF_ALL_TEAMS = {
    "runs",
    "q",
    "curve",
    "observation",
    "excluded",
    "best_actions",
    "stable_since",
    *OF_INDEX,
}


def trace_room(shapes: Shapes) -> int:
    """Returns how many traces can be large enough for C to keep."""
    decay = max(each.gamma * (each.lam or 0) for each in shapes.by_group)
    if decay > 0.9999:
        return shapes.cells
    lifetime = math.log((1 - decay) / lib.QL_TRACE_RANGE) / math.log(decay) if decay else 0
    return min(shapes.cells, shapes.tilings * (int(1.01 * lifetime) + 2))


def _traces(shapes: Shapes) -> Declarations:
    room, dutch = trace_room(shapes), shapes.settings.traces == "dutch"
    return {
        "traces": Declared("struct ql_trace", (room,), {"cell": shapes.cells}, ragged=True),
        "live_traces": Declared("uint32_t", (), {"values": room + 1}),
    } | ({"last_bootstrap": Declared("float", option=lib.QL_DUTCH)} if dutch else {})


def _returns(shapes: Shapes) -> Declarations:
    visited = Declared("uint8_t", (shapes.cells,), option=lib.QL_FIRST_VISIT)
    return {
        "pending": Declared("struct ql_pending", (0,), {"cell": shapes.cells}, ragged=True),
        "pending_steps": Declared("uint32_t"),
        "last_target": Declared("float"),
    } | ({"visited": visited} if shapes.settings.first_visit else {})


def _dyna(shapes: Shapes) -> Declarations:
    cells, recall = shapes.cells, shapes.settings.recall or 1
    return {
        "memory": Declared("struct ql_outcome", (cells, recall)),
        "seen": Declared("uint32_t", (cells,), {"values": 2 * recall}),
        "known": Declared("uint32_t", (cells,), {"values": cells}),
        "known_pairs": Declared("uint32_t", (), {"values": cells + 1}),
    }


def _links(shapes: Shapes) -> Declarations:
    below = {"cell": shapes.cells, "state": shapes.table[0]}
    return {
        "links": Declared("struct ql_link", (0,), below, ragged=True),
        "link_count": Declared("uint32_t"),
    }


def _counting(shapes: Shapes) -> Declarations:
    cells, slots = shapes.cells, shapes.table[0]
    return _links(shapes) | {
        "tallies": Declared("struct ql_tally", (cells,)),
        "worths": Declared("struct ql_worth", (slots,)),
        "planner": Declared("struct ql_planner", (), {"known": slots + 1}),
        "known_slots": Declared("uint32_t", (slots,), {"values": slots}),
        "ahead": Declared("double", (cells,)),
    }


def _sweeping(shapes: Shapes) -> Declarations:
    cells, slots = shapes.cells, shapes.table[0]
    return _links(shapes) | {
        "pairs": Declared("struct ql_pair", (cells,), {"place": cells + 1}),
        "last_into": Declared("uint32_t", (slots,)),
        "queue": Declared("uint32_t", (cells,), {"values": cells}),
        "queued": Declared("uint32_t", (), {"values": cells + 1}),
    }


_OF_UPDATE: dict[int, Callable[[Shapes], Declarations]] = {
    lib.QL_ONE_STEP: lambda shapes: {},
    lib.QL_TRACES: _traces,
    lib.QL_RETURNS: _returns,
    lib.QL_DYNA: _dyna,
    lib.QL_SWEEPING: _sweeping,
    lib.QL_COUNTING: _counting,
    lib.QL_DIFFERENTIAL: lambda shapes: {"average_reward": Declared("double")},
}


def greedy_arrays(shapes: Shapes) -> Declarations:
    slots, actions = shapes.table
    return {
        "best_actions": Declared("struct ql_greedy", (slots,), {"action": actions}, lib.QL_GREEDY),
        "stable_since": Declared("uint64_t"),
    }


def _of_index(shapes: Shapes) -> Declarations:
    """See problems/index.py. C also reads the keys of numbered states, where Python finds slots."""
    slots, space, in_c = shapes.table[0], shapes.problem.numbering[0], shapes.problem.runs_in_c
    found = {"met": Declared("uint32_t", (), {"values": slots})}
    if in_c or space.numbered:
        below = {"values": space.size if space.numbered else WORD_LIMIT}
        found["keys"] = Declared("uint64_t", (slots, packer_of(space).words), below)
    if in_c:
        return found | {"buckets": Declared("uint32_t", (buckets_for(slots),))}
    return found | {"observations": Declared("object", (slots,))}


def _of_environment(shapes: Shapes) -> Declarations:
    problem, found = shapes.problem, {}
    if problem.n_problems > 1:
        below = {"values": problem.n_problems}
        found["problem_index"] = Declared("uint32_t", (), below, lib.QL_OWN_PROBLEMS)
    if problem.words and problem.player == 0:  # The first player keeps them for all.
        found["records"] = Declared("uint64_t", (problem.words,))
    if problem.environment == lib.QL_STAGED and problem.player == 0 and problem.rules:
        found["worlds"] = Declared("struct ql_world", (), {"state": len(problem.rules.start)})
    if shapes.settings.discount:
        found["move_discounts"] = Declared("float", option=lib.QL_BY_STEP)
    if problem.movers == lib.QL_IN_TURN:
        found["moves"] = Declared("struct ql_move", (), {"action": shapes.table[1] + 1})
    if problem.has_environment and not problem.runs_in_c:
        # Such an environment cannot be saved, but its unfinished episode can be played again.
        found["open_seed"] = Declared("uint32_t")
        found["open_episode"] = found["open_length"] = Declared("uint64_t")
        found["open_actions"] = Declared("uint16_t", (0,), {"values": problem.n_actions}, 0, True)
    return found


def _of_learner(shapes: Shapes) -> Declarations:
    settings, (slots, actions) = shapes.settings, shapes.table
    below = {"state": slots, "setting": len(shapes.by_group)}
    found = {"runs": Declared("struct ql_run", (), below), "q": Declared("float", shapes.table)}
    if shapes.sparse:
        found |= _of_index(shapes)
    if shapes.coding:
        found["observation"] = Declared("float", (shapes.coding.dimensions,))
    if shapes.problem.changing_masks and not shapes.predicts:  # See csrc/features/masks.h.
        masks = shapes.table if shapes.tilings == 1 else (2, actions)
        found["excluded"] = Declared("uint8_t", masks, option=lib.QL_CHANGING_MASKS)
    learning: tuple[int, ...] = shapes.table
    if settings.kind.target == lib.QL_DOUBLE:
        found["table_pair"] = Declared("float", learning := (slots, 2, actions))
    if settings.alpha.kind == "visits":
        found["visits"] = Declared("uint64_t", learning, option=lib.QL_VISITS)
    if rule := settings.rule:
        found["rule_records"] = Declared("uint64_t", (len(rule.start) // 8,))
        found["more_tables"] = Declared("float", (rule.tables - 1, slots, actions))
        found["set_aside"] = Declared("float", (rule.tables, actions))
    elif settings.keeps_residues:
        found["residue"] = Declared("float", learning, option=lib.QL_RESIDUES)
    if settings.explore_for:
        found["novelty"] = Declared("float", shapes.table, option=lib.QL_EXPLORER)
        found["first_novelty"] = Declared("float")
    if settings.until_stable is not None or shapes.problem.has_payoffs:
        found |= greedy_arrays(shapes)
    return found | _OF_UPDATE[settings.update](shapes)


def _of_recorder(shapes: Shapes) -> Declarations:
    bins, asked = shapes.bins, shapes.settings.record or ()
    found = {"curve": Declared("struct ql_bin", (bins,))}
    if "visits" in asked or shapes.settings.ucb is not None:
        found["counts"] = Declared("uint64_t", shapes.table, option=lib.QL_COUNTS)
    for name, ctype, shape, option, merge in (
        ("actions", "uint64_t", shapes.table[1:], lib.QL_ACTIONS_BY_BIN, "sum"),
        ("q", "float", shapes.table, lib.QL_Q_BY_BIN, "last"),
        ("error", "double", (), lib.QL_ERROR_BY_BIN, "last"),
        ("optimal", "uint64_t", (2,), lib.QL_OPTIMAL_BY_BIN, "sum"),
    ):
        if name in asked:
            found[f"{name}_by_bin"] = Declared(ctype, (bins, *shape), option=option, merge=merge)
    return found


def declarations(shapes: Shapes) -> Declarations:
    """Returns the arrays of one agent, or of one of a crowd's teams."""
    found = _of_learner(shapes) | _of_recorder(shapes)
    if shapes.crowd is not None:
        for name, each in found.items():
            borrowed = shapes.problem.player and (name in _OF_ALL_TEAMS or each.merge)
            found[name] = each._replace(rows=0 if borrowed else shapes.problem.members)
    return _of_environment(shapes) | found


def size_of(declared: Declared) -> int:
    """Returns the bytes that an array takes for each run."""
    return declared.rows * math.prod(declared.shape) * dtype_of(declared.ctype).itemsize


def bytes_per_run(shapes: Shapes) -> int:
    return sum(size_of(each) for own in shapes.by_job for each in declarations(own).values())


def family(problem: Problem, settings: Settings) -> tuple[object, ...]:
    """Runs can share a batch, and so a vector, if they agree on this."""
    found: list[object] = [settings.variant]
    for own in Shapes(problem, [settings]).by_job:
        each = own.settings
        found += [each.method, own.crowd and own.crowd.teams.tobytes()]
        found += [name in each.defaults for name in ("time_limit", "restart_after")]
        found += [own.predicts and each.policy]
        found += [tuple(declarations(own)), own.problem.model and each.parameters]
    return tuple(found)
