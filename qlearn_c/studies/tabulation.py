"""A study as rows, and as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._support.grid import counted
from ..engine.schedules import Schedule
from ..exact.evaluation import lingering
from ..problems.mdp import MDP
from .design import METRICS, Design
from .state import Ledger
from .statistics import estimate


def text_of(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else "-" if value is None else str(value)


def label_of(configuration: Mapping[str, Any]) -> str:
    return ", ".join(f"{n}={text_of(v)}" for n, v in configuration.items()) or "the only one"


def _columns(design: Design) -> dict[str, list[Any]]:
    """What the grid varies, and any default that differs too and so bears on a comparison."""
    columns = {name: [each.get(name) for each in design.configurations] for name in design.names}
    options = [each.options() for each in design.settings]
    for name in ("steps", "alpha", "epsilon"):
        values = [each.get(name) for each in options]
        spanless = {(v.kind, v.start, v.end) if isinstance(v, Schedule) else v for v in values}
        if name not in columns and len(spanless) > 1:
            columns[name] = values
    return columns


def _metrics(design: Design) -> tuple[str, ...]:
    return METRICS if isinstance(design.problem, MDP) else METRICS[:1]


def rows(ledger: Ledger) -> list[dict[str, Any]]:
    columns = _columns(ledger.design)
    for name, values in columns.items():
        if any(isinstance(value, Schedule) for value in values):  # then all are text, to sort
            columns[name] = [None if value is None else str(value) for value in values]

    def over_runs(name: str) -> Any:
        return estimate(ledger.figure(name)[:-1].T)

    columns["runs"] = over_runs("steps").n.tolist()
    for metric in _metrics(ledger.design):
        for suffix, values in zip(("", "_low", "_high"), over_runs(metric), strict=False):
            columns[metric + suffix] = values.tolist()
    for count in ("steps", "episodes", "truncations"):
        columns[f"mean_{count}"] = over_runs(count).mean.tolist()
    columns["diverged"] = (ledger.figure("diverged")[:-1] == 1).sum(axis=1).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _remarks(ledger: Ledger) -> Iterator[str]:
    design = ledger.design
    if endless := int((ledger.figure("episodes")[:-1] == 0).sum()):
        yield f"No episode ended in {counted(endless, 'run')}: mean_return omits those."
    if diverged := int((ledger.figure("diverged")[:-1] == 1).sum()):
        yield (
            f"Values overflowed in {counted(diverged, 'run')}: the figures omit those, and their "
            "configurations cannot be best."
        )
    longest = max(each.time_limit for each in design.settings)
    if remark := lingering(ledger.figure("final_truncated")[:-1], longest):
        yield remark
    if ledger.open_tasks():
        yield f"Stopped at about {ledger.fraction():.0%}: it can be resumed."
    elif (winner := ledger.winner()) is not None:
        label, fresh = label_of(design.configurations[winner]), ledger.figure(design.metric)[-1]
        yield f"best {design.metric}: {label}, with {estimate(fresh)} on fresh seeds"


def summary(ledger: Ledger, most_rows: int | None = None) -> str:
    design = ledger.design
    columns = [
        [name, *map(text_of, values[:most_rows])] for name, values in _columns(design).items()
    ]
    for metric in _metrics(design):
        columns.append(
            [metric, *(repr(estimate(r)) for r in ledger.figure(metric)[:-1][:most_rows])]
        )
    widths = [max(map(len, column)) for column in columns]
    lines = [
        f"study of {design.problem.name}: {counted(len(design.settings), 'configuration')} × "
        f"{counted(design.runs, 'run')}, seed {design.seed}, with 95% intervals",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)),
    ]
    if len(columns[0]) <= len(design.settings):
        lines.append("… rows() has them all")
    return "\n".join([*lines, *_remarks(ledger)])
