"""The few machine operations that Numba has no words for.

Numba does not see a change here from the cached loops that use it: after editing this file,
delete compiled/__pycache__.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which mypy cannot know

LANE_BYTES = 256  # eight AVX2 registers: enough independent sums to hide the latency of an FMA
INDEX_MASK = 2**12 - 1  # the low bits of a `ranked` key


class Lanes(types.Type):
    """LANE_BYTES of floats that stay in registers across a loop."""

    def __init__(self, element: Any) -> None:
        self.element = element
        self.count = LANE_BYTES * 8 // element.bitwidth
        super().__init__(f"Lanes({element})")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    lanes = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer())


@intrinsic
def zero_lanes(_: Any, like: Any) -> Any:
    """Zeros of the element type of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(like.dtype)(like), emit


@intrinsic
def add_product(_: Any, total: Any, factor: Any, array: Any, offset: Any) -> Any:
    """total + factor * array[offset : offset + lanes]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, scalar, values, start = arguments
        loaded = builder.load(_address(context, builder, array, values, start), align=4)
        first = builder.insert_element(ir.Constant(sums.type, None), scalar, cgutils.int32_t(0))
        everywhere = ir.Constant(ir.VectorType(cgutils.int32_t, total.count), None)
        product = builder.fmul(
            builder.shuffle_vector(first, first, everywhere), loaded, flags=["contract"]
        )
        return builder.fadd(sums, product, flags=["contract"])

    return total(total, array.dtype, array, types.intp), emit


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """array[offset : offset + lanes] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, start, stored = arguments
        builder.store(stored, _address(context, builder, array, values, start), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def power_of_two(_: Any, whole: Any) -> Any:
    """2 ** whole, for a whole float in the normal range, written straight into the exponent."""
    bias, mantissa_bits = {32: (127, 23), 64: (1023, 52)}[whole.bitwidth]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        bits = ir.IntType(whole.bitwidth)
        # Adding 2 ** mantissa_bits leaves the biased exponent in the low bits.
        low = builder.bitcast(builder.fadd(value, value.type(2.0**mantissa_bits + bias)), bits)
        return builder.bitcast(builder.shl(low, bits(mantissa_bits)), value.type)

    return whole(whole), emit


@intrinsic
def ranked(_: Any, value: Any, index: Any) -> Any:
    """An integer that sorts as the float32 `value` does, to 11 bits, and ends in `index`.

    A maximum over such keys is an arg-max that vectorises.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = cgutils.int32_t
        bits = builder.bitcast(arguments[0], word)
        ordered = builder.xor(bits, builder.lshr(builder.ashr(bits, word(31)), word(1)))
        return builder.or_(builder.and_(ordered, word(~INDEX_MASK)), arguments[1])

    return types.int32(types.float32, types.int32), emit


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """max of two int32, which Numba's own would widen."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *arguments), *arguments)

    return types.int32(types.int32, types.int32), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading array[offset] into the CPU's cache. Any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        number = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, number(0), number(3), number(1)])  # read, keep, data

    return types.void(array, types.intp), emit
