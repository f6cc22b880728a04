"""A compiler pass that puts checks into a user's function. Importing this needs Numba.

Where Numba's answer would differ from Python's, or Python would raise, the compiled call fails.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler import CompilerBase, DefaultPassBuilder, StateDict
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.untyped_passes import LiteralUnroll

from . import checks
from .constants import ListAsArray
from .entry import NO_WRAPPERS
from .reductions import BY_FUNCTION, BY_METHOD

_TO_INT = (int, round, np.int64, math.floor, math.ceil, math.trunc)
_COMPARISONS = (
    operator.lt,
    operator.le,
    operator.gt,
    operator.ge,
    operator.eq,
    operator.ne,
    operator.not_,
)
_KEEP_LOW_BITS = (
    *(operator.add, operator.sub, operator.mul),
    *(operator.lshift, operator.and_, operator.or_, operator.xor),
)
"""The low bits of their results depend only on the low bits of their operands."""


def checked(function: object) -> Dispatcher:
    """Returns the function, to be compiled with every check."""
    options = {"boundscheck": True, "forceinline": True, **NO_WRAPPERS}
    return numba.njit(function, pipeline_class=_Compiler, **options)


class _Rewriter:
    def __init__(self, function: ir.FunctionIR) -> None:
        self._function, self._blocks = function, function.blocks
        function._definitions = build_definitions(self._blocks)
        self._entry = self._blocks[min(self._blocks)]
        self._wrapping = self._used_for_low_bits()
        self._flags = {name: self._variable(self._entry.loc) for name in self._maybe_unassigned()}
        self._body: list[ir.Stmt] = []

    def _variable(self, place: ir.Loc) -> ir.Var:
        return self._entry.scope.redefine("$check", place)

    def _constant(self, variable: ir.Var) -> object:
        """Returns the value of a literal, a global or a module's attribute, or else None."""
        source = guard(get_definition, self._function, variable)
        if getattr(source, "op", None) == "getattr":
            module = self._constant(source.value)
            return getattr(module, source.attr, None) if isinstance(module, type(math)) else None
        return source.value if isinstance(source, ir.Const | ir.Global | ir.FreeVar) else None

    def _operation(self, statement: ir.Stmt) -> tuple[Any, list[ir.Var]]:
        """Returns the operator or function that the statement applies, and its operands."""
        value = getattr(statement, "value", None) if isinstance(statement, ir.Assign) else None
        kind = value.op if isinstance(value, ir.Expr) else None
        if value is not None and kind in ("binop", "inplace_binop"):
            return value.fn if kind == "binop" else value.immutable_fn, [value.lhs, value.rhs]
        if value is not None and kind == "unary":
            return value.fn, [value.value]
        if value is not None and kind == "call" and callable(called := self._constant(value.func)):
            if called is pow and len(value.args) == 2:
                return operator.pow, value.args
            return called, value.args
        return None, []

    def _statements(self) -> Iterator[ir.Stmt]:
        return (statement for block in self._blocks.values() for statement in block.body)

    def _cuts_high_bits(self, applied: object, operands: list[ir.Var]) -> bool:
        if applied is operator.and_:
            return any(type(mask) is int and mask >= 0 for mask in map(self._constant, operands))
        modulus = self._constant(operands[1]) if applied is operator.mod else None
        return type(modulus) is int and modulus.bit_count() == 1

    def _used_for_low_bits(self) -> set[str]:
        """Returns the variables that may overflow, as in a hash, since `&` or `%` cuts them."""
        uses: list[tuple[str, str | None]] = []
        for statement in self._statements():
            applied, operands = self._operation(statement)
            if self._cuts_high_bits(applied, operands):
                continue
            copies = isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Var)
            into = statement.target.name if copies or applied in _KEEP_LOW_BITS else None
            uses += [(name, into) for name in _names_read(statement)]
        names: set[str] = set(self._function._definitions)
        while exact := {name for name, into in uses if name in names and into not in names}:
            names -= exact
        return names

    def _maybe_unassigned(self) -> list[str]:
        """Returns the user's variables that are read on some path before they are assigned."""
        graph = compute_cfg_from_blocks(self._blocks)
        own = {name for name in self._function._definitions if not name.startswith("$")}
        lacking, found = {min(self._blocks): own}, set()
        pending = list(lacking)
        while pending:
            missing = set(lacking[label := pending.pop()])
            for statement in self._blocks[label].body:
                found |= missing.intersection(_names_read(statement))
                if isinstance(statement, ir.Assign):
                    missing.discard(statement.target.name)
            for successor, _ in graph.successors(label):
                if not missing <= lacking.setdefault(successor, set()):
                    lacking[successor] |= missing
                    pending.append(successor)
        return sorted(found)

    def _call(self, function: object, place: ir.Loc, *arguments: ir.Var) -> ir.Var:
        called, result = self._variable(place), self._variable(place)
        self._body.append(ir.Assign(ir.Global("check", function, place), called, place))
        self._body.append(ir.Assign(ir.Expr.call(called, arguments, (), place), result, place))
        return result

    def _one(self, place: ir.Loc) -> ir.Var:
        self._body.append(ir.Assign(ir.Const(1.0, place), one := self._variable(place), place))
        return one

    def _is_comparison(self, variable: ir.Var) -> bool:
        source = guard(get_definition, self._function, variable)
        return getattr(source, "op", None) in ("binop", "unary") and source.fn in _COMPARISONS

    def _is_negated(self, variable: ir.Var) -> bool:
        source, constant = guard(get_definition, self._function, variable), self._constant(variable)
        negates = getattr(source, "op", None) == "unary" and source.fn is operator.neg
        return negates or (isinstance(constant, int) and constant < 0)

    def _list_depth(self, variable: ir.Var) -> int:
        """Returns how many levels a list from outside has, or a slice or a row of one; else 0."""
        if isinstance(constant := self._constant(variable), ListAsArray):
            return constant.ndim
        source = guard(get_definition, self._function, variable)
        if getattr(source, "op", None) not in ("getitem", "static_getitem"):
            return 0
        given = source.index if source.op == "getitem" else source.index_var
        index = given and guard(get_definition, self._function, given)
        slices = getattr(index, "op", None) == "call" and self._constant(index.func) is slice
        return max(0, self._list_depth(source.value) - (not slices))

    def _refuse_list_arithmetic(
        self, applied: object, operands: list[ir.Var], place: ir.Loc
    ) -> None:
        others = [each for each in operands if not self._list_depth(each)]
        if applied is operator.add and not others:
            raise TypeError(f"{place.short()}: {checks.LISTS_ARE_ARRAYS}")
        if applied is operator.mul and len(others) == 1:
            self._call(checks.no_repetition, place, *others)

    def _speed_up(self, call: ir.Expr, applied: object, place: ir.Loc) -> ir.Expr | ir.Var:
        """Returns the call, or the result of a quicker reduction."""
        method = guard(get_definition, self._function, call.func)
        if getattr(method, "op", None) == "getattr" and not call.args and not applied:
            quicker, arguments = BY_METHOD.get(method.attr), [method.value]
        else:
            quicker, arguments = next((q for f, q in BY_FUNCTION if f is applied), None), call.args
        if not quicker or len(arguments) != 1 or call.kws or call.vararg or call.varkwarg:
            return call
        return self._call(quicker, place, *arguments)

    def _add(self, statement: ir.Stmt) -> None:
        """Appends the statement to the block under way, with the checks that it needs."""
        place, (applied, operands) = statement.loc, self._operation(statement)
        for name in self._flags.keys() & _names_read(statement):
            self._call(checks.is_true, place, self._flags[name], self._flags[name])
        fields = getattr(applied, "_fields", ())
        if (
            fields
            and not statement.value.vararg
            and len(operands) + len(statement.value.kws) < len(fields)
        ):
            raise TypeError(f"{place.short()}: Numba needs every field of {applied.__name__} given")
        if applied in (operator.add, operator.mul):
            self._refuse_list_arithmetic(applied, operands, place)
        if applied is operator.pow and self._is_negated(operands[1]):  # Python gives a float
            operands = [self._call(checks.as_real, place, operands[0]), operands[1]]
            statement.value = ir.Expr.binop(operator.pow, *operands, place)
        elif applied is operator.pow:
            self._call(checks.not_negative, place, operands[1], operands[1])
        elif applied in (operator.lshift, operator.rshift):
            self._call(checks.shift_count, place, *operands)
        elif operands and applied in (operator.neg, abs, operator.floordiv):
            self._call(checks.negatable, place, operands[0], operands[0])
        elif applied in _TO_INT and len(operands) == 1 and not statement.value.kws:
            self._call(checks.fits_an_int, place, *operands, *operands)
            statement.value.args = [self._call(checks.as_int64, place, *operands)]
        elif applied is float and operands and self._is_comparison(operands[0]):
            # Numba has no float of a bool.
            statement.value = ir.Expr.binop(operator.mul, operands[0], self._one(place), place)
        elif applied is operator.sub:
            self._call(checks.no_borrow, place, *operands)
        if applied in checks.OVERFLOWS and statement.target.name not in self._wrapping:
            self._call(checks.OVERFLOWS[applied], place, *operands)

        if isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "call":
            statement.value = self._speed_up(statement.value, applied, place)

        self._body.append(statement)
        if not isinstance(statement, ir.Assign):
            return
        if operands and (applied is operator.pow or getattr(applied, "__module__", 0) == "math"):
            self._call(checks.in_domain, place, statement.target, operands[0])
        if len(operands) == 1 and getattr(applied, "__module__", 0) == "math":
            self._call(checks.in_range, place, statement.target, operands[0])
        masks = [self._constant(each) for each in operands if applied is operator.and_]
        if any(type(mask) is int and mask >= 2**63 for mask in masks):
            self._call(checks.not_negative, place, statement.target, statement.target)
        if (flag := self._flags.get(statement.target.name)) is not None:
            self._body.append(ir.Assign(ir.Const(True, place), flag, place))
        inner = statement.value.value if isinstance(statement.value, ir.Global) else None
        if isinstance(inner, Dispatcher) and not inner.targetoptions.get("boundscheck"):
            statement.value.value = checked(inner.py_func)  # Numba made it of an inner function

    def rewrite(self) -> None:
        for label, block in self._blocks.items():
            self._body = []
            if block is self._entry:
                unset = ir.Const(False, block.loc)
                self._body += [ir.Assign(unset, flag, block.loc) for flag in self._flags.values()]
            for statement in block.body:
                # Every loop has a jump that does not lead to a higher label.
                if statement is block.terminator and _jumps_back(statement, label):
                    self._call(checks.not_interrupted, statement.loc)
                self._add(statement)
            block.body = self._body
        self._function._definitions = build_definitions(self._blocks)


def _jumps_back(terminator: ir.Stmt, label: int) -> bool:
    return any(target <= label for target in terminator.get_targets())


def _names_read(statement: ir.Stmt) -> set[str]:
    source = statement.value if isinstance(statement, ir.Assign) else statement
    if isinstance(source, ir.Var):
        return {source.name}
    return {each.name for each in source.list_vars()} if isinstance(source, ir.Inst) else set()


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddChecks(FunctionPass):  # type: ignore[misc]
    _name = "qlearn_c_checks"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: StateDict) -> bool:
        _Rewriter(state.func_ir).rewrite()
        return True


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_AddChecks, LiteralUnroll)
        passes.finalize()
        return [passes]
