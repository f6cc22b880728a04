"""A batch as named columns, and back. Every index is checked before C can see it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from .._support import checks
from .._support.native import Array, dtype_of, padded, within
from ..engine.batch import Batch, bytes_per_run, declarations
from ..engine.games import GameBatch, prefix_of
from ..engine.parts import Plan
from ..engine.settings import Settings
from ..problems.players import players_of
from ..problems.problem import Problem
from .archive import Arrays, require, take


def columns(name: str, array: Array) -> Iterator[tuple[str, str, Array]]:
    """Each column's name in a file, its name in the declaration, and a view of it."""
    for column in array.dtype.names or ():
        yield f"{name}.{column}", column, array[column]
    if not array.dtype.names:
        yield name, "values", array


def pack_batch(edges: Array, arrays: Arrays) -> Arrays:
    named = (column for item in arrays.items() for column in columns(*item))
    return {"edges": edges, **{name: np.ascontiguousarray(view) for name, _, view in named}}


def _unpack_game(stored: Arrays, game: Problem, settings: Sequence[Settings]) -> Batch:
    edges = {"edges": take(stored, "edges", None, np.uint64)}
    agents = [
        unpack_batch(within(prefix_of(k), stored) | edges, player, [s.agents[k] for s in settings])
        for k, player in enumerate(players_of(game))
    ]
    for name in ("steps", "episodes", "episode_start", "setting"):
        alike = all(np.array_equal(each.runs[name], agents[0].runs[name]) for each in agents)
        require(alike, f"its agents differ in runs.{name}")
    return GameBatch(Plan(game, settings, agents[0].plan.bins), agents)


def unpack_batch(stored: Arrays, problem: Problem, settings: Sequence[Settings]) -> Batch:
    if problem.n_agents > 1:
        return _unpack_game(stored, problem, settings)
    count = len(take(stored, "q", (None, *Plan(problem, settings, 1).table), np.float32))
    checks.integer("runs", count, 1, checks.MAX_RUNS)
    edges = np.array(take(stored, "edges", (None,), np.uint64))
    require(len(edges) > 1 and edges[0] == 0, "its bin edges do not start at 0")
    require(edges[1:] > edges[:-1], "its bin edges do not rise")
    require(edges[-1] <= checks.MAX_COUNT, "its budget is out of range")
    plan, arrays = Plan(problem, settings, len(edges) - 1), {}
    backed = sum(each.nbytes for each in stored.values()) + 8 * count * plan.cells
    require(count * bytes_per_run(plan) <= backed, "it has too few arrays for its settings")

    for name, declared in declarations(plan).items():
        shape, dtype = (count, *declared.shape(plan)), dtype_of(declared.ctype)
        views = columns(name, np.zeros(0, dtype))
        wanted = (*shape[:-1], None) if declared.ragged else shape
        found = [take(stored, n, wanted + view.shape[1:], view.dtype) for n, _, view in views]
        if declared.ragged:
            shape = (*shape[:-1], shape[-1] or found[0].shape[-1])
        arrays[name] = padded(shape, dtype)
        for (label, column, view), values in zip(columns(name, arrays[name]), found, strict=True):
            common = tuple(map(slice, map(min, view.shape, values.shape)))
            view[common] = values[common]
            if bound := declared.bounds.get(column):
                require(bound(view, plan), f"its {label} is out of range")

    batch = Batch(plan, edges, arrays)
    for part in batch.parts:
        for otherwise, sound in part.check(batch).items():
            require(sound, otherwise)
    return batch
