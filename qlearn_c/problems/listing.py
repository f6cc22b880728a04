"""Values and policies under the problem's own names: as rows, as text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.grid import UNVISITED, show_policy
from .._support.native import Array
from .problem import Problem

SHOWN = 40

Rows = list[dict[str, Any]]


def listed_states(problem: Problem, run: int = 0) -> Array:
    """The numbers of those that are not terminal."""
    if problem.model is None:
        return np.arange(problem.n_states)
    terminal = problem.model.structure.terminal.reshape(-1, problem.n_states)
    return np.flatnonzero(~terminal[run % problem.n_problems])


def policy_rows(
    problem: Problem,
    states: Array,
    q: Array,
    policy: Array,
    every: bool,
    named: Sequence[Any] | None = None,
) -> Rows:
    """A row for each state's chosen action; or if `every`, for each that is allowed.

    `named` has the observation for each row of `q`, unless those are the states' numbers.
    """
    state, action = states, policy[states]
    if every:
        places, action = np.nonzero(q[states] > -np.inf)
        state = states[places]
    columns = {
        "state": map(
            problem.numbering[0].value if named is None else named.__getitem__, state.tolist()
        ),
        "action": map(problem.numbering[1].value, action.tolist()),
        "value": q[state, action].tolist(),
    }
    if every:
        columns["best"] = (action == policy[state]).tolist()
    if (counts := getattr(problem, "counts", None)) is not None:
        columns["count"] = counts[state, action].tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def one_line(label: object) -> str:
    text = (
        ", ".join(f"{name}={value}" for name, value in label.items())
        if isinstance(label, dict)
        else str(label)
    )
    return text if text.isprintable() else repr(text)


def policy_text(problem: Problem, policy: Array, run: int = 0) -> str:
    """Arrows on a board, a line for each labelled state, or else the actions in order."""
    if not problem.labelled and problem.numbering[0].kind != "dict":
        return show_policy(problem.grid_of(run), policy, whole=False)
    states, actions = problem.numbering
    listed = listed_states(problem, run).tolist()
    names = [one_line(states.value(each)) for each in listed[:SHOWN]]
    chosen = [
        "?" if a == UNVISITED else one_line(actions.value(int(a))) for a in policy[listed[:SHOWN]]
    ]
    width = max(map(len, names), default=0)
    lines = [f"{name:{width}}  {action}" for name, action in zip(names, chosen, strict=True)]
    return "\n".join(lines + ["… rows() has them all"] * (len(listed) > SHOWN))


def html_table(lines: list[str], rows: Rows, more: bool, notes: Sequence[str] = ()) -> str:
    """The lines, the rows, and then the notes."""

    def row(tag: str, cells: Any) -> str:
        texts = (f"{each:.6g}" if isinstance(each, float) else str(each) for each in cells)
        return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"

    body = [row("th", rows[0] if rows else ()), *(row("td", each.values()) for each in rows)]
    head, foot = ("".join(f"<div>{html.escape(t)}</div>" for t in each) for each in (lines, notes))
    table = f"<table>{''.join(body)}</table>" + "<div>… rows() has them all</div>" * more
    # Jupyter would set text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{head}{table}{foot}</div>'
