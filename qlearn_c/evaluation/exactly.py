"""The exact worth of a policy that is ready to be played."""

from __future__ import annotations

import numpy as np

from .._support.native import Array
from .._support.progress import Tick
from ..exact.chains import reward_process
from ..exact.evaluation import evaluate_checked
from ..problems.learned import best_allowed
from ..problems.models.listed import ProblemList
from ..problems.models.mdp import MDP
from .episodes import Measure
from .policies import Policy

_MOST_EFFORT = 2**29


def _actions(policy: Policy, mdp: MDP) -> Array:
    """Returns (runs or steps, states) of the actions that C would take, with -1 for none."""
    actions, allowed = policy.actions, mdp.structure.allowed
    best = -1 if policy.values is None else best_allowed(policy.values, allowed)
    if actions is None:
        return np.asarray(best)
    actions = np.broadcast_to(actions, (len(actions), mdp.n_states))
    return np.where(allowed[np.arange(mdp.n_states), actions] | (actions < 0), actions, best)


def _chances(given: Array, mdp: MDP) -> Array:
    """Returns the probabilities under the mask, with zeros where there is no choice."""
    allowed = mdp.structure.allowed
    kept = given * allowed
    kept = np.where(kept.any(axis=-1, keepdims=True), kept, allowed)
    return np.where(given[..., :1] < 0, 0, np.abs(kept) / np.abs(kept).sum(axis=-1, keepdims=True))


def _over_horizon(actions: Array, mdp: MDP, steps: int) -> float:
    v, q, states = np.zeros(mdp.n_states), np.empty(mdp.structure.reward.shape), range(mdp.n_states)
    for own in actions[:steps][::-1]:
        mdp.graph.back_up(mdp.structure.reward, 1, v, q)
        v = q[states, own]
    return float(mdp.start @ v)


def exact_worth(
    policy: Policy, models: MDP | ProblemList | None, measure: Measure, tick: Tick
) -> float | None:
    """Returns the mean over its runs; or None if there is no exact answer within seconds."""
    if isinstance(models, ProblemList):
        worths = [exact_worth(policy, each, measure, tick) for each in models if not policy.runs]
        return None if None in worths or not worths else float(np.mean(np.array(worths)))
    if models is None or policy.by_function or policy.coding or policy.index:
        return None
    mdp, cap = models, models.episode_cap if measure.per_step else measure.cap
    if policy.horizon:
        fits = cap <= policy.horizon
        return _over_horizon(_actions(policy, mdp), mdp, cap) if fits else None

    drawn = policy.chances is not None
    choices = _actions(policy, mdp) if policy.chances is None else _chances(policy.chances, mdp)
    lacking = np.asarray(~choices.any(axis=-1) if drawn else choices < 0)
    anything = mdp.structure.allowed.argmax(axis=1)
    each_action = np.arange(mdp.n_actions)
    if drawn:
        choices = np.where(lacking[..., None], anything[:, None] == each_action, choices)
    else:
        choices = np.where(lacking, anything, choices)
    for own, gaps in zip(choices, lacking, strict=True):
        if (gaps & mdp.structure.reached).any():
            chances = own if drawn else own[:, None] == each_action
            chain = reward_process(mdp, chances, mdp.start, np.zeros(mdp.n_states, bool))
            if (gaps & chain.structure.reached).any():
                return None
    found = evaluate_checked(mdp, np.ascontiguousarray(choices), cap, tick, _MOST_EFFORT)
    mean = float(np.mean(found.rates if measure.per_step else found.returns))
    return None if np.isnan(mean) else mean
