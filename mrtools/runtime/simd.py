"""Sixteen floats as one value in compiled code, with `+ - * /`. Rows are padded to a whole number of them.

The compiler's own vector loops suit rows far longer than a sentence, and it vectorises a sum only if it may reorder
it, which would make links depend on the processor. Lanes are faster here, and add in one order everywhere.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from mrtools.runtime.kernels import helper, view

Floats = NDArray[np.float32]
Lanes = Any

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType("Lanes")


@helper
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


def aligned(size: int) -> Floats:
    """Room for floats that starts on a cache line, so that no lanes of a padded row straddle two."""
    floats = np.empty(size + LANES, np.float32)
    return floats[-floats.ctypes.data // floats.itemsize % LANES :]


@view
def matrix(room: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    return room[: rows * columns].reshape(rows, columns)


@helper
def clear(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] = 0


@intrinsic
def load(typing: Any, row: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(types.float32[::1], types.intp), generate


@intrinsic
def store(typing: Any, row: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(types.float32[::1], types.intp, _lanes), generate


@intrinsic
def zeros(typing: Any) -> Any:
    return _lanes(), lambda context, builder, signature, arguments: _VECTOR(None)


@intrinsic
def positive(typing: Any, lanes: Any) -> Any:
    """Each lane, or 0 if that is greater."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _VECTOR(None)), arguments[0], _VECTOR(None))

    return _lanes(_lanes), generate


@intrinsic
def above(typing: Any, lanes: Any, limit: Any) -> Any:
    """A bit for each lane that is above the limit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.fcmp_ordered(">", arguments[0], _spread(builder, arguments[1]))
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes, types.float32), generate


@intrinsic
def lowest(typing: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set."""
    return bits(bits), lambda context, builder, signature, arguments: builder.cttz(arguments[0], cgutils.true_bit)


@intrinsic
def add_up(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for half in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, [lane ^ half for lane in range(LANES)]))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_lanes), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for lane in 0, LANES - 1:
            cgutils.do_boundscheck(context, builder, builder.add(arguments[1], row.nitems.type(lane)), row.nitems)
    return builder.bitcast(builder.gep(row.data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, LANES)(order))


def _spread(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, _INT(0)), [0] * LANES)


def _define(operation: Any, instruction: str) -> None:
    """An operator between lanes, or between lanes and one float32 that stands in each of them."""
    operands = (_lanes, _lanes), (_lanes, types.float32), (types.float32, _lanes)
    type_callable(operation)(lambda context: lambda a, b: _lanes if (a, b) in operands else None)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (value if value.type == _VECTOR else _spread(builder, value) for value in arguments)
        return getattr(builder, instruction)(a, b)

    for pair in operands:
        lower_builtin(operation, *pair)(generate)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
