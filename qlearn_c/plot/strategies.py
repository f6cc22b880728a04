"""What a game's agents do: one agent's strategy, or every agent's last action."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.extras import require
from .._support.native import Array, lib
from ..problems.problem import Problem
from ..training.result import Result
from .axes import COLOURS, axes_for, plain
from .games import game_of, noun_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _shown(game: Problem, agent: int, rival: int | None) -> list[tuple[int, str, Array]]:
    """Returns the variables to draw along: each one's number, label and values."""
    space, terms, count = game.numbering[0], game.terms, len(game.numbering[0].variables)
    if game.environment != lib.QL_REPEATED:
        if rival is not None:
            raise ValueError("rival is for a RepeatedGame: leave it out")
        own = list(enumerate(space.variables))[:2]
        return [(k, plain(space.labels[k]), each.start + np.arange(each.count)) for k, each in own]
    rival = checks.integer(
        "rival", int(not agent) if rival is None else rival, 0, game.n_agents - 1
    )
    if rival == agent:
        raise ValueError(f"rival is agent {agent} itself: name another")
    return [
        (count - game.n_agents + k, f"agent {k}'s last {noun_for(game)}", terms.action_values[k])
        for k in (agent, rival)[:count]
    ]


def strategy(
    result: Result,
    agent: int | str = 0,
    rival: int | None = None,
    *,
    run: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """An agent's greedy action: by its own last action and a rival's or, in a simulator, by the
    first two variables that it sees.

    The rest of the state is as training left it. With no state, it draws each action's value.
    """
    game, batch = game_of(result), result.internals.batch
    if batch.settings.features:
        raise ValueError("this game has no dense table: use plot.policy(result.to_agent(agent=0))")
    agent = game.agent_number(agent)
    learner, run = batch.learner(agent), checks.integer("run", run, 0, len(batch) - 1)
    values, own, shown = (
        learner.values(run),
        game.terms.action_values[agent],
        _shown(game, agent, rival),
    )
    noun, space, ax = noun_for(game), game.numbering[0], axes_for(ax, (6, 4.8))
    if not shown:
        ax.plot(own, values[0, : len(own)], marker="o", color=COLOURS[0])
        ax.set(xlabel=f"agent {agent}'s {noun}", ylabel="value")
        ax.grid(alpha=0.25)
        return ax

    chosen, counts = (
        own[values[:, : len(own)].argmax(axis=1)],
        [v.count for v in game.numbering[0].variables],
    )
    if (rules := game.rules) is not None:
        chosen[np.bincount(rules.views_when_acting(agent), minlength=len(chosen)) == 0] = np.nan
    at: list[Any] = list(np.unravel_index(int(learner.runs["state"][run]), counts))
    for (k, _, _), places in zip(
        shown[::-1], np.ix_(*(np.arange(len(v)) for *_, v in shown[::-1])), strict=True
    ):
        at[k] = places
    chosen, label = chosen.reshape(counts)[tuple(at)], f"agent {agent}'s greedy {noun}"
    if len(shown) == 1:
        ax.plot(shown[0][2], chosen, marker="o", color=COLOURS[0])
        ax.xaxis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True))
        ax.set(xlabel=shown[0][1], ylabel=label)
        ax.grid(alpha=0.25)
        return ax
    held = [
        f"{plain(n)} {v.start + x}"
        for n, v, x in zip(space.labels, space.variables, at, strict=True)
        if not isinstance(x, np.ndarray)
    ]
    ax.set_title(", ".join(held[:4]) + ", …" * (len(held) > 4), fontsize="small")
    image = ax.imshow(chosen, origin="lower", aspect="auto", vmin=own.min(), vmax=own.max())
    for (_, name, along), axis in zip(shown, (ax.xaxis, ax.yaxis), strict=True):
        ticks = range(0, len(along), -(-len(along) // 8))
        axis.set_ticks(ticks, [f"{along[tick]:.3g}" for tick in ticks])
        axis.set_label_text(name)
    ax.figure.colorbar(image, ax=ax, label=label, ticks=own if len(own) <= 5 else None)
    return ax


def players(
    result: Result,
    columns: int | None = None,
    *,
    labels: list[str] | None = None,
    run: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """`result.last_actions` as a lattice, row by row, with so many columns; by default a square.

    `labels` name the actions.
    """
    game = game_of(result)
    actions = np.atleast_2d(result.last_actions)[
        checks.integer("run", run, 0, (result.runs or 1) - 1)
    ]
    square, count = math.isqrt(len(actions) - 1) + 1, game.n_actions
    columns = checks.integer("columns", square if columns is None else columns, 1, len(actions))
    if labels is not None and len(labels) != count:
        raise ValueError(f"labels must name each of {count} actions, got {len(labels)}")
    cells = np.append(actions, np.full(-len(actions) % columns, np.nan)).reshape(-1, columns)
    ax, few = axes_for(ax, (6.4, 5)), count <= len(COLOURS)
    colours = require("matplotlib.colors", "plot").ListedColormap(COLOURS[:count]) if few else None
    image = ax.imshow(cells, cmap=colours, vmin=-0.5, vmax=count - 0.5, interpolation="nearest")
    bar, ticks = (
        ax.figure.colorbar(image, ax=ax, label=f"greedy {noun_for(game)}"),
        range(0, count, -(-count // 12)),
    )
    shares = np.bincount(actions, minlength=count) / len(actions)
    texts = [
        f"{plain(str(labels[a])) if labels else a}" + f" ({shares[a]:.0%})" * few for a in ticks
    ]
    bar.set_ticks(ticks, labels=texts)
    ax.set(xticks=[], yticks=[])
    return ax
