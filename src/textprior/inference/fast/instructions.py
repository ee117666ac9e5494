"""How the kernels are compiled, and two instructions that numba would not find by itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from textprior.inference.hashing import BUCKET
from textprior.runtime.compiling import jit

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise ImportError("the kernels cannot run as Python")


def given(scalar: Any, dimensions: int = 1) -> Any:
    """Return the type of an array that a kernel only reads."""
    return types.Array(scalar, dimensions, "C", readonly=True)


CODES, INTS, LONGS = given(types.uint32), given(types.int32), given(types.int64)
WIDE, DIGITS = given(types.uint64), given(types.uint64, 2)
FLOATS, DOUBLES = given(types.float32), given(types.float64)
OUT, KEYS, PLACES = types.float64[:, ::1], types.uint64[::1], types.int32[::1]  # these are written
NARROW = 8  # so few columns are added up two at a time, in registers, and more as vectors

_intrinsic: Callable[..., Any] = extending.intrinsic  # callers leave out the first argument


@_intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Ask for the memory at this flat place, which need not exist, and go on without it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, keep, data

    return types.void(array, place), generate


@_intrinsic
def match(typing: Any, table: Any, slot: Any, mark: Any, low: Any) -> Any:
    """The low bits of the entry, in the bucket from the slot, whose others are the mark's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), BUCKET)
        marks, lows = (
            builder.shuffle_vector(
                builder.insert_element(vector(None), one, cgutils.int32_t(0)),
                vector(None),
                ir.VectorType(cgutils.int32_t, BUCKET)(None),
            )
            for one in arguments[2:]
        )
        data = context.make_array(table)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        entries = builder.xor(builder.load(address, align=8), marks)
        other = builder.icmp_unsigned("!=", builder.lshr(entries, lows), vector(None))
        kind = ir.FunctionType(ir.IntType(64), [vector])
        name = f"llvm.vector.reduce.and.v{BUCKET}i64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [builder.or_(entries, builder.sext(other, vector))])

    return types.uint64(table, slot, mark, low), generate


def kernel(*argument_types: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function at once, for these types."""
    return partial(jit, signature=argument_types)


def inlined(function: Callable[..., Any]) -> Any:
    """Return a function whose code numba writes into each kernel that calls it."""
    return numba.njit(inline="always")(function)
