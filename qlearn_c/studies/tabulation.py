"""A study as rows, as text and as HTML."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from .._support.grid import counted
from .._support.intervals import ENOUGH_RUNS, Estimate
from ..problems.interface import DEFAULT_CAP
from ..problems.listing import html_table
from ..settings.algorithms import ONLY_FOR
from ..settings.features import Sparse, Tiles
from ..settings.options import OPTIONS
from ..settings.rule import FrozenRule
from ..settings.schedules import Schedule
from ..training.diagnosis import cannot_converge
from ..training.game_summary import ONE_PERIOD
from ..training.summary import FREE_LOOP
from .design import Design
from .state import StudyState

_RETURNS = ("mean_return", "final_return")


def text_of(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else "-" if value is None else str(value)


def label_of(configuration: Mapping[str, object]) -> str:
    return ", ".join(f"{n}={text_of(v)}" for n, v in configuration.items()) or "the only one"


def _columns(design: Design) -> dict[str, list[object]]:
    """What the grid varies, and any default that differs too and so bears on a comparison."""
    columns = {name: [each.get(name) for each in design.configurations] for name in design.names}
    for name in (
        each for each in OPTIONS if each not in {*ONLY_FOR, *columns, "parameters", "agents"}
    ):
        if any(each.endswith(f"].{name}") for each in design.names):
            continue
        if name in ("time_limit", "initial_q") and design.problem.variants[1:]:
            continue  # They only say which games have a table.
        values = [getattr(each, name) for each in design.settings]
        spanless = {(v.kind, v.start, v.end) if isinstance(v, Schedule) else v for v in values}
        if len(spanless) > 1 and any(name in each.defaults for each in design.settings):
            columns[name] = values
    return columns


def _over_runs(state: StudyState, name: str, rows: slice = slice(None)) -> Estimate:
    return state.estimate(name, state.metric(name)[:-1][rows].T)


def rows(state: StudyState) -> list[dict[str, object]]:
    columns = _columns(state.design)
    for name, values in columns.items():
        if any(
            isinstance(value, Schedule | Tiles | Sparse | FrozenRule) for value in values
        ):  # then all are text, to sort
            columns[name] = [None if value is None else str(value) for value in values]

    columns["runs"] = _over_runs(state, "steps").n.tolist()
    for metric in (*_RETURNS * (not state.design.predicts), *state.design.extra_metrics):
        for suffix, values in zip(
            ("", "_low", "_high", "_n"), _over_runs(state, metric), strict=True
        ):
            columns[metric + suffix] = values.tolist()
    for count in ("steps", "episodes", "truncations"):
        columns[f"mean_{count}"] = _over_runs(state, count).mean.tolist()
    columns["diverged"] = (state.metric("diverged")[:-1] == 1).sum(axis=1).tolist()
    columns["per_step"] = [state.per_step] * len(columns["runs"])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _verdict(state: StudyState, winner: int) -> Iterator[str]:
    design = state.design
    fresh = state.estimate(design.metric, state.metric(design.metric)[-1])
    label = label_of(design.configurations[winner])
    yield f"best {design.metric}: {label}, with {fresh} on fresh seeds"
    if not state.tied().any():
        yield f"No {design.metric} is known, so {state.tie_breaker} chose it."
    elif (tied := int(state.tied().sum())) > 1 and state.tied()[winner]:
        left = int(state.finalists().sum())
        how = f"{state.tie_breaker} broke the tie"
        if left > 1 or not state.finalists()[winner]:
            how = "the first was taken"
        yield f"{tied:,} configurations tied on {design.metric}: {how}."


def _on_returns(state: StudyState) -> Iterator[str]:
    design, model = state.design, state.design.problem.model
    if state.per_step:
        seen = (
            "The problem never ends"
            if model or design.problem.never_ends
            else "No episode has ended"
        )
        yield f"{seen}, so both returns are rewards per step."
    elif endless := int((state.metric("episodes")[:-1] == 0).sum()):
        yield f"No episode ended in {counted(endless, 'run')}: mean_return omits those."
    unlimited = np.array([each.limit_on(design.problem) is None for each in design.settings])
    lingers = state.metric("final_truncated")[:-1][unlimited] > 1e-6
    if any(cannot_converge(design.problem, each.discount_factor) for each in design.settings):
        yield FREE_LOOP
    elif lingers.any() and not state.per_step and (not model or model.structure.can_terminate):
        yield (
            f"The greedy policy may never end in {lingers.sum():,} of {lingers.size:,} runs, so "
            f"its return counts {DEFAULT_CAP:,} steps: train longer, or set a time limit."
        )
    if "stable" in state.columns and (late := int((state.metric("stable")[:-1] == 0).sum())):
        yield f"The budget ran out first in {counted(late, 'run')}: all figures include those."
    if design.problem.n_agents > 1:
        yield "Returns are means over the agents. payoff_0 is agent 0's own, in greedy play."
        if "equilibrium" in state.columns:
            yield (
                f"equilibrium says that {ONE_PERIOD}. forgone is the share of its best response's "
                "value that the mean agent gives up."
            )
    elif model is None:
        few = f", and has an interval from {ENOUGH_RUNS} runs on" * (design.runs < ENOUGH_RUNS)
        yield f"There is no model, so final_return is sampled{few}."
    done = state.metric("diverged")[:-1] == 0
    if unknown := int((done & np.isnan(state.metric("final_return")[:-1])).sum()):
        yield f"The final policy could not be played in {counted(unknown, 'run')}."


def _remarks(state: StudyState) -> Iterator[str]:
    if not state.design.predicts:
        yield from _on_returns(state)
    if diverged := int((state.metric("diverged")[:-1] == 1).sum()):
        yield (
            f"Values overflowed in {counted(diverged, 'run')}: the metrics omit those, and their "
            "configurations cannot be best."
        )
    yield from state.design.problem.remarks()
    yield from state.notes
    if state.open_tasks():
        yield f"Stopped at about {state.fraction():.0%}: it can be resumed."
    elif (winner := state.winner()) is not None:
        yield from _verdict(state, winner)


def _table(state: StudyState, most_rows: int | None) -> list[list[str]]:
    """Columns of text, each with its heading first."""
    design = state.design
    columns = [
        [name, *map(text_of, values[:most_rows])] for name, values in _columns(design).items()
    ]
    shown = [
        name
        for name in ("gain", "cross_gain", "equilibrium", "forgone")
        if name in state.columns and not np.isnan(state.columns[name]).all()
    ]
    for metric in dict.fromkeys([design.metric, state.tie_breaker, *shown]):
        found = map(
            Estimate, *(each.tolist() for each in _over_runs(state, metric, slice(most_rows)))
        )
        columns.append([metric, *(f"{e}" + f", n={e.n}" * (e.n < design.runs) for e in found)])
    return columns


def _title(design: Design) -> str:
    return (
        f"study of {design.problem.name}: {counted(len(design.settings), 'configuration')} × "
        f"{counted(design.runs, 'run')}, seed {design.seed}, with 95% intervals"
    )


def html(state: StudyState, most_rows: int) -> str:
    names, *cells = zip(*_table(state, most_rows), strict=True)
    shown = [dict(zip(names, each, strict=True)) for each in cells]
    more = len(shown) < len(state.design.settings)
    return html_table([_title(state.design)], shown, more, list(_remarks(state)))


def summary(state: StudyState, most_rows: int | None = None) -> str:
    design, columns = state.design, _table(state, most_rows)
    widths = [max(map(len, column)) for column in columns]
    lines = [
        _title(design),
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)),
    ]
    if len(columns[0]) <= len(design.settings):
        lines.append("… rows() has them all")
    return "\n".join([*lines, *_remarks(state)])
