"""Pictures, with matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Colours are viridis and the Okabe-Ito set, which colour-blind readers can tell apart.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.extras import require
from .._support.native import Array
from ..article.game import ArticleRun
from ..article.table import QTable
from ..exact.evaluation import evaluate
from ..exact.solving import Solution, solve
from ..problems.mdp import MDP
from ..studies.statistics import Estimate, estimate
from ..studies.study import Study
from ..studies.tabulation import label_of, text_of
from ..training.result import Result
from ..training.train import train
from .board import Board, plain

__all__ = ["animation", "curves", "policy", "sensitivity"]

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_FIGURES = {
    "returns": "return of an episode",
    "lengths": "steps of an episode",
    "greedy": "exact return of the greedy policy",
    "mean_return": "mean return over training",
    "final_return": "exact return of the final policy",
}


def _axes(ax: Any, size: tuple[float, float] = (7, 4.4)) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="compressed")[1]


def _styles(ax: Any) -> Iterator[dict[str, str]]:
    """Goes on from the lines that an earlier call drew on the same axes."""
    styles = [{"color": c, "linestyle": d} for d in _DASHES for c in _COLOURS]
    drawn = sum(line.get_gid() == "series" for line in ax.lines)
    return itertools.islice(itertools.cycle(styles), drawn, None)


def _band(ax: Any, x: Array, values: Estimate, label: str, **style: Any) -> None:
    known = ~np.isnan(values.mean)
    x, mean, low, high = (np.asarray(each)[known] for each in (x, *values[:3]))
    style.setdefault("marker", "o" if len(x) == 1 else None)
    # Matplotlib keeps a label that starts with an underscore out of the legend.
    ax.plot(
        x, mean, label=plain(label).replace("_", "\u200b_", label[:1] == "_"), gid="series", **style
    )
    if style.get("linestyle") == "none":
        ax.vlines(x, low, high, color=style["color"])
    else:
        ax.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)


def _finish(ax: Any, xlabel: str, figure: str) -> Any:
    ax.set(xlabel=plain(xlabel), ylabel=_FIGURES.get(figure, figure))
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small", ncols=1 + len(ax.lines) // 12)
    return ax


def _optimum(ax: Any, mdp: MDP | None, cases: set[tuple[float, int]]) -> None:
    """A line at the optimal policy's return, for each distinct (gamma, time limit)."""
    drawn = {line.get_label() for line in ax.lines}
    for gamma, limit in sorted(cases) if mdp else ():
        try:
            best = evaluate(mdp, solve(mdp, gamma).policy, time_limit=limit)
        except ValueError:  # unbounded values: there is no optimum to draw
            continue
        if (label := f"optimal policy: {best:.4g}") not in drawn:
            ax.axhline(best, color="0.3", linestyle=(0, (4, 2)), linewidth=1, label=label)
            drawn.add(label)


def policy(
    source: Result | Solution | QTable | ArticleRun,
    *,
    run: int = 0,
    tie: float = 1e-4,
    ax: Any = None,
) -> Any:
    """The greedy arrows over a map of the states' values.

    Every action whose value is within the share `tie` of the best gets an arrow.
    """
    source = source.table if isinstance(source, ArticleRun) else source
    if isinstance(source, Result):
        grid, q = source.grid, source.to_table(run).values
    elif isinstance(source, Solution):
        grid, q = source.mdp.grid, source.q.astype(np.float32)
    elif isinstance(source, QTable):
        grid, q = source.grid, source.values
    else:
        raise TypeError(f"expected a result, a solution or a table, got {type(source).__name__}")
    board = Board(grid, checks.real("tie", tie, 0, 1))
    ax = _axes(ax, board.figure_size)
    board.paint(ax, q, board.value_range([q]))
    return ax


def curves(
    source: Result | Study | Mapping[str, Result],
    figure: str = "returns",
    *,
    optimum: bool = True,
    ax: Any = None,
) -> Any:
    """Learning curves: the mean over runs, its 95% band, and the optimal policy's return.

    `source` is a result, results by label, or a study. `figure` is "returns", "lengths", or
    for a result trained with `exact_curve=True`, "greedy".
    """
    checks.one_of("figure", figure, ("returns", "lengths", "greedy"))
    if isinstance(source, Study):
        settings, models = source.settings, [source.mdp]
        lines = [
            (label_of(each), source.edges(index), source.curve(index, figure))
            for index, each in enumerate(source.configurations)
        ]
    else:
        results = {source.settings.algorithm: source} if isinstance(source, Result) else source
        if not isinstance(results, Mapping) or {type(r) for r in results.values()} != {Result}:
            raise TypeError("expected a result, a study, or a dict of results by label")
        settings, models = [r.settings for r in results.values()], [r.mdp for r in results.values()]
        lines = []
        for label, result in results.items():
            curve = result.curve
            if (values := getattr(curve, figure)) is None:
                raise ValueError(f"{label} has no greedy curve: train it with exact_curve=True")
            lines.append((str(label), curve.edges, estimate(np.atleast_2d(values))))
    if len({each.unit for each in settings}) > 1:
        raise ValueError("some of these count steps and some episodes: plot them apart")

    ax = _axes(ax)
    for (label, edges, values), style in zip(lines, _styles(ax), strict=False):
        _band(ax, edges[1:], values, label, **style)
    if optimum and figure != "lengths" and len(set(models)) == 1:
        _optimum(ax, models[0], {(each.gamma, each.time_limit) for each in settings})
    return _finish(ax, settings[0].unit, figure)


def sensitivity(study: Study, parameter: str, figure: str | None = None, *, ax: Any = None) -> Any:
    """A study's figure against one setting, with a line for each choice of the others."""
    if not isinstance(study, Study):
        raise TypeError(f"expected a study from ql.sweep, got {type(study).__name__}")
    configurations, figure = study.configurations, figure or study.metric
    checks.one_of("grid setting", parameter, dict.fromkeys(n for c in configurations for n in c))
    lines: dict[str, list[tuple[Any, Estimate]]] = {}
    for index, each in enumerate(configurations):
        if parameter in each:
            point = each.pop(parameter), study.estimate(index, figure)
            lines.setdefault(label_of(each) if each else "mean and 95% interval", []).append(point)
    values = list(dict.fromkeys(value for points in lines.values() for value, _ in points))
    numeric = all(isinstance(value, int | float) for value in values)

    ax = _axes(ax)
    shifts = np.linspace(-0.2, 0.2, len(lines) + 2)[1:-1]  # so that error bars do not overlap
    for (label, points), shift, style in zip(lines.items(), shifts, _styles(ax), strict=False):
        x = np.array([value if numeric else values.index(value) + shift for value, _ in points])
        order = x.argsort()
        series = Estimate(*np.array([point for _, point in points])[order].T)
        style = style if numeric else {**style, "linestyle": "none"}
        _band(ax, x[order], series, label, marker="o", markersize=4, **style)
    if not numeric:
        ax.set_xticks(range(len(values)), [plain(text_of(value)) for value in values])
    elif min(values) > 0 and max(values) >= 100 * min(values):
        ax.set_xscale("log")
    return _finish(ax, parameter, figure)


def animation(
    env: Any, *, frames: int = 40, tie: float = 1e-4, ax: Any = None, **settings: Any
) -> Any:
    """Trains one run with `train`'s settings, and returns a `FuncAnimation` of its table.

    Save it with `.save("learning.gif")`. In a notebook it plays by itself.
    """
    tie, frames = checks.real("tie", tie, 0, 1), checks.integer("frames", frames, 1, 10_000)
    animate = require("matplotlib.animation", "plot").FuncAnimation
    shots: list[tuple[str, Array]] = []

    def shoot(result: Result) -> bool:
        if result.grid is None:
            return True
        unit = result.settings.unit
        done = int(np.ravel(getattr(result, unit))[0])
        if done >= result.curve.edges[len(shots) + 1]:
            shots.append((f"after {done:,} {unit}", result.to_table().values))
        return False

    board = Board(train(env, **settings, bins=frames, callback=shoot).grid, tie)
    ax, limits = _axes(ax, board.figure_size), board.value_range([q for _, q in shots])

    def show(index: int) -> None:
        board.paint(ax, shots[index][1], limits)
        ax.set_title(shots[index][0])

    show(0)
    film = animate(ax.figure, show, len(shots), interval=200)
    film._repr_html_ = film.to_jshtml
    return film
