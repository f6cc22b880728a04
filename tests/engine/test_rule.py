"""A user's own rule, against the built-in algorithms and against itself uncompiled."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    assert_same_bits,
    assert_same_result,
    assert_same_study,
    bandit,
    output_of,
    random_mdp,
    stepped,
    toy,
)
from reference.learner import Learner
from worlds import FLIGHTS, WALKS, flight_tiles

import qlearn_c as ql


def q_learning(q, t):
    target = t.reward
    if not t.terminated:
        target += t.gamma * q[t.next_state].max()
    q[t.state, t.action] += t.alpha * (target - q[t.state, t.action])


def bookkeeping(tables, t, rng):
    q, counts, times = tables
    q_learning(q, t)
    counts[t.state, t.action] += t.unit
    times[t.state, t.action] = t.steps + 1000 * t.episodes
    t.ages[min(t.episode_steps, 4)] += 1
    t.drawn += rng.random()


def in_turn(tables, t):
    return t.steps % 4


def going_astray(q, t):
    q[t.state, t.action + (t.reward > 0) * 9] = 1


OWN = ql.Rule(q_learning)
BOOKS = ql.Rule(
    bookkeeping,
    in_turn,
    tables=3,
    variables={"ages": np.zeros(5, int), "drawn": 0.0},
    parameters={"unit": 1},
)
ASTRAY = ql.Rule(going_astray)
COMMON = {"alpha": 0.3, "epsilon": 0.2, "gamma": 0.9, "seed": 5}


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (toy("Taxi-v4", is_rainy=True), {}),
        (random_mdp(2, masked=True, noisy=True), {"epsilon": None, "temperature": 0.5}),
        (random_mdp(3), {"until_stable": 100}),
        (WALKS["masked"][0], {}),
        (FLIGHTS["three actions"][0], {"features": flight_tiles(1)}),
        (ql.envs.logit_pricing(prices=4), {}),
    ],
)
def test_q_learning_as_a_rule_gives_the_built_ins_table(backend, env, options):
    options = COMMON | options | {"steps": 3000, "runs": 11, "backend": backend}
    assert_same_result(ql.train(env, OWN, **options), ql.train(env, **options))


def test_so_it_does_stepped_and_in_an_agent():
    own, built_in = (
        ql.train(stepped("Taxi-v4"), a, steps=999, action_mask=True, **COMMON)
        for a in (OWN, "q_learning")
    )
    assert_same_result(own, built_in)
    learner, agent = Learner(random_mdp(0), **COMMON).train(500), ql.Agent(7, 4, OWN, **COMMON)
    s, a, sp, reward, terminated = zip(*learner.history, strict=True)
    agent.update(s, a, reward, sp, terminated)
    assert_same_bits(agent.q, learner.q)


def test_alpha_may_follow_visits():
    result = ql.train(bandit(2.0, reward_noise=1), OWN, alpha=ql.visits(), steps=500, bins=1)
    assert result.q[0, 0] == pytest.approx(result.curve.returns[0], rel=1e-5)


def test_tables_variables_and_a_choice_are_as_uncompiled(backend):
    class InTurn(Learner):
        def act(self):
            return self.steps % 4

        def learn(self, a, sp, reward, terminated):
            t = SimpleNamespace(state=self.s, action=a, next_state=sp, terminated=terminated, **own)
            t.reward, t.alpha, t.gamma = np.float32([reward, 0.3, 0.9])
            t.steps, t.episodes, t.episode_steps = self.steps, self.episodes, self.age
            bookkeeping(tables, t, np.random.default_rng())
            super().learn(a, sp, reward, terminated)

    tables, own = np.zeros((3, 7, 4), np.float32), {"unit": 2, "ages": np.zeros(5), "drawn": 0}
    InTurn(random_mdp(1), run=10, **COMMON).train(600)
    rule = BOOKS.with_parameters(unit=2)
    result = ql.train(random_mdp(1), rule, steps=600, runs=11, backend=backend, **COMMON)
    assert_same_bits(result.tables[10], tables)
    assert result.variable("ages")[10].tolist() == own["ages"].tolist()
    assert len(set(result.variable("drawn"))) == 11
    assert result.variable("drawn").mean() == pytest.approx(300, abs=8)


def test_a_file_resumes_exactly_once_the_rule_is_made_again(folder):
    half, whole = (ql.train(random_mdp(1), BOOKS, steps=n, bins=2, **COMMON) for n in (300, 600))
    half.save("half.npz")
    resumed = ql.load("half.npz").resume(300)
    assert_same_bits(resumed.tables, whole.tables)
    assert resumed.variable("drawn") == whole.variable("drawn")
    code = """
        result = ql.load("half.npz")
        print(result.score().learned, result.tables.shape)
        try:
            result.resume(1)
        except ValueError as error:
            print(error)
    """
    first, second = output_of(code).splitlines()
    assert first == f"{half.score().learned} (3, 7, 4)" and "make the same ql.Rule" in second


def test_a_checkpoint_knows_its_rule(folder):
    ql.train(random_mdp(1), BOOKS, steps=9, checkpoint="run.npz")
    for other in (OWN, BOOKS.with_parameters(unit=3)):
        with pytest.raises(ValueError, match="differs from this call in algorithm"):
            ql.train(random_mdp(1), other, steps=9, checkpoint="run.npz")


@pytest.mark.slow
def test_a_study_takes_rules_to_other_processes(folder):
    grid, options = (
        {"algorithm": ["q_learning", ql.Rule(q_learning, name="mine")]},
        {"runs": 4, "steps": 500},
    )
    here = ql.sweep(random_mdp(1), grid, **options, **COMMON)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        ql.sweep(random_mdp(1), grid, executor=pool, **options, **COMMON).save("study.npz")
    assert_same_study(ql.load("study.npz"), here)
    assert [row["algorithm"] for row in here.rows()] == ["q_learning", "mine"]
    assert here.per_run()[0].tolist() == here.per_run()[1].tolist()


def test_an_index_out_of_bounds_is_reported_and_writes_nothing(backend):
    with pytest.raises(
        ValueError, match=r"update failed after action 1 in state 0\. IndexError"
    ) as caught:
        ql.train(bandit(0, 1), ASTRAY, initial_q=0, runs=20, backend=backend)
    assert not caught.value.result.q[..., 1].any()


def test_an_agent_goes_on_after_a_failure():
    agent = ql.Agent(2, 2, ASTRAY)
    with pytest.raises(ValueError, match="IndexError"):
        agent.update(0, 0, 1, 1, False)
    agent.update(1, 1, 0, 0, False)
    assert agent.q.tolist() == [[0, 0], [0, 1]]


def returning(q, t):
    return q[t.state, t.action] + t.alpha * t.reward


def writing_given(q, t):
    t.reward = 1.0


def unseeded(q, t):
    q[0, 0] = np.random.random()


def unmasking(q, t):
    q[t.state, :] = 0


def overflowing(q, t):
    q[t.state, t.action] = np.nan


MASKED = bandit(0, 1, 2, 3, mask=[[True, True, False, True]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ql.train(MASKED, BOOKS, steps=9), "choose failed in state 0.*it returned 2"),
        (lambda: ql.train(bandit(0, 1), BOOKS, steps=9), r"it returned 2\. Return one of \[0, 1\]"),
        (lambda: ql.train(MASKED, BOOKS, temperature=1), "makes its own choice"),
        (lambda: ql.train(MASKED, ql.Rule(returning)), "change q in place"),
        (lambda: ql.train(MASKED, ql.Rule(writing_given)), "t.reward is given"),
        (lambda: ql.train(MASKED, ql.Rule(unseeded)), "draw from its argument rng"),
        (lambda: ql.train(MASKED, ql.Rule(unmasking), steps=9), "whose action is masked"),
        (lambda: ql.train(MASKED, ql.Rule(overflowing), steps=9), "is nan"),
        (lambda: ql.train(MASKED, ql.Rule(q_learning, tables=2)), "q is a tuple of 2 tables"),
        (lambda: ql.train(MASKED, q_learning), r"ql\.Rule\(update\)"),
        (lambda: ql.train(ql.envs.mountain_car(), OWN, features=ql.Tiles(8)), "separate states"),
        (lambda: ql.Rule(lambda q: None), r"def update\(q, t, rng\)"),
        (lambda: ql.Rule(q_learning, parameters={"alpha": 1}), "given already"),
        (lambda: BOOKS.with_parameters(unit=0.5), "declare it as a float"),
        (lambda: BOOKS.with_parameters(units=1), "did you mean 'unit'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        call()


def test_an_index_of_flat_is_refused_since_numba_would_not_check_it():
    def writes(q, t):
        q.flat[10**9] = 1

    def reads(q, t):
        q[0, 0] = q.flat[t.state + 10**9]

    for update in (writes, reads):
        with pytest.raises(TypeError, match="ravel"):
            ql.train(ql.Game(), ql.Rule(update), steps=10)
