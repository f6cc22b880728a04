"""Problems from arrays, and what the readers that return `MDP`'s arguments share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.labels import Axis, aligned, is_labelled
from .._support.native import Array
from .outcomes import start_distribution, tabulate, terminal_flags

_MAX_DENSE = 2**31

Axes = tuple[Axis, Axis]


def _is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "tocoo")


def _by_action(name: str, matrices: object, states: Axis) -> list[Any] | None:
    """One matrix for each action, dense or sparse, or None if the argument is not of that form."""
    if _is_sparse(matrices):
        return None
    if isinstance(matrices, np.ndarray) and matrices.dtype != object:
        return list(checks.numeric(name, matrices)) if matrices.ndim == 3 else None
    if not isinstance(matrices, list | tuple | np.ndarray):
        return None
    matrices = [aligned(name, part, states, states) for part in matrices]
    parts = [part if _is_sparse(part) else checks.numeric(name, part) for part in matrices]
    return parts if all(len(part.shape) == 2 for part in parts) else None


def _entries(matrix: Any) -> tuple[Array, Array, Array]:
    if _is_sparse(matrix):
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()  # also sorts them, as the dense ones are
        return entries.row, entries.col, checks.numeric("P", entries.data)
    rows, columns = matrix.nonzero()
    return rows, columns, matrix[rows, columns]


def _look_up(matrix: Any, rows: Array, columns: Array) -> Array:
    if len(rows) == 0:
        return np.zeros(0)
    found = (matrix.tocsr() if _is_sparse(matrix) else matrix)[rows, columns]
    return checks.numeric("R", found).ravel()


def _reward_matrices(R: object, axes: Axes, actions: int, terminal: Array) -> list[Any]:
    states = len(terminal)
    square, R = (states, states), aligned("R", R, *axes)
    matrices = _by_action("R", R, axes[0])
    if matrices is not None:
        if len(matrices) == actions and all(matrix.shape == square for matrix in matrices):
            return matrices
        shape = f"{len(matrices)} matrices of shapes {sorted({m.shape for m in matrices})}"
        if len(matrices) == states and matrices[0].shape == (actions, states):
            shape = "(S, A, S): pass np.transpose(R, (1, 0, 2))"
    else:
        fits = _is_sparse(R) and R.shape == (states, actions)
        table = R if _is_sparse(R) and not fits else checks.numeric("R", R.toarray() if fits else R)
        if table.shape == (states,):
            if (lost := checks.first_where(terminal & (table != 0))) is not None:
                raise ValueError(
                    f"R[{lost[0]}] is {table[lost]}, but R of shape (S,) is paid on leaving a "
                    f"state and state {lost[0]} is terminal: set it to 0, or give R as "
                    "(A, S, S) to pay on entering"
                )
            return [np.broadcast_to(table[:, None], square)] * actions
        if table.shape == (states, actions):
            return [np.broadcast_to(column[:, None], square) for column in table.T]
        shape = str(table.shape)
    raise ValueError(
        f"R must have shape (S,) = ({states},), (S, A) = {states, actions} or "
        f"(A, S, S) = {actions, *square}, got {shape}"
    )


def terminal_states(terminal: object, axes: Axes, states: int) -> Array:
    """A Series of booleans is read by label. In one that lists states, the index means nothing."""
    if is_labelled(terminal) and np.asarray(terminal).dtype.kind == "b":
        terminal = aligned("terminal", terminal, axes[0], fill=False)
    return terminal_flags(None if terminal is None else axes[0].place(terminal), states)


def arguments_of(
    pair: Array,
    columns: list[Array],
    terminal: Array,
    axes: Axes,
    start: object,
    mask: object,
    noise: object,
) -> dict[str, Any]:
    shape = (len(terminal), axes[1].size or 0)
    mask = np.ones(shape, bool) if mask is None else aligned("mask", mask, *axes)
    mask = checks.flags("mask", mask, shape) | terminal[:, None]
    if is_labelled(start):
        start = aligned("start", start, axes[0], fill=np.asarray(start).dtype.type(0).item())
    elif isinstance(start, Mapping):
        shares, start = start, np.zeros(len(terminal))
        places = checks.indices("start's states", axes[0].place(list(shares)), len(terminal))
        start[places] = checks.numeric("start", list(shares.values()))
    elif np.isscalar(start) or (start is not None and axes[0].has(start)):
        start = axes[0].place(start)
    start = start_distribution(~terminal if start is None else start, len(terminal))
    if (at := checks.first_where(terminal & (start > 0))) is not None:
        raise ValueError(
            f"state {axes[0].label(at[0])!r} is terminal, so no episode can start there: "
            "change start"
        )
    return {
        "outcomes": tabulate(pair, columns, terminal, mask),
        "n_actions": shape[1],
        "start": start,
        "mask": mask,
        "reward_noise": aligned("reward_noise", noise, *axes),
    }


def read_arrays(
    P: object, R: object, terminal: object, start: object, mask: object, noise: object
) -> dict[str, Any]:
    axes = Axis("state"), Axis("action")
    matrices = _by_action("P", P, axes[0])
    if not matrices:
        raise ValueError("P must have shape (A, S, S), or be a list of A sparse (S, S) matrices")
    actions, states = len(matrices), matrices[0].shape[0]
    for action, matrix in enumerate(matrices):
        if matrix.shape != (states, states):
            raise ValueError(
                f"P must have shape (A, S, S), but P[{action}] has shape {matrix.shape}: "
                "if yours is (S, A, S), pass np.transpose(P, (1, 0, 2)), and likewise an R of "
                "that shape"
            )
    checks.problem_size(states, actions)
    if sum(m.size for m in matrices if not _is_sparse(m)) > _MAX_DENSE:
        raise ValueError(f"a dense P may have up to {_MAX_DENSE:,} entries: use sparse matrices")
    outcomes = sum(m.nnz if _is_sparse(m) else np.count_nonzero(m) for m in matrices)
    checks.problem_size(states, actions, int(outcomes))
    axes[0].size, axes[1].size = states, actions
    terminal = terminal_states(terminal, axes, states)

    parts = []
    for action, rewards in enumerate(_reward_matrices(R, axes, actions, terminal)):
        rows, columns, probability = _entries(matrices[action])
        pair = rows.astype(np.int64) * actions + action
        parts.append((pair, probability, columns, _look_up(rewards, rows, columns)))
    pair, *table = map(np.concatenate, zip(*parts, strict=True))
    table.append(np.zeros(len(pair), bool))
    return arguments_of(pair, table, terminal, axes, start, mask, noise)
