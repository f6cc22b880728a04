"""Values and greedy actions over one or two of an observation's variables."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.extras import require
from .._support.grid import UNVISITED, learned_actions
from .._support.native import Array
from ..engine.batch import Batch
from ..exact.solution import Solution
from ..problems.problem import Problem
from ..problems.spaces import Space
from ..training.agent import Agent
from ..training.prediction import Prediction
from ..training.result import Result
from .axes import COLOURS, axes_for, plain
from .boards import Board

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 160
"""Along a continuous variable; an integer one with more values than twice this is thinned out."""

Variable = str | int | None


def problem_of(source: object) -> Problem:
    if isinstance(source, Result | Prediction | Agent):
        return source.internals.batch.problem
    if not isinstance(source, Solution):
        raise TypeError(
            f"expected a result, a prediction, an agent or a solution, got {type(source).__name__}"
        )
    return source.mdp


class Slice:
    """A run's action values on a grid of one or two variables, with the others held still."""

    def __init__(
        self, source: Any, run: int, x: Variable, y: Variable, at: Mapping[Any, float] | None
    ) -> None:
        self.problem = problem = problem_of(source)
        if problem.n_agents > 1:
            raise ValueError(
                "this game has several agents: draw result.to_agent(agent=0), or plot.strategy"
            )
        solved, self._space = isinstance(source, Solution), problem.numbering[0]
        self._tiles, self._thinned = (
            None if solved else source.settings.tiles,
            not problem.grid_of(0),
        )
        if not self._space.numeric:
            raise ValueError(
                "these states are not made of numbers, so they have no axes: use rows()"
            )
        if solved and source.horizon and self._thinned:
            steps = Space("number", source.horizon, label="step")
            self._space = Space("tuple", parts=(self._space, steps))
        self._held = {self._index(name): value for name, value in (at or {}).items()}
        named = [None if each is None else self._index(each) for each in (x, y)]
        free = (d for d in range(len(self._space.labels)) if d not in {*named, *self._held})
        self.shown = [
            d for d in (next(free, None) if n is None else n for n in named) if d is not None
        ]
        if not self.shown or len({*self.shown, *self._held}) < len(self.shown) + len(self._held):
            raise ValueError("x, y and at must name different variables, and leave one to draw")

        if (
            not solved
            and source.settings.sparse
            and (met := source.internals.batch.learner().index)
        ):
            run = checks.integer("run", run, 0, len(met.met) - 1)
            # The other variables are as in the first state met, since their least may never occur.
            for first in replace(met, met=np.minimum(met.met, 1)).states(run):
                others = enumerate(self._space.flatten(first))
                self._held = {d: x for d, x in others if d not in self.shown} | self._held

        self._along = list(map(self._points, range(len(self._space.labels))))
        grid = [self._space.assemble(point) for point in itertools.product(*self._along)]
        q = (
            self._solved(source, grid)
            if solved
            else self._learned(source.internals.batch, run, grid)
        )
        q = q.reshape(*map(len, self._along), -1)
        q = np.moveaxis(q, self.shown, range(len(self.shown)))
        self.points = [np.array(self._along[d]) for d in self.shown]
        self.q = q.reshape(*map(len, self.points), -1)
        """(x, actions) or (x, y, actions); NaN where nothing has been learned."""

    def _index(self, name: str | int) -> int:
        labels = self._space.labels
        if isinstance(name, str):
            return labels.index(checks.one_of("variable", name, labels))
        return checks.integer("a variable's index", name, 0, len(labels) - 1)

    def _points(self, d: int) -> list[object]:
        variable = self._space.variables[d]
        if d in self._held:
            return [self._held[d]]
        if variable.kind == "number":
            values = range(variable.start, variable.start + variable.count)
            stride = -(-len(values) // (2 * _POINTS)) if self._thinned else 1
            return list(values[::stride] if d in self.shown else values[:1])
        assert self._tiles is not None
        low, high = self._tiles.low[d], self._tiles.high[d]
        count = _POINTS if d in self.shown else 1
        return list((low + (high - low) * (np.arange(count) + 0.5) / count).tolist())

    def _solved(self, solution: Solution, points: list[Any]) -> Array:
        space, q = self.problem.numbering[0], np.empty((len(points), self.problem.n_actions))
        pairs = [(each, 0) for each in points] if self._space is space else points
        states, steps = np.array([(space.number(each), step) for each, step in pairs]).T
        for step in np.unique(steps).tolist():
            q[steps == step] = solution.at_step(step)[0][states[steps == step]]
        return np.where(solution.mdp.structure.terminal[states, None], np.nan, q)

    @staticmethod
    def _learned(batch: Batch, run: int, observations: list[object]) -> Array:
        run = checks.integer("run", run, 0, len(batch) - 1)
        rows, start = batch.learner().rows_of(observations, run), batch.settings.initial_q or 0
        unmoved = (
            learned_actions(batch.q[run, rows.ravel()], start / batch.shapes.tilings) == UNVISITED
        )
        blank = unmoved.reshape(rows.shape).all(axis=1)
        masks = None if batch.shapes.predicts else batch.masks_at(run, observations)
        found = batch.learner().values_at(run, rows, masks)
        blank |= np.isneginf(found).all(axis=1)
        return np.where(blank[:, None], np.nan, found)

    def draw(self, ax: Axes, numbers: Array, label: str, **colours: Any) -> Any:
        """Returns the image, if there are two variables."""
        labels, ticker = self._space.labels, require("matplotlib.ticker", "plot")
        known, image = ~np.isnan(numbers), None
        if len(self.shown) == 1:
            ax.plot(self.points[0], numbers, color=COLOURS[0], marker=".", drawstyle="steps-mid")
            ax.set_ylabel(label)
            ax.grid(alpha=0.25)
        else:
            image = ax.pcolormesh(
                *self.points, numbers.T, shading="nearest", rasterized=True, **colours
            )
            ax.set_facecolor("0.92")
        for k, (d, axis) in enumerate(zip(self.shown, (ax.xaxis, ax.yaxis), strict=False)):
            axis.set_label_text(plain(labels[d]))
            if self._space.variables[d].kind == "number":
                axis.set_major_locator(ticker.MaxNLocator(integer=True))
                seen = self.points[k][known.any(axis=1 - k) if image else known]
                if len(seen):
                    (ax.set_xlim, ax.set_ylim)[k](seen[0] - 0.5, seen[-1] + 0.5)
        if not known.any():
            advice = "nothing was learned here:\ntry other values with at="
            ax.text(0.5, 0.5, advice, transform=ax.transAxes, ha="center", va="center")
        held = [
            f"{labels[d]} = {v[0]:.3g}" for d, v in enumerate(self._along) if d not in self.shown
        ]
        ax.set_title(plain(", ".join(held)), size="medium", wrap=True)
        return image


def values(
    source: Result | Prediction | Agent | Solution,
    x: Variable = None,
    y: Variable = None,
    *,
    at: Mapping[Any, float] | None = None,
    cost: bool = False,
    run: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The best action's value over two variables, by default the first two; or over the only one.

    A variable is given by its name or its index. The others are held where `at` says, or else at
    the middle of their range, and an integer at its first value. With `cost`, the value's
    negative is drawn: the cost-to-go. Where nothing has been learned is left blank.

    A solution with a horizon has `step` as its last variable. A prediction shows its state values.
    A problem that has a board shows them on that.
    """
    found, label = Slice(source, run, x, y, at), "cost-to-go" if cost else "value"
    numbers = found.q.max(axis=-1) * (-1 if cost else 1)
    if (grid := found.problem.grid_of(run)) is not None:
        board = Board(grid)
        ax = axes_for(ax, board.figure_size)
        board.draw_values(ax, numbers, label)
        return ax
    ax = axes_for(ax, (6, 4.6))
    if image := found.draw(ax, numbers, label, cmap="viridis"):
        ax.figure.colorbar(image, ax=ax, label=label)
    return ax


def draw_actions(found: Slice, ax: Axes | None) -> Axes:
    colours, count = require("matplotlib.colors", "plot"), found.q.shape[-1]
    first = found.problem.numbering[1].start
    best = np.where(np.isnan(found.q[..., 0]), np.nan, first + found.q.argmax(axis=-1))
    palette = colours.ListedColormap(COLOURS[:count]) if count < len(COLOURS) else "viridis"
    ax, whole = (
        axes_for(ax, (6, 4.6)),
        require("matplotlib.ticker", "plot").MaxNLocator(integer=True),
    )
    limits = {"vmin": first - 0.5, "vmax": first + count - 0.5}
    if image := found.draw(ax, best, "greedy action", cmap=palette, **limits):
        ax.figure.colorbar(image, ax=ax, label="greedy action", ticks=whole)
    else:
        ax.yaxis.set_major_locator(whole)
    return ax
