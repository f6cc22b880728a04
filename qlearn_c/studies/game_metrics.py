"""What a study keeps of each run of a game."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from .._support.native import Array, lib
from .._support.progress import Tick
from ..engine.batch import Batch
from ..evaluation import games, responses
from ..evaluation.strategies import described, groups_of, has_limit, limits_of
from ..exact.play import Unsettled
from ..problems.problem import Problem

LIMIT_PLAY = ("cycle_length", "equilibrium", "response")
RESPONSES = ("exploitability", "forgone")
"""The least of these is best."""
CROSS_PLAY = ("cross_return", "cross_gain")
_MOST_PAIRS = 2**24


def metrics_of(problem: Problem) -> list[str]:
    if problem.n_agents == 1:
        return []
    limit, table = any(map(has_limit, problem.variants)), any(g.rules for g in problem.variants)
    gain = limit or any(each.terms.has_gain for each in problem.variants)
    payoffs = [
        f"payoff_{k}"
        for k in range(problem.n_agents if problem.n_agents <= lib.QL_MAX_AGENTS else 1)
    ]
    return [
        *["gain"] * gain,
        *LIMIT_PLAY * limit,
        *payoffs,
        *RESPONSES * table,
        *CROSS_PLAY[: 1 + gain],
    ]


def _cross_payoffs(
    batch: Batch, diverged: Array, numbers: Sequence[int], seed: int, tick: Tick
) -> games.Payoffs:
    """Each run's agent 0 meets the other agents of the next run of its group, counting round."""
    runs = np.arange(len(batch))
    others = np.concatenate([np.roll(runs[own], -1) for _, own in groups_of(batch)])
    payoffs = games.cross_payoffs(batch, runs, others, numbers, seed, tick)
    unfit = ((others == runs) | diverged[others])[:, None]
    return payoffs._replace(
        mean=np.where(unfit, np.nan, payoffs.mean),
        per_step=np.where(unfit, np.nan, payoffs.per_step),
    )


def measured(
    batch: Batch, diverged: Array, numbers: Sequence[int], seed: int, tick: Tick
) -> dict[str, Array]:
    """A metric that cannot be found is left out."""
    game, found = batch.problem, dict[str, Array]()
    with contextlib.suppress(Unsettled):
        limits = list(limits_of(batch)) if has_limit(game) else []
        if limits:
            payoffs = rates = np.concatenate([each.payoffs for each in limits])
        else:
            payoffs, _, rates, _ = games.final_payoffs(batch, numbers, seed, tick)
        found |= {f"payoff_{k}": own for k, own in enumerate(payoffs.T[: lib.QL_MAX_AGENTS])}
        found["final_return"] = found["final_rate"] = payoffs.mean(axis=1)
        crossed, _, crossed_rates, _ = _cross_payoffs(batch, diverged, numbers, seed, tick)
        found |= {"cross_return": crossed.mean(axis=1)}
        found |= {"gain": game.terms.gain(rates), "cross_gain": game.terms.gain(crossed_rates)}
        if limits:
            paths = np.concatenate([each.impulse_response(0, 2, None) for each in limits])
            rivals = paths[:, :, 1:].mean(axis=2)
            found["response"], limit = rivals[:, 2] - rivals[:, 0], described(limits)
            found |= {"cycle_length": limit.cycle_length, "equilibrium": limit.equilibrium}
        if game.rules and responses.pairs_of(batch) <= _MOST_PAIRS:
            best = responses.exact_responses(batch, range(game.n_agents), tick)
            found |= {name: getattr(best, name).mean(axis=1) for name in RESPONSES}
    return found
