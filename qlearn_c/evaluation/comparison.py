"""`compare`, and the table that it returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._support import checks
from .._support.console import printable
from .._support.grid import counted
from .._support.intervals import Estimate, crossed_estimate, stacked
from .._support.native import Array
from .._support.progress import ProgressBar
from ..engine.threads import thread_count
from ..problems.listing import Rows, html_table, one_line
from .episodes import (
    FITTED,
    Episodes,
    Measure,
    is_fitted,
    measure_for,
    model_of,
    problem_to_play,
)
from .exactly import exact_worth
from .policies import policies_for


def _reaching(found: Estimate, exact: float | None) -> Estimate:
    """A sample without any spread may have missed a rare event, which the exact value shows."""
    if exact is None or found.low != found.high:
        return found
    return found._replace(low=min(found.low, exact), high=max(found.high, exact))


def _is_far(found: Estimate, exact: float | None) -> bool:
    return exact is not None and abs(found.mean - exact) > max(
        1.5 * (found.high - found.low), 0.01 * abs(exact), 1e-9
    )


class Comparison(Mapping[Any, Estimate]):
    """What `compare` returns: each policy's `Estimate` by name. In a game, these hold arrays."""

    def __init__(
        self,
        title: str,
        measure: Measure,
        returns: dict[Any, Array],
        exact: dict[Any, float | None],
        notes: list[str],
    ) -> None:
        self._title, self._returns, self._notes = title, returns, notes
        self.measure = measure.noun
        """What is compared: "return", or "reward per step" where the problem never ends."""
        self.exact = exact
        """Each policy's exact value by name, or None where there is none."""
        self._unsettled = {
            name
            for name in returns
            if measure.per_step and _is_far(crossed_estimate(returns[name][0]), exact[name])
        }
        self._notes += [
            f"{name!r} may not have settled within {measure.cap:,} steps, so the verdict is that "
            "of the exact values, in the long run: for a fixed period, give time_limit."
            for name in returns
            if name in self._unsettled
        ]

    def _of(self, name: object) -> Array:
        if name not in self._returns:
            raise KeyError(f"there is no policy {name!r}: choose from {list(self._returns)}")
        return self._returns[name]

    def _estimates(self, name: object) -> list[Estimate]:
        return [_reaching(crossed_estimate(each), self.exact[name]) for each in self._of(name)]

    def _differences(self, name: object, other: object) -> list[Estimate]:
        pairs = list(zip(self._of(name), self._of(other), strict=True))
        ours, theirs = self.exact[name], self.exact[other]
        exact = None if ours is None or theirs is None else ours - theirs
        return [_reaching(crossed_estimate(*pair), exact) for pair in pairs]

    def __getitem__(self, name: object) -> Estimate:
        return stacked(self._estimates(name))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._returns)

    def __len__(self) -> int:
        return len(self._returns)

    def difference(self, name: object, other: object) -> Estimate:
        """How much more the first policy earns than the other, paired episode by episode."""
        return stacked(self._differences(name, other))

    def _entries(self) -> Iterator[tuple[dict[str, Any], Estimate, Estimate | None]]:
        """Yields each line's names, its estimate, and its difference from the first policy."""
        first = next(iter(self))
        for k, name in enumerate(self):
            estimates, gaps = self._estimates(name), self._differences(name, first)
            for player, found in enumerate(estimates):
                names = {"policy": name} | ({"player": player} if estimates[1:] else {})
                yield names, found, gaps[player] if k else None

    def rows(self) -> Rows:
        """For `pandas.DataFrame`: each policy's estimate, and its difference from the first."""
        columns = ("difference", "difference_low", "difference_high")
        return [
            names
            | {"mean": found.mean, "low": found.low, "high": found.high}
            | {"exact": self.exact[names["policy"]]}
            | dict(zip(columns, gap or [None] * 3, strict=False))
            for names, found, gap in self._entries()
        ]

    def _verdict(self, name: object, other: object, gap: Estimate) -> str:
        """Where the sample is of a stretch that is too short, the exact values decide."""
        ours, theirs, low, high = self.exact[name], self.exact[other], gap.low, gap.high
        if self._unsettled & {name, other} and ours is not None and theirs is not None:
            low = high = ours - theirs
        if max(abs(low), abs(high)) <= 1e-12 * np.abs(self._of(name)).max():
            return "the same"
        return "better" if low > 0 else "worse" if high < 0 else "cannot tell"

    def _shown(self) -> Rows:
        exact, first = any(each is not None for each in self.exact.values()), next(iter(self))
        rows = []
        for names, found, gap in self._entries():
            row = {key: one_line(value) for key, value in names.items()}
            row[self.measure] = repr(found)
            if exact:
                value = self.exact[names["policy"]]
                row["exact"] = "" if value is None else f"{value:.5g}"
            if len(self) > 1:
                row[f"minus {one_line(first)}"] = "" if gap is None else repr(gap)
                row["verdict"] = "" if gap is None else self._verdict(names["policy"], first, gap)
            rows.append(row)
        return rows

    @printable
    def __repr__(self) -> str:
        rows = self._shown()
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([self._title, *table, *self._notes])

    def _repr_html_(self) -> str:
        return html_table([self._title], self._shown(), False, self._notes)


def compare(
    env: object,
    policies: Mapping[Any, object],
    episodes: int = 1000,
    seed: int | None = 0,
    *,
    time_limit: int | None = None,
    action_mask: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Plays several policies on common random numbers, so that their differences are precise.

    `policies` is a dict by name. Its values, and the other arguments, are as for `simulate`.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise TypeError(
            'policies must be a dict by name, such as {"learned": result, "rule": rule}'
        )
    problem = problem_to_play(env, list(policies.values()), action_mask)
    seed, threads = checks.seed_or_entropy(seed), thread_count(threads)
    episodes = checks.integer("episodes", episodes, 2)
    teams, returns, exact, notes = {}, {}, {}, [FITTED] * is_fitted(problem)
    try:
        for name, given in policies.items():
            teams[name] = policies_for(given, problem)
        name = None
        measure = measure_for(problem, list(teams.values()), time_limit, seed)
        models = model_of(problem, time_limit)
        with ProgressBar(progress, "playing") as bar:
            for k, (name, team) in enumerate(teams.items()):

                def tick(done: float, effort: int, k: int = k) -> None:
                    bar.tick((k + done) / len(teams))

                played = Episodes(problem, team, measure, episodes, seed, threads, tick)
                returns[name], who = played.by_player, repr(name)
                exact[name] = exact_worth(team[0], models, measure, lambda *_: tick(1, 0))
                if (runs := played.by_player.shape[1]) > 1:
                    notes.append(f"{who} is the mean of {runs:,} runs, whose spread counts too.")
                notes += played.remarks(who)
    except (TypeError, ValueError) as error:
        if name is not None and len(error.args) == 1:
            error.args = (f"{name!r}: {error}",)
        raise
    if alike := [repr(n) for n, own in returns.items() if exact[n] is None and not np.ptp(own)]:
        notes.append(f"All episodes paid {', '.join(alike)} the same, but a rare one may not.")
    title = (
        f"{problem.name}, {counted(episodes, 'episode')} on common random numbers, seed {seed}; "
        "95% intervals"
    )
    return Comparison(title, measure, returns, exact, notes)
