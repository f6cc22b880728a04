"""n-step methods, Monte Carlo, true online traces, sweeping, average reward, UCB, the
explorer and certainty equivalence."""

import copy

import gymnasium
import numpy as np
import pytest
from helpers import METHODS, assert_same_bits, assert_same_result, bandit, random_mdp, stepped, toy
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.learner import Learner
from reference.simulation import Simulated, Tiled
from worlds import FLIGHT_AXES, FLIGHTS, SHOP, WALKS, flight_tiles

import qlearn_c as ql

each_method = pytest.mark.parametrize("method", METHODS)
EPISODIC = [name for name in METHODS if "differential" not in name]
ON_TILES = [
    "3-step sarsa",
    "5-step expected sarsa",
    "every-visit",
    "true online sarsa",
    "true online q",
    "sarsa with an explorer",
]


def options_of(method, **others):
    algorithm, own = METHODS[method]
    return (
        {"algorithm": algorithm, "alpha": 0.3, "gamma": 0.9, "epsilon": 0.2, "seed": 5}
        | own
        | others
    )


def problem_for(method, seed=1, **options):
    return random_mdp(seed, ends=0.1 * (method in EPISODIC), **options)


def on_every_backend(env, **options):
    first, *others = (ql.train(env, backend=name, **options) for name in ql.backends())
    for other in others:
        assert_same_result(first, other)
    return first


@settings(max_examples=200)
@given(
    method=st.sampled_from(list(METHODS)),
    seed=st.integers(0, 1000),
    actions=st.integers(1, 9),
    kinds=st.fixed_dictionaries({"masked": st.booleans(), "noisy": st.booleans()}),
    runs=st.sampled_from([1, 3, 9, 33]),
    budget=st.sampled_from([{"steps": 250}, {"episodes": 30}]),
    alpha=st.sampled_from([0.3, 1e-4, "visits"]),
)
def test_random_problems_give_the_references_bits(
    method, seed, actions, kinds, runs, budget, alpha
):
    mdp = problem_for(method, seed, actions=actions, **kinds)
    alpha = METHODS[method][1].get("alpha", alpha)
    ours, theirs = (
        ({"alpha": ql.visits(1)}, {"power": 1}) if alpha == "visits" else [{"alpha": alpha}] * 2
    )
    result = on_every_backend(mdp, runs=runs, **budget, **options_of(method, **ours))
    learner = Learner(mdp, run=runs - 1, **options_of(method, **theirs)).train(**budget)
    assert_same_bits(result.q[-1], learner.q)
    if method not in EPISODIC:
        assert result.average_reward[-1] == learner.average_reward


@pytest.mark.parametrize("method", ["every-visit", "sweeping"])
def test_what_a_run_remembers_grows_as_it_needs(method):
    mdp, options = toy("Taxi-v4", is_rainy=True), options_of(method, steps=1500)
    result = on_every_backend(mdp, runs=9, **options)
    del options["steps"]
    assert_same_bits(result.q[8], Learner(mdp, run=8, **options).train(1500).q)
    sizes = result.internals.batch.arrays()
    assert 200 <= sizes["pending" if method == "every-visit" else "links"].shape[1] <= 4096


@pytest.mark.parametrize("method", EPISODIC)
def test_on_a_simulator_with_masks(method):
    simulator, plain = WALKS["masked"]
    result = on_every_backend(simulator, steps=400, runs=9, **options_of(method))
    learner = Simulated(plain, axes=[5, 3], run=8, **options_of(method)).train(400)
    assert_same_bits(result.q[8], learner.q)


@pytest.mark.parametrize("method", ON_TILES)
@pytest.mark.parametrize("name", FLIGHTS)
def test_on_tiles(method, name):
    simulator, plain = FLIGHTS[name]
    options = options_of(method)
    result = on_every_backend(simulator, steps=400, runs=9, features=flight_tiles(4), **options)
    learner = Tiled(plain, axes=FLIGHT_AXES, tilings=4, run=8, **options).train(400)
    assert_same_bits(result.q[8], learner.weights_table())


@pytest.mark.parametrize("method", EPISODIC)
def test_stepped(method):
    options = options_of(method, initial_q=0.5)
    result = ql.train(stepped("FrozenLake-v1", max_episode_steps=9), episodes=60, **options)
    learner = Learner(toy("FrozenLake-v1"), **options)
    learner.train_stepped(gymnasium.make("FrozenLake-v1", max_episode_steps=9), 60)
    assert_same_bits(result.q, learner.q)


@each_method
def test_an_agent_learns_the_same_from_the_same_steps(method):
    mdp, options = problem_for(method, 0).with_time_limit(150), options_of(method)
    learner, agent = Learner(mdp, **options).train(700), ql.Agent(7, 4, **options)
    cuts = {steps for steps, *_, truncated in learner.ended if truncated}
    for steps, (s, a, sp, reward, terminated) in enumerate(learner.history, 1):
        assert agent.act(s) == a
        agent.update(s, a, reward, sp, terminated, steps in cuts)
    assert_same_bits(agent.q, learner.q)


@each_method
def test_threads_and_a_resume_from_a_file_change_no_bit(folder, method):
    mdp, options = (
        problem_for(method, states=30).with_time_limit(500),
        options_of(method, runs=20, bins=2),
    )
    whole = ql.train(mdp, steps=40_222, threads=2, **options)
    ql.train(mdp, steps=20_111, threads=1, **options).save("half.npz")
    assert_same_result(copy.copy(ql.load("half.npz")).resume(steps=20_111), whole)


@pytest.mark.parametrize("method", EPISODIC)
def test_a_stable_run_stops_at_its_last_change(method):
    mdp, options = problem_for(method), options_of(method, alpha=ql.visits(1))
    result = ql.train(mdp, steps=10**5, until_stable=300, **options)
    before, after = (ql.train(mdp, steps=result.stable_since + k, **options) for k in (-1, 0))
    assert result.steps == result.stable_since + 300
    assert (after.policy == result.policy).all() and (before.policy != result.policy).any()


@pytest.mark.parametrize("method", [m for m in EPISODIC if "explore_for" not in METHODS[m][1]])
def test_a_games_agent_learns_to_exploit_a_fixed_rival(method):
    algorithm, own = METHODS[method]
    agents = [{"algorithm": algorithm, **own}, {"policy": 0}]
    options = {"steps": 30_000, "time_limit": 100, "gamma": 0.5, "runs": 5, "seed": 0}
    result = on_every_backend(ql.envs.prisoners_dilemma(), agents=agents, **options)
    assert np.median(result.score().learned[:, 0]) == 5


@pytest.mark.parametrize(
    ("algorithm", "option", "plain"),
    [
        ("sarsa", {"n_step": 1}, "sarsa"),
        ("expected_sarsa", {"n_step": 1}, "expected_sarsa"),
        ("sarsa_lambda", {"lam": 0, "traces": "dutch"}, "sarsa"),
        ("q_lambda", {"lam": 0, "traces": "dutch"}, "q_learning"),
    ],
)
@pytest.mark.parametrize("env", [toy("Taxi-v4", is_rainy=True), ql.envs.mountain_car()])
def test_one_step_or_no_trace_gives_the_one_step_rule(algorithm, option, plain, env):
    common = {"steps": 20_000, "runs": 3, "seed": 0, "alpha": 0.3, "epsilon": 0.1}
    assert_same_result(ql.train(env, algorithm, **option, **common), ql.train(env, plain, **common))


def corridor(agent, truncated):
    agent.q[:, 0] = 0, 0, 0, 8
    for s in range(3):
        agent.update(s, 0, 1, s + 1, s == 2 and not truncated, s == 2 and truncated)
    return agent.q[:3, 0].tolist()


@pytest.mark.parametrize(
    "options", [{"algorithm": "sarsa", "n_step": 3}, {"algorithm": "monte_carlo"}]
)
def test_truncation_bootstraps_and_termination_does_not(options):
    made = [ql.Agent(4, 1, alpha=1, gamma=0.5, **options) for _ in range(2)]
    assert corridor(made[0], False) == [1.75, 1.5, 1]
    assert corridor(made[1], True) == [2.75, 3.5, 5]


def test_steps_that_do_not_follow_on_are_not_added_up():
    agent = ql.Agent(4, 1, "sarsa", n_step=2, alpha=1, gamma=1)
    agent.update([0, 2], [0, 0], [1, 10], [1, 3], [False, True])
    assert agent.q[:, 0].tolist() == [1, 0, 10, 0]


def test_dutch_traces_are_the_online_lambda_return_algorithm():
    """Sutton and Barto's 12.4, which makes every update again after each step."""
    random, (alpha, gamma, lam) = np.random.default_rng(0), (0.4, 0.9, 0.8)
    states, rewards = random.integers(4, size=13), random.normal(size=12)
    finals = [random.normal(size=4).astype(np.float32).astype(float)]
    for horizon in range(1, 13):
        w = finals[0].copy()
        for t in range(horizon):
            total = finals[horizon - 1][states[horizon]]
            for k in reversed(range(t, horizon)):
                total = rewards[k] + gamma * ((1 - lam) * finals[k][states[k + 1]] + lam * total)
            w[states[t]] += alpha * (total - w[states[t]])
        finals.append(w)
    agent = ql.Agent(4, 1, "sarsa_lambda", traces="dutch", alpha=alpha, gamma=gamma, lam=lam)
    agent.q = finals[0][:, None]
    agent.update(states[:-1], [0] * 12, rewards, states[1:], False)
    np.testing.assert_allclose(agent.q[:, 0], finals[-1], atol=1e-5)


def test_sweeping_solves_the_model_of_what_it_saw():
    history = Learner(toy("FrozenLake-v1"), alpha=0, epsilon=1).train(20_000).history
    s, a, sp, reward, terminated = map(np.array, zip(*history, strict=True))
    agent = ql.Agent(16, 4, "prioritized_sweeping", gamma=0.9, planning_steps=50)
    agent.update(s, a, reward, sp, terminated)
    seen = {"s": s, "a": a, "r": reward, "sp": sp, "done": terminated}
    np.testing.assert_allclose(
        agent.q, ql.solve(ql.MDP.from_log(seen), 0.9, caution=0).q, atol=1e-5
    )


def test_ucb_tries_each_allowed_action_once_and_then_follows_its_bounds():
    mdp = bandit(0, 1, 5, mask=[[True, True, False]])
    counts = [
        ql.train(mdp, ucb=2, alpha=ql.visits(), steps=n).visits[0].tolist() for n in (2, 3, 5)
    ]
    # At t = 4 the bounds are 2.35 and 2.67, and at t = 5 they are 2.54 and 2.46.
    assert counts == [[1, 1, 0], [1, 2, 0], [2, 3, 0]]


LAKE, CAR, POLE = toy("FrozenLake-v1"), ql.envs.mountain_car(), ql.envs.cart_pole()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.train(LAKE, n_step=2), "n_step applies only to sarsa or expected_sarsa"),
        (lambda: ql.train(LAKE, "sarsa", n_step=0), "from 1 to 100,000"),
        (lambda: ql.train(LAKE, ucb=1, epsilon=0.1), "not both"),
        (lambda: ql.train(CAR, ucb=1), "needs separate states"),
        (lambda: ql.train(CAR, "monte_carlo", first_visit=True), "needs separate states"),
        (lambda: ql.train(LAKE, "differential_q"), "can terminate"),
        (lambda: ql.train(SHOP, "differential_q", gamma=0.9), "does not discount"),
        (lambda: ql.train(POLE, "differential_sarsa", steps=999), "terminated"),
        (lambda: ql.sweep(POLE, {}, algorithm="differential_q", steps=999, runs=1), "terminated"),
        (lambda: ql.train(stepped("FrozenLake-v1"), "differential_q"), "terminated"),
        (lambda: ql.Agent(2, 2, "differential_q").update(0, 0, 1, 1, True), "terminated"),
        (lambda: ql.train(ql.envs.prisoners_dilemma(), "differential_q"), "not for a game"),
        (lambda: ql.train(LAKE, steps=1).average_reward, "only the differential"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("3-step sarsa", "pending_steps", 3),
        ("every-visit", "pending_steps", 10**6),
        ("every-visit", "pending.cell", 28),
        ("sweeping", "links.same_cell", 1),
        ("sweeping", "links.state", 7),
        ("sweeping", "pairs.last_link", 10**6),
        ("sweeping", "pairs.place", 29),
        ("sweeping", "link_count", 10**6),
        ("sweeping", "queue", 28),
    ],
)
def test_a_file_whose_indices_lead_astray_is_refused(folder, method, name, value):
    ql.train(problem_for(method), steps=100, **options_of(method)).save("run.npz")
    with np.load("run.npz") as file:
        arrays = dict(file)
    arrays[name][...] = value
    np.savez("run.npz", **arrays)
    with pytest.raises(ValueError, match="damaged"):
        ql.load("run.npz")


@pytest.mark.parametrize("options", [{"ucb": 0.5}, {"algorithm": "td"}])
def test_following_the_greedy_policy_does_not_change_how_actions_are_chosen(backend, options):
    common = {"alpha": 0.3, "steps": 999, "runs": 9, "seed": 0, "backend": backend, **options}
    plain, watched = (ql.train(random_mdp(1), until_stable=n, **common) for n in (None, 10**6))
    assert_same_bits(plain.internals.batch.q, watched.internals.batch.q)
