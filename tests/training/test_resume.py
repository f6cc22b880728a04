import copy
import pickle
import signal
import time

import numpy as np
import pytest
from helpers import (
    ALGORITHMS,
    after_ctrl_c,
    assert_same_bits,
    assert_same_result,
    assert_same_study,
    bandit,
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
    arrays["runs"]["steps"] = arrays["runs"]["episode_start"] = 2**32 - 70
    arrays["curve"][:] = 0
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
            process.send_signal(signal.SIGKILL)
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


@pytest.mark.parametrize("call", ["train(ql.Game()", "sweep(ql.Game(), {}"])
def test_a_volley_of_ctrl_c_leaves_a_sound_checkpoint(folder, call):
    call = f"ql.{call}, steps=5_000_000, runs=64, seed=0, threads=2"
    with python(f"{call}, checkpoint='kept')") as process:
        wait_until((folder / "kept").exists)
        time.sleep(0.2)
        for _ in range(20):
            process.send_signal(signal.SIGINT)
            time.sleep(0.005)
    same = assert_same_result if "train" in call else assert_same_study
    same(eval(f"{call}, checkpoint='kept')"), eval(f"{call})"))


def test_a_checkpoint_keeps_the_seed_that_was_drawn(folder):
    first, second = (ql.train(MDP, steps=100, checkpoint="kept") for _ in range(2))
    assert first.seed == second.seed


def test_a_checkpoint_never_replaces_a_foreign_file(folder):
    (folder / "thesis.tex").write_text("my work")
    with pytest.raises(ValueError, match="not a qlearn_c file"):
        ql.train(MDP, steps=100, checkpoint="thesis.tex")
    assert (folder / "thesis.tex").read_text() == "my work"


def test_a_checkpoint_that_cannot_be_written_fails_before_the_work(folder):
    with pytest.raises(FileNotFoundError, match=r"nowhere/kept\.npz"):
        ql.train(MDP, steps=10**15, checkpoint="nowhere/kept.npz")
