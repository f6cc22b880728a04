"""The environments in C, against Gymnasium's own."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv
from gymnasium.envs.toy_text import blackjack
from reference.planning import blackjack_return
from reference.simulation import SplitMix

import qlearn_c as ql
from qlearn_c.problems.conversion import as_problem


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MountainCar-v0", {}),
        ("MountainCar-v0", {"goal_velocity": 0.04}),
        ("CartPole-v1", {}),
        ("CartPole-v0", {"sutton_barto_reward": True}),
        ("Acrobot-v1", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_step_is_gymnasiums(name, options):
    theirs, random, ends = gymnasium.make(name, **options), np.random.default_rng(0), 0
    ours = as_problem(theirs).to_gymnasium()
    ours.reset(seed=0)
    theirs.reset(seed=0)
    for _ in range(6000):
        state = np.array(theirs.unwrapped.state, float)
        ours.record[2 : 2 + len(state)] = state.view(np.uint64)
        pumping = 2 * (state[-1] > 0) if theirs.action_space.n == 3 else random.integers(2)
        action = int(pumping if random.random() < 0.8 else random.integers(theirs.action_space.n))
        (seen, *rest), (expected, *answer) = ours.step(action)[:3], theirs.step(action)[:4]
        assert rest == answer[:2]
        np.testing.assert_allclose(seen, expected, 1e-6, 1e-7)
        following = ours.record[2 : 2 + len(state)].view(float)
        np.testing.assert_allclose(following, theirs.unwrapped.state, 1e-7, 1e-7)
        if any(answer[1:]):
            ends += answer[1]
            theirs.reset()
    assert ends > 3


@pytest.mark.parametrize("name", ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"])
def test_episodes_start_as_gymnasiums_do(name):
    theirs = gymnasium.make(name)
    ours = as_problem(theirs).to_gymnasium()
    first, second = (
        np.array([env.reset(seed=k)[0] for k in range(2000)]) for env in (ours, theirs)
    )
    quantiles = [np.quantile(each, [0, 0.25, 0.5, 0.75, 1], axis=0) for each in (first, second)]
    assert (np.abs(quantiles[0] - quantiles[1]) <= 0.06 * np.ptp(second, axis=0)).all()


@pytest.mark.parametrize("options", [{}, {"sab": False}, {"sab": False, "natural": True}])
def test_blackjack_is_gymnasiums_on_the_same_cards(monkeypatch, options):
    theirs, cards, rewards = gymnasium.make("Blackjack-v1", **options), SplitMix(0), set()
    ours, random = as_problem(theirs).to_gymnasium(), np.random.default_rng(0)
    monkeypatch.setattr(blackjack, "draw_card", lambda _: blackjack.deck[cards.integers(13)])
    for episode in range(3000):
        cards.state = int(np.random.default_rng(episode).bit_generator.random_raw())
        assert ours.reset(seed=episode)[0] == theirs.reset()[0]
        answer = (None, 0, False)
        while not answer[2]:
            action = int(random.integers(2))
            answer = ours.step(action)[:3]
            assert answer == theirs.step(action)[:3]
        rewards.add(answer[1])
    assert rewards == {-1, 0, 1, *([1.5] * ("natural" in options))}


def test_the_books_car_stops_at_the_goal_and_has_no_limit():
    env = ql.envs.mountain_car().to_gymnasium()
    (_, velocity), terminated = env.reset(seed=0)[0], False
    assert not any(env.step(1)[3] for _ in range(300))
    while not terminated:
        (position, velocity), reward, terminated, *_ = env.step(2 * int(velocity >= 0))
    assert (position, reward) == (0.5, -1)


def edited(name, attribute, value):
    env = gymnasium.make(name)
    setattr(env.unwrapped, attribute, value)
    return env


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: edited("MountainCar-v0", "gravity", 0.001), "gravity has been changed"),
        (lambda: edited("Acrobot-v1", "book_or_nips", "nips"), "book_or_nips"),
        (lambda: edited("Acrobot-v1", "_terminal", lambda: False), "replaced"),
        (
            lambda: gymnasium.wrappers.ClipReward(gymnasium.make("CartPole-v1"), 0, 0.5),
            "ClipReward",
        ),
        (lambda: gymnasium.wrappers.RecordEpisodeStatistics(CartPoleEnv()), "see every step"),
        (type("Mine", (AcrobotEnv,), {}), "no table P"),
    ],
)
@pytest.mark.slow
def test_one_that_may_differ_is_stepped(make, reason):
    result = ql.train(make(), steps=50)
    assert result.path == "stepped" and reason in result.summary()


def test_a_changed_deck_is_stepped(monkeypatch):
    monkeypatch.setattr(blackjack, "deck", [2, 3])
    assert ql.train(gymnasium.make("Blackjack-v1"), steps=5).path == "stepped"


def test_default_values_on_tiles_keep_near_what_a_return_can_be():
    """A reward of 1 a step is worth at most 100 at γ = 0.99."""
    assert 90 < ql.train(ql.envs.cart_pole(), seed=0).values([0, 0, 0, 0]).max() < 110


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "threshold"), [("MountainCar-v0", -110), ("CartPole-v1", 475), ("Acrobot-v1", -100)]
)
def test_the_defaults_solve_them_as_gymnasium_judges(name, threshold):
    result = ql.train(gymnasium.make(name), runs=8, seed=0)
    assert result.path == "compiled"
    assert np.median(result.rollout(100, env=gymnasium.make(name)).mean(axis=1)) >= threshold


@pytest.mark.slow
def test_blackjack_is_learned_with_defaults():
    assert blackjack_return() == pytest.approx(-0.043, abs=5e-4)
    result = ql.train(gymnasium.make("Blackjack-v1"), runs=5, seed=0)
    exact = [blackjack_return(lambda hand, k=k: result.act(hand, run=k)) for k in range(5)]
    assert np.median(exact) > -0.046
    assert (np.abs(result.score().learned - exact) < 4 * result.score().error).all()


def test_figure_10_2():
    options = {"algorithm": "sarsa", "features": ql.Tiles(8, 8), "epsilon": 0, "gamma": 1}
    for alpha, whole, late in [(0.1, 202.7, 138), (0.2, 169.0, 123), (0.5, 143.5, 117)]:
        result = ql.train(
            ql.envs.mountain_car(), alpha=alpha, episodes=500, bins=10, runs=100, seed=0, **options
        )
        lengths = result.curve.lengths
        assert np.median(lengths.mean(axis=1)) == pytest.approx(whole, rel=0.03)
        assert np.median(lengths[:, -1]) == pytest.approx(late, rel=0.03)


@pytest.mark.parametrize("name", ["blackjack", "mountain_car", "cart_pole", "acrobot"])
def test_a_record_of_nonsense_from_a_file_stays_within_the_table(folder, backend, name):
    ql.train(ql.envs.CATALOGUE[name](), steps=10, runs=9, alpha=0, epsilon=1).save("good.npz")
    arrays = dict(np.load("good.npz"))
    noise = np.random.default_rng(0).integers(2**64, size=arrays["records"].shape, dtype=np.uint64)
    arrays["records"][:, 2:], arrays["records"][0, 2:] = noise[:, 2:], 2**64 - 1
    np.savez("bad.npz", **arrays)
    assert not ql.load("bad.npz").resume(steps=300, backend=backend).q.any()
