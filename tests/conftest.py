import os
import tempfile

import gymnasium
import pytest
from hypothesis import settings

import qlearn_c as ql

os.environ |= {"MPLBACKEND": "agg", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}

# The workers and their subprocesses share one cache of compiled code, which starts empty.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="qlearn_c")
    os.environ["QLEARN_C_CACHE"] = _cache.name
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The tests use the newest ids. In an older Gymnasium, those stand for that version's own classes.
for old, new in [("Taxi-v3", "Taxi-v4"), ("CliffWalking-v0", "CliffWalking-v1")]:
    if new not in gymnasium.registry:
        spec = gymnasium.spec(old)
        gymnasium.register(new, spec.entry_point, max_episode_steps=spec.max_episode_steps)


@pytest.fixture(params=ql.backends())
def backend(request):
    return request.param


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
