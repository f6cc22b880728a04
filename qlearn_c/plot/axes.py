"""What all pictures share."""

from __future__ import annotations

from typing import Any

from .._support.extras import require


def plain(text: str) -> str:
    """The text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def axes_for(ax: Any, size: tuple[float, float] = (7, 4.4)) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="compressed")[1]
