import copy
import os
import pickle
import shutil
import sys
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import ClipReward
from helpers import (
    ALGORITHMS,
    Shop,
    after_ctrl_c,
    assert_same_bits,
    assert_same_result,
    assert_same_study,
    bandit,
    posix_only,
    python,
    random_mdp,
    stepped,
    toy,
    wait_until,
)

import qlearn_c as ql

MDP = random_mdp(2, masked=True, noisy=True)


def through_a_file(result):
    result.save("saved.npz")
    return ql.load("saved.npz")


def through_read_only_memory(result):
    """As joblib and Dask hand large arrays over."""
    buffers = []
    data = pickle.dumps(result, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


CLONES = [
    through_a_file,
    through_read_only_memory,
    copy.copy,
    copy.deepcopy,
    lambda r: pickle.loads(pickle.dumps(r)),
]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", ["steps", "episodes"])
@pytest.mark.parametrize("alpha", [ql.linear(0.5, 0.1, episodes=300), ql.visits(0.7)])
@pytest.mark.parametrize("clone", CLONES)
def test_a_resumed_clone_equals_one_unbroken_run(folder, algorithm, unit, alpha, clone):
    options = {
        "alpha": alpha,
        "epsilon": 0.2,
        "runs": 9,
        "seed": 1,
        "bins": 10,
        "exact_curve": True,
    }
    half, whole = (
        ql.train(MDP, algorithm, **{unit: n}, **options, **ALGORITHMS[algorithm])
        for n in (500, 1000)
    )
    before = half.q.copy()
    assert_same_result(clone(half).resume(**{unit: 500}, backend="scalar"), whole)
    assert_same_bits(half.q, before)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_stopped_run_finishes_its_budget_and_schedules(folder, algorithm):
    options = {"steps": 50_000, "runs": 3, "seed": 1}
    part = ql.train(toy("Taxi-v4"), algorithm, **options, callback=lambda r: r.steps[0] > 17_000)
    assert not part.finished
    assert_same_result(
        through_a_file(part).resume(), ql.train(toy("Taxi-v4"), algorithm, **options)
    )


def test_many_resumes_keep_the_curve_bounded_and_true():
    result = ql.train(bandit(2), steps=3, bins=10)
    for amount in [1, 1, 7, 50, 3, 1000, 1, 1, 333]:
        curve = result.resume(steps=amount).curve
        assert len(curve.returns) <= 10
        assert curve.edges[-1] == result.steps
        assert curve.episodes.tolist() == np.diff(curve.edges).tolist()


def test_step_counts_past_32_bits_are_right(folder, backend):
    """A file is the quick way there."""
    ql.train(
        bandit(1, ends=False, time_limit=7), steps=2**33, bins=2, callback=lambda r: True
    ).save("a")
    arrays = dict(np.load("a"))
    arrays["runs.steps"][:] = arrays["runs.episode_start"][:] = 2**32 - 70
    for name in arrays:
        arrays[name] = arrays[name] * 0 if name.startswith("curve.") else arrays[name]
    np.savez("b.npz", **arrays)
    result = ql.load("b.npz").resume(backend=backend, callback=lambda r: r.steps > 2**32)
    assert result.steps == 2**32 + 1024
    assert result.curve.episodes.tolist() == [10, 1024 // 7]


def test_a_resume_keeps_to_the_budgets_unit():
    with pytest.raises(ValueError, match="resume with steps="):
        ql.train(MDP, steps=10).resume(episodes=5)


def test_a_stepped_environment_is_handed_in_again(folder):
    options = {"alpha": 0.2, "epsilon": 0.3, "initial_q": 1, "seed": 0, "runs": 2}
    half, whole = (
        ql.train(stepped("FrozenLake-v1"), "sarsa", episodes=n, **options) for n in (100, 200)
    )
    loaded = through_a_file(half)
    with pytest.raises(ValueError, match="hand it in as env="):
        loaded.resume(episodes=100)
    with pytest.raises(ValueError, match="not the FrozenLake-v1"):
        loaded.resume(episodes=100, env=stepped("Taxi-v4"))
    assert_same_result(loaded.resume(episodes=100, env=stepped("FrozenLake-v1")), whole)
    assert_same_result(half.resume(episodes=100), whole)


def test_a_run_becomes_the_originals_file(folder):
    result = ql.train(ql.Game(), steps=1000, runs=3, gamma=0.5)
    result.to_table(2).write("table")
    assert_same_bits(ql.QTable.read("table").values, result.q[2])
    assert (folder / "table").stat().st_size == 572


LONG = "ql.train(ql.Game(), steps=3_000_000, runs=64, seed=4, checkpoint='kept.npz'"


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_the_same_call_carries_on_from_its_checkpoint(folder, how):
    slowed = "callback=lambda r: __import__('time').sleep(0.2))"
    if how == "kill":
        with python(f"{LONG}, checkpoint_seconds=0, {slowed}") as process:
            wait_until(lambda: (folder / "kept.npz").exists() and ql.load("kept.npz").steps.any())
            process.kill()
    else:
        after_ctrl_c(f"print(); {LONG}, {slowed}", wait=1)
    kept = ql.load("kept.npz")
    assert kept.steps.any() and not kept.finished
    whole = ql.train(ql.Game(), steps=3_000_000, runs=64, seed=4)
    assert_same_result(eval(f"{LONG})"), whole)
    assert ql.load("kept.npz").finished


@pytest.mark.parametrize(
    "other",
    [
        {"alpha": 0.2},
        {"seed": 2},
        {"steps": 200},
        {"runs": 2},
        {"initial_q": 1},
        {"env": ql.Game()},
    ],
)
def test_other_settings_against_a_checkpoint_are_refused(folder, other):
    call = {"env": MDP, "steps": 100, "alpha": 0.1, "seed": 1, "checkpoint": "kept.npz"}
    ql.train(**call)
    before = (folder / "kept.npz").read_bytes()
    with pytest.raises(
        ValueError, match=r"kept\.npz differs .* in " + next(iter(other)).replace("env", "problem")
    ):
        ql.train(**call | other)
    assert (folder / "kept.npz").read_bytes() == before


def test_a_checkpoint_tells_stepped_environments_apart(folder):
    ql.train(stepped("FrozenLake-v1", is_slippery=True), steps=10, checkpoint="kept")
    with pytest.raises(ValueError, match="differs from this call in problem"):
        ql.train(stepped("FrozenLake-v1", is_slippery=False), steps=10, checkpoint="kept")


@pytest.mark.filterwarnings("ignore:.*nothing was trained")
@pytest.mark.parametrize("call", ["train(ql.Game()", "sweep(ql.Game(), {}"])
@pytest.mark.slow
def test_a_volley_of_ctrl_c_leaves_a_sound_checkpoint(folder, call):
    call = f"ql.{call}, steps=5_000_000, runs=64, seed=0, threads=2"
    with python(f"{call}, checkpoint='kept')") as process:
        wait_until((folder / "kept").exists)
        time.sleep(0.2)
        for _ in range(20):
            process.ctrl_c()
            time.sleep(0.005)
    same = assert_same_result if "train" in call else assert_same_study
    same(eval(f"{call}, checkpoint='kept')"), eval(f"{call})"))


def test_a_checkpoint_keeps_the_seed_that_was_drawn(folder):
    first = ql.train(MDP, steps=100, checkpoint="kept")
    with pytest.warns(UserWarning, match="nothing was trained"):
        second = ql.train(MDP, steps=100, checkpoint="kept")
    assert first.seed == second.seed
    assert "nothing was trained" in second.summary() and "nothing" not in first.summary()


def test_a_checkpoint_never_replaces_a_foreign_file(folder):
    (folder / "thesis.tex").write_text("my work")
    with pytest.raises(ValueError, match="not a qlearn_c file"):
        ql.train(MDP, steps=100, checkpoint="thesis.tex")
    assert (folder / "thesis.tex").read_text() == "my work"


def test_a_checkpoint_that_cannot_be_written_fails_before_the_work(folder):
    with pytest.raises(FileNotFoundError, match=r"nowhere/kept\.npz"):
        ql.train(MDP, steps=10**15, checkpoint="nowhere/kept.npz")


def lake(*rows):
    return stepped("FrozenLake-v1", desc=np.array([list(row) for row in rows], "c"))


class Hidden(Shop):
    def __init__(self, markup):
        super().__init__()
        self._quietly = markup

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self._quietly, *rest


@pytest.mark.parametrize(
    ("make", "first", "second", "named"),
    [
        (lambda low: ClipReward(gymnasium.make("CliffWalking-v1"), low, 1), -1, -50, "ClipReward"),
        (lambda low: ClipReward(Shop(), low, 1), -1, -50, "ClipReward"),
        (
            lambda n: type("Mine", (Shop,), {"step": lambda *a: Shop.step(a[0], a[1] % n)})(),
            3,
            4,
            "behaviour",
        ),
        (Shop, 5.0, 6.0, "Shop.price"),
        (Hidden, 1, 2, "behaviour of Hidden"),
        (
            lambda k: gymnasium.wrappers.TransformReward(
                gymnasium.make("FrozenLake8x8-v1"), lambda r: k * r
            ),
            1,
            100,
            "TransformReward.func",
        ),
        (lambda row: lake(*["SFFFFF"] + ["HHHHHH"] * 4, row), "FFFFFG", "FFFFGF", "desc"),
    ],
)
@pytest.mark.parametrize("call", [ql.train, lambda env, **o: ql.sweep(env, {}, runs=2, **o)])
@pytest.mark.slow
def test_a_checkpoint_is_not_taken_for_another_environments(
    folder, call, make, first, second, named
):
    call(make(first), steps=10, checkpoint="kept")
    with pytest.raises(ValueError, match=rf"differs from this call in problem .*{named}"):
        call(make(second), steps=10, checkpoint="kept")
    with pytest.raises(ValueError, match=named):
        ql.load("kept").resume(env=make(second))
    with pytest.warns(UserWarning, match="nothing was trained"):
        call(make(first), steps=10, checkpoint="kept")


class Careless(Shop):
    """It draws from the global generator, and counts its episodes."""

    def __init__(self, visits=0):
        super().__init__()
        self.visits = visits

    def reset(self, **options):
        self.visits += 1
        super().reset(**options)
        self.stock = np.random.randint(9)
        return self.stock, {}


@pytest.mark.parametrize("make", [Careless, lambda: gymnasium.wrappers.NormalizeReward(Shop())])
def test_an_environment_that_does_not_repeat_itself_still_resumes(folder, make):
    ql.train(make(), steps=5000, checkpoint="kept", callback=lambda r: r.steps > 2000)
    assert ql.train(make(), steps=5000, checkpoint="kept").steps == 5000


def test_a_second_call_on_a_checkpoint_in_use_is_refused(folder):
    with python("ql.train(ql.Game(), steps=10**15, checkpoint='kept')") as process:
        try:
            wait_until((folder / "kept").exists)
            with pytest.raises(RuntimeError, match="kept is in use"):
                ql.train(ql.Game(), steps=10**15, checkpoint="kept")
        finally:
            process.kill()

    def intrude(result):
        with pytest.raises(RuntimeError, match="kept is in use"):
            ql.train(ql.Game(), steps=10**15, checkpoint="./kept")
        return True

    ql.train(ql.Game(), steps=10**15, checkpoint="kept", callback=intrude)
    assert [path.name for path in folder.iterdir() if path.suffix != ".part"] == ["kept"]


ENDLESS = {"steps": 30_000, "alpha": 0.1, "epsilon": 0.2, "seed": 0}


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa_lambda", "dyna_q"])
def test_an_endless_stepped_episode_calls_back_and_resumes_exactly(folder, algorithm):
    whole = ql.train(Shop(), algorithm, **ENDLESS)
    part = ql.train(Shop(), algorithm, **ENDLESS, callback=lambda r: r.steps >= 12_000)
    assert (part.steps, whole.episodes) == (12_000, 0)
    assert_same_result(through_a_file(part).resume(env=Shop()), whole)


def test_stepped_runs_resume_exactly_from_the_middle_of_their_episodes():
    options = {"alpha": 0.1, "epsilon": 0.2, "seed": 0, "runs": 3, "bins": 2}
    half, whole = (ql.train(stepped("Taxi-v4"), "sarsa", steps=n, **options) for n in (333, 666))
    assert_same_result(half.resume(steps=333), whole)


def test_a_callback_may_play_the_environment_in_mid_episode():
    env = Shop()

    def play(result):
        env.reset()
        env.step(result.act(0))

    assert_same_result(
        ql.train(env, **ENDLESS, bins=5, callback=play), ql.train(Shop(), **ENDLESS, bins=5)
    )


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
@pytest.mark.parametrize("when", [1, 201, 777])
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_nothing_is_lost_when_a_step_is_interrupted(algorithm, when, error):
    calls = []

    def reward(value):
        calls.append(value)
        if len(calls) == when:
            raise error
        return value

    env = gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), reward)
    with pytest.raises(error) as stop:
        ql.train(env, algorithm, steps=1000, seed=0)
    assert stop.value.result.steps == when - 1
    assert_same_result(stop.value.result.resume(), ql.train(env, algorithm, steps=1000, seed=0))


@pytest.mark.slow
def test_a_kill_does_not_lose_an_endless_stepped_episode(folder):
    call = "ql.train(Shop(), steps=99_000, alpha=0.1, epsilon=0.2, seed=0"
    slow = "import time; step = Shop.step; Shop.step = lambda *a: time.sleep(1e-4) or step(*a)"
    code = f"from helpers import Shop; {slow}; {call}, checkpoint='kept', checkpoint_seconds=0)"
    with python(code, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}) as process:
        wait_until(lambda: (folder / "kept").exists() and ql.load("kept").steps)
        process.kill()
    assert 0 < ql.load("kept").steps < 99_000
    assert_same_result(eval(f"{call}, checkpoint='kept')"), eval(f"{call})"))


@posix_only  # Windows removes no folder that holds an open lock file
@pytest.mark.parametrize("finishes", [False, True])
def test_a_save_that_fails_later_carries_the_result(folder, finishes):
    (folder / "gone").mkdir()
    with pytest.raises(FileNotFoundError, match=r"error's \.result") as failure:
        ql.train(
            MDP,
            steps=1000,
            seed=0,
            checkpoint="gone/kept",
            checkpoint_seconds=1e9 * finishes,
            callback=lambda result: shutil.rmtree("gone", ignore_errors=True),
        )
    assert_same_result(failure.value.result.resume(), ql.train(MDP, steps=1000, seed=0))


def test_a_default_in_a_checkpoint_matches_only_a_default(folder):
    ql.train(MDP, steps=100, alpha=0.2, checkpoint="kept")
    with pytest.raises(ValueError, match=r"alpha \(0\.2 there"):
        ql.train(MDP, steps=100, checkpoint="kept")
