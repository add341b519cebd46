"""Compile a kernel to an object file, with Numba for the first half and LLVM for the second.

Left to itself, Numba optimises in full, and makes machine code of, even the helpers that it then inlines.
Here it only writes LLVM's instructions and simplifies them, and the whole kernel is optimised once.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numba
from llvmlite import binding
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from tallybayes._kernels.entry import entry_module
from tallybayes._kernels.machine_code import ENTRY
from tallybayes._kernels.numba_types import numba_type

# These passes repeat an analysis, or serve closures, `with`, arithmetic on whole arrays, and freeing memory.
_NEEDLESS = ("IRProcessing", "InlineClosureLikes", "WithLifting", "NopythonRewrites", "IRLegalization")
_signatures: dict[tuple[Any, ...], Any] = {}


class _Pipeline(CompilerBase):
    """Runs only those of Numba's passes that kernels need."""

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]


def jitted(function: Callable[..., Any], **options: Any) -> Any:
    """Return Numba's dispatcher for a function that Python never calls."""
    # Kernels allocate nothing, so they need no reference counts; division follows NumPy, so it can vectorise.
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return numba.njit(pipeline_class=_Pipeline, **options)(function)


class _Instructions(JITCodeLibrary):
    """Holds a function's simplified instructions, only to be linked into its callers."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # Setting the passes up takes longer than running them on little.
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _resolved_once(resolve: Callable[..., Any], function: Any, arguments: Any, keywords: Any) -> Any:
    """Return the signature of a call, which is remembered if the arguments' types alone decide it."""
    if keywords or not all(isinstance(each, numba.types.Type) for each in arguments):
        return resolve(function, arguments, keywords)
    if isinstance(function, numba.types.Dispatcher):  # Each constant would get its own copy of a helper.
        arguments = tuple(map(numba.types.unliteral, arguments))
    if (key := (function, *arguments)) not in _signatures:
        _signatures[key] = resolve(function, arguments, keywords)
    return _signatures[key]


@contextmanager
def _writing_only(context: Any) -> Iterator[None]:
    """Keep Numba from optimising and from making machine code. The lock shields the user's own functions."""
    with global_compiler_lock, ExitStack() as stack:

        def replace(owner: Any, name: str, value: Any) -> None:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        if "NUMBA_DISABLE_JIT" in os.environ:
            config.reload_config()  # If it was set late, Numba would notice it halfway through compiling.
        # Users set this for their own code. Kernels cannot run as Python.
        replace(config, "DISABLE_JIT", False)
        context.refresh()  # This compiles Numba's own runtime, which must be able to run.
        replace(context.codegen(), "_library_class", _Instructions)
        replace(context.codegen(), "set_env", lambda name, environment: None)
        # Inference asks again and again what an operator gives, and each time tries dozens of overloads.
        typing = context.typing_context
        replace(typing, "resolve_function_type", partial(_resolved_once, typing.resolve_function_type))
        yield


def object_code(function: Callable[..., Any]) -> bytes:
    """Return an object file that defines `ENTRY`, by which Python calls the kernel."""
    hints = function.__annotations__
    signature = tuple(numba_type(hint) for name, hint in hints.items() if name != "return")
    context = cpu_target.target_context
    with _writing_only(context):
        dispatcher = jitted(function)
        dispatcher.compile(signature)
        result = dispatcher.overloads[signature]
        module = binding.parse_assembly(str(entry_module(result, function.__name__)))
        module.link_in(result.library._get_module_for_linking(), preserve=True)
        for each in (*module.functions, *module.global_variables):
            if not each.is_declaration and each.name != ENTRY:
                each.linkage = "internal"
        module.verify()
        # Whatever NUMBA_OPT says, the helpers' unused addresses must be optimised away.
        passes, builder = context.codegen()._module_pass_manager(opt=3)
        passes.run(module, builder)
        if any(each.name.startswith("numba.dynamic.globals") for each in module.global_variables):
            raise ValueError(f"{function.__name__} holds an address, which no other process could use.")
        return context.codegen()._tm.emit_object(module)
