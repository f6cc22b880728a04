import gc
import multiprocessing
import threading
import tracemalloc

import numpy as np
import pytest
from helpers import ALGORITHMS, after_ctrl_c, assert_same_bits, bandit, output_of, posix_only, toy

import qlearn_c as ql


def test_the_result_has_an_axis_of_runs_only_when_asked():
    one, many = (ql.train(ql.Game(), steps=500, runs=runs, bins=20) for runs in (None, 1))
    assert (one.q.shape, one.policy.shape, one.curve.returns.shape) == ((35, 4), (35,), (20,))
    assert (many.q.shape, many.policy.shape, many.curve.returns.shape) == (
        (1, 35, 4),
        (1, 35),
        (1, 20),
    )
    assert (one.steps, many.steps.tolist()) == (500, [500])


def test_a_numpy_seed_keeps_every_bit():
    seed = 2**63 + 1
    assert ql.train(ql.Game(), steps=1, seed=np.uint64(seed)).seed == seed


def test_the_seed_drawn_is_kept():
    first = ql.train(ql.Game(), steps=500)
    assert_same_bits(ql.train(ql.Game(), steps=500, seed=first.seed).q, first.q)
    assert ql.train(ql.Game(), steps=500).seed != first.seed


@pytest.mark.parametrize("algorithm", ["q_learning", "double_q"])
def test_q_is_the_trained_memory(algorithm):
    result = ql.train(bandit(8), algorithm, steps=1, alpha=0.5)
    view = result.q
    view[:] = 100
    result.resume(steps=1)
    del result
    gc.collect()
    assert view[0, 0] == (54 if algorithm == "q_learning" else 77)


def test_taxi_always_north_counts_every_truncated_episode():
    north = np.tile([0, 1, 0, 0, 0, 0], (500, 1))
    result = ql.train(
        toy("Taxi-v4"), episodes=50, alpha=0, epsilon=0, initial_q=north, time_limit=99
    )
    assert result.curve.returns.tolist() == [-99] * 50
    assert result.truncations == 50


def test_the_exact_curve_scores_the_greedy_policy_at_each_edge():
    mdp, options = toy("FrozenLake-v1"), {"alpha": 0.1, "epsilon": 0.5, "runs": 3, "seed": 0}
    greedy = ql.train(mdp, steps=30_000, bins=3, exact_curve=True, **options).curve.greedy
    for k in range(3):
        policy = ql.train(mdp, steps=10_000 * (k + 1), **options).policy
        np.testing.assert_array_equal(greedy[:, k], ql.evaluate(mdp, policy))


@pytest.mark.parametrize(
    ("mdp", "said", "unsaid"),
    [
        (bandit(0), "No reward was ever seen", "No episode"),
        (bandit(1, ends=False, time_limit=200), "No episode ever ended:", "No reward"),
        (bandit(1, ends=False, time_limit=10), "10 episodes in all, 10 truncated", "No reward"),
        (ql.envs.windy().with_time_limit(9), "No episode ever terminated", "No reward"),
    ],
)
def test_the_summary_says_what_went_wrong(mdp, said, unsaid):
    summary = ql.train(mdp, steps=100).summary()
    assert said in summary
    assert unsaid not in summary


def test_a_result_prints_its_arrows():
    assert repr(ql.train(ql.MDP.from_map("S.#\n#.G"), steps=5000)).endswith("→ ↓ #\n# → G")


def test_a_callback_sees_the_live_table_and_can_stop():
    seen = []

    def watch(result):
        seen.append(result.q)
        return result.steps >= 3000

    result = ql.train(ql.Game(), steps=10_000, bins=10, runs=5, callback=watch)
    assert (len(seen), result.steps.tolist(), result.finished) == (3, [3000] * 5, False)
    assert np.shares_memory(seen[0], result.q)
    assert "Stopped at 30%" in result.summary()


def test_a_callback_is_heard_within_an_endless_bin():
    assert ql.train(ql.Game(), steps=10**15, callback=lambda result: True).steps < 10**6


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        ql.train(mdp, steps=steps, runs=8, threads=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    mdp = ql.envs.article()
    peak(10**6)  # the model keeps what the defaults find out about it
    assert peak(10**4) * 1.2 > peak(10**6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "SARSA"}, "did you mean 'sarsa'"),
        ({"steps": 10, "episodes": 10}, "not both"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"steps": 1.5}, "whole number"),
        ({"steps": 2**63}, "steps must be from"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": "0.1"}, "must be a number"),
        ({"gamma": 1.01}, "gamma"),
        ({"epsilon": 0.1, "temperature": 1}, "not both"),
        ({"lamda": 0.5}, "did you mean 'lam'"),
        ({"epsilon": ql.linear}, "call it first"),
        ({"reset_options": {}}, "for a Gymnasium environment"),
        ({"lam": 0.5}, "only to q_lambda"),
        ({"algorithm": "dyna_q", "planning_steps": 10**7}, "planning_steps"),
        ({"runs": 0}, "runs"),
        ({"bins": 10**7}, "bins"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"backend": "gpu"}, "choose from scalar"),
        ({"initial_q": np.zeros((4, 35))}, r"shape \(35, 4\)"),
        ({"initial_q": np.full((35, 4), np.inf)}, r"initial_q\[0, 0\] is inf"),
        ({"action_mask": True}, "has no mask"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ql.train(ql.Game(), **options)


def test_a_name_in_place_of_an_environment_is_explained():
    with pytest.raises(TypeError, match=r"gymnasium\.make"):
        ql.train("FrozenLake-v1")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("actions", [4, 5, 6])
@pytest.mark.parametrize("explore", [{"epsilon": 0.5}, {"temperature": 1}])
@pytest.mark.parametrize("sign", [1, -1])
def test_values_that_overflow_are_an_error(backend, algorithm, actions, explore, sign):
    mdp = bandit(*[sign * 3e38] * actions, ends=False)
    with pytest.raises(OverflowError, match="scale the rewards down"):
        ql.train(mdp, algorithm, steps=3000, runs=9, backend=backend, **explore)


def test_an_overflow_does_not_wait_for_the_end_of_the_budget():
    with pytest.raises(OverflowError):
        ql.train(bandit(3e38, ends=False), steps=10**15)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_written_through_the_view_is_named_and_can_be_mended(value):
    result = ql.train(ql.Game(), steps=100, runs=2)
    result.q[1, 3, 2] = value
    for call in (lambda: result.resume(steps=100), lambda: result.policy):
        with pytest.raises(ValueError, match=r"Q\(3, 2\) of run 1"):
            call()
    result.q[1, 3, 2] = 0
    assert result.resume(steps=100).steps.tolist() == [200, 200]


def test_a_second_thread_on_one_result_is_refused(folder):
    result, errors = ql.train(ql.Game(), steps=10), []

    def intrude(call):
        try:
            call()
        except RuntimeError as error:
            errors.append(str(error))

    def meanwhile(_):
        for call in (lambda: result.resume(steps=5), lambda: result.save("torn.npz")):
            thread = threading.Thread(target=intrude, args=[call])
            thread.start()
            thread.join()
        intrude(lambda: result.resume(steps=5))
        return True

    result.resume(steps=10, callback=meanwhile)
    assert [error.split()[0] for error in errors] == ["another", "another", "this"]


def busy(seed):
    return ql.train(ql.envs.article(), steps=100_000, runs=40, seed=seed, threads=2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@posix_only
def test_training_works_after_a_fork():
    before = busy(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_bits(pool.apply_async(busy, [1]).get(60).q, before.q)


@pytest.mark.parametrize("options", ["runs=64", "algorithm='dyna_q', planning_steps=100_000"])
def test_ctrl_c_leaves_the_work_so_far(options):
    code = f"""
        print()
        try:
            ql.train(ql.Game(), steps=10**15, {options})
        except KeyboardInterrupt as stop:
            print(stop.result.q.any(), stop.result.finished)
    """
    assert after_ctrl_c(code) == "True False\n"


def test_only_cffi_and_numpy_are_needed_and_extras_are_named():
    code = """
        import sys
        extras = "gymnasium", "matplotlib", "tqdm", "dask", "scipy"
        assert not set(extras) & set(sys.modules)
        sys.modules.update(dict.fromkeys(extras))
        result = ql.train(ql.Game(), steps=1000)
        for call in (
            result.mdp.to_gymnasium,
            lambda: ql.plot.policy(result),
            lambda: result.resume(progress=True),
        ):
            try:
                call()
            except ImportError as error:
                print(str(error).split('"')[1])
    """
    assert output_of(code).split() == [".[gymnasium]", ".[plot]", ".[progress]"]


@pytest.mark.parametrize("terminal", [False, True])
def test_a_progress_bar_shows_on_a_terminal_only(monkeypatch, capsys, terminal):
    monkeypatch.setattr("qlearn_c._support.progress._DELAY", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    ql.train(ql.Game(), steps=1000)
    assert ("training: 100%" in capsys.readouterr().err) == terminal


def test_the_summary_names_a_default_restart_only_where_one_happened():
    assert "restart_after" not in ql.train(ql.envs.blackjack(), steps=100).summary()
    stuck = ql.train(ql.envs.mountain_car(), steps=150_000, alpha=0, ties="first", seed=0)
    assert stuck.truncations > 0 and "restart_after" in stuck.summary()


def test_another_librarys_name_for_a_setting_leads_to_ours():
    with pytest.raises(TypeError, match="called alpha"):
        ql.train(ql.Game(), learning_rate=0.1)
