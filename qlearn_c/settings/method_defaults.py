"""Where the defaults of a method or a game differ from those of Q-learning on its own."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from .._support.native import lib
from ..exact.average import refuse_ends
from ..problems.games.players import Player
from ..problems.problem import Problem
from .defaults import Defaults, clipped
from .options import Settings
from .schedules import Schedule, decay, exponential, linear, visits


class MonteCarloDefaults(Defaults):
    """Whole returns vary far more than one-step targets do."""

    def alpha(self) -> Schedule | float:
        shares_weights = self.settled.tilings > 1 and self.planned_steps
        return exponential(0.05, 0.001) if shares_weights else visits(0.7)

    def epsilon(self) -> Schedule | float | None:
        usual = super().epsilon()
        return exponential(0.5, 0.03) if isinstance(usual, Schedule) else usual

    def first_visit(self) -> bool:
        return self.settled.tilings == 1


class SweepingDefaults(Defaults):
    """Its updates are expected ones, so they need no averaging and few steps."""

    minds_free_loops = False

    @cached_property
    def ample_steps(self) -> int:
        return clipped(200_000, 0 if self.settled.tiles or self.vast else 200 * self.pairs, 10**8)

    def alpha(self) -> Schedule | float:
        return 1.0


class CountingDefaults(Defaults):
    """Every sample counts for good, so it needs few steps, and has no step size."""

    planning_steps = 16

    @cached_property
    def ample_steps(self) -> int:
        most = clipped(2 * 10**7, 50 * self.pairs, 10**9)
        return clipped(4 * 10**6, 0 if self.vast else 2000 * self.pairs, most)

    def alpha(self) -> Schedule | float:
        return 1.0

    def initial_q(self) -> float | None:
        return 0.0


class AverageDefaults(Defaults):
    minds_free_loops, gamma = False, 1.0

    def checked_gamma(self, gamma: float) -> float:
        if gamma != 1:
            raise ValueError(f"{self.settled.algorithm} does not discount: leave gamma out")
        if self.problem.model is not None:
            refuse_ends(self.problem.model, str(self.settled.algorithm))
        return gamma


class PredictionDefaults(Defaults):
    minds_free_loops, lam, traces, policy = False, 0.0, "accumulating", "random"

    @cached_property
    def ample_steps(self) -> int:
        return clipped(10**7, 0 if self.vast else 2000 * self.pairs, 10**9)

    def alpha(self) -> Schedule | float:
        if not self.kind.is_monte_carlo or self.settled.tilings > 1:
            return exponential(0.5, 0.001)
        # A model restarts often, and then the early returns end in a biased bootstrap.
        return visits(0.7 if self.settled.restart_after and self.problem.model else 1)

    def epsilon(self) -> Schedule | float | None:
        return 0.0

    def initial_q(self) -> float | None:
        return 0.0

    def restart_after(self) -> int | None:
        usual, model = super().restart_after(), self.problem.model
        return usual and (max(50, usual // 5) if model and model.structure.continuing else usual)

    def exploring_starts(self) -> bool | None:
        """Where there are no episodes, they change no return, and every state gets its value."""
        restarts = self.settled.restart_after and "restart_after" not in self.given
        model = self.problem.model if self.problem.runs_in_c else None
        return bool(restarts and model and model.structure.continuing) or None

    def record(self) -> tuple[str, ...] | None:
        return ("error",) if self.problem.model else None


class TurnsDefaults(Defaults):
    """Players who take turns keep exploring, so that each meets all its rivals' moves."""

    minds_free_loops = False

    @cached_property
    def ample_steps(self) -> int:
        if self.vast:
            return 5 * 10**7
        return clipped(10**7, 0 if self.settled.tiles else 100 * self.pairs, 10**9)

    def epsilon(self) -> Schedule | float | None:
        if self.explores_otherwise or self.kind.on_policy:
            return super().epsilon()
        return linear(1, 0.3, fraction=0.5)

    def restart_after(self) -> int | None:
        return None


class TogetherDefaults(Defaults):
    """Agents who move at once stop exploring in the end, since each is the others' problem."""

    minds_free_loops, gamma = False, 0.95

    @cached_property
    def ample_steps(self) -> int:
        agents = max(2, self.problem.members)
        wanted = clipped(2 * 10**7 // agents, 2000 * self.pairs, 10**9 // agents)
        return 2 * 10**7 // agents if self.settled.tiles or self.vast else wanted

    def alpha(self) -> Schedule | float:
        return 0.15

    def epsilon(self) -> Schedule | float | None:
        unit = self.settled.unit
        return None if self.explores_otherwise else decay(10 / self.settled.budget, unit=unit)

    def restart_after(self) -> int | None:
        return None


class RepeatedDefaults(TogetherDefaults):
    """In a table that never ends, they get the settings of Calvano et al., scaled to its size."""

    @property
    def _rate(self) -> float:
        """ε decays so that each pair is explored about 74 times, over 10,000 steps or more."""
        return min(1e-4, 1 / (self.pairs * 2000 / 27))

    def checked_gamma(self, gamma: float) -> float:
        if gamma == 1:
            raise ValueError(f"{self.problem.name} never ends, so gamma must be below 1")
        return gamma

    def steps(self) -> int | None:
        given = self.given.get("epsilon")
        rate = (given.rate if isinstance(given, Schedule) else 0) or self._rate
        return None if "episodes" in self.given else clipped(10**7, round(400 / rate), 10**9)

    def until_stable(self) -> int | None:
        return None if self.given.keys() & {"steps", "episodes"} else 100_000

    def epsilon(self) -> Schedule | float | None:
        steps = self.settled.steps or self.settled.budget * self.settled.time_limit
        return None if self.explores_otherwise else decay(max(self._rate, 10 / steps))

    def initial_q(self) -> float | None:
        """The starting values follow from the payoffs."""
        return None


def defaults_for(problem: Problem, given: Mapping[str, object], settled: Settings) -> Defaults:
    kind, algorithm, chosen = settled.kind, settled.algorithm, Defaults
    if kind.predicts and not problem.has_environment:
        raise ValueError(
            f"{algorithm} is for ql.predict: to predict here, give the agent one action"
        )
    if isinstance(problem, Player):
        if kind.predicts or not kind.discounts:
            raise ValueError(f"{algorithm} is not for a game's agents: choose another algorithm")
        together = RepeatedDefaults if problem.has_payoffs else TogetherDefaults
        chosen = TurnsDefaults if problem.movers == lib.QL_IN_TURN else together
    elif kind.predicts:
        chosen = PredictionDefaults
    elif kind.is_monte_carlo:
        chosen = MonteCarloDefaults
    elif "theta" in kind.options:
        chosen = SweepingDefaults
    elif kind.counts:
        chosen = CountingDefaults
    elif not kind.discounts:
        chosen = AverageDefaults
    return chosen(problem, given, settled)
