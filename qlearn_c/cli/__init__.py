"""The `qlearn` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from .commands import COMMANDS
from .parser import build_parser

_MISTAKES = (ValueError, TypeError, OSError, ImportError, MemoryError, OverflowError)


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # for the arrows
    try:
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
        message = f"{named.filename}: {named.strerror}" if named else str(error)
        print("qlearn:", *message.split(), file=sys.stderr)
        return 1
    return 0
