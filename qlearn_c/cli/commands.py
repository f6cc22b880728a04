"""What each command does."""

from __future__ import annotations

import functools
import inspect
import os
import warnings
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._support.extras import require
from ..article.game import Game, train_article
from ..article.table import QTable
from ..envs import CATALOGUE
from ..evaluation.comparison import compare
from ..exact.solution import Solution
from ..exact.solving import solve
from ..problems.conversion import as_mdp, as_problem
from ..problems.games.variants import made
from ..problems.models.maps import NotAMap
from ..problems.models.mdp import MDP
from ..settings.calls import problem_to_train, split_arguments
from ..settings.options import OPTIONS
from ..settings.resolving import PARAMETER, resolve
from ..storage.stored import load
from ..studies.sweep import sweep
from ..training.result import Result
from ..training.train import train
from .outputs import check_outputs, deliver, refuse_outputs
from .parser import MAP_OPTIONS
from .reports import report_on
from .values import PARSERS, defined, literal, policy, python_file, setting

_SOLVING = ("gamma", "average_reward", "horizon", "caution")


def _given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def _settings(options: Namespace) -> dict[str, list[Any]]:
    """Each setting's values, of which a sweep may have several."""
    listed = options.command == "sweep"
    given = {name: each if listed else [each] for name, each in _given(options, OPTIONS).items()}
    if "record" in given:
        given["record"] = [",".join(given["record"])]
    for name, *texts in options.set or []:
        if not texts or (texts[1:] and not listed):
            raise ValueError(
                f"write --set NAME VALUE, with one value unless this is a sweep: got {name}"
            )
        known = None if name.startswith(PARAMETER) else OPTIONS.get(name.rpartition(".")[2])
        try:
            given[name] = list(map(PARSERS.get(known.kind if known else "", literal), texts))
        except (ArgumentTypeError, ValueError) as error:
            raise ValueError(f"--set {name}: {error}") from None
    return {name: [setting(name, each) for each in values] for name, values in given.items()}


def _make(name: str, arguments: dict[str, Any]) -> Any:
    unknown = f"{name} is not a file, nor in the catalogue ({', '.join(CATALOGUE)})"
    if os.path.isdir(name) and "-v" not in name:
        raise ValueError(f"{name} is a folder: name a map file in it")
    if "." in name and ":" not in name:
        raise ValueError(f"{name}: no such file")
    try:
        gymnasium = require("gymnasium", "gymnasium")
    except ImportError as error:
        raise ImportError(f"{unknown}. As a Gymnasium id, {error}") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its errors repeat them
            return gymnasium.make(name, **arguments)
    except gymnasium.error.Error as error:
        raise ValueError(f"{unknown}, and Gymnasium says: {error}") from None
    except (LookupError, AssertionError, ValueError) as error:
        raise ValueError(f"{name} does not accept {arguments}: {error!r}") from None


def _problem(options: Namespace, varied: Iterable[str] = ()) -> Any:
    """Where `varied` names an argument of the problem's function, this returns that function."""
    name, board = options.problem, _given(options, MAP_OPTIONS)
    is_file = os.path.exists(name) and not os.path.isdir(name) and not python_file(name)
    if board and not is_file:
        raise ValueError(f"--{min(board).replace('_', '-')} is for a map file, and {name} is none")
    if options.option and is_file:
        raise ValueError(f"--option is for a Gymnasium id or the catalogue, and {name} is a file")
    if is_file:
        limit = getattr(options, "time_limit", None)
        try:
            return MDP.read_map(name, **board)
        except ValueError as error:
            if name.lower().endswith(".csv") and isinstance(error, NotAMap):
                advice = "read a log with pandas and MDP.from_log, and give that as FILE.py:NAME"
                raise ValueError(f"{error}. If it is no map: {advice}") from None
            if limit is None:
                raise
            # A map that has no end needs the limit as its own.
            return MDP.read_map(name, **board, time_limit=np.max(limit))
    arguments = dict(options.option or [])
    if name not in CATALOGUE and not python_file(name):
        return _make(name, arguments)
    make = CATALOGUE.get(name) or defined(name)
    known = inspect.signature(make).parameters if callable(make) else {}
    if unknown := [each for each in arguments if each not in known]:
        raise ValueError(
            f"{name} has no --option {unknown[0]}: it has {', '.join(known) or 'none'}"
            + ". For a simulator's parameter, use --set NAME X" * hasattr(make, "with_parameters")
        )
    if any(name.removeprefix(PARAMETER) in known for name in varied if name not in OPTIONS):
        return functools.partial(make, **arguments)
    return make(**arguments) if callable(make) else make


def _with_parameters(options: Namespace) -> Any:
    env = _problem(options)
    if not options.set:
        return env
    if not hasattr(env, "with_parameters"):
        raise ValueError(f"--set is for a simulator's parameters, and {options.problem} is none")
    return env.with_parameters(**{name: literal(text) for name, text in options.set})


def _work(options: Namespace) -> dict[str, Any]:
    names = "runs", "seed", "bins", "threads", "backend", "progress", "checkpoint", "action_mask"
    return _given(options, names)


def _article(options: Namespace) -> None:
    check_outputs(options)
    deliver(report_on(train_article(options.seed)), options)


def _train(options: Namespace) -> None:
    given = {name: value for name, (value,) in _settings(options).items()}
    own, given = split_arguments(env := _problem(options, given), given)
    env = made(env, own)
    check_outputs(options)
    if options.plot or options.rows or options.curve or options.csv:
        problem = problem_to_train(as_problem(env, options.action_mask), [given], None, None)
        settings = resolve(problem, given)
        predicts = problem.n_agents == 1 and settings.kind.predicts
        lacking = ["plot"] * predicts + ["curve", "csv"] * (predicts and problem.model is None)
        lacking += ["rows"] * bool(settings.tiles or problem.n_agents > 1)
        refuse_outputs(options, lacking)
    deliver(report_on(train(env, **given, **_work(options))), options)


def _solution(options: Namespace, env: object) -> Solution:
    mdp = as_mdp(env, options.action_mask)
    if options.time_limit is not None:
        mdp = mdp.with_time_limit(options.time_limit)
    return solve(mdp, **_given(options, _SOLVING))


def _refuse_solving(options: Namespace) -> None:
    for name in (each for each in _SOLVING if getattr(options, each) not in (None, False)):
        raise ValueError(f"--{name.replace('_', '-')} is for an optimal policy: leave it out")


def _solve(options: Namespace) -> None:
    env = _with_parameters(options)
    check_outputs(options)
    deliver(report_on(_solution(options, env)), options)


def _head(name: str) -> bytes:
    if not os.path.isfile(name):
        return b""
    with open(name, "rb") as file:
        return file.read(8)


def _is_saved(name: str) -> bool:
    return name.endswith(".npz") or _head(name).startswith(b"PK\x03\x04")


def _saved_policy(name: str) -> Any:
    if not hasattr(saved := load(name), "greedy_policies"):
        raise ValueError(
            f"{name} holds a {saved.kind}, which has no policy: name a result or agent"
        )
    return saved


def _compare(options: Namespace) -> None:
    env = _with_parameters(options)
    check_outputs(options)
    if "optimal" not in options.policies:
        _refuse_solving(options)

    def read(text: str) -> object:
        if text == "optimal":
            return _solution(options, env)
        return _saved_policy(text) if _is_saved(text) else setting("policy", policy(text))

    policies = {text: read(text) for text in options.policies}
    work = _given(options, ["episodes", "seed", "time_limit", "threads", "action_mask"])
    work.setdefault("time_limit", options.horizon)
    deliver(report_on(compare(env, policies, **work)), options)


def _export(options: Namespace) -> None:
    check_outputs(options)
    if _is_saved(options.problem):
        _refuse_solving(options)
        if options.set:
            raise ValueError("--set is for a simulator, and a saved policy is fixed: leave it out")
        source = _saved_policy(options.problem)
    else:
        source = _solution(options, _with_parameters(options))
    if (which := _given(options, ["run", "agent"])) and not isinstance(source, Result):
        raise ValueError(f"--{min(which)} is for a saved result: leave it out")
    for path in options.files:
        source.export(path, **which)


def _sweep(options: Namespace) -> None:
    env = _problem(options, given := _settings(options))
    grid = {name: values for name, values in given.items() if len(values) > 1}
    fixed = {name: values[0] for name, values in given.items() if len(values) == 1}
    if options.plot and not grid:
        raise ValueError("--plot needs a setting with several values: add some, or use --curve")
    check_outputs(options)
    deliver(report_on(sweep(env, grid, metric=options.metric, **fixed, **_work(options))), options)


def _show(options: Namespace) -> None:
    name, head = options.problem, _head(options.problem)
    check_outputs(options)
    if _is_saved(name):
        shown: Any = load(name)
    elif head[6:] == b"\0\0":  # the top half of a table's number of actions; text has no such pair
        shown = QTable.read(name)
        shown.grid = Game().grid if shown.values.shape == (35, 4) else None
    else:
        shown = as_problem(_problem(options), options.action_mask)
    deliver(report_on(shown), options)


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "article": _article,
    "train": _train,
    "solve": _solve,
    "sweep": _sweep,
    "compare": _compare,
    "export": _export,
    "show": _show,
}
