"""Past a limit the refusal is quick: these run with little memory and little time."""

import os

import pytest
from helpers import linux_only, output_of

sanitized = "asan" in os.environ.get("LD_PRELOAD", "")
pytestmark = [linux_only, pytest.mark.skipif(sanitized, reason="ASan reserves terabytes")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("ql.QTable(2**26 + 1, 1)", "67,108,864"),
        ("ql.QTable(1, 2**16 + 1)", "65,536"),
        ("ql.MDP.from_transitions([(0, 0, 1, 0, 0)], n_states=2**26 + 1)", "67,108,864"),
        ("ql.MDP.from_transitions([(2**20, 2**10, 1, 0, 0)])", "states × actions"),
        (
            "ql.MDP.from_arrays(np.broadcast_to(1e-5, (1, 10**5, 10**5)), np.zeros(10**5))",
            "use sparse",
        ),
        ("ql.MDP.from_map(('.' * 5000 + '\\n') * 5000)", "16,777,216 cells"),
        ("ql.MDP.from_map(('.' * 4000 + '\\n') * 4000, slip=0.1, king_moves=True)", "outcomes"),
        ("ql.MDP.read_map('/dev/zero')", "characters"),
        ("ql.train(ql.Game(), runs=10**7 + 1)", "10,000,000"),
        ("ql.train(ql.Game(), runs=10**7, bins=10**6)", "GiB"),
        ("ql.train(ql.Game(), runs=200_000)", "this process may use 0."),
        ("ql.sweep(ql.Game(), {'steps': range(1, 10**4)}, runs=10**7)", "GiB"),
    ],
)
@pytest.mark.slow
def test_a_refusal_is_quick_and_small(call, message):
    code = f"""
        import resource, numpy as np
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        try:
            {call}
        except (ValueError, MemoryError) as error:
            print(error)
    """
    assert message in output_of(code, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
