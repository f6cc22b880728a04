"""What the command line says of each kind of thing, on the screen and in files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from .. import plot
from .._support.intervals import estimate
from .._support.native import lib
from ..article.game import GAMES, ArticleRun
from ..article.table import QTable
from ..evaluation.comparison import Comparison
from ..evaluation.strategies import has_limit
from ..exact.evaluation import evaluate, is_per_step
from ..exact.solution import Solution
from ..problems.models.mdp import MDP
from ..studies.study import Study
from ..training.prediction import Prediction
from ..training.result import Result
from ..training.trained import Trained


@dataclass(frozen=True)
class Report:
    """The text, and for each output flag what makes its contents."""

    text: Callable[[], str]
    save: Callable[[str], None] | None = None
    json: Callable[[], dict[str, object]] | None = None
    csv: Callable[[], list[dict[str, object]]] | None = None
    rows: Callable[[], list[dict[str, object]]] | None = None
    plot: Callable[[], object] | None = None
    curve: Callable[[], object] | None = None
    work: Trained | Study | None = None
    """What a failed write must not lose."""


def _rows(**columns: object) -> list[dict[str, object]]:
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _labels(model: Any) -> dict[str, object]:
    """What the numbers in its arrays stand for."""
    if model is None or not model.labelled:
        return {}
    states, actions = model.numbering
    named = {"states": states, "actions": actions}
    return {name: list(map(space.value, range(space.size))) for name, space in named.items()}


def _states_met(trained: Result | Prediction) -> dict[str, object]:
    """What a sparse table's rows stand for, with the same first axes as its arrays."""
    if not trained.settings.sparse:
        return {}
    agents = range(len(trained.settings.learners))
    by_run = [[trained.states(run, agent=k) for k in agents] for run in range(trained.runs or 1)]
    shown = by_run if agents[1:] else [each[0] for each in by_run]
    return {"states": shown if trained.runs else shown[0]}


def _of_a_game(result: Result) -> dict[str, object]:
    game = result.internals.batch.problem
    found = result.limit_play()._asdict() if has_limit(game) else {}
    if game.rules is not None:
        best = result.best_response()
        found |= {"exploitability": best.exploitability, "forgone": best.forgone}
    return found


def _picture_of(result: Result) -> object:
    agents = result.internals.batch.problem.n_agents
    if agents > lib.QL_MAX_AGENTS:
        return plot.players(result)
    return plot.strategy(result) if agents > 1 else plot.policy(result)


def _of_a_log(fitted: Solution | Result) -> dict[str, object]:
    found = {"held_out": fitted.held_out, "logged": fitted.logged}
    return {name: each._asdict() for name, each in found.items() if each is not None}


@singledispatch
def report_on(thing: object) -> Report:
    return Report(thing.__repr__)


@report_on.register
def _(mdp: MDP) -> Report:
    return Report(mdp.__repr__, plot=(lambda: plot.board(mdp)) if mdp.grid else None)


@report_on.register
def _(table: QTable) -> Report:
    return Report(
        table.__repr__,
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
        lambda: "\n".join([*lines, "", repr(run)]),
        save=run.table.write,
        json=lambda: {"wins": run.wins, "values": run.table.values, "policy": run.table.policy},
        csv=lambda: _rows(generation=range(len(run.wins)), wins=run.wins),
        plot=lambda: plot.policy(run),
    )


@report_on.register
def _(solution: Solution) -> Report:
    mdp, v, finite = solution.mdp, solution.v, solution.horizon is not None
    best = solution.value if finite else evaluate(mdp, solution.policy)
    per_step = not finite and is_per_step(mdp, None)
    measure = "reward per step" if per_step else "value" if finite else "return"
    line = f"\n{measure} of this policy: {best:.6g}" * (mdp.counts is None)
    return Report(
        lambda: f"{solution}{line}",
        json=lambda: {
            "gamma": solution.gamma,
            "optimal_return": best if mdp.counts is None else None,
            **_of_a_log(solution),
            "per_step": per_step,
            **_labels(solution.mdp),
            "v": v,
            "q": solution.q,
            "policy": solution.policy,
        },
        csv=solution.rows
        if mdp.labelled or mdp.enumerated or finite
        else lambda: _rows(state=range(len(v)), value=v, action=solution.policy),
        plot=lambda: plot.policy(solution),
    )


@report_on.register
def _(table: Comparison) -> Report:
    return Report(
        table.__repr__,
        json=lambda: {"measure": table.measure, "rows": table.rows()},
        csv=table.rows,
        plot=lambda: plot.comparison(table),
    )


@report_on.register
def _(result: Result) -> Report:
    def scores() -> dict[str, object]:
        if result.mdp is None and not result.internals.batch.problem.runnable:
            return dict.fromkeys(
                [
                    "learned_return",
                    "learned_return_error",
                    "optimal_return",
                    "upper_bound",
                    "per_step",
                ]
            )
        score = result.score()
        return {
            **_of_a_game(result),
            **(
                {"stable": result.stable, "stable_since": result.stable_since}
                if result.settings.until_stable
                else {}
            ),
            **_of_a_log(result),
            "learned_return": score.learned,
            "learned_return_error": score.error,
            "optimal_return": score.optimal,
            "upper_bound": score.upper_bound,
            "per_step": score.per_step,
        }

    def rows() -> list[dict[str, object]]:
        curve = result.curve
        by_run = np.reshape(curve.returns, (result.runs or 1, -1, len(curve.edges) - 1))
        returns = estimate(by_run.mean(axis=1))  # in a game, over the agents
        name = "reward_per_step" if curve.per_step else "mean_return"
        return _rows(
            **{curve.unit: curve.edges[1:]},
            **{name: returns.mean, f"{name}_low": returns.low, f"{name}_high": returns.high},
            episodes_ended=np.atleast_2d(curve.episodes).sum(axis=0),
            truncated=np.atleast_2d(curve.truncated).sum(axis=0),
        )

    return Report(
        result.summary,
        work=result,
        save=result.save,
        json=lambda: {
            "settings": result.settings.options(),
            "seed": result.seed,
            "path": result.path,
            **{name: getattr(result, name) for name in ("steps", "episodes", "truncations")},
            **scores(),
            **_labels(result.mdp),
            **_states_met(result),
            "policy": result.policy,
            "curve": rows(),
        },
        csv=rows,
        rows=result.rows,
        plot=lambda: _picture_of(result),
        curve=lambda: plot.curves(result),
    )


@report_on.register
def _(prediction: Prediction) -> Report:
    def errors() -> list[dict[str, object]]:
        curve = prediction.curve
        found = estimate(np.atleast_2d(curve.error if curve.error is not None else np.nan))
        columns = {"error": found.mean, "error_low": found.low, "error_high": found.high}
        return _rows(**{curve.unit: curve.edges[1:]}, **columns)

    scored = "error" in (prediction.settings.record or ())
    return Report(
        prediction.summary,
        work=prediction,
        save=prediction.save,
        json=lambda: {
            "settings": prediction.settings.options(),
            "seed": prediction.seed,
            **_labels(prediction.mdp),
            **_states_met(prediction),
            "v": prediction.v,
            "curve": errors() if scored else None,
        },
        csv=errors if scored else None,
        rows=prediction.rows,
        curve=(lambda: plot.curves(prediction)) if scored else None,
    )


@report_on.register
def _(study: Study) -> Report:
    def findings() -> dict[str, object]:
        best = study.best if study.finished and study.internals.winner() is not None else None
        winner = best and {"configuration": best.configuration, **best.score._asdict()}
        return {"seed": study.seed, "metric": study.metric, "rows": study.rows(), "best": winner}

    def along_longest_axis() -> object:
        rows, names = study.rows(), study.internals.design.names
        longest = max(reversed(names), key=lambda name: len({row[name] for row in rows}))
        return plot.sensitivity(study, longest)

    return Report(
        study.summary,
        work=study,
        save=study.save,
        json=findings,
        csv=study.rows,
        plot=along_longest_axis if study.internals.design.names else None,
        curve=lambda: plot.curves(study),
    )
