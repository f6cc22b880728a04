"""The parts that make a learner one of a game's agents."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array, Struct, dtype_of
from ..problems.players import Player
from .defaults import Draft
from .parts import Option, Part, Plan, per_run
from .strategies import Strategy


def _player(name: str, draft: Draft) -> Player:
    if not isinstance(draft.problem, Player):
        raise ValueError(
            f"{name} is for a RepeatedGame, or a Simulator with players: leave it out here"
        )
    return draft.problem


def _policy(name: str, given: Any, draft: Draft) -> Strategy:
    if draft.kind.predicts:
        return Strategy.to_predict(given, draft.problem, draft.values["features"] is not None)
    if not isinstance(draft.problem, Player):
        raise ValueError(
            "policy is for ql.predict, or for one of a game's agents: leave it out, or choose the "
            "algorithm td or monte_carlo"
        )
    if draft.values["features"]:
        raise ValueError("a fixed policy needs numbered states, and these are under tiles")
    return Strategy.of(given, draft.problem)


def _counterfactual(name: str, given: Any, draft: Draft) -> bool | None:
    if not checks.flag(name, given):
        return None
    if draft.problem.path != "game":
        raise ValueError(f"{name} needs the payoffs of a RepeatedGame: leave it out here")
    if draft.values["algorithm"] not in ("q_learning", "expected_sarsa"):
        raise ValueError(f"{name} applies only to q_learning and expected_sarsa: choose one")
    if draft.values["n_step"]:
        raise ValueError(f"{name} updates have one step each: leave n_step out")
    return True


@dataclass(eq=False)
class Repeated(Part):
    options = (
        Option(
            "agents",
            "for each of a game's agents, a dict of its own settings",
            "agents",
            lambda name, given, draft: _player(name, draft),
        ),
        Option(
            "policy",
            "the policy whose values are predicted; or for a game's agent, a fixed strategy",
            "strategy",
            _policy,
            lambda draft: "random" if draft.kind.predicts else None,
        ),
        Option(
            "counterfactual",
            "in a repeated game, whether every action learns what it would have earned",
            "flag",
            _counterfactual,
            shared=True,
        ),
    )

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return plan.problem.path == "game"

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        player = plan.problem
        assert isinstance(player, Player) and player.repeated is not None
        game, states = player.repeated, np.arange(player.n_states, dtype=np.uint32)
        anywhere = np.array([(0, len(states), True)], dtype_of("struct ql_starts"))
        return {
            "table": Struct("ql_table", starts=anywhere, start_states=states),
            "game": Struct(
                "ql_game",
                payoffs=game.payoffs[..., player.player].astype(np.float32, order="C")
                + np.float32(0),
                joint_actions=math.prod(game.action_counts),
                actions=player.own_actions,
                stride=game.strides[player.player],
            ),
            "counterfactual": plan.first.counterfactual,
        }

    def step_cost(self, plan: Plan) -> int:
        return plan.problem.n_actions**2 if plan.first.counterfactual else 0


@dataclass(eq=False)
class Turns(Part):
    moves: Array = per_run("struct ql_move", action=lambda action, plan: action <= plan.table[1])

    @classmethod
    def applies(cls, plan: Plan) -> bool:
        return isinstance(plan.problem, Player) and not plan.problem.repeated

    def job_fields(self, plan: Plan) -> dict[str, Any]:
        return {"player_word": plan.problem.code.player_word}


def own_start(player: Player, settings: Any) -> Array:
    """A fixed strategy's table; or the mean payoff against uniformly random rivals, for ever."""
    if settings.policy is not None:
        return np.asarray(settings.policy.table(player.n_actions))
    assert player.repeated is not None
    own = np.moveaxis(player.repeated.payoffs[..., player.player], player.player, 0)
    means = np.array([math.fsum(each.ravel().tolist()) / each.size for each in own])
    values = np.pad(means / (1 - settings.gamma), (0, player.n_actions - len(means)))
    return checks.finite("the starting values", values).astype(np.float32) + np.float32(0)
