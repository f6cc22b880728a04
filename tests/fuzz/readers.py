"""Fuzzes a reader with atheris: python tests/fuzz/readers.py map|table|file|fields [flags]

A reader must refuse its input with a ValueError or TypeError, or give something that works.
`file` changes a saved file's bytes; `fields` changes its contents, and keeps the checksums right.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["qlearn_c"]):
    import qlearn_c as ql

SCRATCH = tempfile.TemporaryDirectory()
PATH = Path(SCRATCH.name) / "input.npz"
OLD = sorted((Path(__file__).parents[1] / "data").glob("format1_*.npz"))
LOG = ql.MDP.from_log([("a", "x", 1, "b"), ("b", "x", 0, "a"), ("b", (1, 2), 2, "b")])
NEW = [
    *map(ql.load, OLD),
    ql.train(ql.envs.mountain_car(), "sarsa_lambda", steps=50, features=ql.Tiles(2, 3), bins=2),
    *(
        ql.train(LOG, steps=50, runs=2, bins=2, record=["visits", "q", "optimal"], **options)
        for options in [
            {"algorithm": "prioritized_sweeping"},
            {"algorithm": "monte_carlo"},
            {"algorithm": "sarsa", "n_step": 3, "ucb": 1},
            {"algorithm": "sarsa_lambda", "traces": "dutch"},
            {"algorithm": "differential_q"},
        ]
    ),
    *(  # enough runs to fill every backend's vectors
        ql.train(problem, steps=50, runs=64, bins=2, **options)
        for problem, options in [
            (LOG, {"algorithm": "dyna_q", "recall": 2}),
            (LOG, {"algorithm": "q_lambda"}),
            (LOG, {"alpha": ql.visits(0.6), "temperature": 1}),
            (ql.envs.bandit(range(12)), {}),
        ]
    ),
    ql.train(ql.envs.testbed(3, 2), steps=50, bins=2),
    ql.train(ql.envs.prisoners_dilemma(), steps=50, bins=2),
    ql.predict(LOG, lam=0.5, steps=50, bins=2),
]
for index, each in enumerate(NEW):
    each.save(PATH.with_name(f"sample{index}.npz"))
SAMPLES = [*OLD, *sorted(PATH.parent.glob("sample*.npz"))]
CONTENTS = [dict(np.load(path)) for path in SAMPLES]
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    5,
    0.5,
    2**31,
    2**32,
    2**63,
    1e300,
    float("nan"),
    "",
    "sarsa",
    [],
    {},
    [[1]],
]


def fuzz_map(data):
    PATH.write_bytes(data)
    try:
        mdp = ql.MDP.read_map(PATH, slip=len(data) % 2 / 4, king_moves=len(data) % 3 == 0)
    except ValueError:
        return
    assert ql.MDP.from_map(mdp.grid.rows, king_moves=True).grid.rows == mdp.grid.rows
    repr(ql.train(mdp, steps=30, runs=9))


def fuzz_table(data):
    PATH.write_bytes(data)
    try:
        table = ql.QTable.read(PATH)
    except ValueError:
        return
    assert table.get_action(table.num_states - 1, 0) < table.num_actions
    assert table.values.tobytes() == data[12:]


def use_file():
    try:
        stored = ql.load(PATH)
    except ValueError as error:
        assert str(PATH) in str(error)
        return
    with np.errstate(all="ignore"), contextlib.suppress(ValueError, OverflowError):
        repr(stored)
        if isinstance(stored, ql.Study):
            if max(each.budget for each in stored.settings) <= 1000:
                stored.resume(threads=1).rows()
        elif stored.settings.unit == "steps" and (stored.settings.planning_steps or 0) < 1000:
            with contextlib.suppress(
                TypeError, ValueError, AttributeError
            ):  # 0 may be no observation
                stored.act(0)
            assert stored.curve.returns.ndim <= 3
            stored.resume(steps=20, backend=ql.backends()[-1]).resume(steps=20)


def fuzz_file(data):
    take = atheris.FuzzedDataProvider(data)
    content = bytearray(take.PickValueInList(SAMPLES).read_bytes())
    while take.remaining_bytes():
        at = take.ConsumeIntInRange(0, len(content))
        content[at : at + take.PickValueInList([1, 1, 1, 1, 0, 9])] = take.ConsumeBytes(1)
    PATH.write_bytes(content)
    use_file()


def change_field(take, node):
    key = take.PickValueInList(list(node) if isinstance(node, dict) else list(range(len(node))))
    if isinstance(node[key], dict | list) and node[key] and take.ConsumeIntInRange(0, 5):
        change_field(take, node[key])
    elif take.ConsumeIntInRange(0, 9):
        node[key] = json.loads(json.dumps(take.PickValueInList(ODD)))
    else:
        del node[key]


def fuzz_fields(data):
    take = atheris.FuzzedDataProvider(data)
    arrays = {name: array.copy() for name, array in take.PickValueInList(CONTENTS).items()}
    header = json.loads(arrays.pop("qlearn_c").item())
    while take.remaining_bytes() and header:
        name, how = take.PickValueInList(list(arrays)), take.ConsumeIntInRange(0, 7)
        flat = arrays[name].reshape(-1)
        if how < 2:
            change_field(take, header)
        elif how == 2:
            arrays[name] = take.PickValueInList([flat[1:], flat[None], flat[:0], flat.view("u1")])
        elif flat.size:
            flat.view("u1")[take.ConsumeIntInRange(0, flat.nbytes - 1)] = take.ConsumeUInt(1)
    np.savez(PATH, qlearn_c=np.array(json.dumps(header).encode()), **arrays)
    use_file()


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], *sys.argv[2:]], globals()[f"fuzz_{sys.argv[1]}"])
    atheris.Fuzz()
