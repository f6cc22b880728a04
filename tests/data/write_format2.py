"""Wrote the files in format2/: work stopped midway, and what it held then and once finished.

It runs under release 0.2.0 and Python 3.11 alone. The tests import it, to repeat the calls.
"""

import enum
import math
import threading
from pathlib import Path

import gymnasium
import numpy as np

import qlearn_c as ql

FOLDER = Path(__file__).parent / "format2"
FEES = [0.5, 1.0, 2.5]
Season = enum.IntEnum("Season", "LOW HIGH")


def fee(order, scale=1.0):
    return scale * FEES[order] * math.pi


def open_shop(s, rng):
    s.stock, s.season = 0, rng.integers(1, 3)


def trade(s, order, rng):
    sold = min(s.stock + order, rng.poisson(lam=2.0 if s.season == Season.HIGH else 0.7))
    s.stock += order - sold
    s.sales[order] += sold
    return s.price * sold - fee(order, scale=0.25) + rng.normal(0, 0.1), rng.random() < 0.05


def shop():
    return ql.Simulator(
        open_shop,
        trade,
        {"stock": range(5)},
        3,
        hidden={"season": range(1, 3), "sales": np.zeros(3, int)},
        parameters={"price": 3.0},
        mask=lambda s, order: s.stock + order < 5,
    )


def fill(s, rng):
    s.level = rng.beta(2, 3)


def pump(s, action, rng):
    s.level = min(1.0, max(0.0, s.level + 0.1 * (action - 1) + rng.uniform(-0.05, 0.05)))
    return -((s.level - 0.5) ** 2), False


def tank():
    def within_reason(s):
        return s.level > 0.2, True, s.level < 0.8

    return ql.Simulator(fill, pump, {"level": (0.0, 1.0)}, 3, mask=within_reason, time_limit=30)


def heap(s, rng):
    s.left = rng.integers(5, 10)


def take(s, action, rng):
    s.left -= action + 1
    mover, s.player = s.player, 1 - s.player
    won = 1 if s.left <= 0 else 0
    return (won * (1 - 2 * mover), won * (2 * mover - 1)), s.left <= 0


def nim():
    return ql.Simulator(heap, take, {"left": range(10)}, 3, players=2)


def count_and_learn(tables, t, rng):
    q, counts = tables
    counts[t.state, t.action] += 1
    t.total += t.reward
    ahead = 0 if t.terminated else max(q[t.next_state].max(), fee(0, scale=-100))
    q[t.state, t.action] += t.alpha * (t.reward + t.gamma * ahead - q[t.state, t.action])


def choose_by_bonus(tables, t, rng):
    if rng.random() < t.epsilon:
        return rng.integers(4)
    return np.argmax(tables[0][t.state] + t.bonus / (1 + tables[1][t.state]))


def rule():
    own = {"variables": {"total": 0.0}, "parameters": {"bonus": 1.0}}
    return ql.Rule(count_and_learn, choose_by_bonus, tables=2, **own)


def machine():
    rows = [
        ("new", "run", 5, "worn", False),
        ("worn", "run", 2, "worn", False),
        ("worn", ("fix", 1), -3, "new", False),
        ("new", "run", 7, "worn", False),
        ("worn", "run", -20, "broken", True),
    ]
    return ql.MDP.from_log(rows)


def wrapped(name):
    return lambda: gymnasium.wrappers.TransformReward(gymnasium.make(name), lambda r: 2.0 * r)


def gym(name):
    return lambda: gymnasium.make(name)


def slowly(t):
    return min(0.5, 33_000 / (t + 1))


RECIPE = {"alpha": 0.25, "epsilon": 0.25, "gamma": 0.9, "runs": 2, "bins": 4, "steps": 4000}
BARE = dict.fromkeys(["alpha", "epsilon", "gamma"])
WORLD, TILES = ql.envs.russell_norvig, ql.Tiles(3, 2)


def call(function, make, *arguments, **options):
    """Returns the problem's maker, and a function that starts the work."""

    def start(**more):
        made = [each() if each is rule else each for each in arguments]
        if function is ql.sweep and made[0].get("algorithm") is rule:
            made[0] = {"algorithm": ["sarsa", rule(), rule().with_parameters(bonus=3)]}
        given = {n: v for n, v in (RECIPE | options).items() if v is not None}
        return function(make(), *made, seed=1, **given, **more)

    return make, start


def train(make, *arguments, **options):
    return call(ql.train, make, *arguments, **options)


CALLS = {
    "defaults": train(ql.envs.article, **BARE, runs=None, exact_curve=True),
    "sarsa_by_episodes": train(WORLD, "sarsa", steps=None, episodes=200, ties="first"),
    "expected_sarsa_softmax": train(WORLD, "expected_sarsa", epsilon=None, temperature=0.5),
    "double_q_masked_noisy": train(
        ql.envs.maximization_bias,
        "double_q",
        alpha=ql.visits(0.7),
        initial_q=np.arange(30).reshape(3, 10) / 30,
    ),
    "q_lambda": train(WORLD, "q_lambda", lam=0.6, alpha=ql.exponential(0.5, 1e-4)),
    "true_online_sarsa": train(WORLD, "sarsa_lambda", traces="dutch", epsilon=ql.decay(1e-3)),
    "n_step_sarsa": train(WORLD, "sarsa", n_step=4, epsilon=np.linspace(1, 0.1, 50)),
    "monte_carlo": train(ql.envs.gridworld, "monte_carlo", time_limit=70),
    "dyna_q": train(WORLD, "dyna_q", recall=3, planning_steps=2),
    "prioritized_sweeping": train(WORLD, "prioritized_sweeping", theta=0.01),
    "differential": train(ql.envs.access_control, "differential_sarsa", gamma=None),
    "function_schedule": train(WORLD, epsilon=slowly, steps=100_000),
    "until_stable": train(WORLD, until_stable=3500),
    "records": train(WORLD, record=["visits", "actions", "q", "error", "optimal"]),
    "rule": train(WORLD, rule),
    "list_ucb": train(lambda: ql.envs.testbed(3, 4), epsilon=None, ucb=2, runs=None),
    "log": train(machine),
    "model_of_gymnasium": train(gym("FrozenLake-v1"), initial_q=0.5),
    "blackjack": train(gym("Blackjack-v1")),
    "cart_pole": train(ql.envs.cart_pole, "sarsa_lambda", features=TILES),
    "mountain_car_binned": train(ql.envs.mountain_car, features=ql.Tiles(1, 6), time_limit=90),
    "acrobot": train(gym("Acrobot-v1"), "sarsa", n_step=2, features=ql.Tiles(2, 1)),
    "simulator": train(shop, price=4.0),
    "simulator_under_tiles": train(tank, "sarsa", features=TILES),
    "turns": train(nim, agents=[{}, {"algorithm": "sarsa"}]),
    "repeated_game": train(ql.envs.prisoners_dilemma, counterfactual=True),
    "fixed_strategy": train(ql.envs.prisoners_dilemma, agents=[{}, {"policy": [0.3, 0.7]}]),
    "stepped": train(wrapped("FrozenLake-v1"), "sarsa", initial_q=1, runs=None),
    "stepped_masked": train(lambda: ql.envs.maximization_bias().to_gymnasium(), action_mask=True),
    "stepped_under_tiles": train(wrapped("CartPole-v1"), features=TILES),
    "td_lambda": call(ql.predict, ql.envs.random_walk, epsilon=None, lam=0.5),
    "monte_carlo_prediction": call(ql.predict, WORLD, "random", "monte_carlo", epsilon=None),
    "prediction_under_tiles": call(ql.predict, ql.envs.cart_pole, epsilon=None, features=TILES),
    "study": call(
        ql.sweep,
        WORLD,
        {"algorithm": ["sarsa", "q_learning", "dyna_q"], "alpha": [0.1, 0.5]},
        alpha=None,
        steps=400_000,
        keep_tables=True,
    ),
    "study_of_rules": call(ql.sweep, WORLD, {"algorithm": rule}, steps=400_000),
    "study_of_a_simulator": call(ql.sweep, shop, {"price": [2.0, 5.0]}, steps=400_000),
    "study_of_a_game": call(
        ql.sweep, ql.envs.prisoners_dilemma, {"agents[0].alpha": [0.1, 0.3]}, steps=400_000
    ),
    "study_of_predictions": call(
        ql.sweep, WORLD, {"lam": [0, 0.5]}, algorithm="td", epsilon=None, steps=400_000
    ),
}

OWN = {"alpha": 0.25, "epsilon": 0.25, "seed": 1}
AGENTS = {
    "agent": lambda: ql.Agent(7, 4, "sarsa_lambda", record=["visits"], **OWN),
    "agent_monte_carlo": lambda: ql.Agent((7,), 4, "monte_carlo", seed=1),
    "agent_rule": lambda: ql.Agent(7, 4, rule(), **OWN),
    "agent_under_tiles": lambda: ql.Agent(gymnasium.spaces.Box(0, 7, (1,)), 4, "double_q", **OWN),
}


def drive(name, agent):
    """Takes 100 steps on a ring of seven states, from where the agent's count has got to."""
    masked = name in ("agent", "agent_under_tiles")
    for t in range(agent.steps, agent.steps + 100):
        here, there = (k % 7 if name in ("agent", "agent_rule") else (k % 7,) for k in (t, t + 1))
        mask, next_mask = (np.arange(4) != k % 7 if masked else None for k in (t, t + 1))
        action = agent.act(here, mask)
        agent.update(here, action, (action - t) % 3, there, t % 13 == 12, False, next_mask)
    return agent


def facts(work):
    """Returns what the public interface shows of the work, as arrays by name."""
    if isinstance(work, ql.Agent):
        return {"q": work.q, "counts": np.array([work.steps, work.episodes, work.seed])}
    if isinstance(work, ql.Study):
        found = {"metric": work.per_run(), "steps": work.per_run("steps")}
        found["curve"] = np.array(work.curve(1))
        return found | ({"best": np.array(work.best.score)} if work.finished else {})
    found = {"q": work.v if isinstance(work, ql.Prediction) else work.q}
    found["counts"] = np.array([work.steps, work.episodes, work.truncations])
    curve = {name: each for name, each in vars(work.curve).items() if isinstance(each, np.ndarray)}
    return found | {f"curve.{name}": each for name, each in curve.items()}


def stopped_study(start):
    """Returns a study with its first batch begun, and its other batches finished."""
    from qlearn_c.studies.task import Common, work

    carry_on, ql.Study.carry_on = ql.Study.carry_on, lambda self, *_: self
    study, ql.Study.carry_on = start(), carry_on
    state = study.internals
    common = Common(state.design.problem, state.design.problem.code, None)
    for index in range(len(state.batches)):
        halt = threading.Event()
        if index == 0:
            halt.set()
        state.record(index, work(state.task(index), common, 1e9, 1, halt))
    assert list(state.underway) == [0]
    return study


def midway(result):
    return np.min(getattr(result, result.settings.unit)) * 3 >= result.settings.budget


if __name__ == "__main__":
    assert ql.__version__ == "0.2.0"
    ql.engine.threads.SLICE = 1e-4
    FOLDER.mkdir(exist_ok=True)
    expected = {}
    for name in (*CALLS, *AGENTS):
        if name in AGENTS:
            stopped, finished = (
                drive(name, AGENTS[name]()),
                drive(name, drive(name, AGENTS[name]())),
            )
        else:
            start = CALLS[name][1]
            stopped = stopped_study(start) if "study" in name else start(callback=midway)
            finished = start()
            assert not stopped.finished, name
        stopped.save(FOLDER / f"{name}.npz")
        for stage, work in (("stopped", stopped), ("finished", finished)):
            expected |= {f"{name}/{stage}/{key}": value for key, value in facts(work).items()}
    np.savez_compressed(FOLDER / "expected.npz", **expected)
