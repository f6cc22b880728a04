"""What advances a batch: the CPU's threads, a Python loop, or a GPU."""

from __future__ import annotations

from collections.abc import Iterator

from .batch import Batch


class Worker:
    backend = "scalar"
    overhead = 0.0
    """The seconds that a call of `advance` takes, however near its `stop` is."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def advance(self, stop: int) -> Iterator[bool]:
        """Takes every run to `stop`. It yields several times a second, while no run is at work, and
        says whether a callback may come then."""
        raise NotImplementedError

    @property
    def fraction(self) -> float:
        """How much of the budget the runs have spent."""
        return self._batch.fraction

    def sync(self) -> None:
        """Brings the batch's arrays up to date, where `advance` has yielded."""

    def close(self) -> None:
        """Does the same, and frees what it holds."""
