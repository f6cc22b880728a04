"""Optional packages, imported on use."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from the {extra!r} extra: "
            f'run `pip install ".[{extra}]"` in the qlearn_c checkout'
        ) from error
