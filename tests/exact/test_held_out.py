import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, random_mdp, toy
from logs import judged, kinds, on_logs, sepsis

import qlearn_c as ql
from qlearn_c.exact.sensitivity import Links, sensitivity


def noise(seed=0, count=10_000, states=200):
    random = np.random.default_rng(seed)
    state, action = random.integers(states, size=count), random.integers(5, size=count)
    columns = {"state": state, "action": action, "reward": random.normal(size=count)}
    return pd.DataFrame(columns | {"next_state": state, "terminated": True})


def test_on_pure_noise_nothing_is_claimed():
    log = noise()
    mdp = ql.MDP.from_log(log)
    assert ql.solve(mdp, caution=0).value > 0.35
    result = ql.train(mdp, steps=200_000, seed=0)
    for fitted in (ql.solve(mdp), ql.solve(mdp, caution=0), result):
        assert -0.1 < fitted.held_out.low < 0 < fitted.held_out.high < 0.15
        assert fitted.logged.mean == pytest.approx(log["reward"].mean())
        assert fitted.logged.high - fitted.logged.mean == pytest.approx(0.0196, rel=0.05)
        first, second = repr(fitted).splitlines()[:2]
        assert first.startswith("held-out return") and "cannot tell" in second
    assert result.score() == (result.held_out.mean, None)


def test_caution_leaves_the_usual_action_only_on_good_evidence():
    def choice(times, caution=None):
        rewards = np.random.default_rng(0).normal(size=1000 + times)
        rewards[1000:] += 0.3 - rewards[1000:].mean()
        rows = [(0, int(k >= 1000), r, 0, True) for k, r in enumerate(rewards)]
        return ql.solve(ql.MDP.from_log(rows), caution=caution).act(0)

    assert [choice(5), choice(300), choice(5, 0), choice(300, 20)] == [0, 1, 1, 0]
    with pytest.raises(ValueError, match="caution is for a log"):
        ql.solve(toy("FrozenLake-v1"), caution=1)
    assert ql.solve(toy("FrozenLake-v1")).held_out is None


def test_a_log_without_chance_is_taken_at_its_word():
    cliff = ql.envs.cliff_walking()
    solution = ql.solve(ql.MDP.from_log(ql.simulate(cliff, "random", 5).rows()))
    assert solution.held_out[:3] == (-13, -13, -13) and "is better" in repr(solution)


def test_propensities_undo_the_confounding_that_they_record():
    """Treating helps by 1, but is mostly given to the sick, whom the state does not show."""
    random = np.random.default_rng(0)
    sick = random.random(20_000) < 0.5
    chance = np.where(sick, 0.9, 0.1)
    treated = random.random(20_000) < chance
    log = pd.DataFrame({"s": 0, "a": 1 * treated, "r": treated - 4.0 * sick, "sp": 0, "done": True})
    log["Propensity"] = np.where(treated, chance, 1 - chance)
    solution = ql.solve(ql.MDP.from_log(log))
    assert solution.act(0) == 1 and solution.held_out.mean == pytest.approx(-1, abs=0.1)
    assert solution.logged.mean == pytest.approx(log["r"].mean())
    assert ql.solve(ql.MDP.from_log(log, columns={"propensity": None})).act(0) == 0
    log.loc[7, "Propensity"] = 0
    with pytest.raises(ValueError, match=r"row 7 has 0\.0 as its Propensity"):
        ql.MDP.from_log(log)


def test_what_one_episode_shares_does_not_leak_into_its_own_test():
    """Each episode repeats one action, with a luck of its own. No action is better."""
    random, rows = np.random.default_rng(1), []
    for episode in range(300):
        action, luck = random.integers(100), random.normal()
        rows += [(episode, t, t, action, luck, t + 1, t == 9) for t in range(10)]
    names = ["episode", "step", "state", "action", "reward", "next_state", "terminated"]
    solution = ql.solve(
        ql.MDP.from_log(pd.DataFrame(rows, columns=names).sample(frac=1)), caution=0
    )
    assert solution.value > 10 and solution.held_out.low < 0 < solution.held_out.high
    assert solution.logged.high - solution.logged.mean == pytest.approx(19.6 / 300**0.5, rel=0.1)


@pytest.mark.parametrize("options", [{"horizon": 8}, {"average_reward": True}, {"gamma": 0.5}])
def test_every_kind_of_solution_is_measured_on_its_own_terms(options):
    kind = kinds()["one that never ends, 3,000 steps"]
    rows = ql.simulate(kind.true, "random", 2000, time_limit=8).rows()
    solution = ql.solve(ql.MDP.from_log(rows), **options)
    limit = options.get("horizon")
    table = ql.compare(kind.true, {"ours": solution, "theirs": "random"}, 2, time_limit=limit)
    for found, truth in zip(
        (solution.held_out, solution.logged), table.exact.values(), strict=True
    ):
        assert abs(found.mean - truth) < found.high - found.low < 0.2 * (limit or 1)


def test_the_log_is_kept_in_files_and_an_old_file_says_what_its_numbers_are(folder):
    result = ql.train(ql.MDP.from_log(noise(count=500, states=5)), steps=2000, seed=0)
    result.save("log.npz")
    assert ql.load("log.npz").held_out == result.held_out
    assert result.resume(steps=999).held_out == ql.load("log.npz").resume(steps=999).held_out
    solution = ql.solve(result.mdp)
    assert pickle.loads(pickle.dumps(solution)).held_out == solution.held_out
    old = ql.load(ROOT / "tests/data/format2/log.npz")
    assert old.held_out is None and "in the fitted model" in repr(old).splitlines()[0]


@pytest.mark.parametrize(("states", "cap"), [(30, 7), (30, 500), (30, 10**5), (900, 10**5)])
def test_the_sensitivity_is_the_derivative_of_the_exact_return(states, cap):
    random = np.random.default_rng(0)
    pair, to = np.repeat(np.arange(states), 3), random.integers(states, size=3 * states)
    shares, ends = random.dirichlet([3, 3, 1], states).ravel(), np.arange(3 * states) % 3 == 2
    rewards, start = random.normal(size=3 * states), np.full(states, 1 / states)

    def exact(shares):
        rows = zip(pair, 0 * pair, shares, to, rewards, ends, strict=True)
        return ql.evaluate(ql.MDP.from_transitions(rows, start=start), [0] * states, time_limit=cap)

    found = sensitivity(Links(pair, shares, to, rewards, ends), 1, start, cap)
    nudge = 1e-6 * np.tile([1, 0, -1], states)
    assert found.worth == pytest.approx(exact(shares), abs=1e-6)
    change = exact(shares + nudge) - exact(shares)
    assert nudge @ (found.visits * found.ahead) == pytest.approx(change, rel=1e-3)


def test_a_large_model_that_mixes_fast_is_solved_to_the_tolerance():
    random = np.random.default_rng(0)
    moves = random.dirichlet(np.ones(101), (6, 101))
    rewards = random.normal(size=(101, 6))
    solution = ql.solve(ql.MDP.from_arrays(moves, rewards, terminal=[100]), 0.999)
    chosen, states = solution.policy[:100], np.arange(100)
    v = np.linalg.solve(np.eye(100) - 0.999 * moves[chosen, states, :100], rewards[states, chosen])
    np.testing.assert_allclose(solution.v[:100], v, atol=1e-9, rtol=0)
    assert (rewards[:100] + 0.999 * (moves[:, :100, :100] @ v).T <= v[:, None] + 1e-9).all()


def test_a_large_log_gives_an_estimate_near_the_truth():
    true = random_mdp(3, states=900, actions=4, outcomes=30).with_time_limit(20)
    rows = ql.simulate(true, "random", 25_000).rows()
    solution = ql.solve(ql.MDP.from_log(rows, time_limit=20))
    found, truth = solution.held_out, ql.compare(true, {"it": solution}, 2).exact["it"]
    assert len(rows) > 60_000 and abs(found.mean - truth) < found.high - found.low


@pytest.mark.slow
def test_the_intervals_cover_the_truth_and_are_not_much_wider():
    found = []
    for kind in kinds().values():
        truths, fits = on_logs(kind, 40)
        found.append(judged(truths, [each.held_out for each in fits]))
        assert truths.mean() >= ql.evaluate(kind.true, kind.behaviour)
    covered, widths = np.transpose(found)
    assert covered.mean() >= 0.9 and covered.min() >= 0.8 and widths.max() < 1.5


@pytest.mark.slow
def test_on_icu_sepsis_it_beats_the_clinicians_and_knows_by_how_much():
    if not (cases := list(dict(sepsis()).values())):
        pytest.skip("needs the package icu-sepsis")
    (few, _), (many, fits) = on_logs(cases[0], 3), on_logs(cases[-1], 1)
    assert few.min() >= 0.782 and many[0] >= 0.835 and abs(fits[0].held_out.mean - many[0]) < 0.03
