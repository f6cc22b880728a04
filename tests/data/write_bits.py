"""Wrote bits_of_0.2.0.json: a digest of each of many jobs with random settings, all of them given.

It runs under release 0.2.0. The tests import it, to repeat the jobs.
"""

import hashlib
import json
import random
from pathlib import Path

import numpy as np

import qlearn_c as ql

FILE = Path(__file__).parent / "bits_of_0.2.0.json"
ALGORITHMS = {
    "q_learning": [{}],
    "sarsa": [{}, {"n_step": 3}],
    "expected_sarsa": [{}, {"n_step": 4}],
    "double_q": [{}],
    "q_lambda": [{"lam": 0.8, "traces": each} for each in ("replacing", "accumulating", "dutch")],
    "sarsa_lambda": [{"lam": 0.6, "traces": each} for each in ("replacing", "dutch")],
    "monte_carlo": [{"first_visit": each} for each in (False, True)],
    "dyna_q": [{"planning_steps": 3, "recall": each} for each in (1, 3)],
    "prioritized_sweeping": [{"planning_steps": 2, "theta": 0.01}],
    "differential_q": [{"eta": 0.3, "gamma": 1}],
    "differential_sarsa": [{"eta": 0.1, "gamma": 1}],
}
ALPHAS = [0.3, 0.3, 0.05, 1e-4, ql.visits(1), ql.visits(0.6), ql.linear(0.4, 0.01, steps=500)]
EXPLORATIONS = [
    *(
        {"epsilon": each}
        for each in (0, 0.1, 0.3, 1, ql.decay(0.003), ql.linear(1, 0.1, episodes=9))
    ),
    *({"temperature": 0.5}, {"ucb": 1.5}),
]


def random_mdp(chance, states, actions, outcomes, ends):
    shares, rows = [chance.randint(1, 8) for _ in range(outcomes)], []
    alike = chance.random() < 0.5
    for state, action in np.ndindex(states, actions):
        own = (
            shares if alike else [chance.randint(1, 8) for _ in range(chance.randint(1, outcomes))]
        )
        rows += [
            (
                state,
                action,
                n / sum(own),
                chance.randrange(states),
                chance.randint(-8, 8) / 8,
                chance.random() < ends,
            )
            for n in own
        ]
    mask = [
        [a == s % actions or chance.random() < 0.6 for a in range(actions)] for s in range(states)
    ]
    return ql.MDP.from_transitions(
        rows,
        start=chance.choice([0, None, np.arange(1, states + 1) / (states * (states + 1) / 2)]),
        mask=chance.choice([None, None, None, mask]),
        reward_noise=chance.choice([None, None, None, 0.5]),
    )


def learner(chance):
    algorithm = chance.choice([*ALGORITHMS, "q_learning", "q_learning", "sarsa"])
    return {
        "algorithm": algorithm,
        "alpha": chance.choice(ALPHAS),
        "gamma": chance.choice([0.5, 0.9, 0.99]),
        "initial_q": chance.choice([0, 0, 1.5]),
        "ties": chance.choice(["random"] * 4 + ["first"]),
        **chance.choice(EXPLORATIONS),
        **chance.choice(ALGORITHMS[algorithm]),
    }


def job(number):
    """Returns the problem and the options of the job with that number."""
    chance = random.Random(number)
    options = learner(chance) | {"seed": number, "bins": chance.choice([1, 5])}
    options |= {"runs": chance.choice([1, 3, 9, 37, 70]), "time_limit": chance.choice([7, 60, 900])}
    options |= chance.choice([{"steps": 800}, {"steps": 800}, {"episodes": 12}])
    options |= chance.choice([{}] * 5 + [{"until_stable": 60}, {"restart_after": 20}])
    options["record"] = chance.choice([[]] * 5 + [["visits", "actions"], ["q"]])
    if options["algorithm"] == "monte_carlo":  # later releases refuse it where no episode ends
        options.pop("until_stable", None)
    kind = chance.choice(["table"] * 5 + ["list", "prediction", "game", "game", *["built in"] * 3])
    if kind == "game":
        counts = chance.choice([(2, 2), (3, 5), (12, 12), (2, 3, 2)])
        payoffs = [chance.randint(0, 9) / 4 for _ in range(np.prod(counts) * len(counts))]
        fixed = [{"policy": 1, "epsilon": 0.1}, {"policy": [1 / counts[-1]] * counts[-1]}]
        last = chance.choice([{}, {}, {}, *fixed, learner(chance)])
        if last.get("algorithm") == "monte_carlo":
            options.pop("until_stable", None)
        options["agents"] = [{}] * (len(counts) - 1) + [last]
        options["counterfactual"] = chance.random() < 0.2
        memory = chance.choice([0, 1, 1, 2 if max(counts) < 12 else 1])
        return ql.RepeatedGame(np.reshape(payoffs, (*counts, -1)), memory), options
    if kind == "built in":
        name = chance.choice(["blackjack", "mountain_car", "cart_pole", "acrobot"])
        tiles = ql.Tiles(chance.choice([1, 3, 8]), 2 if name == "acrobot" else 3)
        return ql.envs.CATALOGUE[name](), options | {
            "features": tiles if name != "blackjack" else None
        }

    ends = 0 if "differential" in options["algorithm"] else chance.choice([0, 0.1])
    shape = chance.choice([3, 9, 150]), chance.choice([1, 2, 3, 4, 4, 5, 6, 6, 11, 17])
    outcomes = chance.choice([1, 3, 4, 9])
    if kind == "prediction":
        own = chance.choice([{"lam": 0}, {"lam": 0.7, "traces": "accumulating"}, {"n_step": 3}])
        own = chance.choice(
            [own | {"algorithm": "td"}, {"algorithm": "monte_carlo", "first_visit": True}]
        )
        kept = ("alpha", "initial_q", "seed", "bins", "runs", "time_limit", "steps", "episodes")
        options = {name: options[name] for name in kept if name in options} | own
        options |= {"policy": "random", "gamma": 0.9, "record": ["visits"]}
    if kind == "list":
        problems = [random_mdp(chance, 3, shape[1], outcomes, ends) for _ in range(options["runs"])]
        return problems, options
    options["exploring_starts"] = chance.random() < 0.15
    return random_mdp(chance, *shape, outcomes, ends), options


def digest(number, backend):
    problem, options = job(number)
    result = ql.train(problem, backend=backend, **options)
    curves = [each for each in vars(result.curve).values() if isinstance(each, np.ndarray)]
    arrays = [result.v if isinstance(result, ql.Prediction) else result.q, result.steps, *curves]
    arrays += [result.visits] if "visits" in options["record"] else []
    arrays += [result.stable_since] if "until_stable" in options else []
    # The sign of a NaN differs between processors.
    contents = b"".join(np.nan_to_num(each, nan=-7).tobytes() for each in arrays)
    return hashlib.sha256(contents).hexdigest()[:12]


if __name__ == "__main__":
    assert ql.__version__ == "0.2.0"
    digests = {}
    for number in range(1500):
        try:
            (digests[number],) = {digest(number, each) for each in ql.backends()}
        except (ValueError, OverflowError) as error:  # a combination that has no meaning
            assert "unpack" not in str(error), number
    FILE.write_text(json.dumps(digests, indent=0))
