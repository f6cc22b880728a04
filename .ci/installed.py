"""Checks an install that has nothing but the required packages: run it outside the checkout."""

import importlib.metadata
import importlib.resources
import sys

import numpy as np

import qlearn_c as ql

present = {each.name.lower().replace("-", "_") for each in importlib.metadata.distributions()}
present -= {"pip", "setuptools", "wheel", "pycparser"}
assert present == {"qlearn_c", "cffi", "numpy"}, present
assert ql.__file__.startswith(sys.prefix)
assert importlib.resources.files(ql).joinpath("py.typed").is_file()

assert ql.train_article((200, 100, 50, 1)).wins.sum() == 93_220
result = ql.train(ql.MDP.from_map("S..\n.H.\n..G", slip=0.2), steps=200_000, runs=100, seed=0)
learned, optimal = result.score()
assert result.backend != "scalar" or ql.backends() == ("scalar",)
assert abs(np.median(learned) - optimal) < 0.02
print(f"Python {sys.version.split()[0]}: {result.backend}, learned {np.median(learned):.3f}")
