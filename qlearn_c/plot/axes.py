"""What all pictures share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._support.extras import require

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def plain(text: str) -> str:
    """The text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def axes_for(ax: Any, size: tuple[float, float] = (7, 4.4)) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="compressed")[1]


def film(ax: Any, show: Callable[[int], None], frames: int, milliseconds: float) -> Any:
    """A `FuncAnimation` that plays by itself in a notebook."""
    show(0)
    animate = require("matplotlib.animation", "plot").FuncAnimation
    animation = animate(ax.figure, show, frames, interval=milliseconds)
    animation._repr_html_ = animation.to_jshtml
    return animation
