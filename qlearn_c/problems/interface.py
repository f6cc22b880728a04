"""What a learner may ask of any problem. A problem declares what it can do, and no code asks which
kind it is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from .._support import checks
from .._support.grid import Grid
from .._support.labels import Axis
from .._support.native import Array, lib
from .games.rules import Rules
from .games.terms import Terms
from .spaces import Space

DEFAULT_CAP = 100_000
"""Steps after which an episode is truncated, where neither problem nor caller sets a limit."""

PILOT_STEPS = 2000

Model = TypeVar("Model", covariant=True)
Models = TypeVar("Models", covariant=True)
Self = TypeVar("Self")


def without_mask(observed: Any) -> tuple[Any, Any]:
    """Splits one of PettingZoo's observations, or their space, into the state and any mask."""
    parts = getattr(observed, "spaces", observed)
    if not isinstance(parts, Mapping) or "action_mask" not in parts:
        return observed, None
    rest = {name: each for name, each in parts.items() if name != "action_mask"}
    state = rest["observation"] if list(rest) == ["observation"] else type(observed)(rest)
    return state, parts["action_mask"]


class Interface(Generic[Model, Models]):
    """A model is itself a problem, so its types are filled in by `Problem`, in problem.py."""

    path: str = ""
    """What `Result.path` and a file call its kind."""
    environment: int = lib.QL_CALLER
    """Which of C's environments takes its steps."""
    has_environment = True
    """False for an `Agent`, whose steps only its owner can take."""
    can_start_anywhere = False
    never_ends = False
    """Whether it is known to have no episodes, even without a model."""
    has_payoffs = False
    """Whether its agents move at once for ever, and every joint action's reward is known."""
    trims_policies = False
    """Whether a given policy keeps to the mask by itself, as it does on a simulator's functions."""
    player = 0
    """Which of a game's agents sees it."""

    name: str
    n_actions: int
    time_limit: int | None
    grid: Grid | None
    spaces: tuple[Space, Space] | None
    mask: Array | None
    """(states, actions), true where allowed, if that is known ahead."""

    @property
    def runs_in_c(self) -> bool:
        return bool(self.environment != lib.QL_CALLER)

    @property
    def steps_in_python(self) -> bool:
        """It may do so and still run in C, which then calls it back."""
        return not self.runs_in_c

    def look_away(self, longest: int) -> None:
        """Says that the user may have played its environment. If that keeps a state of its own, an
        open episode of up to so many actions is then played again."""

    def fields_for_c(self, exploring_starts: bool, player: int = 0) -> dict[str, object]:
        """Returns its fields of `struct ql_environment`."""
        return {}

    @property
    def words(self) -> int:
        """The length of each run's record, if its steps need one."""
        return 0

    @property
    def movers(self) -> int:
        """Who moves in a step, as `enum ql_movers` has it."""
        return int(lib.QL_ALONE)

    @property
    def n_agents(self) -> int:
        return 1

    @property
    def action_counts(self) -> tuple[int, ...]:
        """Each agent's number of actions."""
        return (self.n_actions,) * self.n_agents

    @property
    def agent_names(self) -> Sequence[str]:
        """They are empty where agents have only numbers."""
        return ()

    def agent_number(self, agent: int | str) -> int:
        """Agents without names also answer to those that `to_pettingzoo` gives them."""
        if isinstance(agent, str):
            names = list(self.agent_names) or [f"player_{k}" for k in range(self.n_agents)]
            return names.index(checks.one_of("agent", agent, names))
        return checks.integer("agent", agent, 0, self.n_agents - 1)

    def split(self, observation: object) -> tuple[object, object]:
        """Returns the part of an observation that is its state, and any mask that it carries."""
        in_zoo = self.agent_names or (
            self.n_agents > 1 and self.spaces and "action_mask" not in self.spaces[0].keys
        )
        return without_mask(observation) if in_zoo else (observation, None)

    @property
    def members(self) -> int:
        """The rows that one run has in each array of a batch: in a crowd, one for each agent."""
        return self.n_agents if self.environment == lib.QL_CROWD else 1

    @property
    def rules(self) -> Rules | None:
        """What gives a game exact answers, if it has that."""
        return None

    @property
    def terms(self) -> Terms:
        return Terms.of(self.action_counts)

    @property
    def variants(self) -> Sequence[Any]:
        """The games among which a study's grid chooses; or else the problem alone."""
        return [self]

    @property
    def n_states(self) -> int:
        """It is 0 if the states are continuous."""
        raise NotImplementedError

    @property
    def n_numbered(self) -> int:
        """The same, but 0 also where they are too many to have a number each."""
        return self.n_states * (self.n_states <= checks.MAX_STATES)

    @property
    def model(self) -> Model | None:
        """The model that gives it exact answers, if it has one."""
        return None

    @property
    def models(self) -> Models | None:
        """The model, or the list of models of which that is the union."""
        return None

    @property
    def n_problems(self) -> int:
        """It is more than 1 where each run has its own problem."""
        return 1

    def grid_of(self, run: int) -> Grid | None:
        return self.grid

    @property
    def labelled(self) -> bool:
        return any(space.kind == "label" for space in self.spaces or ())

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """The labels by which a pandas object is read."""
        return self.numbering[0].axis("state"), self.numbering[1].axis("action")

    @property
    def changing_masks(self) -> bool:
        """Whether each observation comes with a mask."""
        return False

    @property
    def episode_cap(self) -> int:
        """The time limit, or 100,000 steps where there is none."""
        return self.time_limit or DEFAULT_CAP

    @property
    def numbering(self) -> tuple[Space, Space]:
        """The spaces of the observations and of the actions."""
        return self.spaces or (Space("number", self.n_states), Space("number", self.n_actions))

    @property
    def parameters(self) -> Mapping[str, float]:
        """Its own numbers that a call may set, with their defaults."""
        return {}

    def at(self: Self, parameters: Mapping[str, float] | None) -> Self:
        """Returns the problem at those values. It is the same, unless they change its model."""
        return self

    def masks_at(
        self, observations: Iterable[object], parameters: Mapping[str, float] | None, player: int
    ) -> Array | None:
        """Returns the mask that its code gives at each observation, if that settles it."""
        return None

    def pilot(self, parameters: Mapping[str, float]) -> Array | None:
        """Returns (steps, variables) that a random policy observes, always the same; or None."""
        return None

    @property
    def unknown(self) -> Array | None:
        """The states of which its model says nothing, if there can be any."""
        return None

    def check_known(self, state: int) -> None:
        """Refuses the number of a state of which its model says nothing."""

    @property
    def code(self) -> Any:
        """The user's object that takes its steps. It is never saved, and so may be missing."""
        return None

    @property
    def runnable(self) -> bool:
        return True

    def with_code(self: Self, code: object) -> Self:
        return self

    def run_by(self, same: Any) -> Any:
        """Returns the problem to run, given one that does not differ and has its code."""
        return same

    def apart(self: Self) -> Self:
        """Returns the same problem, such that playing it does not disturb this one."""
        return self

    def difference(self, other: object) -> str | None:
        """Returns what tells the other from this one, or None if nothing does."""
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """Returns what a summary should say of it."""
        return []
