"""How kernels are compiled, and two vector instructions that numba would not find by itself.

Classes are often too few for a loop over them to be vectorised with profit. `gather` and
`scatter` treat up to LANES classes as one masked vector, and keep it in a register for a whole
sparse row. On CPUs without masked vectors LLVM splits them into scalars.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

from textprior.runtime.compiling import jit

# Typed loosely, because callers leave out an intrinsic's first argument.
intrinsic: Callable[..., Any] = extending.intrinsic

LANES = 16
# Unsigned subscripts spare numba its test for negative ones.
unsigned: Any = np.uintp
# Sums may be reordered, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on its first use, with fast floating-point arithmetic."""
    return jit(function, fastmath=_FAST_MATH, error_model="numpy")


class _Emitter:
    """LLVM code for the arguments (vector, matrix, indices, values, start, end, first)."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any):
        self.context, self.builder, self.types = context, builder, signature.args
        self.vector, self.matrix, self.indices, self.values = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(self.types[:4], args[:4], strict=True)
        )
        self.start, self.end, self.first = (
            context.cast(builder, number, kind, types.intp)
            for kind, number in zip(self.types[4:], args[4:], strict=True)
        )
        self.scalar = self.types[1].dtype
        self.lanes = ir.VectorType(context.get_value_type(self.scalar), LANES)
        self.width = builder.extract_value(self.matrix.shape, 1)
        left = self.spread(builder.sub(self.width, self.first))
        self.mask = builder.icmp_signed("<", left.type(list(range(LANES))), left)

    def spread(self, scalar: Any) -> Any:
        one = self.builder.insert_element(
            ir.VectorType(scalar.type, LANES)(None), scalar, cgutils.int32_t(0)
        )
        return self.builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, LANES)(None))

    def entries(self) -> Any:
        return cgutils.for_range(self.builder, self.end, start=self.start)

    def entry(self, position: Any) -> tuple[Any, Any]:
        """(address of the lanes in the entry's matrix row, the entry's value in every lane)."""
        build, cast = self.builder, self.context.cast
        index = build.load(build.gep(self.indices.data, [position]))
        value = build.load(build.gep(self.values.data, [position]))
        row = build.mul(cast(build, index, self.types[2].dtype, types.intp), self.width)
        address = build.gep(self.matrix.data, [build.add(row, self.first)])
        return address, self.spread(cast(build, value, self.types[3].dtype, self.scalar))

    def vector_address(self) -> Any:
        return self.builder.gep(self.vector.data, [self.first])

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        product = self.builder.fmul(a, b, flags=["contract"])
        return self.builder.fadd(product, c, flags=["contract"])

    def load(self, address: Any) -> Any:
        return self._masked("load", self.lanes, [*self._place(address), self.lanes(None)])

    def store(self, lanes: Any, address: Any) -> None:
        self._masked("store", ir.VoidType(), [lanes, *self._place(address)])

    def _place(self, address: Any) -> list[Any]:
        alignment = cgutils.int32_t(self.scalar.bitwidth // 8)
        return [self.builder.bitcast(address, self.lanes.as_pointer()), alignment, self.mask]

    def _masked(self, action: str, result: Any, args: list[Any]) -> Any:
        name = f"llvm.masked.{action}.v{LANES}f{self.scalar.bitwidth}.p0"
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )


def _signature(vector: Any, matrix: Any, indices: Any, values: Any, *numbers: Any) -> Any:
    contiguous = all(array.layout == "C" for array in (vector, matrix, indices, values))
    if not (contiguous and vector.dtype == matrix.dtype):
        raise TypeError("The arrays must be contiguous, and vector and matrix of one type.")
    return types.void(vector, matrix, indices, values, *numbers)


@intrinsic
def gather(
    typing: Any, out: Any, matrix: Any, indices: Any, values: Any, start: Any, end: Any, first: Any
) -> Any:
    """out[k] = Σ_p values[p]·matrix[indices[p], k], for start ≤ p < end and LANES k from first."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        total = cgutils.alloca_once_value(emit.builder, emit.lanes(None))
        with emit.entries() as loop:
            address, value = emit.entry(loop.index)
            added = emit.multiply_add(value, emit.load(address), emit.builder.load(total))
            emit.builder.store(added, total)
        emit.store(emit.builder.load(total), emit.vector_address())

    return _signature(out, matrix, indices, values, start, end, first), generate


@intrinsic
def scatter(
    typing: Any, step: Any, matrix: Any, indices: Any, values: Any, start: Any, end: Any, first: Any
) -> Any:
    """matrix[indices[p], k] += values[p]·step[k], for start ≤ p < end and LANES k from first."""

    def generate(*call: Any) -> None:
        emit = _Emitter(*call)
        lanes = emit.load(emit.vector_address())
        with emit.entries() as loop:
            address, value = emit.entry(loop.index)
            emit.store(emit.multiply_add(value, lanes, emit.load(address)), address)

    return _signature(step, matrix, indices, values, start, end, first), generate
