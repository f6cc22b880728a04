import io
import json
import os
import zipfile

import numpy as np
import pytest
from helpers import ALGORITHMS, ROOT, Shop, assert_same_bits, output_of, posix_only

import qlearn_c as ql

DATA = ROOT / "tests" / "data"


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
    np.savez("newer.npz", qlearn_c=np.array(b'{"format": 3}'))
    np.savez("pickled.npz", qlearn_c=np.array([{}]))
    np.savez_compressed("squeezed.npz", **np.load(DATA / "format1_dyna_q.npz"))
    for name, cause in [
        ("foreign", "no qlearn_c header"),
        ("newer", "format 3, newer .* upgrade"),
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


def saved(kind):
    """The arrays of a small file of that kind."""
    mdp, options = ql.envs.russell_norvig(), {"steps": 100, "runs": 2, "seed": 0}
    if kind == "study":
        made = ql.sweep(mdp, {"alpha": [0.1, 0.2]}, **options)
    elif kind == "stepped":
        made = ql.train(Shop(), alpha=[0.5, 0.25], **options)
    else:
        made = ql.train(mdp, kind, **options, **ALGORITHMS[kind])
    made.save("good.npz")
    return dict(np.load("good.npz"))


def assert_damaged(arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(ValueError, match=rf"bad\.npz is .*damaged.*: .*{cause}"):
        ql.load("bad.npz")


@pytest.mark.parametrize(
    ("kind", "name", "value", "cause"),
    [
        ("double_q", "runs.state", 12, "runs.state is out of range"),
        ("double_q", "runs.setting", 1, "runs.setting is out of range"),
        ("double_q", "runs.event_random", 0, "runs.event_random is out of range"),
        ("double_q", "runs.steps", 101, "past its budget"),
        ("double_q", "runs.episodes", 101, "more episodes than steps"),
        ("double_q", "runs.episode_start", 2**63, "starts after its run's last step"),
        ("double_q", "edges", 0, "bin edges do not rise"),
        ("double_q", "problem.next_state", 12, "next states must be"),
        ("double_q", "problem.next_state", -1, "next states must be"),
        ("double_q", "problem.first", 144, "do not fit each other"),
        ("double_q", "problem.start", 0, "start's probabilities"),
        ("sarsa_lambda", "runs.action", 4, "runs.action is out of range"),
        ("sarsa_lambda", "live_traces", 1000, "live_traces is out of range"),
        ("sarsa_lambda", "traces.cell", 48, "traces.cell is out of range"),
        ("dyna_q", "known_pairs", 49, "known_pairs is out of range"),
        ("dyna_q", "known", 48, "known is out of range"),
        ("dyna_q", "seen", 6, "seen is out of range"),
        ("dyna_q", "memory.next", 12, "memory.next is out of range"),
        ("stepped", "open_actions", 21, "open_actions is out of range"),
        ("stepped", "open_length", 10**6, "an open episode lacks actions"),
        ("study", "batches", 0, "skip or repeat runs"),
        ("study", "batches", 7, "names no configuration"),
    ],
)
def test_no_stored_index_reaches_c_unchecked(folder, kind, name, value, cause):
    arrays = saved(kind)
    arrays[name][...] = value
    assert_damaged(arrays, cause)


@pytest.mark.parametrize("kind", ["double_q", "sarsa_lambda", "dyna_q", "stepped", "study"])
def test_a_missing_or_retyped_array_or_header_entry_is_named(folder, kind):
    arrays = saved(kind)
    header = json.loads(arrays["qlearn_c"].item())
    for name in arrays.keys() - {"qlearn_c"}:
        short = name.removeprefix("problem.")
        assert_damaged({n: a for n, a in arrays.items() if n != name}, f"({short}|too few arrays)")
        assert_damaged(arrays | {name: arrays[name].astype(complex)}, f"{short} should be")
    for name in header:
        rest = json.dumps({n: v for n, v in header.items() if n != name})
        assert_damaged(arrays | {"qlearn_c": np.array(rest.encode())}, f"lacks '{name}'")


def test_a_trace_list_may_have_another_length(folder):
    arrays = saved("sarsa_lambda")
    for name in ("traces.cell", "traces.weight"):
        arrays[name] = np.pad(arrays[name], ((0, 0), (0, 5)))
    np.savez("roomy.npz", **arrays)
    assert_same_bits(*(ql.load(name).resume(steps=50).q for name in ("roomy.npz", "good.npz")))


@pytest.mark.parametrize("bug", [lambda *_: {}["x"], lambda *_: None + 1, lambda *_: int("x")])
def test_a_bug_of_ours_is_not_blamed_on_the_file(folder, monkeypatch, bug):
    saved("sarsa")
    monkeypatch.setattr("qlearn_c.storage.batches.declarations", bug)
    with pytest.raises((KeyError, TypeError, ValueError)) as failure:
        ql.load("good.npz")
    assert "damaged" not in str(failure.value)


@posix_only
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


@posix_only
def test_saving_keeps_a_link_and_its_files_permissions(folder):
    (folder / "real").touch(0o600)
    (folder / "link").symlink_to("real")
    ql.train(ql.Game(), steps=10).save("link")
    assert ql.load("real").steps == 10
    assert (folder / "real").stat().st_mode & 0o777 == 0o600
