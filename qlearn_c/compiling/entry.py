"""Compiling the functions around a user's own, which C calls. Importing this needs Numba."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core.ccallback import CFunc
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
"""Only compiled code calls these functions, and wrappers for others take long to compile."""


def inlined(function: Any) -> Any:
    return numba.njit(function, forceinline=True, **NO_WRAPPERS)


class _Lower(Lower):  # type: ignore[misc]
    """Numba's own entry for C makes a second call, which costs a tenth of a short step."""

    def post_lower(self) -> None:
        super().post_lower()
        own, typed = self.fndesc, self.context.get_value_type
        kind = ir.FunctionType(typed(own.restype), list(map(typed, own.argtypes)))
        entry = ir.Function(self.module, kind, own.llvm_cfunc_wrapper_name)
        builder, self.function.linkage = ir.IRBuilder(entry.append_basic_block()), "internal"
        _, result = self.context.call_conv.call_function(
            builder, self.function, own.restype, own.argtypes, entry.args
        )
        builder.ret(result)

    def create_cfunc_wrapper(self) -> None:
        """`post_lower` has made it."""


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "qlearn_c_lowering", _Lower


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(_Lowering if p is NativeLowering else p, n) for p, n in manager.passes]
        manager.finalize()
        return [manager]


def for_c(function: Any, signature: object) -> CFunc:
    """Compiles a function that lets no exception out."""
    return numba.cfunc(signature, forceinline=True, pipeline_class=_Compiler)(function)
