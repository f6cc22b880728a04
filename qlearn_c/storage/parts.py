"""Problems, settings and batches, to and from a file's header and arrays.

Nothing read here is trusted: problems and settings pass the same checks as a user's arguments,
and every index in a batch is checked before C can see it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from .._support import checks
from .._support.grid import Grid
from .._support.native import Array, lib
from ..engine.batch import Batch, layout
from ..engine.schedules import Schedule
from ..engine.settings import Settings, resolve
from ..problems.conversion import Problem, Stepped
from ..problems.gymnasium.spaces import Space
from ..problems.mdp import MDP
from ..problems.outcomes import Outcomes
from .archive import Arrays, Header, take, under, within

_PROBLEM = "problem."
_OPTIONAL = ("mask", "reward_noise")


def pack_problem(problem: Problem) -> tuple[Header, Arrays]:
    header = {
        "name": problem.name,
        "time_limit": problem.time_limit,
        "grid": problem.grid and asdict(problem.grid),
        "spaces": problem.spaces and [asdict(space) for space in problem.spaces],
    }
    if isinstance(problem, Stepped):
        return {
            **header,
            "masked": problem.masked,
            "reason": problem.reason,
            "recipe": problem.recipe,
        }, {}
    arrays = {**problem.outcomes._asdict(), "start": problem.start}
    arrays |= {name: array for name in _OPTIONAL if (array := getattr(problem, name)) is not None}
    return {**header, "n_actions": problem.n_actions}, under(_PROBLEM, arrays)


def unpack_problem(header: Header, arrays: Arrays) -> Problem:
    common = {
        "name": str(header["name"]),
        "time_limit": header["time_limit"],
        "grid": None if header["grid"] is None else Grid(**header["grid"]),
        "spaces": None
        if header["spaces"] is None
        else tuple(map(Space.from_dict, header["spaces"])),
    }
    if "reason" in header:
        return Stepped(
            **common,
            masked=bool(header["masked"]),
            reason=str(header["reason"]),
            recipe=str(header["recipe"]),
        )
    arrays = within(_PROBLEM, arrays)
    outcomes = Outcomes(*(arrays[name] for name in Outcomes._fields))
    mask, noise = (arrays.get(name) for name in _OPTIONAL)
    return MDP(outcomes, header["n_actions"], arrays["start"], mask, noise, **common)


def pack_options(options: dict[str, Any]) -> Header:
    return {name: asdict(v) if isinstance(v, Schedule) else v for name, v in options.items()}


def unpack_options(header: Header) -> dict[str, Any]:
    return {name: Schedule(**v) if isinstance(v, dict) else v for name, v in header.items()}


def unpack_settings(header: Header, problem: Problem) -> Settings:
    return resolve(problem, **unpack_options(header))


def pack_batch(batch: Batch) -> Arrays:
    return {"edges": batch.edges, **batch.arrays}


def _require(sound: Any, what: str) -> None:
    if not np.all(sound):
        raise ValueError(f"its {what} are out of range")


def unpack_batch(arrays: Arrays, problem: Problem, settings: Sequence[Settings]) -> Batch:
    count = checks.integer("runs", len(arrays["runs"]), 1, checks.MAX_RUNS)
    edges = take(arrays, "edges", (max(2, len(arrays["edges"])),), np.uint64)
    _require(edges[0] == 0 and edges[-1] <= checks.MAX_COUNT, "bin edges")
    _require(edges[1:] > edges[:-1], "bin edges")
    shares = layout(problem, settings, len(edges) - 1)
    arrays = {name: take(arrays, name, (count, *s), dtype) for name, (s, dtype) in shares.items()}
    batch = Batch(problem, settings, edges, arrays)

    runs, actions, cells = arrays["runs"], problem.n_actions, arrays["q"][0].size

    def is_row(row: Array) -> Any:
        return (row < cells) & (row % actions == 0)

    _require(is_row(runs["row"]) & (runs["setting"] < len(settings)), "states")
    _require((runs["action"] < actions) | (runs["action"] == lib.QL_NO_ACTION), "actions")
    _require(runs["step_random"].any(axis=1) & runs["event_random"].any(axis=1), "generators")
    _require((batch.progress <= edges[-1]) & (runs["steps"] <= checks.MAX_COUNT), "counts")
    _require(runs["episodes"] <= runs["steps"], "counts")
    _require(runs["episode_start"] <= runs["steps"], "counts")
    _require(runs["steps"] - runs["episode_start"] < settings[0].time_limit, "counts")
    if "traces" in arrays:
        _require(runs["live_traces"] <= arrays["traces"].shape[1], "traces")
        _require(arrays["traces"]["cell"] < cells, "traces")
    if "memory" in arrays:
        _require(runs["known_pairs"] <= cells, "known pairs")
        _require(arrays["known"] < cells, "known pairs")
        _require(arrays["seen"] < 2 * arrays["memory"].shape[2], "remembered outcomes")
        _require(is_row(arrays["memory"]["next"] % np.uint32(lib.QL_ENDED)), "remembered outcomes")
    return batch
