"""The `qlearn` command."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from .._support.files import Busy
from .commands import COMMANDS
from .outputs import rescue
from .parser import build_parser

_MISTAKES = (ValueError, TypeError, OSError, ImportError, MemoryError, OverflowError, Busy)


def main(arguments: Sequence[str] | None = None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # for the arrows
    options = build_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*nothing was trained")  # the summary says so
            COMMANDS[options.command](options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # nothing more to flush
        return 141
    except KeyboardInterrupt:
        checkpoint = getattr(options, "checkpoint", None)
        hint = f": the same command carries on from {checkpoint}" if checkpoint else ""
        print(f"qlearn: interrupted{hint}", file=sys.stderr)
        return 130
    except _MISTAKES as error:
        named = isinstance(error, OSError) and error.filename and error
        cause = named and getattr(named, "reason", named.strerror)  # Without the advice for Python.
        message = f"{named.filename}: {cause}" if named else str(error)
        print("qlearn:", *(message + rescue(error)).split(), file=sys.stderr)
        return 1
    return 0
