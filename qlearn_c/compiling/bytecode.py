"""What a function's bytecode does, and which outside names it reads."""

from __future__ import annotations

import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import NamedTuple

Paths = frozenset[tuple[str, ...]]
"""The chains of attributes that are read from one value. The empty chain is the value itself."""

ITSELF: Paths = frozenset([()])

_LOAD_NAME = ("LOAD_GLOBAL", "LOAD_DEREF")
_LOAD_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


class Reads(NamedTuple):
    globals: tuple[str, ...]
    paths: dict[str, Paths]
    """The attributes that the code reads from each global, or variable of a closure."""
    attributes: frozenset[str]
    """The name of every attribute that is read, from any value."""


def instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yields the code's instructions, and then those of the functions defined within it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from instructions(constant)


@functools.lru_cache(maxsize=256)
def reads_of(code: types.CodeType) -> Reads:
    steps = [step for step in instructions(code) if step.opname != "EXTENDED_ARG"]
    paths: dict[str, Paths] = {}
    for start, step in enumerate(steps):
        if step.opname in _LOAD_NAME:
            end = start + 1
            while steps[end].opname in _LOAD_ATTRIBUTE:
                end += 1
            chain = tuple(each.argval for each in steps[start + 1 : end])
            paths[step.argval] = paths.get(step.argval, frozenset()) | {chain}
    return Reads(
        tuple(sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})),
        paths,
        frozenset(step.argval for step in steps if step.opname in _LOAD_ATTRIBUTE),
    )


def attribute_reads(code: types.CodeType) -> Iterator[tuple[str, int]]:
    """Yields each name that may be read as an attribute, with its line.

    The read within `s.total += x` is left out, since its value goes nowhere else.
    """
    lines = {at: line for first, end, line in code.co_lines() for at in range(first, end, 2)}
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for before, step in itertools.pairwise(steps):
        loads = step.opname in _LOAD_ATTRIBUTE and before.opname not in ("COPY", "DUP_TOP")
        if loads or (step.opname == "LOAD_CONST" and isinstance(step.argval, str)):
            yield step.argval, lines.get(step.offset) or code.co_firstlineno
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from attribute_reads(constant)


def _describe_constant(constant: object) -> object:
    if isinstance(constant, types.CodeType):
        return describe_code(constant)
    if isinstance(constant, frozenset):  # its order changes from one process to the next
        return sorted(map(repr, constant))
    return repr(constant)


@functools.lru_cache(maxsize=256)
def describe_code(code: types.CodeType) -> str:
    """Returns all that the interpreter goes by. File, line numbers and docstring are left out."""
    steps = [
        (step.opname, _describe_constant(code.co_consts[step.arg or 0]))
        if step.opcode in dis.hasconst
        else (step.opname, step.arg)
        for step in dis.get_instructions(code)
    ]
    names = code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    starred = code.co_flags & 0x0C  # whether it takes *args, and **kwargs
    return repr((steps, names, counts, starred, getattr(code, "co_exceptiontable", None)))
