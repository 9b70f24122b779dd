"""Compile a kernel's callees once, as part of it.

Numba gives each callee wrappers for Python and C, optimises it and makes machine code for it, then
does the last two again inside every caller above it. That was two thirds of all compiling.
"""

from collections.abc import Callable
from typing import Any

from numba.core import compiler, types
from numba.core.cgutils import unpack_tuple
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher
from numba.core.typing import make_concrete_template
from numba.extending import intrinsic

_Dispatcher: Any = CPUDispatcher  # its annotations omit what is used here


class _Draft(JITCodeLibrary):
    """Code that never runs as it is: the outermost kernel links it and optimises it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Leaf(_Dispatcher):
    """A kernel with no reference counts, which only optimised code could have pruned."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._drafts: dict[tuple, Any] = {}

    def get_call_template(self, args: Any, kws: Any) -> tuple:
        """Numba asks this of a callee. Each constant argument would be compiled for by itself."""
        named, args = self.fold_argument_types(args, kws)
        args = tuple(map(types.unliteral, args))
        if args not in self._drafts:
            flags: Any = compiler.Flags()
            context = self.targetctx
            self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            draft = _Draft(context.codegen(), self.__name__)
            made = compiler.compile_extra(
                self.typingctx, context, self.py_func, args, None, flags, {}, draft
            )
            context.insert_user_function((self, args), made.fndesc, [draft])
            self._drafts[args] = made.signature
        return make_concrete_template(self.__name__, self, [self._drafts[args]]), named, args, {}

    def get_overload(self, args: tuple) -> tuple:
        return self, args

    def address(self, *arguments: Any) -> int:
        """Where `call_at` finds the machine code for arguments of exactly these types."""
        kinds = tuple(map(self.typeof_pyval, arguments))
        self.compile(kinds)
        made = self.overloads[kinds]
        assert made.signature.return_type == types.int64
        return made.library.get_pointer_to_function(made.fndesc.mangled_name)


@intrinsic
def call_at(_: Any, address: Any, arguments: Any) -> tuple[Any, Callable]:
    """For a parallel loop, which would optimise a callee that it can see three more times."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = types.int64, arguments.types
        pointer = context.call_conv.get_function_type(*kinds).as_pointer()
        function, given = builder.inttoptr(values[0], pointer), unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, function, *kinds, given)[1]

    return types.int64(types.int64, arguments), generate
