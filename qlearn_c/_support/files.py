"""Writing a file so that a kill or a full disk leaves the previous one whole."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt

    def _lock(file: BinaryIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: BinaryIO) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


PathLike = str | os.PathLike[str]

_PATIENCE = 2.0
"""Seconds to wait for another program, such as a virus scanner, to close a file."""

_claimed: set[tuple[int, Path]] = set()
"""The system's locks tell processes apart, but not the threads of one."""
_claiming = threading.Lock()


class Busy(RuntimeError):
    """Another call is using the file."""


class HeldOpen(PermissionError):
    """Windows replaces no file that another program has open."""


def is_special(path: PathLike) -> bool:
    """Whether it is a pipe, a device or a folder."""
    return os.path.exists(path) and not os.path.isfile(path)


def _beside(path: PathLike, ending: str) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name[:50]}.{ending}")


@contextlib.contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except HeldOpen:
        raise
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


def check_writable(path: PathLike) -> None:
    """Raises the error that `replacing` would, as far as it can be known ahead."""
    with _blaming(path):
        if os.path.isdir(path):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not is_special(path):
            with contextlib.suppress(FileNotFoundError):
                os.stat(path)  # the name may be too long
            draft = _beside(path, f"{os.urandom(4).hex()}.part")
            draft.touch(exist_ok=False)
            draft.unlink()
        elif not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _replace(draft: Path, target: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return os.replace(draft, target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in (5, 32) or not os.access(target, os.W_OK):
                raise
            if time.monotonic() > deadline:
                advice = "another program has it open: close it there, or use another path"
                raise HeldOpen(errno.EACCES, advice, os.fspath(target)) from error
        time.sleep(0.02)


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the path's place once it is complete and on disk."""
    if is_special(path):  # it must not be replaced, and may only pretend to seek
        with _blaming(path), open(path, "wb") as device, io.BytesIO() as buffer:
            yield buffer
            device.write(buffer.getvalue())
        return

    target, draft = Path(os.path.realpath(path)), _beside(path, f"{os.urandom(4).hex()}.part")
    try:
        with _blaming(path):
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _locked(marker: Path) -> BinaryIO | None:
    """The marker, open and locked, or None if another process holds it."""
    while True:
        file = open(marker, "ab")  # noqa: SIM115
        try:
            _lock(file)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                file.close()
                return None
            return file  # this file system has no locks
        with contextlib.suppress(FileNotFoundError):  # its last holder may just have removed it
            if os.path.samestat(os.fstat(file.fileno()), marker.stat()):
                return file
        file.close()


@contextlib.contextmanager
def claiming(path: PathLike) -> Iterator[None]:
    """Keeps other processes and threads from claiming the path. A kill ends the claim."""
    target = Path(os.path.realpath(path))
    marker = target.with_name(f".{target.name[-240:]}.lock")
    claim = os.getpid(), marker
    with _claiming, _blaming(path):
        if claim in _claimed or (file := _locked(marker)) is None:
            raise Busy(
                f"{path} is in use by another call: wait for that to end, or use another path"
            )
        _claimed.add(claim)
    try:
        yield
    finally:
        with _claiming, file:
            _claimed.discard(claim)
            if sys.platform == "win32":  # it removes no open file, and so none that is claimed anew
                file.close()
            with contextlib.suppress(FileNotFoundError, PermissionError):
                marker.unlink()
