"""Compiled code on disk. A file that is missing or damaged only costs a compilation."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from pathlib import Path

from .files import replacing

MOST_BYTES = 128 * 2**20
_SUFFIX, _CHECKSUM = ".qlcode", hashlib.sha256().digest_size


def _path(key: object) -> Path | None:
    """The code is run, so its folder must be one that no other user can write to."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "qlearn_c")
    if not (folder := os.environ.get("QLEARN_C_CACHE", usual if usual.is_absolute() else "")):
        return None
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.stat(folder)
    if sys.platform != "win32" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return None
    return Path(folder, hashlib.sha256(repr(key).encode()).hexdigest() + _SUFFIX)


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def read(key: object) -> bytes | None:
    """Returns what `write` was given for a key of the same `repr`."""
    with contextlib.suppress(OSError):
        if path := _path(key):
            stored = path.read_bytes()
            if stored[:_CHECKSUM] == _checksum(path, stored[_CHECKSUM:]):
                with contextlib.suppress(OSError):
                    os.utime(path)
                return stored[_CHECKSUM:]
    return None


def write(key: object, content: bytes) -> None:
    """Also deletes the files that were used longest ago, until the rest fit in `MOST_BYTES`."""
    with contextlib.suppress(OSError):
        if not (path := _path(key)):
            return
        with replacing(path) as file:
            file.write(_checksum(path, content) + content)
        room, found = MOST_BYTES, {each: each.stat() for each in path.parent.glob("*" + _SUFFIX)}
        for each in sorted(found, key=lambda each: -found[each].st_mtime_ns):
            if (room := room - found[each].st_size) < 0:
                each.unlink()
