import itertools
import random

import gymnasium
import numpy as np
import pandas as pd
import pytest
from helpers import bandit, random_mdp, shop_model, stepped, toy

import qlearn_c as ql
from qlearn_c.compiling import program

LAKE = toy("FrozenLake-v1")
BEST = ql.solve(LAKE)


def reset(s, rng):
    s.stock = s.asked = 0


def step(s, order, rng):
    stock, asked = min(s.stock + order, 50), rng.poisson(s.demand)
    s.stock, s.asked = stock - min(stock, asked), asked
    return s.price * (stock - s.stock) - 2 * order - (10 if order else 0) - 0.1 * s.stock, False


def make_shop(**options):
    declared = {"hidden": {"asked": 0}, "parameters": {"price": 5.0, "demand": 6.0}}
    return ql.Simulator(reset, step, {"stock": range(51)}, 21, **declared, **options)


def near(episodes, truth):
    returns = episodes.returns
    return abs(returns.mean() - truth) <= 4 * returns.std() / np.sqrt(returns.size) + 1e-5


def test_every_form_of_one_policy_plays_the_same_episodes():
    actions = BEST.policy
    result = ql.train(LAKE, steps=1, alpha=0, initial_q=np.eye(4)[actions], seed=0)
    forms = [result, result.to_agent(), actions, actions.tolist(), np.eye(4)[actions]]
    forms += [dict(enumerate(actions)), BEST.act, lambda s: actions[s], pd.Series(actions)[::-1]]
    expected = ql.simulate(LAKE, BEST, 20_000)
    assert near(expected, 0.74016) and expected.lengths.max() == 100
    assert np.array_equal(expected.truncated, (expected.lengths == 100) & expected.truncated)
    for form in forms:
        assert np.array_equal(ql.simulate(LAKE, form, 500).lengths, expected.lengths[:500])
    assert not np.array_equal(ql.simulate(LAKE, BEST, 500, 1).lengths, expected.lengths[:500])


@pytest.mark.parametrize("seed", range(6))
def test_returns_agree_with_the_exact_value(seed):
    options = {"outcomes": [1, 3, 9][seed % 3], "masked": seed % 2, "noisy": seed > 2}
    mdp = random_mdp(seed, **options).with_time_limit(30)
    for policy in ("random", ql.solve(mdp).policy):
        assert near(ql.simulate(mdp, policy, 20_000), ql.evaluate(mdp, policy))


def test_noise_has_its_spread():
    returns = ql.simulate(bandit(3, reward_noise=2), 0, 50_000).returns
    assert (returns.mean(), returns.std()) == pytest.approx((3, 2), abs=0.04)


@pytest.mark.parametrize("make", [lambda: LAKE, make_shop, ql.envs.blackjack])
def test_threads_and_the_number_of_episodes_change_no_number(make):
    one, many = (ql.simulate(make(), "random", 3000 * t, threads=t, time_limit=40) for t in (1, 3))
    assert np.array_equal(one.returns, many.returns[:3000])


def test_rows_are_the_steps_that_were_played_and_make_a_log():
    episodes = ql.simulate(toy("FrozenLake-v1"), "random", 3000)
    frame = pd.DataFrame(episodes.rows())
    by_episode = frame.groupby("episode")
    assert np.array_equal(by_episode["reward"].sum(), episodes.returns)
    assert np.array_equal(by_episode["step"].max() + 1, episodes.lengths)
    moves = gymnasium.make("FrozenLake-v1").unwrapped.P
    for s, a, sp, r, ends in frame[
        ["state", "action", "next_state", "reward", "terminated"]
    ].values:
        assert (sp, r, ends) in [outcome[1:] for outcome in moves[s][a]]
    assert ql.solve(ql.MDP.from_log(frame)).logged.mean == pytest.approx(episodes.returns.mean())


def test_all_policies_meet_the_same_demand_and_rows_name_the_variables():
    ours, theirs = (
        pd.DataFrame(ql.simulate(make_shop(), policy, 5, time_limit=30).rows())
        for policy in (lambda s: max(0, 9 - s.stock), "random")
    )
    assert ours["next_asked"].tolist() == theirs["next_asked"].tolist()
    assert ours["action"].tolist() == (9 - ours["stock"]).tolist() and ours["truncated"].sum() == 5
    sold = np.minimum(9, ours["next_asked"])
    costs = 2 * ours["action"] + 10 * (ours["action"] > 0) + 0.1 * (9 - sold)
    np.testing.assert_allclose(ours["reward"], 5 * sold - costs, atol=1e-9)


def test_a_problem_that_never_ends_is_played_per_step():
    for problem in (shop_model(), make_shop(), make_shop(tabulate=False)):
        episodes = ql.simulate(problem, ql.solve(shop_model(), 0.999), 400)
        assert episodes.per_step and near(episodes, 13.792)
    assert not ql.simulate(ql.envs.mountain_car(), lambda o: 2 * (o[1] >= 0), 3).per_step


def test_other_parameters_need_no_compiling_and_are_never_ignored():
    shop = make_shop()
    result = ql.train(shop, steps=1000, seed=0)
    usual, compiled = ql.simulate(shop, 6, time_limit=1), len(program._COMPILED)
    dearer = shop.with_parameters(price=7)
    gained = ql.simulate(dearer, 6, time_limit=1).returns - usual.returns
    np.testing.assert_allclose(gained, [2 * (6 - row["next_stock"]) for row in usual.rows()], 1e-5)
    assert ql.solve(dearer).value > ql.solve(shop).value and len(program._COMPILED) == compiled
    for call in (result.score, result.rollout):
        with pytest.raises(ValueError, match="differs in its parameters"):
            call(env=dearer)
    for given, said in (({"prise": 1}, "did you mean 'price'"), ({"price": [1]}, "one number")):
        with pytest.raises(ValueError, match=said):
            shop.with_parameters(**given)
    natural = ql.envs.blackjack().with_parameters(natural=True, sab=False)
    assert ql.simulate(natural, 0, 1000).returns.max() == 1.5


def test_a_cursor_that_reset_leaves_alone_goes_on_through_the_data():
    def begin(s, rng):
        s.x = 0

    def replay(s, action, rng):
        s.day += 1
        return s.data[(s.day - 1) % len(s.data)], True

    declared = {"hidden": {"day": 0}, "parameters": {"data": np.arange(7.0)}}
    world = ql.Simulator(begin, replay, {"x": range(1)}, 1, **declared)
    assert ql.simulate(world, 0, 9000, threads=4).returns.tolist() == [k % 7 for k in range(9000)]
    for data in ([5, 4, 3, 2, 1, 0, 9], [8, 9]):
        assert ql.simulate(world.with_parameters(data=data), 0, 2).returns.tolist() == data[:2]


def test_a_function_that_is_random_or_has_a_memory_is_asked_at_each_step():
    arms, dice, turn = bandit(0, 1), random.Random(0), itertools.cycle([0, 1])
    assert near(ql.simulate(arms, lambda s: int(dice.random() < 0.01), 20_000), 0.01)
    episodes = ql.simulate(arms, lambda s: next(turn), 11)
    assert (np.abs(np.diff(episodes.returns)) == 1).all()
    assert [row["reward"] for row in episodes.rows()] == episodes.returns.tolist()
    assert near(ql.simulate(arms, lambda s: {0: 0.25, 1: 0.75}, 5000), 0.75)


def test_a_compiled_function_plays_as_the_same_one_does_from_python():
    class Rule:
        def __call__(self, seen):
            return int(seen[2] + 0.1 * seen[3] > 0.01)

    def drift(s, push, rng):
        s.x += push - 0.5 + rng.normal()
        return -abs(s.x), False

    def centre(s, rng):
        s.x = 0.0

    walk = ql.Simulator(centre, drift, {"x": (-1e3, 1e3)}, 2, time_limit=50)
    sides = {True: 1, False: 0}
    for env, compiled, plain in (
        (ql.envs.cart_pole(), lambda o: int(o[2] + 0.1 * o[3] > 0.01), Rule()),
        (walk, lambda s: s["x"] < 0.1, lambda s: sides[s.x < 0.1]),
    ):
        fast, slow = ql.simulate(env, compiled, 30), ql.simulate(env, plain, 30)
        assert slow._match.calls_python and not fast._match.calls_python
        assert np.array_equal(fast.returns, slow.returns)


def test_a_stepped_environment_is_played_in_its_own_code():
    assert near(ql.simulate(stepped("FrozenLake-v1"), BEST, 400), 0.74016)
    taxi = stepped("Taxi-v4")
    rows = ql.simulate(taxi, "random", 3, action_mask=True).rows()
    assert all(taxi.unwrapped.action_mask(row["state"])[row["action"]] for row in rows)
    result = ql.train(ql.envs.cart_pole(), steps=3000, seed=0)
    rows = ql.simulate(gymnasium.Wrapper(gymnasium.make("CartPole-v1")), result, 3).rows()
    assert [row["action"] for row in rows] == [result.act(list(row.values())[2:6]) for row in rows]


def test_runs_and_lists_of_problems_give_an_axis():
    problems = [bandit(k, -k) for k in range(3)]
    assert ql.simulate(problems, 1, 2).returns.tolist() == [[0, 0], [-1, -1], [-2, -2]]
    episodes = ql.simulate(bandit(1, 2), [[1], [0]], 2)
    assert [(r["run"], r["reward"]) for r in episodes.rows()] == [(0, 2), (0, 2), (1, 1), (1, 1)]


def test_a_policy_goes_by_labels_and_says_where_it_guessed():
    log = [("b", "stay", 1, "b"), ("a", "go", 0, "b"), ("a", "stay", -1, "a")] * 3
    true = [("0", "go", 1, "a", 0), ("a", "go", 1, "b", 0), ("a", "stay", 1, "a", -1)]
    true += [("b", "stay", 1, "b", 1), ("b", "go", 1, "0", 0), ("b", "fly", 1, "0", 0)]
    world = ql.MDP.from_transitions(true, start="0", time_limit=5)
    episodes = ql.simulate(world, ql.solve(ql.MDP.from_log(log)), 2)
    assert episodes.returns.tolist() == [3, 3] and episodes.unknown_steps == 2
    assert "knew nothing of the state in 2 steps" in repr(episodes)


def test_a_solution_with_a_horizon_acts_by_the_step():
    timed = ql.solve(toy("FrozenLake8x8-v1"), horizon=200)
    assert near(ql.simulate(toy("FrozenLake8x8-v1"), timed, 20_000), 0.9132)
    with pytest.raises(ValueError, match="give time_limit=200"):
        ql.simulate(toy("FrozenLake8x8-v1"), timed, 2000, time_limit=201)


def test_games_take_a_policy_for_each_player():
    game = ql.envs.prisoners_dilemma()
    payoffs = ql.simulate(game, [lambda last: last[1], 1], 3).returns
    assert payoffs.tolist() == [[game.payoffs[1, 1, k]] * 3 for k in range(2)]

    def deal(s, rng):
        s.left = 5

    def take(s, action, rng):
        s.left, mover = max(0, s.left - action - 1), s.player
        s.player = 1 - mover
        return ((1.0 - mover) * (s.left == 0), 1.0 * mover * (s.left == 0)), s.left == 0

    nim = ql.Simulator(deal, take, {"left": range(6)}, 2, players=2)
    episodes = ql.simulate(nim, [lambda s: int(s.left % 3 == 2), "random"], 20)
    assert episodes.returns.mean(axis=1).tolist() == [1, 0]
    assert [row["player"] for row in episodes.rows()[:3]] == [0, 1, 0]


@pytest.mark.parametrize(
    ("env", "policy", "said"),
    [
        (LAKE, {0: 1}, "no action in the state [14]"),
        (LAKE, lambda s: 1 // (s == 0), "failed in the state [14]. ZeroDivisionError"),
        (LAKE, lambda s: 4, "from 0 to 3, got 4"),
        (LAKE, lambda s: [0.5, 0.6, 0, 0], "sum to 1"),
        (LAKE, np.zeros(15, int), "for 16 states"),
        (toy("Taxi-v4"), BEST, "other observations or actions"),
        (bandit(1, 2, mask=[[True, False]]), lambda s: 1, "masked action 1 in the state 0"),
        (ql.envs.cart_pole(), lambda o: o[9], "IndexError"),
        (ql.envs.prisoners_dilemma(), [0], "give a policy for each"),
    ],
)
def test_mistakes_are_named(env, policy, said):
    with pytest.raises(ValueError, match=said):
        ql.simulate(env, policy)


def test_an_error_in_python_code_comes_through():
    def stop(seen):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ql.simulate(stepped("FrozenLake-v1"), stop)
