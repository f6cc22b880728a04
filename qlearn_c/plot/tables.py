"""Action values as a table, for a problem that has no board."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.native import Array
from ..problems.listing import listed_states, one_line
from ..problems.problem import Problem
from .axes import axes_for, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 50
"""Along an axis. A larger table names every nth."""
_MOST_LETTERS = 30
_MOST_NUMBERS = 8
"""The most numbers written in a row. A wider table shows colours alone."""


def _ticks(numbers: Array, label_of: Callable[[int], object]) -> tuple[list[int], list[str]]:
    places = list(range(0, len(numbers), -(-len(numbers) // _MOST_NAMES)))
    texts = [one_line(label_of(int(numbers[k]))) for k in places]
    cut = (
        text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 1]}…" for text in texts
    )
    return places, list(map(plain, cut))


def draw_table(
    problem: Problem,
    q: Array,
    run: int,
    tie: float,
    ax: Axes | None,
    named: list[Any] | None = None,
) -> Axes:
    """A row for each state, and a dot on its greedy actions. Masked and NaN cells stay blank.

    `named` has the state for each row of `q`, unless those are the states' numbers.
    """
    observations, actions = problem.numbering
    states = listed_states(problem, run) if named is None else np.arange(len(named))
    values = np.where(np.isfinite(q[states]), q[states], np.nan)
    height, width = np.minimum(values.shape, _MOST_NAMES)
    ax = axes_for(ax, (3.5 + min(0.7 * width, 9), 1.6 + 0.22 * max(height, 6)))
    image = ax.imshow(values, aspect="auto", interpolation="nearest")
    best = np.fmax.reduce(values, axis=1, keepdims=True)
    rows, columns = np.nonzero(values >= best - tie * np.abs(best))
    size = max(2, 30 * min(1, _MOST_NAMES / max(values.shape)))
    small = len(values) <= _MOST_NAMES and values.shape[1] <= _MOST_NUMBERS
    ax.scatter(columns - 0.4 * small, rows, size, "white", edgecolors="black", linewidths=size / 40)
    for row, column in np.argwhere(~np.isnan(values)) if small else ():
        colour = "k" if np.asarray(image.norm(values[row, column])) > 0.55 else "w"
        font = {"color": colour, "size": "small", "ha": "center", "va": "center"}
        ax.text(column, row, f"{values[row, column]:.4g}", fontdict=font)
    places, names = _ticks(np.arange(q.shape[1]), actions.value)
    slanted = len(names) * max(map(len, names)) > 6 * min(width, 13)
    ax.set_xticks(places, names, rotation=40 * slanted, ha="right" if slanted else "center")
    ax.set_yticks(*_ticks(states, observations.value if named is None else named.__getitem__))
    ax.set(xlabel="action (a dot marks the greedy one)", ylabel="state")
    ax.figure.colorbar(image, ax=ax, label="action value")
    return ax
