"""Learning curves, and a study's metric against a setting."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from .._support.intervals import Estimate, estimate, skewed_estimate
from .._support.native import Array
from ..evaluation.scoring import Optimum
from ..studies.study import Study
from ..studies.tabulation import label_of, text_of
from ..training.prediction import Prediction
from ..training.summary import bounds_of
from ..training.trained import Trained
from .axes import COLOURS, axes_for, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHES = ("-", "--", "-.", ":")
_LABELS = {
    "returns": "training {}, including exploration",
    "lengths": "steps of a training episode",
    "greedy": "exact {} of the greedy policy",
    "error": "RMS error to the exact values",
    "optimal": "share of optimal actions",
    "final_error": "final RMS error",
    "mean_error": "RMS error, averaged over the bins",
    "mean_optimal": "share of optimal actions, over all training",
    "mean_return": "mean training {}, including exploration",
    "final_return": "{} of the final greedy policy",
}


def _styles(ax: Axes) -> Iterator[dict[str, str]]:
    """Goes on from the lines that an earlier call drew on the same axes."""
    styles = [{"color": c, "linestyle": d} for d in _DASHES for c in COLOURS]
    drawn = sum(line.get_gid() == "series" for line in ax.lines)
    return itertools.islice(itertools.cycle(styles), drawn, None)


def _band(ax: Axes, x: Array, values: Estimate, label: str, **style: Any) -> None:
    known = ~np.isnan(values.mean)
    x, mean, low, high = (np.asarray(each)[known] for each in (x, *values[:3]))
    style.setdefault("marker", "o" if len(x) == 1 else None)
    # Matplotlib keeps a label that starts with an underscore out of the legend.
    ax.plot(
        x, mean, label=plain(label).replace("_", "\u200b_", label[:1] == "_"), gid="series", **style
    )
    if style.get("linestyle") == "none":
        ax.vlines(x, low, high, color=style["color"])
    else:
        ax.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)


def _zoom(ax: Axes) -> None:
    """Leaves out of view an early plunge, or a band, that would flatten all the rest."""
    series = [
        np.asarray(line.get_ydata(), float) for line in ax.lines if line.get_gid() == "series"
    ]
    levels = [np.ravel(line.get_ydata())[0] for line in ax.lines if line.get_gid() == "optimum"]
    if not (series := [each for each in series if len(each)]):
        return
    ends = [*levels, *(np.median(each[-max(1, len(each) // 4) :]) for each in series)]
    high = max(*ends, *(each.max() for each in series))
    low = min(*ends, *(each.min() for each in series))
    reach = max(high - min(ends), abs(min(ends)), abs(high))
    if cut := bool(reach and min(ends) - low > 10 * reach):
        low = min(ends) - 3 * reach
    span = high - low or reach
    if span and (cut or np.ptp(ax.dataLim.intervaly) > 3 * span):
        ax.set_ylim(low - 0.1 * span, high + 0.1 * span, auto=None)
    lowest = min(each.min() for each in series)
    ax.set_title(f"out of view: down to {lowest:,.5g}" * cut, loc="right", size="small")


def _finish(ax: Axes, xlabel: str, figure: str, per_step: bool) -> Axes:
    measure = "reward per step" if per_step else "return"
    ax.set(xlabel=plain(xlabel), ylabel=_LABELS.get(figure, figure).format(measure))
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small", ncols=1 + len(ax.lines) // 12)
    return ax


def _optimum(ax: Axes, mdp: Any, cases: set[tuple[float | None, int | None]]) -> None:
    """A line at the optimal policy's return, for each distinct (gamma, time limit)."""
    drawn = {line.get_label() for line in ax.lines}
    for gamma, limit in sorted(cases, key=str) if mdp else ():
        found = Optimum(mdp, gamma, limit).of_policy()
        if found is not None and (label := f"optimal policy: {np.mean(found):.4g}") not in drawn:
            style: dict[str, Any] = {"color": "0.3", "linestyle": (0, (4, 2)), "linewidth": 1}
            ax.axhline(np.mean(found), label=label, gid="optimum", **style)
            drawn.add(label)


def _until_first_stop(edges: Array, values: Estimate, spent: Any) -> Estimate:
    """Once a stable run has stopped, a mean would be over the slower runs alone."""
    gone = edges[:-1] >= np.fmin.reduce(np.ravel(spent))
    return values._replace(mean=np.where(gone, np.nan, values.mean))


def curves(
    source: Trained | Study | Mapping[str, Trained],
    figure: str | None = None,
    *,
    optimum: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Learning curves: the mean over runs, its 95% band, and the optimal policy's return.

    `source` is a result or prediction, those by label, or a study. `figure` is "returns" or
    "lengths"; "error" or "optimal" where `record=` named them; or after `exact_curve=True`,
    "greedy". By default it is the returns, or a prediction's error.
    """
    first = next(iter(source.values()), None) if isinstance(source, Mapping) else source
    predicts = (isinstance(first, Prediction) and first.mdp is not None) or (
        isinstance(first, Study) and first.internals.design.predicts
    )
    figure = figure or ("error" if predicts else "returns")
    checks.one_of("figure", figure, ("returns", "lengths", "greedy", "error", "optimal"))
    earned = figure in ("returns", "greedy")
    if isinstance(source, Study):
        settings, models = source.settings, [source.mdp]
        measures = {source.per_step}
        lines = [
            (label_of(each), source.edges(index), source.curve(index, figure))
            for index, each in enumerate(source.configurations)
        ]
        spent = [
            source.per_run(each.unit)[k] if each.until_stable else np.inf
            for k, each in enumerate(settings)
        ]
    else:
        results = (
            {source.settings.algorithm or "agents": source}
            if isinstance(source, Trained)
            else source
        )
        if not isinstance(results, Mapping) or {
            isinstance(r, Trained) for r in results.values()
        } != {True}:
            raise TypeError("expected a result, a study, or a dict of results by label")
        settings, models = [r.settings for r in results.values()], [r.mdp for r in results.values()]
        lines, measures, spent = [], set(), []
        for label, result in results.items():
            curve = result.curve
            stops = getattr(result, curve.unit) if result.settings.until_stable else np.inf
            if figure in ("greedy", "error", "optimal") and result.mdp is None:
                raise ValueError(f"{label} has no model, and so no {figure}: draw the returns")
            if (values := getattr(curve, figure)) is None:
                mend = "exact_curve=True" if figure == "greedy" else f"record=[{figure!r}]"
                raise ValueError(f"{label} has no {figure} curve: train it with {mend}")
            measures.add(curve.per_step)
            if result.settings.agents and figure == "returns":
                name = f"{label}, " * (len(results) > 1)
                by_agent = np.moveaxis(values.reshape(-1, *values.shape[-2:]), 1, 0)
                names = result.internals.batch.problem.agent_names
                named = {names[k] if names else f"agent {k}": own for k, own in enumerate(by_agent)}
                if len(named) > len(COLOURS):
                    named = {"the mean agent": by_agent.mean(axis=0)}
                lines += [(name + who, curve.edges, estimate(own)) for who, own in named.items()]
                spent += [stops] * len(named)
                continue
            spent.append(stops)
            values, model = np.atleast_2d(values), result.mdp
            found = estimate(values)
            if figure == "greedy" and model is not None:
                bounds = bounds_of(model, result.settings.time_limit, curve.per_step)
                found = skewed_estimate(values, bounds)
            lines.append((str(label), curve.edges, found))
    if len(measures) > 1 and earned:
        raise ValueError("some of these are returns and some rewards per step: plot them apart")
    if len({each.unit for each in settings}) > 1:
        raise ValueError("some of these count steps and some episodes: plot them apart")

    ax = axes_for(ax)
    for (label, edges, values), stops, style in zip(lines, spent, _styles(ax), strict=False):
        _band(ax, edges[1:], _until_first_stop(edges, values, stops), label, **style)
    if optimum and earned and not predicts and len(set(models)) == 1 and models[0]:
        _optimum(
            ax, models[0], {(each.discount_factor, each.limit_on(models[0])) for each in settings}
        )
    if earned:
        _zoom(ax)
    return _finish(ax, settings[0].unit, figure, measures.pop())


def sensitivity(
    study: Study, parameter: str, figure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A study's metric against one setting, with a line for each choice of the others."""
    if not isinstance(study, Study):
        raise TypeError(f"expected a study from ql.sweep, got {type(study).__name__}")
    configurations, figure = study.configurations, figure or study.metric
    checks.one_of("grid setting", parameter, dict.fromkeys(n for c in configurations for n in c))
    lines: dict[str, list[tuple[Any, Estimate]]] = {}
    for index, each in enumerate(configurations):
        if parameter in each:
            point = each.pop(parameter), study.estimate(index, figure)
            lines.setdefault(label_of(each) if each else "mean and 95% interval", []).append(point)
    values = list(dict.fromkeys(value for points in lines.values() for value, _ in points))
    numeric = all(isinstance(value, int | float) for value in values)

    ax = axes_for(ax)
    shifts = np.linspace(-0.2, 0.2, len(lines) + 2)[1:-1]  # so that error bars do not overlap
    for (label, points), shift, style in zip(lines.items(), shifts, _styles(ax), strict=False):
        x = np.array([value if numeric else values.index(value) + shift for value, _ in points])
        order = x.argsort()
        series = Estimate(*np.array([point for _, point in points])[order].T)
        style = style if numeric else {**style, "linestyle": "none"}
        _band(ax, x[order], series, label, marker="o", markersize=4, **style)
    if not numeric:
        names = [plain(text_of(value)) for value in values]
        slant: dict[str, Any] = (
            {"rotation": 20, "ha": "right"} if len(names) * max(map(len, names)) > 60 else {}
        )
        ax.set_xticks(range(len(values)), names, **slant)
    elif min(values) > 0 and max(values) >= 100 * min(values):
        ax.set_xscale("log")
    return _finish(ax, parameter, figure, study.per_step)
