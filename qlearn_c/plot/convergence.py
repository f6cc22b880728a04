"""How value or policy iteration approaches the optimum."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._support.extras import require
from ..exact.solution import Iteration, Solution
from ..problems.listing import listed_states
from .axes import axes_for, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def some_iterations(solution: object, most: int) -> dict[int, Iteration]:
    """Returns the first few and then ever fewer, by their numbers from 1."""
    if not isinstance(solution, Solution) or not solution.iterations:
        raise ValueError("this needs a solution's iterations: solve with record=True")
    count = len(solution.iterations)
    numbers = (
        range(1, count + 1) if count <= most else np.geomspace(1, count, most).round().tolist()
    )
    return {int(k): solution.iterations[int(k) - 1] for k in numbers}


def iterations(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """A line of the states' values after each of up to ten iterations, from `record=True`.

    For a board, `animation(solution)` shows the arrows too.
    """
    shown, space = some_iterations(solution, 10), solution.mdp.numbering[0]
    states, ax = listed_states(solution.mdp), axes_for(ax)
    colours = require("matplotlib", "plot").colormaps["viridis_r"](np.linspace(0.15, 1, len(shown)))
    named = space.kind == "dict" and len(space.parts) == 1
    along = states + space.parts[0].start if named else states
    for (number, each), colour in zip(shown.items(), colours, strict=True):
        ax.plot(
            along,
            each.v[states],
            color=colour,
            label=f"{number:,}",
            marker="." * (len(states) < 40),
        )
    ax.xaxis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True))
    ax.set(xlabel=plain(space.labels[0]) if named else "state", ylabel="value")
    ax.grid(alpha=0.25)
    ax.legend(title="iteration", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax
