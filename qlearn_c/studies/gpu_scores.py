"""Sampling greedy policies in a built-in simulator, while their tables are still on the GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .._support.native import Array, dtype_of
from .._support.progress import silently
from ..engine.batch import Batch
from ..engine.cuda.pool import Pool
from ..engine.cuda.worker import differs
from ..evaluation.match import keys_for
from ..evaluation.scoring import episodes_wanted, performance, steps_to_sample
from ..problems.interface import DEFAULT_CAP


def _suits(batch: Batch) -> bool:
    """A kernel cannot be interrupted within an episode, so those must be short."""
    if not batch.problem.words or batch.shapes.predicts:
        return False
    short = all(each.time_limit <= DEFAULT_CAP for each in batch.shapes.by_group)
    return short and not (batch.unlimited and not batch.ended().all())


def _check(batch: Batch, number: int, seed: int, found: float) -> None:
    if not batch.non_finite_cell():
        (expected,) = performance(batch, range(1), [number], seed, silently).returns
        if found != expected:
            raise differs("score")


def final_scores(
    pool: Pool, numbers: Mapping[int, Sequence[int]], seed: int
) -> dict[int, dict[str, Array]]:
    """Returns what `Task.score` would, for those of the fetched chunks that the GPU can score.

    `numbers` has each chunk's run numbers, by its place.
    """
    batches = {place: b for place in numbers if _suits(b := pool.chunks[place].batch)}
    if not batches:
        return {}
    runs = np.concatenate([pool.numbers_in(place) for place in batches])
    steps = np.concatenate([steps_to_sample(each) for each in batches.values()])
    plays = np.zeros(len(runs), dtype_of("struct ql_greedy_play"))
    plays["key"] = keys_for(seed, np.concatenate([numbers[place] for place in batches]))
    plays["cap"] = np.concatenate(
        [
            np.take([s.time_limit for s in b.shapes.by_group], b.runs["setting"])
            for b in batches.values()
        ]
    )
    plays["wanted"] = 1
    while (plays["wanted"] > plays["episodes"]).any():
        pool.play(runs, plays)
        count, taken = (plays[name].astype(np.int64) for name in ("episodes", "steps"))
        plays["wanted"] = episodes_wanted(count, taken, steps)

    found, ends = {}, np.cumsum([len(each) for each in batches.values()])
    for (place, batch), own in zip(batches.items(), np.split(plays, ends[:-1]), strict=True):
        found[place] = {
            "final_return": own["returns"] / own["episodes"],
            "final_rate": own["returns"] / own["steps"],
            "final_truncated": 1 - own["terminated"] / own["episodes"],
            "ended": batch.ended() | (own["terminated"] > 0),
        }
    place = next(iter(batches))
    _check(batches[place], numbers[place][0], seed, found[place]["final_return"][0])
    return found
