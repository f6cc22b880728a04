"""A batch as C takes it: a `struct ql_job` for each agent, which points into its arrays."""

from __future__ import annotations

from collections.abc import Sequence

from .._support.native import Array, Struct, ffi, lib, pointer
from ..settings.options import Settings
from ..settings.schedules import laid_out
from .arrays import OF_INDEX, trace_room
from .learner import ENDLESS, Learner
from .recording import exact_values, optimal_actions
from .shapes import Shapes

_USERS_CODE, _PYTHON_CODE = 256, 2**13
"""The cost of a call that may take any time, so that the clock is looked at often."""


def first_cap(shapes: Shapes) -> int:
    """Without a model, default restarts wait until one episode has run to the time limit."""
    waits = shapes.problem.model is None and "restart_after" in shapes.settings.defaults
    return shapes.settings.time_limit if waits else shapes.settings.training_cap


def _step_cost(shapes: Shapes) -> int:
    """Returns how many cells one agent's step may touch."""
    settings, actions = shapes.settings, shapes.problem.n_actions
    planning = max(each.planning_steps or 0 for each in shapes.by_group)
    cost = actions * (shapes.tilings + planning + actions * bool(settings.counterfactual))
    if settings.update == lib.QL_TRACES:
        cost += trace_room(shapes)
    elif settings.update == lib.QL_RETURNS:
        cost += shapes.tilings * max(each.n_step or 1 for each in shapes.by_group)
    elif settings.update == lib.QL_COUNTING:
        cost = actions + planning
    elif settings.update == lib.QL_SWEEPING:  # An update may raise the priority of every pair.
        cost += (1 + planning) * min(shapes.cells, 2**14)
    cost += _PYTHON_CODE * (shapes.problem.runs_in_c and shapes.problem.steps_in_python)
    return cost + _USERS_CODE * (bool(settings.rule) + bool(shapes.problem.words))


def _options(learner: Learner) -> int:
    settings, problem = learner.settings, learner.shapes.problem
    wanted = {
        lib.QL_FIXED_MASKS: problem.mask is not None and not learner.shapes.predicts,
        lib.QL_NOISE: problem.runs_in_c
        and problem.model
        and problem.model.reward_noise is not None,
        lib.QL_SOFTMAX: settings.temperature,
        lib.QL_UCB: settings.ucb,
        lib.QL_FIRST_BEST: settings.ties == "first",
        lib.QL_PREDICTION: learner.shapes.predicts,
        lib.QL_OWN_CHOICE: settings.rule and settings.rule.chooses,
        lib.QL_OWN_UPDATE: settings.rule,
        lib.QL_COUNTERFACTUAL: settings.counterfactual,
        lib.QL_ACCUMULATING: settings.update == lib.QL_TRACES and settings.traces != "replacing",
    }
    with_arrays = sum([each.option for each in learner.declared.values()])
    return int(sum([option for option, holds in wanted.items() if holds])) + with_arrays


def _setting(learner: Learner, settings: Settings) -> dict[str, object]:
    """Returns the fields of `struct ql_setting`, which keep alive what they point to."""
    fields: dict[str, object] = {
        "alpha": laid_out(settings.alpha),
        "explore": laid_out(settings.exploration),
        "explore_for": settings.explore_for or 0,
        "power": settings.alpha.start,
        "gamma": settings.gamma,
        "trace_decay": settings.lam or 0,
        "planning": settings.planning_steps or 0,
        "n_step": settings.n_step or ENDLESS,
        "theta": settings.theta or 0,
        "eta": settings.eta or 0,
    }
    if "error_by_bin" in learner.arrays:
        fields["exact"] = pointer("double", exact_values(learner.shapes.problem, settings))
    if "optimal_by_bin" in learner.arrays:
        fields["is_optimal"] = pointer("uint8_t", optimal_actions(learner.shapes.problem, settings))
    return fields


def _point_to_arrays(job: Struct, learner: Learner) -> None:
    arrays = learner.arrays
    job.set(**{n: a for n, a in arrays.items() if n in job.fields and n not in OF_INDEX})
    job.set(slots=learner.q.shape[1], learning=arrays.get("table_pair", learner.q))
    if (index := learner.index) and index.keys is not None:
        job.set(index=index.struct)
    for name, room, per_step in (
        ("traces", "trace_room", 1),
        ("pending", "pending_room", learner.shapes.tilings),
        ("links", "link_room", 1),
    ):
        if name in arrays:
            job.set(**{room: arrays[name].shape[1] // per_step})


def _fill_in(job: Struct, learner: Learner, players: int, edges: Array) -> None:
    shapes, settings, problem = learner.shapes, learner.settings, learner.shapes.problem
    movers = problem.movers if shapes.crowd is None else lib.QL_ALONE
    kinds = problem.environment, movers, lib.QL_TILES if shapes.coding else lib.QL_DENSE
    method = settings.kind.target, settings.update, shapes.table[1], _options(learner)
    job.kept["by group"] = by_group = [_setting(learner, each) for each in shapes.by_group]
    job.set(
        configuration=(*kinds, *method),
        environment=(players, first_cap(shapes), settings.training_cap),
        **problem.fields_for_c(bool(settings.exploring_starts)),
        tiles=shapes.coding and shapes.coding.struct,
        settings=ffi.new("struct ql_setting[]", by_group),
        recall=settings.recall,
        edges=edges,
        bins=shapes.bins,
        by_episodes=settings.unit == "episodes",
        until_stable=None if problem.player or shapes.crowd else settings.until_stable,
    )
    if shapes.crowd is not None:
        job.set(
            members=problem.members, teams=shapes.crowd.teams, stable_after=settings.until_stable
        )
    _point_to_arrays(job, learner)
    if shapes.predicts and settings.policy:
        states, actions = (rows := settings.policy.probabilities).shape
        job.set(policy=rows, policy_actions=actions, policy_stride=actions * (states > 1))
    if rule := settings.rule:
        update, *choice = rule.program.addresses()
        job.set(update_code=update, choice_code=choice[0] if choice else 0)
        job.set(rule_words=len(rule.start) // 8, rule_tables=rule.tables)


class Job:
    def __init__(self, learners: Sequence[Learner], edges: Array) -> None:
        self.c, self._learners = ffi.new("struct ql_job[]", len(learners)), learners
        self.by_agent = [Struct("ql_job", self.c + k) for k in range(len(learners))]
        costs, members = (
            [_step_cost(each.shapes) for each in learners],
            learners[0].shapes.problem.members,
        )
        self.step_cost = max(costs) * members if members > 1 else sum(costs)
        for job, learner in zip(self.by_agent, learners, strict=True):
            _fill_in(job, learner, len(learners), edges)
        for job in self.by_agent[1:]:
            job.set(records=learners[0].arrays.get("records"))

    def without(self, option: int) -> Job:
        self.c[0].configuration.options &= ~option
        return self

    def follow_arrays(self) -> None:
        """Points to the learners' arrays again, after some have been replaced."""
        for job, learner in zip(self.by_agent, self._learners, strict=True):
            _point_to_arrays(job, learner)
