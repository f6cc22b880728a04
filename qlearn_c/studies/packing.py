"""A study's state, to and from a file."""

from __future__ import annotations

import numpy as np

from .._support import checks
from .._support.native import Array, under, within
from ..engine.arrays import family
from ..engine.curve import MAX_BINS, edges_for
from ..engine.shapes import Shapes
from ..engine.starting import starting_values
from ..settings.resolving import names_for
from ..storage.archive import Arrays, Header, field, require, take
from ..storage.batches import pack_batch, unpack_batch
from ..storage.options import pack_options, pack_settings, unpack_options, unpack_settings
from ..storage.problems import pack_problem, unpack_problem
from .design import Design, Piece, as_grid, combinations
from .game_metrics import CROSS_PLAY, RESPONSES
from .state import StudyState
from .task import COLUMNS, Underway


def pack(state: StudyState) -> tuple[Header, Arrays]:
    design = state.design
    pieces = [
        (k, c, runs.start, runs.stop) for k, each in enumerate(state.batches) for c, runs in each
    ]
    arrays = under("metrics.", state.columns)
    arrays |= {"curves": state.curves, "batches": np.array(pieces, np.int64)}
    optional = {"initial_q": design.initial_q, "tables": state.tables}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    for index, curves in state.waiting.items():
        arrays[f"waiting.{index}"] = np.array(curves)
    for index, begun in state.underway.items():
        arrays |= under(f"underway.{index}.", pack_batch(begun.edges, begun.arrays))
    return {
        "problem": pack_problem(design.problem, arrays),
        "configurations": [pack_options(each, arrays) for each in design.configurations],
        "settings": [pack_settings(each, arrays) for each in design.settings],
        **{name: getattr(design, name) for name in ("runs", "seed", "bins", "metric", "chosen")},
        "merged": state.merged,
        "waiting": list(state.waiting),
        "underway": list(state.underway),
    }, arrays


def _design(header: Header, arrays: Arrays) -> Design:
    problem = unpack_problem(field(header, "problem", dict), arrays)
    configurations = [
        unpack_options(each, arrays) for each in field(header, "configurations", list)
    ]
    settings = [unpack_settings(each, arrays, problem) for each in field(header, "settings", list)]
    require(len(settings) > 0, "it has no settings")
    return Design(
        problem,
        combinations(as_grid(configurations), names_for(problem)),
        settings,
        starting_values(Shapes(problem, settings), arrays.get("initial_q")),
        checks.integer("runs", field(header, "runs"), 1, checks.MAX_RUNS),
        checks.seed_or_entropy(field(header, "seed", int)),
        checks.integer("bins", field(header, "bins"), 1, MAX_BINS),
        field(header, "metric", str),
        "tables" in arrays,
        field(header, "chosen", bool),
    )


def _batches(pieces: Array, design: Design) -> list[list[Piece]]:
    """They must hold each run of the grid once, and then one configuration's fresh runs or none."""
    batches: list[list[Piece]] = []
    due, families = [0] * len(design.settings), [family(design.problem, s) for s in design.settings]
    for index, configuration, start, stop in pieces.tolist():
        require(0 <= configuration < len(due), "a batch names no configuration")
        require(due[configuration] == start < stop, "its batches skip or repeat runs")
        fresh = stop > design.runs
        require(not fresh or min(due) >= design.runs, "its fresh runs come too soon")
        due[configuration] = stop
        if index == len(batches):
            batches.append([])
        require(index == len(batches) - 1 >= 0, "its batches are out of order")
        batches[-1].append(Piece(configuration, range(start, stop)))
        first = batches[-1][0]
        alike = families[first.configuration] == families[configuration]
        require(alike and fresh == (first.runs.stop > design.runs), "a batch mixes unlike runs")
    *others, last = sorted(due)
    whole = set(others) <= {design.runs} and last in (design.runs, 2 * design.runs)
    require(whole, "its batches leave runs out")
    return batches


def unpack(header: Header, arrays: Arrays) -> StudyState:
    design = _design(header, arrays)
    column, curves, tables = StudyState.shapes(design)
    batches = _batches(take(arrays, "batches", (None, 4), np.int64), design)
    names = (*COLUMNS, *design.extra_metrics)
    # A file of release 0.2.0 lacks these.
    arrays = {
        f"metrics.{name}": np.full(column, np.nan) for name in (*RESPONSES, *CROSS_PLAY)
    } | arrays
    state = StudyState(
        design,
        batches,
        {name: take(arrays, f"metrics.{name}", column, np.float64).copy() for name in names},
        take(arrays, "curves", curves, np.float64).copy(),
        take(arrays, "tables", tables, np.float32).copy() if design.keep_tables else None,
        checks.integer("merged", field(header, "merged"), 0, len(batches)),
    )
    for number in field(header, "waiting", list):
        index = checks.integer("a waiting batch", number, state.merged + 1, len(batches) - 1)
        groups = state.task(index).groups
        size = (len(groups), 3, curves[2], min(design.bins, groups[0][0].budget))
        state.waiting[index] = list(take(arrays, f"waiting.{index}", size, np.float64))
    for number in field(header, "underway", list):
        index = checks.integer("a batch underway", number, state.merged, len(batches) - 1)
        settings, runs = zip(*state.task(index).groups, strict=True)
        batch = unpack_batch(within(f"underway.{index}.", arrays), design.problem, settings)
        fits = np.array_equal(batch.edges, edges_for(settings[0], design.bins))
        require(fits and len(batch) == sum(map(len, runs)), f"batch {index} does not fit the study")
        state.underway[index] = Underway(batch.edges, batch.arrays(), batch.fraction)
    return state
