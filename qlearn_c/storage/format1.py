"""The migration of release 0.1.0's files to format 2.

All numbers and names here are those of the two formats. None comes from the live settings, so a new
option or default cannot change what an old file means.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._support import checks, plain
from .._support.native import under, within
from ..exact.evaluation import is_per_step
from ..problems.problem import Problem
from .archive import Arrays, Header, field, require, take
from .batches import columns
from .problems import unpack_problem

_RUN = np.dtype(
    [
        *((name, "u4", 4) for name in ("step_random", "event_random")),
        *((name, "u8") for name in ("steps", "episodes", "episode_start")),
        ("episode_return", "f8"),
        *(
            (n, "u4")
            for n in ("row", "action", "live_traces", "known_pairs", "rewarded", "setting")
        ),
    ]
)
_BIN = np.dtype([("returns", "f8"), ("episodes", "u8"), ("steps", "u8"), ("truncated", "u8")])
_TRACE = np.dtype([("cell", "u4"), ("weight", "f4")])
_OUTCOME = np.dtype([("next", "u4"), ("reward", "f4")])
_TERMINATED = np.uint32(2**31)
_METRICS = (
    *("mean_return", "final_return", "steps", "episodes", "truncations"),
    *("final_truncated", "diverged"),
)
_DEFAULT_SCHEDULES = {
    "alpha": [["exponential", 0.5, 0.005], ["linear", 0.5, 0.005]],
    "epsilon": [["linear", 1, 0.2], ["exponential", 0.3, 0.01]],
}
_OPTIONS = (
    *("algorithm", "features", "gamma", "steps", "episodes", "time_limit", "restart_after"),
    *("exploring_starts", "parameters", "alpha", "epsilon", "temperature", "ucb", "ties", "eta"),
    *("lam", "traces", "n_step", "first_visit", "planning_steps", "recall", "theta", "agents"),
    *("policy", "counterfactual", "until_stable", "record"),
)
"""The options of format 2, except initial_q."""
_ZERO_DIGEST = "df3f619804a92fdb4057192dc43dd748ea778adc52bc498ce80524c014b81119"
"""The digest of a float32 0."""


def _space(header: Header, depth: int = 0) -> Header:
    """JSON had turned each tuple among the keys into a list."""

    def key(value: object) -> Any:
        return tuple(map(key, value)) if isinstance(value, list) else value

    require(depth < 50, "its spaces are nested too deeply")
    parts = [_space(each, depth + 1) for each in field(header, "parts", list)]
    return header | {
        "low": 0,
        "high": 0,
        "label": "",
        "parts": parts,
        "keys": plain.encode(list(key(field(header, "keys", list)))),
    }


def _traits(recipe: str) -> dict[str, str]:
    """Returns the traits of the options whose text is sure to be the same in both formats."""
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        classes, options = json.loads(recipe)
        texts = {
            f"option {name}": json.dumps(value)
            for name, value in options.items()
            if isinstance(value, int | float | str)
        }
        return {"classes": json.dumps(classes)} | {n: t for n, t in texts.items() if len(t) <= 60}
    raise ValueError("its environment's recipe is unreadable")


def _problem(header: Header) -> Header:
    spaces = field(header, "spaces", list | None)
    header = header | {"path": "model", "spaces": spaces and list(map(_space, spaces))}
    if "reason" in header:
        traits = _traits(field(header, "recipe", str))
        header |= {"path": "stepped", "reset_options": None, "traits": traits, "caveat": None}
    return header


def _options(options: Any) -> Header:
    require(isinstance(options, dict), "its options are not named")
    return {n: v | {"rate": 0} if isinstance(v, dict) else v for n, v in options.items()}


def _settings(options: object, initial_q: object, problem: Problem) -> Header:
    """Format 1 does not say what was left out. A value that was then the default counts as so."""
    options = _options(options) | ({} if initial_q is None else {"initial_q": initial_q})
    defaults = [name for name in _OPTIONS if name not in options]
    defaults += ["initial_q"] * (initial_q == 0)
    defaults += ["time_limit"] * (options.get("time_limit") == problem.episode_cap)
    for name, shapes in _DEFAULT_SCHEDULES.items():
        value = options.get(name)
        if isinstance(value, dict) and [value.get(k) for k in ("kind", "start", "end")] in shapes:
            defaults.append(name)
    pairs = problem.n_states * problem.n_actions
    steps = min(max(10**7, 1000 * pairs), 10**9) // (4 if {"lam", "recall"} & options.keys() else 1)
    if problem.path == "stepped":
        steps = min(max(10**5, 100 * pairs), 10**6)
    defaults += ["steps"] * (options.get("steps") == steps)
    return {"options": {"ties": "random"} | options, "defaults": defaults}


def _states(rows: Any, problem: Problem, name: str) -> Any:
    states, actions = np.divmod(rows & ~_TERMINATED, np.uint32(problem.n_actions))
    require(actions == 0, f"its {name} is not the start of a row")
    return states | rows & _TERMINATED


def _batch(old: Arrays, problem: Problem) -> Arrays:
    runs, bins = take(old, "runs", (None,), _RUN), take(old, "curve", (None, None), _BIN)
    new: Arrays = {
        n: old[n] for n in ("edges", "q", "residue", "visits", "seen", "known") if n in old
    }
    for name, dtype in (("runs", _RUN), ("curve", _BIN), ("traces", _TRACE), ("memory", _OUTCOME)):
        if name in old:
            new |= {label: view for label, _, view in columns(name, take(old, name, None, dtype))}
    new |= {name: runs[name] for name in ("live_traces", "known_pairs")}
    new["runs.state"] = _states(runs["row"], problem, "runs.row")
    new["runs.acted"] = np.zeros_like(runs["row"])
    new["runs.ended"] = (runs["episodes"] > 0).astype(np.uint32)
    new["runs.environment_random"] = np.zeros_like(runs["event_random"])
    new["curve.open_return"] = np.zeros(bins.shape)
    new["curve.open_steps"] = np.zeros(bins.shape, np.uint64)
    if "memory" in old:
        new["memory.next"] = _states(new["memory.next"], problem, "memory.next")
    if "twins" in old:
        new["table_pair"] = old["twins"]
    if "ceiling" in old:
        new["excluded"] = take(old, "ceiling", None, np.float32) < 0
    # No episode of a stepped environment is known to be open, so a resume starts the next.
    new |= {name: np.zeros(len(runs), np.uint64) for name in ("open_episode", "open_length")}
    new["open_seed"] = np.zeros(len(runs), np.uint32)
    new["open_actions"] = np.zeros((len(runs), 0), np.uint16)
    return new


def _result(header: Header, arrays: Arrays, problem: Problem) -> tuple[Header, Arrays]:
    start = field(header, "start", str)
    initial_q = 0.0 if start == _ZERO_DIGEST else None
    settings = _settings(field(header, "settings"), initial_q, problem)
    kept = {"greedy": arrays["greedy"]} if "greedy" in arrays else {}
    if (
        kept
        and problem.model
        and "time_limit" in settings["defaults"]
        and is_per_step(problem.model, None)
    ):
        kept["greedy"] = take(arrays, "greedy", None, np.float64) / 100_000
    return header | {"settings": settings}, _batch(arrays, problem) | kept


class _Stored(NamedTuple):
    """The settings that decided how format 1 cut a study into batches."""

    algorithm: str
    unit: str
    budget: int
    time_limit: int
    traces: str | None
    recall: int | None
    softmax: bool
    visits: bool
    residues: bool
    decay: float

    @classmethod
    def of(cls, options: Header) -> _Stored:
        options = dict.fromkeys(["traces", "recall", "lam"]) | options
        unit, alpha = "episodes" if "episodes" in options else "steps", field(options, "alpha")
        low, high = sorted(checks.real("alpha", field(alpha, end)) for end in ("start", "end"))
        return cls(
            field(options, "algorithm", str),
            unit,
            checks.integer(unit, field(options, unit), 1),
            checks.integer("time_limit", field(options, "time_limit"), 1),
            field(options, "traces", str | None),
            options["recall"] and checks.integer("recall", options["recall"], 1),
            "temperature" in options,
            visits := field(alpha, "kind") == "visits",
            visits or (low < 1e-3 and high > 0),
            checks.real("gamma", field(options, "gamma"), 0, 1)
            * checks.real("lam", options["lam"] or 0, 0, 1),
        )


def _batch_size(problem: Problem, family: list[_Stored], bins: int) -> int:
    if problem.path == "stepped":
        return 1
    first, cells = family[0], problem.n_states * problem.n_actions
    tables = 2 if first.algorithm == "double_q" else 1
    each = 4 + 8 * (tables - 1) + tables * (4 * first.residues + 8 * first.visits)
    size = _RUN.itemsize + _BIN.itemsize * bins + cells * (each + 8 * (first.recall or -1) + 8)
    if first.traces is not None:
        decay = max(s.decay for s in family)
        life = np.log((1 - decay) / 1e5) / np.log(decay) if 0 < decay <= 0.9999 else 0
        size += 8 * (cells if decay > 0.9999 else min(cells, int(1.01 * life) + 2))
    steps = first.budget * (1 if first.unit == "steps" else 30)
    return int(max(1, min(2**26 // size, 32 * min(max(2**26 // steps // 32, 2), 128))))


def _cut(size: int, configurations: list[int], runs: range) -> Iterator[list[list[int]]]:
    total = len(configurations) * len(runs)
    for low in range(0, total, size):
        high = min(low + size, total)
        parts = {
            k: runs[max(low - k * len(runs), 0) : high - k * len(runs)]
            for k in range(low // len(runs), (high - 1) // len(runs) + 1)
        }
        yield [[configurations[k], part.start, part.stop] for k, part in parts.items()]


def _partition(
    problem: Problem, settings: list[_Stored], header: Header, metrics: Arrays
) -> list[list[list[int]]]:
    """The batches that format 1 left to be worked out again."""
    runs, bins = metrics["steps"].shape[1], checks.integer("bins", field(header, "bins"), 1)
    families: dict[_Stored, list[int]] = {}
    for index, s in enumerate(settings):
        families.setdefault(s._replace(decay=0), []).append(index)
    batches = [
        batch
        for each in families.values()
        for batch in _cut(
            _batch_size(problem, [settings[k] for k in each], bins), each, range(runs)
        )
    ]
    values = metrics[checks.one_of("metric", field(header, "metric"), _METRICS[:2])][:-1]
    count = (~np.isnan(values)).sum(axis=1)
    eligible = (count > 0) & (metrics["diverged"][:-1] == 0).all(axis=1)
    if field(header, "merged", int) >= len(batches) and eligible.any():
        means = np.where(np.isnan(values.T), 0, values.T).sum(axis=0) / np.maximum(count, 1)
        winner = int(np.where(eligible, means, -np.inf).argmax())
        size = _batch_size(problem, [settings[winner]], bins)
        batches += _cut(size, [winner], range(runs, 2 * runs))
    return batches


def _with_rates(moments: Any, cap: Any) -> Any:
    """Adds the curve of rewards per step, which is read only where every episode ran to the cap."""
    scale = np.stack([np.ones_like(cap), cap, cap**2], axis=-1)[..., None, None]
    return np.concatenate([moments, moments[..., :1, :] / scale], axis=-2)


def _study(header: Header, arrays: Arrays, problem: Problem) -> tuple[Header, Arrays]:
    configurations = list(map(_options, field(header, "configurations", list)))
    stored, common = field(header, "settings", list), take(arrays, "initial_q", None, np.float32)
    require(len(stored) == len(configurations) > 0, "each configuration must have its settings")
    number = None if common.ndim else common.item()
    packed = [
        _settings(options, number if each.get("initial_q") is None else each["initial_q"], problem)
        for options, each in zip(stored, configurations, strict=True)
    ]
    settings = [_Stored.of(each["options"]) for each in packed]

    figures = take(arrays, "figures", (len(settings) + 1, None, len(_METRICS)), np.float64)
    require(figures.size, "it has no runs")
    metrics = dict(zip(_METRICS, np.moveaxis(figures, 2, 0), strict=True))
    batches = _partition(problem, settings, header, metrics)
    caps = np.array([each.time_limit for each in settings], float)
    by_row = np.append(caps, caps[batches[-1][0][0]])[:, None]
    metrics["mean_rate"] = metrics["mean_return"] / by_row
    metrics["final_rate"] = metrics["final_return"] / by_row
    metrics["ended"] = np.minimum(metrics["episodes"], 1)

    curves = take(arrays, "curves", (len(settings), 3, 2, None), np.float64)
    new = under("metrics.", metrics) | {"curves": _with_rates(curves, caps)}
    new["batches"] = np.array([[k, *piece] for k, each in enumerate(batches) for piece in each])
    new |= {"initial_q": common} if common.ndim else {}
    new |= {"tables": arrays["tables"]} if "tables" in arrays else {}
    for index in field(header, "waiting", list):
        pieces = batches[checks.integer("a waiting batch", index, 0, len(batches) - 1)]
        moments = take(arrays, f"waiting.{index}", (len(pieces), 3, 2, None), np.float64)
        new[f"waiting.{index}"] = _with_rates(moments, caps[[piece[0] for piece in pieces]])
    for index in field(header, "underway", list):
        prefix = f"underway.{index}."
        new |= under(prefix, _batch(within(prefix, arrays), problem))
    chosen = header["metric"] != "mean_return"
    return header | {"configurations": configurations, "settings": packed, "chosen": chosen}, new


def migrate(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    header = header | {"problem": _problem(field(header, "problem", dict))}
    problem = unpack_problem(header["problem"], arrays)
    kinds = {"result": _result, "study": _study}
    header, new = kinds[checks.one_of("kind", field(header, "kind"), kinds)](
        header, arrays, problem
    )
    return header, new | under("problem.", within("problem.", arrays))
