"""Policies side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..evaluation.comparison import Comparison
from ..problems.listing import one_line
from .axes import COLOURS, axes_for, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison(table: Comparison, *, differences: bool = False, ax: Axes | None = None) -> Axes:
    """Each policy's mean with its 95% interval, and its exact value where that is known.

    With `differences`, each one's paired difference from the first policy, which is more precise.
    """
    if not isinstance(table, Comparison):
        raise TypeError(f"expected what ql.compare returns, got {type(table).__name__}")
    rows, first = table.rows(), next(iter(table))
    names = (
        ("difference", "difference_low", "difference_high")
        if differences
        else ("mean", "low", "high")
    )
    means, lows, highs = ([row[name] or 0 for row in rows] for name in names)
    ax, places = axes_for(ax, (7, 1.5 + 0.4 * min(len(rows), 40))), range(len(rows))
    ax.hlines(places, lows, highs, color=COLOURS[0], linewidth=2)
    ax.plot(means, places, "o", color=COLOURS[0], label="sampled, with a 95% interval")
    base = table.exact[first] if differences else 0
    if known := [k for k in places if rows[k]["exact"] is not None and base is not None]:
        exact = [rows[k]["exact"] - base for k in known]
        ax.plot(
            exact, known, "|", color=COLOURS[1], markersize=18, markeredgewidth=2, label="exact"
        )
    if differences:
        ax.axvline(0, color="0.6", linewidth=1, zorder=0)
    labels = [
        one_line(r["policy"]) + (f", player {r['player']}" if "player" in r else "") for r in rows
    ]
    ax.set_yticks(places, list(map(plain, labels)))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlabel(plain(table.measure + f", minus that of {one_line(first)}" * differences))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    ax.grid(axis="x", alpha=0.3)
    return ax
