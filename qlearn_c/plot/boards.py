"""A table painted on its board."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._support.extras import require
from .._support.grid import Grid
from .._support.native import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FILLS = {b"#": (0.55, 0.55, 0.55, 1), b"H": (0.0, 0.0, 0.0, 1), b"G": (0.84, 0.37, 0.0, 1)}
_MOST_ARROWS = 120
"""Along a side. A larger board shows the arrows of every nth cell."""
_MOST_LETTERS = 40


class Board:
    def __init__(self, grid: Grid | None, tie: float = 0) -> None:
        if grid is None:
            raise ValueError(
                "this has no board to draw on, as a map, a Game, FrozenLake and CliffWalking have: "
                "draw a result with plot.policy, or film it with plot.episode"
            )
        self._grid, self._tie = grid, tie
        self._image: Any = None
        self._arrows: Any = None

    @property
    def figure_size(self) -> tuple[float, float]:
        height, width = self._grid.shape
        side = max(height, width)
        inches = min(0.8, max(8.0, min(0.13 * side, 13.0)) / side)
        return max(width * inches, 2) + 1.7, max(height * inches, 2) + 0.6

    def _values(self, q: Array) -> Array:
        self._grid.check_fits(*q.shape)
        return np.where(self._grid.floor, q.max(axis=1).reshape(self._grid.shape), np.nan)

    def value_range(self, tables: list[Array]) -> tuple[float, float]:
        values = np.array([self._values(q) for q in tables])
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        return (low, high) if low < high else (low - 0.5, high + 0.5)

    def _add_values(self, ax: Axes, limits: tuple[float, float], label: str = "value") -> None:
        self._image = ax.imshow(
            np.zeros(self._grid.shape),
            require("matplotlib", "plot").colormaps["viridis"].with_extremes(bad="0.92"),
            vmin=limits[0],
            vmax=limits[1],
            interpolation="nearest",
        )
        ax.figure.colorbar(self._image, ax.inset_axes((1.03, 0, 0.04, 1)), label=label)

    def draw_values(self, ax: Axes, v: Array, label: str) -> None:
        """State values, with no arrows."""
        q = np.broadcast_to(v[:, None], (len(v), len(self._grid.moves)))
        self._add_values(ax, self.value_range([q]), label)
        self.draw_cells(ax)
        self._image.set_data(self._values(q))

    def draw_cells(self, ax: Axes) -> None:
        """Walls, holes, goals and starts; and the floor, unless values cover it."""
        cells, (height, width) = self._grid.cells, self._grid.shape
        fills = np.full((height, width, 4), (0.85, 0.85, 0.85, float(self._image is None)))
        for letter, colour in _FILLS.items():
            fills[cells == letter] = colour
        ax.imshow(fills, interpolation="nearest")
        locator = require("matplotlib.ticker", "plot").MaxNLocator
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(locator(integer=True, min_n_ticks=1))

        if max(height, width) > _MOST_LETTERS:
            for letter, marker, area in ((b"G", "*", 400), (b"S", "o", 120)):
                rows, columns = np.nonzero(cells == letter)
                ax.scatter(
                    columns, rows, area, c=[_FILLS[b"G"]], marker=marker, edgecolors="k", zorder=3
                )
            ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
            return
        ax.hlines(np.arange(height - 1) + 0.5, -0.5, width - 0.5, "w", linewidth=0.6)
        ax.vlines(np.arange(width - 1) + 0.5, -0.5, height - 0.5, "w", linewidth=0.6)
        size = min(20, 0.45 * 72 * ax.bbox.width / ax.figure.dpi / width)
        font = {"color": "w", "ha": "center", "va": "center", "weight": "bold"}
        for row, column in np.argwhere(np.isin(cells, [b"H", b"G"])):
            ax.text(column, row, cells[row, column].decode(), size=size, fontdict=font)
        for row, column in np.argwhere(cells == b"S"):
            box = {"boxstyle": "circle,pad=0.1", "color": "k"}
            ax.text(column - 0.31, row - 0.29, "S", size=size / 2, bbox=box, fontdict=font)

    def paint(self, ax: Axes, q: Array, limits: tuple[float, float]) -> None:
        """Draws the table, in place of any that this board drew before."""
        values = self._values(q)
        if self._image is None:
            self._add_values(ax, limits)
            self.draw_cells(ax)
        self._image.set_data(values)
        blank = (np.isnan(values) & self._grid.floor).any()
        ax.set_xlabel("blank: unvisited, or its values have not moved" * bool(blank), size="small")
        if self._arrows is not None:
            self._arrows.remove()

        stride = -(-max(self._grid.shape) // _MOST_ARROWS)
        best = values[::stride, ::stride, None]
        tied = q.reshape(*values.shape, -1)[::stride, ::stride] >= best - self._tie * np.abs(best)
        row, column, action = tied.nonzero()
        if not len(action):
            self._arrows = None
            return
        down, right = np.array(self._grid.moves, float)[action].T
        alone = tied.sum(axis=2)[row, column] == 1
        # A lone arrow crosses its cell; tied ones fan out from the centre.
        length = stride * np.where(alone, 0.72, 0.42) / np.hypot(down, right)
        back = np.where(alone, 0.5, 0) * length
        bright = best[row, column, 0] > limits[0] + 0.55 * (limits[1] - limits[0])
        bold = 0.05 if max(self._grid.shape) <= _MOST_LETTERS else 0.1
        self._arrows = ax.quiver(
            column * stride - back * right,
            row * stride - back * down,
            length * right,
            length * down,
            color=np.where(bright, "k", "w").tolist(),
            angles="xy",
            scale_units="xy",
            scale=1,
            units="x",
            width=bold * stride,
            headwidth=4,
            headlength=4,
            headaxislength=3.6,
        )
