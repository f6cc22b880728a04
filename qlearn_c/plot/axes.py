"""What all pictures share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from .._support.extras import require

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.axes import Axes

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def plain(text: str) -> str:
    """The text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def axes_for(ax: Axes | None, size: tuple[float, float] = (7, 4.4)) -> Axes:
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="compressed")
    return ax


def film(ax: Axes, show: Callable[[int], None], frames: int, milliseconds: float) -> FuncAnimation:
    """A `FuncAnimation` that plays by itself in a notebook."""
    show(0)
    animate = require("matplotlib.animation", "plot").FuncAnimation
    animation = animate(ax.figure, show, frames, interval=milliseconds)
    animation._repr_html_ = animation.to_jshtml
    return cast("FuncAnimation", animation)
