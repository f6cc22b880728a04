"""Timing rivals fairly on a machine whose speed drifts."""

from __future__ import annotations

import platform
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROUNDS = 9


def race(rivals: Mapping[str, Callable[[], int]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each rival's best work per second. After a warm-up they take turns, round by round."""
    best = dict.fromkeys(rivals, 0.0)
    for turn in range(rounds + 1):
        for name, work in rivals.items():
            start = time.perf_counter()
            amount = work()
            if turn:
                best[name] = max(best[name], amount / (time.perf_counter() - start))
    return best


def table(header: str, rows: list[str]) -> None:
    rule = " | ".join("---" for _ in header.split("|"))
    print("", *(f"| {line} |" for line in (header, rule, *rows)), sep="\n", flush=True)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor()
