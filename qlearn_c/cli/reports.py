"""What the command line says of each kind of thing, on the screen and in files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, singledispatch
from typing import Any

import numpy as np

from .. import plot
from ..article.game import GAMES, ArticleRun
from ..article.table import QTable
from ..exact.evaluation import assess, evaluate, lingering
from ..exact.solving import Solution
from ..problems.conversion import Stepped
from ..studies.statistics import estimate
from ..studies.study import Study
from ..training.result import Result


@dataclass(frozen=True)
class Report:
    """The text, and for each output flag what makes its contents."""

    text: str
    save: Callable[[str], None] | None = None
    json: Callable[[], dict[str, Any]] | None = None
    csv: Callable[[], list[dict[str, Any]]] | None = None
    plot: Callable[[], Any] | None = None
    curve: Callable[[], Any] | None = None
    verdict: Callable[[], str] | None = None
    """More text, which may take long to find."""


def _rows(**columns: Any) -> list[dict[str, Any]]:
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


@singledispatch
def report_on(thing: object) -> Report:
    return Report(repr(thing))


@report_on.register
def _(problem: Stepped) -> Report:
    size = f"{problem.n_states:,} states, {problem.n_actions:,} actions"
    return Report(f"{problem.name}: {size}; stepped from Python, because {problem.reason}")


@report_on.register
def _(table: QTable) -> Report:
    return Report(
        repr(table),
        json=lambda: {"gamma": table.gamma, "values": table.values, "policy": table.policy},
        csv=lambda: _rows(
            state=range(table.num_states), value=table.values.max(axis=1), action=table.policy
        ),
        plot=lambda: plot.policy(table),
    )


@report_on.register
def _(run: ArticleRun) -> Report:
    lines = [f"wins in each generation of {GAMES:,} games"]
    for first in range(0, len(run.wins), 10):
        wins = " ".join(f"{count:4}" for count in run.wins[first : first + 10])
        lines.append(f"{first:2}-{first + 9:<2} {wins}")
    return Report(
        "\n".join([*lines, "", repr(run)]),
        save=run.table.write,
        json=lambda: {"wins": run.wins, "values": run.table.values, "policy": run.table.policy},
        csv=lambda: _rows(generation=range(len(run.wins)), wins=run.wins),
        plot=lambda: plot.policy(run),
    )


@report_on.register
def _(solution: Solution) -> Report:
    best, v = evaluate(solution.mdp, solution.policy), solution.v
    return Report(
        f"{solution}\nreturn of this policy: {best:.6g}",
        json=lambda: {
            "gamma": solution.gamma,
            "optimal_return": best,
            "v": v,
            "q": solution.q,
            "policy": solution.policy,
        },
        csv=lambda: _rows(state=range(len(v)), value=v, action=solution.policy),
        plot=lambda: plot.policy(solution),
    )


@report_on.register
def _(result: Result) -> Report:
    @cache
    def scores() -> tuple[Any, float | None, str]:
        if result.mdp is None:
            return None, None, "There is no model to score this against: see the mean return above."
        limit = result.settings.time_limit
        learned, truncated = assess(result.mdp, result.policy, limit)
        lines = [lingering(truncated, limit), f"learned return {estimate(np.atleast_1d(learned))}"]
        text = "\n".join(filter(None, lines))
        try:
            optimal = result._record.optimal_return()
        except ValueError as error:
            return learned, None, f"{text}, and no optimum: {error}"
        return learned, optimal, f"{text}, optimal {optimal:.5g}"

    def rows() -> list[dict[str, Any]]:
        curve = result.curve
        returns = estimate(np.atleast_2d(curve.returns))
        return _rows(
            **{curve.unit: curve.edges[1:]},
            mean_return=returns.mean,
            mean_return_low=returns.low,
            mean_return_high=returns.high,
            episodes_ended=np.atleast_2d(curve.episodes).sum(axis=0),
            truncated=np.atleast_2d(curve.truncated).sum(axis=0),
        )

    return Report(
        repr(result),
        verdict=lambda: scores()[2],
        save=result.save,
        json=lambda: {
            "settings": result.settings.options(),
            "seed": result.seed,
            "path": result.path,
            **{name: getattr(result, name) for name in ("steps", "episodes", "truncations")},
            "learned_return": scores()[0],
            "optimal_return": scores()[1],
            "policy": result.policy,
            "curve": rows(),
        },
        csv=rows,
        plot=lambda: plot.policy(result),
        curve=lambda: plot.curves(result),
    )


@report_on.register
def _(study: Study) -> Report:
    def figures() -> dict[str, Any]:
        best = study.best if study.finished and study._ledger.winner() is not None else None
        winner = best and {"configuration": best.configuration, **best.score._asdict()}
        return {"seed": study.seed, "metric": study.metric, "rows": study.rows(), "best": winner}

    def along_longest_axis() -> Any:
        rows, names = study.rows(), study._ledger.design.names
        longest = max(reversed(names), key=lambda name: len({row[name] for row in rows}))
        return plot.sensitivity(study, longest)

    return Report(
        study.summary(),
        save=study.save,
        json=figures,
        csv=study.rows,
        plot=along_longest_axis if study._ledger.design.names else None,
        curve=lambda: plot.curves(study),
    )
