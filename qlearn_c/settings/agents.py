"""Sharing out a call's options among a game's agents."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._support import checks
from ..problems.games.players import Player
from ..problems.problem import Problem
from .algorithms import ONLY_FOR
from .options import GAME_WIDE, OPTIONS, Settings, distinct
from .strategies import Strategy

_EXPLORATION = ("epsilon", "temperature", "ucb")
_OF_FIXED = ("policy", "gamma", "discount", "epsilon")
"""γ counts in the check for an equilibrium, and ε is the probability of a mistake."""

OWN = [name for name in OPTIONS if name not in (*GAME_WIDE, "agents")]
"""The options that an agent can have for itself."""

Options = dict[str, Any]


def own_name(name: str) -> tuple[int, str] | None:
    """Reads a name such as `agents[0].alpha`, by which a grid varies one agent's setting."""
    found = re.fullmatch(r"agents\[(0|[1-9][0-9]{0,8})\]\.(\w+)", name)
    return (int(found[1]), found[2]) if found and found[2] in OWN else None


def _checked(given: object) -> Options:
    if isinstance(given, Settings):
        kept = _OF_FIXED if given.policy else OWN
        given = {name: value for name, value in given.options().items() if name in kept}
    if not isinstance(given, Mapping):
        raise TypeError(f"an agent is a dict, such as {{'policy': ...}}, got {given!r}")
    for name in given:
        if checks.one_of("setting", name, OPTIONS) not in OWN:
            raise ValueError(f"{name} holds for the whole game: give it outside agents")
    if hasattr(given.get("initial_q"), "__len__"):
        raise ValueError("give a table of initial_q outside agents, as (agents, S, A)")
    return {name: value for name, value in given.items() if value is not None}


def _own(given: Options, game: Problem) -> list[Options]:
    """Takes each agent's own options out of those given. Agents that are alike share one dict."""
    listed = given.pop("agents", [{}] * (count := game.n_agents))
    if isinstance(listed, Mapping) and game.agent_names:
        named = {game.agent_number(name): each for name, each in listed.items()}
        listed = [named.get(k, {}) for k in range(count)]
    if not isinstance(listed, Sequence) or len(listed) != count:
        raise ValueError(f"agents must be a list of {count} dicts; {{}} takes the common settings")
    alike: dict[object, Options] = {}
    checked = {}
    for each in distinct(listed):
        options = _checked(each)
        key = tuple(
            (n, repr(v) if type(v) in (int, float, str) else id(v)) for n, v in options.items()
        )
        checked[id(each)] = alike.setdefault(key, options)
    own = [checked[id(each)] for each in listed]
    for name in list(given):
        if found := own_name(name):
            own[found[0]] = own[found[0]] | {found[1]: given.pop(name)}
    return own


def _fixed(player: Player, common: Options, own: Options) -> Options:
    if spare := [name for name in own if name not in _OF_FIXED]:
        raise ValueError(f"agent {player.player} has a fixed policy: leave its {spare[0]} out")
    if not player.n_states:
        raise ValueError(
            "a fixed policy needs numbered states, and these are continuous: write it into step"
        )
    policy = Strategy.of(own["policy"], player)
    explores = {"temperature": 1} if policy.mixed else {"epsilon": 0}
    if policy.mixed and "epsilon" in own:
        raise ValueError("a mixed policy takes no epsilon: put that in its probabilities")
    still = {"alpha": 0, "initial_q": 0, "ties": "random"}
    still |= {name: common.get(name) for name in ("gamma", "discount")}
    return still | explores | own | {"policy": policy}


def options_by_agent(
    players: list[Player], given: Mapping[str, object]
) -> tuple[Options, list[Options]]:
    """Splits the options into the game's and each agent's, which gets the common ones it takes.

    Agents that are alike get the very same dict.
    """
    common = dict(given)
    own = _own(common, players[0].game)
    if "policy" in common and not all("policy" in each for each in own):
        raise ValueError("policy is one agent's: give it as agents=[{}, {'policy': ...}]")
    learners = [each for each in distinct(own) if "policy" not in each]
    used = distinct((common | each).get("algorithm", "q_learning") for each in learners)

    def learner(each: Options) -> Options:
        algorithm = (common | each).get("algorithm", "q_learning")
        dropped = [
            n for n, t in ONLY_FOR.items() if algorithm not in t and any(a in t for a in used)
        ]
        dropped += _EXPLORATION * bool(each.keys() & _EXPLORATION)
        return {name: value for name, value in common.items() if name not in dropped} | each

    found: dict[object, Options] = {}
    by_agent = []
    for player, each in zip(players, own, strict=True):
        if (key := (id(each), player.own_actions)) not in found:
            found[key] = _fixed(player, common, each) if "policy" in each else learner(each)
        by_agent.append(found[key])
    return {n: v for n, v in common.items() if n in (*GAME_WIDE, "epsilon", "gamma")}, by_agent
