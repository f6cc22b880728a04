"""Settings, to and from a file. What is read passes the same checks as a user's arguments."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._support import checks, plain
from .._support.native import lib
from ..problems.games.players import players_of
from ..problems.parameters import Parameters
from ..problems.problem import Problem
from ..settings.features import Sparse, Tiles
from ..settings.options import OPTIONS, Settings, distinct
from ..settings.resolving import settle
from ..settings.rule import MAX_TABLES, FrozenRule
from ..settings.schedules import Schedule, Stages
from ..settings.strategies import Strategy
from .archive import Arrays, Header, field, require, take

_NUMBERS = ("start", "end", "span", "unit", "rate")


def _pack_schedule(schedule: Schedule, arrays: Arrays) -> Header:
    if schedule.table is None:
        return {name: getattr(schedule, name) for name in ("kind", *_NUMBERS)}
    prefix = f"schedule.{hashlib.sha256(b''.join(schedule.table)).hexdigest()[:16]}"
    arrays[f"{prefix}.counts"], arrays[f"{prefix}.values"] = schedule.stages()
    ends = {} if schedule.known is None else {"known": schedule.known}
    return {"kind": "table", "unit": schedule.unit, "name": schedule.name, "arrays": prefix, **ends}


def _unpack_schedule(header: Header, arrays: Arrays) -> Schedule:
    if (kind := field(header, "kind", str)) != "table":
        return Schedule(kind, *(field(header, name) for name in _NUMBERS))
    prefix = field(header, "arrays", str)
    stages = Stages(
        take(arrays, f"{prefix}.counts", (None,), np.uint64),
        take(arrays, f"{prefix}.values", (None,), np.float32),
    )
    return Schedule.of_stages(
        stages, field(header, "unit"), field(header, "name", str), header.get("known")
    )


def _pack(value: object, arrays: Arrays) -> object:
    if isinstance(value, Tiles):
        return {"kind": "tiles", "fields": plain.encode(list(vars(value).values()))}
    if isinstance(value, Sparse):
        return {"kind": "sparse"}
    if isinstance(value, Strategy):
        name = f"policy.{hashlib.sha256(value.rows).hexdigest()[:16]}.{value.actions}"
        arrays[name] = value.probabilities
        return {"kind": "strategy", "array": name}
    if isinstance(value, FrozenRule):
        name = f"rule.{hashlib.sha256(value.start).hexdigest()[:16]}"
        arrays[name] = np.frombuffer(value.start, np.uint64)
        return {"kind": "rule", **vars(value), "start": name}
    if isinstance(value, tuple):
        words = all(isinstance(each, str) for each in value)
        return ",".join(value) if words else {"kind": "numbers", "values": list(value)}
    if isinstance(value, Parameters):
        return {"kind": "parameters", "values": value}
    return _pack_schedule(value, arrays) if isinstance(value, Schedule) else value


def _unpack(value: object, arrays: Arrays) -> object:
    require(not isinstance(value, list), "an option is a list")
    if not isinstance(value, dict):
        return value
    if field(value, "kind") == "tiles":
        fields = plain.decode(field(value, "fields", list))
        require(len(fields) == 4, "its tiles are incomplete")
        return Tiles(*fields)
    if value["kind"] == "sparse":
        return Sparse()
    if value["kind"] == "strategy":
        rows = take(arrays, field(value, "array", str), (None, None), np.float32)
        require(rows.size > 0, "a fixed policy is empty")
        return Strategy(rows.tobytes(), rows.shape[1])
    if value["kind"] == "rule":
        start = take(arrays, field(value, "start", str), (None,), np.uint64)
        require(len(start) > lib.QL_HEADER_WORDS, "a rule's record is too short")
        return FrozenRule(
            field(value, "name", str),
            field(value, "digest", str),
            checks.integer("a rule's tables", field(value, "tables"), 1, MAX_TABLES),
            field(value, "chooses", bool),
            start.tobytes(),
        )
    if value["kind"] == "numbers":
        return tuple(field(value, "values", list))
    if value["kind"] == "parameters":
        return Parameters(field(value, "values", dict))
    return _unpack_schedule(value, arrays)


def pack_options(options: Mapping[str, object], arrays: Arrays) -> Header:
    """Adds the values of tabulated schedules to `arrays`."""
    return {name: _pack(value, arrays) for name, value in options.items()}


def unpack_options(header: Any, arrays: Arrays) -> dict[str, Any]:
    require(isinstance(header, dict), "its options are not named")
    return {name: _unpack(value, arrays) for name, value in header.items()}


def pack_settings(settings: Settings, arrays: Arrays) -> Header:
    if settings.agents:
        own = distinct(settings.agents)
        places = {id(each): k for k, each in enumerate(own)}
        return {
            "agents": [pack_settings(each, arrays) for each in own],
            "which": [places[id(each)] for each in settings.agents],
            "variant": settings.variant,
        }
    defaults = sorted(settings.defaults)
    return {"options": pack_options(settings.options(), arrays), "defaults": defaults}


def _unpack_agents(header: Header, arrays: Arrays, problem: Problem) -> Settings:
    agents, found = field(header, "agents", list), {}
    variant = checks.integer("its game", header.get("variant", 0), 0, len(problem.variants) - 1)
    players = players_of(problem.variants[variant])
    which = checks.indices("its agents", header.get("which", range(len(agents))), len(agents))
    require(which.shape == (len(players),), "its settings are for other agents")
    keys = list(zip(which.tolist(), [each.own_actions for each in players], strict=True))
    for key, player in zip(keys, players, strict=True):
        if key not in found:
            found[key] = unpack_settings(agents[key[0]], arrays, player)
    return replace(Settings.of_game([found[key] for key in keys]), variant=variant)


def unpack_settings(header: Header, arrays: Arrays, problem: Problem) -> Settings:
    if problem.n_agents > 1:
        return _unpack_agents(header, arrays, problem)
    options = unpack_options(field(header, "options"), arrays)
    for name in options:
        checks.one_of("setting", name, OPTIONS)
    # No default is filled in, so that a later change of one cannot change a stored run.
    settings = settle(problem, options, fill_in=False)
    needed = ["alpha", "gamma", "time_limit", "ties", *settings.kind.options]
    needed += ["policy"] * settings.kind.predicts + ["parameters"] * bool(problem.parameters)
    for name in needed:
        require(
            name == "n_step" or getattr(settings, name) is not None, f"its settings lack {name}"
        )
    require(any([settings.epsilon, settings.temperature, settings.ucb]), "it does not explore")
    left_out = field(header, "defaults", list) + [
        n for n in ("explore_for", "discount") if n not in options
    ]
    return replace(settings, defaults=frozenset(name for name in OPTIONS if name in left_out))
