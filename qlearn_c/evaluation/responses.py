"""Best responses to a batch's strategies: exact where the game has a table, and else learned."""

from __future__ import annotations

import numpy as np

from .._support.native import Array, lib
from .._support.progress import Tick
from ..engine.batch import Batch
from ..engine.segments import advance
from ..engine.starting import group_of, start_batch
from ..exact.best_response import BestResponse, best_responses
from ..settings.schedules import exponential
from .games import sampled, sampled_steps, team_of
from .strategies import plays_of

_PAIRS = 2**17
"""So many are solved at a time, which keeps them in the cache."""
_FEWEST_IN_PYTHON = 10_000
_STILL = {"alpha": 0, "epsilon": 0, "ties": "first"}


def pairs_of(batch: Batch) -> int:
    """Returns the size of the problems that one run's strategies leave its agents."""
    rules = batch.problem.rules
    assert rules is not None
    return len(rules.reached) * sum(rules.action_counts)


def exact_responses(
    batch: Batch, agents: range, tick: Tick, runs: int | None = None
) -> BestResponse:
    """Returns those of the first so many runs."""
    game, parts, done = batch.problem, [], 0
    assert game.rules is not None
    for play in (
        part for each in plays_of(batch, runs=runs) for part in each.parts(_PAIRS // game.n_actions)
    ):
        parts.append(best_responses(play, agents))
        tick((done := done + play.cases) / (runs or len(batch)), 0)
    policy, value, own = map(np.concatenate, zip(*parts, strict=True))
    return BestResponse.of(policy, value, own, not any(map(game.rules.hides_from, agents)))


def _learned(batch: Batch, agent: int, seed: int, threads: int, tick: Tick) -> list[Array]:
    """The agent goes on learning alone. The better of its two strategies is then sampled afresh."""
    settings, own, table = batch.settings, batch.settings.learners[agent], batch.q.copy()
    agents: list[object] = [each if each.policy else _STILL for each in settings.learners]
    agents[agent] = {"alpha": exponential(0.3, 0.003), "epsilon": exponential(1, 0.1)} | {
        "gamma": own.gamma,
        "discount": own.discount,
    }
    table[:, agent] *= own.policy is None
    options = {n: getattr(settings, n) for n in ("parameters", "time_limit")}
    options |= {"agents": agents, "features": settings.features or "dense"}
    if batch.problem.steps_in_python:  # The default budget would take minutes.
        options["steps"] = max(_FEWEST_IN_PYTHON, int(batch.runs["steps"].max()) // 2)
    group = group_of(
        batch.problem, options | {"initial_q": 0 if settings.sparse else table}, len(batch)
    )
    replying = start_batch(batch.problem, [group._replace(initial_q=table)], seed, 1, batch)
    advance(replying, replying.budget, tick, threads)

    def worth(source: Batch, run: int, number: int) -> float:
        team = team_of(source, run, run)
        return float(
            sampled(batch, team, run, number, seed, sampled_steps(batch), lambda *_: tick(1, 0))[0][
                agent
            ]
        )

    runs = range(len(batch))
    gains = np.array(
        [worth(replying, k, k + len(runs)) > worth(batch, k, k + len(runs)) for k in runs]
    )
    before = np.array([worth(batch, k, k) for k in runs])
    after = np.array([worth(replying, k, k) if gains[k] else before[k] for k in runs])
    found = [np.maximum(after, before), before]
    if settings.features:
        return found
    old, new = (each.learner(agent).values().argmax(axis=2) for each in (batch, replying))
    return [*found, np.where((after > before)[:, None], new, old)]


def best_response(
    batch: Batch, agent: int | str | None, seed: int, threads: int, tick: Tick
) -> BestResponse:
    game, agents = batch.problem, range(batch.problem.n_agents)
    if agent is not None:
        agents = agents[game.agent_number(agent) :][:1]
    if game.rules is not None:
        return exact_responses(batch, agents, tick)
    if len(agents) > lib.QL_MAX_AGENTS:
        raise ValueError(
            f"{game.name} has no table, so each of its {len(agents):,} agents' responses would "
            "take a training of its own: say which, with agent="
        )
    parts = [_learned(batch, k, seed, threads, tick) for k in agents]
    value, own, *policy = (np.stack(each, axis=1) for each in zip(*parts, strict=True))
    return BestResponse.of(policy[0] if policy else None, value, own, False)
