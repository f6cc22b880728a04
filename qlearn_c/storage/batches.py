"""A batch as named columns, and back. Every index is checked before C can see it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._support import checks, plain
from .._support.native import Array, dtype_of, lib
from ..engine.arrays import Declared, bytes_per_run, declarations
from ..engine.batch import Batch
from ..engine.job import first_cap
from ..engine.learner import ENDLESS, Learner
from ..engine.shapes import Shapes
from ..problems.keys import hasher_of
from ..problems.problem import Problem
from ..settings.options import Settings
from .archive import Arrays, require, take


def columns(name: str, array: Array) -> Iterator[tuple[str, str, Array]]:
    """Yields each column's name in a file, its name in the declaration, and a view of it."""
    for column in array.dtype.names or ():
        yield f"{name}.{column}", column, array[column]
    if not array.dtype.names:
        yield name, "values", array


def _as_text(observations: Array) -> Array:
    """Returns JSON with a list of keys for each run. The unused slots have 0."""
    return np.frombuffer(json.dumps(plain.encode(observations.tolist())).encode(), np.uint8)


def _unpack_observations(stored: Arrays, shapes: Shapes, met: Array) -> Array:
    array, hasher = (
        np.zeros((len(met), shapes.slots), object),
        hasher_of(shapes.problem.numbering[0]),
    )
    text = take(stored, "observations", (None,), np.uint8).tobytes()
    try:  # No NaN equals another, so each gets an object of its own.
        for own, keys, count in zip(
            array, plain.decode(json.loads(text, parse_constant=float)), met.tolist(), strict=True
        ):
            for slot in range(count):
                own[slot] = hasher.key_of(hasher.observation_of(keys[slot]))
        sound = all(len(set(own[:count])) == count for own, count in zip(array, met, strict=True))
    except (LookupError, RecursionError, TypeError, ValueError):
        sound = False
    require(sound, "its observations are no distinct states")
    return array


def pack_batch(edges: Array, arrays: Arrays) -> Arrays:
    """A sparse table's buckets are left out, since its keys give them back."""
    kept = {
        n: _as_text(a) if a.dtype.hasobject else a
        for n, a in arrays.items()
        if not n.endswith("buckets")
    }
    named = (column for item in kept.items() for column in columns(*item))
    return {"edges": edges, **{name: np.ascontiguousarray(view) for name, _, view in named}}


def _unpack_array(stored: Arrays, name: str, declared: Declared, count: int) -> Array:
    shape, dtype = (count * declared.rows, *declared.shape), dtype_of(declared.ctype)
    wanted = (*shape[:-1], None) if declared.ragged else shape
    views = columns(name, np.zeros(0, dtype))
    found = [take(stored, label, wanted + view.shape[1:], view.dtype) for label, _, view in views]
    if not (dtype.names or declared.ragged or declared.below):
        return found[0]
    if declared.ragged:
        shape = (*shape[:-1], shape[-1] or found[0].shape[-1])
    array = np.zeros(shape, dtype)
    for (label, column, view), values in zip(columns(name, array), found, strict=True):
        common = tuple(map(slice, map(min, view.shape, values.shape)))
        view[common] = values[common]
        if column in declared.below:
            require((view >= 0) & (view < declared.below[column]), f"its {label} is out of range")
    return array


def _conditions(learner: Learner, budget: int) -> Iterator[tuple[str, object]]:
    """Yields each condition that the arrays must meet, after the error message for its failure."""
    arrays, shapes, runs = learner.arrays, learner.shapes, learner.runs
    (slots, actions), steps, start = shapes.table, runs["steps"], runs["episode_start"]
    for name in ("step_random", "event_random"):
        yield f"its runs.{name} is out of range", runs[name].any(axis=1)
    yield "its runs.steps is out of range", steps <= checks.MAX_COUNT
    chosen = runs["action"][runs["action"] != lib.QL_NO_ACTION]
    yield "its runs.action is out of range", chosen < actions
    yield "a run is past its budget", runs[shapes.settings.unit] <= budget
    yield "a run has more episodes than steps", runs["episodes"] <= steps
    yield "an episode starts after its run's last step", start <= steps
    later = (runs["episodes"] > 0) & (runs["ended"] == 0)
    cap = np.where(later, shapes.settings.training_cap, first_cap(shapes)).astype("u8")
    yield "an episode is past its time limit", steps - start < cap
    if "open_length" in arrays:
        room = arrays["open_actions"].shape[1]
        yield "an open episode lacks actions", arrays["open_length"] <= room
    if "stable_since" in arrays:
        yield "a policy changes after its last step", arrays["stable_since"] <= steps
    if "pending" in arrays:
        room, spare = divmod(arrays["pending"].shape[1], shapes.tilings)
        n = np.array([each.n_step or ENDLESS for each in shapes.by_group])[runs["setting"]]
        fits = (arrays["pending_steps"] <= room) & (arrays["pending_steps"] < n)
        yield "its pending steps do not fit their list", fits & (spare == 0)
    if "memory" in arrays:
        following = arrays["memory"]["next"] % np.uint32(lib.QL_TERMINATED)
        yield "its memory.next is out of range", following < slots
    if (links := arrays.get("links")) is not None:
        for name in ("same_cell", "same_state"):
            yield f"its links.{name} is out of range", links[name] <= np.arange(links.shape[1])
        last = arrays.get("pairs", arrays.get("tallies", links))["last_link"]
        last = last.reshape(len(links), -1).max(axis=1)
        last = np.maximum(last, arrays["last_into"].max(axis=1)) if "last_into" in arrays else last
        count = arrays["link_count"]
        yield "its model names links that it lacks", (last <= count) & (count <= links.shape[1])


def unpack_batch(stored: Arrays, problem: Problem, settings: Sequence[Settings]) -> Batch:
    edges = np.array(take(stored, "edges", (None,), np.uint64))
    require(len(edges) > 1 and edges[0] == 0, "its bin edges do not start at 0")
    require(edges[1:] > edges[:-1], "its bin edges do not rise")
    require(edges[-1] <= checks.MAX_COUNT, "its budget is out of range")
    shapes, arrays = Shapes(problem, settings, len(edges) - 1), {}
    table = (None if shapes.sparse else shapes.table[0], shapes.table[1])
    count, slots, _ = take(stored, shapes.prefix_of(0) + "q", (None, *table), np.float32).shape
    if shapes.sparse:
        shapes = replace(shapes, slots=checks.integer("its rows", slots, 4, checks.MAX_STATES))
    problem = shapes.problem
    count = checks.integer("runs", count // problem.members, 1, checks.MAX_RUNS)
    backed = sum(each.nbytes for each in stored.values())
    backed += 8 * count * shapes.cells * problem.n_agents  # A list of traces may have been shorter.
    backed += 8 * count * slots * problem.n_agents * shapes.sparse
    require(count * bytes_per_run(shapes) <= backed, "it has too few arrays for its settings")

    for k, own in enumerate(shapes.by_job):
        for name, declared in declarations(own).items():
            label = shapes.prefix_of(k) + name
            if name == "buckets":
                arrays[label] = np.zeros((count * declared.rows, *declared.shape), np.uint32)
            elif name == "observations":
                arrays[label] = _unpack_observations(stored, shapes, arrays["met"])
            elif declared.rows:
                arrays[label] = _unpack_array(stored, label, declared, count)
    batch = Batch(shapes, edges, count, arrays)
    require(batch.build_indices(), "its keys are not distinct")
    for learner in batch.learners:
        for otherwise, holds in _conditions(learner, batch.budget):
            require(holds, otherwise)
    runs, crowd = batch.stacked(lambda each: each.runs).reshape(count, -1), shapes.by_job[0].crowd
    for name in ("steps", "episodes", "episode_start"):
        require(runs[name] == runs[name][:, :1], f"its agents differ in runs.{name}")
    groups = runs["setting"][:, 0]
    require(groups < len(settings), "its runs.setting is out of range")
    due = groups[:, None] if crowd is None else crowd.numbers[groups]
    require(runs["setting"] == due, "its agents differ in runs.setting")
    return batch
