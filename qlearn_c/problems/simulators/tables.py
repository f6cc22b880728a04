"""A simulator's models: the limits on each kind, and a cache of the latest."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..._support import checks
from ..._support.native import lib
from ..games.table import GameTable
from ..models.mdp import MDP
from ..parameters import Parameters
from .compiled import Compiled
from .enumeration import Limits, Request, enumerate_model
from .games import enumerate_game
from .obstacles import NoModel, TooLarge, TooManyOutcomes

SMALL = Limits(pairs=2**21, calls=2**24, outcomes=2**22)
"""Training uses a table within these. It takes about a second at most, and 90 MB in a file."""
_WHOLE = Limits(pairs=checks.MAX_PAIRS // 4, calls=2**32, outcomes=2**24)
_MEANS = _WHOLE._replace(outcomes=2**26)
_KEPT_OUTCOMES, _KEPT_MODELS = 2**23, 256

Table = TypeVar("Table", MDP, GameTable)

_known: dict[object, Any] = {}
_changing = threading.Lock()


def size_of(found: MDP | GameTable | NoModel) -> int:
    return 0 if isinstance(found, NoModel) else int(found.outcomes.reward.size)


def _cached(
    make: Callable[[Compiled, Parameters, Request], Table],
    problem: Compiled,
    values: Parameters,
    request: Request,
) -> Table:
    record = hashlib.sha256(problem.code.record(values)).digest()
    key = problem.code.digest, record, problem.name, problem.time_limit, request, make
    if (found := _known.get(key)) is None:
        try:
            found = make(problem, values, request)
        except NoModel as error:
            found = type(error)(error.reason, error.remedy)  # Its traceback holds large arrays.
        with _changing:
            _known[key] = found
            while len(_known) > _KEPT_MODELS or sum(map(size_of, _known.values())) > _KEPT_OUTCOMES:
                del _known[next(iter(_known))]
    if isinstance(found, NoModel):
        raise type(found)(found.reason, found.remedy, problem.name)
    return cast(Table, found)


def _small(problem: Compiled, time_limit: int | None) -> Request:
    """The table also serves for a `time_limit` that is longer than the problem's own."""
    return Request(SMALL, max(time_limit or 0, problem.time_limit or 0) or None)


def small_model(problem: Compiled, values: Parameters, time_limit: int | None = None) -> MDP:
    return _cached(enumerate_model, problem, values, _small(problem, time_limit))


def small_game(problem: Compiled, values: Parameters, time_limit: int | None) -> GameTable:
    return _cached(enumerate_game, problem, values, _small(problem, time_limit))


def _large_model(problem: Compiled, values: Parameters, request: Request) -> MDP:
    try:
        return _cached(enumerate_model, problem, values, request)
    except TooManyOutcomes:
        if request.mean_rewards:
            raise
    return _cached(
        enumerate_model, problem, values, request._replace(limits=_MEANS, mean_rewards=True)
    )


def exact_model(problem: Compiled, values: Parameters, whole_rewards: bool) -> MDP:
    """Unless `whole_rewards`, a large model keeps only the mean reward of each next state."""
    try:
        return small_model(problem, values)
    except TooLarge:
        limits = _WHOLE if whole_rewards else _MEANS
    return _large_model(problem, values, Request(limits, problem.time_limit, not whole_rewards))


def estimated_model(problem: Compiled, values: Parameters, samples: object, seed: object) -> MDP:
    count = checks.integer("samples", samples, 1, lib.QL_MAX_PATHS)
    key = np.random.SeedSequence(checks.seed_or_entropy(seed)).generate_state(1, np.uint64).item()
    return _large_model(problem, values, Request(_WHOLE, problem.time_limit, False, count, key))
