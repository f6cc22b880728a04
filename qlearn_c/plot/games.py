"""A game's strategies, and how they fare against a deviation, a best response or a stranger."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._support.extras import require
from .._support.intervals import estimate
from .._support.native import Array
from ..problems.problem import Problem
from ..training.result import Result
from .axes import COLOURS, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def game_of(result: object) -> Problem:
    game = result.internals.batch.problem if isinstance(result, Result) else None
    if game is None or game.n_agents == 1:
        raise TypeError(f"expected the result of a game, got {type(result).__name__}")
    return game


def noun_for(game: Problem) -> str:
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
    game, paths = game_of(result), result.impulse_response(agent, periods, action=action)
    found, ax = estimate(paths.reshape(-1, *paths.shape[-2:])), axes_for(ax)
    still = action is None and (paths == paths[..., :1, :]).all()
    role = ", who already plays its best response" if still else ", who deviates"
    for k in range(game.n_agents):
        label, colour = f"agent {k}" + role * (k == agent), COLOURS[k % len(COLOURS)]
        ax.plot(found.mean[:, k], marker="o", markersize=4, color=colour, label=label)
        band = range(periods + 1), found.low[:, k], found.high[:, k]
        ax.fill_between(*band, color=colour, alpha=0.2, linewidth=0)
    for label, benchmark, dashes in (
        ("monopoly", game.terms.monopoly, "--"),
        ("Nash", game.terms.nash, ":"),
    ):
        if benchmark is not None and np.isfinite(level := benchmark.actions.mean()):
            ax.axhline(level, color="0.3", linestyle=dashes, linewidth=1, label=label)
    ax.xaxis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True))
    ax.set(xlabel="period", ylabel=f"mean {noun_for(game)}")
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax


def best_response(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each agent's own value against its best response's, with a point for each run.

    A point's height above the diagonal is its exploitability.
    """
    agents, best, ax = game_of(result).n_agents, result.best_response(), axes_for(ax, (5.4, 5))
    own, most = (np.reshape(each, (-1, agents)) for each in (best.own_value, best.value))
    for k in range(agents):
        style = {
            "color": COLOURS[k % len(COLOURS)],
            "alpha": max(0.1, min(0.9, 8 / len(own) ** 0.5)),
        }
        ax.plot(
            own[:, k], most[:, k], "o", markersize=4, markeredgewidth=0, label=f"agent {k}", **style
        )
    ax.axline((own.min(), own.min()), slope=1, color="0.3", linewidth=1, label="no gain")
    found = "its best response" if best.exact else "the best response that was found"
    ax.set(xlabel="value of its own strategy", ylabel=f"value of {found}")
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax


def cross_play(result: Result, *, ax: Axes | None = None) -> Axes:
    """The gain, or else agent 0's payoff, when it meets the other agents of another run."""
    terms, payoffs, ax = game_of(result).terms, result.cross_play(), axes_for(ax, (6, 5))
    shown: Array = terms.gain(payoffs)
    label = "agent 0's payoff" if np.isnan(shown).any() or not result.curve.per_step else "gain"
    shown = shown if label == "gain" else payoffs[..., 0]
    ax.figure.colorbar(ax.imshow(shown, interpolation="nearest"), ax=ax, label=label)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True))
    ax.set(xlabel="the other agents' run", ylabel="agent 0's run")
    if len(shown) > 1:
        apart = shown[~np.eye(len(shown), dtype=bool)].mean()
        ax.set_title(
            f"{shown.diagonal().mean():.3g} with its own run, {apart:.3g} with another",
            fontsize="medium",
        )
    return ax
