"""Two things that Numba's compiler will not do unasked: prefetch, and keep sums in registers.

Both are written in LLVM's portable vector types, so they suit any CPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dsie_torch.jit import inline_kernel

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)


@intrinsic
def _prefetch(_: Any, array: Any, position: Any) -> tuple[Any, Callable]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(array, types.int64), generate


@inline_kernel
def prefetch(array: np.ndarray, position: int) -> None:
    """Start to load `array.flat[position]`. Any position is safe."""
    _prefetch(array, position)  # type: ignore[call-arg]


def _summer(vectors: int) -> Any:
    """`out[first:][: vectors * LANES] = weight[ids, first:][:, : vectors * LANES].sum(0)`.

    A vector that would pass the end of a row moves back to end with it.
    """

    @intrinsic
    def add(_: Any, weight: Any, ids: Any, out: Any, first: Any) -> tuple[Any, Callable]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            table, rows, target = (
                context.make_array(kind)(context, builder, value)
                for kind, value in zip((weight, ids, out), arguments, strict=False)
            )
            number, width = cgutils.intp_t, builder.extract_value(table.shape, 1)
            last, columns = builder.sub(width, number(LANES)), []
            for vector in range(vectors):
                column = builder.add(arguments[3], number(vector * LANES))
                columns.append(builder.select(builder.icmp_signed("<", column, last), column, last))

            def vector_at(row: Any, column: Any) -> Any:
                return builder.bitcast(builder.gep(row, [column]), _VECTOR.as_pointer())

            sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in columns]
            with cgutils.for_range(builder, rows.nitems) as loop:
                feature = builder.sext(builder.load(builder.gep(rows.data, [loop.index])), number)
                row = builder.gep(table.data, [builder.mul(feature, width)])
                for total, column in zip(sums, columns, strict=True):
                    values = builder.load(vector_at(row, column), align=4)
                    builder.store(builder.fadd(builder.load(total), values), total)
            for total, column in zip(sums, columns, strict=True):
                builder.store(builder.load(total), vector_at(target.data, column), align=4)

        return types.void(weight, ids, out, types.int64), generate

    return add


_sum_1, _sum_3, _sum_7 = map(_summer, (1, 3, 7))


@inline_kernel
def sum_rows_into(weight: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = weight[ids].sum(0)`, for C-ordered float32 arrays. No bounds are checked."""
    if len(out) < LANES:
        for column in range(len(out)):
            total = np.float32(0)
            for row in ids:
                total += weight[np.uint64(row), column]
            out[column] = total
        return
    first = 0
    while len(out) - first > 3 * LANES:
        _sum_7(weight, ids, out, first)
        first += 7 * LANES
    if len(out) - first > LANES:
        _sum_3(weight, ids, out, first)
    elif len(out) > first:
        _sum_1(weight, ids, out, first)
