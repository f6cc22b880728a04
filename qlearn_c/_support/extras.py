"""Optional packages, imported on use."""

from __future__ import annotations

import importlib
from typing import Any


def _check_gymnasium(version: str) -> None:
    if version.startswith("0."):
        raise ImportError(
            f"qlearn_c needs Gymnasium 1.0 or newer, and this is {version}: "
            "run `pip install --upgrade gymnasium`"
        )


def require(module: str, extra: str) -> Any:
    try:
        if extra == "gymnasium":
            _check_gymnasium(importlib.import_module(extra).__version__)
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {(error.name or module).partition('.')[0]}, from the {extra!r} extra: "
            f'run `pip install ".[{extra}]"` in the qlearn_c checkout'
        ) from error
