"""`sweep`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from .._support import checks
from .._support.files import PathLike
from .._support.progress import ProgressBar
from ..problems.conversion import as_problem
from ..problems.games.variants import arguments_of, made
from ..problems.simulators.compiled import MAX_PLAYERS
from ..settings.calls import (
    games_to_train,
    problem_to_train,
    refuse_ambiguous_names,
    refuse_endless_monte_carlo,
    split_arguments,
)
from ..settings.resolving import Names, names_for
from ..storage.checkpoint import Checkpoint
from .design import Design, as_grid, combinations
from .state import StudyState
from .study import Study


def sweep(
    env: object,
    grid: Mapping[str, object] | Sequence[Mapping[str, object]],
    *,
    runs: int | None = None,
    seed: int | None = None,
    bins: int = 100,
    metric: str | None = None,
    keep_tables: bool = False,
    action_mask: bool = False,
    reset_options: dict[str, Any] | None = None,
    tabulate: bool | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    backend: str | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 2,
    **settings: object,
) -> Study:
    """Trains every configuration of a grid on the same `runs` seeds.

    Run i of a configuration is run i of `train` with the same settings and seed.

    Args:
        env: The problem; or a function that makes a game, whose arguments the grid may then vary.
            The grid may also vary the arguments of a game from `ql.envs`.
        grid: Lists of values by setting, such as {"alpha": [0.1, 0.5]}; or a list of such dicts.
        runs: By default 100, or one for each of a list of problems.
        metric: What the best configuration is best at: the greedy policy's "final_return",
            which is the default, or "mean_return" over training. For predictions, which take
            algorithm="td" or "monte_carlo" and policy=, the least "final_error" or "mean_error".
        keep_tables: Keeps every run's table, as `study.tables`.
        executor: Where the batches run, such as Dask's `Client().get_executor()`.
            By default, on this machine's cores.
        settings: Those of `train`'s that stay fixed, such as steps or gamma, and a simulator's
            parameters.

    The other arguments are as in `train`.
    """
    cells = combinations(grid, None)
    first = split_arguments(env, settings | cells[0])[0]
    problem, grid = as_problem(made(env, first), action_mask, reset_options), as_grid(cells)
    names = Names(names_for(problem, arguments_of(env)), MAX_PLAYERS * (problem.n_agents > 1))
    calls = [settings | each for each in combinations(grid, names)]
    arguments = {"runs": runs, "seed": seed, "bins": None if bins == 100 else bins}
    arguments |= {"threads": threads, "progress": progress}
    saver = Checkpoint(checkpoint, checkpoint_seconds)
    with saver.opening(Study) as study, ProgressBar(progress and None, "study"):
        begun = None if study is None else study.internals.design.problem
        if begun is not None and problem.runs_in_c and not begun.runs_in_c:
            problem = as_problem(env, action_mask, reset_options, stepped=True)
        if problem.n_agents > 1 or first:
            read = functools.partial(
                as_problem, action_mask=action_mask, reset_options=reset_options
            )
            problem = games_to_train(env, read, calls, tabulate, begun)
        else:
            problem = problem_to_train(problem, calls, tabulate, begun)
        seed = checks.seed_or_entropy(study.seed if study and seed is None else seed)
        design = Design.of(problem, grid, settings, runs, seed, bins, metric, keep_tables)
        for configuration, each in zip(design.configurations, design.settings, strict=True):
            refuse_ambiguous_names(problem, settings | configuration, arguments)
            refuse_endless_monte_carlo(problem.variants[each.variant].at(each.parameters), each)
        if study is None:
            study = Study.of(StudyState.blank(design))
        else:
            old = study.internals.design
            saver.check_same((old.problem, problem), old.to_compare(old), design.to_compare(old))
            study.internals.design = replace(old, problem=problem)
            if study.finished:
                study.internals.notes.append(saver.merely_loaded())
                return study
        return study.carry_on(executor, threads, backend, progress, saver)
