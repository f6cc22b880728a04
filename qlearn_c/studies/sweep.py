"""`sweep`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from .._support import checks
from .._support.files import PathLike
from ..problems.conversion import Stepped, as_problem
from ..storage.checkpoint import Checkpoint
from ..storage.loading import load_as
from .design import Design
from .state import Ledger
from .study import Study


def sweep(
    env: Any,
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    runs: int = 100,
    seed: int | None = None,
    bins: int = 100,
    metric: str = "mean_return",
    keep_tables: bool = False,
    action_mask: bool = False,
    executor: Executor | None = None,
    threads: int | None = None,
    backend: str | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 2,
    **settings: Any,
) -> Study:
    """Trains every configuration of a grid on the same `runs` seeds.

    Run i of a configuration is run i of `train` with the same settings and seed.

    Args:
        grid: Lists of values by setting, such as {"alpha": [0.1, 0.5]}; or a list of such dicts.
        metric: What the best configuration is best at: "mean_return" over training, or the
            greedy policy's exact "final_return".
        keep_tables: Keeps every run's table, as `study.tables`.
        executor: Where the batches run, such as Dask's `Client().get_executor()`.
            By default, on this machine's cores.
        settings: Those of `train`'s that stay fixed, such as steps or gamma.

    The other arguments are as in `train`.
    """
    problem = as_problem(env, action_mask)
    saver = Checkpoint(checkpoint, checkpoint_seconds)
    study = load_as(Study, saver.path) if saver.path is not None and saver.exists else None
    seed = checks.seed_or_entropy(study.seed if study and seed is None else seed)
    design = Design.of(problem, grid, settings, runs, seed, bins, metric, keep_tables)
    if study is None:
        study = Study(Ledger.blank(design))
    else:
        saver.check_same(study._ledger.design.identity(), design.identity())
    study._env = env if isinstance(problem, Stepped) else None
    return study._run(executor, threads, backend, progress, saver)
