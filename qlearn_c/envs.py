"""A catalogue of small problems with known answers.

Figures and examples are those of Sutton and Barto, *Reinforcement Learning: An Introduction*,
2nd edition. On a board the actions are left, up, right, down.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._support import checks
from ._support.grid import Grid
from ._support.native import Array
from .article.game import Game
from .problems.games.markets import first_price_auction, logit_pricing, second_price_auction
from .problems.games.repeated import RepeatedGame, catalogued
from .problems.models.boards import landings
from .problems.models.listed import ProblemList
from .problems.models.mdp import MDP
from .problems.outcomes import Outcomes
from .problems.problem import Problem
from .problems.simulators import built_in
from .problems.simulators.compiled import Compiled

__all__ = [
    "CATALOGUE",
    "access_control",
    "acrobot",
    "article",
    "bandit",
    "blackjack",
    "cart_pole",
    "cliff_walking",
    "dyna_maze",
    "gridworld",
    "maximization_bias",
    "mountain_car",
    "random_walk",
    "russell_norvig",
    "testbed",
    "windy",
]


def article() -> MDP:
    """The board of "Q Öğrenme", meant for γ = 0.98."""
    return MDP.from_game(Game(), name="article")


def _deterministic(
    name: str, grid: Grid, following: Array, reward: Array, start: int | None
) -> MDP:
    """A board on which each move has one outcome, given as (states, actions) arrays."""
    moves = [(s, a, 1, following[s, a], reward[s, a]) for s, a in np.ndindex(following.shape)]
    mdp = MDP.from_transitions(moves, terminal=~grid.floor.ravel(), start=start, name=name)
    return replace(mdp, grid=grid)


def gridworld() -> MDP:
    """Figure 3.5, meant for γ = 0.9. It never ends, and starts anywhere."""
    grid = Grid((".....",) * 5)
    following = landings(grid)
    reward = np.where(following == np.arange(25)[:, None], -1, 0)
    following[1], reward[1] = 21, 10
    following[3], reward[3] = 13, 5
    return _deterministic("gridworld", grid, following, reward, None)


def cliff_walking() -> MDP:
    """Example 6.6, meant for γ = 1. The cliff costs 100 and leads back to the start."""
    grid, start = Grid(("." * 12,) * 3 + ("S" + "H" * 10 + "G",)), 36
    following = landings(grid)
    falls = grid.cells.ravel()[following] == b"H"
    following[falls] = start
    return _deterministic("cliff_walking", grid, following, np.where(falls, -100, -1), start)


def russell_norvig() -> MDP:
    """The 4 × 3 world of Russell and Norvig's *Artificial Intelligence*, meant for γ = 1."""
    rows = "...G\n.#.H\nS..."
    return MDP.from_map(rows, step_reward=-0.04, hole_reward=-1, slip=0.2, name="russell_norvig")


def windy(king_moves: bool = False) -> MDP:
    """Example 6.5, meant for γ = 1."""
    return MDP.from_map(
        ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3,
        step_reward=-1,
        goal_reward=-1,
        wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
        king_moves=king_moves,
        name="windy",
    )


def dyna_maze() -> MDP:
    """Figure 8.2, meant for γ = 0.95."""
    rows = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
    return MDP.from_map(rows, step_reward=0, name="dyna_maze")


def maximization_bias() -> MDP:
    """Figure 6.5, meant for γ = 1. States are A, B and the end; in A, 0 is left and 1 right."""
    a, b, end, actions = 0, 1, 2, 10
    moves = [(a, 0, 1, b, 0), (a, 1, 1, end, 0), *((b, k, 1, end, -0.1) for k in range(actions))]
    mask, noise = np.ones((3, actions), bool), np.zeros((3, actions))
    mask[a, 2:], noise[b] = False, 1
    return MDP.from_transitions(
        moves, terminal=[end], start=a, mask=mask, reward_noise=noise, name="maximization_bias"
    )


def random_walk(states: int = 5, left_reward: float = 0) -> MDP:
    """Example 6.2, meant for γ = 1. It has one action. State 0 and the last are terminal.

    Example 7.1 has 19 states, and a `left_reward` of -1.
    """
    end = checks.integer("states", states, 1, 10**6) + 1
    rewards = {0: checks.real("left_reward", left_reward), end: 1}
    moves = [(s, 0, 0.5, to, rewards.get(to, 0)) for s in range(1, end) for to in (s - 1, s + 1)]
    return MDP.from_transitions(moves, terminal=[0, end], start=end // 2, name="random_walk")


def access_control() -> MDP:
    """Example 10.2, which never ends. A state is (free servers, priority)."""
    servers, priorities, frees = 10, (1, 2, 4, 8), 0.06
    moves = []
    for free, priority, accepts in itertools.product(range(servers + 1), priorities, (0, 1)):
        busy, action = servers - free + accepts, ("reject", "accept")[accepts]
        for freed, following in itertools.product(range(busy + 1), priorities * (busy <= servers)):
            chance = math.comb(busy, freed) * math.prod(
                [frees] * freed + [1 - frees] * (busy - freed)
            )
            state = (servers - busy + freed, following)
            moves.append(((free, priority), action, chance / 4, state, priority * accepts))
    start = {(servers, each): 1 / 4 for each in priorities}
    return MDP.from_transitions(moves, start=start, name="access_control")


def _bandits(means: Array, noise: Any, name: str) -> MDP:
    """A state for each row of means. Every step is an episode."""
    count, arms = means.shape
    ones, states = np.ones(means.size), np.repeat(np.arange(count), arms)
    outcomes = Outcomes(np.arange(means.size + 1), ones, states, means.ravel(), ones)
    return MDP(outcomes, arms, np.ones(count, bool), None, noise, name=name)


def bandit(means: ArrayLike, deviation: ArrayLike = 1) -> MDP:
    """Section 2.1: one state, and Gaussian rewards. `deviation` may be given for each arm."""
    values = checks.finite("means", means)
    if values.ndim != 1:
        raise ValueError("means must be a list, with a number for each arm")
    noise = checks.finite("deviation", deviation)
    return _bandits(values[None], noise[None] if noise.ndim else noise, "bandit")


def testbed(problems: int = 2000, arms: int = 10, seed: int = 0) -> ProblemList:
    """Section 2.3: a list of bandits, whose arms' means are drawn from N(0, 1)."""
    shape = (
        checks.integer("problems", problems, 1, checks.MAX_RUNS),
        checks.integer("arms", arms, 1),
    )
    checks.problem_size(*shape)
    means = np.random.RandomState(checks.integer("seed", seed, 0, 2**32 - 1)).standard_normal(shape)
    union = _bandits(means.astype(np.float32), 1, "testbed")
    return ProblemList(union, np.ones((shape[0], 1)))


def blackjack() -> Compiled:
    """Example 5.1, as Gymnasium's Blackjack-v1. Action 0 sticks, and 1 hits."""
    return built_in.BLACKJACK.problem("blackjack", None)


def mountain_car() -> Compiled:
    """Example 10.1, meant for γ = 1. Unlike Gymnasium's, it has no limit of 200 steps."""
    return built_in.BOOK_CAR.problem("mountain_car", None, right_wall=0.5)


def cart_pole() -> Compiled:
    """Example 3.4, as Gymnasium's CartPole-v1."""
    return built_in.CART_POLE.problem("cart_pole", 500)


def acrobot() -> Compiled:
    """Gymnasium's Acrobot-v1."""
    return built_in.ACROBOT.problem("acrobot", 500)


@catalogued
def prisoners_dilemma(
    memory: int = 1,
    *,
    temptation: float = 5,
    reward: float = 3,
    punishment: float = 1,
    sucker: float = 0,
) -> RepeatedGame:
    """Action 0 cooperates, and 1 defects."""
    own = np.array([[reward, sucker], [temptation, punishment]])
    return RepeatedGame(np.stack([own, own.T], axis=-1), memory, name="prisoners_dilemma")


CATALOGUE: dict[str, Callable[..., Problem]] = {
    make.__name__: make
    for make in (
        access_control,
        acrobot,
        article,
        blackjack,
        cart_pole,
        cliff_walking,
        dyna_maze,
        first_price_auction,
        gridworld,
        logit_pricing,
        maximization_bias,
        mountain_car,
        prisoners_dilemma,
        random_walk,
        russell_norvig,
        second_price_auction,
        testbed,
        windy,
    )
}
