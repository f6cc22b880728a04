"""A few lines on what a game's agents have learned."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._support.grid import counted
from .._support.intervals import estimate
from .._support.native import Array, lib
from .._support.progress import silently
from ..engine.batch import Batch
from ..evaluation.games import final_payoffs, limit_play, sampled_steps
from ..evaluation.responses import exact_responses, pairs_of
from ..evaluation.scoring import is_per_step
from ..evaluation.strategies import has_limit
from ..exact.play import Unsettled
from ..problems.games.terms import Terms
from ..settings.calls import has_not_learned
from ..settings.options import Settings, distinct
from .state import Training
from .summary import NOT_LEARNED, guessing_words, settings_words, sparse_words, stopping_words

_SAMPLED_RUNS = 50
_SOLVED_PAIRS = 2**24
"""About a second's worth of best responses."""
_LISTED = 8

ONE_PERIOD = "no agent gains by deviating for one period, in the states that recur"


def _each(values: Array) -> str:
    if values.shape[1] <= lib.QL_MAX_AGENTS:
        return ", ".join(str(estimate(own)) for own in values.T)
    spread = f"from {values.min(axis=1).mean():.4g} to {values.max(axis=1).mean():.4g} within a run"
    return f"{estimate(values.mean(axis=1))} for the mean agent, and {spread}"


def _gain(terms: Terms, payoffs: Array) -> Iterator[str]:
    if terms.nash and terms.monopoly and not np.isnan(gain := terms.gain(payoffs)).any():
        low, high = terms.nash.payoffs.mean(), terms.monopoly.payoffs.mean()
        yield f"gain {estimate(gain)}, from Nash ({low:.5g}) to monopoly ({high:.5g})"


def _limit(batch: Batch) -> Iterator[str]:
    found = limit_play(batch)
    yield from _gain(batch.problem.terms, found.payoffs)
    yield f"payoffs per step in the long run: {_each(found.payoffs)}"
    yield f"mean actions there: {_each(found.actions)}"
    if len(batch) == 1:
        yield f"states that recur: {found.cycle_length[0]}"
        yield f"in equilibrium: {'yes' if found.equilibrium[0] else 'no'} (that is, {ONE_PERIOD})"
        return
    shares = np.bincount(np.minimum(found.cycle_length, 3), minlength=4)[1:] / len(batch)
    yield f"runs in which 1, 2 and more states recur: {', '.join(f'{s:.1%}' for s in shares)}"
    yield f"in equilibrium: {found.equilibrium.mean():.1%} of the runs (that is, {ONE_PERIOD})"


def _responses(batch: Batch) -> Iterator[str]:
    if not (runs := min(len(batch), _SOLVED_PAIRS // pairs_of(batch))):
        yield "The best responses take a while to find: best_response() gives them."
        return
    found = exact_responses(batch, range(batch.problem.n_agents), silently, runs)
    mutual, least = (
        int((found.exploitability == 0).all(axis=1).sum()),
        "at least " * (not found.exact),
    )
    words = (
        f"exploitability: {least}{estimate(found.exploitability.mean(axis=1))} for the mean agent"
    )
    if batch.problem.never_ends and (found.value > 0).all():
        words += f", who forgoes {found.forgone.mean():.1%} of its best response's value"
    yield words + f" (the first {runs:,} runs)" * (runs < len(batch))
    most = "at most " * bool(least)
    yield f"all agents play best responses in {most}{mutual:,} of {counted(runs, 'run')}"


def _sampled(state: Training) -> Iterator[str]:
    batch = state.batch
    runs = range(min(len(batch), 1 if batch.problem.steps_in_python else _SAMPLED_RUNS))
    payoffs, _, per_step, unknown = final_payoffs(batch, runs, state.seed, silently)
    yield from _gain(batch.problem.terms, per_step)
    measure = "rewards per step" if is_per_step(batch) else "returns"
    some = f"the first {len(runs)} runs, " * (len(runs) < len(batch))
    yield (
        f"{measure} of greedy play against each other: {_each(payoffs)} "
        f"({some}sampled in {sampled_steps(batch):,} steps a run)"
    )
    yield from guessing_words(unknown)


def _headline(state: Training) -> Iterator[str]:
    batch, game = state.batch, state.batch.problem
    if cell := batch.non_finite_cell():
        yield f"greedy play unknown: {cell}"
    elif has_not_learned(batch.settings, batch.runs["episodes"]):
        yield NOT_LEARNED
    elif not game.runnable:
        yield "greedy play unknown: its code is not saved; in Python, use score(env=...)"
    else:
        try:
            yield from _limit(batch) if has_limit(game) else _sampled(state)
            yield from _responses(batch) if game.rules else ()
        except Unsettled as error:
            yield f"no exact analysis: {error}"
        except ValueError as error:
            yield f"greedy play unknown: {error}"


def _words(agent: Settings) -> str:
    if not agent.policy:
        return f"{agent.algorithm}, {settings_words(agent)}"
    explores = bool(agent.epsilon and agent.epsilon.extremes[1])
    return f"{agent.policy}" + f", epsilon {agent.epsilon}" * explores


def _agents(settings: Settings) -> Iterator[str]:
    words = {id(each): _words(each) for each in distinct(settings.learners)}
    alike: dict[str, list[int]] = {}
    for k, each in enumerate(settings.learners):
        alike.setdefault(words[id(each)], []).append(k)
    for text, own in list(alike.items())[:_LISTED]:
        who = f"agent {own[0]}" + f" and {len(own) - 1:,} more" * (len(own) > 1)
        yield f"{who if len(alike) > 1 else 'each agent'}: {text}"
    if len(alike) > _LISTED:
        yield "… settings.agents has the others'"


def summarize_game(state: Training) -> str:
    batch, game = state.batch, state.batch.problem
    where = f", in C ({state.backend})" * (not game.steps_in_python)
    own = [f"{name} {value:g}" for name, value in (batch.settings.parameters or {}).items()]
    return "\n".join(
        [
            *_headline(state),
            f"{game.name}, {counted(len(batch), 'run')}, seed {state.seed}{where}",
            *_agents(batch.settings),
            *[", ".join(own)] * bool(own),
            *sparse_words(batch),
            f"{counted(int(batch.runs['steps'].sum()), 'step')} in all",
            *game.remarks(),
            *stopping_words(batch),
            *state.notes,
        ]
    )
