"""Machine code, as this process calls it and a later one loads it. Importing this needs Numba."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import _qlearn_c
import llvmlite
import numba
import numpy as np
from llvmlite import binding
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from .._support import cache
from .._support.native import ffi, lib
from . import interrupts
from .snapshot import MODULE_NAME

_DECLARED = re.compile(
    r'^(?:declare [^@\n]*@"?([^("]+)"?\(|@"?([^" ]+)"? = external )', re.MULTILINE
)
_PACKAGE = re.compile(r"^@\"?_ZN08NumbaEnv(\d+)(\w+)", re.MULTILINE)
_KEYED = {"numba", "numpy", "qlearn_c", MODULE_NAME, "_3cdynamic_3e"}
"""The packages whose functions a key covers. The last is that of code which Numba generates."""
_ABORTS = {"Py_FatalError", "numba_fatal_error"}
"""Linear algebra calls these if SciPy has since been removed."""
_OF_THIS_PROCESS = re.compile(r'inttoptr \(i64 \d{6}|load [^\n]*@"?_ZN08NumbaEnv')
"""An address within the code, or the use of Python objects that Numba keeps beside it."""

# Compiled code knows these by name, since their addresses differ from one process to the next.
for _name, _address in {
    **{
        n: ffi.addressof(lib, n)
        for n in ("ql_overdue", "ql_walk_count", "ql_walk_uniform", "ql_walk_below")
    },
    "ql_patience": interrupts.patience,
    "ql_should_stop": interrupts.should_stop(),
}.items():
    binding.add_symbol(_name, int(ffi.cast("uintptr_t", _address)))


class Function(NamedTuple):
    address: int
    owner: object
    """The code lives as long as this does."""


class _Code(NamedTuple):
    name: str
    needs: list[str]
    """The symbols that it takes from the process."""
    content: str
    """An object file, in hexadecimal."""


@functools.cache
def _toolchain() -> object:
    """Returns all but the user's functions that the machine code depends on."""
    versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
    switches = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_"))
    files = [Path(_qlearn_c.__file__), *sorted(Path(__file__).parents[1].rglob("*.py"))]
    own = [(str(each), (status := each.stat()).st_size, status.st_mtime_ns) for each in files]
    return versions, switches, own, cpu_target.target_context.codegen().magic_tuple()


def _portable(compiled: Any) -> _Code | None:
    """Returns None for code that another process could not safely run."""
    text = compiled.inspect_llvm()
    if compiled._library.has_dynamic_globals or _OF_THIS_PROCESS.search(text):
        return None
    names = (function or variable for function, variable in _DECLARED.findall(text))
    needs = [name for name in names if not name.startswith("llvm.")]
    packages = {name[: int(length)] for length, name in _PACKAGE.findall(text)}
    if packages - _KEYED or _ABORTS.intersection(needs):
        return None
    return _Code(compiled.native_name, needs, compiled._library._get_compiled_object().hex())


def _load(code: _Code) -> Function | None:
    """Each gets an engine of its own, since two processes may give different functions one name."""
    with global_compiler_lock:
        rtsys.initialize(cpu_target.target_context)
        if not all(map(binding.address_of_symbol, code.needs)):  # LLVM would abort.
            return None
        machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine()
        engine = binding.create_mcjit_compiler(
            binding.parse_assembly(""), machine, use_lmm=config.USE_LLVMLITE_MEMORY_MANAGER
        )
        engine.add_object_file(binding.ObjectFileRef.from_data(bytes.fromhex(code.content)))
        engine.finalize_object()
        address = engine.get_function_address(code.name)
    return Function(address, engine) if address else None


def functions_for(key: object, compile_all: Callable[[], Sequence[Any]]) -> list[Function]:
    """Returns the functions from the cache, or else the `numba.cfunc`s of `compile_all`."""
    key = key, _toolchain()
    loaded = [_load(_Code(*each)) for each in json.loads(cache.read(key) or "[]")]
    if loaded and all(loaded):
        return [each for each in loaded if each]
    compiled = compile_all()
    portable = [code for each in compiled if (code := _portable(each))]
    if compiled and len(portable) == len(compiled):
        cache.write(key, json.dumps(portable).encode())
    return [Function(each.address, each) for each in compiled]
