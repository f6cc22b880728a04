"""The GPU gives the CPU's bits, whatever is asked of it and however the work is cut up."""

import copy

import numpy as np
import pytest
from helpers import ALGORITHMS, METHODS, assert_same_bits, random_mdp, stepped, toy
from markets import KUHN, sellers

import qlearn_c as ql
from qlearn_c.engine.cuda import pool, worker

LAKE, TAXI, GAME = toy("FrozenLake-v1"), toy("Taxi-v4"), ql.envs.logit_pricing(prices=5)
ENDLESS = random_mdp(2, masked=True, ends=0)
slow = pytest.mark.slow


def assert_same(there, here):
    """The room of a growing array may differ, and so may what lies beyond its live entries."""
    theirs = there.internals.batch.arrays()
    for name, ours in here.internals.batch.arrays().items():
        if name == "links":  # Each run's are followed by spare room.
            for run, count in enumerate(theirs["link_count"]):
                assert theirs[name][run, :count].tobytes() == ours[run, :count].tobytes()
        elif not name.endswith(("pending", "traces")) or name.endswith("live_traces"):
            assert theirs[name].tobytes() == ours.tobytes(), name


def compare(problem, **options):
    options = {"runs": 37, "seed": 7} | ({} if "episodes" in options else {"steps": 3000}) | options
    there = ql.train(problem, backend="cuda", **options)
    assert there.backend == "cuda" and there.finished
    assert_same(there, ql.train(problem, backend="scalar", **options))


def test_a_table_gives_the_cpus_bits(gpu):
    compare(LAKE)
    compare(toy("FrozenLake8x8-v1"), alpha=0.1, epsilon=0.1, runs=None)


@slow
@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (TAXI, {"alpha": 1, "epsilon": 0.1}),
        (TAXI, {"algorithm": "expected_sarsa", "temperature": 0.3, "alpha": 0.5}),
        (ENDLESS, {"algorithm": "sarsa", "alpha": 1}),
        (ql.envs.mountain_car(), {"algorithm": "sarsa"}),
        (GAME, {"until_stable": 200}),
        (KUHN, {}),
    ],
    ids=lambda value: str(getattr(value, "name", "")),
)
def test_tables_in_global_memory_give_the_cpus_bits(gpu, monkeypatch, problem, options):
    monkeypatch.setattr(gpu, "shared_memory", 0)
    compare(problem, **options)


@slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (TAXI, {"episodes": 9, "runs": 300}),
        (random_mdp(2, actions=9, masked=True, noisy=True), {"temperature": 0.3, "alpha": 1e-4}),
    ],
    ids=["taxi", "noisy"],
)
def test_each_algorithm_gives_the_cpus_bits(gpu, algorithm, problem, options):
    compare(problem, algorithm=algorithm, **options, **ALGORITHMS[algorithm])


@slow
@pytest.mark.parametrize("method", [name for name in METHODS if name != "sweeping"])
def test_each_method_gives_the_cpus_bits(gpu, method):
    algorithm, options = METHODS[method]
    compare(ENDLESS, algorithm=algorithm, time_limit=150, record=["error"], **options)


@slow
@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (random_mdp(5, actions=40, outcomes=9), {"alpha": ql.visits(0.7), "until_stable": 200}),
        (LAKE, {"record": ["visits", "actions", "q", "error", "optimal"], "ties": "first"}),
        (LAKE, {"algorithm": "td", "lam": 0.5}),
        (LAKE, {"algorithm": "monte_carlo", "policy": "random", "exploring_starts": True}),
        ([random_mdp(k, actions=3).with_time_limit(50) for k in range(5)], {"runs": None}),
        (ql.envs.blackjack(), {"algorithm": "double_q"}),
        (ql.envs.mountain_car(), {"algorithm": "sarsa"}),
        (ql.envs.mountain_car(), {"algorithm": "sarsa_lambda", "features": ql.Tiles(4, 6)}),
        (ql.envs.cart_pole(), {"features": ql.Tiles(3, 2), "algorithm": "double_q"}),
        (ql.envs.cart_pole(), {"algorithm": "dyna_q", "recall": 2}),
        (ql.envs.acrobot(), {"features": ql.Tiles(3, 2), "steps": 700}),
        (GAME, {"until_stable": 200}),
        (GAME, {"agents": [{"counterfactual": True}, {"algorithm": "sarsa_lambda"}]}),
        (sellers(3, [3, 2, 3]), {"agents": [{"algorithm": "sarsa"}, {}, {}]}),
        (KUHN, {"discount": "step"}),
        (ql.envs.logit_pricing(3, prices=3, memory=2), {"agents": [{}, {"policy": 1}, {}]}),
    ],
    ids=lambda value: str(getattr(value, "name", "")),
)
def test_each_environment_and_option_gives_the_cpus_bits(gpu, problem, options):
    compare(problem, **options)


def test_runs_go_in_waves_and_slices(gpu, monkeypatch):
    monkeypatch.setattr(worker, "CHUNK_BYTES", 40_000)
    monkeypatch.setattr(pool, "MOST_RUNS", 20)
    monkeypatch.setattr(pool, "SLICE", 0)
    compare(LAKE, runs=61, steps=5000)


def test_a_cpu_finishes_the_last_few_runs(gpu, monkeypatch):
    options = {"runs": 80, "seed": 0, "steps": 10**6, "until_stable": 3000, "threads": 2}
    options |= {"alpha": 0.2, "epsilon": ql.decay(1e-3)}
    here, study = ql.train(GAME, **options), ql.sweep(GAME, {}, **options)
    monkeypatch.setattr(pool, "SLICE", 0)
    there = ql.train(GAME, backend="cuda", **options)
    assert_same(there, here)
    assert there.internals.batch.loop  # Only a CPU names its loop.
    assert_same_study(ql.sweep(GAME, {}, backend="cuda", **options), study)


def test_runs_that_do_not_fit_in_memory_wait(stand_in, monkeypatch):
    monkeypatch.setattr(worker, "CHUNK_BYTES", 40_000)
    stand_in.memory, stand_in.shared_memory = 100_000, 100
    compare(LAKE, runs=200)
    assert stand_in.launches > 10


def test_a_job_moves_between_gpu_and_cpu(gpu, folder):
    options = {"runs": 9, "seed": 1, "alpha": 0.1, "epsilon": 0.2, "steps": 1000}
    result = ql.train(LAKE, **options, backend="cuda", checkpoint="kept", checkpoint_seconds=0)
    result = ql.load("kept").resume(1000).resume(2000, backend="cuda")
    assert_same_bits(result.q, ql.train(LAKE, **options | {"steps": 4000}).q)


def test_a_callback_sees_the_tables_and_its_edits_count(gpu):
    def run(backend):
        seen = {}

        def watch(result):
            if (step := int(result.steps[0])) % 1000 == 0:
                seen[step], result.q[:, 3] = result.q.copy(), 0.5

        ql.train(LAKE, steps=3000, runs=5, seed=0, bins=3, callback=watch, backend=backend)
        return np.array(list(seen.values()))

    assert_same_bits(run("cuda"), run("scalar"))


def interrupt_at(monkeypatch, slices):
    wait, calls = pool.Pool.wait, iter(range(10**9))

    def interrupted(self):
        wait(self)
        if next(calls) == slices:
            raise KeyboardInterrupt

    monkeypatch.setattr(pool, "SLICE", 0)
    monkeypatch.setattr(pool.Pool, "wait", interrupted)


def test_ctrl_c_keeps_the_work_so_far(gpu, monkeypatch):
    options = {"steps": 20_000, "runs": 9, "seed": 0}
    whole = ql.train(LAKE, **options, backend="cuda")
    interrupt_at(monkeypatch, 3)
    with pytest.raises(ql.Interrupted) as stop:
        ql.train(LAKE, **options, backend="cuda")
    assert 0 < stop.value.result.steps.sum() < whole.steps.sum()
    assert_same(stop.value.result.resume(), whole)


def assert_same_study(there, here):
    assert str(there.rows()) == str(here.rows()) and there.summary() == here.summary()
    assert there.internals.curves.tobytes() == here.internals.curves.tobytes()


@pytest.mark.parametrize(
    ("problem", "grid", "options"),
    [
        (LAKE, {"alpha": [0.1, 0.3, ql.linear(0.5, 0.1)]}, {"keep_tables": True}),
        pytest.param(LAKE, {"algorithm": ["sarsa", "q_lambda"], "lam": [0.2, 0.9]}, {}, marks=slow),
        pytest.param(GAME, {"alpha": [0.1, 0.2]}, {"until_stable": 100}, marks=slow),
        pytest.param(ql.envs.blackjack(), {"natural": [0, 1]}, {"runs": 3}, marks=slow),
        (
            ql.envs.mountain_car(),
            {"alpha": [0.1, 0.5]},
            {"algorithm": "sarsa", "steps": 30_000, "runs": 5},
        ),
        pytest.param(ql.envs.cart_pole(), {"time_limit": [30, 500]}, {"runs": 9}, marks=slow),
        pytest.param(
            ql.envs.acrobot(),
            {"algorithm": ["double_q", "q_lambda"]},
            {"runs": 2, "features": ql.Tiles(3, 2)},
            marks=slow,
        ),
    ],
)
def test_a_study_is_the_same_as_on_the_cpu(gpu, monkeypatch, problem, grid, options):
    monkeypatch.setattr("qlearn_c.studies.design._BATCH_BYTES", 100_000)
    monkeypatch.setattr(pool, "MOST_RUNS", 50)
    options = {"steps": 2000, "runs": 30, "seed": 0} | options
    there = ql.sweep(problem, grid, backend="cuda", **options)
    assert_same_study(there, ql.sweep(problem, grid, backend="scalar", **options))


def test_an_interrupted_study_carries_on_anywhere(gpu, monkeypatch, folder):
    grid, options = {"alpha": [0.1, 0.3]}, {"steps": 20_000, "runs": 4, "seed": 0}
    whole = ql.sweep(LAKE, grid, backend="cuda", **options)
    monkeypatch.setattr("qlearn_c.studies.on_gpu.KEEP_SECONDS", 0)
    interrupt_at(monkeypatch, 4)
    with pytest.raises(ql.Interrupted):
        ql.sweep(LAKE, grid, backend="cuda", checkpoint="kept", **options)
    part = ql.load("kept")
    assert 0 < part.internals.fraction() < 0.6
    for backend in ("cuda", None):
        assert_same_study(copy.copy(part).resume(backend=backend), whole)


DIVERGING = {"algorithm": "sarsa_lambda", "traces": "accumulating", "lam": 1, "gamma": 1, "seed": 0}
DIVERGING |= {"epsilon": 0.3}


def test_divergence_ends_training_long_before_its_budget(stand_in):
    with pytest.raises(OverflowError):
        ql.train(ql.envs.cliff_walking(), alpha=1, steps=10**6, backend="cuda", **DIVERGING)
    assert stand_in.launches < 50


def test_a_study_ends_its_diverged_runs_and_finishes_the_others(stand_in, monkeypatch):
    monkeypatch.setattr("qlearn_c.studies.on_gpu.KEEP_SECONDS", 0)
    cliff, options = ql.envs.cliff_walking(), DIVERGING | {"runs": 2}
    there = ql.sweep(cliff, {"alpha": [1.0, 0.99]}, steps=10**7, backend="cuda", **options)
    assert there.finished and stand_in.launches < 1000  # The whole budget takes 6,000.
    grid, options = {"alpha": [1.0, 1e-5]}, options | {"steps": 50_000}
    there = ql.sweep(cliff, grid, backend="cuda", **options)
    assert_same_study(there, ql.sweep(cliff, grid, **options))


def test_a_new_kernel_is_checked_on_whole_warps(stand_in, monkeypatch):
    monkeypatch.setattr(worker, "_AGREEING", set())
    stand_in.shared_memory = 0
    compare(LAKE, runs=1)
    assert stand_in.widest == 32


def test_a_kernel_that_differs_from_the_cpu_is_refused(stand_in, monkeypatch):
    source = pool.source_of
    monkeypatch.setattr(worker, "_AGREEING", set())
    monkeypatch.setattr(
        pool,
        "source_of",
        lambda *given: source(*given).replace("old + alpha * (target - old)", "target"),
    )
    with pytest.raises(RuntimeError, match="differs from the CPU's"):
        ql.train(LAKE, steps=5000, backend="cuda")


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: stepped("FrozenLake-v1"), {}, "stepped from Python"),
        (lambda: LAKE, {"algorithm": "prioritized_sweeping"}, "prioritized_sweeping grows"),
        (
            lambda: LAKE,
            {"algorithm": "monte_carlo", "time_limit": 20_000},
            "monte_carlo needs a time_limit",
        ),
        (lambda: LAKE, {"algorithm": ql.Rule(lambda q, t: None, name="mine")}, "the rule mine"),
        (
            lambda: ql.Simulator(
                lambda s, r: None, lambda s, a, r: (0.0, True), {"x": range(1)}, 1
            ),
            {"tabulate": False},
            "functions are compiled for the CPU",
        ),
    ],
)
def test_what_cannot_run_there_is_refused_by_name(make, options, cause):
    with pytest.raises(ValueError, match=cause):
        ql.train(make(), steps=10, backend="cuda", **options)
    with pytest.raises(ValueError, match=cause):
        ql.sweep(make(), {}, steps=10, backend="cuda", **options)
