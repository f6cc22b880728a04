import io
import json
import os
import zipfile

import numpy as np
import pytest
from helpers import ROOT, assert_same_bits, output_of
from reference.learner import Learner

import qlearn_c as ql

DATA = ROOT / "tests" / "data"
OPTIONS = {"alpha": 0.5, "epsilon": 0.25, "gamma": 0.9, "seed": 1}


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("sarsa_lambda", {"lam": 0.5}),
        ("dyna_q", {"planning_steps": 2, "recall": 2}),
        ("double_q", {}),
    ],
)
def test_a_result_of_format_1_opens_and_resumes(algorithm, options):
    result = ql.load(DATA / f"format1_{algorithm}.npz")
    assert result.mdp == ql.envs.russell_norvig()
    learner = Learner(result.mdp, algorithm, run=1, **OPTIONS, **options)
    assert_same_bits(result.q[1], learner.train(100).q)
    assert_same_bits(result.resume(steps=100).q[1], learner.train(200).q)


def test_an_unfinished_study_of_format_1_opens_and_resumes():
    study = ql.load(DATA / "format1_study.npz")
    assert not study.finished
    learner = Learner(study.mdp, run=1, **OPTIONS).train(200)
    assert_same_bits(study.resume().tables[study.index({"alpha": 0.5}), 1], learner.q)


def test_plain_numpy_opens_a_file(folder):
    result = ql.train(ql.Game(), steps=100, seed=3)
    result.save("exactly.this")
    with np.load("exactly.this", allow_pickle=False) as file:
        arrays = dict(file)
    assert json.loads(arrays["qlearn_c"].item())["seed"] == 3
    assert_same_bits(arrays["q"][0], result.q)


def test_every_cut_and_flipped_bit_is_refused_or_harmless(folder):
    whole, q = (DATA / "format1_dyna_q.npz").read_bytes(), ql.load(DATA / "format1_dyna_q.npz").q
    for at in range(0, len(whole), 23):
        (folder / "cut").write_bytes(whole[:at])
        with pytest.raises(ValueError, match="cut is cut short"):
            ql.load("cut")
        (folder / "flip").write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        )
        try:
            assert_same_bits(ql.load("flip").q, q)
        except ValueError as error:
            assert str(error).startswith("flip ")


def test_foreign_and_newer_files_are_named(folder):
    np.savez("foreign.npz", q=np.zeros(3))
    np.savez("newer.npz", qlearn_c=np.array(b'{"format": 2}'))
    np.savez("pickled.npz", qlearn_c=np.array([{}]))
    np.savez_compressed("squeezed.npz", **np.load(DATA / "format1_dyna_q.npz"))
    for name, cause in [
        ("foreign", "no qlearn_c header"),
        ("newer", "format 2, newer .* upgrade"),
        ("pickled", "not a qlearn_c file"),
        ("squeezed", "compressed"),
    ]:
        with pytest.raises(ValueError, match=rf"{name}\.npz .*{cause}"):
            ql.load(f"{name}.npz")


def test_a_header_cannot_ask_for_memory_that_its_file_does_not_back(folder):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    )
    with zipfile.ZipFile("bomb.npz", "w") as archive:
        archive.writestr("qlearn_c.npy", header.getvalue())
    with pytest.raises(ValueError, match="does not hold the array that it announces"):
        ql.load("bomb.npz")


@pytest.mark.parametrize(
    ("algorithm", "name", "field", "value"),
    [
        ("double_q", "runs", "row", 48),
        ("double_q", "runs", "row", 47),
        ("double_q", "runs", "setting", 1),
        ("double_q", "runs", "event_random", 0),
        ("double_q", "runs", "steps", 101),
        ("double_q", "runs", "episode_start", 2**63),
        ("double_q", "edges", None, 0),
        ("double_q", "problem.next_state", None, 12),
        ("double_q", "problem.next_state", None, -1),
        ("double_q", "problem.first", None, 144),
        ("double_q", "problem.start", None, 0),
        ("sarsa_lambda", "runs", "action", 4),
        ("sarsa_lambda", "runs", "live_traces", 1000),
        ("sarsa_lambda", "traces", "cell", 48),
        ("dyna_q", "runs", "known_pairs", 49),
        ("dyna_q", "known", None, 48),
        ("dyna_q", "seen", None, 4),
        ("dyna_q", "memory", "next", 45),
    ],
)
def test_no_stored_index_reaches_c_unchecked(folder, algorithm, name, field, value):
    arrays = dict(np.load(DATA / f"format1_{algorithm}.npz"))
    (arrays[name][field] if field else arrays[name])[...] = value
    np.savez("bad.npz", **arrays)
    with pytest.raises(ValueError, match=r"bad\.npz is .*damaged"):
        ql.load("bad.npz")


@pytest.mark.parametrize("write", ["result.save", "result.to_table().write"])
def test_a_full_disk_leaves_the_previous_file(folder, write):
    (folder / "kept").write_text("previous")
    code = f"""
        import resource
        result = ql.train(ql.Game(), steps=10)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        try:
            {write}("kept")
        except OSError as error:
            print(error.filename)
    """
    assert output_of(code) == "kept\n"
    assert (os.listdir(), (folder / "kept").read_text()) == (["kept"], "previous")


def test_saving_keeps_a_link_and_its_files_permissions(folder):
    (folder / "real").touch(0o600)
    (folder / "link").symlink_to("real")
    ql.train(ql.Game(), steps=10).save("link")
    assert ql.load("real").steps == 10
    assert (folder / "real").stat().st_mode & 0o777 == 0o600
