"""A study's metric over two settings."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._support import checks
from ..settings.schedules import Schedule
from ..studies.study import Study
from ..studies.tabulation import text_of
from .axes import axes_for, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _ticks(name: str, values: list[object]) -> tuple[str, list[str]]:
    """The axis's label, and its values'. Decays that differ in their rate alone go by that."""
    decays = [each for each in values if isinstance(each, Schedule) and each.kind == "decay"]
    if len(decays) == len(values) and len({(e.start, e.end, e.unit) for e in decays}) == 1:
        name, values = f"decay rate of {name}", [each.rate for each in decays]
    short = [f"{each:.3g}" if isinstance(each, float) else text_of(each) for each in values]
    return name, short if len(set(short)) == len(short) else list(map(text_of, values))


def heat_map(
    study: Study, x: str, y: str, figure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean of the metric named `figure`, for each pair of two settings' values."""
    if not isinstance(study, Study):
        raise TypeError(f"expected a study from ql.sweep, got {type(study).__name__}")
    configurations, names = study.configurations, study.internals.design.names
    if checks.one_of("grid setting", x, names) == checks.one_of("grid setting", y, names):
        raise ValueError(f"x and y are both {x}: name two settings")
    cells: dict[tuple[Any, Any], float] = {}
    for each, values in zip(configurations, study.per_run(figure), strict=True):
        if x in each and y in each:
            if (each[x], each[y]) in cells:
                other = next(name for name in each if name not in (x, y))
                raise ValueError(f"this study varies {other} too: sweep over {x} and {y} alone")
            known = values[~np.isnan(values)]
            cells[each[x], each[y]] = known.mean() if len(known) else np.nan
    if not cells:
        raise ValueError(f"no configuration has both {x} and {y}: put them in one grid")

    along = [list(dict.fromkeys(cell[k] for cell in cells)) for k in range(2)]
    along = [sorted(a) if all(isinstance(v, int | float) for v in a) else a for a in along]
    ax = axes_for(ax, (6.4, 5))
    means = [[cells.get((u, v), np.nan) for u in along[0]] for v in along[1]]
    image = ax.imshow(means, origin="lower", aspect="auto")
    ax.set_facecolor("0.92")
    for name, values, axis in zip((x, y), along, (ax.xaxis, ax.yaxis), strict=True):
        label, texts = _ticks(name, values)
        named = any(isinstance(each, str) for each in values)
        ticks = range(0, len(values), 1 if named else -(-len(values) // 7))
        slant = axis is ax.xaxis and len(ticks) * max(map(len, texts)) > 60
        style: dict[str, Any] = {"rotation": 20, "ha": "right"} if slant else {}
        axis.set_ticks(ticks, [plain(texts[tick]) for tick in ticks], **style)
        axis.set_label_text(plain(label))
    label = f"{figure or study.metric}, mean of {study.runs:,} runs"
    ax.figure.colorbar(image, ax=ax, label=label)
    return ax
