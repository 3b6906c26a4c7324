"""Numba's compiler, with less wasted work. The first use of each kernel waits for it.

Numba treats a helper as a whole program: it links in the helper's own helpers, optimises all that,
and makes machine code that nothing will call. So a helper five calls deep is optimised six times.
Here a helper is only tidied, and the kernel that inlines it is optimised once.
"""

import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _NoMachineCode:
    def set_env(self, name: str, environment: Any) -> None:
        """Numba would write an address into the machine code here."""


class _HelperLibrary(codegen.JITCodeLibrary):
    """A helper's LLVM code, which is only ever linked into kernels."""

    codegen = _NoMachineCode()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self._codegen.target_data)
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """The kernel does this."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        target = self.state.targetctx.codegen()
        self.state.library = _HelperLibrary(target, function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(compiler.Compiler):
    """Pauses the garbage collector, which would spend a tenth of the time on live objects."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
