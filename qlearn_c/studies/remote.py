"""What an executor's worker runs. It is sent a study's problem once, and not with every task."""

from __future__ import annotations

import copy
import threading

from .task import Common, Findings, Task, Underway, work

_KEPT = 4
_received: dict[str, Common] = {}
"""The problems of the latest few studies, by their tokens."""


def receive(token: str, serial: int, common: Common) -> None:
    """`serial` makes each call unique, since Dask takes equal calls for one."""
    _received[token] = common
    for older in list(_received)[:-_KEPT]:
        forget(older)


def forget(token: str) -> None:
    _received.pop(token, None)


def work_remotely(
    token: str, serial: int, task: Task, seconds: float, common: Common | None
) -> Underway | Findings | None:
    """Returns None if this worker has yet to receive the problem."""
    if (common := common or _received.get(token)) is None:
        return None
    # One process may run several tasks at a time, and each needs an environment of its own.
    problem = common.problem.with_code(copy.deepcopy(common.code))
    return work(task, common._replace(problem=problem), seconds, 1, threading.Event())
