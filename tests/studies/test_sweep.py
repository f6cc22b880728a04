import contextlib
import copy
import csv
import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.stats
from helpers import (
    ALGORITHMS,
    after_ctrl_c,
    assert_same_bits,
    assert_same_study,
    bandit,
    python,
    random_mdp,
    stepped,
    toy,
    wait_until,
)

import qlearn_c as ql
from qlearn_c.studies.state import StudyState

LAKE = toy("FrozenLake-v1")


def test_each_run_is_the_run_that_train_gives(backend):
    grid = {
        "algorithm": list(ALGORITHMS),
        "alpha": [0.3, ql.linear(0.5, 0.1), 1e-4, ql.visits()],
        "gamma": [0.8, 1],
        "initial_q": [0, 0.5],
    }
    common = {"steps": 700, "runs": 5, "seed": 2}
    study = ql.sweep(LAKE, grid, lam=0.9, keep_tables=True, backend=backend, **common)
    for index, each in enumerate(study.configurations):
        traces = {"lam": 0.9} if "lambda" in each["algorithm"] else {}
        result = ql.train(LAKE, **each, **traces, **common)
        assert_same_bits(study.tables[index], result.q)
        totals = np.nansum(result.curve.returns * result.curve.episodes, axis=1)
        np.testing.assert_allclose(study.per_run("mean_return")[index], totals / result.episodes)
        assert (
            study.per_run("final_return")[index].tolist()
            == ql.evaluate(LAKE, result.policy).tolist()
        )


def test_ten_runs_a_configuration_still_fill_the_lanes():
    study = ql.sweep(LAKE, {"alpha": np.linspace(0.1, 1, 16)}, runs=10, steps=10**6)
    sizes = [
        sum(len(piece.runs) for piece in task) for task in study.internals.design.grid_batches()
    ]
    assert sizes == [64, 64, 32]


def test_intervals_are_scipys():
    options = {"episodes": 60, "runs": 9000, "seed": 0, "bins": 3, "gamma": 1}
    cliff = ql.envs.cliff_walking()
    study = ql.sweep(cliff, {"alpha": [0.1, 0.5]}, metric="mean_return", **options)
    first, second = study.per_run()
    paired = scipy.stats.ttest_rel(first, second).confidence_interval()
    np.testing.assert_allclose(study.compare({"alpha": 0.1}, {"alpha": 0.5})[1:3], paired)
    returns = ql.train(cliff, alpha=0.5, **options).curve.returns
    np.testing.assert_allclose(
        study.curve(1)[1:3], scipy.stats.ttest_1samp(returns, 0).confidence_interval()
    )


def test_the_best_is_scored_on_fresh_seeds():
    options = {"episodes": 50, "seed": 0, "epsilon": 0.3, "bins": 1}
    mdp = bandit(0, 0, reward_noise=1)
    study = ql.sweep(mdp, {"alpha": [0.1, 0.5, 0.9]}, runs=4, metric="mean_return", **options)
    best = study.best
    assert best.own_score.mean == pytest.approx(study.per_run().mean(axis=1).max())
    fresh = ql.train(mdp, runs=8, **best.configuration, **options).curve.returns[4:]
    assert best.score.mean == pytest.approx(fresh.mean())


def test_rows_go_straight_into_csv():
    grids = [{"alpha": np.array([0.1, 0.2])}, {"epsilon": [ql.linear(1, 0)], "episodes": [3]}]
    grids[0]["steps"] = 100
    study = ql.sweep(LAKE, grids, runs=3)
    text = io.StringIO()
    writer = csv.DictWriter(text, study.rows()[0])
    writer.writeheader()
    writer.writerows(study.rows())
    rows = list(csv.DictReader(text.getvalue().splitlines()))
    assert [(row["alpha"], row["epsilon"]) for row in rows] == [
        ("0.1", ""),
        ("0.2", ""),
        ("", "linear(1, 0)"),
    ]
    assert (rows[0]["mean_steps"], rows[2]["mean_episodes"]) == ("100.0", "3.0")
    assert "on fresh seeds" in repr(study)


def test_rows_name_only_what_was_used_and_all_that_differed():
    grid = {"algorithm": ["sarsa", "q_lambda"], "lam": [0.3, 0.9], "alpha": [0.1, ql.visits()]}
    study = ql.sweep(LAKE, grid, runs=2, steps=100)
    rows = study.rows()
    assert [row["lam"] for row in rows] == [None, None, 0.3, 0.3, 0.9, 0.9]
    assert "epsilon" not in rows[0]
    by_budget = ql.sweep(LAKE, {"steps": [3, 10**4]}, runs=2).rows()
    assert [(row["explore_for"], row["alpha"][:11]) for row in by_budget] == [
        (1, "exponential"),
        (3333, "exponential"),
    ]
    assert sorted(row["alpha"] for row in rows)[2:4] == ["0.1", "visits(1)"]
    assert study.index({"lam": 0.3, "alpha": rows[3]["alpha"]}) == 3


def test_a_final_policy_that_never_ends_is_explained():
    study = ql.sweep(ql.envs.cliff_walking(), {"steps": [1, 10**5]}, runs=3)
    assert study.per_run("final_truncated").tolist() == [[1, 1, 1], [0, 0, 0]]
    assert "may never end in 3 of 6 runs" in repr(study)


@pytest.mark.slow
def test_memory_follows_the_statistics_and_not_the_tables():
    mdp = ql.MDP.from_map(["." * 100] * 99 + ["." * 99 + "G"], time_limit=5)
    tracemalloc.start()
    study = ql.sweep(mdp, {}, runs=3000, steps=10, threads=1)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 3000 * 160_000 / 100 < peak < 3000 * 160_000 / 2
    with pytest.raises(ValueError, match="keep_tables=True"):
        _ = study.tables


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"alhpa": [0.1]}, {}, "did you mean 'alpha'"),
        ({"alpha": []}, {}, "configurations"),
        ({"alpha": [0.1]}, {"alpha": 0.2}, "both"),
        ({"alpha": [0.1, 7]}, {}, "alpha must be"),
        ({"lam": [0.1]}, {}, "only to q_lambda"),
        ({"steps": range(1, 10**12)}, {}, "100,000"),
        ({}, {"metric": "speed"}, "unknown metric"),
        ([0.1], {}, "must be a dict"),
    ],
)
def test_a_bad_study_is_refused_before_any_work(grid, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ql.sweep(LAKE, grid, **options)


def test_a_study_in_which_nothing_ends_says_so():
    study = ql.sweep(
        bandit(1, ends=False, time_limit=20),
        {"alpha": [0.1]},
        runs=2,
        steps=10,
        metric="mean_return",
    )
    assert "No episode ended in 2 runs" in repr(study)
    with pytest.raises(ValueError, match="no episode ever ended"):
        _ = study.best


def test_a_configuration_that_diverges_does_not_spoil_the_others():
    options = {"algorithm": "sarsa_lambda", "traces": "accumulating", "lam": 1, "epsilon": 0.1}
    options |= {"steps": 20_000, "runs": 4, "seed": 0, "time_limit": 1000}
    study = ql.sweep(ql.envs.cliff_walking(), {"alpha": [1, 0.002]}, **options)
    alone = ql.sweep(ql.envs.cliff_walking(), {"alpha": [0.002]}, **options)
    assert (study.rows()[0]["diverged"], study.rows()[0]["runs"]) == (4, 0)
    np.testing.assert_equal((study.rows()[1], study.best), (alone.rows()[0], alone.best))
    assert "overflowed in 4 runs" in repr(study)


def test_ctrl_c_does_not_wait_for_a_slow_score():
    code = """
        mdp = ql.MDP.from_map(["." * 200] * 199 + ["." * 199 + "G"], slip=0.2)
        print()
        try:
            ql.sweep(mdp, {}, runs=64, steps=20_000, time_limit=10**9)
        except ql.Interrupted as stop:
            print(stop.result.finished)
    """
    assert after_ctrl_c(code, wait=1) == "False\n"


def test_an_executor_is_not_handed_every_table_at_once(monkeypatch):
    monkeypatch.setattr("qlearn_c.studies.running._REMOTE_BYTES", 1)
    waiting, most = set(), []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            waiting.add(future := super().submit(*arguments))
            most.append(sum(not each.done() for each in waiting))
            return future

    with Counting(1) as executor:
        small(executor=executor, runs=100)
    assert max(most) == 2 < len(most)


def small(env=LAKE, **options):
    grid = {"algorithm": ["sarsa", "double_q"], "alpha": [0.1, 0.3]}
    return ql.sweep(env, grid, **{"runs": 50, "steps": 600_000, "seed": 0} | options)


def spawned():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("pool", [lambda: ThreadPoolExecutor(3), spawned])
@pytest.mark.slow
def test_any_executor_gives_the_local_result(monkeypatch, pool):
    monkeypatch.setattr("qlearn_c.studies.running._REMOTE_SECONDS", 0)
    brief = {"runs": 3, "steps": 300}
    with pool() as executor:
        assert_same_study(small(executor=executor), small(threads=1))
        env = stepped("FrozenLake-v1")
        assert_same_study(small(env, executor=executor, **brief), small(env, **brief))


@pytest.mark.slow
def test_dask_gives_the_local_result_though_a_worker_is_killed():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            victim = next(iter(pids))
            wait_until(lambda: client.processing().get(victim))
            os.kill(pids[victim], getattr(signal, "SIGKILL", signal.SIGTERM))
            killed.append(victim)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        study = small(steps=2_000_000, executor=client.get_executor())
        assert killed
        killer.join()
    assert_same_study(study, small(steps=2_000_000))


LONG = """ql.sweep(ql.Game(), {"alpha": [0.1, 0.2, 0.3]}, runs=40, steps=4_000_000, seed=1"""


@pytest.fixture(scope="module")
def unbroken():
    return eval(f"{LONG})")


@pytest.mark.slow
def test_a_killed_study_carries_on_from_its_checkpoint(folder, unbroken):
    def begun():
        return (folder / "kept.npz").exists() and ql.load("kept.npz").internals.underway

    brief = "ql.studies.running._LOCAL_SECONDS = 0"
    with python(f"{brief}; {LONG}, checkpoint='kept.npz', checkpoint_seconds=0)") as process:
        wait_until(begun)
        process.kill()
    assert not ql.load("kept.npz").finished
    with pytest.raises(ValueError, match=r"differs .* gamma \(0.99 there, 0.5 here\)"):
        eval(f"{LONG}, checkpoint='kept.npz', gamma=0.5)")
    assert_same_study(eval(f"{LONG}, checkpoint='kept.npz')"), unbroken)


@pytest.mark.slow
def test_ctrl_c_leaves_a_study_that_can_be_finished(folder, unbroken):
    code = f"""
        print()
        try:
            {LONG}, threads=1)
        except KeyboardInterrupt as stop:
            print(stop.result)
            stop.result.save("part.npz")
    """
    assert "can be resumed" in after_ctrl_c(code, wait=0.4)
    assert_same_study(ql.load("part.npz").resume(), unbroken)


def test_a_study_saves_pickles_and_copies(folder, unbroken):
    unbroken.save("study.npz")
    for clone in (ql.load("study.npz"), pickle.loads(pickle.dumps(unbroken)), copy.copy(unbroken)):
        assert_same_study(clone, unbroken)


def test_the_best_is_the_best_final_policy():
    study = ql.sweep(ql.envs.dyna_maze(), {"steps": [100, 1000, 100_000]}, seed=0)
    assert (study.metric, study.best.configuration) == ("final_return", {"steps": 100_000})
    short = study.rows()[0]
    assert (short["final_return_n"], short["runs"]) == (100, 100)
    assert short["mean_return_n"] == (study.per_run("episodes")[0] > 0).sum() < 20
    assert f"n={short['mean_return_n']}" in study.summary()


def test_a_mean_of_a_few_runs_cannot_beat_one_of_all():
    study = ql.sweep(ql.envs.dyna_maze(), {"steps": [300, 100_000]}, seed=0, metric="mean_return")
    assert study.estimate(0).mean == study.estimate(1).mean == 1
    assert study.best.configuration == {"steps": 100_000}


def test_a_tie_is_broken_by_the_training_return_and_reported():
    study = ql.sweep(bandit(0, 1), {"epsilon": [0.9, 0.2, 0.5]}, steps=500, runs=5, seed=0)
    assert (study.best.configuration, len(study.tied)) == ({"epsilon": 0.2}, 3)
    assert "3 configurations tied on final_return: mean_return broke the tie" in study.summary()


@pytest.mark.parametrize("form", [lambda mdp: mdp, ql.MDP.to_gymnasium])
def test_a_problem_that_never_ends_is_studied_per_step(form):
    options = {"steps": 3000, "runs": 3, "seed": 0, "alpha": 0, "initial_q": [[0, 1]], "bins": 3}
    study = ql.sweep(form(bandit(1, 3, ends=False)), {"epsilon": [0, 1]}, **options)
    assert study.per_step and "rewards per step" in study.summary()
    np.testing.assert_allclose([row["mean_return"] for row in study.rows()], [3, 2], atol=0.05)
    assert [row["final_return"] for row in study.rows()] == pytest.approx([3, 3])
    np.testing.assert_allclose(study.curve(1).mean, [2, 2, 2], atol=0.08)


def test_a_study_without_a_model_samples_the_final_return():
    options = {"steps": 3000, "runs": 3, "seed": 0}
    study = ql.sweep(stepped("FrozenLake-v1"), {}, **options)
    result = ql.train(stepped("FrozenLake-v1"), **options)
    assert study.per_run()[0].tolist() == result.score().learned.tolist()
    np.testing.assert_allclose(study.per_run()[0], ql.evaluate(LAKE, result.policy), atol=0.15)


def test_a_stepped_run_that_diverges_does_not_spoil_the_study():
    env = bandit(3e38, ends=False, time_limit=50).to_gymnasium()
    study = ql.sweep(env, {"gamma": [0, 1]}, alpha=1, epsilon=0, steps=200, runs=2)
    assert [row["diverged"] for row in study.rows()] == [0, 2]


def test_functions_and_arrays_are_swept_and_saved(folder):
    axis = [lambda t: 1 / (1 + t), lambda t: 1 / (1 + t / 9), np.linspace(1, 0, 50), ql.decay(0.01)]
    options = {"episodes": 200, "runs": 2, "seed": 0, "alpha": 0.1, "initial_q": 1}
    ql.sweep(LAKE, {"epsilon": axis}, keep_tables=True, **options).save("study.npz")
    study = ql.load("study.npz")
    assert len({row["epsilon"] for row in study.rows()}) == 4
    for tables, epsilon in zip(study.tables, axis, strict=True):
        assert_same_bits(tables, ql.train(LAKE, epsilon=epsilon, **options).q)


@pytest.mark.slow
def test_a_worker_is_sent_the_problem_once():
    mdp, sent = random_mdp(0, states=3000, outcomes=5), []

    class Weighing(ProcessPoolExecutor):
        def submit(self, *arguments):
            sent.append(len(pickle.dumps(arguments)))
            return super().submit(*arguments)

    grid, options = {"steps": range(100, 140)}, {"runs": 2, "seed": 0, "bins": 2}
    with Weighing(2, multiprocessing.get_context("spawn")) as executor:
        study = ql.sweep(mdp, grid, executor=executor, **options)
    assert_same_study(study, ql.sweep(mdp, grid, **options))
    assert sum(sent) < 8 * len(pickle.dumps(mdp)) and len(sent) > 40


@pytest.mark.slow
def test_dask_resumes_right_after_ctrl_c(monkeypatch):
    from distributed import Client

    record, calls = StudyState.record, []

    def interrupted_now_and_then(*arguments):
        record(*arguments)
        calls.append(None)
        if len(calls) < 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(StudyState, "record", interrupted_now_and_then)
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        with pytest.raises(ql.Interrupted) as stop:
            small(runs=200, steps=200_000, executor=client.get_executor())
        study = stop.value.result
        while not study.finished:
            with contextlib.suppress(ql.Interrupted):
                study.resume(executor=client.get_executor())
    assert_same_study(study, small(runs=200, steps=200_000))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="max_tasks_per_child is new in 3.11")
@pytest.mark.slow
def test_an_executor_may_replace_its_worker_after_every_task():
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        study = ql.sweep(LAKE, {}, runs=2, steps=100, seed=0, executor=executor)
    assert_same_study(study, ql.sweep(LAKE, {}, runs=2, steps=100, seed=0))


def test_a_study_is_a_table_in_a_notebook_and_names_stay_text():
    mdp = ql.MDP.from_transitions([(0, 0, 1, 0, 2, True)], name="<b>$x$")
    page = ElementTree.fromstring(ql.sweep(mdp, {"alpha": [0.1, 1]}, steps=5, runs=2)._repr_html_())
    head, *rows = ([cell.text for cell in row] for row in page.iter("tr"))
    assert head == ["alpha", "final_return", "mean_return"]
    assert [(row[0], row[2].split()[0]) for row in rows] == [("0.1", "2"), ("1", "2")]
    assert page[0].text.startswith("study of <b>$x$:")
    assert any(each.text.startswith("best final_return") for each in page.findall("div"))
