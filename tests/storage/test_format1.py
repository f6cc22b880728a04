"""Release 0.1.0's files open, and finish as that release would have finished them."""

import json
import runpy
import shutil

import numpy as np
import pytest
from helpers import ROOT, assert_same_bits
from reference.learner import Learner

import qlearn_c as ql

DATA = ROOT / "tests" / "data"
CALLS = runpy.run_path(DATA / "write_format1.py")["CALLS"]
FINISHED = dict(np.load(DATA / "finished_by_0.1.0.npz"))
OPTIONS = {"alpha": 0.5, "epsilon": 0.25, "gamma": 0.9, "seed": 1}


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("sarsa_lambda", {"lam": 0.5}),
        ("dyna_q", {"planning_steps": 2, "recall": 2}),
        ("double_q", {}),
    ],
)
def test_a_result_opens_and_resumes(algorithm, options):
    result = ql.load(DATA / f"format1_{algorithm}.npz")
    assert result.mdp == ql.envs.russell_norvig()
    learner = Learner(result.mdp, algorithm, run=1, **OPTIONS, **options)
    learner.world = learner.events  # in format 1, planning has no generator to itself
    assert_same_bits(result.q[1], learner.train(100).q)
    assert_same_bits(result.resume(steps=100).q[1], learner.train(200).q)


def test_an_unfinished_study_opens_and_resumes():
    study = ql.load(DATA / "format1_study.npz")
    assert not study.finished
    learner = Learner(study.mdp, run=1, **OPTIONS).train(200)
    assert_same_bits(study.resume().tables[study.index({"alpha": 0.5}), 1], learner.q)


def by_resume(name):
    return ql.load("old.npz").resume(env=CALLS[name][0]())


def by_the_same_call(name):
    return CALLS[name][1](checkpoint="old.npz")


def by_way_of_format_2(name):
    ql.load("old.npz").save("old.npz")
    return by_resume(name)


@pytest.mark.parametrize("finish", [by_resume, by_the_same_call, by_way_of_format_2])
@pytest.mark.parametrize("name", CALLS)
def test_work_stopped_midway_finishes_to_the_releases_result(folder, monkeypatch, name, finish):
    monkeypatch.setattr("qlearn_c.studies.design._BATCH_STEPS", 2**40)  # as a retuning might
    shutil.copy(DATA / f"format1_{name}.npz", "old.npz")
    assert not ql.load("old.npz").finished
    done = finish(name)
    if isinstance(done, ql.Study):
        ours = {m: done.per_run(m) for m in ("mean_return", "episodes", "final_return")}
        ours |= {"curve": np.array(done.curve(1)), "best": np.array(done.best.score)}
    else:
        ours = {"q": done.q, "episodes": done.curve.episodes, "returns": done.curve.returns}
    if name == "continuing":
        assert done.curve.per_step and np.isfinite(ours.pop("returns")[:, 2:]).all()
    for key, value in ours.items():
        if key != "final_return" or done.mdp:
            exact = 1e-11 if key == "final_return" else 0
            np.testing.assert_allclose(value, FINISHED[f"{name}.{key}"], exact, exact)


def test_a_checkpoint_at_gamma_1_is_carried_on_by_the_same_call(folder):
    arrays = dict(np.load(DATA / "format1_stepped.npz"))
    header = json.loads(arrays["qlearn_c"].item())
    alpha = {"kind": "linear", "start": 0.5, "end": 0.005, "span": 4000, "unit": "steps"}
    header["settings"] |= {"gamma": 1.0, "alpha": alpha}
    np.savez("old.npz", **arrays | {"qlearn_c": np.array(json.dumps(header).encode())})
    options = {"steps": 4000, "initial_q": 1, "epsilon": 0.25, "runs": 2, "bins": 4}
    result = ql.train(CALLS["stepped"][0](), "sarsa", gamma=1, checkpoint="old.npz", **options)
    assert result.finished and result.settings.gamma == 1


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("runs", "row", 48, "runs.state is out of range"),
        ("runs", "row", 47, "runs.row is not the start of a row"),
        ("runs", "known_pairs", 49, "known_pairs is out of range"),
        ("memory", "next", 45, "memory.next is not the start of a row"),
    ],
)
def test_damage_is_named_in_an_old_file_too(folder, name, field, value, cause):
    arrays = dict(np.load(DATA / "format1_dyna_q.npz"))
    arrays[name][field] = value
    np.savez("bad.npz", **arrays)
    with pytest.raises(ValueError, match=f"damaged.*{cause}"):
        ql.load("bad.npz")
