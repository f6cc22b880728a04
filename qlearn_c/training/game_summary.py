"""A few lines on what a game's agents have learned."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._support.grid import counted
from .._support.intervals import estimate
from .._support.native import Array
from .._support.progress import silently
from ..engine.batch import Batch
from ..evaluation.games import SAMPLED_STEPS, final_payoffs, has_cycles, limit_play
from ..evaluation.scoring import is_per_step
from ..problems.games.repeated import RepeatedGame
from ..settings.calls import has_not_learned
from .state import Training
from .summary import NOT_LEARNED, settings_words, stopping_words

_SAMPLED_RUNS = 50


def _each(values: Array) -> str:
    return ", ".join(str(estimate(own)) for own in values.T)


def _cycles(batch: Batch, game: RepeatedGame) -> Iterator[str]:
    found = limit_play(batch)
    if game.nash is not None and not np.isnan(found.gain).any():
        low, high = game.nash.payoffs.mean(), game.monopoly.payoffs.mean()
        yield f"gain {estimate(found.gain)}, from Nash ({low:.5g}) to monopoly ({high:.5g})"
    yield f"payoffs per step in the limit cycle: {_each(found.payoffs)}"
    yield f"mean actions there: {_each(found.actions)}"
    if len(batch) == 1:
        verdict = "an equilibrium" if found.equilibrium[0] else "no equilibrium"
        yield f"the cycle has length {found.cycle_length[0]}, and is {verdict}"
        return
    shares = np.bincount(np.minimum(found.cycle_length, 3), minlength=4)[1:] / len(batch)
    lengths = ", ".join(f"{share:.1%}" for share in shares)
    yield f"cycles of length 1, 2 and more: {lengths}"
    yield f"in equilibrium: {found.equilibrium.mean():.1%} of the runs"


def _headline(state: Training) -> Iterator[str]:
    batch, game = state.batch, state.batch.problem
    if cell := batch.non_finite_cell():
        yield f"greedy play unknown: {cell}"
    elif has_not_learned(batch.settings, batch.runs["episodes"]):
        yield NOT_LEARNED
    elif isinstance(game, RepeatedGame) and has_cycles(batch):
        yield from _cycles(batch, game)
    elif not game.runnable:
        yield "greedy play unknown: its code is not saved; in Python, use score(env=...)"
    else:
        runs = range(min(len(batch), _SAMPLED_RUNS))
        try:
            payoffs = final_payoffs(batch, runs, state.seed, silently)[0]
        except ValueError as error:
            yield f"greedy play unknown: {error}"
            return
        measure = "rewards per step" if is_per_step(batch) else "returns"
        some = f"the first {len(runs)} runs, " * (len(runs) < len(batch))
        yield (
            f"{measure} of greedy play against each other: {_each(payoffs)} "
            f"({some}sampled in {SAMPLED_STEPS:,} steps a run)"
        )


def summarize_game(state: Training) -> str:
    batch = state.batch
    agents = [
        f"{each.policy}"
        + f", epsilon {each.epsilon}" * bool(each.epsilon and each.epsilon.extremes[1])
        if each.policy
        else f"{each.algorithm}, {settings_words(each)}"
        for each in batch.settings.learners
    ]
    alike = len(set(agents)) == 1
    return "\n".join(
        [
            *_headline(state),
            f"{batch.problem.name}, {counted(len(batch), 'run')}, seed {state.seed}, "
            f"in C ({state.backend})",
            *(
                [f"each agent: {agents[0]}"]
                if alike
                else (f"agent {k}: {w}" for k, w in enumerate(agents))
            ),
            f"{counted(int(batch.runs['steps'].sum()), 'step')} in all",
            *stopping_words(batch),
            *state.notes,
        ]
    )
