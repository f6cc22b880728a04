"""A policy's worth, as a log shows it."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._support.intervals import Estimate


class Worth(NamedTuple):
    held_out: Estimate
    logged: Estimate
    per_step: bool

    def lines(self) -> list[str]:
        """Returns what a summary begins with."""
        ours, theirs = self.held_out, self.logged
        gap = ours.mean - theirs.mean
        ends = (ours.low, theirs.high) if gap > 0 else (ours.high, theirs.low)
        margin = math.hypot(ends[0] - ours.mean, ends[1] - theirs.mean)
        verdict = "The log cannot tell this policy from the logged behaviour."
        if abs(gap) > margin + 1e-6 * abs(theirs.mean):
            verdict = (
                f"This policy is {'better' if gap > 0 else 'worse'} than the logged behaviour."
            )
        measure = "reward per step" if self.per_step else "return"
        return [f"held-out {measure} {ours}, logged {theirs}", verdict]
