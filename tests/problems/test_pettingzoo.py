"""PettingZoo's environments are learned as our own games are, and ours are PettingZoo's."""

import numpy as np
import pytest
from helpers import assert_same_bits, example
from markets import KUHN, sellers

import qlearn_c as ql

pettingzoo = pytest.importorskip("pettingzoo")
from gymnasium import spaces  # noqa: E402
from pettingzoo.classic.connect_four import connect_four  # noqa: E402
from pettingzoo.classic.rps import rps  # noqa: E402
from pettingzoo.classic.tictactoe import tictactoe  # noqa: E402
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test  # noqa: E402

BOOK = {"alpha": 0.3, "epsilon": 0.4, "gamma": 0.9, "seed": 2}


def empty(s, rng):
    s.heap, s.spare[:] = 10, 0


def take(s, action, rng):
    s.heap -= action + 1
    won, s.player = 1 - 2 * s.player, 1 - s.player
    return ((won, -won) if s.heap == 0 else (0, 0)), s.heap == 0


def nim(spare=1, **options):
    state = {"heap": range(11), "spare": [range(2)] * spare}
    return ql.Simulator(
        empty, take, state, [2, 3], mask=lambda s, a: a < s.heap, players=2, **options
    )


def restart(s, rng):
    s.last = 0


def meet(s, actions, rng):
    s.last = 2 * actions[0] + actions[1] % 2
    return (1.0 * actions[1] - actions[0], 0.5 * s.last), actions[1] == 2


def meeting(**options):
    return ql.Simulator(
        restart, meet, {"last": range(4)}, [2, 3], players=2, simultaneous=True, **options
    )


@pytest.mark.parametrize(
    "game",
    [nim(), nim(100), nim(time_limit=4), meeting(), meeting(time_limit=3)],
    ids=["turns", "sparse", "truncated turns", "at once", "truncated"],
)
def test_it_gives_the_values_of_the_same_game_in_c(game):
    """Neither game draws random numbers, and the wrapped one truncates its own episodes."""
    options = BOOK | {"steps": 600, "runs": 2}
    ours, theirs = (
        ql.train(game, tabulate=False, **options),
        ql.train(game.to_pettingzoo(), **options),
    )
    assert_same_bits(theirs.q, ours.q)
    assert (theirs.truncations == ours.truncations).all() and (
        theirs.episodes == ours.episodes
    ).all()
    if game.time_limit:
        assert (theirs.rollout(3) == ours.rollout(3)).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "make", [nim, lambda: nim(time_limit=3), lambda: KUHN, lambda: example("connect_four")["game"]]
)
def test_a_game_of_turns_passes_pettingzoos_tests(make):
    api_test(make().to_pettingzoo(), 100)
    seed_test(make().to_pettingzoo, 100)


@pytest.mark.parametrize(
    "game",
    [meeting(), sellers(3, [3, 2, 3]), ql.envs.logit_pricing(prices=3, memory=2)],
    ids=["meeting", "sellers", "pricing"],
)
def test_a_simultaneous_game_passes_pettingzoos_tests(game, request):
    parallel_api_test(game.to_pettingzoo(20), 100)
    if "sellers" not in request.node.name:  # That test takes no notice of masks.
        parallel_seed_test(lambda: game.to_pettingzoo(20), 50)
    env = game.to_pettingzoo()
    assert all(env.observation_space(n).contains(each) for n, each in env.reset()[0].items())


def test_a_repeated_game_pays_its_payoffs():
    env = ql.RepeatedGame([[[3, 3], [0, 5]], [[5, 0], [1, 1]]]).to_pettingzoo(time_limit=1)
    env.reset(seed=0)
    seen, rewards, _, truncations, _ = env.step({"player_0": 0, "player_1": 1})
    assert rewards == {"player_0": 0, "player_1": 5} and seen["player_0"] == (0, 1)
    assert all(truncations.values()) and not env.agents


@pytest.mark.parametrize("make", [tictactoe.env, connect_four.env, rps.parallel_env])
def test_it_resumes_to_the_bit_whoever_has_played_in_between(make, folder):
    env = make()
    whole = ql.train(env, steps=300, runs=2, **BOOK)
    watched = ql.train(env, steps=300, runs=2, callback=lambda _: env.reset(), **BOOK)
    ql.train(env, steps=103, runs=2, **BOOK).save("part.npz")
    assert_same_bits(watched.q, whole.q)
    part = ql.train(env, steps=103, runs=2, **BOOK)
    env.reset()
    assert_same_bits(part.resume(197).q, whole.q)
    assert_same_bits(ql.load("part.npz").resume(197, env=make()).q, whole.q)
    with pytest.raises(ValueError, match="env is not the"):
        ql.load("part.npz").resume(1, env=nim().to_pettingzoo())


def test_agents_go_by_their_names_and_observations_bring_their_masks(folder):
    env, rival = tictactoe.env(), {"policy": np.full(9, 1 / 9)}
    ql.train(env, steps=500, seed=0, agents={"player_2": rival}).save("result.npz")
    result = ql.load("result.npz")
    assert result.settings.agents[1].policy and not result.settings.agents[0].policy
    env.reset()
    seen = env.last()[0] | {"action_mask": np.eye(9, dtype=np.int8)[7]}
    assert result.act(seen, agent="player_1") == 7
    with pytest.raises(ValueError, match="player_1"):
        result.act(seen, agent="player_3")

    def leftmost(observation):
        return int(observation["action_mask"].argmax())

    assert ql.simulate(env, [leftmost, leftmost], 2).returns.tolist() == [[1, 1], [-1, -1]]
    rows = ql.simulate(connect_four.env(), [leftmost, leftmost], 1).rows()
    assert [row["state"]["observation"].sum() for row in rows] == list(range(19))


class Race(pettingzoo.ParallelEnv):
    """Each is paid its action. The hare leaves after one step, and the tortoise after two."""

    metadata, render_mode = {"name": "race"}, None
    possible_agents = ("hare", "tortoise")

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0), {name: {} for name in self.agents}

    def step(self, actions):
        self.time += 1
        ends = {name: self.time > self.possible_agents.index(name) for name in self.agents}
        answer = dict.fromkeys(ends, self.time), dict(actions), ends, dict.fromkeys(ends, False)
        self.agents = [name for name in ends if not ends[name]]
        return *answer, {name: {} for name in ends}


def test_an_agent_may_leave_early_where_they_take_turns():
    with pytest.raises(ValueError, match=r"hare is out of the game.*parallel_to_aec"):
        ql.train(Race(), steps=10)
    result = ql.train(pettingzoo.utils.parallel_to_aec(Race()), steps=3000, gamma=0.5, seed=0)
    assert result.values(0, agent="hare") == pytest.approx([0, 1], abs=1e-3)
    assert result.values(0, agent="tortoise") == pytest.approx([0.5, 1.5], abs=1e-3)


class Cut(Race):
    """After `hare` steps the hare terminates, and after two the tortoise is truncated."""

    def __init__(self, hare):
        self.hare = hare

    def step(self, actions):
        self.time += 1
        ends = {name: name == "hare" and self.time == self.hare for name in self.agents}
        cuts = {name: name != "hare" and self.time == 2 for name in self.agents}
        answer = dict.fromkeys(ends, self.time % 2), dict(actions), ends, cuts
        self.agents = [name for name in ends if not ends[name] and not cuts[name]]
        return *answer, {name: {} for name in ends}


@pytest.mark.parametrize(
    ("turns", "hare", "first"), [(True, 1, 1), (True, 2, 1.5), (False, 2, 1.5)]
)
def test_an_agent_that_terminates_does_so_though_another_is_truncated(turns, hare, first):
    env = pettingzoo.utils.parallel_to_aec(Cut(hare)) if turns else Cut(hare)
    result = ql.train(env, steps=4000, alpha=0.5, epsilon=0.5, gamma=0.5, seed=0)
    assert result.values(0, agent="hare") == pytest.approx([first - 1, first])
    assert result.values(0, agent="tortoise") == pytest.approx([1, 2])


def test_an_error_in_a_step_reaches_the_caller():
    env = rps.raw_env()
    step, calls = env.step, [0] * 1000
    env.step = lambda action: (calls.pop(), step(action))
    with pytest.raises(IndexError, match="pop from empty list"):
        ql.train(env, steps=5000)


@pytest.mark.slow
def test_a_study_takes_one_too():
    study = ql.sweep(
        nim().to_pettingzoo(), {"alpha": [0.1, 0.5]}, steps=500, runs=2, seed=0, metric="payoff_0"
    )
    assert set(np.ravel(study.per_run("payoff_0"))) <= {-1, 1}


@pytest.mark.slow
def test_tic_tac_toe_never_loses_to_a_random_player():
    result = ql.train(env := tictactoe.env(), seed=0)
    assert ql.simulate(env, [result, "random"], 3000).returns[0].min() >= 0
    assert ql.simulate(env, ["random", result], 3000).returns[1].min() >= 0
