"""A repeated game's strategies, and their response to a deviation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._support import checks
from .._support.extras import require
from .._support.intervals import estimate
from ..problems.games.repeated import RepeatedGame
from ..training.result import Result
from .axes import COLOURS, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _game_of(result: object) -> RepeatedGame:
    game = result.internals.batch.problem if isinstance(result, Result) else None
    if not isinstance(game, RepeatedGame):
        raise TypeError(f"expected the result of a RepeatedGame, got {type(result).__name__}")
    return game


def _noun(game: RepeatedGame) -> str:
    return "price" if "pricing" in game.name else "bid" if "auction" in game.name else "action"


def impulse_response(
    result: Result,
    agent: int = 0,
    periods: int = 15,
    *,
    action: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """`result.impulse_response`, as a mean over runs with its 95% band."""
    game, paths = _game_of(result), result.impulse_response(agent, periods, action=action)
    found, ax = estimate(paths.reshape(-1, *paths.shape[-2:])), axes_for(ax)
    still = action is None and (paths == paths[..., :1, :]).all()
    role = ", who already plays its best response" if still else ", who deviates"
    for k in range(game.n_agents):
        label, colour = f"agent {k}" + role * (k == agent), COLOURS[k % len(COLOURS)]
        ax.plot(found.mean[:, k], marker="o", markersize=4, color=colour, label=label)
        band = range(periods + 1), found.low[:, k], found.high[:, k]
        ax.fill_between(*band, color=colour, alpha=0.2, linewidth=0)
    for label, benchmark, dashes in (("monopoly", game.monopoly, "--"), ("Nash", game.nash, ":")):
        if benchmark is not None:
            level = benchmark.actions.mean()
            ax.axhline(level, color="0.3", linestyle=dashes, linewidth=1, label=label)
    ax.xaxis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True))
    ax.set(xlabel="period", ylabel=f"mean {_noun(game)}")
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax


def strategy(
    result: Result,
    agent: int = 0,
    rival: int | None = None,
    *,
    run: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """An agent's greedy action, by its own last action and a rival's.

    The rest of the state is as training left it. With no memory, it draws each action's value.
    """
    game, batch = _game_of(result), result.internals.batch
    agent = checks.integer("agent", agent, 0, game.n_agents - 1)
    rival = checks.integer(
        "rival", int(not agent) if rival is None else rival, 0, game.n_agents - 1
    )
    if rival == agent:
        raise ValueError(f"rival is agent {agent} itself: name another")
    run, noun = checks.integer("run", run, 0, len(batch) - 1), _noun(game)
    values, own = batch.learners[agent].values(run), game.action_values[agent]
    ax = axes_for(ax, (6, 4.8))
    if game.memory == 0:
        ax.plot(own, values[0, : len(own)], marker="o", color=COLOURS[0])
        ax.set(xlabel=f"agent {agent}'s {noun}", ylabel="value")
        ax.grid(alpha=0.25)
        return ax

    last, strides, counts = int(batch.runs["state"][run]), game.strides, game.action_counts
    across, up = (
        (np.arange(counts[k]) - last // strides[k] % counts[k]) * strides[k] for k in (agent, rival)
    )
    chosen = own[values[last + up[:, None] + across].argmax(axis=-1)]
    image = ax.imshow(chosen, origin="lower", aspect="auto", vmin=own.min(), vmax=own.max())
    for k, axis in ((agent, ax.xaxis), (rival, ax.yaxis)):
        ticks = range(0, counts[k], -(-counts[k] // 8))
        axis.set_ticks(ticks, [f"{game.action_values[k][tick]:.3g}" for tick in ticks])
        axis.set_label_text(f"agent {k}'s last {noun}")
    marks = own if len(own) <= 5 else None
    ax.figure.colorbar(image, ax=ax, label=f"agent {agent}'s greedy {noun}", ticks=marks)
    return ax
