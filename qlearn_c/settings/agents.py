"""Sharing out a call's options among a game's agents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._support import checks
from ..problems.games.players import Player
from .algorithms import ONLY_FOR
from .options import GAME_WIDE, OPTIONS, Settings
from .strategies import Strategy

_EXPLORATION = ("epsilon", "temperature", "ucb")
_OF_FIXED = ("policy", "gamma", "epsilon")
"""γ counts in the check for an equilibrium, and ε is the probability of a mistake."""

Options = dict[str, Any]


def own_names(agents: int) -> dict[str, tuple[int, str]]:
    """Returns names such as `agents[0].alpha`, by which a grid varies one agent's setting."""
    own = [name for name in OPTIONS if name not in (*GAME_WIDE, "agents")]
    return {f"agents[{k}].{name}": (k, name) for k in range(agents) for name in own}


def _own(given: Options, count: int) -> list[Options]:
    listed = given.pop("agents", [{}] * count)
    if not isinstance(listed, Sequence) or len(listed) != count:
        raise ValueError(f"agents must be a list of {count} dicts; {{}} takes the common settings")
    own = []
    for each in listed:
        if isinstance(each, Settings):
            kept = _OF_FIXED if each.policy else OPTIONS
            each = {n: v for n, v in each.options().items() if n in kept and n not in GAME_WIDE}
        if not isinstance(each, Mapping):
            raise TypeError(f"an agent is a dict, such as {{'policy': ...}}, got {each!r}")
        for name in each:
            if checks.one_of("setting", name, OPTIONS) in (*GAME_WIDE, "agents"):
                raise ValueError(f"{name} holds for the whole game: give it outside agents")
        if hasattr(each.get("initial_q"), "__len__"):
            raise ValueError("give a table of initial_q outside agents, as (agents, S, A)")
        own.append({name: value for name, value in each.items() if value is not None})
    for key, (k, name) in own_names(count).items():
        own[k] |= {name: given.pop(key)} if key in given else {}
    return own


def _fixed(player: Player, common: Options, own: Options) -> Options:
    if spare := [name for name in own if name not in _OF_FIXED]:
        raise ValueError(f"agent {player.player} has a fixed policy: leave its {spare[0]} out")
    if not player.n_states:
        raise ValueError("a fixed policy needs numbered states, and these are continuous")
    policy = Strategy.of(own["policy"], player)
    explores = {"temperature": 1} if policy.mixed else {"epsilon": 0}
    if policy.mixed and "epsilon" in own:
        raise ValueError("a mixed policy takes no epsilon: put that in its probabilities")
    still = {"alpha": 0, "initial_q": 0, "gamma": common.get("gamma"), "ties": "random"}
    return still | explores | own | {"policy": policy}


def options_by_agent(
    players: list[Player], given: Mapping[str, object]
) -> tuple[Options, list[Options]]:
    """Splits the options into the game's and each agent's, which gets the common ones it takes."""
    common = dict(given)
    own = _own(common, len(players))
    if "policy" in common and not all("policy" in each for each in own):
        raise ValueError("policy is one agent's: give it as agents=[{}, {'policy': ...}]")
    learners = [each for each in own if "policy" not in each]
    used = [(common | each).get("algorithm", "q_learning") for each in learners]

    def learner(each: Options) -> Options:
        algorithm = (common | each).get("algorithm", "q_learning")
        dropped = [
            n for n, t in ONLY_FOR.items() if algorithm not in t and any(a in t for a in used)
        ]
        dropped += _EXPLORATION * bool(each.keys() & _EXPLORATION)
        return {name: value for name, value in common.items() if name not in dropped} | each

    by_agent = [
        _fixed(player, common, each) if "policy" in each else learner(each)
        for player, each in zip(players, own, strict=True)
    ]
    return {n: v for n, v in common.items() if n in (*GAME_WIDE, "epsilon", "gamma")}, by_agent
