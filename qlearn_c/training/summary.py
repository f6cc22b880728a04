"""A few lines on how a batch's training went."""

from __future__ import annotations

import numpy as np

from .._support.grid import counted, show_policy
from ..engine.batch import Batch
from ..problems.conversion import Stepped


def _warnings(batch: Batch) -> list[str]:
    runs, totals = batch.arrays["runs"], batch.arrays["curve"]
    all_cut = (runs["episodes"] > 0) & (totals["truncated"].sum(axis=1) == runs["episodes"])
    findings = [
        (runs["rewarded"] == 0, "No reward was ever seen", "train longer, or explore more"),
        (runs["episodes"] == 0, "No episode ever ended", "train longer, or set a time_limit"),
        (all_cut, "No episode ever ended by itself", "the time limit cut off every one"),
    ]
    lines = []
    for affected, finding, advice in findings:
        if count := int((affected & (runs["steps"] > 0)).sum()):
            where = "" if len(batch) == 1 else f" in {count:,} of {len(batch):,} runs"
            lines.append(f"{finding}{where}: {advice}.")
    if batch.progress.min() < batch.budget:
        lines.append(f"Stopped at {batch.fraction:.0%} of the budget: it can be resumed.")
    return lines


def summarize(batch: Batch, seed: int, backend: str) -> str:
    problem, settings = batch.problem, batch.settings[0]
    runs, totals = batch.arrays["runs"], batch.arrays["curve"]
    path = f"sampled from its model in C ({backend})"
    if isinstance(problem, Stepped):
        path = f"stepped from Python, because {problem.reason}"
    explore = "epsilon" if settings.temperature is None else "temperature"
    lines = [
        f"{settings.algorithm} on {problem.name}, {counted(len(batch), 'run')}, seed {seed}",
        path,
        f"alpha {settings.alpha}, {explore} {settings.exploration}, gamma {settings.gamma:g}",
        f"{counted(int(runs['steps'].sum()), 'step')} and "
        f"{counted(int(runs['episodes'].sum()), 'episode')} in all, "
        f"{int(totals['truncated'].sum()):,} truncated",
    ]
    episodes = totals["episodes"].sum(axis=0)
    if episodes.any():
        means = [
            totals["returns"][:, k].sum() / episodes[k] for k in np.flatnonzero(episodes)[[0, -1]]
        ]
        lines.append("mean return while exploring: {:.4g} at first, {:.4g} at last".format(*means))
    lines += _warnings(batch)
    if problem.grid is not None or problem.spaces is None:
        lines += ["policy of run 0:"] if len(batch) > 1 else []
        lines.append(show_policy(problem.grid, batch.values((0,)).argmax(axis=1), whole=False))
    return "\n".join(lines)
