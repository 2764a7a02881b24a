"""The few machine operations that Numba does not offer, written as LLVM intrinsics.

Each intrinsic is called at compile time with the types of its arguments. It returns its signature
and a function `emit`, which generates the instructions.

Numba does not see a change here from the cached loops that use it: after editing this file,
delete compiled/__pycache__.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# Typed as Any because callers leave out an intrinsic's first argument, which mypy cannot know.
intrinsic: Any = extending.intrinsic

# The size of a `Lanes` vector. It fills eight AVX2 registers, which gives enough independent sums
# to hide the latency of a fused multiply-add.
LANE_BYTES = 256

# The low bits of a `ranked` key, which hold the index. An index must therefore be below 4,096.
INDEX_MASK = 2**12 - 1


class Lanes(types.Type):
    """The Numba type of a vector of LANE_BYTES of floats, which stays in registers in a loop."""

    def __init__(self, element: Any) -> None:
        self.element = element
        self.count = LANE_BYTES * 8 // element.bitwidth
        super().__init__(f"Lanes({element})")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    """Tells Numba to represent `Lanes` as an LLVM vector."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    """Emit a pointer to the vector that starts at array[offset]."""
    data = context.make_array(array_type)(context, builder, array).data
    lanes = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer())


@intrinsic
def zero_lanes(_: Any, like: Any) -> Any:
    """Return a vector of zeros with the element type of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(like.dtype)(like), emit


def _lane_update(update: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """Make an intrinsic of (total, scalar, array, offset) that returns a new vector `total`.

    `update` emits it, given the builder, the total, the scalar in every lane, and the vector that
    starts at array[offset].
    """

    def typed(_: Any, total: Any, scalar: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            sums, value, values, start = arguments
            loaded = builder.load(_address(context, builder, array, values, start), align=4)
            in_lane_zero = builder.insert_element(
                ir.Constant(sums.type, None), value, cgutils.int32_t(0)
            )
            broadcast_mask = ir.Constant(ir.VectorType(cgutils.int32_t, total.count), None)
            in_every_lane = builder.shuffle_vector(in_lane_zero, in_lane_zero, broadcast_mask)
            return update(builder, sums, in_every_lane, loaded)

        return total(total, array.dtype, array, types.intp), emit

    return intrinsic(typed)


def _magnitudes(builder: Any, vector: Any) -> Any:
    """Emit the absolute value of each lane."""
    bits = 32 if isinstance(vector.type.element, ir.FloatType) else 64
    name = f"llvm.fabs.v{vector.type.count}f{bits}"
    function_type = ir.FunctionType(vector.type, [vector.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, name), [vector]
    )


@_lane_update
def add_product(builder: Any, total: Any, factor: Any, vector: Any) -> Any:
    """Return total + factor * vector."""
    return builder.fadd(total, builder.fmul(factor, vector, flags=["contract"]), flags=["contract"])


@_lane_update
def subtract_distance(builder: Any, total: Any, value: Any, vector: Any) -> Any:
    """Return total - |value - vector|."""
    return builder.fsub(total, _magnitudes(builder, builder.fsub(value, vector)))


@_lane_update
def move_distance(builder: Any, total: Any, value: Any, vector: Any) -> Any:
    """Return total + |vector| - |value - vector|, which replaces a distance from 0."""
    distances = _magnitudes(builder, builder.fsub(value, vector))
    return builder.fadd(total, builder.fsub(_magnitudes(builder, vector), distances))


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the vector `lanes` into `array`, starting at `offset`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, start, stored = arguments
        builder.store(stored, _address(context, builder, array, values, start), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """Return 2 ** exponent, by writing straight into the exponent bits of a float.

    `exponent` must be a float with an integer value, and the result must be a normal float.
    """
    bias, mantissa_bits = {32: (127, 23), 64: (1023, 52)}[exponent.bitwidth]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        bits = ir.IntType(exponent.bitwidth)
        # Adding 2 ** mantissa_bits leaves the biased exponent in the low bits.
        biased = builder.bitcast(builder.fadd(value, value.type(2.0**mantissa_bits + bias)), bits)
        return builder.bitcast(builder.shl(biased, bits(mantissa_bits)), value.type)

    return exponent(exponent), emit


@intrinsic
def ranked(_: Any, value: Any, index: Any) -> Any:
    """Return an int32 key that sorts as the float32 `value` does and ends in `index`.

    The index replaces the low 12 bits, so only 11 bits of the mantissa are compared. A maximum
    over such keys is an arg-max that vectorises; `key & INDEX_MASK` recovers the index.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = cgutils.int32_t
        bits = builder.bitcast(arguments[0], word)
        # Flip all but the sign bit of a negative float, so that integer order is float order.
        ordered = builder.xor(bits, builder.lshr(builder.ashr(bits, word(31)), word(1)))
        return builder.or_(builder.and_(ordered, word(~INDEX_MASK)), arguments[1])

    return types.int32(types.float32, types.int32), emit


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """Return the larger of two int32 values as an int32. Numba's `max` would widen them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *arguments), *arguments)

    return types.int32(types.int32, types.int32), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading array[offset] into the CPU's cache. Any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = cgutils.int32_t
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        # The three flags mean: for reading, keep in every cache level, and data rather than code.
        builder.call(function, [address, int32(0), int32(3), int32(1)])

    return types.void(array, types.intp), emit
