"""Writing the files that the command line was asked for."""

from __future__ import annotations

import contextlib
import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._support import checks
from .._support.extras import require
from .._support.files import check_writable, is_special, replacing
from .._support.tables import csv_text, json_text
from ..exporting.files import ending_of
from .reports import Report
from .values import python_file

_FLAGS = ("save", "json", "csv", "rows", "plot", "curve")
_PICTURES = ("plot", "curve")


def _asked(options: Namespace) -> dict[str, str]:
    return {flag: path for flag in _FLAGS if (path := getattr(options, flag, None))}


def _picture_format(path: str) -> str:
    suffix = Path(path).suffix.lower()
    return checks.one_of("picture ending", suffix, (".png", ".svg", ".pdf", ".jpg"))[1:]


def _flat(values: object) -> list[object]:
    return [x for each in values for x in _flat(each)] if isinstance(values, list) else [values]


def check_outputs(options: Namespace) -> None:
    """Finds the mistakes that would otherwise show only after the work is done."""
    given = [getattr(options, name, None) for name in ("algorithm", "policy", "policies", "set")]
    inputs = [path for each in _flat(given) if (path := python_file(each))]
    inputs += [python_file(options.problem) or options.problem] if "problem" in options else []
    inputs += getattr(options, "policies", [])
    taken = {os.path.realpath(path): "the input" for path in inputs}
    checkpoint = getattr(options, "checkpoint", None)
    for path in getattr(options, "files", []):
        ending_of(path)
        check_writable(path)
        if os.path.realpath(path) in taken:
            raise ValueError(f"{path} would overwrite the input: use another name")
    for flag, path in _asked(options).items():
        if path == "-" or os.path.isdir(path) or not Path(path).absolute().parent.is_dir():
            raise ValueError(f"--{flag} {path}: name a file in a folder that exists")
        check_writable(path)
        real = os.path.realpath(path)
        if checkpoint and flag != "save" and real == os.path.realpath(checkpoint):
            taken[real] = "the checkpoint"
        if real in taken and not is_special(path):
            raise ValueError(f"--{flag} {path} would overwrite {taken[real]}: use another name")
        taken[real] = f"--{flag}"
        if flag in _PICTURES:
            _picture_format(path)
            require("matplotlib", "plot").use("agg")


def refuse_outputs(options: Namespace, lacking: list[str]) -> None:
    for flag in _asked(options).keys() & lacking:
        raise ValueError(f"there is nothing for --{flag} in {options.problem}: leave it out")


def _write(flag: str, contents: Any, path: str) -> None:
    with replacing(path) as file:
        if flag in _PICTURES:
            contents.figure.savefig(file, format=_picture_format(path), dpi=120)
            require("matplotlib.pyplot", "plot").close(contents.figure)
        elif flag in ("csv", "rows"):
            file.write(csv_text(contents).encode())
        else:
            file.write(json_text(contents).encode())


def rescue(error: BaseException) -> str:
    """Saves the work that a failed write carries to the temporary folder, and says where."""
    if not isinstance(error, OSError) or not hasattr(error, "result"):
        return ""
    try:
        folder = tempfile.mkdtemp(prefix="qlearn-")
        error.result.save(path := os.path.join(folder, "rescued.npz"))
    except OSError:
        return ""
    return f"; the work is saved in {path} instead"


def deliver(report: Report, options: Namespace) -> None:
    """The work is saved first. A failed file costs no text or other file, nor a closed pipe any."""
    asked, failures = _asked(options), []
    refuse_outputs(options, [flag for flag in asked if getattr(report, flag) is None])

    def attempt(write: Any, *arguments: object) -> None:
        try:
            write(*arguments)
        except OSError as error:
            failures.append(error)

    if "save" in asked:
        attempt(report.save, asked.pop("save"))
    with contextlib.suppress(BrokenPipeError):
        print(report.text(), flush=True)
    for flag, path in asked.items():
        attempt(_write, flag, getattr(report, flag)(), path)
    if failures:
        if report.work is not None and options.command != "show":
            vars(failures[0]).setdefault("result", report.work)
        raise failures[0]
