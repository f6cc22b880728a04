"""The check of each option's value, given the problem and the options settled before it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

import numpy as np

from .._support import checks
from .._support.native import lib
from ..problems.games.players import Player
from ..problems.keys import packer_of
from ..problems.parameters import Parameters, checked_parameters
from .defaults import Defaults
from .features import Sparse, Tiles, coding_of
from .options import RECORDS
from .schedules import Schedule, as_schedule
from .strategies import Strategy

MAX_N_STEP = 100_000
"""Each step adds up all n rewards."""
MAX_PLANNING_CELLS = 4_000_000
"""The most for planning steps × actions, since C cannot be interrupted within a step."""

_WAYS_TO_EXPLORE = {
    "epsilon": "ε-greedy",
    "temperature": "softmax",
    "ucb": "upper confidence bounds",
}


class Checker:
    """The method of an option's name takes that name and a value, and returns the value to keep."""

    def __init__(self, defaults: Defaults) -> None:
        self._defaults, self._problem = defaults, defaults.problem
        self._given, self._settled, self._kind = defaults.given, defaults.settled, defaults.kind

    def _needs_states(self, name: str, remedy: str = "leave it out") -> None:
        if self._settled.tilings > 1:
            raise ValueError(f"{name} needs separate states: use ql.Tiles(tilings=1), or {remedy}")

    def _check_dense(self) -> None:
        states, actions = self._problem.n_numbered, self._problem.n_actions
        if not states or states * actions > checks.MAX_PAIRS:
            raise ValueError(
                f"{self._problem.numbering[0].size_in_words()} × {actions:,} actions are too many "
                f"for a dense table, which takes {checks.MAX_STATES:,} states and "
                f"{checks.MAX_PAIRS:,} pairs: use features=ql.Sparse(), or ql.Tiles()"
            )

    def _check_sparse(self) -> None:
        problem, space = self._problem, self._problem.numbering[0]
        if problem.model is not None or problem.rules is not None:
            raise ValueError(f"{problem.name} has a table of all its states: leave features out")
        if not space.finite:
            raise ValueError("continuous states are never met twice: use ql.Tiles, not ql.Sparse")
        if problem.runs_in_c and packer_of(space).words > lib.QL_MAX_KEY_WORDS:
            raise ValueError(
                f"a state takes over {63 * lib.QL_MAX_KEY_WORDS:,} bits: narrow the ranges, or "
                "leave variables out"
            )

    def features(self, name: str, given: object) -> Tiles | Sparse | None:
        problem, space = self._problem, self._problem.numbering[0]
        if isinstance(given, str) and given == "dense":
            self._check_dense()
            return None
        if isinstance(given, Sparse):
            self._check_sparse()
            return given
        if not isinstance(given, Tiles):
            raise TypeError(
                f'features must be ql.Tiles(...), ql.Sparse() or "dense", got {given!r}'
            )
        if problem.model is not None or problem.rules is not None:
            raise ValueError(
                f"{problem.name}'s states are mere numbers, which tiles cannot cover: "
                "leave features out"
            )
        values = checked_parameters(problem, self._given.get("parameters"))
        tiles = given.fitted(space, lambda: problem.pilot(values))
        weights = coding_of(tiles, space).rows * problem.n_actions
        checks.integer("the number of weights", weights, 1, checks.MAX_PAIRS)
        if self._kind.needs_states and tiles.tilings != 1:
            raise ValueError(
                f"{self._settled.algorithm} needs separate states: use ql.Tiles(tilings=1)"
            )
        return tiles

    def gamma(self, name: str, given: object) -> float:
        return self._defaults.checked_gamma(checks.real(name, given, 0, 1))

    def discount(self, name: str, given: object) -> str | None:
        if not isinstance(given, str):
            raise TypeError(f"unknown setting {name}={given!r}: here it is called gamma")
        checks.one_of(name, given, ("move", "step"))
        if self._problem.movers != lib.QL_IN_TURN:
            raise ValueError(f"{name} is for players who take turns: leave it out")
        if given == "move":
            return None
        if self._kind.update != lib.QL_ONE_STEP or self._kind.is_rule or "n_step" in self._given:
            raise ValueError(
                f"{name}='step' is for the one-step methods: use q_learning, sarsa, expected_sarsa "
                "or double_q, without n_step"
            )
        return given

    def steps(self, name: str, given: object) -> int:
        if "steps" in self._given and "episodes" in self._given:
            raise ValueError("give steps or episodes, not both")
        if name == "episodes" and self._problem.never_ends and "time_limit" not in self._given:
            raise ValueError(f"{self._problem.name} never ends: give steps, or a time_limit too")
        return checks.integer(name, given, 1)

    episodes = steps

    def time_limit(self, name: str, given: object) -> int:
        limit, problem = checks.integer(name, given, 1), self._problem
        if not problem.runs_in_c and limit > (problem.time_limit or limit):
            raise ValueError(
                f"{problem.name} is stepped and truncates itself after {problem.time_limit} steps: "
                f"for more, use gymnasium.make(..., max_episode_steps={limit})"
            )
        return limit

    def restart_after(self, name: str, given: object) -> int:
        return checks.integer(name, given, 1)

    def exploring_starts(self, name: str, given: object) -> bool | None:
        if (wanted := checks.flag(name, given)) and not self._problem.can_start_anywhere:
            raise ValueError(
                f"{name} needs a model, and {self._problem.name} starts by its own reset"
            )
        return wanted or None

    def parameters(self, name: str, given: object) -> Parameters:
        return checked_parameters(self._problem, given)

    def alpha(self, name: str, given: object) -> Schedule:
        settled = self._settled
        if name == "alpha" and self._kind.counts and as_schedule(name, given).extremes != (1, 1):
            raise ValueError(f"{settled.algorithm} has no step size: leave alpha out")
        high = {"alpha": settled.tilings, "epsilon": 1}.get(name, checks.MAX_FLOAT32)
        if isinstance(given, int | float):
            return as_schedule(name, given, high)
        budget = settled.episodes or settled.steps
        schedule = as_schedule(name, given, high).fixed(settled.unit, budget, high)
        if schedule.kind == "visits" and name != "alpha":
            raise ValueError(f"only alpha can follow visits: give {name} another schedule")
        if schedule.spans_budget:
            raise ValueError(
                f"{name}={schedule} spans a budget, and there is none: give steps= or episodes= to "
                "the schedule, or to the agent"
            )
        checks.real(name, schedule.extremes[1], 0, high)
        return schedule

    def epsilon(self, name: str, given: object) -> Schedule:
        ways = [
            f"{each} for {way}" for each, way in _WAYS_TO_EXPLORE.items() if each in self._given
        ]
        if len(ways) > 1:
            raise ValueError(f"give {ways[0]} or {ways[1]}, not both")
        if self._kind.predicts and (name != "epsilon" or as_schedule(name, given).extremes[1]):
            raise ValueError(
                f"a prediction follows its policy, and does not explore: leave {name} out"
            )
        if name != "epsilon" and self._settled.rule and self._settled.rule.chooses:
            raise ValueError(
                f"the rule makes its own choice, by t.epsilon if any: leave {name} out"
            )
        if name == "ucb":
            self._needs_states(name, "epsilon")
        return self.alpha(name, given)

    temperature = ucb = epsilon

    def explore_for(self, name: str, given: object) -> int:
        count, rule = checks.integer(name, given, 0), self._settled.rule
        if count and (isinstance(self._problem, Player) or self._kind.predicts):
            raise ValueError(f"{name} is for one agent that learns to act: leave it out")
        if count and rule and rule.chooses:
            raise ValueError(f"the rule makes its own choice: leave {name} out")
        return count

    def ties(self, name: str, given: object) -> str:
        return checks.one_of(name, given, ("random", "first"))

    def initial_q(self, name: str, given: object) -> float | None:
        """A table is checked and kept apart, by `starting_values`."""
        if isinstance(given, int | float | np.number):
            return checks.real(name, given)
        if self._settled.sparse:
            raise ValueError(
                f'a sparse table has no rows yet: give {name} as a number, or features="dense"'
            )
        return None

    def eta(self, name: str, given: object) -> float:
        return checks.real(name, given, 0, 100)

    def lam(self, name: str, given: object) -> float:
        return checks.real(name, given, 0, 1)

    def traces(self, name: str, given: object) -> str:
        return checks.one_of(name, given, ("replacing", "accumulating", "dutch"))

    def n_step(self, name: str, given: object) -> int:
        if self._settled.lam:
            raise ValueError("give lam for traces or n_step for n-step returns, not both")
        return checks.integer(name, given, 1, MAX_N_STEP)

    def first_visit(self, name: str, given: object) -> bool:
        if wanted := checks.flag(name, given):
            self._needs_states(name)
        return wanted

    def planning_steps(self, name: str, given: object) -> int:
        return checks.integer(name, given, 0, MAX_PLANNING_CELLS // self._problem.n_actions)

    def recall(self, name: str, given: object) -> int:
        return checks.integer(name, given, 1, 2**20)

    def theta(self, name: str, given: object) -> float:
        return checks.real(name, given, 0)

    def agents(self, name: str, given: object) -> NoReturn:
        """A game has shared this option out among its agents before any is checked."""
        raise ValueError(
            f"{name} is for a RepeatedGame, or a Simulator with players: leave it out here"
        )

    def policy(self, name: str, given: object) -> Strategy:
        if self._kind.predicts:
            return Strategy.to_predict(given, self._problem, self._settled.tiles is not None)
        if not isinstance(self._problem, Player):
            raise ValueError(
                "policy is for ql.predict, or for one of a game's agents: leave it out, or choose "
                "the algorithm td or monte_carlo"
            )
        if self._settled.tiles:
            raise ValueError("a fixed policy needs numbered states, and these are under tiles")
        if (strategy := Strategy.of(given, self._problem)).states > 1 and self._settled.sparse:
            raise ValueError('a fixed policy that differs by state needs features="dense"')
        return strategy

    def counterfactual(self, name: str, given: object) -> bool | None:
        if not checks.flag(name, given):
            return None
        if self._problem.environment != lib.QL_REPEATED:
            raise ValueError(f"{name} needs the payoffs of a RepeatedGame: leave it out here")
        if self._settled.algorithm not in ("q_learning", "expected_sarsa"):
            raise ValueError(f"{name} applies only to q_learning and expected_sarsa: choose one")
        if self._settled.n_step:
            raise ValueError(f"{name} updates have one step each: leave n_step out")
        return True

    def until_stable(self, name: str, given: object) -> int:
        if not self._problem.has_environment:
            raise ValueError(
                f"{name} has no meaning for an Agent, since your loop decides when to stop"
            )
        self._needs_states(name)
        return checks.integer(name, given, 1)

    def record(self, name: str, given: object) -> tuple[str, ...] | None:
        if not isinstance(given, Iterable):
            raise TypeError(
                f"record must be a list of names from {', '.join(RECORDS)}, got {given!r}"
            )
        listed = given.replace(",", " ").split() if isinstance(given, str) else given
        asked, problem = {checks.one_of(name, each, RECORDS) for each in listed}, self._problem
        tiled = self._settled.tilings > 1
        obstacles = [
            (not problem.has_environment, RECORDS[1:], "is kept by bin, and an Agent has no curve"),
            (problem.model is None, RECORDS[3:], f"needs a model, and {problem.name} has none"),
            (tiled, ["visits"], "needs separate states, as under ql.Tiles(tilings=1)"),
            (self._kind.predicts, ["actions", "optimal"], "is not learned by a prediction"),
        ]
        for holds, names, why in obstacles:
            if holds and (refused := asked.intersection(names)):
                raise ValueError(f"the record {min(refused)!r} {why}: leave it out")
        return tuple(each for each in RECORDS if each in asked) or None
