"""The source of one job's kernel: the macros that csrc/drivers/cuda/kernel.h asks for."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from ..._support.native import Struct, ffi, lib
from ..batch import Batch

_CONSTANTS = (
    *(f"configuration.{n}" for n, _ in ffi.typeof("struct ql_configuration").fields),
    *(f"environment.{n}" for n in ("record_words", "masked_records")),
    *("environment.table.shared", "recorder.by_episodes"),
)
"""Sizes and budgets are left out, so that one kernel serves many problems."""
_HELD = {
    *("runs", "records", "observation", "problem_index", "stable_since", "average_reward"),
    *("live_traces", "last_bootstrap", "pending_steps", "last_target", "known_pairs"),
    *("link_count", "first_novelty", "worlds", "moves", "move_discounts"),
}
TABLES = {"q", "table_pair", "residue", "visits", "counts", "best_actions", "novelty"}
"""The arrays that every step uses, and that therefore gain by lying in shared memory."""


class Column(NamedTuple):
    """One agent's array, as the kernel names it."""

    agent: int
    name: str
    number: int
    field: str
    ctype: str


def _field(job: Struct, name: str) -> str:
    name = "learning" if name == "table_pair" else name
    return ".".join([*job.fields[name][0], name])


def columns_of(batch: Batch) -> list[Column]:
    return [
        Column(k, name, number, _field(batch.job.by_agent[k], name), declared.ctype)
        for k, learner in enumerate(batch.learners)
        for number, (name, declared) in enumerate(learner.declared.items())
    ]


def _macros(batch: Batch, shared: bool) -> Iterator[tuple[str, object]]:
    jobs = [each.c for each in batch.job.by_agent]
    first, options = jobs[0].configuration, 0
    for job in jobs:
        options |= job.configuration.options
    one_step = all(job.configuration.update == lib.QL_ONE_STEP for job in jobs)
    update = "QL_ONE_STEP" if one_step and not options & lib.QL_RESIDUES else "ANY"
    loop = first.environment, first.movers, first.features, "ANY", update, first.actions, options
    yield "COMPILED", "{" + ", ".join(map(str, loop)) + "}"
    yield from (("AGENTS", len(jobs)), ("ACTIONS", first.actions), ("IN_GLOBAL", int(not shared)))
    tiles = jobs[0].features.tiles
    yield from (
        ("QL_MAX_TILINGS", tiles.tilings or 1),
        ("QL_MAX_DIMENSIONS", tiles.dimensions or 1),
    )
    if tiles.tilings:
        axes = (tiles.axes[d] for d in range(tiles.dimensions))
        yield (
            "AXES",
            ", ".join(
                f"{{{a.low.hex()}, {a.scale.hex()}, {a.top.hex()}, {a.stride}}}" for a in axes
            ),
        )
        yield (
            "THRESHOLDS",
            ", ".join(map(str, tiles.thresholds[0 : tiles.tilings * tiles.dimensions])),
        )
    if function := getattr(batch.problem.code, "function", None):
        yield from ((f"WITH_{function}", ""), ("BUILT_IN", f"ql_{function}"))

    lists: dict[str, list[str]] = {"CONSTANT": [], "HELD": [], "SHARED": [], "GLOBAL": []}
    for k, job in enumerate(jobs):
        for field in _CONSTANTS:
            value = functools.reduce(getattr, field.split("."), job)
            lists["CONSTANT"].append(f"each({k}, {field}, {value})")
        if tiles.tilings:
            fixed = {"axes": "axes", "thresholds": "thresholds", "size": tiles.size}
            lists["CONSTANT"] += [f"each({k}, features.tiles.{n}, {v})" for n, v in fixed.items()]
    for k, name, number, field, ctype in columns_of(batch):
        arguments = f"{k}, {field}, {number}, {ctype}"
        if name in _HELD:
            lists["HELD"].append(f"each({arguments}, {batch.learners[k].arrays[name][0].size})")
        else:
            lists["SHARED" if shared and name in TABLES else "GLOBAL"].append(f"each({arguments})")
    yield from ((f"EACH_{name}(each)", " ".join(entries)) for name, entries in lists.items())


def source_of(batch: Batch, shared: bool) -> str:
    """With `shared`, each thread keeps its run's tables in shared memory."""
    macros = "".join(f"#define {name} {text}\n" for name, text in _macros(batch, shared))
    return macros + str(ffi.string(lib.ql_kernel_source()).decode())
