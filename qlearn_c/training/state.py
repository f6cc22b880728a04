"""All that a result or an agent keeps: its batch, and the rest of the call that began it."""

from __future__ import annotations

import copy
import hashlib
import struct
from dataclasses import dataclass, field, replace

import numpy as np

from .._support import checks
from .._support.native import Array
from .._support.progress import Tick
from ..engine.batch import Batch
from ..engine.curve import MAX_BINS, merged_bins
from ..engine.starting import Group, start_batch
from ..evaluation.cross_fitting import CrossFit
from ..evaluation.scoring import Optimum, exact_performance, is_per_step
from ..exact.worth import Worth
from ..problems.problem import Problem
from ..storage import archive
from ..storage.batches import pack_batch, unpack_batch
from ..storage.options import pack_settings, unpack_settings
from ..storage.problems import pack_problem, unpack_problem


def digest_of(group: Group) -> str:
    """Returns a digest of the group's starting values."""
    if group.initial_q is None:
        return hashlib.sha256(struct.pack("<f", group.settings.initial_q or 0)).hexdigest()
    return hashlib.sha256(group.initial_q.data).hexdigest()


@dataclass(eq=False)
class Training:
    batch: Batch
    seed: int
    runs: int | None
    bins: int
    """As asked for. A short budget has fewer, and a resume may add the rest."""
    start: str
    """A digest of the starting values, by which a checkpoint knows its call."""
    greedy: Array | None = None
    """The exact curve, if it was asked for."""
    backend: str = "scalar"
    notes: list[str] = field(default_factory=list)
    """Lines for the summary. They are not saved."""
    quiet: bool = False
    """Whether it was trained with `progress=False`, which then holds for scoring too."""
    _optimum: Optimum | None = None
    _cross_fit: CrossFit | None = None

    @classmethod
    def new(
        cls, problem: Problem, group: Group, seed: object, runs: int | None, bins: int
    ) -> Training:
        seed = checks.seed_or_entropy(seed)
        batch = start_batch(problem, [group], seed, bins)
        return cls(batch, seed, runs, bins, digest_of(group))

    @property
    def optimum(self) -> Optimum | None:
        model, settings = self.batch.problem.models, self.batch.settings
        if self._optimum is None and model is not None:
            self._optimum = Optimum(model, settings.discount_factor, settings.limit_on(model))
        return self._optimum

    def worth(self, tick: Tick) -> Worth | None:
        """Returns what the greedy policies are worth, if the model is from a log."""
        if getattr(self.batch.problem, "evidence", None) is None:
            return None
        self._cross_fit = self._cross_fit or CrossFit(self.batch, self.seed)
        return self._cross_fit.worth(self.batch, tick)

    @property
    def failed(self) -> bool:
        return self.batch.failed

    def score_bin(self, tick: Tick) -> None:
        """Fills in the exact curve, for the bins whose end all runs have just reached."""
        if self.greedy is None:
            return
        batch = self.batch
        reached = batch.edges[1:] <= batch.progress.min()
        if (due := reached & np.isnan(self.greedy[0])).any():
            found = exact_performance(batch, slice(None), tick)
            self.greedy[:, due] = (found.rates if is_per_step(batch) else found.returns)[:, None]

    def extend(self, amount: int) -> None:
        old = self.batch.edges
        for learner in self.batch.learners:
            learner.check_schedules(**{learner.settings.unit: amount})
        self.batch.extend(amount, self.bins)
        if self.greedy is not None:
            self.greedy = merged_bins(self.greedy, "last", old, self.batch.edges)

    def pack(self) -> tuple[archive.Header, archive.Arrays]:
        arrays = pack_batch(self.batch.edges, self.batch.arrays())
        arrays |= {} if self.greedy is None else {"greedy": self.greedy}
        return {
            "problem": pack_problem(self.batch.problem, arrays),
            "settings": pack_settings(self.batch.settings, arrays),
            **{name: getattr(self, name) for name in ("seed", "runs", "bins", "start", "backend")},
        }, arrays

    @classmethod
    def unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Training:
        problem = unpack_problem(archive.field(header, "problem", dict), arrays)
        settings = unpack_settings(archive.field(header, "settings", dict), arrays, problem)
        batch, runs = unpack_batch(arrays, problem, [settings]), archive.field(header, "runs")
        checks.integer("runs", 1 if runs is None else runs, len(batch), len(batch))
        exact = "greedy" in arrays and problem.model is not None
        return cls(
            batch,
            checks.seed_or_entropy(archive.field(header, "seed", int)),
            None if runs is None else len(batch),
            checks.integer("bins", archive.field(header, "bins"), 1, MAX_BINS),
            archive.field(header, "start", str),
            archive.take(arrays, "greedy", batch.curve.shape, np.float64).copy() if exact else None,
            archive.field(header, "backend", str),
        )

    def copy(self) -> Training:
        batch, greedy = self.batch.copy(), copy.copy(self.greedy)
        return replace(self, batch=batch, greedy=greedy, notes=[], _cross_fit=None)
