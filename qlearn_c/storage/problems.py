"""Problems, to and from a file. What is read passes the same checks as a user's arguments."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .._support import checks, plain
from .._support.grid import Grid
from .._support.native import under, within
from ..problems.games.repeated import RepeatedGame
from ..problems.games.table import GameTable
from ..problems.games.terms import Terms
from ..problems.games.variants import Variants
from ..problems.gymnasium.fingerprint import Fingerprint
from ..problems.gymnasium.stepped import Stepped
from ..problems.logs.evidence import Evidence
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from ..problems.outcomes import Outcomes
from ..problems.own_loop import OwnLoop
from ..problems.parameters import checked_parameters
from ..problems.problem import Problem
from ..problems.simulators.built_in import BY_FUNCTION
from ..problems.simulators.compiled import MAX_PLAYERS, Compiled
from ..problems.simulators.games import TabulatedGame
from ..problems.simulators.tabulated import Tabulated
from ..problems.spaces import Space
from .archive import Arrays, Header, field, require, take

_PREFIX = "problem."
_ROLES = ("states", "actions")
_COLUMNS = dict(zip(Outcomes._fields, ("u4", "f8", "i4", "f8", "?"), strict=True))
_LOG = dict(zip(Evidence._fields, ("i4", "i4", "?", "i4", *["f8"] * 7), strict=True))
_OPTIONAL = {"mask": "?", "reward_noise": "f8", "counts": "i8"}


def _pack_labels(space: Space, role: str, arrays: Arrays) -> Header:
    """They may be too many for the header. Two that would become the same text are numbered."""
    labels = list(map(plain.label, space.keys))
    if len(set(labels)) < len(labels):
        times = Counter(labels)
        labels = [f"{each} ({k})" if times[each] > 1 else each for k, each in enumerate(labels)]
    text = json.dumps(plain.encode(labels)).encode()
    arrays[f"{_PREFIX}{role}"] = np.frombuffer(text, np.uint8)
    return {"kind": "label"}


def _unpack_labels(role: str, arrays: Arrays) -> Space:
    text = take(arrays, f"{_PREFIX}{role}", (None,), np.uint8).tobytes()
    try:
        labels = plain.decode(json.loads(text))
        distinct = isinstance(labels, list) and len(set(labels)) == len(labels) > 0
    except (RecursionError, TypeError, ValueError):
        distinct = False
    require(distinct, f"its {role} are no distinct labels")
    return Space.labelled(labels)


def _pack_space(space: Space) -> Header:
    parts, keys = list(map(_pack_space, space.parts)), plain.encode(list(space.keys))
    named = {
        name: getattr(space, name)
        for name in ("kind", "count", "start", "dtype", "low", "high", "label")
    }
    return {**named, "parts": parts, "keys": keys}


def _unpack_space(header: Header, depth: int = 0) -> Space:
    require(depth < 50, "its spaces are nested too deeply")
    kind = checks.one_of(
        "space", field(header, "kind"), ("number", "real", "any", "tuple", "dict", "array")
    )
    parts = tuple(_unpack_space(each, depth + 1) for each in field(header, "parts", list))
    keys = tuple(plain.decode(field(header, "keys", list)))
    if kind == "array":
        sides = [checks.integer("a space's shape", each, 0, checks.MAX_STATES) for each in keys]
        require(np.prod(sides, dtype=float) == len(parts), "a space's shape does not fit its parts")
    require(kind != "dict" or len(keys) == len(parts), "a space's keys do not fit its parts")
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    return Space(
        kind,
        checks.integer("a space's size", field(header, "count"), 1, 2**64),
        checks.integer("a space's start", field(header, "start"), -(2**63), 2**64),
        parts,
        keys,
        checks.one_of(
            "a space's type",
            field(header, "dtype"),
            ("bool", *integers, "float16", "float32", "float64"),
        ),
        checks.real("a space's low", field(header, "low"), -np.inf, np.inf),
        checks.real("a space's high", field(header, "high"), -np.inf, np.inf),
        label=field(header, "label", str),
    )


def _pack_grid(grid: Grid | None) -> Header | None:
    return None if grid is None else {"rows": grid.rows, "moves": grid.moves}


def _unpack_grid(header: Header | None) -> Grid | None:
    if header is None:
        return None
    rows, moves = field(header, "rows", list), field(header, "moves", list)
    require(all(isinstance(row, str) for row in rows), "its board's rows are not text")
    pairs = all(isinstance(m, list) and all(type(k) is int for k in m) for m in moves)
    require(pairs, "its board's moves are not pairs of numbers")
    return Grid(rows, moves)


def _pack_model(mdp: MDP) -> Arrays:
    arrays = {**mdp.outcomes._asdict(), "start": mdp.start}
    arrays |= under("log.", mdp.evidence._asdict()) if mdp.evidence else {}
    return arrays | {name: a for name in _OPTIONAL if (a := getattr(mdp, name)) is not None}


def _unpack_model(header: Header, arrays: Arrays, **common: Any) -> MDP:
    outcomes = Outcomes(*(take(arrays, name, (None,), kind) for name, kind in _COLUMNS.items()))
    common |= {n: take(arrays, n, (None, None), t) for n, t in _OPTIONAL.items() if n in arrays}
    if "log.pair" in arrays:
        columns = (take(arrays, f"log.{name}", (None,), kind) for name, kind in _LOG.items())
        common["evidence"] = Evidence(*columns)
    start, limit = take(arrays, "start", (None,), "f8"), field(header, "time_limit")
    notes = tuple(field(header, "notes", list)) if "notes" in header else ()
    common |= {"time_limit": limit, "notes": notes, "enumerated": bool(header.get("enumerated"))}
    return MDP(outcomes, field(header, "n_actions"), start, **common)


def _pack_models(problem: MDP | ProblemList) -> Header:
    if isinstance(problem, ProblemList):
        return {"grids": list(map(_pack_grid, problem.grids))}
    return {name: value for name in ("notes", "enumerated") if (value := getattr(problem, name))}


def _unpack_models(header: Header, arrays: Arrays, name: str, **common: Any) -> Problem:
    if "starts" not in arrays:
        return _unpack_model(header, arrays, name=name, **common)
    return ProblemList(
        _unpack_model(header, arrays, name=name),
        take(arrays, "starts", (None, None), "f8"),
        list(map(_unpack_grid, field(header, "grids", list))),
        common["spaces"],
    )


def _pack_stepped(problem: Stepped) -> Header:
    return {
        "masked": problem.masked,
        "reason": problem.reason,
        "reset_options": plain.encode(problem.reset_options),
        **problem.fingerprint._asdict(),
    }


def _unpack_stepped(header: Header, arrays: Arrays, **common: Any) -> Stepped:
    return Stepped(
        masked=field(header, "masked", bool),
        time_limit=field(header, "time_limit", int | None),
        reason=field(header, "reason", str),
        mdp=_unpack_model(header, arrays, **common) if arrays else None,
        reset_options=plain.decode(field(header, "reset_options")),
        known=Fingerprint(field(header, "traits", dict), field(header, "caveat", str | None)),
        **common,
    )


def _pack_compiled(problem: Compiled) -> Header:
    names = ("masked", "words", "defaults", "traits", "players")
    header = {name: getattr(problem, name) for name in names}
    if problem.players > 1:
        header |= {"simultaneous": problem.simultaneous, "terms": problem.terms.plain()}
    header |= {"names": list(problem.names)} if problem.names else {}
    return header | ({"reason": problem.reason} if problem.reason else {})


def _unpack_terms(header: Header, actions: int) -> Terms:
    players = checks.integer("players", field(header, "players"), 2, MAX_PLAYERS)
    terms = field(header, "terms", dict)
    values = field(terms, "action_values", list)
    alike = not any(isinstance(each, list) for each in values)
    counts = [len(values)] * players if alike else list(map(len, values))
    require(len(counts) == players and min(counts) > 0, "its action values are for other players")
    require(max(counts) == actions, "its action values are for other actions")
    return Terms.of(counts, values, field(terms, "nash"), field(terms, "monopoly"))


def _unpack_compiled(header: Header, arrays: Arrays, grid: Grid | None, **common: Any) -> Compiled:
    defaults, traits = field(header, "defaults", dict), field(header, "traits", dict)
    require(all(isinstance(v, int | float) for v in defaults.values()), "a parameter is no number")
    problem = Compiled(
        time_limit=field(header, "time_limit"),
        masked=field(header, "masked", bool),
        record_words=field(header, "words", int),
        defaults=defaults,
        traits=traits,
        players=field(header, "players", int),
        reason=field(header, "reason", str) if "reason" in header else None,
        simultaneous="terms" in header and field(header, "simultaneous", bool),
        own_terms=_unpack_terms(header, common["spaces"][1].size) if "terms" in header else None,
        names=tuple(map(str, field(header, "names", list))) if "names" in header else (),
        **common,
    )
    require(len(problem.names) in (0, problem.players), "its names are for other agents")
    if "built-in function" not in traits:
        return problem
    program = BY_FUNCTION[
        checks.one_of("built-in function", traits["built-in function"], BY_FUNCTION)
    ]
    sizes = [
        (
            each.words,
            each.n_actions,
            each.masked,
            each.players,
            len(each.spaces[0].variables),
            list(each.defaults),
        )
        for each in (problem, program.problem("", None))
    ]
    require(sizes[0] == sizes[1], "it does not fit its built-in function")
    return problem.with_code(program)


def _pack_tabulated(problem: Tabulated) -> Header:
    tables = [{"parameters": key, **_pack_models(each)} for key, each in problem.tables.items()]
    return _pack_compiled(problem.simulator) | {"tables": tables}


def _unpack_tabulated(header: Header, arrays: Arrays, **common: Any) -> Tabulated:
    simulator, tables = _unpack_compiled(header, arrays, **common), {}
    require(simulator.players == 1 and not simulator.runnable, "its simulator can have no table")
    for k, each in enumerate(field(header, "tables", list)):
        values = checked_parameters(simulator, field(each, "parameters", dict) or None)
        tables[values] = _unpack_model(header | each, within(f"{k}.", arrays), **common)
    require(len(tables) > 0, "it has no table")
    return Tabulated(simulator, tables, next(iter(tables.values())))


def _unpack_tabulated_game(header: Header, arrays: Arrays, **common: Any) -> TabulatedGame:
    game = _unpack_compiled(header, arrays, **common)
    require(game.simultaneous != ("turn" in arrays), "its table has another order of moves")
    kinds = _COLUMNS | {"start": "f8", "reached": "?", "views": "i4"}
    kinds |= {name: kind for name, kind in (("turn", "i4"), ("masks", "?")) if name in arrays}
    found: dict[str, Any] = {name: take(arrays, name, None, kind) for name, kind in kinds.items()}
    outcomes = Outcomes(*map(found.pop, _COLUMNS))
    sizes = game.action_counts, game.n_states, game.time_limit is not None
    return TabulatedGame(game, GameTable(game.name, *sizes, outcomes, **found))


def _pack_variants(problem: Variants, arrays: Arrays) -> Header:
    games = []
    for k, each in enumerate(problem.games):
        own: Arrays = {}
        games.append(pack_problem(each, own))
        arrays |= under(f"variant{k}.", own)
    return {
        "path": problem.path,
        "games": games,
        "arguments": plain.encode(list(problem.arguments)),
    }


def _unpack_variants(header: Header, arrays: Arrays) -> Variants:
    games, arguments = field(header, "games", list), plain.decode(field(header, "arguments", list))
    require(len(games) == len(arguments) > 0, "its games do not fit their arguments")
    require(all(field(each, "path") != Variants.path for each in games), "its games are nested")
    own = [unpack_problem(each, within(f"variant{k}.", arrays)) for k, each in enumerate(games)]
    return Variants(own, arguments)


def _pack_game(game: RepeatedGame) -> Header:
    return {"memory": game.memory, **game.terms.plain()}


def _unpack_game(header: Header, arrays: Arrays, name: str, **_: object) -> RepeatedGame:
    named = {key: field(header, key) for key in ("memory", "action_values", "nash", "monopoly")}
    return RepeatedGame(take(arrays, "payoffs", None, np.float64), name=name, **named)


_PATHS: dict[str, tuple[Callable[[Any], Header], Callable[..., Problem]]] = {
    "model": (_pack_models, _unpack_models),
    "compiled": (_pack_compiled, _unpack_compiled),
    "tabulated": (_pack_tabulated, _unpack_tabulated),
    "tabulated game": (lambda game: _pack_compiled(game.simulator), _unpack_tabulated_game),
    "game": (_pack_game, _unpack_game),
    "stepped": (_pack_stepped, _unpack_stepped),
    "agent": (lambda _: {}, lambda header, arrays, **common: OwnLoop(**common)),
}


def pack_problem(problem: Problem, arrays: Arrays) -> Header:
    """Adds its model or its payoffs, if any, to `arrays`."""
    if isinstance(problem, Variants):
        return _pack_variants(problem, arrays)
    if isinstance(problem, TabulatedGame):
        arrays |= under(_PREFIX, problem.table.arrays())
    if isinstance(problem, Tabulated):
        for k, table in enumerate(problem.tables.values()):
            arrays |= under(f"{_PREFIX}{k}.", _pack_model(table))
    elif problem.model is not None:
        arrays |= under(_PREFIX, _pack_model(problem.model))
    if isinstance(problem, RepeatedGame):
        arrays |= under(_PREFIX, {"payoffs": problem.payoffs})
    if isinstance(problem, ProblemList):
        arrays |= under(_PREFIX, {"starts": problem.starts})
    spaces = [
        _pack_labels(space, role, arrays) if space.kind == "label" else _pack_space(space)
        for space, role in zip(problem.spaces or (), _ROLES, strict=False)
    ]
    return {
        **{name: getattr(problem, name) for name in ("path", "name", "n_actions", "time_limit")},
        "grid": _pack_grid(problem.grid),
        "spaces": spaces or None,
        **_PATHS[problem.path][0](problem),
    }


def unpack_problem(header: Header, arrays: Arrays) -> Problem:
    if field(header, "path") == Variants.path:
        return _unpack_variants(header, arrays)
    path = checks.one_of("path", field(header, "path"), _PATHS)
    grid, spaces = field(header, "grid", dict | None), field(header, "spaces", list | None)
    require(path == "model" if spaces is None else len(spaces) == 2, "it needs two spaces")
    unpacked = tuple(
        _unpack_labels(role, arrays) if field(each, "kind") == "label" else _unpack_space(each)
        for each, role in zip(spaces or (), _ROLES, strict=False)
    )
    labelled = any(each.kind == "label" for each in unpacked)
    require(path in ("model", "agent") or not labelled, "only a model can have labels")
    return _PATHS[path][1](
        header,
        within(_PREFIX, arrays),
        name=field(header, "name", str),
        grid=_unpack_grid(grid),
        spaces=unpacked or None,
    )
