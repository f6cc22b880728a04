"""`export`, and a policy as JSON or CSV. docs/export.md specifies the formats."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._support import checks
from .._support.files import PathLike, replacing
from .._support.native import Array
from .._support.tables import csv_text, json_text
from ..problems.learned import Learned
from ..problems.listing import one_line
from .deployed import Deployed
from .header import header_text

ENDINGS = (".h", ".json", ".csv")
_NO_BOUND = 1e39
"""Past any float32. A spreadsheet would take -inf for a formula."""


def _decimals(values: Array) -> Any:
    """Returns lists of the shortest decimals that give the same float32."""
    return values.astype(np.float32).astype(str).astype(np.float64).tolist()


def _entries(policy: Deployed) -> Iterator[dict[str, Any]]:
    """Yields each state in which the policy acts, with its action."""
    assert policy.actions is not None
    space, listed = policy.observations, policy.listed
    for step, actions in enumerate(policy.actions):
        for state in listed[actions[listed] >= 0].tolist():
            yield {
                **({"step": step} if policy.horizon else {}),
                "state": space.flatten(policy.state(state))
                if policy.by_variable
                else policy.state(state),
                "action": policy.choices.value(int(actions[state])),
                **({"values": _decimals(policy.values[state])} if policy.takes_mask else {}),
            }


def _actions(policy: Deployed) -> list[Any]:
    return list(map(policy.choices.value, range(policy.choices.size)))


def _json(policy: Deployed) -> str:
    space = policy.observations
    head = {"format": 1, "problem": policy.problem.name, "actions": _actions(policy)}
    head |= {
        "variables": space.labels if policy.by_variable else None,
        "needs_mask": policy.takes_mask,
    }
    if policy.coding is None:
        return json_text(head | {"horizon": policy.horizon, "policy": list(_entries(policy))})
    tiles = {name: _decimals(policy.axes[name]) for name in ("low", "scale", "top")}
    tiles |= {"strides": policy.axes["stride"], "shifts": policy.shifts}
    weights = policy.values.reshape(policy.coding.tilings, -1, policy.choices.size)
    return json_text(head | {"tiles": tiles | {"weights": _decimals(weights)}})


def _tile_rows(policy: Deployed) -> Iterator[dict[str, Any]]:
    """Yields each tile with its bounds. The outer ones reach as far as any observation."""
    tilings, size = policy.coding.tilings, policy.coding.struct.c.size
    names = [f"weight of {one_line(each)}" for each in _actions(policy)]
    weights = _decimals(policy.values)
    for k, shifts in enumerate(policy.shifts / tilings):
        sides = []
        for (low, scale, top, stride), shift in zip(policy.axes.tolist(), shifts, strict=True):
            inner = _decimals(low + (np.arange(1, int(top + shift) + 1) - shift) / scale)
            edges = itertools.pairwise([-_NO_BOUND, *inner, _NO_BOUND])
            sides.append([(place * stride, *pair) for place, pair in enumerate(edges)])
        for tile in itertools.product(*sides):
            row: dict[str, Any] = {"tiling": k}
            for label, (_, low, high) in zip(policy.observations.labels, tile, strict=True):
                row |= {f"{label} from": low, f"{label} below": high}
            own = weights[k * size + sum(each[0] for each in tile)]
            yield row | dict(zip(names, own, strict=True))


def _state_rows(policy: Deployed) -> Iterator[dict[str, Any]]:
    space, actions = policy.observations, _actions(policy) if policy.takes_mask else []
    labels = [f"state.{each}" if each in ("step", "action") else each for each in space.labels]
    for entry in _entries(policy):
        state = (
            dict(zip(labels, entry["state"], strict=True))
            if policy.by_variable
            else {"state": entry["state"]}
        )
        values = zip(actions, entry.get("values", ()), strict=True)
        yield {
            **({"step": entry["step"]} if policy.horizon else {}),
            **state,
            "action": entry["action"],
            **{f"value of {one_line(action)}": value for action, value in values},
        }


def ending_of(path: PathLike) -> str:
    if (ending := Path(path).suffix.lower()) in (".c", ".cpp", ".ino"):
        raise ValueError(f"{path} would be a header, to be included: end its name with .h")
    return checks.one_of("ending of an exported file", ending, ENDINGS)


def export(learned: Learned, path: PathLike) -> None:
    ending = ending_of(path)
    if learned.chances is not None:
        raise ValueError("this agent's fixed strategy is random, and a file holds a greedy policy")
    policy = Deployed(learned)
    if ending == ".csv":
        text = csv_text(list(_tile_rows(policy) if policy.coding else _state_rows(policy)))
    else:
        text = header_text(policy, Path(path).stem) if ending == ".h" else _json(policy)
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
