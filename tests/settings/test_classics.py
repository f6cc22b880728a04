"""With no settings, the classic problems are learned: as models, and as black boxes."""

import numpy as np
import pytest
from classics import DESIGN, HELD_OUT, gap_closed

import qlearn_c as ql

pytestmark = pytest.mark.slow
CLASSICS = DESIGN | HELD_OUT
del CLASSICS["lost sales, lead time 4"]  # benchmarks/defaults.py has it; here it takes too long.
HARD = ["RiverSwim, 12 pools", "DeepSea, 30 × 30", "combination lock", "secretary", "gambler"]
HARD += ["random MDP + 1,000", "slow demand", "SixArms", "corridor", "fishery"]


@pytest.mark.parametrize("name", CLASSICS)
def test_the_defaults_close_95_percent_of_the_gap(name):
    classic = CLASSICS[name]
    model = ql.MDP.from_simulator(classic.simulator())
    for problem in [model, classic.black_box()][: 1 + (name in HARD)]:
        result = ql.train(problem, gamma=classic.gamma, seed=0, threads=1)
        assert gap_closed(model, result.policy, classic.gamma) > 0.95
        assert "Not learned" not in result.summary()


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa", "monte_carlo"])
@pytest.mark.parametrize("name", ["RiverSwim, 8 pools, 100 steps", *HARD[:3], "SixArms"])
def test_a_small_reward_nearby_does_not_end_a_named_algorithms_exploration(name, algorithm):
    model = ql.MDP.from_simulator(CLASSICS[name].simulator())
    result = ql.train(model, algorithm, runs=8, seed=0)
    assert result.settings.algorithm == algorithm
    assert np.median(gap_closed(model, result.policy, None)) > 0.95
