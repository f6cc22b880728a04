"""All that a result keeps: its batch, and the rest of the call that began it."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support import checks
from .._support.native import Array
from ..engine.batch import Batch
from ..engine.curve import MAX_BINS
from ..exact.evaluation import evaluate
from ..exact.solving import solve
from ..problems.conversion import Stepped
from ..problems.mdp import MDP
from ..storage import archive, parts


@dataclass(eq=False)
class Record:
    batch: Batch
    seed: int
    runs: int | None
    bins: int
    """As asked for. A short budget has fewer, and a resume may add the rest."""
    start: str
    """A digest of the starting values, by which a checkpoint knows its call."""
    greedy: Array | None
    """The exact curve, if it was asked for."""
    backend: str = "scalar"

    def model(self, purpose: str) -> MDP:
        problem = self.batch.problem
        if isinstance(problem, Stepped):
            raise ValueError(
                f"{purpose} needs a model, but {problem.reason}: use curve.returns, or vouch for "
                "its P with MDP.from_gymnasium(env, trust=True)"
            )
        return problem

    def return_of(self, policy: Array) -> Any:
        limit = self.batch.settings[0].time_limit
        return evaluate(self.model("a score"), policy, time_limit=limit)

    def optimal_return(self) -> float:
        solution = solve(self.model("a score"), self.batch.settings[0].gamma)
        return float(self.return_of(solution.policy))

    def score_bin(self) -> None:
        """Fills in the exact curve, if the runs stand at the end of a bin."""
        if self.greedy is None:
            return
        batch = self.batch
        index = int(np.searchsorted(batch.edges[1:], batch.progress.min()))
        if (batch.progress == batch.edges[index + 1]).all():
            self.greedy[:, index] = self.return_of(batch.policy())

    def extend(self, amount: int) -> None:
        old = self.batch.edges[1:]
        self.batch.extend(amount, self.bins)
        if self.greedy is not None:
            new = self.batch.edges[1:]
            _, kept, into = np.intersect1d(old, new, return_indices=True)
            greedy = np.full((len(self.batch), len(new)), np.nan)
            greedy[:, into] = self.greedy[:, kept]
            self.greedy = greedy

    def pack(self) -> tuple[archive.Header, archive.Arrays]:
        problem, arrays = parts.pack_problem(self.batch.problem)
        arrays |= parts.pack_batch(self.batch)
        if self.greedy is not None:
            arrays["greedy"] = self.greedy
        return {
            "problem": problem,
            "settings": parts.pack_options(self.batch.settings[0].options()),
            **{name: getattr(self, name) for name in ("seed", "runs", "bins", "start", "backend")},
        }, arrays

    @classmethod
    def unpack(cls, header: archive.Header, arrays: archive.Arrays) -> Record:
        problem = parts.unpack_problem(header["problem"], arrays)
        settings = parts.unpack_settings(header["settings"], problem)
        batch = parts.unpack_batch(arrays, problem, [settings])
        checks.integer("runs", header["runs"] or 1, len(batch), len(batch))
        shape = batch.arrays["curve"].shape
        return cls(
            batch,
            checks.seed_or_entropy(int(header["seed"])),
            None if header["runs"] is None else len(batch),
            checks.integer("bins", header["bins"], 1, MAX_BINS),
            str(header["start"]),
            archive.take(arrays, "greedy", shape, np.float64) if "greedy" in arrays else None,
            str(header["backend"]),
        )

    def copy(self) -> Record:
        return replace(self, batch=self.batch.copy(), greedy=copy.deepcopy(self.greedy))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, greedy=copy.deepcopy(state["greedy"]))  # it may come read-only
