"""Values and greedy actions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.grid import UNVISITED, learned_actions
from .._support.native import Array
from ..article.game import ArticleRun
from ..article.table import QTable
from ..engine.batch import Batch
from ..exact.solution import Solution
from ..problems.conversion import as_problem
from ..problems.problem import Problem
from ..training.agent import Agent
from ..training.result import Result
from ..training.train import train
from .axes import axes_for, film
from .boards import Board
from .convergence import some_iterations
from .tables import draw_table
from .variables import Slice, Variable, draw_actions, problem_of

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes


def has_variables(problem: Problem) -> bool:
    """Whether its observations are more than the numbers of its states."""
    return problem.grid is None and problem.numbering[0].kind not in ("number", "label")


def _learned(q: Array, initial: float | None = None) -> Array:
    """The table, with NaN in the states whose values are as they started."""
    return np.where((learned_actions(q, initial or 0) == UNVISITED)[:, None], np.nan, q)


def board(problem: object, *, ax: Axes | None = None) -> Axes:
    """The bare board of a map, a `Game`, FrozenLake or CliffWalking, before any learning."""
    bare = Board(problem.grid if hasattr(problem, "grid") else as_problem(problem).grid)
    ax = axes_for(ax, bare.figure_size)
    bare.draw_cells(ax)
    return ax


def _draw_states_met(batch: Batch, run: int, tie: float, ax: Axes | None) -> Axes:
    learner, run = batch.learner(), checks.integer("run", run, 0, len(batch) - 1)
    if not (states := learner.states(run)):
        raise ValueError("it has met no state yet: train it first")
    order = (
        np.argsort(states)
        if batch.problem.numbering[0].kind == "number"
        else np.arange(len(states))
    )
    q = _learned(learner.values(run)[order], batch.settings.initial_q)
    return draw_table(batch.problem, q, run, tie, ax, [states[each] for each in order])


def policy(
    source: Result | Agent | Solution | QTable | ArticleRun,
    x: Variable = None,
    y: Variable = None,
    *,
    at: Mapping[Any, float] | None = None,
    run: int = 0,
    tie: float = 1e-4,
    ax: Axes | None = None,
) -> Axes:
    """The greedy arrows over a map of the states' values.

    Every action whose value is within the share `tie` of the best gets an arrow. A state whose
    values have not moved is left blank.

    Without a board, it is the greedy action over the variables `x` and `y`, as in `values`; or
    without variables, a table of states and actions.
    """
    tie = checks.real("tie", tie, 0, 1)
    if isinstance(source, Result | Agent | Solution) and has_variables(problem_of(source)):
        return draw_actions(Slice(source, run, x, y, at), ax)
    if isinstance(source, Result | Agent) and source.settings.sparse:
        return _draw_states_met(source.internals.batch, run, tie, ax)
    source = source.table if isinstance(source, ArticleRun) else source
    problem: Any = source.internals.batch.problem if isinstance(source, Result | Agent) else None
    if isinstance(source, Result):
        table = source.to_table(run)
        grid, q = table.grid, _learned(table.values, source.settings.initial_q)
    elif isinstance(source, Agent):
        grid, q = source.grid, _learned(source.q, source.settings.initial_q)
    elif isinstance(source, Solution):
        problem, grid, q = source.mdp, source.mdp.grid, source.q.astype(np.float32)
    elif isinstance(source, QTable):
        grid, q = source.grid, _learned(source.values)
    else:
        raise TypeError(
            f"expected a result, a solution or a table, got {type(source).__name__}: "
            "plot.board draws a problem alone"
        )
    if grid is None and problem is not None:
        return draw_table(problem, q, run, tie, ax)
    drawn = Board(grid, tie)
    ax = axes_for(ax, drawn.figure_size)
    drawn.paint(ax, q, drawn.value_range([q]))
    return ax


def animation(
    env: object, *, frames: int = 40, tie: float = 1e-4, ax: Axes | None = None, **settings: Any
) -> FuncAnimation:
    """Trains one run with `train`'s settings, and returns a `FuncAnimation` of its table.

    Given a solution with `record=True` in place of a problem, it shows that one's iterations.
    Save it with `.save("learning.gif")`. In a notebook it plays by itself.
    """
    tie, frames = checks.real("tie", tie, 0, 1), checks.integer("frames", frames, 1, 10_000)
    shots: list[tuple[str, Array]] = []

    def shoot(result: Result) -> bool:
        if result.grid is None:
            return True
        unit = result.settings.unit
        done = int(np.ravel(getattr(result, unit))[0])
        if done >= result.curve.edges[len(shots) + 1]:
            q = _learned(result.to_table().values, result.settings.initial_q)
            shots.append((f"after {done:,} {unit}", q))
        return False

    if isinstance(env, Solution):
        for number, (v, actions) in some_iterations(env, frames).items():
            chosen = actions[:, None] == np.arange(env.mdp.n_actions)
            shots.append((f"iteration {number:,}", np.where(chosen, v[:, None], -np.inf)))
        drawn = Board(env.mdp.grid, tie)
    else:
        drawn = Board(train(env, **settings, bins=frames, callback=shoot).grid, tie)
    ax, limits = axes_for(ax, drawn.figure_size), drawn.value_range([q for _, q in shots])

    def show(index: int) -> None:
        drawn.paint(ax, shots[index][1], limits)
        ax.set_title(shots[index][0])

    return film(ax, show, len(shots), 200)
