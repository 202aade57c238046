"""Decimal numbers in the bytes of a column, for compiled code."""

from mrtools.runtime.kernels import helper
from mrtools.stream.column import Bytes

# Larger numbers are read as this one, which is past the end of any sentence that a stage works on.
NUMBER_BITS = 20
MAX_NUMBER = (1 << NUMBER_BITS) - 1


@helper
def put_number(out: Bytes, at: int, number: int) -> int:
    end, bound = at + 1, 10
    while number >= bound:
        end, bound = end + 1, bound * 10
    for i in range(end - 1, at - 1, -1):
        out[i] = 48 + number % 10
        number //= 10
    return end


@helper
def read_number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The decimal number at `at`, or -1 if there is none, and the position after it."""
    number = -1
    while at < end and 48 <= data[at] <= 57:
        number = min(max(number, 0) * 10 + data[at] - 48, MAX_NUMBER)
        at += 1
    return number, at
